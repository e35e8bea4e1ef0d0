//! Sees to it that the next Instance can go on with this one's hour.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use machine::Pid;

use crate::config::Config;
use crate::freebuff::{self, Freebuff};
use crate::system::pty::Pty;
use crate::trace::OrTrace;

/// If the server hasn't given the hour back by then, it won't.
const RESUMING: Duration = Duration::from_secs(20);

pub(super) struct Hour {
    config: Config,
    started: Instant,
    /// The records that earlier Instances left. freebuff deletes one as it starts, and writes its
    /// own only when the server has answered.
    inherited: Vec<PathBuf>,
    /// The process whose record has been seen.
    owner: Option<Pid>,
}

impl Hour {
    pub(super) fn before_start(config: &Config) -> Self {
        let inherited = Freebuff::of(config).resumable_hours();
        Self {
            config: config.clone(),
            started: Instant::now(),
            inherited,
            owner: None,
        }
    }

    /// Whether the hour is on no record now, but soon may be.
    pub(super) fn is_at_risk(&mut self, pty: &mut Pty) -> bool {
        let is_taken = self.inherited.iter().any(|record| !record.exists());
        if self.owner.is_some() || !is_taken || self.started.elapsed() >= RESUMING {
            return false;
        }
        pty.survey();
        self.secure(pty);
        self.owner.is_none()
    }

    /// Keeps the Instance's record usable after its death. A failure costs the hour only if the pid
    /// is reused.
    pub(super) fn secure(&mut self, pty: &Pty) {
        if let Some((record, pid)) = Freebuff::of(&self.config).hour_of(&pty.ever_known)
            && self.owner.replace(pid) != Some(pid)
        {
            freebuff::hold_pid(&record, pid, &self.config).or_trace("hold the pid of an hour");
        }
    }
}
