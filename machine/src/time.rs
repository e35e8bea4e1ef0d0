//! Time as a value, and timers as a table.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A duration, or a moment counted from the start of its stream. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Millis(pub u64);

impl Millis {
    /// Whole seconds.
    pub const fn secs(seconds: u64) -> Self {
        Self(seconds * 1000)
    }

    /// So many times 24 hours.
    pub const fn days(days: u32) -> Self {
        Self::secs(days as u64 * 86_400)
    }

    /// In exact seconds, as an option such as `--at` takes it.
    pub fn as_argument(self) -> String {
        format!("{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Add for Millis {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Millis {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Millis> for Duration {
    fn from(millis: Millis) -> Self {
        Self::from_millis(millis.0)
    }
}

impl From<Duration> for Millis {
    fn from(duration: Duration) -> Self {
        Self(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1000;
        f.pad(&match (seconds / 60, seconds % 60) {
            (0, _) => format!("{} s", (self.0 / 100) as f64 / 10.0),
            (minutes, 0) => format!("{minutes} min"),
            (minutes, seconds) => format!("{minutes} min {seconds} s"),
        })
    }
}

/// A clock that leaves out the time for which its reader was stopped, or the machine slept.
#[derive(Debug)]
pub(crate) struct RunningTime {
    /// A longer gap between two readings counts as only this long.
    longest_gap: Millis,
    read_at: Millis,
    total: Millis,
}

impl RunningTime {
    pub(crate) fn new(longest_gap: Millis) -> Self {
        Self {
            longest_gap,
            read_at: Millis(0),
            total: Millis(0),
        }
    }

    /// The running time when the real clock shows `now`.
    pub(crate) fn read(&mut self, now: Millis) -> Millis {
        self.total = self.total + (now - self.read_at).min(self.longest_gap);
        self.read_at = now;
        self.total
    }

    /// The running time at the last reading.
    pub(crate) fn total(&self) -> Millis {
        self.total
    }
}

/// The running timers of one machine. Of two with one deadline, the earlier variant fires first.
#[derive(Debug)]
pub(crate) struct Timers<T>(Vec<(Millis, T)>);

impl<T: Copy + Ord> Timers<T> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// Starts `timer`, or moves its deadline.
    pub(crate) fn set(&mut self, timer: T, deadline: Millis) {
        self.stop(timer);
        self.0.push((deadline, timer));
    }

    pub(crate) fn stop(&mut self, timer: T) {
        self.0.retain(|&(_, running)| running != timer);
    }

    pub(crate) fn stop_all(&mut self) {
        self.0.clear();
    }

    pub(crate) fn postpone_all(&mut self, by: Millis) {
        for (deadline, _) in &mut self.0 {
            *deadline = *deadline + by;
        }
    }

    pub(crate) fn is_running(&self, timer: T) -> bool {
        self.0.iter().any(|&(_, running)| running == timer)
    }

    pub(crate) fn next(&self) -> Option<Millis> {
        self.0.iter().map(|&(deadline, _)| deadline).min()
    }

    /// Stops and returns the timer that is due first.
    pub(crate) fn pop(&mut self) -> Option<T> {
        let &(_, timer) = self.0.iter().min()?;
        self.stop(timer);
        Some(timer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_say_them() {
        let shown = [250, 3000, 59_999, 180_000, 61_000].map(|ms| Millis(ms).to_string());
        assert_eq!(shown, ["0.2 s", "3 s", "59.9 s", "3 min", "1 min 1 s"]);
    }
}
