//! The tables, and how those of an earlier release become today's.

use super::{Access, Contents, Transaction};
use crate::files::{Result, StorageError};

const FORMAT: usize = 2;

/// What brings the tables to each format from the one before. None of it reads `pieces`, so its
/// cost doesn't depend on the size of the files.
pub(super) const MIGRATIONS: [&str; FORMAT] = [
    "CREATE TABLE pieces (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
     CREATE TABLE holds (
         holder TEXT NOT NULL, snapshot TEXT, at INTEGER NOT NULL, UNIQUE (snapshot, holder)
     );",
    "ALTER TABLE holds RENAME TO former_holds;

     -- The piece that lists a large file's groups of chunks, by that file's name.
     CREATE TABLE cuts (name BLOB PRIMARY KEY, list BLOB NOT NULL) WITHOUT ROWID;
     CREATE INDEX cuts_by_list ON cuts (list);

     -- A job stays here when it is pruned, so that its snapshots don't count as missing.
     CREATE TABLE holders (
         holder        TEXT    PRIMARY KEY,
         held_at       INTEGER NOT NULL,
         is_thinnable  INTEGER NOT NULL,
         from_format_1 INTEGER NOT NULL DEFAULT 0
     ) WITHOUT ROWID;
     CREATE TABLE holds (
         holder TEXT NOT NULL, kind INTEGER NOT NULL, hash BLOB NOT NULL,
         PRIMARY KEY (holder, kind, hash)
     ) WITHOUT ROWID;
     CREATE INDEX whole_snapshots ON holds (hash) WHERE kind = 0;

     -- These two are made from the others, by `counts.rs`.
     CREATE TABLE uses (
         hash BLOB NOT NULL, kind INTEGER NOT NULL, count INTEGER NOT NULL, is_open INTEGER NOT NULL,
         PRIMARY KEY (hash, kind)
     ) WITHOUT ROWID;
     CREATE INDEX to_open ON uses (kind) WHERE count > 0 AND NOT is_open;
     CREATE INDEX to_close ON uses (kind) WHERE count = 0;
     CREATE TABLE unchecked (piece INTEGER PRIMARY KEY);

     CREATE TABLE state (needs_recount INTEGER NOT NULL, has_remnants INTEGER NOT NULL);
     INSERT INTO state SELECT count(*) > 0, count(*) > 0 FROM former_holds;

     INSERT INTO holders SELECT holder, max(at), 0, 1 FROM former_holds GROUP BY holder;
     -- An id that is damaged becomes that of a snapshot which is missing.
     INSERT OR IGNORE INTO holds
         SELECT holder, 0, iif(length(unhex(snapshot)) = 32, unhex(snapshot), zeroblob(32))
         FROM former_holds WHERE snapshot NOT NULL;
     DROP TABLE former_holds;",
];

impl Contents {
    /// Sets the connection up, and brings the tables to today's format in one transaction.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let reading = self.reading()?;
        // This zeroes what is deleted from a page. A page that is freed needs no zeroes, since
        // `auto_vacuum` overwrites it or cuts it off in the same commit.
        reading.execute_batch("PRAGMA secure_delete = FAST")?;
        // A journal that is deleted can linger, while another program has it open, or come back
        // after a power cut. It lacks the pages that were cut off, so its rollback would zero them.
        reading.execute_batch("PRAGMA journal_mode = TRUNCATE")?;
        if reading.known_format()? == FORMAT {
            return Ok(());
        }
        drop(reading);

        let locked = self.locked(Access::Write)?;
        // Another process may have done this while this one waited.
        let format = locked.known_format()?;
        if format == 0 {
            // SQLite takes this only before `BEGIN`.
            locked.execute_batch("PRAGMA auto_vacuum = FULL")?;
        }
        let migrations = MIGRATIONS[format..].concat();
        locked.execute_batch(&format!(
            "BEGIN IMMEDIATE; {migrations} PRAGMA user_version = {FORMAT}; COMMIT;"
        ))
    }
}

impl Transaction<'_> {
    pub(super) fn format(&self) -> Result<usize> {
        self.sql(|db| db.pragma_query_value(None, "user_version", |row| row.get(0)))
    }

    fn known_format(&self) -> Result<usize> {
        match self.format()? {
            format @ ..=FORMAT => Ok(format),
            _ => Err(self.contents.failure(StorageError::NewerFormat)),
        }
    }
}
