//! The log: one SQLite database of hash-chained streams, and what is projected from it.
//!
//! A [`Journal`] runs one machine and records its stream. A [`Note`] goes into the one
//! machine-wide stream. Everything else here can be made again from those events.

mod chain;
mod database;
mod directory;
mod error;
mod forget;
mod formats;
mod halt;
mod index;
mod job;
mod journal;
mod ledger;
mod locks;
mod log;
mod mailbox;
mod migration;
mod old_archives;
mod packing;
mod patience;
mod projection;
mod rebuild;
mod record;
mod upkeep;
mod work_state;

pub use self::work_state::WorkState;
pub use chain::{Chain, Flaw, Hash};
pub use database::open_sqlite;
pub use directory::{PluginDir, create_private_dir};
pub use error::{Defect, Error, Result};
pub use formats::{FIRST_WITH_FILES, FORMAT, FileEvent, FileNote, format_of, is_former_note};
pub use index::{Indexed, Query};
pub use job::{Agent, Job};
pub use journal::Journal;
pub use ledger::{Halt, Holder, HolderKind, KeeperOutcome, KeeperRun, Note, WaitingCopy};
pub use locks::{Lease, Leased};
pub use log::{Log, Records, StreamName, now, timestamp};
pub use mailbox::Mailbox;
pub use migration::{OlderJob, Opened};
pub use old_archives::OldArchive;
pub use projection::{
    ArchiveTotals, Facts, FilesView, InstanceView, OpenStream, PhaseChange, Projected, Supervision,
    TaskView, WorkerView,
};
pub use record::{Kind, Record, canonical};
pub use upkeep::{Problem, Pruned, Verified};
