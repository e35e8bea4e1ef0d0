//! The log: one SQLite database of hash-chained streams, and what is projected from it.
//!
//! A [`Journal`] runs one machine and records its stream. A [`Note`] goes into the one
//! machine-wide stream. Everything else here can be made again from those events.

mod chain;
mod database;
mod directory;
mod error;
mod journal;
mod ledger;
mod log;
mod mailbox;
mod old_archives;
mod packing;
mod projection;
mod record;
#[cfg(unix)]
mod shield;
mod upkeep;

pub use chain::{Chain, Flaw, Hash};
pub use directory::{PluginDir, create_private_dir};
pub use error::{Error, Result};
pub use journal::Journal;
pub use ledger::{
    ArchiveTotals, Facts, Halt, Holder, HolderKind, KeeperOutcome, KeeperRun, Note, Supervision,
};
pub use log::{Log, Records, StreamName, now, timestamp};
pub use mailbox::Mailbox;
pub use old_archives::OldArchive;
pub use projection::{InstanceView, OpenStream, PhaseChange, Projected, TaskView, WorkerView};
pub use record::{Kind, Record, canonical};
pub use upkeep::{Problem, Pruned, Verified};

/// The version of the database's tables, of its events, and of exports.
pub const FORMAT: u32 = 1;
