//! `show` and `screen`.

use machine::Millis;

use super::{Front, Reply};
use crate::Error;
use crate::ops::{Context, Shown, Terminal};
use crate::view::{Card, Form};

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
    front: &Front,
) -> Result<Reply, Error> {
    let shot = front.context.subject(name)?.screen(at)?;
    let caption = match shot.of {
        Terminal::Task { screen, .. } => format!("At {}: {screen}.", shot.at_ms),
        Terminal::Worker { .. } => format!("At {}.", shot.at_ms),
    };
    Ok(Reply {
        card: front.card(|| Card::of(Form::Screen, &shot.text).and(&caption)),
        ..Reply::new(&shot, &shot.text).with_aside(&caption)
    })
}
