//! Brings an older release's log to today's format, once that release has no job running in it.
//!
//! A release can't open a log of a newer format, so one whose log was migrated under it could never
//! hand over its result. Until its jobs end, the log is therefore only read.
//!
//! A job that starts at the moment of the migration is either seen or stopped. The last look for
//! jobs shares the migration's transaction, and the migrated tables refuse an older release's new
//! stream.

use machine::{JobId, Pid, Process};
use rusqlite::Connection;

use crate::database::{self, stored_format};
use crate::error::Fault;
use crate::{FORMAT, Leased, Log, PluginDir, Result, StreamName};

/// The first format whose writers hold a lease on their streams.
const FIRST_WITH_LEASES: u32 = 2;

/// What came of opening a log that may be of an older format.
pub enum Opened {
    /// The log is of today's format, by now if not before.
    Current(Log),
    /// An older release is running these jobs in the log, which was left as it is.
    InUse(Vec<OlderJob>),
}

/// A Task or a Worker that an older release is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OlderJob {
    /// The job, which may still wait in the queue.
    pub id: JobId,
    /// The process that writes the job's stream. For a Worker, that is its host.
    pub writer: Pid,
}

impl Log {
    /// Opens the log in `dir` as [`Log::open`] does, and migrates one of an older format first.
    ///
    /// `is_alive` judges the writers of format 1, which hold no lease.
    pub fn open_or_migrate(dir: &PluginDir, is_alive: impl Fn(&Process) -> bool) -> Result<Opened> {
        let log = Self::connect(dir)?;
        if log.read(stored_format)? < FORMAT {
            let running = log.migrate_if_idle(&is_alive)?;
            if !running.is_empty() {
                return Ok(Opened::InUse(running));
            }
        }
        log.ready().map(Opened::Current)
    }

    /// Migrates in one transaction, or else returns the jobs that stand in the way.
    fn migrate_if_idle(&self, is_alive: &dyn Fn(&Process) -> bool) -> Result<Vec<OlderJob>> {
        // The first look only reads, so that it neither waits for a writer nor holds one up.
        let running = self.read(|connection| self.older_jobs(connection, is_alive))?;
        if !running.is_empty() {
            return Ok(running);
        }
        self.write(|transaction| {
            let running = self.older_jobs(transaction, is_alive)?;
            if running.is_empty() {
                database::migrate(transaction)?;
            }
            Ok(running)
        })
    }

    /// The unsealed jobs of older formats whose writers live, oldest first. Another process may
    /// have migrated the log just now, and started a job of today's format in it.
    fn older_jobs(
        &self,
        connection: &Connection,
        is_alive: &dyn Fn(&Process) -> bool,
    ) -> Result<Vec<OlderJob>, Fault> {
        // It is a projection, and may have been dropped to be made again.
        if !connection.table_exists(None, "streams")? {
            return Ok(Vec::new());
        }
        let mut query = connection.prepare(
            "SELECT kind, id, owner, coalesce(owner ->> 'format', 1) AS format FROM streams
             WHERE NOT sealed AND kind IN ('task', 'worker') AND format < ? ORDER BY rowid",
        )?;
        let mut running = Vec::new();
        for row in query.query_map([FORMAT], |row| row.try_into())? {
            let (kind, id, owner, format): (String, String, String, u32) = row?;
            let writer: Process = serde_json::from_str(&owner)?;
            let has_writer = if format >= FIRST_WITH_LEASES {
                let stream = StreamName(format!("{kind}/{id}"));
                self.locks().is_locked(Leased::Stream(&stream).byte())?
            } else {
                is_alive(&writer)
            };
            if has_writer && let Ok(id) = id.parse() {
                running.push(OlderJob {
                    id,
                    writer: writer.pid,
                });
            }
        }
        Ok(running)
    }
}
