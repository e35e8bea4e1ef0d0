//! The stream in which any process can write to a Worker. Only the Worker's host reads it.

use machine::Machine;
use machine::worker::{Letter, Worker, WorkerId};

use crate::log::{head, insert_note};
use crate::{Log, Note, Records, Result, StreamName, ledger};

/// A Worker's letters in order. After it has ended, it goes on with whatever is posted.
pub struct Mailbox(Records);

impl Log {
    /// Appends a letter, and says whether the Worker is still there to get it.
    pub fn post(&self, worker: &WorkerId, letter: &Letter) -> Result<bool> {
        self.write(|transaction| {
            let is_open = transaction
                .prepare_cached("SELECT 1 FROM streams WHERE kind = ? AND id = ? AND NOT sealed")?
                .exists([Worker::KIND, worker.as_str()])?;
            if is_open {
                insert_note(transaction, &name(worker), letter)?;
            }
            Ok(is_open)
        })
    }

    /// A Worker's letters, from the first.
    pub fn mailbox(&self, worker: &WorkerId) -> Mailbox {
        Mailbox(self.records(name(worker)))
    }

    /// It follows the Worker's own seal, after which nothing can be posted.
    pub(crate) fn seal_mailbox(&self, worker: &WorkerId) -> Result<()> {
        self.write(|transaction| {
            let seal = Note::Sealed {
                stream: name(worker),
                chain: head(transaction, &name(worker))?,
                archive_bytes: None,
            };
            ledger::append(transaction, &seal)
        })
    }
}

impl Iterator for Mailbox {
    type Item = Result<Letter>;

    fn next(&mut self) -> Option<Result<Letter>> {
        Some(self.0.next()?.and_then(|record| {
            let json = record.payload.as_deref().unwrap_or_default();
            serde_json::from_str(json).map_err(|error| self.0.flawed(record.seq, error.into()))
        }))
    }
}

pub(crate) fn name(worker: &WorkerId) -> StreamName {
    StreamName(format!("mailbox/{worker}"))
}
