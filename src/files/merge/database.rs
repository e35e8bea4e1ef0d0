//! Keeps an SQLite database and its side files together.
//!
//! SQLite plays a `-wal` or a `-journal` into whatever database is beside it. So one from another
//! time destroys rows, and so does a missing one.

use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;

use super::{Edit, Plan, Spared};
use crate::files::{Node, Result, Transaction, TreePath, TreePathBuf, lines};

const SUFFIXES: [&str; 3] = ["-journal", "-shm", "-wal"];

pub(crate) fn side_files(database: &TreePath) -> [TreePathBuf; 3] {
    SUFFIXES.map(|suffix| Bytes::from([database.as_bytes(), suffix.as_bytes()].concat()).into())
}

/// The database that `path` would be a side file of, by its name.
pub(crate) fn named_database(path: &TreePath) -> Option<&TreePath> {
    let strip = |suffix: &&str| path.as_bytes().strip_suffix(suffix.as_bytes());
    SUFFIXES.iter().find_map(strip).map(TreePath::from_bytes)
}

/// An encrypted database has no header to go by, so any file counts that isn't plainly text in each
/// of its `versions`.
pub(crate) fn may_be_database(
    transaction: &Transaction<'_>,
    versions: impl Iterator<Item = Node>,
) -> Result<bool> {
    for node in versions {
        let may_be = match node {
            Node::File { content, .. } => {
                lines::text(transaction, Some(content))?.is_none_or(|text| text.is_empty())
            }
            other => other.is_unread_file(),
        };
        if may_be {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Plan {
    /// Finds the databases among the files that are to change.
    pub(super) fn find_databases(
        &self,
        transaction: &Transaction<'_>,
        root: &Path,
    ) -> Result<BTreeSet<TreePathBuf>> {
        let pending = self.edits.keys().chain(self.conflicts.keys());
        let candidates = pending.map(|path| named_database(path).unwrap_or(path));
        let mut databases = BTreeSet::new();
        for path in BTreeSet::from_iter(candidates) {
            let is_known = |side: &TreePathBuf| {
                self.nodes_at(side).next().is_some() || self.is_unseen(side, root)
            };
            if side_files(path).iter().any(is_known)
                && may_be_database(transaction, self.nodes_at(path))?
            {
                databases.insert(path.to_owned());
            }
        }
        Ok(databases)
    }

    fn nodes_at(&self, path: &TreePath) -> impl Iterator<Item = Node> {
        let trees = [&self.base, &self.wanted, &self.current].into_iter();
        trees.filter_map(|tree| tree.get(path))
    }

    /// Whether the disk has something at `path` that the snapshot of the Target doesn't hold.
    fn is_unseen(&self, path: &TreePath, root: &Path) -> bool {
        self.current.held(path).is_none()
            && !self.current.knows(path)
            && path.under(root).symlink_metadata().is_ok()
    }

    /// Spares each database whose files would not all end as they once were together.
    pub(super) fn spare_mismatched_databases(&mut self, root: &Path) {
        for database in self.databases.clone() {
            let sides = side_files(&database);
            for side in &sides {
                self.resume_side_file(side);
            }
            let is_matched = self.is_changed(&database)
                && self.ends_as_wanted(&database)
                && sides.iter().all(|side| self.side_file_matches(side, root));
            if !is_matched {
                self.spare_database(&database);
            }
        }
    }

    /// Side files go before their database is replaced, so a kill may have left one missing.
    fn resume_side_file(&mut self, side: &TreePath) {
        if self.current.get(side).is_none()
            && !self.edits.contains_key(side)
            && self.conflicts.remove(side).is_some()
        {
            let edit = Edit::replacement(None, self.wanted.held(side));
            self.edits.insert(side.to_owned(), edit);
        }
    }

    fn side_file_matches(&self, side: &TreePath, root: &Path) -> bool {
        // One that the changes leave out may belong to the database as it is now.
        let size = self.current.get(side).and_then(Node::size);
        let is_left_out = !self.is_changed(side) && size.is_some_and(|size| size > 0);
        self.ends_as_wanted(side) && !is_left_out && !self.is_unseen(side, root)
    }

    fn is_changed(&self, path: &TreePath) -> bool {
        self.base.content(path) != self.wanted.content(path)
    }

    fn ends_as_wanted(&self, path: &TreePath) -> bool {
        let end = self.edit_at(path).wanted.and_then(Node::content);
        end == self.wanted.content(path)
            && !self.conflicts.contains_key(path)
            && self.wanted.knows_if_held_before(path)
            && self.current.knows_if_held_before(path)
    }

    /// Leaves all of its files as they are. A conflict of the database itself remains one.
    pub(super) fn spare_database(&mut self, database: &TreePath) {
        self.databases.remove(database);
        let is_written = self.edits.contains_key(database);
        if is_written {
            self.spare(database, Spared::WithoutSideFiles);
        }
        for side in side_files(database) {
            // SQLite removes its side files by itself, so a missing one is not worth a word.
            if self.current.get(&side).is_none() {
                self.leave(&side);
            } else {
                self.spare(&side, Spared::WithoutDatabase);
            }
        }
    }

    /// The database that is to be changed together with `path`, which may be that database.
    pub(in crate::files) fn database_with(&self, path: &TreePath) -> Option<TreePathBuf> {
        let database = named_database(path).unwrap_or(path);
        self.databases.get(database).cloned()
    }

    pub(super) fn database_files(&self) -> impl Iterator<Item = TreePathBuf> {
        let sides = self.databases.iter().flat_map(|path| side_files(path));
        self.databases.iter().cloned().chain(sides)
    }
}
