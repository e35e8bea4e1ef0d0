//! A job's changes, as a list and as a patch.

use std::io;
use std::path::Path;

use machine::files::{Change, Work};
use store::{Job, Log};

use super::rules::selection::Selection;
use super::{PatchStyle, Paths, work};
use crate::Error;
use crate::files::{Changes, Contents, Tree, file_patch};
use crate::system::Environment;

/// Those of a job's changes that a caller asked for.
pub(crate) struct Diff {
    contents: Contents,
    selection: Selection,
}

/// The job's changes in `paths`. For a job that is still running, these are its changes so far.
pub(crate) fn diff(
    log: &Log,
    job: &Job,
    paths: &Paths,
    environment: &Environment,
) -> Result<Diff, Error> {
    let work = work(log, job, environment)?;
    Diff::new(Contents::open(log.dir())?, &work, job.target(), paths)
}

impl Diff {
    pub(super) fn new(
        mut contents: Contents,
        work: &Work,
        target: &Path,
        paths: &Paths,
    ) -> Result<Self, Error> {
        let first = Tree::load(&contents.reading()?, &work.first)?;
        let last = Tree::load(&contents.reading()?, &work.last)?;
        Ok(Self {
            selection: Selection::new(work, first.into(), last.into(), target, paths)?,
            contents,
        })
    }

    /// In the order of their paths.
    pub(crate) fn changes(&self) -> Vec<&Change> {
        self.selection.records.iter().collect()
    }

    /// Hands `emit` one file's patch after another, until it fails. The inner error is its own.
    pub(crate) fn write(
        &mut self,
        style: PatchStyle,
        mut emit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<io::Result<()>, Error> {
        let Changes { first, last, .. } = &self.selection.chosen;
        for path in self.selection.shown() {
            let transaction = self.contents.reading()?;
            let parts = file_patch(&transaction, path, first.held(path), last.held(path), style)?;
            // A pager may keep `emit` waiting, and no snapshot must wait with it.
            drop(transaction);
            if let Err(error) = parts.iter().try_for_each(|part| emit(part)) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    /// The changed files that the patch lacks, as git ignores them or no snapshot holds them.
    pub(crate) fn unshown(&self) -> Vec<String> {
        self.selection.unshown().map(ToString::to_string).collect()
    }

    /// The files that someone else changed. Each is among the changes only if it is named.
    pub(crate) fn left_alone(&self) -> &[String] {
        &self.selection.left_alone
    }
}
