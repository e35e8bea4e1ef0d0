//! Upkeep of the contents of all jobs' snapshots. Before the first snapshot there is nothing to do.

use std::collections::BTreeMap;

use machine::{JobId, Millis};
use store::Log;

use super::running;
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

/// Frees the snapshots of each job that took its last by `cutoff`, unless it runs or its work
/// waits. Returns how many bytes that was.
pub(crate) fn prune(log: &Log, cutoff: Millis) -> Result<u64, Error> {
    let mut spared = running(log)?;
    spared.extend(log.facts()?.copies.into_iter().map(|copy| copy.task_id));
    Ok(with_contents(log, |contents| contents.prune(cutoff, &spared))?.unwrap_or(0))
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
