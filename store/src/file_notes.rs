//! What is done about a Task's or a Worker's files outside its own stream. Any process can add to this stream.

use machine::files::{SnapshotId, Work};
use machine::{JobId, Millis};
use serde::{Deserialize, Serialize};

use crate::log::insert_note;
use crate::{Log, Note, Result, StreamName, ledger};

/// One such event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileNote {
    /// When, since the Task's start. It is later than every earlier event of the Task.
    pub at: Millis,
    /// What was done.
    #[serde(rename = "deed")]
    pub event: FileEvent,
}

/// What can be done about a job's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum FileEvent {
    /// The last snapshot was taken, which the Task's own process could not do.
    #[serde(rename = "settled")]
    LateSnapshot {
        /// What it showed.
        work: Box<Work>,
        /// The command lines of all the Task's steps.
        commands: Vec<String>,
    },
    /// An apply met conflicts, which were then marked in the copy for a revision.
    Conflicted {
        /// The Target's files then.
        before: SnapshotId,
        /// The files that were marked.
        paths: Vec<String>,
    },
    /// Changes are about to be taken out of the Target, or put into it.
    #[serde(rename = "carrying")]
    Writing {
        /// Which of the two.
        direction: Direction,
        /// The files until then.
        before: SnapshotId,
        /// The files to be written or deleted.
        paths: Vec<String>,
        /// Those that are merged, each with the hash of its result. A second try must not merge them again.
        merged: Vec<(String, String)>,
    },
}

/// Which way a Task's changes are carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    /// Out of the Target.
    Undo,
    /// Into it.
    Apply,
}

impl FileNote {
    /// The snapshot that was taken for it.
    pub fn snapshot(&self) -> &SnapshotId {
        match &self.event {
            FileEvent::LateSnapshot { work, .. } => &work.last,
            FileEvent::Writing { before, .. } | FileEvent::Conflicted { before, .. } => before,
        }
    }
}

impl Log {
    /// Appends to a job's file_notes, and syncs that to the disk.
    pub fn add_file_note(&self, job: &JobId, note: &FileNote) -> Result<()> {
        self.write_and_sync(|transaction| {
            insert_note(transaction, &name(job.as_str()), note)?;
            if matches!(note.event, FileEvent::LateSnapshot { .. }) {
                ledger::append(transaction, &Note::Settled(job.clone()))?;
            }
            Ok(())
        })
    }

    /// A job's file_notes, oldest first.
    pub fn file_notes(&self, job: &JobId) -> Result<Vec<FileNote>> {
        let (mut records, mut file_notes) = (self.records(name(job.as_str())), Vec::new());
        while let Some(record) = records.next().transpose()? {
            let note = serde_json::from_str(record.payload.as_deref().unwrap_or_default());
            file_notes.push(note.map_err(|error| records.flawed(record.seq, error.into()))?);
        }
        Ok(file_notes)
    }
}

pub(crate) fn name(job: &str) -> StreamName {
    StreamName(format!("files/{job}"))
}
