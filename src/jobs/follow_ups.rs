//! The way back along a chain of follow-ups.

use machine::Event;
use machine::task::TaskId;
use store::{Log, TaskView};

/// The Task that this one follows up.
pub(super) fn followed_by(log: &Log, task: &TaskId) -> store::Result<Option<TaskId>> {
    let start = log.events(task).next().transpose()?;
    Ok(match start.map(|start| start.value) {
        Some(Event::Start(_, start)) => start.follow_up.map(|earlier| earlier.task),
        _ => None,
    })
}

/// The latest Task that was not read-only, among `task` and those that it follows up.
pub(crate) fn last_writer(log: &Log, task: &TaskId) -> store::Result<Option<TaskView>> {
    let mut next = Some(task.clone());
    while let Some(task) = next {
        match log.view(&task)? {
            Some(view) if view.read_only => next = followed_by(log, &task)?,
            writer => return Ok(writer),
        }
    }
    Ok(None)
}
