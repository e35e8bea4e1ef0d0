//! What is done about a job's files outside its own stream, in `files/<id>`. Any process can add
//! to that.

use machine::files::{SnapshotId, Work};
use machine::{JobId, Millis};
use serde::{Deserialize, Serialize};

use crate::log::insert_note;
use crate::{Log, Note, Result, StreamName, ledger};

/// One entry in that stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileNote {
    /// When, since the job's start. It is later than every earlier event of the job.
    pub at: Millis,
    /// What was done.
    #[serde(rename = "deed")]
    pub event: FileEvent,
}

/// What can be done about a job's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum FileEvent {
    /// The last snapshot was taken, which the job's own process could not do.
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
        /// Whether it is an undo or an apply.
        direction: Direction,
        /// The files until then.
        before: SnapshotId,
        /// The files to be written or deleted.
        paths: Vec<String>,
        /// Those that are merged, each with the hash of its result. A second try must not merge
        /// them again.
        merged: Vec<(String, String)>,
    },
}

/// Which way a job's changes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    /// Out of the Target.
    Undo,
    /// Into the Target.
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
    /// Appends to a job's file notes, and syncs that to the disk.
    pub fn add_file_note(&self, job: &JobId, note: &FileNote) -> Result<()> {
        self.write_and_sync(|transaction| {
            insert_note(transaction, &name(job.as_str()), note)?;
            // The facts list the Tasks that lack their last snapshot, and must learn of this one.
            if matches!(note.event, FileEvent::LateSnapshot { .. }) {
                ledger::append(transaction, &Note::Settled(job.clone()))?;
            }
            Ok(())
        })
    }

    /// A job's file notes, oldest first.
    pub fn file_notes(&self, job: &JobId) -> Result<Vec<FileNote>> {
        let mut records = self.records(name(job.as_str()));
        let mut notes = Vec::new();
        while let Some(record) = records.next().transpose()? {
            let note = serde_json::from_str(record.payload.as_deref().unwrap_or_default());
            notes.push(note.map_err(|error| records.flawed(record.seq, error.into()))?);
        }
        Ok(notes)
    }
}

pub(crate) fn name(job: &str) -> StreamName {
    StreamName(format!("files/{job}"))
}
