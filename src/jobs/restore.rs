//! Writes one of a job's snapshots into a new folder.

use std::path::Path;

use machine::Millis;
use machine::files::SnapshotId;
use store::{Job, Log};

use super::history::no_snapshots;
use super::{History, Paths};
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
    let id = snapshot_at(log, job, at)?;
    let mut contents = Contents::open(log.dir())?;
    let transaction = contents.reading()?;
    let mut tree = Tree::load(&transaction, &id)?;
    let known: Vec<_> = tree.entries.iter().map(|entry| &*entry.path).collect();
    let filter = paths.resolve(job.target(), &known, "the files of that snapshot")?;
    tree.entries.retain(|entry| filter.covers(&entry.path));
    Ok(write_folder(&transaction, &tree, to)?)
}

/// The latest snapshot that was taken by `time`, or else the first.
fn snapshot_at(log: &Log, job: &Job, time: Option<Millis>) -> Result<SnapshotId, Error> {
    let own = History::read(log, &job.id())?.snapshots;
    let (_, first) = own.first().ok_or_else(|| no_snapshots(&job.id()))?;
    let Some(time) = time else {
        return Ok(first.clone());
    };
    let noted = job.file_notes.iter().map(|note| (note.at, note.snapshot()));
    let latest = own
        .iter()
        .map(|(at, id)| (*at, id))
        .chain(noted)
        .filter(|(at, _)| *at <= time)
        .max_by_key(|(at, _)| *at);
    Ok(latest.map_or(first, |(_, id)| id).clone())
}
