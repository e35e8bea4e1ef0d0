//! `log verify`, `log rebuild` and `log prune`, which cover the snapshots as well as the log.

use machine::task::Task;
use machine::worker::Worker;
use machine::{JobId, Millis};
use serde::Serialize;
use store::{Problem, Pruned, StreamName, Verified};

use super::Ops;
use crate::jobs::{contents, copies, ticket};
use crate::{Error, progress};

const DAMAGED: &str = "has snapshots whose contents are damaged or missing. Run `pi-freebuff log \
                       rebuild`, so that later Tasks store those files again";

/// What a prune has dropped, or would drop.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Freed {
    #[serde(flatten)]
    pub(crate) frames: Pruned,
    pub(crate) snapshot_bytes: u64,
    pub(crate) dry_run: bool,
}

impl Ops {
    pub(crate) fn verify(&self) -> Result<Verified, Error> {
        let mut verified = progress::during("Checking the log", || self.log.verify())?;
        let problem = |job: &JobId| Problem {
            stream: StreamName::of_job(job),
            seq: 0,
            problem: DAMAGED.to_owned(),
        };
        let damaged = self.jobs_with_damaged_snapshots()?;
        verified.problems.extend(damaged.iter().map(problem));
        Ok(verified)
    }

    pub(crate) fn rebuild(&self) -> Result<Verified, Error> {
        let verified = progress::during("Rebuilding from the log", || self.log.rebuild())?;
        contents::rebuild(&self.log)?;
        Ok(verified)
    }

    /// Drops the frames and snapshots of the jobs that ended more than `age` ago.
    pub(crate) fn prune(&self, age: Millis, is_dry_run: bool) -> Result<Freed, Error> {
        let log = &self.log;
        let cutoff = store::now() - age;
        let frames = if is_dry_run {
            log.prunable(cutoff)?
        } else {
            let frames = progress::during("Dropping the old screens", || log.prune(cutoff))?;
            ticket::drop_expired(log.dir());
            copies::sweep(log)?;
            frames
        };
        Ok(Freed {
            frames,
            snapshot_bytes: contents::prune(log, cutoff, is_dry_run)?,
            dry_run: is_dry_run,
        })
    }

    /// The jobs whose snapshots can't be read whole, and were not pruned.
    fn jobs_with_damaged_snapshots(&self) -> Result<Vec<JobId>, Error> {
        let log = &self.log;
        // The Tasks are read first, since a snapshot is stored before it is logged. One that can't
        // be read is among the log's own problems.
        let mut tasks = log.ids::<Task>("", usize::MAX).unwrap_or_default();
        tasks.retain(|id| matches!(log.view(id), Ok(Some(task)) if task.first_snapshot.is_some()));
        let is_whole = contents::verify(log)?;

        let tasks = tasks.into_iter().map(JobId::Task);
        let tasks = tasks.filter(|task| is_whole.get(task) != Some(&true));
        // A Worker that holds nothing may never have had a snapshot.
        let workers = log.ids::<Worker>("", usize::MAX).unwrap_or_default();
        let workers = workers.into_iter().map(JobId::Worker);
        let workers = workers.filter(|worker| is_whole.get(worker) == Some(&false));
        Ok(tasks.chain(workers).collect())
    }
}
