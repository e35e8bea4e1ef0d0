//! The machine-wide stream, and the facts that follow from it.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use machine::task::{Task, TaskId};
use machine::worker::WorkerId;
use machine::{Outcome, Pid};
use rusqlite::{Connection, OptionalExtension, Transaction};
use serde::{Deserialize, Serialize};

use crate::error::Fault;
use crate::log::{head, insert, now};
use crate::packing::Packer;
use crate::projection::load_view;
use crate::{Chain, Kind, Log, Result, StreamName};

/// Something that concerns every process that uses the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Note {
    /// A stream is complete.
    Sealed {
        /// Which.
        stream: StreamName,
        /// Its end.
        chain: Chain,
        /// The size of its archive, if it has one.
        archive_bytes: Option<u64>,
    },
    /// A stream's frames were dropped on request.
    Pruned(StreamName),
    /// The Lock was taken, or its holder has a new Instance.
    LockHeld(Holder),
    /// Its holder let go.
    LockReleased,
    /// Its holder was found dead, or `lock.json` unreadable.
    LockReclaimed(Option<Pid>),
    /// No Task may run.
    Halted(Halt),
    /// A person ended the halt.
    Resumed,
    /// The person was shown the notice on freebuff's terms.
    TermsShown,
    /// A Task's result was handed to its Owner session.
    Delivered(TaskId),
    /// The Keeper ran.
    Keeper(KeeperRun),
    /// This session is starting a Worker, and is its controller.
    WorkerStarted(WorkerId, String),
    /// The controller has a Worker's key events up to this cursor.
    WorkerDelivered(WorkerId, u32),
    /// `worker_wait` goes on after this cursor.
    WorkerConsumed(WorkerId, u32),
    /// The controller has closed or forgotten a Worker.
    WorkerReleased(WorkerId),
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

/// One run of the Keeper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeeperRun {
    /// When.
    pub at: Timestamp,
    /// What it did.
    #[serde(flatten)]
    pub outcome: KeeperOutcome,
    /// The same, for a person.
    pub message: String,
    /// The Abandoned Tasks, which it only reports.
    pub abandoned: Vec<TaskId>,
}

/// What the Keeper did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum KeeperOutcome {
    /// Nothing.
    Skipped {
        /// Why.
        reason: String,
    },
    /// It showed the reminder.
    Reminded,
    /// It ran its Task, which was answered.
    Sent {
        /// That Task.
        task_id: TaskId,
    },
    /// It meant to, and got no answer.
    Failed {
        /// The Task, if it came to one.
        task_id: Option<TaskId>,
    },
}

impl fmt::Display for KeeperRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match &self.outcome {
            KeeperOutcome::Skipped { reason } => &format!("skipped ({reason})"),
            KeeperOutcome::Reminded => "reminded",
            KeeperOutcome::Sent { .. } => "sent",
            KeeperOutcome::Failed { .. } => "failed",
        };
        write!(f, "{:.0} {outcome}: {}", self.at, machine::text::one_line(&self.message, 1000))?;
        match self.abandoned.last() {
            Some(newest) => write!(f, " Abandoned Tasks: {}, the newest {newest}.", self.abandoned.len()),
            None => Ok(()),
        }
    }
}

/// Who holds the Lock. This is also the content of `lock.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// The holding process.
    pub owner_pid: Pid,
    /// The process in its Instance's terminal.
    pub instance_pid: Option<Pid>,
    /// What it is.
    pub kind: HolderKind,
    /// Since when.
    pub started_at: Timestamp,
}

/// What holds the Lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HolderKind {
    /// OMP.
    Extension,
    /// The command line.
    Cli,
    /// The Keeper.
    Keeper,
    /// `capture`.
    Capture,
    /// `doctor`.
    Doctor,
}

/// Why the product is halted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Halt {
    /// The Task that was refused.
    pub task_id: TaskId,
    /// Its message.
    pub message: String,
}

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
        if self.newest_id.as_ref().is_none_or(|newest| newest.as_str() < task.as_str()) {
            self.newest_id = Some(task.clone());
        }
    }
}

impl Log {
    /// Appends to the machine-wide stream.
    pub fn note(&self, note: &Note) -> Result<()> {
        self.write(|transaction| append(transaction, note))
    }

    /// The state of the machine as a whole.
    pub fn facts(&self) -> Result<Facts> {
        self.read(load_facts)
    }

