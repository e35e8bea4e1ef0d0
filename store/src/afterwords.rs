//! What is done about a Task's or a Worker's files outside its own stream. Any process can add to this stream.

use machine::Millis;
use machine::files::{SnapshotId, Work};
use serde::{Deserialize, Serialize};

use crate::log::insert_note;
use crate::{Log, Note, Result, StreamName, ledger};

/// One such event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Afterword {
    /// When, since the Task's start. It is later than every earlier event of the Task.
    pub at: Millis,
    /// What was done.
    pub deed: Deed,
}

/// What can be done about a job's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Deed {
    /// The last snapshot was taken, which the Task's own process could not do.
    Settled {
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
    Carrying {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// Out of the Target.
    Undo,
    /// Into it.
    Apply,
}

impl Afterword {
    /// The snapshot that was taken for it.
    pub fn snapshot(&self) -> &SnapshotId {
        match &self.deed {
            Deed::Settled { work, .. } => &work.last,
            Deed::Carrying { before, .. } | Deed::Conflicted { before, .. } => before,
        }
    }
}

impl Log {
    /// Appends to a job's afterwords, and syncs that to the disk.
    pub fn add_afterword(&self, job: &str, afterword: &Afterword) -> Result<()> {
        self.write_and_sync(|transaction| {
            insert_note(transaction, &name(job), afterword)?;
            if matches!(afterword.deed, Deed::Settled { .. }) {
                ledger::append(transaction, &Note::Settled(job.to_owned()))?;
            }
            Ok(())
        })
    }

    /// A job's afterwords, oldest first.
    pub fn afterwords(&self, job: &str) -> Result<Vec<Afterword>> {
        let (mut records, mut afterwords) = (self.records(name(job)), Vec::new());
        while let Some(record) = records.next().transpose()? {
            let afterword = serde_json::from_str(record.payload.as_deref().unwrap_or_default());
            afterwords.push(
                afterword.map_err(|error| {
                    records.flawed(record.seq, format!("is unreadable ({error})"))
                })?,
            );
        }
        Ok(afterwords)
    }
}

pub(crate) fn name(job: &str) -> StreamName {
    StreamName(format!("files/{job}"))
}
