//! Decides what an undo or an apply would write, by a merge of three snapshots. It writes nothing.

mod file;
mod node;
mod obstacles;
mod spared;

use std::collections::BTreeMap;
use std::sync::Arc;

use machine::files::SnapshotId;
use store::Direction;

pub(crate) use self::file::EarlierAttempts;
use self::file::{Fingerprint, Merge, Resolution, fingerprint};
pub(crate) use self::node::{Merged, merge_nodes};
use self::obstacles::Obstacles;
pub(crate) use self::spared::Spared;
use super::{Node, Result, Snapshotter, Tree, TreePath, TreePathBuf};

/// Some of the changes between two snapshots.
pub(crate) struct Changes {
    pub(crate) first: Arc<Tree>,
    pub(crate) last: Arc<Tree>,
    /// A file that is still as this has it is replaced, with no merge.
    pub(crate) origin: Arc<Tree>,
    /// The files and links, in order.
    pub(crate) files: Vec<TreePathBuf>,
    /// The folders, in order.
    pub(crate) folders: Vec<TreePathBuf>,
}

/// What is to become of one file or link.
pub(super) struct Edit {
    pub(super) path: TreePathBuf,
    /// There is none if it is deleted.
    pub(super) wanted: Option<Node>,
    /// Whether it gets the lines of both sides.
    is_merged: bool,
}

/// All that one undo or apply would write.
pub(crate) struct Plan {
    /// The files as they are now.
    pub(crate) before: SnapshotId,
    /// In order.
    pub(super) edits: Vec<Edit>,
    /// The folders to remove if they are empty, in order.
    pub(super) old_folders: Vec<TreePathBuf>,
    /// The folders to make, or to give other permissions, with their modes.
    pub(super) new_folders: BTreeMap<TreePathBuf, u16>,
    /// The files that are left as they are, because no snapshot could bring them back.
    pub(crate) unprotected: Vec<String>,
    /// The files that are left as they are, because a write could do harm.
    #[allow(dead_code)]
    pub(crate) spared: BTreeMap<TreePathBuf, Spared>,
    /// While there are any, it can't be carried out. A text comes with its conflicts marked.
    pub(super) conflicts: BTreeMap<TreePathBuf, Option<Vec<u8>>>,
}

impl Plan {
    /// Takes a snapshot, and merges `changes` into it, or their reverse.
    pub(crate) fn new(
        snapshotter: &mut Snapshotter,
        changes: &Changes,
        direction: Direction,
        earlier: &EarlierAttempts,
    ) -> Result<Self> {
        snapshotter.followed = vec![Arc::clone(&changes.first), Arc::clone(&changes.last)];
        // No stamp is trusted for a file that may be overwritten.
        let before = snapshotter.take_rereading(&changes.files)?;
        let current = snapshotter.tree(&before)?;
        let (base, wanted) = match direction {
            Direction::Undo => (&changes.last, &changes.first),
            Direction::Apply => (&changes.first, &changes.last),
        };
        let merge = Merge {
            transaction: snapshotter.contents.reading()?,
            base,
            wanted,
            current: &current,
            origin: &changes.origin,
            direction,
            earlier,
        };

        let mut plan = Self {
            before,
            edits: Vec::new(),
            old_folders: Vec::new(),
            new_folders: BTreeMap::new(),
            unprotected: Vec::new(),
            spared: BTreeMap::new(),
            conflicts: BTreeMap::new(),
        };
        for path in &changes.files {
            plan.add_file(path.clone(), merge.resolve(path)?);
        }
        for path in &changes.folders {
            plan.add_folder(path, &merge);
        }

        // A file that is obstructed is a conflict. A folder in that state is only given up.
        let deleted = plan.edits.iter().filter(|edit| edit.wanted.is_none());
        let removed = deleted.map(|edit| &edit.path).chain(&plan.old_folders);
        let obstacles = Obstacles::new(&snapshotter.root, &current, removed);
        for edit in &plan.edits {
            if !obstacles.can_be_file(&edit.path) {
                plan.conflicts.insert(edit.path.clone(), None);
            }
        }
        plan.new_folders
            .retain(|path, _| obstacles.can_be_folder(path));
        Ok(plan)
    }

    fn add_file(&mut self, path: TreePathBuf, resolution: Resolution) {
        match resolution {
            Resolution::Keep => {}
            Resolution::Replace(wanted) => self.edits.push(Edit {
                path,
                wanted,
                is_merged: false,
            }),
            Resolution::Merged(node) => self.edits.push(Edit {
                path,
                wanted: Some(node),
                is_merged: true,
            }),
            Resolution::Unprotected => self.unprotected.push(path.to_string()),
            Resolution::Conflict { marked } => {
                self.conflicts.insert(path, marked);
            }
        }
    }

    fn add_folder(&mut self, path: &TreePath, merge: &Merge<'_>) {
        let mode_in = |tree: &Tree| tree.get(path).and_then(Node::folder_mode);
        let base = mode_in(merge.base);
        let current = mode_in(merge.current);
        match mode_in(merge.wanted) {
            None if current.is_some() => self.old_folders.push(path.to_owned()),
            // Permissions that somebody has changed since stay as they are.
            Some(wanted) if current != Some(wanted) && (base.is_none() || base == current) => {
                self.new_folders.insert(path.to_owned(), wanted);
            }
            _ => {}
        }
    }

    /// The files that it writes or deletes.
    pub(crate) fn paths(&self) -> Vec<String> {
        let paths = self.edits.iter().map(|edit| edit.path.to_string());
        paths.collect()
    }

    /// The files that it merges, each with the hash of its result.
    pub(crate) fn merged(&self) -> Vec<Fingerprint> {
        let merged = self.edits.iter().filter(|edit| edit.is_merged);
        merged
            .filter_map(|edit| Some(fingerprint(&edit.path, edit.wanted?.content()?)))
            .collect()
    }

    /// The files that can't be merged, in order.
    pub(crate) fn conflicts(&self) -> impl Iterator<Item = &TreePath> {
        self.conflicts.keys().map(|path| &**path)
    }

    /// Drops the conflict or the write at `path`.
    #[allow(dead_code)]
    pub(crate) fn leave(&mut self, path: &TreePath) {
        self.conflicts.remove(path);
        self.edits.retain(|edit| *edit.path != *path);
    }

    pub(crate) fn has_conflicts(&self) -> bool {
        !self.conflicts.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.old_folders.is_empty() && self.new_folders.is_empty()
    }
}
