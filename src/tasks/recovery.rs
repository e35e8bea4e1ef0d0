//! Clears up after other processes of ours, dead or alive.

use std::path::Path;

use machine::Pid;
use machine::instance::{Instance, InstanceId};
use machine::task::{Task, TaskId};
use store::{Log, OpenStream};

use super::lock::Lock;
use super::{instance, stop_requests};
use crate::files::overlap;
use crate::jobs::copies;
use crate::system::{orphans, processes};

/// Logs the end of each Task whose process is gone.
pub fn abandon_orphaned_tasks(log: &Log) -> store::Result<()> {
    for task in log.open_streams::<Task>()? {
        if orphans::is_orphan(log, &task)? {
            stop_requests::forget_cancel(log.dir(), &task.id);
            orphans::adopt(log, task.id.clone());
            if task.view.copy.is_some() && task.view.first_snapshot.is_none() {
                copies::drop_unused(log, &task.id.into())?;
            }
        }
    }
    Ok(())
}

/// Ends every Instance that the log shows we started, apart from `spare`, and returns their pids.
/// With the Lock in hand, each of them is idle or an orphan.
pub(super) fn end_instances(
    log: &Log,
    _: &Lock,
    spare: Option<&InstanceId>,
) -> store::Result<Vec<Pid>> {
    let mut ended = Vec::new();
    for instance in log.open_streams::<Instance>()? {
        if spare == Some(&instance.id) {
            continue;
        }
        let tree = &instance.view.processes;
        if kill(&instance) {
            ended.extend(tree.first().map(|process| process.pid));
        }
        // A living owner sees the exit, and closes the stream itself. Processes that are out of our
        // sight stay on record for somebody who can see them.
        if orphans::is_orphan(log, &instance)? && tree.iter().all(processes::is_known_dead) {
            orphans::adopt(log, instance.id);
        }
    }
    Ok(ended)
}

/// Ends the Instance that `task` has, and says whether there was one. It writes nothing to the log.
pub(super) fn end_instance_of(log: &Log, task: &TaskId) -> store::Result<bool> {
    let instances = log.open_streams::<Instance>()?;
    Ok(instances
        .iter()
        .find(|instance| instance.view.lent && instance.view.task.as_ref() == Some(task))
        .is_some_and(kill))
}

/// Ends the Instances in `target` whose owners have died, so that they change no more files.
pub(crate) fn end_orphans_in(log: &Log, target: &Path) -> store::Result<()> {
    for instance in log.open_streams::<Instance>()? {
        if overlap(&instance.view.target, target) && orphans::is_orphan(log, &instance)? {
            kill(&instance);
        }
    }
    Ok(())
}

fn kill(instance: &OpenStream<Instance>) -> bool {
    processes::kill_marked_tree(
        &instance.view.processes,
        Some(&instance::mark(&instance.id)),
        None,
    )
}
