//! A job's edits, less those of others, as a list and as a patch.

use std::collections::BTreeMap;
use std::io;

use machine::JobId;
use machine::files::{Author, Change};
use store::{Job, Log};

use super::measure::describe;
use super::piece::Piece;
use super::record::Version;
use super::sides::Sides;
use super::{Chain, PatchStyle, Paths};
use crate::Error;
use crate::files::{self, Contents, TreePath, TreePathBuf, file_patch};
use crate::system::Environment;

/// Those of a job's edits that a caller asked for.
pub(crate) struct Diff {
    contents: Contents,
    changes: Vec<Change>,
    /// What the patch has, in order.
    patches: Vec<(TreePathBuf, Sides)>,
    unshown: Vec<String>,
    left_out: Vec<String>,
    doubtful: Vec<String>,
    /// The jobs whose edits it has, if there are several.
    pub(crate) chain: Vec<JobId>,
    /// The later follow-ups, whose edits it doesn't have.
    pub(crate) follow_ups: Vec<JobId>,
}

/// The job's edits in `paths`, with those of the other jobs in its copy, or in all of its chain. For
/// a job that is still running, these are its edits so far.
pub(crate) fn diff(
    log: &Log,
    job: &Job,
    is_chain: bool,
    paths: &Paths,
    environment: &Environment,
) -> Result<Diff, Error> {
    let mut contents = Contents::open(log.dir())?;
    let chain = Chain::around(log, job, is_chain)?;
    let piece = Piece::read(log, &chain.meant, environment, &mut contents)?;

    let mut counted = BTreeMap::new();
    let mut unheld = BTreeMap::new();
    for member in &piece.members {
        for change in &member.record.work()?.changes {
            let path = TreePath::new(&change.path);
            counted.insert(path, change);
            // No snapshot holds what became of it, so it is only listed.
            if !member.last.knows_if_held_before(path) {
                unheld.insert(path, change);
            }
        }
    }
    let mut known = piece.edited();
    known.extend(unheld.keys());
    let known = Vec::from_iter(known);
    let filter = paths.resolve(job.target(), &known, "the files that the Task changed")?;

    let mut diff = Diff {
        contents,
        changes: Vec::new(),
        patches: Vec::new(),
        unshown: Vec::new(),
        left_out: Vec::new(),
        doubtful: Vec::new(),
        chain: chain.several(),
        follow_ups: chain.later.iter().map(Job::id).collect(),
    };
    for path in known.into_iter().filter(|path| filter.covers(path)) {
        let unheld = unheld.get(path);
        let by = unheld.map_or_else(|| piece.author(path), |change| change.by);
        if by == Author::Other && !filter.names(path) {
            diff.left_out.push(path.to_string());
        } else if let Some(&change) = unheld {
            diff.changes.push(change.clone());
            diff.unshown.push(path.to_string());
        } else {
            diff.add(&piece, path, by, counted.get(path).copied())?;
        }
    }
    Ok(diff)
}

impl Diff {
    /// `counted` is the file's change as the latest job with one has it.
    fn add(
        &mut self,
        piece: &Piece,
        path: &TreePath,
        by: Author,
        counted: Option<&Change>,
    ) -> Result<(), files::Error> {
        let transaction = self.contents.reading()?;
        let members = Vec::from_iter(piece.with_edits(path));
        // What one of them must not show, none may.
        let Some(member) =
            (members.iter().find(|member| member.record.is_private(path))).or(members.first())
        else {
            return Ok(());
        };
        let whole = Sides {
            without: member.record.versions.first.held(path),
            with: member.last.held(path),
        };
        for edit in piece.edits(&transaction, path)? {
            let version = Version {
                snapshot: member.record.history().last_snapshot(),
                before: edit.without,
                after: edit.with,
            };
            let change = match counted {
                Some(counted) if edit == whole && members.len() == 1 => counted.clone(),
                _ => describe(&transaction, &member.record, path, version, by)?,
            };
            if change.private {
                self.unshown.push(change.path.clone());
            } else {
                self.patches.push((path.to_owned(), edit));
            }
            self.changes.push(change);
        }
        self.unshown.dedup();

        let is_shown = (self.patches.last()).is_some_and(|(shown, _)| **shown == *path);
        if is_shown && piece.is_doubtful(path) {
            self.doubtful.push(path.to_string());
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
            let parts = file_patch(&transaction, path, edit.without, edit.with, style)?;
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
