//! Format 2 had no machine for files. Its `files/<id>` has notes of what was done after a job's end.
//! If such a job is undone today, the machine's events follow those notes.

use machine::files::{Files, SnapshotId, Work, Writing};
use machine::{JobId, Machine, Millis};
use serde::Deserialize;

use crate::{Kind, Log, Record, Result, StreamName};

/// One of those notes.
#[derive(Clone, Debug, Deserialize)]
pub struct FileNote {
    /// When, since the job's start. It is later than every earlier event of the job.
    pub at: Millis,
    /// What was done.
    #[serde(rename = "deed")]
    pub event: FileEvent,
}

/// What it can say.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEvent {
    /// The last snapshot was taken, which the job's own process could not do. Two processes may
    /// both have done that, and then the first counts.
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
    /// Changes were about to be taken out of the Target, or put into it.
    #[serde(rename = "carrying")]
    Writing(Writing),
}

/// Whether an `M`'s stream has this record from before it was a machine's.
pub fn is_former_note<M: Machine>(record: &Record) -> bool {
    M::KIND == Files::KIND && record.kind == Kind::Note
}

impl Log {
    /// A job's notes of format 2, oldest first.
    pub(crate) fn file_notes(&self, job: &JobId) -> Result<Vec<FileNote>> {
        let mut records = self.records(StreamName::of(&job.files()));
        let mut notes = Vec::new();
        while let Some(record) = records.next().transpose()?
            && is_former_note::<Files>(&record)
        {
            let note = serde_json::from_str(record.payload.as_deref().unwrap_or_default());
            notes.push(note.map_err(|error| records.flawed(record.seq, error.into()))?);
        }
        Ok(notes)
    }
}
