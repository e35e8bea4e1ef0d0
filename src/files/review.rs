//! Reads a job's snapshots: its changes as a patch, and its files into another folder.

use std::io;
use std::path::Path;

use machine::Millis;
use machine::files::{Change, SnapshotId, Work, list};
use store::Log;

use super::patch::write_patch;
use super::write::write_copy;
use super::{Contents, Job, PatchStyle, Paths, Selection};
use crate::Error;

/// Some of a job's changes.
pub(crate) struct Diff {
    contents: Contents,
    selection: Selection,
}

impl Diff {
    pub(crate) fn of(log: &Log, job: &Job, work: &Work, paths: &Paths<'_>) -> Result<Self, Error> {
        let mut contents = Contents::open(log.dir())?;
        Ok(Self {
            selection: Selection::new(&mut contents, &job.target, work, paths)?,
            contents,
        })
    }

    pub(crate) fn changes(&self) -> Vec<&Change> {
        self.selection.changes().collect()
    }

    /// Hands `emit` the patch of one file after another. The inner error is `emit`'s.
    pub(crate) fn write(
        &mut self,
        style: PatchStyle,
        emit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<io::Result<()>, Error> {
        write_patch(&mut self.contents, &self.selection, style, emit)
    }

    /// What the patch leaves out, and why.
    pub(crate) fn omissions(&self) -> Vec<String> {
        let kinds = [
            (
                "Not shown, as git ignores them or no snapshot holds them",
                self.selection.unshown(),
            ),
            (
                "Left out, as someone else changed them. Name one to see it",
                self.selection.left_alone.clone(),
            ),
        ];
        kinds
            .iter()
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(why, paths)| list(why, paths))
            .collect()
    }
}

/// Writes the files as they were before the job, or at a time in it, and returns how many there are.
/// `snapshots` are those of its own stream, with their times, from its first on.
pub(crate) fn restore(
    log: &Log,
    job: &Job,
    mut snapshots: Vec<(Millis, SnapshotId)>,
    at: Option<Millis>,
    paths: &Paths<'_>,
    to: &Path,
) -> Result<usize, Error> {
    let first = snapshots
        .first()
        .ok_or_else(|| job.has_no_snapshots())?
        .1
        .clone();
    snapshots.extend(
        log.file_notes(&job.id)?
            .iter()
            .map(|it| (it.at, it.snapshot().clone())),
    );
    let latest = snapshots
        .into_iter()
        .filter(|(taken, _)| Some(*taken) <= at)
        .max_by_key(|(taken, _)| *taken);
    write_copy(
        &mut Contents::open(log.dir())?,
        &latest.map_or(first, |(_, id)| id),
        &job.target,
        paths,
        to,
    )
}
