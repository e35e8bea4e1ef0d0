//! `export`.

use std::io::{self, BufWriter, Write};

use store::StreamName;

use super::{Context, Reply, say};
use crate::host::find_task;

#[derive(clap::Args)]
pub(super) struct Arguments {
    task: Option<String>,
}

pub(super) fn export(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    let task = find_task(&log, arguments.task.as_deref())?;
    let mut out = BufWriter::new(io::stdout().lock());
    replay::export(&log, &StreamName::of(&task.id), &mut out)?;
    out.flush()?;
    say(
        "This export holds the prompt, the answer and all that was on freebuff's screen. Read it before you share it.",
    );
    Ok(Reply::printed())
}
