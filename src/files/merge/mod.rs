//! Decides what an undo or an apply would write, by a merge of three snapshots. It writes nothing.

mod database;
mod endings;
mod file;
mod node;
mod obstacles;
mod spared;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use machine::files::{Direction, SnapshotId};

pub(crate) use self::database::{may_be_database, named_database, side_files};
pub(crate) use self::file::{EarlierAttempts, Fingerprint};
use self::file::{Merge, Resolution, fingerprint};
pub(crate) use self::node::{Merged, merge_nodes};
use self::obstacles::Obstacles;
pub(crate) use self::spared::Spared;
pub use self::text::{MergedText, merge_text};
use super::write::WRITABLE;
use super::{Node, Result, Snapshotter, Transaction, Tree, TreePath, TreePathBuf};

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
#[derive(Clone, Copy)]
pub(super) struct Edit {
    /// What is there when the plan is made.
    pub(super) seen: Option<Node>,
    /// There is none if it is deleted.
    pub(super) wanted: Option<Node>,
    /// Whether it gets the lines of both sides.
    is_merged: bool,
}

impl Edit {
    fn replacement(seen: Option<Node>, wanted: Option<Node>) -> Self {
        Self {
            seen,
            wanted,
            is_merged: false,
        }
    }
}

/// All that one undo or apply would write.
pub(crate) struct Plan {
    /// The files that it is about, as they are now.
    pub(crate) before: SnapshotId,
    /// The changes go from `base` to `wanted`, and are laid on `current`.
    pub(super) base: Arc<Tree>,
    pub(super) wanted: Arc<Tree>,
    pub(super) current: Arc<Tree>,
    pub(super) edits: BTreeMap<TreePathBuf, Edit>,
    /// The databases that change together with their side files.
    databases: BTreeSet<TreePathBuf>,
    /// The root and every folder around a file of the changes, whether or not it has an edit.
    pub(super) folders_with_changes: BTreeSet<TreePathBuf>,
    /// The folders to remove if they are empty, in order.
    pub(super) old_folders: Vec<TreePathBuf>,
    /// The folders to make, or to give other permissions, with their modes.
    pub(super) new_folders: BTreeMap<TreePathBuf, u16>,
    /// The files that are left as they are, because no snapshot could bring them back.
    pub(crate) unprotected: Vec<String>,
    /// The files that are left as they are, because a write could do harm.
    pub(crate) spared: BTreeMap<TreePathBuf, Spared>,
    /// While there are any, it can't be carried out. A text comes with its conflicts marked.
    pub(super) conflicts: BTreeMap<TreePathBuf, Option<Vec<u8>>>,
}

impl Plan {
    /// Takes a snapshot of the paths that `changes` are about, and merges `changes` into it, or their reverse.
    pub(crate) fn new(
        snapshotter: &mut Snapshotter,
        changes: &Changes,
        direction: Direction,
        earlier: &EarlierAttempts,
    ) -> Result<Self> {
        snapshotter.followed = vec![Arc::clone(&changes.first), Arc::clone(&changes.last)];
        // A database and its side files change together, or not at all.
        let databases = (changes.files.iter()).map(|path| named_database(path).unwrap_or(path));
        let sides = Vec::from_iter(databases.clone().flat_map(side_files));
        let others = sides.iter().chain(&changes.folders).map(|path| &**path);
        let now = snapshotter.take_only(databases.chain(others))?;
        let Snapshotter { contents, root, .. } = snapshotter;
        Self::on(&contents.reading()?, root, now, changes, direction, earlier)
    }

    /// The same for a snapshot of `root` that has just been taken.
    pub(super) fn on(
        transaction: &Transaction<'_>,
        root: &Path,
        (before, current): (SnapshotId, Arc<Tree>),
        changes: &Changes,
        direction: Direction,
        earlier: &EarlierAttempts,
    ) -> Result<Self> {
        let (base, wanted) = match direction {
            Direction::Undo => (&changes.last, &changes.first),
            Direction::Apply => (&changes.first, &changes.last),
        };
        let merge = Merge {
            transaction,
            base,
            wanted,
            current: &current,
            origin: &changes.origin,
            direction,
            earlier,
        };

        let folders = changes.files.iter().flat_map(|path| path.parents());
        let folders = BTreeSet::from_iter(folders.chain([TreePath::ROOT]));
        let mut plan = Self {
            before,
            base: Arc::clone(base),
            wanted: Arc::clone(wanted),
            current: Arc::clone(&current),
            edits: BTreeMap::new(),
            databases: BTreeSet::new(),
            folders_with_changes: folders.into_iter().map(TreePath::to_owned).collect(),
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
            plan.add_folder(path);
        }

        plan.find_obstacles(root);
        plan.databases = plan.find_databases(transaction, root)?;
        plan.spare_files_in_use(root);
        plan.spare_mismatched_databases(root);
        Ok(plan)
    }

