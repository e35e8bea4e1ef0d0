//! `export`.

use std::io::{self, BufWriter, Cursor, Write};
use std::sync::Arc;

use machine::task::Task;
use machine::worker::Worker;
use replay::Recording;

use super::{Context, Reply, say, subject};
use crate::jobs::steps;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Default: the newest
    task: Option<String>,
    /// An asciicast, for asciinema
    #[arg(long, conflicts_with = "html")]
    cast: bool,
    /// A web page with the terminal, the steps with their diffs, and the timeline
    #[arg(long)]
    html: bool,
    /// Mask the prompt, the answer, your files and all other text that is not freebuff's, for a public report
    #[arg(long)]
    redact: bool,
}

pub(super) fn export(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let mut out = BufWriter::new(io::stdout().lock());
    // It may be read twice, and the newest Task may be another by the second time.
    let name = match &arguments.task {
        Some(name) => name.clone(),
        None => subject::find(&context.log()?, None)?.subject().to_owned(),
    };
    let original = || subject::open(Some(&name), context);
    let redacted: Option<Arc<[u8]>> = if arguments.redact {
        Some(replay::redact(original)?.into())
    } else {
        None
    };
    let open = || match &redacted {
        Some(export) => Ok(Recording::from_export(
            "the redacted export".to_owned(),
            Cursor::new(Arc::clone(export)),
        )?),
        None => original(),
    };

    if arguments.cast {
        let recording = open()?;
        let write = if subject::is_worker(&recording) {
            replay::export_cast::<Worker>
        } else {
            replay::export_cast::<Task>
        };
        write(recording, &mut out)?;
    } else if arguments.html {
        write_page(open()?, open()?, context, &mut out)?;
    } else if let Some(export) = &redacted {
        out.write_all(export)?;
    } else {
        let log = context.log()?;
        replay::export(&log, &subject::find(&log, Some(&name))?, &mut out)?;
    }
    out.flush()?;
    say(match arguments.redact {
        true => {
            "This export has only freebuff's own wording, and the shape of all other text. It replays to the same ending."
        }
        false => {
            "This export holds the prompt, the answer, your code and all that was on screen. For a public report, add --redact."
        }
    });
    Ok(Reply::printed())
}

fn write_page(
    told: Recording,
    shown: Recording,
    context: &Context,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    if subject::is_worker(&told) {
        return Ok(replay::export_page(
            &replay::timeline::<Worker>(told)?,
            shown,
            out,
        )?);
    }
    let mut timeline = replay::timeline::<Task>(told)?;
    if shown.is_from_log() {
        steps::complete(&context.log()?, &mut timeline, true)?;
    }
    Ok(replay::export_page(&timeline, shown, out)?)
}
