//! The one error of the rooms that callers use.

use crate::trace::Cause;

/// Why something that a caller asked for was not done.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Error {
    /// The caller, or the state of the machine, must change first.
    #[error(transparent)]
    Refused(#[from] machine::Refusal),
    /// freebuff, or the person's terminal, could not be set up.
    #[error("{0}")]
    Setup(String),
    /// The log can't be used.
    #[error(transparent)]
    Log(#[from] store::Error),
    /// Work on another thread panicked.
    #[error("pi-freebuff has a bug: {0}")]
    Panicked(#[from] tokio::task::JoinError),
}

impl Cause for Error {
    fn kind(&self) -> String {
        match self {
            Self::Refused(refusal) => refusal.kind(),
            Self::Log(error) => error.kind(),
            other => <&str>::from(other).to_owned(),
        }
    }
}
