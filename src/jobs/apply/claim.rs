//! The right to write to a Target, or to take a copy away. An agent is never at work there meanwhile.

use std::path::Path;
use std::time::Duration;

use machine::task::Task;
use machine::worker::{Activity, Worker};
use machine::{Code, JobId, Phase, Process};
use store::{Job, Lease, Leased, Log};

use crate::Error;
use crate::files::overlap;
use crate::system::orphans::is_orphan;
use crate::system::wait::Wait;

/// The longest wait for another undo or apply in the same Target.
const PATIENCE: Duration = Duration::from_secs(10);

/// The right to deal with the job's work, unless an agent is at work in one of these `folders`.
pub(in crate::jobs) fn claim(
    log: &Log,
    job: &Job,
    folders: &[&Path],
    asker: &Process,
) -> Result<Lease, Error> {
    let busy = |who: &str| {
        let why = format!("{who}, so nothing was written. Try again when it has ended.");
        Err(Code::TargetBusy.because(why).into())
    };
    let wait = Wait::up_to(PATIENCE);
    let lease = loop {
        match log.lease(Leased::Writing(job.target()))? {
            Some(lease) => break lease,
            None if wait.again_blocking() => {}
            None => return busy("Another undo or apply is running"),
        }
    };

    // A Task that gets its turn from now on waits for the lease.
    let is_there = |root: &Path| folders.iter().any(|folder| overlap(root, folder));
    for task in log.open_streams::<Task>()? {
        let is_active = task.view.phase.phase != Phase::Queued && task.view.ending.is_none();
        if is_active && is_there(task.view.root()) && !is_orphan(log, &task)? {
            let place = task
                .view
                .copy
                .as_ref()
                .map_or("this project", |_| "that copy");
            return busy(&format!("Task {} is running in {place}", task.id));
        }
    }
    for worker in log.open_streams::<Worker>()? {
        let view = &worker.view;
        let is_in_the_way = JobId::from(worker.id.clone()) == job.id()
            || is_there(view.copy.as_ref().unwrap_or(&view.cwd));
        let is_busy = view.state.activity == Activity::Busy && view.agent.as_ref() != Some(asker);
        if is_in_the_way && is_busy && !is_orphan(log, &worker)? {
            return busy(&format!("Worker {} is in the middle of a turn", worker.id));
        }
    }
    Ok(lease)
}
