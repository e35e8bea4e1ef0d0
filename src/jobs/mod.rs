//! What Tasks and Workers share: what became of their files, and the ways back.
//!
//! [`crate::files`] can take, compare and write snapshots, and knows nothing of jobs. This module
//! reads from the log which snapshots are a job's, judges what they show, and records what is done.
//!
//! 1. A host calls `take_snapshot` before the prompt and as the agent works, and logs each one.
//! 2. A `History` reads them back from the job's stream. `conclude` compares them with one more,
//!    and the `rules` judge the changes, their authors, and what was lost. That is its `work`.
//! 3. `diff` shows that work, `apply` writes it into the Target or takes it out, and `restore`
//!    writes any of the snapshots into a new folder.
//!
//! An isolated job works in one of the [`copies`], and its work waits there.

pub mod copies;

pub(crate) mod contents;
pub(crate) mod steps;
pub(crate) mod target;
pub(crate) mod ticket;

mod apply;
mod compare;
mod diff;
mod history;
mod lookup;
mod paths;
mod repository;
mod restore;
mod rules;
mod snapshot;
mod work;

#[cfg(test)]
mod tests;

use machine::task::Task;
use machine::worker::Worker;
use machine::{Code, JobId};
use store::{Job, Log};

pub(crate) use self::apply::{Applied, ApplyOptions, apply};
pub(crate) use self::compare::conclude;
pub(crate) use self::copies::discard;
pub(crate) use self::diff::{Diff, diff};
pub(crate) use self::history::History;
pub(crate) use self::lookup::Lookup;
pub(crate) use self::paths::Paths;
pub(crate) use self::restore::restore;
pub(crate) use self::snapshot::{prepare_worker, take_snapshot};
pub(crate) use self::work::{complete, complete_all_in, work, work_now};
use crate::Error;
pub(crate) use crate::files::PatchStyle;

/// A job that the log itself has named, and that is missing only if it was forgotten since.
pub(crate) fn read(log: &Log, id: &JobId) -> Result<Job, Error> {
    let gone = || Code::UnknownTask.because(format!("{} is gone.", id.with_noun()));
    Ok(log.job(id)?.ok_or_else(gone)?)
}

/// The Tasks and Workers that have not ended.
pub(crate) fn running(log: &Log) -> store::Result<Vec<JobId>> {
    let tasks = log.open_streams::<Task>()?.into_iter();
    let workers = log.open_streams::<Worker>()?.into_iter();
    Ok(tasks
        .map(|task| task.id.into())
        .chain(workers.map(|worker| worker.id.into()))
        .collect())
}
