//! Finds what stands where a plan would put a file or a folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::files::{Tree, TreePath, TreePathBuf};

/// The Target as it will be once a plan has made its removals.
pub(super) struct Obstacles<'a> {
    root: &'a Path,
    current: &'a Tree,
    removed: BTreeSet<&'a TreePath>,
    /// Where case makes no difference, a file that is about to go may answer to another spelling.
    removed_in_lowercase: BTreeSet<String>,
}

impl<'a> Obstacles<'a> {
    pub(super) fn new(
        root: &'a Path,
        current: &'a Tree,
        removed: impl Iterator<Item = &'a TreePathBuf>,
    ) -> Self {
        let removed: BTreeSet<_> = removed.map(|path| &**path).collect();
        Self {
            root,
            current,
            removed_in_lowercase: removed.iter().copied().map(lowercase).collect(),
            removed,
        }
    }

    /// Whether a file or a link can be written at `path` with no harm to anything else.
    pub(super) fn can_be_file(&self, path: &TreePath) -> bool {
        // The merge has already judged a file that is there.
        if self.current.held(path).is_some() {
            return true;
        }
        let folder = path.parents().next().unwrap_or(TreePath::ROOT);
        self.can_be_folder(folder) && (self.is_behind_removed_link(path) || self.is_vacant(path))
    }

    /// Whether `path` is a folder or can be made one, with no link on the way.
    pub(super) fn can_be_folder(&self, path: &TreePath) -> bool {
        if path.is_root() {
            return true;
        }
        let mut from_outermost = path.parents().rev().chain([path]);
        let first_missing = from_outermost.find(|folder| {
            !fs::symlink_metadata(folder.under(self.root)).is_ok_and(|found| found.is_dir())
        });
        first_missing.is_none_or(|missing| self.is_vacant(missing))
    }

    /// What is behind a link that is about to go is not in the way.
    fn is_behind_removed_link(&self, path: &TreePath) -> bool {
        path.parents()
            .any(|parent| self.removed.contains(parent) && self.current.held(parent).is_some())
    }

    /// Whether nothing will be left at `path`.
    fn is_vacant(&self, path: &TreePath) -> bool {
        if self.current.get(path).is_some() {
            let mut inside = self.current.inside(path).iter();
            return self.removed.contains(path)
                && inside.all(|entry| self.removed.contains(&*entry.path));
        }
        // The disk may have what the snapshot doesn't, such as a socket or another spelling.
        fs::symlink_metadata(path.under(self.root)).is_err()
            || self.removed_in_lowercase.contains(&lowercase(path))
    }
}

fn lowercase(path: &TreePath) -> String {
    path.to_str_lossy().to_lowercase()
}
