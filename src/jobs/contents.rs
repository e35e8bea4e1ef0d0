//! Verifies, rebuilds, prunes and forgets what all jobs' snapshots have stored. Before the first
//! snapshot there is nothing to do. [`super::thinning`] has the upkeep that runs by itself.

use std::collections::BTreeMap;
use std::iter;

use indicatif::ProgressBar;
use machine::{JobId, Millis};
use store::{Log, PluginDir};

use crate::files::{self, Contents, Holder, Keep, Pools};
use crate::{Error, progress};

const CHECKING: &str = "Checking the snapshots";
const CHECKING_POOLS: &str = "Checking the kept repositories";
const FREEING: &str = "Freeing the snapshots' space";

/// Each job that has or had snapshots, and whether all that it still has can be read whole.
pub(crate) fn verify(log: &Log) -> Result<BTreeMap<JobId, bool>, Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(BTreeMap::new());
    };
    let mut jobs = contents.verify(&progress::bytes(CHECKING, Contents::size(log.dir())))?;
    let progress = progress::steps(CHECKING_POOLS);
    let damaged = Pools::all(log.dir()).damaged_jobs(&mut contents, &progress)?;
    jobs.extend(damaged.into_iter().map(|job| (job, false)));
    Ok(jobs)
}

/// Drops what is damaged, so that later snapshots store those files again, and counts afresh what
/// uses the rest.
pub(crate) fn rebuild(log: &Log) -> Result<(), Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(());
    };
    contents.drop_damaged(&progress::bytes(CHECKING, Contents::size(log.dir())))?;
    Pools::all(log.dir()).drop_damaged(&mut contents, &progress::steps(CHECKING_POOLS))?;
    let progress = progress::steps("Counting what the snapshots use");
    free_unused(log.dir(), &mut contents, &progress)?;
    Ok(())
}

/// Frees the snapshots of each job that was last at work, undone or applied by `cutoff`, unless it
/// runs or its work waits. Returns how many stored bytes that is, also for a dry run.
pub(crate) fn prune(log: &Log, cutoff: Millis, is_dry_run: bool) -> Result<u64, Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(0);
    };
    let mut expired = Vec::new();
    for holder in contents.holders()? {
        if is_expired(log, &holder, cutoff)? {
            expired.push(holder.job);
        }
    }
    let jobs = Vec::from_iter(expired.iter().map(|job| (job, None)));
    let progress = progress::steps("Measuring the old snapshots");
    let freed = forecast(log.dir(), &mut contents, &jobs, &progress)?;
    drop(progress);
    if !is_dry_run {
        contents.prune(&expired)?;
        free_unused(log.dir(), &mut contents, &progress::steps(FREEING))?;
    }
    Ok(freed.iter().sum())
}

fn is_expired(log: &Log, holder: &Holder, cutoff: Millis) -> store::Result<bool> {
    match log.job(&holder.job) {
        Ok(Some(job)) => {
            Ok(job.has_ended() && !job.has_open_copy && log.last_used(&job)? <= cutoff)
        }
        // A Worker's first snapshot is taken before the log has that Worker.
        Ok(None) => Ok(holder.held_at <= cutoff),
        // A job that can't be read keeps what it has.
        Err(error) if error.is_local() => Ok(false),
        Err(error) => Err(error),
    }
}

/// Removes all that only these jobs' snapshots hold. It says whether that could be done: a damaged
/// snapshot of another job can prevent it.
pub(crate) fn forget(log: &Log, jobs: &[JobId]) -> Result<bool, Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(true);
    };
    let progress = progress::steps(FREEING);
    contents.forget(jobs)?;
    Ok(free_unused(log.dir(), &mut contents, &progress)?)
}

/// The stored bytes that each job would free, after those before it, by keeping only its [`Keep`].
/// With none, it is pruned.
pub(super) fn forecast(
    dir: &PluginDir,
    contents: &mut Contents,
    jobs: &[(&JobId, Option<&Keep>)],
    progress: &ProgressBar,
) -> Result<Vec<u64>, files::Error> {
    let of_files = contents.forecast(jobs.iter().copied(), progress)?;
    let of_objects = Pools::all(dir).forecast(contents, jobs)?;
    Ok(iter::zip(of_files, of_objects)
        .map(|(a, b)| a + b)
        .collect())
}

/// Frees all that no job holds. It says whether that could be done.
pub(super) fn free_unused(
    dir: &PluginDir,
    contents: &mut Contents,
    progress: &ProgressBar,
) -> Result<bool, files::Error> {
    let is_swept = Pools::all(dir).sweep(contents, progress)?;
    Ok(contents.free_unused(progress)? && is_swept)
}
