//! Removes sealed streams for good.
//!
//! Their events are deleted, and a note says so. A note of the machine-wide stream that has their
//! text loses its payload and keeps its link, so that chain still verifies.

use machine::JobId;
use machine::worker::Worker;
use rusqlite::{Transaction, params};

use crate::error::{At, Fault};
use crate::log::read_checked;
use crate::{Facts, Halt, KeeperOutcome, Log, Note, Result, StreamName, halt, ledger, mailbox};

const FORGOTTEN_HALT: &str = "freebuff's service refused a request under its usage policy. \
                              Its words were forgotten with that Task.";

impl Log {
    /// Removes the streams, with their mailboxes and the streams of their files. Their old pages stay
    /// until [`Self::wipe`].
    pub fn forget(&self, streams: &[StreamName]) -> Result<()> {
        self.secure_halt()?;
        let is_meant = |id: &str| streams.iter().any(|stream| stream.subject() == id);
        // A halt outlasts its Task, but not with that Task's words.
        let halt = self
            .facts()?
            .halt
            .filter(|halt| is_meant(halt.task_id.as_str()));
        let halt = halt.map(|halt| Halt {
            message: FORGOTTEN_HALT.to_owned(),
            ..halt
        });

        let mut all = streams.to_vec();
        let subjects = streams.iter().map(StreamName::subject);
        let jobs = subjects.filter_map(|id| id.parse::<JobId>().ok());
        let files = jobs.flat_map(|job| [job.files(), job.original_files()]);
        all.extend(files.map(|id| StreamName::of(&id)));
        let workers = streams.iter().filter_map(StreamName::id::<Worker>);
        all.extend(workers.map(|worker| mailbox::name(&worker)));
        self.write_and_sync(|transaction| {
            for stream in &all {
                delete(transaction, stream)?;
            }
            let forgotten = Note::Forgotten {
                streams: all,
                notes: erase_notes(transaction, is_meant)?,
            };
            ledger::append(transaction, &forgotten)?;
            if let Some(halt) = &halt {
                ledger::append(transaction, &Note::Halted(halt.clone()))?;
            }
            Facts::fold(transaction)?.save(transaction)
        })?;
        halt.map_or(Ok(()), |halt| {
            halt::write(self.dir(), &halt).at(&self.dir().halt())
        })
    }

    /// Whether the Task, Worker or capture with this id was forgotten.
    pub fn has_forgotten(&self, id: &str) -> bool {
        self.notes().flatten().any(|note| match note {
            Note::Forgotten { streams, .. } => streams.iter().any(|name| name.subject() == id),
            _ => false,
        })
    }

    /// Leaves nothing that was deleted in the search index, in the database's free space, or in its
    /// write-ahead log.
    pub fn wipe(&self) -> Result<()> {
        self.drop_index()?;
        let is_wiped = self.located(self.database().shrink())?;
        if is_wiped {
            Ok(())
        } else {
            self.located(Err(Fault::HeldByReader))
        }
    }
}

fn delete(transaction: &Transaction, stream: &StreamName) -> rusqlite::Result<()> {
    let (kind, id) = stream.as_str().split_once('/').unwrap_or_default();
    transaction.execute("DELETE FROM events WHERE stream = ?", [stream.as_str()])?;
    transaction.execute("DELETE FROM streams WHERE kind = ? AND id = ?", [kind, id])?;
    transaction
        .execute("DELETE FROM undelivered WHERE task = ?", [id])
        .map(drop)
}

/// Returns the numbers of the notes that said more of a forgotten job than its id.
fn erase_notes(
    transaction: &Transaction,
    is_meant: impl Fn(&str) -> bool,
) -> Result<Vec<u64>, Fault> {
    let mut erased = Vec::new();
    read_checked(transaction, &ledger::name(), |record| {
        let job = match ledger::decode(record)? {
            Note::Halted(halt) => halt.task_id.to_string(),
            Note::CopyOpened(copy) => copy.task_id.to_string(),
            Note::WorkerStarted(worker, _) => worker.to_string(),
            Note::Keeper(run) => match run.outcome {
                KeeperOutcome::Sent { task_id }
                | KeeperOutcome::Failed {
                    task_id: Some(task_id),
                } => task_id.to_string(),
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        if is_meant(&job) {
            erased.push(record.seq);
        }
        Ok(())
    })?;
    for seq in &erased {
        let erase = "UPDATE events SET payload = NULL WHERE stream = ? AND seq = ?";
        transaction.execute(erase, params![ledger::name().as_str(), seq])?;
    }
    Ok(erased)
}
