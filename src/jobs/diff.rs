//! A job's edits, less those of others, as a list and as a patch.

use std::collections::BTreeMap;
use std::io;

use machine::files::{Author, Change};
use store::{Job, Log};

use super::measure::describe;
use super::record::{Record, Version};
use super::{PatchStyle, Paths, work};
use crate::Error;
use crate::files::{self, Contents, Transaction, Tree, TreePath, TreePathBuf, file_patch};
use crate::system::Environment;

/// Those of a job's edits that a caller asked for.
pub(crate) struct Diff {
    contents: Contents,
    changes: Vec<Change>,
    /// What the patch has, in order.
    patches: Vec<(TreePathBuf, Version)>,
    unshown: Vec<String>,
    left_out: Vec<String>,
    doubtful: Vec<String>,
}

/// The job's edits in `paths`. For a job that is still running, these are its edits so far.
pub(crate) fn diff(
    log: &Log,
    job: &Job,
    paths: &Paths,
    environment: &Environment,
) -> Result<Diff, Error> {
    let mut contents = Contents::open(log.dir())?;
    let record = work::read(log, job, environment, &mut contents)?;
    let work = record.work()?;
    let last = Tree::load(&contents.reading()?, &work.last)?;

    let edited = record
        .edited(&last)
        .filter(|path| record.versions.is_file(path));
    // No snapshot holds what became of these, so they are only listed.
    let is_unheld = |change: &&Change| !last.knows_if_held_before(TreePath::new(&change.path));
    let unheld = work.changes.iter().filter(is_unheld);
    let mut known: Vec<_> = edited
        .chain(unheld.map(|change| TreePath::new(&change.path)))
        .collect();
    known.sort();
    let filter = paths.resolve(job.target(), &known, "the files that the Task changed")?;

    let changes = BTreeMap::from_iter(work.changes.iter().map(|change| (&change.path, change)));
    let mut diff = Diff {
        contents,
        changes: Vec::new(),
        patches: Vec::new(),
        unshown: Vec::new(),
        left_out: Vec::new(),
        doubtful: Vec::new(),
    };
    for path in known.into_iter().filter(|path| filter.covers(path)) {
        let name = path.to_string();
        let by = record.history().author(&name);
        let counted = changes.get(&name).copied();
        if by == Author::Other && !filter.names(path) {
            diff.left_out.push(name);
        } else if let Some(change) = counted.filter(is_unheld) {
            diff.changes.push(change.clone());
            diff.unshown.push(name);
        } else {
            diff.add(&record, &last, path, by, counted)?;
        }
    }
    Ok(diff)
}

impl Diff {
    /// `counted` is the file's change as the job's work has it.
    fn add(
        &mut self,
        record: &Record,
        last: &Tree,
        path: &TreePath,
        by: Author,
        counted: Option<&Change>,
    ) -> Result<(), files::Error> {
        let transaction = self.contents.reading()?;
        for edit in shown_edits(&transaction, record, last, path, by)? {
            let is_whole =
                edit.before == record.versions.first.held(path) && edit.after == last.held(path);
            let change = match counted {
                Some(counted) if is_whole => counted.clone(),
                _ => describe(&transaction, record, path, edit, by)?,
            };
            if change.private {
                self.unshown.push(change.path.clone());
            } else {
                self.patches.push((path.to_owned(), edit));
            }
            self.changes.push(change);
        }
        self.unshown.dedup();

        let name = path.to_string();
        let has_commands = record
            .history()
            .runs(&name)
            .any(|run| run.by == Author::Command);
        let is_shown = self
            .patches
            .last()
            .is_some_and(|(shown, _)| **shown == *path);
        if has_commands && is_shown && !record.history().start().is_copy {
            self.doubtful.push(name);
        }
        Ok(())
    }

    /// In the order of their paths.
    pub(crate) fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Hands `emit` one file's patch after another, until it fails. The inner error is its own.
    pub(crate) fn write(
        &mut self,
        style: PatchStyle,
        mut emit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<io::Result<()>, Error> {
        for (path, edit) in &self.patches {
            let transaction = self.contents.reading()?;
            let parts = file_patch(&transaction, path, edit.before, edit.after, style)?;
            // A pager may keep `emit` waiting, and no snapshot must wait with it.
            drop(transaction);
            if let Err(error) = parts.iter().try_for_each(|part| emit(part)) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    /// The changed files that the patch lacks, as git ignores them or no snapshot holds them.
    pub(crate) fn unshown(&self) -> &[String] {
        &self.unshown
    }

    /// The files that only someone else changed. Each is among the changes only if it is named.
    pub(crate) fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// The files in the patch that have edits from commands' time, which may be the user's.
    pub(crate) fn doubtful(&self) -> &[String] {
        &self.doubtful
    }
}

/// The agent's edits to a file as one, or else run by run, if another's edit has the same lines.
fn shown_edits(
    transaction: &Transaction<'_>,
    record: &Record,
    last: &Tree,
    path: &TreePath,
    by: Author,
) -> Result<Vec<Version>, files::Error> {
    let is_shown = |snapshot| match record.author(path, snapshot) {
        Some(Author::Other) => by == Author::Other,
        author => author.is_some(),
    };
    let mut edits = match record.versions.without(transaction, path, last, is_shown)? {
        Some(before) => vec![Version {
            snapshot: record.history().last_snapshot(),
            before,
            after: last.held(path),
        }],
        None => {
            let runs = record.versions.runs(path, is_shown);
            runs.into_iter().filter_map(Version::joined).collect()
        }
    };
    edits.retain(|edit| edit.before != edit.after);
    Ok(edits)
}
