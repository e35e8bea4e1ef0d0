//! `wait` and `cancel`, for any process's Task.

use std::time::{Duration, Instant};

use machine::{Code, Millis, Verdict};
use serde_json::json;

use super::list::terminal_width;
use super::progress::Progress;
use super::reply::Exit;
use super::{Front, Reply, block_on, run};
use crate::Error;
use crate::ops::Context;
use crate::view::{TaskResult, listing};

pub(super) fn wait(
    name: Option<&str>,
    timeout: Option<Millis>,
    front: &Front,
) -> Result<Reply, Error> {
    let ops = front.context.open()?;
    let watch = ops
        .watch(ops.find_task(name)?)
        .with_all_files(front.is_json);
    let mut progress = Progress::new(front);
    let patience = timeout.map_or(Duration::MAX, Duration::from);
    let result = block_on(watch.until(patience, |result| {
        progress.show(result);
        false
    }))?;

    if result.is_over() {
        return run::ending(&result, front);
    }
    Ok(Reply {
        status: Exit::Unfinished,
        ..Reply::new(&result, "").with_aside(result.brief(front.context.reader()))
    })
}

/// It also waits for the Tasks that are queued meanwhile.
pub(super) fn wait_for_all(timeout: Option<Millis>, front: &Front) -> Result<Reply, Error> {
    let ops = front.context.open()?;
    let patience = timeout.map_or(Duration::MAX, Duration::from);
    let begun = Instant::now();
    let mut seen = Vec::new();
    let mut results = Vec::new();
    loop {
        let in_flight = ops.tasks_in_flight()?.into_iter();
        let new = Vec::from_iter(in_flight.filter(|id| !seen.contains(id)));
        seen.extend(new);
        let Some(next) = seen.get(results.len()) else {
            break;
        };
        let mut progress = Progress::new(front);
        let left = patience.saturating_sub(begun.elapsed());
        results.push(block_on(ops.watch(next.clone()).until(left, |result| {
            progress.show(result);
            false
        }))?);
    }

    let tasks = ops.listed(seen)?;
    let text = match tasks.as_slice() {
        [] => "No Task is running or queued.".to_owned(),
        tasks => listing(tasks, terminal_width(front)),
    };
    let reply = Reply::new(json!({"tasks": tasks}), text);
    if !results.iter().all(TaskResult::is_over) {
        return Ok(Reply {
            status: Exit::Unfinished,
            ..reply
        });
    }
    Ok(reply.passed(results.iter().all(TaskResult::has_succeeded)))
}

pub(super) fn cancel(name: Option<&str>, context: &Context) -> Result<Reply, Error> {
    let ops = context.open_in_haste()?;
    let none = "No Task is running. To cancel one that waits, give its id.";
    let id = match name {
        Some(_) => ops.find_task(name)?,
        None => (ops.active_task()?).ok_or_else(|| Code::NoActiveTask.because(none))?,
    };

    let result = block_on(ops.watch(id).with_all_files(true).cancel())?;
    let mut text = result.brief(context.reader()).to_string();
    let was_cancelled = result.verdict == Some(Verdict::Cancelled)
        || (result.check.as_ref())
            .is_some_and(|check| !check.passed && !check.has_failed_by_itself());
    if result.is_over() && !was_cancelled {
        text += &format!("\nIt had ended already: {}.", result.state());
    }
    Ok(Reply::new(&result, text))
}
