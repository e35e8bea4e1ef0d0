//! A job's changes, as a list and as a patch.

use std::io;

use machine::files::Change;
use store::{Job, Log};

use super::{PatchStyle, Paths, work};
use crate::Error;
use crate::files::patch::write_patch;
use crate::files::{Contents, Selection};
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
    let mut contents = Contents::open(log.dir())?;
    let selection = Selection::new(&mut contents, job.target(), &work, paths)?;
    Ok(Diff {
        contents,
        selection,
    })
}

impl Diff {
    /// In the order of their paths.
    pub(crate) fn changes(&self) -> Vec<&Change> {
        self.selection.changes().collect()
    }

    /// Hands `emit` the patch of one file after another, until it fails. The inner error is its own.
    pub(crate) fn write(
        &mut self,
        style: PatchStyle,
        emit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<io::Result<()>, Error> {
        write_patch(&mut self.contents, &self.selection, style, emit)
    }

    /// The changed files that the patch lacks, as git ignores them or no snapshot holds them.
    pub(crate) fn unshown(&self) -> Vec<String> {
        self.selection.unshown()
    }

    /// The files that someone else changed. Each is among the changes only if it is named.
    pub(crate) fn left_alone(&self) -> &[String] {
        &self.selection.left_alone
    }
}
