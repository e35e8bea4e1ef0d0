//! `export`: a job's record as events, as an asciicast or as a web page.

use std::io::{Cursor, Write};
use std::sync::Arc;

use machine::JobId;
use machine::task::Task;
use machine::worker::Worker;
use replay::{Film, Recording};
use store::Job;

use super::show::full_result;
use super::{Ops, Subject};
use crate::jobs::{Detail, Excerpt};
use crate::view::{Changes, Page};
use crate::{Error, jobs, view};

const FROM_EXPORT: &str = "There are no diffs, because this page was made from an export, which has no \
                           file's text. `pi-freebuff export --html`, with the id and without `--redact`, \
                           gives them on the machine where the work was done.";
const NO_SNAPSHOTS: &str = "There are no diffs, because there are no snapshots: it was read-only, never \
                            got its prompt, or ran without them.";

/// What to export.
pub(crate) struct Export {
    pub(crate) form: Form,
    /// Whether all text that is not freebuff's is masked.
    pub(crate) is_redacted: bool,
}

pub(crate) enum Form {
    Events,
    Cast,
    Page,
}

impl Subject {
    pub(crate) fn export(&self, export: &Export, out: &mut dyn Write) -> Result<(), Error> {
        // An Abandoned job's work is only in its record once somebody has looked.
        if let Self::Job(ops, id) = self {
            jobs::complete(
                &ops.log,
                jobs::read(&ops.log, id)?,
                &ops.context.environment,
            );
        }
        if !export.is_redacted {
            return match (&export.form, self) {
                (Form::Events, Self::Job(ops, id)) => Ok(replay::export(&ops.log, id, out)?),
                (Form::Events, Self::Export(_, name)) => {
                    Err(Error::bad_file(name.as_ref())("it is an export already"))
                }
                (Form::Cast, _) => write_cast(self.recording()?, out),
                (Form::Page | Form::Events, _) => write_page(|| self.recording(), self.ops(), out),
            };
        }

        // The other forms are made from the redacted events alone, so they can't hold more.
        let events: Arc<[u8]> = replay::redact(|| self.recording())?.into();
        let recording = || {
            let name = "the redacted export".to_owned();
            Ok(Recording::from_export(name, Cursor::new(events.clone()))?)
        };
        match export.form {
            Form::Events => out.write_all(&events).map_err(Error::Output),
            Form::Cast => write_cast(recording()?, out),
            Form::Page => write_page(recording, None, out),
        }
    }
}

fn write_cast(recording: Recording, out: &mut dyn Write) -> Result<(), Error> {
    if recording.is_of::<Worker>() {
        Ok(replay::export_cast::<Worker>(recording, out)?)
    } else {
        Ok(replay::export_cast::<Task>(recording, out)?)
    }
}

/// The stream is read without its frames for the result, and again with them for the terminal.
fn write_page(
    open: impl Fn() -> Result<Recording, Error>,
    ops: Option<&Ops>,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let (job, result) = full_result(&open, ops, Detail::Hunks)?;
    let shoot = match job.id() {
        JobId::Task(_) => Film::of::<Task>,
        JobId::Worker(_) => Film::of::<Worker>,
    };
    let film = match shoot(open()?, result.answer(), result.ending_text()) {
        Err(replay::Error::Pruned(_)) => None,
        film => Some(film?),
    };
    let page = Page {
        changes: changes(&job, ops),
        result,
        film,
    };
    page.write(out).map_err(Error::Output)
}

/// The job's diff, or else the list of files that its result has.
fn changes(job: &Job, ops: Option<&Ops>) -> Changes {
    let lack = match ops.map(|ops| jobs::excerpt(&ops.log, job, &ops.context.environment)) {
        Some(Ok((diff, excerpt))) => {
            return Changes {
                excerpt,
                lack: None,
                scope: view::scope(&diff),
            };
        }
        Some(Err(_)) if !job.has_snapshots() => NO_SNAPSHOTS.to_owned(),
        Some(Err(error)) => format!("There are no diffs. {error}"),
        None => FROM_EXPORT.to_owned(),
    };
    Changes {
        excerpt: Excerpt::of_result(job),
        lack: Some(lack),
        scope: Vec::new(),
    }
}
