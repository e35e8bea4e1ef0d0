//! What Tasks and Workers share: what became of their files, and the ways back.
//!
//! [`crate::files`] can take, compare and write snapshots, and knows nothing of jobs. The
//! [files machine](machine::files) decides, and sees no file. This module stands between them.
//!
//! 1. A `Record` is one job's machine, with the versions of the files that its edits stand for.
//! 2. While the job runs, a `FilesHost` tells that machine of each step and each save. Its
//!    `Observer` takes the snapshots, and in the end has the edits measured. That gives the `work`.
//! 3. `diff` shows that work, `apply` writes it into the Target or takes it out, and `restore`
//!    writes any of the snapshots into a new folder.
//!
//! An isolated job works in one of the [`copies`], and its work waits there. A [`Chain`] says which
//! jobs are one piece of work.

pub mod copies;

pub(crate) mod check;
pub(crate) mod contents;
pub(crate) mod target;
pub(crate) mod thinning;
pub(crate) mod ticket;

mod agent_steps;
mod apply;
mod branch;
mod censorship;
mod chain;
mod diff;
mod lookup;
mod measure;
mod observer;
mod paths;
mod piece;
mod record;
mod repository;
mod restore;
mod sides;
mod snapshot;
mod work;
mod worker_files;

#[cfg(test)]
mod tests;

use std::path::Path;

use machine::task::Task;
use machine::worker::Worker;
use machine::{Code, JobId};
use store::{Agent, Job, Log};

pub(crate) use self::agent_steps::{AgentStep, TaskSteps};
pub(crate) use self::apply::{Applied, ApplyOptions, Doubt, LeftAlone, OnConflict, apply};
pub(crate) use self::branch::{BranchOptions, Branched, apply_to_branch};
pub(crate) use self::censorship::Censorship;
pub(crate) use self::chain::{Chain, last_writer};
pub(crate) use self::copies::discard;
pub(crate) use self::diff::{
    Detail, Diff, Excerpt, JobStep, PatchStyle, ShownFile, diff, excerpt, steps,
};
pub(crate) use self::lookup::Lookup;
pub(crate) use self::measure::Traces;
pub(crate) use self::observer::{FilesHost, Hosted};
pub(crate) use self::paths::Paths;
pub(crate) use self::restore::{Restored, restore};
pub(crate) use self::work::{complete, complete_all_in, work};
pub(crate) use self::worker_files::{WorkerWishes, prepare_worker};
use crate::Error;

/// A job that the log itself has named, and that is missing only if it was forgotten since.
pub(crate) fn read(log: &Log, id: &JobId) -> Result<Job, Error> {
    let gone = || Code::UnknownTask.because(format!("{} is gone.", id.with_noun()));
    Ok(log.job(id)?.ok_or_else(gone)?)
}

/// The Tasks and Workers that have not ended.
pub(crate) fn running(log: &Log) -> store::Result<Vec<JobId>> {
    Ok(running_jobs(log)?.map(|job| job.id()).collect())
}

/// Those of them that work in `root`.
fn running_in(log: &Log, root: &Path) -> store::Result<Vec<JobId>> {
    let jobs = running_jobs(log)?.filter(|job| job.root() == root);
    Ok(jobs.map(|job| job.id()).collect())
}

fn running_jobs(log: &Log) -> store::Result<impl Iterator<Item = Job>> {
    let tasks = log.open_streams::<Task>()?.into_iter();
    let workers = log.open_streams::<Worker>()?.into_iter();
    let tasks = tasks.map(|task| Agent::from(task.view));
    Ok(tasks
        .chain(workers.map(|worker| worker.view.into()))
        .map(Job::from_stream))
}
