//! The one way to wait for a change that nobody announces.
//!
//! There is no daemon, so a process learns what another has done by looking again:
//!
//! ```text
//! let wait = Wait::up_to(patience);
//! while !has_changed()? && wait.again().await {}
//! ```

use std::time::{Duration, Instant};

/// Most changes come soon, so the first looks are close together. Then they slow down to this.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// One wait, which paces its looks and knows when to give up.
pub(crate) struct Wait {
    started: Instant,
    patience: Duration,
}

impl Wait {
    pub(crate) fn up_to(patience: Duration) -> Self {
        Self {
            started: Instant::now(),
            patience,
        }
    }

    /// Pauses until the next look is due. Once the patience is up, it returns false at once.
    pub(crate) async fn again(&self) -> bool {
        let Some(pause) = self.pause() else {
            return false;
        };
        tokio::time::sleep(pause).await;
        true
    }

    /// The same, but with no look until this process has `announced` a change.
    pub(crate) async fn until(&self, announced: impl Future<Output = ()>) -> bool {
        match self.patience.checked_sub(self.started.elapsed()) {
            Some(left) => {
                // Either way there is one more look, as there is after a pause.
                let _in_time = tokio::time::timeout(left, announced).await;
                true
            }
            None => false,
        }
    }

    /// The same as [`Self::again`], for a thread that may block.
    pub(crate) fn again_blocking(&self) -> bool {
        self.pause().map(std::thread::sleep).is_some()
    }

    fn pause(&self) -> Option<Duration> {
        pause_after(self.started.elapsed(), self.patience)
    }
}

/// A pause is a tenth of the wait so far, so looking adds at most that much to a wait.
fn pause_after(waited: Duration, patience: Duration) -> Option<Duration> {
    let left = patience.checked_sub(waited)?;
    Some((waited / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_slow_down_and_the_last_comes_when_the_patience_is_up() {
        let pause = |waited| {
            let pause = pause_after(Duration::from_millis(waited), Duration::from_secs(60));
            pause.map(|pause| pause.as_millis())
        };
        let pauses = [0, 1000, 30_000, 59_900, 60_001].map(pause);
        assert_eq!(pauses, [Some(10), Some(100), Some(250), Some(100), None]);
    }
}
