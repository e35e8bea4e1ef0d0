//! What can go wrong with the log, in words that say what to do.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::{FORMAT, Flaw, StreamName};

/// The result of using the log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A file of the plugin directory could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("Can't use {}: {fault}{}", path.display(), self.advice_on_damage())]
pub struct Error {
    path: PathBuf,
    #[source]
    fault: Box<Fault>,
}

impl Error {
    /// The error for a file of the plugin directory.
    pub fn io(path: &Path, error: io::Error) -> Self {
        Self::new(path.to_owned(), error.into())
    }

    pub(crate) fn new(path: PathBuf, fault: Fault) -> Self {
        Self {
            path,
            fault: Box::new(fault),
        }
    }

    fn advice_on_damage(&self) -> &'static str {
        let Fault::Sqlite(error) = &*self.fault else {
            return "";
        };
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
                if self.path.ends_with("search.db") =>
            {
                " Delete it, and the next search makes it again."
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                " The log is damaged, and was left as it is. Restore a copy, or move the events.db \
                 files away to start a new log."
            }
            _ => "",
        }
    }

    /// Whether the fault lies with one stream, so that the rest of the log is still usable.
    pub fn is_local(&self) -> bool {
        matches!(*self.fault, Fault::Event { .. } | Fault::Overtaken(_))
    }

    /// The kind of fault, with no path and no text of the user's.
    pub fn kind(&self) -> String {
        match &*self.fault {
            Fault::Sqlite(error) => format!("sqlite: {:?}", error.sqlite_error_code()),
            Fault::Io(error) => format!("io: {:?}", error.kind()),
            fault => <&str>::from(fault).to_owned(),
        }
    }

    pub(crate) fn fault(&self) -> &Fault {
        &self.fault
    }
}

#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Fault {
    #[error("{}.{}", .0, sqlite_advice(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error("{}.{}", .0, io_advice(.0))]
    Io(#[from] io::Error),
    #[error("a projection is unreadable ({0}). Run `pi-freebuff log rebuild`.")]
    Projection(#[from] serde_json::Error),
    #[error(
        "a newer pi-freebuff has brought it to format {0}, and this one reads up to format \
         {FORMAT}. Update pi-freebuff, and restart OMP if this runs inside it."
    )]
    Newer(u32),
    #[error("it is still of format {0}. Run `pi-freebuff status`, which brings it up to date.")]
    Older(u32),
    #[error("it is another program's database. Move it away, or set pluginDir.")]
    Foreign,
    #[error(
        "its file system can't keep SQLite's write-ahead log, as a network share can't. Set \
         pluginDir to a folder on a local disk."
    )]
    NotLocal,
    #[error("another process doesn't stop writing to it, and may be suspended.")]
    HeldByWriter,
    #[error("another program doesn't stop reading it. Close that, and forget the same id again.")]
    HeldByReader,
    #[error("event {seq} of {stream} {defect}.")]
    Event {
        stream: StreamName,
        seq: u64,
        #[source]
        defect: Defect,
    },
    #[error("another process has written to {0}.")]
    Overtaken(StreamName),
}

/// Why an event can't be used. Each message ends a sentence that begins with the event's number.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Defect {
    #[error(transparent)]
    Chain(#[from] Flaw),
    /// A column has the wrong type, or the payload can't be decompressed.
    #[error("was changed ({0})")]
    Damaged(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("has no payload")]
    NoPayload,
    #[error("is not one that this version knows ({0})")]
    Unknown(#[from] serde_json::Error),
    #[error("is a note, which no machine takes")]
    IsNote,
    #[error("is not the start of a stream")]
    NotAStart,
    #[error("does not start a {0}")]
    OtherMachine(&'static str),
}

/// Adds the path that an error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Fault>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|fault| Error::new(path.to_owned(), fault.into()))
    }
}

const FULL: &str = " Free some disk space, then try again.";
const READ_ONLY: &str = " Make the directory writable, or set pluginDir.";

fn sqlite_advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => FULL,
        Some(ErrorCode::SystemIoFailure) => " Check that the disk isn't full or failing.",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            READ_ONLY
        }
        _ => "",
    }
}

fn io_advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            FULL
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => READ_ONLY,
        _ => "",
    }
}