    /// The ended Tasks of `session` whose results it has not been handed, oldest first.
    pub fn undelivered(&self, session: &str) -> Result<Vec<TaskId>> {
        self.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT task FROM undelivered WHERE session = ? ORDER BY task")?;
            let ids: Vec<String> =
                query.query_map([session], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
            Ok(ids.into_iter().filter_map(|id| id.try_into().ok()).collect())
        })
    }

    /// The machine-wide stream, oldest first.
    pub(crate) fn notes(&self) -> impl Iterator<Item = Result<Note>> + use<> {
        let mut records = self.records(name());
        std::iter::from_fn(move || {
            Some(records.next()?.and_then(|record| {
                serde_json::from_str(record.payload.as_deref().unwrap_or_default())
                    .map_err(|error| records.flawed(record.seq, format!("is not a note ({error})")))
            }))
        })
    }
}

pub(crate) fn name() -> StreamName {
    StreamName("machine".to_owned())
}

pub(crate) fn append(transaction: &Transaction, note: &Note) -> std::result::Result<(), Fault> {
    let record = head(transaction, &name())?.extend(now(), Kind::Note, serde_json::to_string(note)?);
    insert(transaction, &name(), record, &mut Packer::default())?;
    let mut facts = load_facts(transaction)?;
    project(transaction, &mut facts, note)?;
    save_facts(transaction, &facts)
}

/// Applies a note to `facts` and to the tables that notes keep up.
pub(crate) fn project(
    transaction: &Transaction,
    facts: &mut Facts,
    note: &Note,
) -> std::result::Result<(), Fault> {
    match note {
        Note::Sealed { stream, archive_bytes, .. } => {
            let (kind, id) = stream.as_str().split_once('/').unwrap_or_default();
            transaction
                .prepare_cached("UPDATE streams SET sealed = 1 WHERE kind = ? AND id = ?")?
                .execute([kind, id])?;

            let Some(id) = stream.id::<Task>() else { return Ok(()) };
            let Some(task) = load_view(transaction, &id)? else { return Ok(()) };
            if let Some(bytes) = archive_bytes {
                facts.archive.add(&id, *bytes);
            }
            if let Some(session) = &task.session {
                transaction
                    .execute("INSERT OR REPLACE INTO undelivered VALUES (?, ?)", [id.as_str(), session])?;
            }
            match task.outcome() {
                Some(Outcome::Abandoned) | None => facts.abandoned.push(id),
                Some(Outcome::Done { .. }) => facts.proven_versions.extend(task.freebuff_version),
                Some(Outcome::Failed { .. } | Outcome::Dropped(_)) => {}
            }
        }
        Note::Delivered(task) => {
            transaction.execute("DELETE FROM undelivered WHERE task = ?", [task.as_str()])?;
        }
        Note::LockHeld(holder) => facts.lock = Some(holder.clone()),
        Note::LockReleased | Note::LockReclaimed(_) => facts.lock = None,
        Note::Halted(halt) => facts.halt = Some(halt.clone()),
        Note::Resumed => facts.halt = None,
        Note::TermsShown => facts.terms_shown = true,
        Note::Keeper(run) => facts.keeper = Some(run.clone()),
        Note::WorkerStarted(worker, session) => {
            let (worker, session) = (worker.clone(), session.clone());
            facts.workers.push(Supervision { worker, session, delivered: 0, consumed: 0 });
        }
        Note::WorkerDelivered(worker, cursor) | Note::WorkerConsumed(worker, cursor) => {
            for it in facts.workers.iter_mut().filter(|it| it.worker == *worker) {
                it.delivered = it.delivered.max(*cursor);
                if matches!(note, Note::WorkerConsumed(..)) {
                    it.consumed = it.consumed.max(*cursor);
                }
            }
        }
        Note::WorkerReleased(worker) => facts.workers.retain(|it| it.worker != *worker),
        Note::Pruned(_) => {}
    }
    Ok(())
}

fn load_facts(connection: &Connection) -> std::result::Result<Facts, Fault> {
    let json: Option<String> =
        connection.prepare_cached("SELECT view FROM facts")?.query_row([], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default())
}

pub(crate) fn save_facts(transaction: &Transaction, facts: &Facts) -> std::result::Result<(), Fault> {
    transaction
        .prepare_cached("INSERT OR REPLACE INTO facts VALUES (1, ?)")?
        .execute([serde_json::to_string(facts)?])?;
    Ok(())
}
