//! Counts what uses each part, and frees the pieces that nothing does.
//!
//! A part's row in `uses` counts its holds, and the *open* parts that it is a child of. A new hold
//! changes that one row. The rest is left to upkeep, and the tables themselves say what is left, so
//! a kill loses nothing:
//!
//! 1. A part that is used is opened, which counts its children.
//! 2. A part that is no longer used is closed, which takes that back, and loses its row.
//! 3. A piece that is new or has lost a row is `unchecked`. It is deleted if it has no row, but
//!    only while there is nothing to open, since only then does every piece in use have one.

use indicatif::ProgressBar;
use rusqlite::params;

use super::lock::{LONG_TURN, PAGE};
use super::parts::{Kind, Part};
use super::{Access, Contents, Transaction};
use crate::files::Result;
use crate::files::snapshot::StampCache;

/// With more unchecked pieces than this, a `forget` would have much to catch up on.
const BACKLOG: u64 = 1000;

impl Contents {
    /// Whether enough has been stored or let go for [`Self::free_unused`] to be worth a process.
    pub(crate) fn has_backlog(&mut self) -> Result<bool> {
        let query = "SELECT 1 FROM state WHERE needs_recount
                     OR EXISTS (SELECT 1 FROM uses WHERE count = 0)
                     OR EXISTS (SELECT 1 FROM unchecked LIMIT 1 OFFSET ?)";
        self.reading()?.exists(query, [BACKLOG])
    }

    /// Brings the counts up to date, and deletes nothing.
    pub(super) fn count(&mut self, progress: &ProgressBar) -> Result<()> {
        let mut counter = Counter::default();
        self.in_turns(Access::Write, |transaction| {
            progress.inc(1);
            counter.step(transaction)
        })
    }

    /// Gives the space of all that nothing holds back to the file system. It says whether that
    /// could be done: a snapshot that was damaged before it was counted prevents it.
    pub(crate) fn free_unused(&mut self, progress: &ProgressBar) -> Result<bool> {
        let mut counter = Counter::default();
        self.in_turns(Access::Write, |transaction| {
            progress.inc(1);
            match counter.step(transaction)? {
                // What a damaged part needs can't be told, and may be all that is left of a file.
                None if counter.damaged.is_empty() => transaction.check_next_piece(),
                touched => Ok(touched),
            }
        })?;
        StampCache::remove_stale(&self.reading()?);
        Ok(counter.damaged.is_empty())
    }
}

#[derive(Default)]
struct Counter {
    /// The parts that can't be opened.
    damaged: Vec<Part>,
}

impl Counter {
    /// Opens or closes one part, and returns about how many bytes that has touched.
    fn step(&mut self, transaction: &Transaction<'_>) -> Result<Option<u64>> {
        if transaction.exists("SELECT 1 FROM state WHERE needs_recount", [])? {
            transaction.start_afresh()?;
            return Ok(Some(LONG_TURN));
        }

        let to_open = "SELECT kind, hash FROM uses WHERE count > 0 AND NOT is_open LIMIT ?";
        let to_open = transaction.parts(to_open, [self.damaged.len() + 1])?;
        if let Some(&part) = to_open.iter().find(|part| !self.damaged.contains(part)) {
            let children = transaction.open(part)?;
            self.damaged.extend(children.is_none().then_some(part));
            return Ok(Some(children.unwrap_or(0) * PAGE));
        }
        // One that is no longer held, or has been mended, is in nobody's way.
        self.damaged = to_open;

        let to_close = "SELECT kind, hash FROM uses WHERE count = 0 LIMIT 1";
        let Some(part) = transaction.parts(to_close, [])?.pop() else {
            return Ok(None);
        };
        let children = transaction.close(part)?;
        let delete = "DELETE FROM uses WHERE hash = ? AND kind = ?";
        transaction.execute(delete, params![part.hash, part.kind])?;
        let queue = "INSERT OR IGNORE INTO unchecked SELECT rowid FROM pieces WHERE hash = ?";
        transaction.execute(queue, [part.hash])?;
        Ok(Some(children * PAGE))
    }
}

