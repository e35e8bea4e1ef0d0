//! `export`.

use std::io::{self, BufWriter, Write};

use super::Reply;
use crate::Error;
use crate::ops::{Context, Export, Form};

const REDACTED: &str = "This export has only freebuff's own wording, and the shape of all other \
                        text. It replays to the same ending.";
const WHOLE: &str = "This export holds the prompt, the answer, your code and all that was on \
                     screen. For a public report, add --redact.";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Default: the newest
    task: Option<String>,
    /// An asciicast, for asciinema
    #[arg(long, conflicts_with = "html")]
    cast: bool,
    /// A web page to review it on: the outcome, the whole change, the steps and the terminal
    #[arg(long)]
    html: bool,
    /// Mask the prompt, the answer, your files and all other text that is not freebuff's, for a
    /// public report
    #[arg(long)]
    redact: bool,
}

pub(super) fn export(arguments: &Arguments, context: &Context) -> Result<Reply, Error> {
    let form = match arguments {
        Arguments { cast: true, .. } => Form::Cast,
        Arguments { html: true, .. } => Form::Page,
        _ => Form::Events,
    };
    let is_redacted = arguments.redact;
    let mut out = BufWriter::new(io::stdout().lock());
    let subject = context.subject(arguments.task.as_deref())?;
    subject.export(&Export { form, is_redacted }, &mut out)?;
    out.flush().map_err(Error::Output)?;
    Ok(Reply::printed().with_aside(if is_redacted { REDACTED } else { WHOLE }))
}
