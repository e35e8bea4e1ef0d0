//! Stores and reads contents, piece by piece.

use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use machine::JobId;
use machine::files::SnapshotId;
use rusqlite::{Connection, OptionalExtension, params};
use store::PluginDir;

use super::packing::{pack, unpack};
use super::{Content, Contents, Hash, PIECE, hash};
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
        guard(&self.contents.remembered).insert(content, Arc::new(bytes));
        content
    }

    /// Hands `take` a content's bytes, one piece after another.
    pub(in crate::files) fn stream(
        &self,
        content: Content,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let remembered = guard(&self.contents.remembered).get(&content).cloned();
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

    pub(super) fn pieces_of(&self, content: Content) -> Result<Vec<Hash>> {
        if content.size > PIECE {
            self.get_list(&content.hash)
        } else {
            Ok(vec![content.hash])
        }
    }

    /// Stores one piece, unless it is there already.
    pub(in crate::files) fn put_piece(&self, piece: &[u8]) -> Result<Hash> {
        let hash = hash(piece);
        let select = "SELECT 1 FROM pieces WHERE hash = ?";
        if self.sql(|db| db.prepare_cached(select)?.exists([hash]))? {
            return Ok(hash);
        }
        // The connection is free meanwhile, so that all threads compress at once.
        let data = pack(piece).map_err(|error| self.contents.failure(error))?;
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
    pub(in crate::files) fn get_piece(&self, wanted: &Hash) -> Result<Vec<u8>> {
        let data: Option<Vec<u8>> = self.sql(|db| {
            let mut select = db.prepare_cached("SELECT data FROM pieces WHERE hash = ?")?;
            select.query_row([wanted], |row| row.get(0)).optional()
        })?;
        data.and_then(|data| unpack(&data).ok())
            .filter(|piece| hash(piece) == *wanted)
            .ok_or(Error::ContentsGone)
    }

    /// Stores a piece that is a list of other pieces.
    pub(in crate::files) fn put_list(&self, hashes: &[Hash]) -> Result<Hash> {
        self.put_piece(hashes.as_flattened())
    }

    pub(in crate::files) fn get_list(&self, hash: &Hash) -> Result<Vec<Hash>> {
        Ok(self.get_piece(hash)?.as_chunks().0.to_vec())
    }

    /// Keeps a snapshot, and all that is in it, for as long as `holder` isn't pruned.
    pub(in crate::files) fn hold(&self, snapshot: &SnapshotId, holder: &JobId) -> Result<()> {
        let row = params![holder.as_str(), snapshot.0, store::now().0];
        self.sql(|db| db.execute("INSERT OR IGNORE INTO holds VALUES (?, ?, ?)", row))?;
        Ok(())
    }

    pub(in crate::files) fn is_held(&self, snapshot: &SnapshotId) -> Result<bool> {
        let select = "SELECT 1 FROM holds WHERE snapshot = ?";
        self.sql(|db| db.prepare_cached(select)?.exists([&snapshot.0]))
    }

    /// What was written is on the disk by the time that this returns.
    pub(in crate::files) fn commit(self) -> Result<()> {
        self.sql(|db| db.execute_batch("COMMIT"))
    }

    pub(super) fn format(&self) -> Result<u32> {
        self.sql(|db| db.pragma_query_value(None, "user_version", |row| row.get(0)))
    }

    pub(super) fn sql<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let connection = guard(&self.contents.connection);
        if !self.is_locked {
            self.contents.wait_for_lock(File::try_lock_shared)?;
        }
        let result = work(&connection);
        if !self.is_locked {
            self.contents.unlock();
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
        let _ = self.sql(|db| db.execute_batch("ROLLBACK"));
        // After a full disk, SQLite only gives the space back at the next read. Any read will do.
        self.format().or_trace("read the contents");
        self.contents.unlock();
    }
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
