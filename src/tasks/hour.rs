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
    /// The record for whose sake a pid is held, and that pid.
    held: Option<(PathBuf, Pid)>,
    /// Whether the Instance has written a record with its hour's end, which the next can resume.
    is_resumable: bool,
}

impl Hour {
    pub(super) fn before_start(config: &Config) -> Self {
        let inherited = Freebuff::of(config).resumable_hours();
        Self {
            config: config.clone(),
            started: Instant::now(),
            inherited,
            held: None,
            is_resumable: false,
        }
    }

    /// Whether the hour is on no record now, but soon may be.
    pub(super) fn is_at_risk(&mut self, pty: &mut Pty) -> bool {
        let is_taken = self.inherited.iter().any(|record| !record.exists());
        if self.is_resumable || !is_taken || self.started.elapsed() >= RESUMING {
            return false;
        }
        pty.survey();
        self.secure(pty);
        !self.is_resumable
    }

    /// Keeps the Instance's record usable after its death. A failure costs the hour only if the pid
    /// is reused.
    pub(super) fn secure(&mut self, pty: &Pty) {
        let Some((file, record)) = Freebuff::of(&self.config).hour_of(&pty.ever_known) else {
            return;
        };
        self.is_resumable |= record.expires_at.is_some();
        let wanted = Some((file.clone(), record.pid));
        if self.held != wanted {
            self.held = wanted;
            freebuff::hold_pid(&file, record.pid, &self.config).or_trace("hold the pid of an hour");
        }
    }
}
