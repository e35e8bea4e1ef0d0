//! Makes projections again from the events. Other processes may go on working meanwhile.

use machine::Id;
use machine::files::Files;
use machine::instance::Instance;
use machine::task::{Task, TaskId};
use machine::worker::Worker;
use rayon::prelude::*;

use crate::database::PROJECTIONS;
use crate::log::head;
use crate::projection::{Projected, fold_view, rewrite_errors, save_view, version};
use crate::{FIRST_WITH_FILES, Facts, Journal, Log, Note, Result, StreamName, Verified, ledger};

/// What becomes of a stream's archive when its view is made again.
#[derive(Clone, Copy, PartialEq)]
enum Archive {
    Kept,
    Rewritten,
}

impl Log {
    /// Remakes every projection, and returns the events' verification. A stream with a problem
    /// keeps the view and the archive that it has. An archive that can't be written is an error,
    /// once all the rest is done.
    pub fn rebuild(&self) -> Result<Verified> {
        let verified = self.verify()?;
        self.secure_halt()?;
        self.drop_index()?;
        self.write(|transaction| Ok(transaction.execute_batch(PROJECTIONS)?))?;
        let mut intact = self.streams()?;
        intact.retain(|stream| (verified.problems.iter()).all(|problem| problem.stream != *stream));
        let first_error = (intact.par_iter())
            .map(|stream| self.rebuild_stream(stream, Archive::Rewritten))
            .reduce(|| Ok(()), Result::and);

        let notes = self.rebuild_from_notes()?;
        let sealed = notes.iter().filter_map(|note| match note {
            Note::Sealed { stream, .. } => self.view(&stream.id::<Task>()?).transpose(),
            _ => None,
        });
        rewrite_errors(self.dir(), sealed)?;
        first_error.map(|()| verified)
    }

    /// Remakes the projections that another release wrote, and leaves every archive as it is.
    /// Whoever finishes a stream also rewrites the facts, so those show whether there are any.
    pub(crate) fn renew_projections(&self) -> Result<()> {
        if self.read(Facts::are_current)? {
            return Ok(());
        }
        self.secure_halt()?;
        let outdated: Vec<StreamName> = self.read(|connection| {
            let mut query = connection
                .prepare("SELECT kind || '/' || id FROM streams WHERE view NOT GLOB ? || '*'")?;
            let names = query.query_map([version::CURRENT], |row| row.get(0).map(StreamName))?;
            Ok(names.collect::<rusqlite::Result<_>>()?)
        })?;
        for stream in outdated {
            match self.rebuild_stream(&stream, Archive::Kept) {
                Err(error) if !error.is_local() => return Err(error),
                // A damaged stream keeps the view that it has.
                _ => continue,
            }
        }
        self.write(|transaction| Facts::load(transaction)?.save(transaction))
    }

    fn rebuild_stream(&self, stream: &StreamName, archive: Archive) -> Result<()> {
        if let Some(id) = stream.id::<Task>() {
            self.rebuild_view(&id, archive)
        } else if let Some(id) = stream.id::<Worker>() {
            self.rebuild_view(&id, archive)
        } else if let Some(id) = stream.id::<Instance>() {
            self.rebuild_view(&id, archive)
        } else if let Some(id) = stream.id::<Files>()
            && Journal::resume(self, &id)?.is_some()
        {
            self.rebuild_view(&id, archive)
        } else {
            Ok(())
        }
    }

    /// Writes an ended Task's archive again, now that its work has been concluded late.
    pub fn renew_archive(&self, task: &TaskId) -> Result<()> {
        let (origin, view) = self.read(|connection| fold_view(connection, task))?;
        // An update rewrites no archive.
        if origin.format >= FIRST_WITH_FILES && Task::has_ended(&view) {
            Task::write_files(self, &view)?;
        }
        Ok(())
    }

    fn rebuild_view<M: Projected>(&self, id: &Id<M>, archive: Archive) -> Result<()> {
        let stream = StreamName::of(id);
        let end = self.head(&stream)?;
        let (origin, view) = self.read(|connection| fold_view(connection, id))?;
        self.write(|transaction| {
            // A writer that has gone on meanwhile has saved a newer view.
            if head(transaction, &stream)? != end {
                return Ok(());
            }
            save_view(transaction, id, &origin, &view)
        })?;
        if archive == Archive::Rewritten && M::has_ended(&view) {
            M::write_files(self, &view)?;
        }
        Ok(())
    }

    /// Remakes what follows from the machine-wide stream, and returns its notes.
    fn rebuild_from_notes(&self) -> Result<Vec<Note>> {
        // The notes are read with no writer held up, and read again if one was added meanwhile.
        loop {
            let end = self.head(&ledger::name())?;
            let notes: Vec<_> = self.notes().collect::<Result<_>>()?;
            let was_current = self.write(|transaction| {
                if head(transaction, &ledger::name())? != end {
                    return Ok(false);
                }
                transaction.execute_batch(
                    "DELETE FROM streams WHERE NOT EXISTS
                        (SELECT 1 FROM events WHERE stream = streams.kind || '/' || id);
                     UPDATE streams SET sealed = 0;
                     DELETE FROM undelivered;
                     DELETE FROM archives_listed;",
                )?;
                let mut facts = Facts::default();
                for note in &notes {
                    ledger::index(transaction, note)?;
                    facts.apply(transaction, note)?;
                }
                facts.save(transaction)?;
                Ok(true)
            })?;
            if was_current {
                return Ok(notes);
            }
        }
    }
}
