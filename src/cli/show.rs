//! `show` and `screen`.

use machine::Millis;

use super::Reply;
use crate::Error;
use crate::ops::{Context, Shown, Terminal};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A Task, or an exported one. Default: the newest
    task: Option<String>,
    /// Also show each key, screen and decision, with the rule behind it
    #[arg(long)]
    timeline: bool,
}

pub(super) fn show(arguments: &Arguments, context: &Context) -> Result<Reply, Error> {
    let subject = context.subject(arguments.task.as_deref())?;
    Ok(match subject.show()? {
        Shown::Full(result) => Reply::new(&result, result.text(arguments.timeline)),
        Shown::Old(result) => Reply::new(&result, &result),
    })
}

pub(super) fn screen(
    name: Option<&str>,
    at: Option<Millis>,
    context: &Context,
) -> Result<Reply, Error> {
    let shot = context.subject(name)?.screen(at)?;
    let caption = match shot.of {
        Terminal::Task { screen, .. } => format!("At {}: {screen}.", shot.at_ms),
        Terminal::Worker { .. } => format!("At {}.", shot.at_ms),
    };
    Ok(Reply::new(&shot, &shot.text).with_aside(caption))
}
