//! What a TASK argument names: a stream of the log, or an exported one.

use std::fs::File;
use std::path::Path;

use machine::worker::Worker;
use replay::Recording;
use store::{Log, StreamName};

use super::old_archive::{self, NotReplayable};
use super::{BadFile, Context};
use crate::tasks::find_task;
use crate::workers;

/// Opens the file that `name` is, or else the Task or Worker. A file needs no configuration and no log.
pub(super) fn open(name: Option<&str>, context: &Context) -> anyhow::Result<Recording> {
    match name.filter(|name| is_file(name, context)) {
        Some(name) => {
            let file =
                File::open(context.directory.join(name)).map_err(BadFile::at(Path::new(name)))?;
            Ok(Recording::from_export(name.to_owned(), file)?)
        }
        None => {
            let log = context.log()?;
            Ok(Recording::from_log(&log, find(&log, name)?))
        }
    }
}

pub(super) fn is_worker(recording: &Recording) -> bool {
    recording.name().id::<Worker>().is_some()
}

pub(super) fn is_file(name: &str, context: &Context) -> bool {
    name.contains(['.', '/', '\\']) || context.directory.join(name).is_file()
}

/// The stream of the log that `name` stands for.
pub(super) fn find(log: &Log, name: Option<&str>) -> anyhow::Result<StreamName> {
    if let Some(worker) = name.filter(|name| name.starts_with(workers::ID_PREFIX)) {
        return Ok(StreamName::of(&workers::find(log, worker)?.id));
    }
    match old_archive::find(log, name)? {
        Some(archive) => Err(NotReplayable(archive.id).into()),
        None => Ok(StreamName::of(&find_task(log, name)?.id)),
    }
}
