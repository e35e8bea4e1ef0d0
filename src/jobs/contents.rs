//! Verifies, rebuilds, prunes and forgets what all jobs' snapshots have stored. Before the first
//! snapshot there is nothing to do. [`super::thinning`] has the upkeep that runs by itself.

use std::collections::BTreeMap;

use machine::{JobId, Millis};
use store::Log;

use crate::files::{Contents, Holder};
use crate::{Error, progress};

const CHECKING: &str = "Checking the snapshots";
const FREEING: &str = "Freeing the snapshots' space";

/// Each job that has or had snapshots, and whether all that it still has can be read whole.
pub(crate) fn verify(log: &Log) -> Result<BTreeMap<JobId, bool>, Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(BTreeMap::new());
    };
    Ok(contents.verify(&progress::bytes(CHECKING, Contents::size(log.dir())))?)
}

/// Drops what is damaged, so that later snapshots store those files again, and counts afresh what
/// uses the rest.
pub(crate) fn rebuild(log: &Log) -> Result<(), Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(());
    };
    contents.drop_damaged(&progress::bytes(CHECKING, Contents::size(log.dir())))?;
    contents.free_unused(&progress::steps("Counting what the snapshots use"))?;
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
    let jobs = expired.iter().map(|job| (job, None));
    let freed = contents.forecast(jobs, &progress::steps("Measuring the old snapshots"))?;
    if !is_dry_run {
        contents.prune(&expired)?;
        contents.free_unused(&progress::steps(FREEING))?;
    }
    Ok(freed.iter().sum())
}

fn is_expired(log: &Log, holder: &Holder, cutoff: Millis) -> store::Result<bool> {
    match log.job(&holder.job) {
        Ok(Some(job)) => Ok(job.has_ended() && !job.is_waiting && log.last_used(&job)? <= cutoff),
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
    Ok(contents.free_unused(&progress)?)
}
