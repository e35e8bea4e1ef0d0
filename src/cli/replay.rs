//! `replay`.

use std::fs::File;
use std::path::Path;

use machine::task::Task;
use replay::{Recording, compare};
use serde_json::json;
use store::StreamName;

use super::{BadFile, Context, Reply};
use crate::host::find_task;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A Task, or an exported one
    #[arg(value_name = "TASK|FILE")]
    task: Option<String>,
}

pub(super) fn replay(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let recording = match arguments.task.as_deref().map(Path::new).filter(|path| path.is_file()) {
        Some(path) => {
            Recording::from_export(path.display().to_string(), File::open(path).map_err(BadFile::at(path))?)?
        }
        None => {
            let log = context.log()?;
            Recording::from_log(&log, StreamName::of(&find_task(&log, arguments.task.as_deref())?.id))
        }
    };
    let it = compare::<Task>(recording, |_| {})?;
    let standing = |task: &store::TaskView| {
        let mut json = task.outcome().and_then(machine::Outcome::verdict).map_or(json!({}), |it| json!(it));
        json["phase"] = json!(task.phase.phase);
        json
    };
    let reproduced = it.divergence.is_none();
    let json = json!({"taskId": it.recorded.id, "reproduced": reproduced, "recorded": standing(&it.recorded), "replayed": standing(&it.replayed)});
    Ok(Reply::new(&json, &json).passed(reproduced))
}
