//! What can go wrong with files, in words that say what to do.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use indicatif::{HumanBytes, HumanCount};
use machine::files::list;
use rusqlite::ErrorCode;

use super::path::DRAFTS;
use crate::text::label;
use crate::trace::Cause;

/// Why a snapshot could not be taken, read or written.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("Can't use {}: {source}.", path.display())]
    Storage { path: PathBuf, source: StorageError },
    #[error(
        "The contents of this Task's snapshots are gone: they were pruned, or are damaged. \
         Nothing was written. `pi-freebuff log verify` names any damage."
    )]
    ContentsGone,

    #[error("The project can't be listed: {0}.")]
    Unlistable(#[source] io::Error),
    #[error(
        "The project {} is too large to protect: it has over {} files and folders, or over {}. \
         Add its large folders to .gitignore. \
         To run Tasks with no undo instead, set \"snapshots\": false.",
        target.display(),
        HumanCount(*most_entries),
        HumanBytes(*most_bytes)
    )]
    TooLarge {
        target: PathBuf,
        most_entries: u64,
        most_bytes: u64,
    },
    #[error("The private copy could not be made at {}: {source}.", copy.display())]
    NotCopied { copy: PathBuf, source: io::Error },

    #[error("The snapshot was given up.")]
    GivenUp,
    #[error("The patch could not be written: {0}.")]
    Output(#[source] io::Error),

    #[error(
        "{}\nNothing was written to the project.",
        list("These files have changed since, in a way that can't be merged", paths)
    )]
    Conflict { paths: Vec<String> },
    #[error(
        "{}\nNo branch was made.",
        list(
            "The work builds on what was not committed in these files when it began",
            paths
        )
    )]
    Uncommitted { paths: Vec<String> },

    #[error("{} can't be changed: {source}. Nothing was written.", label(path))]
    NotReplaceable { path: String, source: io::Error },
    #[error("Nothing was written, because of a draft in {DRAFTS}: {0}.")]
    Draft(#[source] io::Error),
    #[error(
        "{} can't be changed: {source}. Other files may be done. Run this again to finish.",
        label(path)
    )]
    PartlyWritten { path: String, source: io::Error },

    #[error("{0}. Run `git status` in the project, and fix what it reports.")]
    Git(#[from] GitError),
    #[error(
        "{} can't be changed: {source}. Another git may be at work there, or may have left a \
         `.lock` file behind. The files may be done. Run this again to finish.",
        label(repository)
    )]
    GitRefused {
        repository: String,
        source: GitError,
    },
    #[error(
        "What was kept of {} is damaged or missing, so it was not brought back: {}. To undo the \
         rest, name the other paths.",
        label(repository),
        kept_in.display()
    )]
    ObjectsDamaged {
        repository: String,
        kept_in: PathBuf,
    },

    #[error("{} can't be used: {source}.", folder.display())]
    FolderUnusable { folder: PathBuf, source: io::Error },
    #[error("{} can't be used: it is not empty. Name a new folder.", folder.display())]
    FolderNotEmpty { folder: PathBuf },
    #[error("{} can't be written in {}: {source}.", label(path), folder.display())]
    NotRestored {
        path: String,
        folder: PathBuf,
        source: io::Error,
    },
}

/// Why the contents or another file of our own can't be used.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the messages say it")]
pub enum StorageError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}{}", .0, advice_on_damage(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error("a newer pi-freebuff has written it. Update pi-freebuff, and restart OMP")]
    NewerFormat,
    #[error("another process doesn't stop using it, and may be suspended")]
    Locked,
    #[error("git is not installed")]
    NoGit,
    #[error(transparent)]
    Git(#[from] GitError),
}

/// A call of git gave no answer. What git said about it is not kept, since that names files.
#[derive(Debug, thiserror::Error)]
#[error("`git {subcommand}` failed")]
pub struct GitError {
    pub(super) subcommand: &'static str,
    #[source]
    pub(super) fault: GitFault,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum GitFault {
    #[error("it could not be run, or stopped answering")]
    Io(#[from] io::Error),
    #[error("it ended with {0}")]
    Status(ExitStatus),
    #[error("its output is not as expected")]
    Output,
}

impl Error {
    pub(super) fn storage(path: &Path, source: impl Into<StorageError>) -> Self {
        Self::Storage {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

fn advice_on_damage(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            ". Move it away to start afresh, which gives up the undo of earlier Tasks"
        }
        _ => "",
    }
}

/// The error keeps its cause, and has the kind by which a full disk is known.
impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Io(error) => error,
            StorageError::Sqlite(ref cause)
                if cause.sqlite_error_code() == Some(ErrorCode::DiskFull) =>
            {
                Self::new(io::ErrorKind::StorageFull, error)
            }
            error => Self::other(error),
        }
    }
}

impl From<GitError> for io::Error {
    fn from(error: GitError) -> Self {
        match error.fault {
            GitFault::Io(error) => error,
            _ => Self::other(error),
        }
    }
}

impl Cause for Error {
    fn kind(&self) -> String {
        let name = <&str>::from(self);
        match self {
            Self::Storage { source, .. } => format!("{name}: {}", source.kind()),
            Self::Unlistable(source)
            | Self::Draft(source)
            | Self::NotCopied { source, .. }
            | Self::NotReplaceable { source, .. }
            | Self::PartlyWritten { source, .. }
            | Self::FolderUnusable { source, .. }
            | Self::NotRestored { source, .. } => format!("{name}: {}", Cause::kind(source)),
            Self::Git(source) | Self::GitRefused { source, .. } => {
                format!("{name}: {}", source.kind())
            }
            _ => name.to_owned(),
        }
    }
}

impl Cause for StorageError {
    fn kind(&self) -> String {
        match self {
            Self::Io(error) => Cause::kind(error),
            Self::Sqlite(error) => format!("sqlite: {:?}", error.sqlite_error_code()),
            Self::Git(error) => error.kind(),
            other => <&str>::from(other).to_owned(),
        }
    }
}

impl Cause for GitError {
    fn kind(&self) -> String {
        let fault = match &self.fault {
            GitFault::Io(error) => Cause::kind(error),
            GitFault::Status(status) => status.to_string(),
            GitFault::Output => "unexpected output".to_owned(),
        };
        format!("git {}: {fault}", self.subcommand)
    }
}