    fn add_file(&mut self, path: TreePathBuf, resolution: Resolution) {
        let seen = self.current.held(&path);
        match resolution {
            Resolution::Keep => {}
            Resolution::Replace(wanted) => {
                self.edits.insert(path, Edit::replacement(seen, wanted));
            }
            Resolution::Merged(node) => {
                let edit = Edit {
                    seen,
                    wanted: Some(node),
                    is_merged: true,
                };
                self.edits.insert(path, edit);
            }
            Resolution::Unprotected => self.unprotected.push(path.to_string()),
            Resolution::Conflict { marked } => {
                self.conflicts.insert(path, marked);
            }
        }
    }

    fn add_folder(&mut self, path: &TreePath) {
        let mode_in = |tree: &Tree| tree.get(path).and_then(Node::folder_mode);
        let current = mode_in(&self.current);
        // A kill may have left a read-only folder writable.
        let is_as_base = mode_in(&self.base)
            .is_none_or(|base| current == Some(base) || current == Some(base | WRITABLE));
        match mode_in(&self.wanted) {
            None if current.is_some() => self.old_folders.push(path.to_owned()),
            // Permissions that somebody has changed since stay as they are.
            Some(wanted) if current != Some(wanted) && is_as_base => {
                self.new_folders.insert(path.to_owned(), wanted);
            }
            _ => {}
        }
    }

    /// A file that is obstructed is a conflict. A folder in that state is only given up.
    fn find_obstacles(&mut self, root: &Path) {
        let deleted = self.edits.iter().filter(|(_, edit)| edit.wanted.is_none());
        let removed = deleted.map(|(path, _)| path).chain(&self.old_folders);
        let obstacles = Obstacles::new(root, &self.current, removed);
        for path in self.edits.keys() {
            if !obstacles.can_be_file(path) {
                self.conflicts.insert(path.clone(), None);
            }
        }
        self.new_folders
            .retain(|path, _| obstacles.can_be_folder(path));
    }

    /// The edit of `path`, or else one that changes nothing.
    pub(super) fn edit_at(&self, path: &TreePath) -> Edit {
        self.edits.get(path).copied().unwrap_or_else(|| {
            let node = self.current.held(path);
            Edit::replacement(node, node)
        })
    }

    /// The files that it writes or deletes.
    pub(crate) fn paths(&self) -> Vec<String> {
        self.edits.keys().map(|path| path.to_string()).collect()
    }

    /// The files that it merges, each with the hash of its result.
    pub(crate) fn merged(&self) -> Vec<Fingerprint> {
        let merged = self.edits.iter().filter(|(_, edit)| edit.is_merged);
        merged
            .filter_map(|(path, edit)| Some(fingerprint(path, edit.wanted?.content()?)))
            .collect()
    }

    /// The files that can't be merged, in order.
    pub(crate) fn conflicts(&self) -> impl Iterator<Item = &TreePath> {
        self.conflicts.keys().map(|path| &**path)
    }

    /// Plans each conflicting text with both sides between markers, and returns their paths. Any other
    /// conflict is spared.
    pub(crate) fn accept_conflicts(
        &mut self,
        transaction: &Transaction<'_>,
        root: &Path,
    ) -> Vec<String> {
        let mut marked = Vec::new();
        for (path, text) in std::mem::take(&mut self.conflicts) {
            let seen = self.current.held(&path);
            let (Some(text), Some(Node::File { mode, .. })) = (text, seen) else {
                self.spared.insert(path.clone(), Spared::Unmarkable);
                self.leave(&path);
                continue;
            };
            let content = transaction.remember(text);
            self.add_file(
                path.clone(),
                Resolution::Merged(Node::File { content, mode }),
            );
            marked.push(path);
        }
        self.spare_files_in_use(root);
        marked.retain(|path| self.edits.contains_key(path));
        marked.iter().map(|path| path.to_string()).collect()
    }

    pub(crate) fn has_conflicts(&self) -> bool {
        !self.conflicts.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.old_folders.is_empty() && self.new_folders.is_empty()
    }
}
