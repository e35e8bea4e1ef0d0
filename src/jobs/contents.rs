//! Upkeep of the contents of all jobs' snapshots. Before the first snapshot there is nothing to do.

use std::collections::BTreeMap;

use machine::{JobId, Millis};
use store::Log;

use crate::Error;
use crate::files::{self, Contents};

/// Each job that has or had snapshots, and whether all that it still has can be read whole.
pub(crate) fn verify(log: &Log) -> Result<BTreeMap<JobId, bool>, Error> {
    Ok(with_contents(log, Contents::verify)?.unwrap_or_default())
}

/// Drops what is damaged, so that later snapshots store those files again.
pub(crate) fn drop_damaged(log: &Log) -> Result<(), Error> {
    with_contents(log, Contents::drop_damaged).map(drop)
}

/// Frees the snapshots of each job that was last at work, undone or applied by `cutoff`, unless it
/// runs or its work waits. Returns how many bytes that was.
pub(crate) fn prune(log: &Log, cutoff: Millis) -> Result<u64, Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(0);
    };
    let mut expired = Vec::new();
    for (holder, held_at) in contents.holders()? {
        let is_expired = match log.job(&holder) {
            Ok(Some(job)) => job.has_ended() && !job.is_waiting && log.last_used(&job)? <= cutoff,
            // A Worker's first snapshot is taken before the log has that Worker.
            Ok(None) => held_at <= cutoff,
            // A job that can't be read keeps what it has.
            Err(error) if error.is_local() => false,
            Err(error) => return Err(error.into()),
        };
        expired.extend(is_expired.then_some(holder));
    }
    Ok(contents.prune(&expired)?)
}

/// Removes all that only these jobs' snapshots hold. It says whether that could be done: a damaged
/// snapshot of another job prevents it.
pub(crate) fn forget(log: &Log, jobs: &[JobId]) -> Result<bool, Error> {
    Ok(with_contents(log, |contents| contents.forget(jobs))?.unwrap_or(true))
}

fn with_contents<T>(
    log: &Log,
    work: impl FnOnce(&mut Contents) -> Result<T, files::Error>,
) -> Result<Option<T>, Error> {
    let mut contents = Contents::open_if_present(log.dir())?;
    Ok(contents.as_mut().map(work).transpose()?)
}
