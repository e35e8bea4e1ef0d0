//! The one error of the modules that callers use.

use std::io;
use std::path::{Path, PathBuf};

use machine::Code;
use machine::task::TaskId;

use crate::files;
use crate::freebuff::LaunchError;
use crate::system::ConsoleError;
use crate::trace::Cause;

/// An error of any type, which a caller can still downcast.
type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why something that a caller asked for was not done.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Error {
    /// The caller, or the state of the machine, must change first.
    #[error(transparent)]
    Refused(#[from] machine::Refusal),
    /// A file that the caller has named can't be used.
    #[error("{}: {source}", .path.display())]
    #[expect(missing_docs, reason = "the message says it")]
    BadFile { path: PathBuf, source: Source },
    /// The Task has an archive, and no events.
    #[error(
        "Task {0} was run by the TypeScript extension, so it is not replayable. `show` gives its \
         archive."
    )]
    NotReplayable(TaskId),
    /// A recording can't be read to its end.
    #[error(transparent)]
    Replay(#[from] replay::Error),
    /// The result could not be printed.
    #[error("The result could not be printed: {0}")]
    Output(#[source] io::Error),
    /// Something failed that no caller needs to tell from the rest.
    #[error("{attempt}: {source}")]
    #[expect(missing_docs, reason = "the message says it")]
    Failed {
        attempt: &'static str,
        source: Source,
    },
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

impl Error {
    /// For `map_err`. `attempt` says what was not done, as the start of a sentence.
    pub(crate) fn failed<E: Into<Source>>(attempt: &'static str) -> impl FnOnce(E) -> Self {
        move |source| Self::Failed {
            attempt,
            source: source.into(),
        }
    }

    /// For `map_err`. `path` is the file as the caller has named it.
    pub(crate) fn bad_file<E: Into<Source>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |source| Self::BadFile {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

/// What the caller can mend becomes a refusal. The contents are in the plugin directory,
/// so their failures count as the log's.
impl From<files::Error> for Error {
    fn from(error: files::Error) -> Self {
        use files::Error as Files;

        let code = match error {
            Files::Storage { path, source } => {
                return store::Error::io(&path, source.into()).into();
            }
            Files::Output(cause) => return Self::Output(cause),
            Files::ContentsGone | Files::ObjectsDamaged { .. } => Code::NoSnapshot,
            Files::TooLarge { .. } => Code::BadTarget,
            Files::NotCopied { .. } => Code::SnapshotFailed,
            Files::Conflict { .. } | Files::Uncommitted { .. } => Code::Conflict,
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
            Self::Failed { attempt, .. } => (*attempt).to_owned(),
            other => <&str>::from(other).to_owned(),
        }
    }
}
