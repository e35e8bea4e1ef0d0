//! `contents.db`: every file's bytes, compressed, and kept once by their hash.
//!
//! It is a database of its own, so that storing a large Target never holds up the log. A snapshot
//! is one transaction, which makes it whole and durable at the price of one sync. Transactions
//! also lock a file beside it, because other code in OMP can make a process lose SQLite's locks.

mod packing;
mod transaction;
mod upkeep;

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::Connection;
use store::PluginDir;

pub(crate) use self::transaction::Transaction;
use super::{Error, Result, StorageError};
use crate::system::wait::Wait;
use crate::trace::OrTrace;

/// A longer content is stored as a list of pieces of this size, so no file is ever all in memory.
const PIECE: u64 = 1 << 20;
/// The longest wait for another process, which may be storing a large Target for the first time.
const PATIENCE: Duration = Duration::from_secs(300);
const FORMAT: u32 = 1;

const SCHEMA: &str = "
    CREATE TABLE pieces (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
    -- Which stream holds which snapshot. Pruning leaves a row with no snapshot.
    CREATE TABLE holds (holder TEXT NOT NULL, snapshot TEXT, at INTEGER NOT NULL, UNIQUE (snapshot, holder));";

/// The BLAKE3 hash of a piece.
pub(super) type Hash = [u8; 32];

pub(super) fn hash(bytes: &[u8]) -> Hash {
    blake3::hash(bytes).into()
}

/// A file's bytes, by name. Past one piece, the hash is that of the list of their pieces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Content {
    pub(super) hash: Hash,
    pub(crate) size: u64,
}

impl Content {
    /// The name that `bytes` would be stored under.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let hashes = Vec::from_iter(bytes.chunks(PIECE as usize).map(hash));
        Self::of_pieces(&hashes, bytes.len() as u64)
    }

    /// The same for all that `source` gives.
    pub(super) fn of_reader(mut source: impl Read) -> io::Result<Self> {
        let mut hashes = Vec::new();
        let mut size = 0;
        loop {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(source.by_ref().take(PIECE))?;
            if hasher.count() == 0 {
                return Ok(Self::of_pieces(&hashes, size));
            }
            hashes.push(hasher.finalize().into());
            size += hasher.count();
        }
    }

    fn of_pieces(hashes: &[Hash], size: u64) -> Self {
        let hash = match hashes {
            [only] => *only,
            // The empty list has the hash of the one piece of an empty file.
            _ => hash(hashes.as_flattened()),
        };
        Self { hash, size }
    }
}

type TryLock = fn(&File) -> std::result::Result<(), TryLockError>;

/// One connection to the contents.
pub struct Contents {
    dir: PluginDir,
    lock_file: File,
    connection: Mutex<Connection>,
    /// What merges have made, which no snapshot may have.
    remembered: Mutex<BTreeMap<Content, Arc<Vec<u8>>>>,
}

impl Contents {
    /// Opens the contents in `dir`, and makes them if they are missing.
    pub(crate) fn open(dir: &PluginDir) -> Result<Self> {
        let path = dir.contents();
        let lock_file = File::options()
            .create(true)
            .truncate(false)
            .read(true)
            .write(true)
            .open(path.with_extension("db-lock"))
            .map_err(|error| Error::storage(&path, error))?;
        let connection = Connection::open(&path).map_err(|error| Error::storage(&path, error))?;
        let mut contents = Self {
            dir: dir.clone(),
            lock_file,
            connection: Mutex::new(connection),
            remembered: Mutex::default(),
        };

        let format = contents.reading()?.format()?;
        if format > FORMAT {
            return Err(contents.failure(StorageError::NewerFormat));
        }
        if format == 0 {
            contents.create_tables()?;
        }
        Ok(contents)
    }

    /// The same, but there are none if no snapshot was ever taken.
    pub(crate) fn open_if_present(dir: &PluginDir) -> Result<Option<Self>> {
        dir.contents().exists().then(|| Self::open(dir)).transpose()
    }

    /// The size of the contents in `dir`, on the disk.
    pub(crate) fn size(dir: &PluginDir) -> u64 {
        dir.contents().metadata().map_or(0, |file| file.len())
    }

    /// Reads that lock the contents for one piece at a time, so that no snapshot waits for a merge
    /// or for a slow disk. A piece never changes, though it may be pruned between two reads.
    pub(crate) fn reading(&mut self) -> Result<Transaction<'_>> {
        Ok(Transaction {
            contents: self,
            is_locked: false,
        })
    }

    /// A transaction beside other readers, during which nothing is pruned.
    fn reading_at_once(&mut self) -> Result<Transaction<'_>> {
        let transaction = self.lock(File::try_lock_shared)?;
        transaction.sql(|db| db.execute_batch("BEGIN"))?;
        Ok(transaction)
    }

    /// A transaction beside no other.
    pub(super) fn writing(&mut self) -> Result<Transaction<'_>> {
        let transaction = self.lock(File::try_lock)?;
        transaction.sql(|db| db.execute_batch("BEGIN IMMEDIATE"))?;
        Ok(transaction)
    }

    fn create_tables(&mut self) -> Result<()> {
        // SQLite takes `auto_vacuum` only before `BEGIN`, so this can't use `writing`.
        let locked = self.lock(File::try_lock)?;
        // Another process may have made them while this one waited.
        if locked.format()? != 0 {
            return Ok(());
        }
        let statements = format!(
            "PRAGMA auto_vacuum = FULL; BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
        );
        locked.sql(|db| db.execute_batch(&statements))
    }

    fn lock(&mut self, try_lock: TryLock) -> Result<Transaction<'_>> {
        self.wait_for_lock(try_lock)?;
        Ok(Transaction {
            contents: self,
            is_locked: true,
        })
    }

    fn unlock(&self) {
        // Closing the file lets go of the lock too.
        self.lock_file.unlock().or_trace("unlock the contents");
    }

    fn wait_for_lock(&self, try_lock: TryLock) -> Result<()> {
        let wait = Wait::up_to(PATIENCE);
        loop {
            match try_lock(&self.lock_file) {
                Ok(()) => return Ok(()),
                Err(TryLockError::WouldBlock) if wait.again_blocking() => {}
                Err(TryLockError::WouldBlock) => return Err(self.failure(StorageError::Locked)),
                Err(TryLockError::Error(error)) => return Err(self.failure(error)),
            }
        }
    }

    fn failure(&self, cause: impl Into<StorageError>) -> Error {
        Error::storage(&self.dir.contents(), cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_holds_no_lock_while_it_works_on_a_piece() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = PluginDir(scratch.path().to_owned());
        let [mut ours, theirs] = [(); 2].map(|()| Contents::open(&dir).unwrap());
        let transaction = ours.writing().unwrap();
        let content = transaction.store(&b"text"[..], 4).unwrap().unwrap();
        transaction.commit().unwrap();

        let mut was_free = false;
        let streamed = ours.reading().unwrap().stream(content, |_| {
            was_free = theirs.lock_file.try_lock().is_ok();
            Ok(())
        });
        streamed.unwrap();
        assert!(was_free);
    }

    #[test]
    fn a_reader_and_its_bytes_have_one_name() {
        for size in [0, 1, PIECE, PIECE + 1, 2 * PIECE] {
            let bytes = vec![7; size as usize];
            assert_eq!(Content::of_reader(&*bytes).unwrap(), Content::of(&bytes));
        }
    }
}
