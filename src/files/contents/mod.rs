//! `contents.db`: every file's bytes, compressed, and kept once by their hash.
//!
//! It is a database of its own, so that storing a large Target never holds up the log. A snapshot
//! is one transaction, which makes it whole and durable at the price of one sync.
//!
//! A snapshot only adds pieces and one hold. Upkeep later counts what uses each piece, so that
//! letting go of a job costs what that job stored.
//!
//! | File | Subject |
//! |---|---|
//! | `name.rs`, `transaction.rs`, `large.rs` | Naming, storing and reading a file's bytes |
//! | `parts.rs` | What a snapshot is made of |
//! | `holds.rs` | Which job keeps what: thinning, pruning and forgetting |
//! | `counts.rs`, `forecast.rs` | Freeing what nothing uses, and telling how much that will be |
//! | `verify.rs` | Finding damage |
//! | `lock.rs` | How processes take turns |

mod counts;
mod forecast;
mod holds;
mod large;
mod lock;
mod name;
mod packing;
mod parts;
mod schema;
mod transaction;
mod verify;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::Connection;
use store::PluginDir;

pub(crate) use self::holds::{Holder, Keep};
use self::lock::{Access, LONG_TURN, Lock};
pub(crate) use self::name::Content;
pub(super) use self::name::{Hash, hash};
pub(crate) use self::transaction::Transaction;
use super::{Error, Result, StorageError};

/// The longest wait for another process, which may be storing a large Target for the first time.
const PATIENCE: Duration = Duration::from_secs(300);

/// One connection to the contents.
pub struct Contents {
    dir: PluginDir,
    lock: Lock,
    /// About how many bytes upkeep touches in one transaction.
    turn: u64,
    connection: Mutex<Connection>,
    /// What merges have made, which no snapshot may have.
    remembered: Mutex<BTreeMap<Content, Arc<Vec<u8>>>>,
}

impl Contents {
    /// Opens the contents in `dir`, and makes them if they are missing.
    pub(crate) fn open(dir: &PluginDir) -> Result<Self> {
        Self::open_with_patience(dir, PATIENCE)
    }

    /// The same, but there are none if no snapshot was ever taken.
    pub(crate) fn open_if_present(dir: &PluginDir) -> Result<Option<Self>> {
        dir.contents().exists().then(|| Self::open(dir)).transpose()
    }

    /// A connection that waits no longer than `patience` for another process.
    pub(crate) fn open_with_patience(dir: &PluginDir, patience: Duration) -> Result<Self> {
        let path = dir.contents();
        let mut contents = Self {
            dir: dir.clone(),
            lock: Lock::open(&path, patience).map_err(|error| Error::storage(&path, error))?,
            turn: LONG_TURN,
            connection: (store::open_sqlite(&path).map(Mutex::new))
                .map_err(|error| Error::storage(&path, error))?,
            remembered: Mutex::default(),
        };
        contents.prepare()?;
        Ok(contents)
    }

    /// The size of the contents in `dir`, on the disk.
    pub(crate) fn size(dir: &PluginDir) -> u64 {
        dir.contents().metadata().map_or(0, |file| file.len())
    }

    /// Reads that lock the contents for one statement at a time, so that no snapshot waits for a
    /// merge or for a slow disk. A piece never changes, though it may be freed between two reads.
    pub(crate) fn reading(&mut self) -> Result<Transaction<'_>> {
        Ok(Transaction {
            contents: self,
            is_locked: false,
        })
    }

    /// A transaction beside no other.
    pub(super) fn writing(&mut self) -> Result<Transaction<'_>> {
        self.begin(Access::Write)
    }

    /// The same for upkeep, which lets whoever is waiting go first.
    pub(super) fn writing_after_others(&mut self) -> Result<Transaction<'_>> {
        self.lock.give_way();
        self.writing()
    }

    fn begin(&mut self, access: Access) -> Result<Transaction<'_>> {
        let transaction = self.locked(access)?;
        transaction.execute_batch(match access {
            Access::Read => "BEGIN",
            Access::Write => "BEGIN IMMEDIATE",
        })?;
        Ok(transaction)
    }

    /// The lock alone, for what SQLite does only outside a transaction.
    fn locked(&mut self, access: Access) -> Result<Transaction<'_>> {
        self.wait_for_lock(access)?;
        Ok(Transaction {
            contents: self,
            is_locked: true,
        })
    }

    fn wait_for_lock(&self, access: Access) -> Result<()> {
        self.lock.take(access).map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: impl Into<StorageError>) -> Error {
        Error::storage(&self.dir.contents(), cause)
    }
}
