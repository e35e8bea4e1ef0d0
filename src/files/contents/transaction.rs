//! Stores and reads contents, piece by piece.

use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use store::PluginDir;

use super::name::BLOCK;
use super::packing::{pack, unpack};
use super::{Access, Content, Contents, Hash, hash};
use crate::files::{Error, Result};
use crate::trace::OrTrace;

/// One transaction on the contents. Any thread may use it. What is not committed is rolled back.
pub(crate) struct Transaction<'a> {
    pub(super) contents: &'a Contents,
    /// Whether it holds the lock throughout. If not, each statement takes it.
    pub(super) is_locked: bool,
}

impl Transaction<'_> {
    pub(in crate::files) fn dir(&self) -> &PluginDir {
        &self.contents.dir
    }

    /// Stores all that `source` gives. There is nothing if it can't be read to its end.
    pub(in crate::files) fn store(
        &self,
        mut source: impl Read,
        expected_size: u64,
    ) -> Result<Option<Content>> {
        // One byte past a block shows that it is large, and a spare one where it ends.
        let mut start = Vec::with_capacity(expected_size.min(BLOCK) as usize + 2);
        let Ok(size) = source.by_ref().take(BLOCK + 1).read_to_end(&mut start) else {
            return Ok(None);
        };
        let size = size as u64;
        if size > BLOCK {
            return self.store_large(start.chain(source));
        }
        let hash = self.put_piece(&start)?;
        Ok(Some(Content { hash, size }))
    }

    /// Makes `bytes` readable for as long as these [`Contents`] are open. They are never stored.
    pub(crate) fn remember(&self, bytes: Vec<u8>) -> Content {
        let content = Content::of(&bytes);
        guard(&self.contents.remembered).insert(content, Arc::new(bytes));
        content
    }

    /// Hands `take` a content's bytes, in the pieces that it is stored in.
    pub(in crate::files) fn stream(
        &self,
        content: Content,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let remembered = guard(&self.contents.remembered).get(&content).cloned();
        match remembered {
            Some(bytes) => take(&bytes),
            None if content.is_large() => self.stream_large(&content.hash, take),
            None => take(&self.get_piece(&content.hash)?),
        }
    }

    pub(crate) fn read(&self, content: Content) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(content, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Stores one piece, unless it is there already.
    pub(in crate::files) fn put_piece(&self, piece: &[u8]) -> Result<Hash> {
        let hash = hash(piece);
        if self.exists("SELECT 1 FROM pieces WHERE hash = ?", [hash])? {
            return Ok(hash);
        }
        // The connection is free meanwhile, so that all threads compress at once.
        let data = pack(piece).map_err(|error| self.contents.failure(error))?;
        let insert = "INSERT OR IGNORE INTO pieces VALUES (?, ?)";
        // No snapshot may come to use it, as when the rest of its file can't be read.
        let queue = "INSERT OR IGNORE INTO unchecked VALUES (last_insert_rowid())";
        self.sql(|db| {
            // If another thread's error has ended the transaction, that is the one to report.
            if !db.is_autocommit() && db.prepare_cached(insert)?.execute(params![hash, data])? > 0 {
                db.prepare_cached(queue)?.execute([])?;
            }
            Ok(hash)
        })
    }

    /// One piece, checked against its hash.
    pub(in crate::files) fn get_piece(&self, wanted: &Hash) -> Result<Vec<u8>> {
        let data = self.sql(|db| packed_piece(db, wanted))?;
        checked(wanted, &data)
    }

    /// Several pieces, still packed. Taking the lock costs as much as a piece does, so it is taken once.
    fn get_packed(&self, hashes: &[Hash]) -> Result<Vec<Vec<u8>>> {
        self.sql(|db| hashes.iter().map(|hash| packed_piece(db, hash)).collect())
    }

    /// What `read` makes of each piece. They are unpacked on every core.
    pub(in crate::files) fn map_pieces<T: Send>(
        &self,
        hashes: &[Hash],
        read: impl Fn(Vec<u8>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let pieces = hashes.iter().zip(self.get_packed(hashes)?);
        let read = |(hash, data): (&Hash, Vec<u8>)| read(checked(hash, &data)?);
        // Threads take longer to start than a few pieces do to unpack.
        if hashes.len() < 16 {
            return pieces.map(read).collect();
        }
        Vec::from_iter(pieces).into_par_iter().map(read).collect()
    }

    /// Stores a piece that is a list of other pieces.
    pub(in crate::files) fn put_list(&self, hashes: &[Hash]) -> Result<Hash> {
        self.put_piece(hashes.as_flattened())
    }

    pub(in crate::files) fn get_list(&self, hash: &Hash) -> Result<Vec<Hash>> {
        Ok(self.get_piece(hash)?.as_chunks().0.to_vec())
    }

    /// What was written is on the disk by the time that this returns.
    pub(in crate::files) fn commit(self) -> Result<()> {
        self.execute_batch("COMMIT")
    }

    pub(super) fn execute_batch(&self, statements: &str) -> Result<()> {
        self.sql(|db| db.execute_batch(statements))
    }

    /// Returns how many rows it has changed.
    pub(super) fn execute(&self, statement: &str, values: impl Params) -> Result<usize> {
        self.sql(|db| {
            // Another thread's error may have ended the transaction. That is the one to report.
            if db.is_autocommit() {
                return Ok(0);
            }
            db.prepare_cached(statement)?.execute(values)
        })
    }

    pub(super) fn exists(&self, query: &str, values: impl Params) -> Result<bool> {
        self.sql(|db| db.prepare_cached(query)?.exists(values))
    }

    /// Each row as a tuple.
    pub(super) fn rows<T>(&self, query: &str, values: impl Params) -> Result<Vec<T>>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        self.sql(|db| {
            let mut query = db.prepare_cached(query)?;
            query.query_map(values, |row| row.try_into())?.collect()
        })
    }

    pub(super) fn sql<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let connection = guard(&self.contents.connection);
        if !self.is_locked {
            self.contents.wait_for_lock(Access::Read)?;
        }
        let result = work(&connection);
        if !self.is_locked {
            self.contents.lock.release();
        }
        result.map_err(|error| self.contents.failure(error))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.is_locked {
            return;
        }
        // This fails after a commit, when there is nothing to roll back.
        let _ = self.execute_batch("ROLLBACK");
        // After a full disk, SQLite only gives the space back at the next read. Any read will do.
        self.format().or_trace("read the contents");
        self.contents.lock.release();
    }
}

/// A piece as it is stored. One that is missing is empty, which no packed piece is.
fn packed_piece(db: &Connection, hash: &Hash) -> rusqlite::Result<Vec<u8>> {
    let mut select = db.prepare_cached("SELECT CAST(data AS BLOB) FROM pieces WHERE hash = ?")?;
    let data = select.query_row([hash], |row| row.get(0)).optional()?;
    Ok(data.unwrap_or_default())
}

/// Unpacks a piece, and checks it against its hash.
pub(super) fn checked(wanted: &Hash, data: &[u8]) -> Result<Vec<u8>> {
    match unpack(data) {
        Ok(piece) if !data.is_empty() && hash(&piece) == *wanted => Ok(piece),
        _ => Err(Error::ContentsGone),
    }
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
