//! How long a connection waits for another writer.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Fault;

/// The longest wait.
pub(crate) const FULL: Duration = Duration::from_secs(30);
/// After a wait has run out, until one succeeds. Clearing up after a failure takes several writes.
const SPENT: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_micros(500);
/// A longer gap between two tries means that this process itself was stopped.
const LONGEST_GAP: Duration = Duration::from_millis(100);

/// The limit on a wait. Any thread can lower it, also in the middle of one.
pub(crate) struct Patience {
    millis: AtomicU64,
    has_run_out: AtomicBool,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            millis: AtomicU64::new(FULL.as_millis() as u64),
            has_run_out: AtomicBool::new(false),
        }
    }
}

impl Patience {
    pub(crate) fn lower(&self, limit: Duration) {
        self.millis.fetch_min(limit.as_millis() as u64, Relaxed);
    }

    /// Repeats `attempt` until it gives something.
    pub(crate) fn wait<T>(
        &self,
        mut attempt: impl FnMut() -> Result<Option<T>, Fault>,
    ) -> Result<T, Fault> {
        let mut waited = Duration::ZERO;
        loop {
            let started = Instant::now();
            if let Some(value) = attempt()? {
                return Ok(value);
            }
            if waited >= self.limit() {
                self.has_run_out.store(true, Relaxed);
                return Err(Fault::HeldByWriter);
            }
            thread::sleep(RETRY);
            waited += started.elapsed().min(LONGEST_GAP);
        }
    }

    /// Restores the whole limit, since the other writer has gone.
    pub(crate) fn renew(&self) {
        self.has_run_out.store(false, Relaxed);
    }

    fn limit(&self) -> Duration {
        if self.has_run_out.load(Relaxed) {
            SPENT
        } else {
            Duration::from_millis(self.millis.load(Relaxed))
        }
    }
}