impl Transaction<'_> {
    pub(super) fn add_use(&self, part: Part) -> Result<()> {
        let add =
            "INSERT INTO uses VALUES (?, ?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1";
        // A piece has no children to count.
        self.execute(add, params![part.hash, part.kind, part.kind == Kind::Piece])?;
        Ok(())
    }

    pub(super) fn drop_use(&self, part: Part) -> Result<()> {
        let drop = "UPDATE uses SET count = count - 1 WHERE hash = ? AND kind = ? AND count > 0";
        if self.execute(drop, params![part.hash, part.kind])? == 0 {
            self.ask_for_recount()?;
        }
        Ok(())
    }

    /// Counts a part's children, and returns how many there are, unless it is damaged.
    fn open(&self, part: Part) -> Result<Option<u64>> {
        let Some(children) = self.children(part)? else {
            return Ok(None);
        };
        children.iter().try_for_each(|&child| self.add_use(child))?;
        self.set_open(part, true)?;
        Ok(Some(children.len() as u64))
    }

    /// Takes back the counts of a part's children, if it is open, and returns how many that were.
    pub(super) fn close(&self, part: Part) -> Result<u64> {
        if part.kind == Kind::Piece || !self.set_open(part, false)? {
            return Ok(0);
        }
        let Some(children) = self.children(part)? else {
            // They would be kept for ever.
            self.ask_for_recount()?;
            return Ok(0);
        };
        children
            .iter()
            .try_for_each(|&child| self.drop_use(child))?;
        Ok(children.len() as u64)
    }

    /// Says whether that was a change.
    fn set_open(&self, part: Part, is_open: bool) -> Result<bool> {
        let update = "UPDATE uses SET is_open = ?3 WHERE hash = ?1 AND kind = ?2 AND is_open != ?3";
        Ok(self.execute(update, params![part.hash, part.kind, is_open])? > 0)
    }

    /// Has the counts made again from the holds, before anything more is deleted.
    pub(super) fn ask_for_recount(&self) -> Result<()> {
        self.execute("UPDATE state SET needs_recount = 1", [])
            .map(drop)
    }

    fn start_afresh(&self) -> Result<()> {
        self.execute_batch(
            "DELETE FROM uses;
             INSERT OR IGNORE INTO unchecked SELECT rowid FROM pieces ORDER BY rowid;
             UPDATE state SET needs_recount = 0;",
        )?;
        let held = "INSERT INTO uses SELECT hash, kind, count(*), kind = ? FROM holds
                    GROUP BY hash, kind";
        self.execute(held, [Kind::Piece]).map(drop)
    }

    /// Deletes one unchecked piece unless it is used, and returns how many bytes that were.
    fn check_next_piece(&self) -> Result<Option<u64>> {
        // SQLite fills each gap from the end of the file. This way it moves nothing that is to go.
        let next = "DELETE FROM unchecked WHERE piece = (SELECT max(piece) FROM unchecked)
                    RETURNING piece";
        let Some((piece,)) = self.rows::<(i64,)>(next, [])?.pop() else {
            return Ok(None);
        };
        let unused = "SELECT octet_length(data) FROM pieces WHERE rowid = ?
                      AND NOT EXISTS (SELECT 1 FROM uses WHERE uses.hash = pieces.hash)";
        let Some((size,)) = self.rows(unused, [piece])?.pop() else {
            return Ok(Some(0));
        };
        let unlist = "DELETE FROM cuts WHERE list = (SELECT hash FROM pieces WHERE rowid = ?)";
        self.execute(unlist, [piece])?;
        self.execute("DELETE FROM pieces WHERE rowid = ?", [piece])?;
        Ok(Some(size))
    }

    /// The parts that a query for their kinds and hashes gives.
    pub(super) fn parts(&self, query: &str, values: impl rusqlite::Params) -> Result<Vec<Part>> {
        let rows = self.rows(query, values)?.into_iter();
        Ok(rows.map(|(kind, hash)| Part::new(kind, hash)).collect())
    }
}
