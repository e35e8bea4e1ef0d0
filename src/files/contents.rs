//! `contents.db`: every file's bytes, compressed, and kept once by their hash.
//!
//! It is a database of its own, so that storing a large Target never holds up the log. A snapshot is
//! one transaction, which makes it whole and durable at the price of one sync. Its users take turns by
//! a lock on a file beside it, because other code in OMP can make a process lose SQLite's locks.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use machine::files::SnapshotId;
use machine::{Code, JobId, Refusal};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use store::PluginDir;

use crate::Error;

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
pub(crate) type Hash = [u8; 32];

/// Some bytes, by name. Past one piece, the hash is that of the list of their pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Content {
    pub(crate) hash: Hash,
    pub(crate) size: u64,
}

impl Content {
    /// The name that `bytes` would be stored under.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let pieces: Vec<_> = bytes.chunks(PIECE as usize).flat_map(hash).collect();
        let size = bytes.len() as u64;
        Self {
            hash: hash(if size > PIECE { &pieces } else { bytes }),
            size,
        }
    }
}

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    blake3::hash(bytes).into()
}

/// One connection to the contents.
pub struct Contents {
    pub(crate) dir: PluginDir,
    turnstile: File,
    connection: Mutex<Connection>,
}

/// One turn at the contents. Any thread may use it. What is not committed is rolled back.
pub(crate) struct Turn<'a>(&'a Contents);

impl Contents {
    /// Opens the contents in `dir`, and makes them if they are missing.
    pub fn open(dir: &PluginDir) -> Result<Self, Error> {
        let path = dir.contents();
        let turnstile = File::options()
            .create(true)
            .truncate(false)
            .read(true)
            .write(true)
            .open(path.with_extension("db-lock"));
        let turnstile = turnstile.map_err(|error| store::Error::io(&path, error))?;
        let connection =
            Mutex::new(Connection::open(&path).map_err(|error| failure(&path, error))?);
        let mut contents = Self {
            dir: dir.clone(),
            turnstile,
            connection,
        };

        let format = |turn: &Turn<'_>| {
            turn.sql(|db| db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)))
        };
        let found = format(&contents.reading()?)?;
        if found > FORMAT {
            let why = io::Error::other(
                "a newer pi-freebuff has written it. Update pi-freebuff, and restart OMP",
            );
            return Err(store::Error::io(&path, why).into());
        } else if found == 0 {
            let turn = contents.turn(File::try_lock)?;
            if format(&turn)? == 0 {
                let create = format!(
                    "PRAGMA auto_vacuum = FULL; BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
                );
                turn.sql(|db| db.execute_batch(&create))?;
            }
        }
        Ok(contents)
    }

    /// The same, but there are none if no snapshot was ever taken.
    pub(crate) fn existing(dir: &PluginDir) -> Result<Option<Self>, Error> {
        if dir.contents().exists() {
            Self::open(dir).map(Some)
        } else {
            Ok(None)
        }
    }

    /// The size of the contents in `dir`, on the disk.
    pub(crate) fn size(dir: &PluginDir) -> u64 {
        dir.contents().metadata().map_or(0, |file| file.len())
    }

    /// A turn beside other readers.
    pub(crate) fn reading(&mut self) -> Result<Turn<'_>, Error> {
        let turn = self.turn(File::try_lock_shared)?;
        turn.sql(|db| db.execute_batch("BEGIN"))?;
        Ok(turn)
    }

    /// A turn alone.
    pub(crate) fn writing(&mut self) -> Result<Turn<'_>, Error> {
        let turn = self.turn(File::try_lock)?;
        turn.sql(|db| db.execute_batch("BEGIN IMMEDIATE"))?;
        Ok(turn)
    }

    fn turn(&mut self, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Turn<'_>, Error> {
        let started = Instant::now();
        let error = loop {
            match lock(&self.turnstile) {
                Ok(()) => return Ok(Turn(self)),
                Err(TryLockError::Error(error)) => break error,
                Err(TryLockError::WouldBlock) if started.elapsed() > PATIENCE => {
                    break io::Error::other(
                        "another process doesn't stop using it, and may be suspended",
                    );
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            }
        };
        Err(store::Error::io(&self.dir.contents(), error).into())
    }
}

