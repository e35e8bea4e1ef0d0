//! One file in a diff, or in a step.

use std::fmt;

use machine::files::{Author, Change, ChangeKind};

use crate::files::{
    Candidates, Error, FilePatch, Node, Transaction, TreePath, TreePathBuf, Unpaired, lines,
};
use crate::jobs::measure::describe;
use crate::jobs::record::{Record, Version};
use crate::jobs::sides::Sides;

/// How a file has changed.
pub(crate) struct FileDiff {
    /// For a renamed file, this is the adding of its new path.
    pub(crate) change: Change,
    /// Whether it has edits from commands' time, which may be the user's.
    pub(super) is_doubtful: bool,
    /// Whether one of the agent's file tools was given it.
    pub(super) is_written_by_tool: bool,
    pub(super) path: TreePathBuf,
    /// There are none if its text is not shown.
    pub(super) sides: Option<Sides>,
    origin: Option<Box<Origin>>,
}

/// What a renamed file was before.
struct Origin {
    deleted: FileDiff,
    similarity: u8,
    /// How many lines were added and removed besides.
    lines: Option<(u32, u32)>,
}

impl FileDiff {
    /// `counted` is the same change as the job's work has it, which saves reading the file.
    pub(super) fn new(
        transaction: &Transaction<'_>,
        record: &Record,
        path: &TreePath,
        sides: Sides,
        by: Author,
        counted: Option<&Change>,
    ) -> Result<Self, Error> {
        let edit = Version {
            snapshot: record.history().last_snapshot(),
            before: sides.without,
            after: sides.with,
        };
        let change = match counted {
            Some(counted) => counted.clone(),
            None => describe(transaction, record, path, edit, by)?,
        };
        Ok(Self {
            sides: (!change.private).then_some(sides),
            is_written_by_tool: record.history().has_calls(&change.path),
            path: path.to_owned(),
            ..Self::listed(change)
        })
    }

    /// One whose text is not shown.
    pub(super) fn listed(change: Change) -> Self {
        Self {
            path: TreePath::new(&change.path).to_owned(),
            change,
            is_doubtful: false,
            is_written_by_tool: false,
            sides: None,
            origin: None,
        }
    }

    pub(crate) fn renamed_from(&self) -> Option<&str> {
        Some(&self.origin.as_ref()?.deleted.change.path)
    }

    /// How many lines were added and removed, if it is text that may be shown.
    pub(crate) fn lines(&self) -> Option<(u32, u32)> {
        match &self.origin {
            Some(origin) => origin.lines,
            None => self.change.lines,
        }
    }

    /// Its change as results have it, in which a rename is a deleted file and an added one.
    pub(super) fn changes(&self) -> impl Iterator<Item = &Change> {
        let deleted = self.origin.iter().map(|origin| &origin.deleted.change);
        deleted.chain([&self.change])
    }

    /// There is none if its text is not shown.
    pub(crate) fn patch(&self) -> Option<FilePatch<'_>> {
        let sides = self.sides?;
        let origin = self.origin.as_deref();
        Some(FilePatch {
            path: &self.path,
            renamed_from: origin.map(|origin| (&*origin.deleted.path, origin.similarity)),
            before: origin.map_or(sides.without, |origin| origin.deleted.before()),
            after: sides.with,
        })
    }

    fn before(&self) -> Option<Node> {
        self.sides?.without
    }

    fn after(&self) -> Option<Node> {
        self.sides?.with
    }
}

/// Its line in a list.
impl fmt::Display for FileDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(old_path) = self.renamed_from() else {
            return self.change.fmt(f);
        };
        let Change { path, by, .. } = &self.change;
        write!(f, "renamed {old_path} to {path}")?;
        if let Some((added, removed)) = self.lines() {
            write!(f, " (+{added} -{removed})")?;
        }
        f.write_str(by.remark())
    }
}

/// Joins each added file with the deleted one that it was made from. `files` are in the order of their
/// paths.
pub(super) fn with_renames(
    transaction: &Transaction<'_>,
    files: Vec<FileDiff>,
) -> Result<Vec<FileDiff>, Error> {
    let mut candidates = Candidates::default();
    for (index, file) in files.iter().enumerate() {
        let has_same_path = |other: usize| files.get(other).is_some_and(|o| o.path == file.path);
        // The patches of one file build on each other, and the user's rename is not the agent's.
        if has_same_path(index.wrapping_sub(1))
            || has_same_path(index + 1)
            || file.change.by == Author::Other
        {
            continue;
        }
        let (list, node) = match file.change.change {
            ChangeKind::Deleted => (&mut candidates.deleted, file.before()),
            ChangeKind::Added => (&mut candidates.added, file.after()),
            ChangeKind::Modified => continue,
        };
        // git can't apply the move of a link into a folder that has taken its name.
        if let Some(Node::File { content, .. }) = node {
            let path = &file.path;
            list.push(Unpaired {
                index,
                path,
                content,
            });
        }
    }
    let renames = candidates.renames(transaction)?;

    let mut files = Vec::from_iter(files.into_iter().map(Some));
    for rename in renames {
        if let Some(deleted) = files[rename.deleted].take()
            && let Some(added) = &mut files[rename.added]
        {
            let [old, new] = [deleted.before(), added.after()].map(|node| node?.content());
            let lines = match old == new {
                true => Some((0, 0)),
                false => lines::count(transaction, old, new)?,
            };
            added.is_doubtful |= deleted.is_doubtful;
            added.origin = Some(Box::new(Origin {
                deleted,
                similarity: rename.similarity,
                lines,
            }));
        }
    }
    Ok(files.into_iter().flatten().collect())
}
