//! Clears up after other processes of ours, dead or alive.

use machine::instance::{Instance, InstanceId};
use machine::task::Task;
use machine::worker::Worker;
use machine::{Id, Millis, Pid};
use store::{HolderKind, Journal, Log, OpenStream, Projected};

use super::lock::Lock;
use super::{Error, processes};

/// `stop` is for an idle Instance, so it only outwaits a Lock that is about to be released.
const STOP_PATIENCE: Millis = Millis::secs(2);

/// Logs the end of each Task whose process is gone.
pub fn abandon_orphaned_tasks(log: &Log) -> store::Result<()> {
    let mut orphans =
        log.open_streams::<Task>()?.into_iter().filter(|task| !processes::is_alive(&task.owner));
    orphans.try_for_each(|task| adopt(log, task.id))
}

/// Ends each Worker whose host is gone. Its agent has lost its terminal, and is killed if it is still there.
pub fn adopt_orphaned_workers(log: &Log) -> store::Result<()> {
    let mut orphans = log.open_streams::<Worker>()?.into_iter().filter(|it| !processes::is_alive(&it.owner));
    orphans.try_for_each(|worker| {
        processes::kill_tree(worker.view.agent.as_slice());
        adopt(log, worker.id)
    })
}

/// Ends every Instance that the log shows we started, apart from `spare`, and returns their pids.
/// With the Lock in hand, each of them is idle or an orphan.
pub(crate) fn end_instances(log: &Log, _: &Lock, spare: Option<&InstanceId>) -> store::Result<Vec<Pid>> {
    let mut ended = Vec::new();
    for OpenStream { id, owner, view: instance } in log.open_streams::<Instance>()? {
        if spare == Some(&id) {
            continue;
        }
        if processes::kill_tree(&instance.processes) {
            ended.extend(instance.processes.first().map(|process| process.pid));
        }
        // A living owner sees the exit, and closes the stream itself.
        if !processes::is_alive(&owner) {
            adopt(log, id)?;
        }
    }
    Ok(ended)
}

/// Ends the idle or orphaned Instance, and returns its pid.
pub async fn stop(log: &Log) -> Result<Option<Pid>, Error> {
    let lock = Lock::claim(log, HolderKind::Cli, STOP_PATIENCE).await?;
    abandon_orphaned_tasks(log)?;
    Ok(end_instances(log, &lock, None)?.pop())
}

/// Another process may be adopting the same stream, and a damaged one must not block every Task.
/// `log verify` reports the damage.
fn adopt<M: Projected>(log: &Log, id: Id<M>) -> store::Result<()> {
    match Journal::adopt(log.clone(), id) {
        Err(error) if !error.is_local() => Err(error),
        _ => Ok(()),
    }
}
