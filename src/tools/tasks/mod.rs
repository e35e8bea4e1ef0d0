//! The `freebuff_*` tools, and the results of Tasks that a session is owed.

mod calls;
mod messages;
mod tool;
mod work;

use machine::task::TaskId;
use store::Note;

pub use self::tool::{ApplyArguments, Tool, tools_json};
use super::delivery::Owed;
use super::{Extension, Feed};
use crate::Error;
use crate::ops::{Context, Ops};
use crate::trace::OrTrace;
use crate::view::TaskResult;

/// `seen` are the Tasks whose results the session's history holds.
pub(super) fn owed(
    extension: &Extension,
    context: &Context,
    session: &str,
    seen: &[String],
) -> Owed {
    let from_log = || -> Result<_, Error> {
        let ops = context.open()?;
        for task in ops.log.undelivered(session)? {
            if seen.iter().any(|seen| seen == task.as_str()) {
                ops.log.note(&Note::Delivered(task))?;
            }
        }
        // The runner says when a Task of this process has ended. Nothing does for a detached one.
        let in_flight = ops.tasks_in_flight()?;
        let expecting = (in_flight.iter()).any(|task| extension.runner.handle(task).is_none());
        let tasks = not_handed(extension, &ops, session)?.into_iter();
        let results: Result<Vec<_>, _> = tasks.map(|task| ops.watch(task).look()).collect();
        Ok((messages::status_bar(&ops.status()?), results?, expecting))
    };
    // A log that has failed must not hold back the news of that very failure.
    let logged = from_log().or_trace("look for Tasks' results");
    let (status, mut results, expecting) = logged.unwrap_or_default();
    results.extend(extension.runner.unlogged(session));

    let push = |result: &TaskResult| {
        let id = result.task_id.as_ref()?.to_string();
        Some((id, messages::push(result)))
    };
    Owed {
        status,
        messages: results.iter().filter_map(push).collect(),
        expecting,
    }
}

/// The ended Tasks whose results `session` has not been handed, oldest first.
fn not_handed(extension: &Extension, ops: &Ops, session: &str) -> store::Result<Vec<TaskId>> {
    let mut tasks = ops.log.undelivered(session)?;
    let deliveries = &extension.deliveries;
    tasks.retain(|task| !deliveries.was_handed(session, Feed::Tasks, task.as_str()));
    Ok(tasks)
}
