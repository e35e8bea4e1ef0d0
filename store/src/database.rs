//! Opens the database, and lets one process at a time write to it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use crate::FORMAT;
use crate::error::Fault;
use crate::formats::MIGRATIONS;
use crate::patience::{self, Patience};

/// "pifb", which marks the file as ours.
const APPLICATION_ID: u32 = 0x7069_6662;

/// Writes the file anew, in a form whose free pages can be given back a few at a time.
const MAKE_SHRINKABLE: &str = "PRAGMA auto_vacuum = INCREMENTAL; VACUUM";

/// How many free pages one transaction gives back, and the pause in which other writers get in.
const SHRINK_PAGES: u32 = 2048;
const SHRINK_PAUSE: Duration = Duration::from_millis(2);

/// A second of frames is about 2 KB, which would leave much of each larger page empty.
///
/// A commit survives any crash of a process. A power cut may take the last ones back, but it also
/// ends every Task, and an Abandoned Task is never resumed. So only a halt is synced.
///
/// What is deleted is zeroed, so that a job can be forgotten without writing the whole log anew.
const SETTINGS: &str = "
    PRAGMA page_size = 1024;
    PRAGMA secure_delete = ON;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 8388608;";

/// The tables that can be made again from the events.
pub(crate) const PROJECTIONS: &str = "
    CREATE TABLE IF NOT EXISTS streams (
        kind   TEXT    NOT NULL,
        id     TEXT    NOT NULL,
        owner  TEXT    NOT NULL,
        sealed INTEGER NOT NULL DEFAULT 0,
        view   TEXT    NOT NULL,
        PRIMARY KEY (kind, id)
    );
    CREATE INDEX IF NOT EXISTS open_streams ON streams (kind, id) WHERE NOT sealed;
    CREATE TABLE IF NOT EXISTS facts (only INTEGER PRIMARY KEY, view TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS undelivered (task TEXT PRIMARY KEY, session TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS old_archives (
        id      TEXT    PRIMARY KEY,
        bytes   INTEGER NOT NULL,
        verdict TEXT
    );
    CREATE TABLE IF NOT EXISTS archives_listed (at INTEGER NOT NULL);";

pub(crate) struct Database {
    pub(crate) connection: Connection,
    writer_lock: PathBuf,
    patience: Arc<Patience>,
}

impl Database {
    /// Nothing is written to a file that isn't ours, or is of another format. Only a database that
    /// has to be made waits for other writers.
    pub(crate) fn open(path: &Path, patience: Arc<Patience>) -> Result<Self, Fault> {
        let writer_lock = path.with_extension("db-writer");
        // SQLite doesn't wait when two processes switch a new file to WAL mode at once.
        let is_new = !path.metadata().is_ok_and(|file| file.len() > 0);
        let creating = if is_new {
            Some(lock_out_writers(&writer_lock, &patience)?)
        } else {
            None
        };

        let connection = open_sqlite(path)?;
        connection.busy_timeout(patience::FULL)?;
        let (owner, format, tables): (u32, u32, u32) = connection.query_row(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
            [],
            |row| row.try_into(),
        )?;
        if tables > 0 && owner != APPLICATION_ID {
            return Err(Fault::Foreign);
        } else if format > FORMAT {
            return Err(Fault::Newer(format));
        }
        set_up(&connection)?;
        if is_new && tables == 0 {
            connection.execute_batch(MAKE_SHRINKABLE)?;
        }
        drop(creating);

        let mut database = Self {
            connection,
            writer_lock,
            patience,
        };
        if format == 0 {
            database.write(migrate)?;
        }
        // A log that has lost its events must fail here, and not pass for an empty one.
        database
            .connection
            .query_row("SELECT max(rowid) FROM events", [], |_| Ok(()))?;
        Ok(database)
    }

    /// Runs `change` as one transaction.
    pub(crate) fn write<T>(
        &mut self,
        change: impl FnOnce(&Transaction) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let _only_writer = lock_out_writers(&self.writer_lock, &self.patience)?;
        let transaction = self.patience.wait(|| self.try_begin())?;
        self.patience.renew();
        let value = change(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// SQLite's own wait for a writer could not be cut short.
    fn try_begin(&self) -> Result<Option<Transaction<'_>>, Fault> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let begun = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate);
        self.connection.busy_timeout(patience::FULL)?;
        match begun {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            begun => Ok(Some(begun?)),
        }
    }

    /// Like [`write`](Self::write), and the commit is on the disk by the time that this returns.
    pub(crate) fn write_and_sync<T>(
        &mut self,
        change: impl FnOnce(&Transaction) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        let written = self.write(change);
        self.connection
            .pragma_update(None, "synchronous", "NORMAL")?;
        written
    }

    /// Gives the free pages back, and says whether the old pages are gone from both of the
    /// database's files. A long read can keep them.
    pub(crate) fn shrink(&mut self) -> Result<bool, Fault> {
        // Earlier releases made logs without `auto_vacuum`, and zeroed nothing that they deleted.
        // Writing such a log anew, once, mends both.
        if number(&self.connection, "auto_vacuum")? == 0 {
            let _only_writer = lock_out_writers(&self.writer_lock, &self.patience)?;
            self.connection.execute_batch(MAKE_SHRINKABLE)?;
        }
        for _ in 0..number(&self.connection, "freelist_count")?.div_ceil(SHRINK_PAGES) {
            self.write(|transaction| {
                Ok(transaction.pragma(None, "incremental_vacuum", SHRINK_PAGES, |_| Ok(()))?)
            })?;
            thread::sleep(SHRINK_PAUSE);
        }

        let _only_writer = lock_out_writers(&self.writer_lock, &self.patience)?;
        let is_busy: bool =
            self.connection
                .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        Ok(!is_busy)
    }
}

/// Opens any of our databases.
///
/// On macOS a plain sync leaves the data in the drive's cache, which writes it in any order. A power
/// cut could then corrupt the file. Other systems take no notice of the setting.
pub fn open_sqlite(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.pragma_update(None, "fullfsync", true)?;
    Ok(connection)
}

/// Where SQLite can't keep a write-ahead log, as on a Mac's network share, it quietly keeps a
/// journal. Our own locks need the first, and readers would hold up a running Task.
fn set_up(connection: &Connection) -> Result<(), Fault> {
    connection.execute_batch(SETTINGS)?;
    let mode: String = connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
    if mode != "wal" {
        return Err(Fault::NotLocal);
    }
    Ok(())
}

/// The format that the tables have now. It is 0 before there are any.
pub(crate) fn stored_format(connection: &Connection) -> Result<u32, Fault> {
    number(connection, "user_version")
}

fn number(connection: &Connection, pragma: &str) -> Result<u32, Fault> {
    Ok(connection.pragma_query_value(None, pragma, |row| row.get(0))?)
}

/// Brings the tables to today's format, unless another process has just done so.
pub(crate) fn migrate(transaction: &Transaction) -> Result<(), Fault> {
    let format = stored_format(transaction)?;
    if format >= FORMAT {
        return Ok(());
    }
    transaction.execute_batch(PROJECTIONS)?;
    for migration in &MIGRATIONS[format as usize..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(transaction.pragma_update(None, "user_version", FORMAT)?)
}

/// Waits for the other writers, and keeps them out until the file is dropped.
///
/// They queue on a file of their own, because other code in the process can drop SQLite's write
/// lock in mid-transaction (see `locks/unix.rs`), and can't drop this one.
fn lock_out_writers(writer_lock: &Path, patience: &Patience) -> Result<File, Fault> {
    let file = File::options()
        .create(true)
        .truncate(false)
        .write(true)
        .open(writer_lock)?;
    patience.wait(|| match file.try_lock() {
        Ok(()) => Ok(Some(())),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.into()),
    })?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_has_the_fix_for_commits_lost_in_a_wal_reset() {
        assert!(rusqlite::version_number() >= 3_051_003);
    }

    #[test]
    fn a_sync_reaches_the_disk() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&folder.path().join("events.db"), Arc::default()).unwrap();
        assert_eq!(number(&database.connection, "fullfsync").unwrap(), 1);
    }

    /// Like those that SQLite picks for SMB and NFS on macOS, this way of locking shares no memory.
    #[cfg(unix)]
    #[test]
    fn a_file_system_with_no_write_ahead_log_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("events.db");
        let shared = Connection::open_with_flags_and_vfs(path, Default::default(), "unix-dotfile");
        assert!(matches!(set_up(&shared.unwrap()), Err(Fault::NotLocal)));
    }

    /// `forget` relies on this, in the log and in the contents. Older versions of SQLite, such as
    /// 3.40, can leave a copy of a row behind when they even out two pages.
    #[test]
    fn sqlite_leaves_no_copy_of_a_deleted_row() {
        const OWNERS: u32 = 200;

        for settings in [
            SETTINGS,
            "PRAGMA secure_delete = FAST; PRAGMA auto_vacuum = FULL",
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("rows.db");
            let database = Connection::open(&path).unwrap();
            let table = "PRAGMA synchronous = OFF; CREATE TABLE texts (owner INTEGER, text TEXT)";
            database.execute_batch(settings).unwrap();
            database.execute_batch(table).unwrap();

            let mut dice = fastrand::Rng::with_seed(1);
            let text_of = |owner| format!("<{owner:04}>");
            for number in 0..OWNERS * 40 {
                // Most of an owner's rows are side by side, so that deleting them empties pages.
                let owners = [number / 40, number / 40, dice.u32(..OWNERS)];
                let owner = owners[dice.usize(..3)];
                let row = (owner, text_of(owner).repeat(dice.usize(3..120)));
                let insert = "INSERT INTO texts VALUES (?, ?)";
                database.execute(insert, row).unwrap();
            }
            for owner in (0..OWNERS).map(|turn| turn * 37 % OWNERS) {
                let delete = format!(
                    "DELETE FROM texts WHERE owner = {owner}; PRAGMA wal_checkpoint(TRUNCATE)"
                );
                database.execute_batch(&delete).unwrap();
                let file = std::fs::read(&path).unwrap();
                assert!(!String::from_utf8_lossy(&file).contains(&text_of(owner)));
            }
        }
    }
}
