//! What follows from the machine-wide stream.

use std::collections::BTreeSet;

use machine::Outcome;
use machine::task::TaskId;
use machine::worker::WorkerId;
use rusqlite::{Connection, OptionalExtension, Transaction};
use serde::{Deserialize, Serialize};

use super::version;
use crate::error::Fault;
use crate::log::read_checked;
use crate::{Halt, Holder, KeeperRun, Log, Note, WaitingCopy, halt, ledger};

/// The state of the machine as a whole. Its size doesn't grow with the Tasks that end well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// The Lock's last holder, unless it let go. It may have died since.
    pub lock: Option<Holder>,
    /// The halt in force.
    pub halt: Option<Halt>,
    /// Whether the notice on freebuff's terms was shown.
    pub terms_shown: bool,
    /// The Keeper's last run.
    pub keeper: Option<KeeperRun>,
    /// The archives that this log wrote.
    pub archive: ArchiveTotals,
    /// The Abandoned Tasks.
    pub abandoned: Vec<TaskId>,
    /// The ended Tasks that still lack their last snapshot.
    pub unsettled: Vec<TaskId>,
    /// The isolated jobs whose work waits, oldest first.
    pub copies: Vec<WaitingCopy>,
    /// The versions of freebuff that have answered a Task.
    pub proven_versions: BTreeSet<String>,
    /// The Workers that their controllers have not released, oldest first.
    pub workers: Vec<Supervision>,
}

/// How much is archived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArchiveTotals {
    /// How many archives.
    pub count: u64,
    /// The size of their files.
    pub total_bytes: u64,
    /// The newest one's Task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest_id: Option<TaskId>,
}

impl ArchiveTotals {
    /// Counts one more archive.
    pub fn add(&mut self, task: &TaskId, bytes: u64) {
        self.count += 1;
        self.total_bytes += bytes;
        if self
            .newest_id
            .as_ref()
            .is_none_or(|newest| newest.as_str() < task.as_str())
        {
            self.newest_id = Some(task.clone());
        }
    }
}

/// A controller's hold on a Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Supervision {
    /// The Worker.
    pub worker: WorkerId,
    /// The controller's session.
    pub session: String,
    /// The cursor up to which the session has the key events.
    pub delivered: u32,
    /// The cursor after which `worker_wait` goes on.
    pub consumed: u32,
}

impl Log {
    /// The state of the machine as a whole.
    pub fn facts(&self) -> crate::Result<Facts> {
        let facts = self.read(Facts::load)?;
        Ok(Facts {
            halt: facts.halt.or_else(|| halt::read(self.dir())),
            ..facts
        })
    }
}

impl Facts {
    pub(crate) fn load(connection: &Connection) -> Result<Self, Fault> {
        version::current(&stored(connection)?, || Self::fold(connection))
    }

    pub(crate) fn fold(connection: &Connection) -> Result<Self, Fault> {
        let mut facts = Self::default();
        read_checked(connection, &ledger::name(), |record| {
            facts.apply(connection, &ledger::decode(record)?)
        })?;
        Ok(facts)
    }

    pub(crate) fn are_current(connection: &Connection) -> Result<bool, Fault> {
        Ok(stored(connection)?.starts_with(version::CURRENT))
    }

    pub(crate) fn save(&self, transaction: &Transaction) -> Result<(), Fault> {
        transaction
            .prepare_cached("INSERT OR REPLACE INTO facts VALUES (1, ?)")?
            .execute([version::to_json(self)?])?;
        Ok(())
    }

    pub(crate) fn apply(&mut self, connection: &Connection, note: &Note) -> Result<(), Fault> {
        match note {
            Note::Sealed {
                stream,
                archive_bytes,
                ..
            } => {
                let Some(task) = ledger::sealed_task(connection, stream)? else {
                    return Ok(());
                };
                if let Some(bytes) = archive_bytes {
                    self.archive.add(&task.id, *bytes);
                }
                if task.is_unsettled() {
                    self.unsettled.push(task.id.clone());
                }
                match task.outcome() {
                    Some(Outcome::Abandoned) | None => self.abandoned.push(task.id),
                    Some(Outcome::Done { .. }) => {
                        self.proven_versions.extend(task.freebuff_version)
                    }
                    Some(Outcome::Failed { .. } | Outcome::Dropped(_)) => {}
                }
            }
            Note::Settled(job) => self.unsettled.retain(|it| it.as_str() != job.as_str()),
            Note::CopyOpened(copy) => self.copies.push(copy.clone()),
            Note::CopyClosed(job) => self.copies.retain(|it| it.task_id != *job),
            Note::LockHeld(holder) => self.lock = Some(holder.clone()),
            Note::LockReleased | Note::LockReclaimed(_) => self.lock = None,
            Note::Halted(halt) => self.halt = Some(halt.clone()),
            Note::Resumed => self.halt = None,
            Note::TermsShown => self.terms_shown = true,
            Note::Keeper(run) => self.keeper = Some(run.clone()),
            Note::WorkerStarted(worker, session) => {
                let (worker, session) = (worker.clone(), session.clone());
                self.workers.push(Supervision {
                    worker,
                    session,
                    delivered: 0,
                    consumed: 0,
                });
            }
            Note::WorkerDelivered(worker, cursor) | Note::WorkerConsumed(worker, cursor) => {
                for it in self.workers.iter_mut().filter(|it| it.worker == *worker) {
                    it.delivered = it.delivered.max(*cursor);
                    if matches!(note, Note::WorkerConsumed(..)) {
                        it.consumed = it.consumed.max(*cursor);
                    }
                }
            }
            Note::WorkerReleased(worker) => self.workers.retain(|it| it.worker != *worker),
            Note::Delivered(_) | Note::Pruned(_) | Note::Forgotten { .. } | Note::Erased => {}
        }
        Ok(())
    }
}

fn stored(connection: &Connection) -> rusqlite::Result<String> {
    let json = connection
        .prepare_cached("SELECT view FROM facts")?
        .query_row([], |row| row.get(0));
    Ok(json.optional()?.unwrap_or_default())
}
