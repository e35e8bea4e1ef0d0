//! `tasks`.

use std::io::{self, IsTerminal};

use serde_json::json;

use super::filter::Filter;
use super::{Front, Reply};
use crate::Error;
use crate::view::listing;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// Only those whose work waits for `apply` or `discard`
    #[arg(long)]
    pending: bool,
    /// How many. Default: 20, or all that are pending
    #[arg(short = 'n', long)]
    limit: Option<usize>,
}

pub(super) fn tasks(arguments: &Arguments, front: &Front) -> Result<Reply, Error> {
    const USUAL_LIMIT: usize = 20;

    let Arguments {
        filter,
        pending,
        limit,
    } = arguments;
    let query = filter.query(&front.context.directory)?;
    let ops = front.context.open()?;
    let tasks = match pending {
        true => ops.pending_tasks(&query, limit.unwrap_or(usize::MAX))?,
        false => ops.tasks(
            (!filter.is_empty()).then_some(&query),
            limit.unwrap_or(USUAL_LIMIT),
        )?,
    };
    let text = match tasks.as_slice() {
        [] if !filter.is_empty() => "No Task matches.".to_owned(),
        [] if *pending => "No Task's work waits.".to_owned(),
        [] => "No Task has run yet.".to_owned(),
        tasks => listing(tasks, terminal_width(front)),
    };
    Ok(Reply::new(json!({"tasks": tasks}), text))
}

pub(super) fn terminal_width(front: &Front) -> Option<usize> {
    if !front.owns_terminal || !io::stdout().is_terminal() {
        return None;
    }
    let (columns, _) = crossterm::terminal::size().ok()?;
    (columns > 0).then_some(columns.into())
}
