//! The one error of the rooms that callers use.

use crate::freebuff::LaunchError;
use crate::system::ConsoleError;
use machine::Code;

use crate::files;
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
    /// freebuff was not started.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// A capture has nobody to type in it.
    #[error("`capture` is for a person to type in, and {0}.")]
    Capture(#[source] ConsoleError),
    /// The start of freebuff's day could not be worked out.
    #[error(transparent)]
    Calendar(jiff::Error),
    /// The log can't be used.
    #[error(transparent)]
    Log(#[from] store::Error),
    /// A snapshot could not be taken, or files could not be written.
    #[error(transparent)]
    Files(files::Error),
    /// Work on another thread panicked.
    #[error("pi-freebuff has a bug: {0}")]
    Panicked(#[from] tokio::task::JoinError),
}

/// What the caller can mend becomes a refusal. The contents and the copies are in the plugin
/// directory, so their failures count as the log's.
impl From<files::Error> for Error {
    fn from(error: files::Error) -> Self {
        use files::Error as Files;

        let code = match error {
            Files::Storage { path, source } => {
                return store::Error::io(&path, source.into()).into();
            }
            Files::ContentsGone => Code::NoSnapshot,
            Files::TooLarge { .. } => Code::BadTarget,
            Files::Conflict { .. } => Code::Conflict,
            Files::NotReplaceable { .. }
            | Files::FolderUnusable { .. }
            | Files::FolderNotEmpty { .. } => Code::BadPath,
            _ => return Self::Files(error),
        };
        code.because(error.to_string()).into()
    }
}

impl Cause for Error {
    fn kind(&self) -> String {
        match self {
            Self::Refused(refusal) => refusal.kind(),
            Self::Log(error) => error.kind(),
            Self::Files(error) => error.kind(),
            Self::Launch(error) => error.kind(),
            Self::Capture(error) => error.kind(),
            other => <&str>::from(other).to_owned(),
        }
    }
}
