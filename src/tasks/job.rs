//! A Task as the commands on files need it.

use std::collections::BTreeMap;
use std::path::Path;

use machine::files::{SnapshotId, Work};
use machine::task::{Task, TaskId};
use machine::{Code, Millis, Outcome};
use store::{Direction, Log, StreamName, TaskView};

use super::work::{self, Story};
use super::{find_task, recovery};
use crate::Error;
use crate::files::{Applied, Apply, Job, copies};
use crate::system::Environment;

/// How far back the newest Task of a folder is looked for.
const RECENT: usize = 1000;

/// The newest Task that worked on `directory`. The newest of all may be another project's.
pub(crate) fn newest_in(log: &Log, directory: &Path) -> Result<TaskView, Error> {
    let directory = dunce::canonicalize(directory).unwrap_or_default();
    for id in log.ids::<Task>("", RECENT)? {
        let is_meant = |task: &TaskView| {
            let has_run =
                task.instance.is_some() && !matches!(task.outcome(), Some(Outcome::Dropped(_)));
            has_run && directory.starts_with(&task.target)
        };
        if let Some(task) = log.view(&id)?.filter(is_meant) {
            return Ok(task);
        }
    }
    Err(Code::UnknownTask
        .because(
            "No Task has run in this folder lately. Give its id: `pi-freebuff tasks` lists them.",
        )
        .into())
}

pub(crate) fn of(log: &Log, task: &TaskView) -> store::Result<Job> {
    Ok(Job {
        id: task.id.to_string(),
        noun: "Task",
        target: task.target.clone(),
        copy: task.copy.clone(),
        has_ended: task.ending.is_some(),
        started_at: task.started_at,
        last_event_at: log.last_event_at(&StreamName::of(&task.id))?,
    })
}

/// For a Task that is still running, this is its work so far.
pub(crate) fn work(
    log: &Log,
    mut task: TaskView,
    environment: &Environment,
) -> Result<Box<Work>, Error> {
    work::settle(log, &mut task, environment)?;
    let job = of(log, &task)?;
    Ok(task.work.ok_or_else(|| job.has_no_snapshots())?)
}

/// Its snapshots with their times, from the one before the paste on.
pub(crate) fn snapshots(log: &Log, task: &TaskView) -> store::Result<Vec<(Millis, SnapshotId)>> {
    Ok(Story::read(log, &task.id)?.snapshots)
}

/// Undoes or applies the Task. A follow-up in a copy builds on the earlier Tasks there, so it brings
/// along those that still wait.
pub(crate) fn carry(
    log: &Log,
    task: TaskView,
    carry: &Apply<'_>,
    environment: &Environment,
) -> Result<Applied, Error> {
    let job = of(log, &task)?;
    if !job.has_ended {
        return Err(Code::TargetBusy
            .because(format!("{job} has not ended, so nothing was written."))
            .into());
    }
    if !carry.is_dry_run {
        recovery::end_orphans_in(log, task.root())?;
    }
    let (mut whole, mut brought) = (work(log, task, environment)?, Vec::new());

    let waiting = log.facts()?.copies;
    let in_copy = waiting
        .iter()
        .filter(|it| carry.direction == Direction::Apply && Some(&it.path) == job.copy.as_ref());
    for earlier in in_copy.rev().skip_while(|it| it.task_id != job.id).skip(1) {
        let task = find_task(log, Some(&earlier.task_id))?;
        if task.first_snapshot.is_some() {
            let Work { first, changes, .. } = *work(log, task, environment)?;
            let by_path: BTreeMap<_, _> = changes
                .into_iter()
                .chain(whole.changes)
                .map(|it| (it.path.clone(), it))
                .collect();
            *whole = Work {
                first,
                changes: by_path.into_values().collect(),
                ..*whole
            };
        }
        brought.push(earlier.task_id.clone());
    }
    carry.run(log, &job, &whole, &brought, environment)
}

/// Lets go of the copy of an ended Task that has left nothing in it.
pub(super) fn close_if_unused(log: &Log, id: &TaskId) -> store::Result<()> {
    let is_unused = |task: TaskView| match task.work {
        Some(work) => {
            work.changes.is_empty() && work.unprotected.is_empty() && work.warnings.is_empty()
        }
        None => task.first_snapshot.is_none(),
    };
    // A follow-up stays for as long as the Tasks before it, since applying it applies them.
    let waiting = log.facts()?.copies;
    let own = waiting.iter().find(|it| it.task_id == id.as_str());
    let is_alone =
        own.is_some_and(|own| waiting.iter().filter(|it| it.path == own.path).count() == 1);
    if is_alone && log.view(id)?.is_some_and(is_unused) {
        copies::close(log, id.as_str())?;
    }
    Ok(())
}
