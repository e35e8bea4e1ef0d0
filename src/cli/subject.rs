//! What a TASK argument names: a stream of the log, or an exported one.

use std::fs::File;
use std::path::Path;

use replay::Recording;
use store::{Log, StreamName};

use super::old_archive::{self, NotReplayable};
use super::{BadFile, Context};
use crate::host::find_task;

/// Opens the file that `name` is, or else the Task. A file needs no configuration and no log.
pub(super) fn open(name: Option<&str>, context: &Context) -> anyhow::Result<Recording> {
    match name.filter(|name| is_file(name, context)) {
        Some(name) => {
            let file = File::open(context.directory.join(name)).map_err(BadFile::at(Path::new(name)))?;
            Ok(Recording::from_export(name.to_owned(), file)?)
        }
        None => {
            let log = context.log()?;
            Ok(Recording::from_log(&log, find(&log, name)?))
        }
    }
}

pub(super) fn is_file(name: &str, context: &Context) -> bool {
    name.contains(['.', '/', '\\']) || context.directory.join(name).is_file()
}

/// The stream of the log that `name` stands for.
pub(super) fn find(log: &Log, name: Option<&str>) -> anyhow::Result<StreamName> {
    match old_archive::find(log, name)? {
        Some(archive) => Err(NotReplayable(archive.id).into()),
        None => Ok(StreamName::of(&find_task(log, name)?.id)),
    }
}
