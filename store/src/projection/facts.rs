//! What follows from the machine-wide stream.

use std::collections::BTreeSet;

use machine::Outcome;
use machine::task::TaskId;
use machine::worker::WorkerId;
use rusqlite::{Connection, OptionalExtension, Transaction};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::version;
use crate::error::Fault;
use crate::log::read_checked;
use crate::{Halt, Holder, KeeperRun, Log, Note, TaskView, WaitingCopy, halt, ledger};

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
    /// The isolated jobs whose copies are still there, oldest first.
    pub copies: Vec<WaitingCopy>,
    /// The versions of freebuff that have answered a Task.
    pub proven_versions: BTreeSet<String>,
    /// The Workers that their controllers have not released, oldest first.
    pub workers: Vec<Supervision>,
}

/// How much is archived.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArchiveTotals {
    /// How many archives.
    pub count: u64,
    /// The size of their files.
    pub total_bytes: u64,
    /// The newest one's Task.
    pub newest_id: Option<TaskId>,
}

impl ArchiveTotals {
    /// Counts one more archive.
    pub fn add(&mut self, task: &TaskId, bytes: u64) {
        self.count += 1;
        self.total_bytes += bytes;
        // A Task's id starts with its time, and Tasks may end in another order than they began.
        let is_older = |newest: &TaskId| newest.as_str() < task.as_str();
        if self.newest_id.as_ref().is_none_or(is_older) {
            self.newest_id = Some(task.clone());
        }
    }
}

/// A controller's hold on a Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Supervision {
    /// The Worker that is held.
    pub worker: WorkerId,
    /// The controller's session.
    pub session: String,
    /// The cursor up to which the session has the key events.
    pub delivered: u32,
    /// The cursor after which `worker_wait` goes on.
    pub consumed: u32,
}

impl Log {
    /// The Workers that `session` has started and not released, oldest first.
    pub fn supervised(&self, session: &str) -> crate::Result<Vec<Supervision>> {
        let mut workers = self.read(Facts::load)?.workers;
        workers.retain(|supervision| supervision.session == session);
        Ok(workers)
    }

    /// The state of the machine as a whole.
    pub fn facts(&self) -> crate::Result<Facts> {
        let facts = self.read(Facts::load)?;
        // A halt is also kept in a file of its own, which outlasts a log that is moved away.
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
                if let Some(task) = ledger::sealed_task(connection, stream)? {
                    self.add_sealed_task(task, *archive_bytes);
                }
            }
            Note::Settled(job) => self.unsettled.retain(|task| task.as_str() != job.as_str()),
            Note::CopyOpened(copy) => self.copies.push(copy.clone()),
            Note::CopyClosed(job) => self.copies.retain(|copy| copy.task_id != *job),
            Note::LockHeld(holder) => self.lock = Some(holder.clone()),
            Note::LockReleased | Note::LockReclaimed(_) => self.lock = None,
            Note::Halted(halt) => self.halt = Some(halt.clone()),
            Note::Resumed => self.halt = None,
            Note::TermsShown => self.terms_shown = true,
            Note::Keeper(run) => self.keeper = Some(run.clone()),
            Note::WorkerStarted(worker, session) => self.workers.push(Supervision {
                worker: worker.clone(),
                session: session.clone(),
                delivered: 0,
                consumed: 0,
            }),
            Note::WorkerDelivered(worker, cursor) => {
                for held in self.supervisions_of(worker) {
                    held.delivered = held.delivered.max(*cursor);
                }
            }
            // What `worker_wait` has returned need not be pushed.
            Note::WorkerConsumed(worker, cursor) => {
                for held in self.supervisions_of(worker) {
                    held.delivered = held.delivered.max(*cursor);
                    held.consumed = held.consumed.max(*cursor);
                }
            }
            Note::WorkerReleased(worker) => self.workers.retain(|held| held.worker != *worker),
            Note::Delivered(_) | Note::Pruned(_) | Note::Forgotten { .. } | Note::Erased => {}
        }
        Ok(())
    }

    fn add_sealed_task(&mut self, task: TaskView, archive_bytes: Option<u64>) {
        if let Some(bytes) = archive_bytes {
            self.archive.add(&task.id, bytes);
        }
        if task.is_unsettled() {
            self.unsettled.push(task.id.clone());
        }
        match task.outcome() {
            Some(Outcome::Abandoned) | None => self.abandoned.push(task.id),
            Some(Outcome::Done { .. }) => self.proven_versions.extend(task.freebuff_version),
            Some(Outcome::Failed { .. } | Outcome::Dropped(_)) => {}
        }
    }

    fn supervisions_of(&mut self, worker: &WorkerId) -> impl Iterator<Item = &mut Supervision> {
        let all = self.workers.iter_mut();
        all.filter(move |held| held.worker == *worker)
    }
}

fn stored(connection: &Connection) -> rusqlite::Result<String> {
    let json = connection
        .prepare_cached("SELECT view FROM facts")?
        .query_row([], |row| row.get(0));
    Ok(json.optional()?.unwrap_or_default())
}
