//! The `freebuff_*` tools, and the results of Tasks that a session is owed.

mod calls;
mod messages;
mod tool;
mod work;

use machine::Millis;
use machine::task::TaskId;
use store::Note;

pub use self::tool::{ApplyArguments, Tool, tools_json};
use super::delivery::Owed;
use super::{Extension, Feed};
use crate::Error;
use crate::ops::{Context, Glance, Ops};
use crate::trace::OrTrace;
use crate::view::TaskResult;

/// How soon a session looks again. Nothing else tells it of another process's Task, or of the time.
const WHILE_BUSY: Millis = Millis::secs(1);
const WHILE_IDLE: Millis = Millis::secs(10);

/// `seen` are the Tasks whose results the session's history holds.
pub(super) fn owed(
    extension: &Extension,
    context: &Context,
    session: &str,
    seen: &[String],
) -> Owed {
    let from_log = || -> Result<_, Error> {
        let ops = extension.open_kept(context)?;
        ops.end_orphans()?;
        for task in ops.log.undelivered(session)? {
            if seen.iter().any(|seen| seen == task.as_str()) {
                ops.log.note(&Note::Delivered(task))?;
            }
        }
        // It comes first, so that a Task which ends in between is expected or else found.
        let mut glance = ops.glance()?;
        if let Some(active) = &mut glance.active {
            let handle = (active.task_id.as_ref()).and_then(|id| extension.runner.handle(id));
            active.preparing = handle.and_then(|handle| handle.result().preparing);
        }
        let tasks = not_handed(extension, &ops, session)?.into_iter();
        let results: Result<Vec<_>, _> = tasks.map(|task| ops.watch(task).look()).collect();
        Ok((Some(glance), results?))
    };
    // A log that has failed must not hold back the news of that very failure.
    let logged = from_log().or_trace("look for Tasks' results");
    let (glance, mut results) = logged.unwrap_or_default();
    results.extend(extension.runner.unlogged(session));

    let push = |result: &TaskResult| {
        let id = result.task_id.as_ref()?.to_string();
        Some((id, messages::push(result)))
    };
    let status = glance.as_ref().and_then(Glance::bar);
    Owed {
        again_in: match glance {
            Some(glance) if glance.is_busy() => Some(WHILE_BUSY),
            Some(_) if status.is_none() => None,
            _ => Some(WHILE_IDLE),
        },
        status,
        alert: None,
        messages: results.iter().filter_map(push).collect(),
    }
}

/// The ended Tasks whose results `session` has not been handed, oldest first.
fn not_handed(extension: &Extension, ops: &Ops, session: &str) -> store::Result<Vec<TaskId>> {
    let mut tasks = ops.log.undelivered(session)?;
    let deliveries = &extension.deliveries;
    tasks.retain(|task| !deliveries.was_handed(session, Feed::Tasks, task.as_str()));
    Ok(tasks)
}
