//! `export`: a job's record as events, as an asciicast or as a web page.

use std::io::{Cursor, Write};
use std::sync::Arc;

use machine::task::Task;
use machine::worker::Worker;
use replay::{Film, Recording};

use super::Subject;
use super::show::{Patches, full_result};
use crate::{Error, jobs, view};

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
    ops: Option<&super::Ops>,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let result = full_result(&open, ops, Patches::With)?;
    let answer = result.answer().map(|answer| answer.as_str());
    let recording = open()?;
    let film = if recording.is_of::<Worker>() {
        Film::of::<Worker>(recording, answer)?
    } else {
        Film::of::<Task>(recording, answer)?
    };
    view::write_page(&result, &film, out).map_err(Error::Output)
}
