//! Writes one of a job's snapshots into a new folder.

use std::path::Path;

use machine::Millis;
use machine::files::{History, SnapshotId, Undertaking};
use store::{Job, Log};

use super::Paths;
use super::record::Record;
use crate::Error;
use crate::files::{Contents, Tree, write_folder};

/// Writes the files as they were before the job, or `at` a time in it, into the folder `to`, which
/// must be new or empty. Returns how many files that was.
pub(crate) fn restore(
    log: &Log,
    job: &Job,
    at: Option<Millis>,
    paths: &Paths,
    to: &Path,
) -> Result<usize, Error> {
    let mut contents = Contents::open(log.dir())?;
    let record = Record::read(log, job, &mut contents)?;
    let id = snapshot_at(record.history(), at);
    let transaction = contents.reading()?;
    let mut tree = Tree::load(&transaction, id)?;
    let known: Vec<_> = tree.entries.iter().map(|entry| &*entry.path).collect();
    let filter = paths.resolve(job.target(), &known, "the files of that snapshot")?;
    tree.entries.retain(|entry| filter.covers(&entry.path));
    Ok(write_folder(&transaction, &tree, to)?)
}

/// The latest snapshot that was taken by `time`, or else the first.
fn snapshot_at(history: &History, time: Option<Millis>) -> &SnapshotId {
    let own = history
        .snapshots()
        .iter()
        .map(|own| (*own.time.end(), &own.id));
    let of_target = history
        .undertakings()
        .iter()
        .map(|later| match &later.value {
            Undertaking::Writing(writing) => (later.at, &writing.before),
            Undertaking::Conflicted(before, _) => (later.at, before),
        });
    let taken = own.chain(of_target).filter(|&(at, _)| Some(at) <= time);
    let latest = taken.max_by_key(|&(at, _)| at);
    latest.map_or(&history.start().first.id, |(_, id)| id)
}
