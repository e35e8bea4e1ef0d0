//! Archives that the TypeScript extension wrote. They have no events, and are only ever read.
//!
//! Finding them means listing every archive, so the result is kept until the folder next changes.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use machine::Machine;
use machine::task::{Task, TaskId};
use rusqlite::{OptionalExtension, Transaction, params};
use serde_json::Value;

use crate::error::{At, Fault};
use crate::{Log, Result};

/// An archive of the TypeScript extension's.
#[derive(Clone, Debug)]
pub struct OldArchive {
    /// Its Task's id, which is its folder's name.
    pub id: TaskId,
    /// The size of its files.
    pub bytes: u64,
    /// How its Task ended, unless it was abandoned.
    pub verdict: Option<String>,
}

impl Log {
    /// The archives that no stream of this log made, newest first.
    pub fn old_archives(&self) -> Result<Vec<OldArchive>> {
        let Some(changed) = changed_at(&self.dir().archives()) else {
            return Ok(Vec::new());
        };
        if self.listed_at()? != Some(changed) {
            self.write(|transaction| self.list_old_archives(transaction, changed))?;
        }
        self.read(|connection| {
            let mut query = connection
                .prepare_cached("SELECT id, bytes, verdict FROM old_archives ORDER BY id DESC")?;
            let mut archives = Vec::new();
            for row in query.query_map([], |row| row.try_into())? {
                let (id, bytes, verdict): (String, _, _) = row?;
                if let Ok(id) = id.try_into() {
                    archives.push(OldArchive { id, bytes, verdict });
                }
            }
            Ok(archives)
        })
    }

    /// An old archive's `meta.json`, or null if that can't be read.
    pub fn old_meta(&self, id: &TaskId) -> Value {
        let json = fs::read_to_string(self.dir().archive(id).join("meta.json")).unwrap_or_default();
        serde_json::from_str(json.trim_start_matches('\u{feff}')).unwrap_or_default()
    }

    /// Makes the folder of one of our own archives. That is no reason to list the others again.
    pub(crate) fn create_archive(&self, id: &TaskId) -> Result<()> {
        let archives = self.dir().archives();
        let dir = self.dir().archive(id);
        let before = changed_at(&archives);
        fs::create_dir_all(&dir).at(&dir)?;
        let change = params![changed_at(&archives), before];
        self.write(|transaction| {
            transaction.execute("UPDATE archives_listed SET at = ? WHERE at = ?", change)?;
            Ok(())
        })
    }

    /// The time that the folder of archives had when it was last listed.
    fn listed_at(&self) -> Result<Option<i64>> {
        self.read(|connection| {
            Ok(connection
                .query_row("SELECT at FROM archives_listed", [], |row| row.get(0))
                .optional()?)
        })
    }

    fn list_old_archives(&self, transaction: &Transaction, changed: i64) -> Result<(), Fault> {
        transaction.execute_batch("DELETE FROM old_archives; DELETE FROM archives_listed;")?;
        let mut is_ours = transaction.prepare("SELECT 1 FROM streams WHERE kind = ? AND id = ?")?;
        for entry in fs::read_dir(self.dir().archives())?.flatten() {
            let Some(id) = entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse::<TaskId>().ok())
            else {
                continue;
            };
            if is_ours.exists([Task::KIND, id.as_str()])? {
                continue;
            }
            let Ok(files) = fs::read_dir(entry.path()) else {
                continue;
            };
            let bytes: u64 = files
                .flatten()
                .filter_map(|file| file.metadata().ok())
                .map(|file| file.len())
                .sum();
            transaction.execute(
                "INSERT INTO old_archives VALUES (?, ?, ?)",
                params![id.as_str(), bytes, self.old_meta(&id)["verdict"].as_str()],
            )?;
        }
        transaction.execute("INSERT INTO archives_listed VALUES (?)", [changed])?;
        Ok(())
    }
}

/// When a folder last gained or lost an entry, in nanoseconds since the epoch.
fn changed_at(dir: &Path) -> Option<i64> {
    let modified = fs::metadata(dir).ok()?.modified().ok()?;
    let since_epoch = modified.duration_since(UNIX_EPOCH).ok()?;
    since_epoch.as_nanos().try_into().ok()
}
