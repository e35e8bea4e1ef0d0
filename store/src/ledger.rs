//! The machine-wide stream.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use machine::task::{Task, TaskId};
use machine::worker::WorkerId;
use machine::{JobId, Pid};
use rusqlite::{Connection, Transaction};
use serde::{Deserialize, Serialize};

use crate::error::Fault;
use crate::log::insert_note;
use crate::projection::load_view;
use crate::{Chain, Facts, Log, Record, Result, StreamName, TaskView};

/// Something that concerns every process that uses the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Note {
    /// A stream is complete.
    Sealed {
        /// The stream, which takes no more events.
        stream: StreamName,
        /// Its length and its last hash, by which a later loss of events is noticed.
        chain: Chain,
        /// The size of its archive, if it has one.
        archive_bytes: Option<u64>,
    },
    /// A job that ended without its last snapshot has got one.
    Settled(JobId),
    /// A job is about to work in a private copy.
    CopyOpened(WaitingCopy),
    /// That job's copy was given up, or holds nothing more.
    CopyClosed(JobId),
    /// A stream's frames were dropped on request.
    Pruned(StreamName),
    /// Streams were removed on request.
    Forgotten {
        /// Their names, which are all that is left of them.
        streams: Vec<StreamName>,
        /// The numbers of the notes that were erased with them.
        notes: Vec<u64>,
    },
    /// Stands for a note that was erased. It is never written.
    #[serde(skip)]
    Erased,
    /// The Lock was taken, or its holder has a new Instance.
    LockHeld(Holder),
    /// The Lock's holder let go.
    LockReleased,
    /// The Lock's holder was found dead, or `lock.json` unreadable.
    LockReclaimed(Option<Pid>),
    /// No Task may run.
    Halted(Halt),
    /// A person ended the halt.
    Resumed,
    /// The person was shown the notice on freebuff's terms.
    TermsShown,
    /// A Task's result was handed to the session that submitted it.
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

/// An isolated job whose copy is still there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingCopy {
    /// The job, which may be a Worker too.
    pub task_id: JobId,
    /// The copy, which a Task shares with its follow-ups.
    pub path: PathBuf,
    /// What it is a copy of.
    pub target: PathBuf,
    /// The size of its files when it was made.
    pub bytes: u64,
}

/// One run of the Keeper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeeperRun {
    /// When it ran.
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
#[serde(
    tag = "outcome",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum KeeperOutcome {
    /// It had no reason to act, or could not.
    Skipped {
        /// The reason, in a word or two.
        reason: String,
    },
    /// It showed the reminder.
    Reminded,
    /// It ran its Task, which was answered.
    Sent {
        /// The Task that was answered.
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
        let message = machine::text::one_line(&self.message, 1000);
        write!(f, "{:.0} {outcome}: {message}", self.at)?;
        if let Some(newest) = self.abandoned.last() {
            let count = self.abandoned.len();
            write!(
                f,
                " Tasks whose process died: {count}, the newest {newest}."
            )?;
        }
        Ok(())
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
    /// The kind of program that it is.
    pub kind: HolderKind,
    /// When it took the Lock.
    pub started_at: Timestamp,
}

/// What holds the Lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
    /// What freebuff's service said.
    pub message: String,
}

impl Log {
    /// Appends to the machine-wide stream.
    pub fn note(&self, note: &Note) -> Result<()> {
        self.write(|transaction| append(transaction, note))
    }

    /// The ended Tasks of `session` whose results it has not been handed, oldest first.
    pub fn undelivered(&self, session: &str) -> Result<Vec<TaskId>> {
        self.read(|connection| {
            let mut query = connection
                .prepare_cached("SELECT task FROM undelivered WHERE session = ? ORDER BY task")?;
            let ids: Vec<String> = query
                .query_map([session], |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?;
            Ok(ids
                .into_iter()
                .filter_map(|id| id.try_into().ok())
                .collect())
        })
    }

    /// The machine-wide stream, oldest first.
    pub(crate) fn notes(&self) -> impl Iterator<Item = Result<Note>> + use<> {
        let log = self.clone();
        self.records(name())
            .map(move |record| log.located(decode(&record?)))
    }
}

pub(crate) fn name() -> StreamName {
    StreamName("machine".to_owned())
}

pub(crate) fn decode(record: &Record) -> std::result::Result<Note, Fault> {
    let Some(json) = &record.payload else {
        return Ok(Note::Erased);
    };
    serde_json::from_str(json).map_err(|error| name().flawed(record.seq, error.into()))
}

pub(crate) fn append(transaction: &Transaction, note: &Note) -> std::result::Result<(), Fault> {
    let mut facts = Facts::load(transaction)?;
    insert_note(transaction, &name(), note)?;
    index(transaction, note)?;
    facts.apply(transaction, note)?;
    facts.save(transaction)
}

/// Applies a note to the tables that notes keep up.
pub(crate) fn index(transaction: &Transaction, note: &Note) -> std::result::Result<(), Fault> {
    if let Note::Sealed { stream, .. } = note {
        let (kind, id) = stream.as_str().split_once('/').unwrap_or_default();
        transaction
            .prepare_cached("UPDATE streams SET sealed = 1 WHERE kind = ? AND id = ?")?
            .execute([kind, id])?;
        // A Task's result is owed to the agent that submitted it from now on.
        let agents = sealed_task(transaction, stream)?.filter(|task| !task.by_person);
        if let Some(session) = agents.and_then(|task| task.session) {
            transaction.execute(
                "INSERT OR REPLACE INTO undelivered VALUES (?, ?)",
                [id, &session],
            )?;
        }
    } else if let Note::Delivered(task) = note {
        transaction.execute("DELETE FROM undelivered WHERE task = ?", [task.as_str()])?;
    }
    Ok(())
}

/// The Task that a seal is about, if it is about one that can be read.
pub(crate) fn sealed_task(
    connection: &Connection,
    stream: &StreamName,
) -> std::result::Result<Option<TaskView>, Fault> {
    let Some(id) = stream.id::<Task>() else {
        return Ok(None);
    };
    match load_view(connection, &id) {
        Err(Fault::Event { .. }) => Ok(None),
        view => view,
    }
}