impl Turn<'_> {
    pub(crate) fn dir(&self) -> &PluginDir {
        &self.0.dir
    }

    /// Stores one piece, unless it is there already.
    pub(crate) fn put(&self, piece: &[u8]) -> Result<Hash, Error> {
        let hash = hash(piece);
        if !self.sql(|db| {
            db.prepare_cached("SELECT 1 FROM pieces WHERE hash = ?")?
                .exists([hash])
        })? {
            let data = zstd::bulk::compress(piece, 1)
                .map_err(|error| store::Error::io(&self.dir().contents(), error))?;
            self.sql(|db| match db.is_autocommit() {
                // Another thread's error has ended the transaction, and is the one that gets reported.
                true => Ok(0),
                false => db
                    .prepare_cached("INSERT OR IGNORE INTO pieces VALUES (?, ?)")?
                    .execute(params![hash, data]),
            })?;
        }
        Ok(hash)
    }

    /// Stores all that `source` gives. There is nothing if it can't be read to its end.
    pub(crate) fn store(
        &self,
        mut source: impl Read,
        expected_size: u64,
    ) -> Result<Option<Content>, Error> {
        let (mut piece, mut pieces, mut size) = (
            Vec::with_capacity(expected_size.min(PIECE) as usize + 1),
            Vec::new(),
            0,
        );
        loop {
            piece.clear();
            let Ok(length) = source.by_ref().take(PIECE).read_to_end(&mut piece) else {
                return Ok(None);
            };
            if length > 0 || pieces.is_empty() {
                pieces.push(self.put(&piece)?);
            }
            size += length as u64;
            if (length as u64) < PIECE {
                let hash = if let [only] = pieces[..] {
                    only
                } else {
                    self.put(pieces.as_flattened())?
                };
                return Ok(Some(Content { hash, size }));
            }
        }
    }

    /// One piece, checked against its hash.
    pub(crate) fn get(&self, wanted: &Hash) -> Result<Vec<u8>, Error> {
        let query = "SELECT data FROM pieces WHERE hash = ?";
        let data = self.sql(|db| {
            db.prepare_cached(query)?
                .query_row([wanted], |row| row.get::<_, Vec<u8>>(0))
                .optional()
        })?;
        let piece = data.and_then(|data| zstd::decode_all(data.as_slice()).ok());
        Ok(piece
            .filter(|piece| hash(piece) == *wanted)
            .ok_or_else(gone)?)
    }

    /// The hashes in a piece that is a list.
    pub(crate) fn list(&self, hash: &Hash) -> Result<Vec<Hash>, Error> {
        Ok(self.get(hash)?.as_chunks().0.to_vec())
    }

    /// The pieces that a content's bytes are in.
    pub(crate) fn pieces(&self, content: Content) -> Result<Vec<Hash>, Error> {
        if content.size > PIECE {
            self.list(&content.hash)
        } else {
            Ok(vec![content.hash])
        }
    }

    /// Writes a content to `out`, which is the file at `path`.
    pub(crate) fn copy(
        &self,
        content: Content,
        out: &mut impl Write,
        path: &Path,
    ) -> Result<(), Error> {
        for piece in self.pieces(content)? {
            out.write_all(&self.get(&piece)?)
                .map_err(|error| store::Error::io(path, error))?;
        }
        Ok(())
    }

    pub(crate) fn read(&self, content: Content) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.copy(content, &mut bytes, &PathBuf::new())?;
        Ok(bytes)
    }

    /// Keeps a snapshot, and all that is in it, for as long as `holder` isn't pruned.
    pub(crate) fn hold(&self, snapshot: &SnapshotId, holder: &JobId) -> Result<(), Error> {
        let row = params![holder.as_str(), snapshot.0, store::now().0];
        self.sql(|db| {
            db.execute("INSERT OR IGNORE INTO holds VALUES (?, ?, ?)", row)
                .map(drop)
        })
    }

    pub(crate) fn is_held(&self, snapshot: &SnapshotId) -> Result<bool, Error> {
        self.sql(|db| {
            db.prepare_cached("SELECT 1 FROM holds WHERE snapshot = ?")?
                .exists([&snapshot.0])
        })
    }

    /// What was written is on the disk by the time that this returns.
    pub(crate) fn commit(self) -> Result<(), Error> {
        self.sql(|db| db.execute_batch("COMMIT"))
    }

    pub(crate) fn sql<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        work(&self.connection()).map_err(|error| failure(&self.dir().contents(), error))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.connection().execute_batch("ROLLBACK");
        // After a full disk, SQLite only gives the space back at the next read.
        let _ = self
            .connection()
            .pragma_query_value(None, "user_version", |_| Ok(()));
        let _ = self.0.turnstile.unlock();
    }
}

pub(crate) fn gone() -> Refusal {
    Code::NoSnapshot.because(
        "The contents of this Task's snapshots are gone: they were pruned, or are damaged. Nothing was written. \
         `pi-freebuff log verify` names any damage.",
    )
}

fn failure(path: &Path, error: rusqlite::Error) -> Error {
    let error = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => io::Error::new(io::ErrorKind::StorageFull, error),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => io::Error::other(format!(
            "{error}. Move it away to start afresh, which gives up the undo of earlier Tasks"
        )),
        _ => io::Error::other(error),
    };
    store::Error::io(path, error).into()
}
