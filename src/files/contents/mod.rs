//! `contents.db`: every file's bytes, compressed, and kept once by their hash.
//!
//! It is a database of its own, so that storing a large Target never holds up the log. A snapshot
//! is one transaction, which makes it whole and durable at the price of one sync. Transactions
//! also lock a file beside it, because other code in OMP can make a process lose SQLite's locks.

mod upkeep;

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use machine::JobId;
use machine::files::SnapshotId;
use rusqlite::{Connection, OptionalExtension, params};
use store::PluginDir;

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
        let size = bytes.len() as u64;
        let hash = if size > PIECE {
            hash(&Vec::from_iter(bytes.chunks(PIECE as usize).flat_map(hash)))
        } else {
            hash(bytes)
        };
        Self { hash, size }
    }
}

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

    /// A transaction beside other readers.
    pub(crate) fn reading(&mut self) -> Result<Transaction<'_>> {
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

    fn lock(
        &mut self,
        try_lock: fn(&File) -> std::result::Result<(), TryLockError>,
    ) -> Result<Transaction<'_>> {
        let wait = Wait::up_to(PATIENCE);
        loop {
            match try_lock(&self.lock_file) {
                Ok(()) => return Ok(Transaction(self)),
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

/// One transaction on the contents. Any thread may use it. What is not committed is rolled back.
pub(crate) struct Transaction<'a>(&'a Contents);

impl Transaction<'_> {
    pub(super) fn dir(&self) -> &PluginDir {
        &self.0.dir
    }

    /// Stores all that `source` gives. There is nothing if it can't be read to its end.
    pub(super) fn store(
        &self,
        mut source: impl Read,
        expected_size: u64,
    ) -> Result<Option<Content>> {
        // With one byte to spare, the end is found without growing the buffer.
        let mut piece = Vec::with_capacity(expected_size.min(PIECE) as usize + 1);
        let mut hashes = Vec::new();
        let mut size = 0;
        loop {
            piece.clear();
            if source.by_ref().take(PIECE).read_to_end(&mut piece).is_err() {
                return Ok(None);
            }
            // An empty file is one empty piece.
            if !piece.is_empty() || hashes.is_empty() {
                hashes.push(self.put_piece(&piece)?);
            }
            size += piece.len() as u64;
            if (piece.len() as u64) < PIECE {
                break;
            }
        }
        let hash = match hashes[..] {
            [only] => only,
            _ => self.put_list(&hashes)?,
        };
        Ok(Some(Content { hash, size }))
    }

    /// Makes `bytes` readable for as long as these [`Contents`] are open. They are never stored.
    pub(crate) fn remember(&self, bytes: Vec<u8>) -> Content {
        let content = Content::of(&bytes);
        guard(&self.0.remembered).insert(content, Arc::new(bytes));
        content
    }

    /// Hands `take` a content's bytes, one piece after another.
    pub(super) fn stream(
        &self,
        content: Content,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let remembered = guard(&self.0.remembered).get(&content).cloned();
        if let Some(bytes) = remembered {
            return take(&bytes);
        }
        for hash in self.pieces_of(content)? {
            take(&self.get_piece(&hash)?)?;
        }
        Ok(())
    }

    pub(crate) fn read(&self, content: Content) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(content, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    fn pieces_of(&self, content: Content) -> Result<Vec<Hash>> {
        if content.size > PIECE {
            self.get_list(&content.hash)
        } else {
            Ok(vec![content.hash])
        }
    }

    /// Stores one piece, unless it is there already.
    pub(super) fn put_piece(&self, piece: &[u8]) -> Result<Hash> {
        let hash = hash(piece);
        let select = "SELECT 1 FROM pieces WHERE hash = ?";
        if self.sql(|db| db.prepare_cached(select)?.exists([hash]))? {
            return Ok(hash);
        }
        // The connection is free meanwhile, so that all threads compress at once.
        let data = zstd::bulk::compress(piece, 1).map_err(|error| self.0.failure(error))?;
        self.sql(|db| {
            // If another thread's error has ended the transaction, that is the one to report.
            if !db.is_autocommit() {
                let mut insert = db.prepare_cached("INSERT OR IGNORE INTO pieces VALUES (?, ?)")?;
                insert.execute(params![hash, data])?;
            }
            Ok(hash)
        })
    }

    /// One piece, checked against its hash.
    pub(super) fn get_piece(&self, wanted: &Hash) -> Result<Vec<u8>> {
        let data: Option<Vec<u8>> = self.sql(|db| {
            let mut select = db.prepare_cached("SELECT data FROM pieces WHERE hash = ?")?;
            select.query_row([wanted], |row| row.get(0)).optional()
        })?;
        data.and_then(|data| zstd::decode_all(data.as_slice()).ok())
            .filter(|piece| hash(piece) == *wanted)
            .ok_or(Error::ContentsGone)
    }

    /// Stores a piece that is a list of other pieces.
    pub(super) fn put_list(&self, hashes: &[Hash]) -> Result<Hash> {
        self.put_piece(hashes.as_flattened())
    }

    pub(super) fn get_list(&self, hash: &Hash) -> Result<Vec<Hash>> {
        Ok(self.get_piece(hash)?.as_chunks().0.to_vec())
    }

    /// Keeps a snapshot, and all that is in it, for as long as `holder` isn't pruned.
    pub(super) fn hold(&self, snapshot: &SnapshotId, holder: &JobId) -> Result<()> {
        let row = params![holder.as_str(), snapshot.0, store::now().0];
        self.sql(|db| db.execute("INSERT OR IGNORE INTO holds VALUES (?, ?, ?)", row))?;
        Ok(())
    }

    pub(super) fn is_held(&self, snapshot: &SnapshotId) -> Result<bool> {
        let select = "SELECT 1 FROM holds WHERE snapshot = ?";
        self.sql(|db| db.prepare_cached(select)?.exists([&snapshot.0]))
    }

    /// What was written is on the disk by the time that this returns.
    pub(super) fn commit(self) -> Result<()> {
        self.sql(|db| db.execute_batch("COMMIT"))
    }

    fn format(&self) -> Result<u32> {
        self.sql(|db| db.pragma_query_value(None, "user_version", |row| row.get(0)))
    }

    fn sql<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&guard(&self.0.connection)).map_err(|error| self.0.failure(error))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // This fails after a commit, when there is nothing to roll back.
        let _ = self.sql(|db| db.execute_batch("ROLLBACK"));
        // After a full disk, SQLite only gives the space back at the next read. Any read will do.
        self.format().or_trace("read the contents");
        // Closing the file lets go of the lock too.
        self.0.lock_file.unlock().or_trace("unlock the contents");
    }
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
