//! A job: a Task or a Worker, as far as its files go.

use std::path::PathBuf;

use machine::files::Work;
use machine::{Code, Millis, Refusal};
use store::{FileEvent, FileNote, Log};

/// The part of a job that is known without a look at its files.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) id: String,
    /// `Task` or `Worker`.
    pub(crate) noun: &'static str,
    pub(crate) target: PathBuf,
    pub(crate) copy: Option<PathBuf>,
    pub(crate) has_ended: bool,
    /// When it started, since the Unix epoch, and the time in it of its last event.
    pub(crate) started_at: Millis,
    pub(crate) last_event_at: Millis,
}

impl Job {
    /// The work that a late snapshot has shown, with the commands of the job.
    pub(crate) fn settled(&self, log: &Log) -> store::Result<Option<(Box<Work>, Vec<String>)>> {
        Ok(log
            .file_notes(&self.id)?
            .into_iter()
            .find_map(|note| match note.event {
                FileEvent::LateSnapshot { work, commands } => Some((work, commands)),
                _ => None,
            }))
    }

    /// Adds a event to its file_notes, and returns the time by which `restore` finds the event's snapshot.
    pub(crate) fn record(&self, log: &Log, event: FileEvent) -> store::Result<Millis> {
        let latest = log
            .file_notes(&self.id)?
            .last()
            .map_or(self.last_event_at, |it| it.at.max(self.last_event_at));
        let at = (store::now() - self.started_at).max(latest + Millis(1));
        log.add_file_note(&self.id, &FileNote { at, event })?;
        Ok(at)
    }

    pub(crate) fn has_no_snapshots(&self) -> Refusal {
        Code::NoSnapshot.because(format!(
            "{self} has no snapshots: it never got its prompt, or it ran without them."
        ))
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.noun, self.id)
    }
}
