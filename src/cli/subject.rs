//! What a TASK argument names: a stream of the log, or an exported one.

use std::fs::File;
use std::path::Path;

use replay::Recording;
use store::StreamName;

use super::{BadFile, Context};
use crate::host::find_task;

/// Opens the file that `name` is, or else the Task. A file needs no configuration and no log.
pub(super) fn open(name: Option<&str>, context: &Context) -> anyhow::Result<Recording> {
    let is_file = |name: &&str| name.contains(['.', '/', '\\']) || context.directory.join(name).is_file();
    match name.filter(is_file) {
        Some(name) => {
            let file = File::open(context.directory.join(name)).map_err(BadFile::at(Path::new(name)))?;
            Ok(Recording::from_export(name.to_owned(), file)?)
        }
        None => {
            let log = context.log()?;
            Ok(Recording::from_log(&log, StreamName::of(&find_task(&log, name)?.id)))
        }
    }
}
