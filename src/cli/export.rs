//! `export`.

use std::io::{self, BufWriter, Write};

use machine::task::Task;
use machine::worker::Worker;

use super::{Context, Reply, say, subject};

#[derive(clap::Args)]
pub(super) struct Arguments {
    task: Option<String>,
    /// An asciicast, for asciinema
    #[arg(long, conflicts_with = "html")]
    cast: bool,
    /// A web page with the terminal and the timeline
    #[arg(long)]
    html: bool,
}

pub(super) fn export(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let (task, mut out) = (arguments.task.as_deref(), BufWriter::new(io::stdout().lock()));
    if arguments.cast || arguments.html {
        let recording = subject::open(task, context)?;
        let write = match (subject::is_worker(&recording), arguments.cast) {
            (false, true) => replay::export_cast::<Task>,
            (false, false) => replay::export_page::<Task>,
            (true, true) => replay::export_cast::<Worker>,
            (true, false) => replay::export_page::<Worker>,
        };
        write(recording, &mut out)?;
    } else {
        let log = context.log()?;
        replay::export(&log, &subject::find(&log, task)?, &mut out)?;
    }
    out.flush()?;
    say("This export holds the prompt, the answer and all that was on screen. Read it before you share it.");
    Ok(Reply::printed())
}
