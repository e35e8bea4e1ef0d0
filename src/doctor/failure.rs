//! How a check of `doctor --platform` fails.

use std::io;
use std::time::Duration;

use machine::Refusal;

use crate::keeper::ScheduleError;

/// How long a check waits for anything that should happen, before it fails.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// Why a check failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// It ran, and saw this.
    #[error("{0}")]
    Found(String),
    #[error("there is no scratch directory: {0}")]
    NoScratch(#[source] io::Error),
    #[error(transparent)]
    Task(#[from] crate::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Log(#[from] store::Error),
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

pub(super) fn ensure(holds: bool, or_else: impl Into<String>) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Failure::Found(or_else.into()))
    }
}
