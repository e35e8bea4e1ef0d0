//! Writes one of a job's snapshots into a new folder.

use std::collections::BTreeSet;
use std::path::Path;

use machine::Millis;
use machine::files::{History, SnapshotId, Undertaking};
use store::{Job, Log};

use super::Paths;
use super::record::Record;
use super::thinning::changed_files;
use crate::Error;
use crate::files::{self, Contents, Transaction, Tree, write_folder};

/// What a restore has written.
pub(crate) struct Restored {
    pub(crate) files: usize,
    /// Whether the snapshot had only the files left that changed in its job.
    pub(crate) is_thinned: bool,
    /// Whether it was that of an undo or an apply.
    pub(crate) is_of_undertaking: bool,
}

/// Writes the files as they were before the job, or `at` a time in it, into the folder `to`, which
/// must be new or empty.
pub(crate) fn restore(
    log: &Log,
    job: &Job,
    at: Option<Millis>,
    paths: &Paths,
    to: &Path,
) -> Result<Restored, Error> {
    let mut contents = Contents::open(log.dir())?;
    let record = Record::read(log, job, &mut contents)?;
    let undertaken = at.and_then(|at| before_undertaking(record.history(), at));
    let id = undertaken.unwrap_or_else(|| snapshot_at(record.history(), at));
    let transaction = contents.reading()?;
    let mut tree = Tree::load(&transaction, id)?;
    let is_thinned = !transaction.is_held(id)?;
    let mut description = "the files of that snapshot";
    if is_thinned {
        tree = what_is_left(&transaction, record.history(), id, tree)?;
        description = "the files that changed in that job, which are all that is still kept";
    }
    let known: Vec<_> = tree.entries.iter().map(|entry| &*entry.path).collect();
    let filter = paths.resolve(job.target(), &known, description)?;
    tree.entries.retain(|entry| filter.covers(&entry.path));
    Ok(Restored {
        files: write_folder(&transaction, &tree, to)?,
        is_thinned,
        is_of_undertaking: undertaken.is_some(),
    })
}

/// The files of a thinned snapshot that its job has kept, and the folders around them.
fn what_is_left(
    transaction: &Transaction<'_>,
    history: &History,
    id: &SnapshotId,
    mut tree: Tree,
) -> Result<Tree, files::Error> {
    // A job that was pruned may share the tree with one that was thinned.
    if !transaction.snapshots_of(&history.start().job)?.contains(id) {
        return Err(files::Error::ContentsGone);
    }
    let kept = changed_files(transaction, history)?;
    let mut paths = BTreeSet::new();
    for (path, content) in &kept {
        if tree.content(path) == Some(*content) {
            paths.extend(path.parents().chain([&**path]));
        }
    }
    tree.entries.retain(|entry| paths.contains(&*entry.path));
    Ok(tree)
}

/// What the undo or the apply at `time` recorded. That is only the files which it was about, so it
/// can't stand for any later time.
fn before_undertaking(history: &History, time: Millis) -> Option<&SnapshotId> {
    let undertakings = history.undertakings();
    match &undertakings.iter().rfind(|one| one.at == time)?.value {
        Undertaking::Writing(writing) => Some(&writing.before),
        Undertaking::Conflicted(before, _) => Some(before),
    }
}

/// The job's latest snapshot that was taken by `time`, or else the first.
fn snapshot_at(history: &History, time: Option<Millis>) -> &SnapshotId {
    let mut snapshots = history.snapshots().iter();
    let latest = snapshots.rfind(|taken| Some(*taken.time.end()) <= time);
    latest.map_or(&history.start().first.id, |taken| &taken.id)
}
