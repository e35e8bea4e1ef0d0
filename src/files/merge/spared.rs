//! Takes files out of a plan, each with the writes that depend on it.

use std::ops::Bound;
use std::path::Path;

use super::Plan;
use crate::files::{Node, TreePath, TreePathBuf};
use crate::system::platform;

/// Why a file is left as it is, while the rest is done. Its text follows the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(crate) enum Spared {
    #[strum(to_string = "another program has it open for writing")]
    OpenForWriting,
    #[strum(to_string = "it is mounted by itself, and so can't be replaced in one step")]
    Mounted,
    #[strum(to_string = "a database's side file is only changed together with its database")]
    WithoutDatabase,
    #[strum(to_string = "a database is only changed together with all of its side files")]
    WithoutSideFiles,
    #[strum(to_string = "a file that stays is in its way")]
    Obstructed,
    #[strum(to_string = "both sides have changed it, and markers can't show that")]
    Unmarkable,
}

impl Plan {
    /// Drops the conflict or the write at `path`. What can't be written without it is spared.
    pub(crate) fn leave(&mut self, path: &TreePath) {
        self.conflicts.remove(path);
        self.edits.remove(path);
        if let Some(database) = self.database_with(path) {
            self.spare_database(&database);
        }
        self.spare_obstructed_by(path);
    }

    pub(super) fn spare(&mut self, path: &TreePath, why: Spared) {
        if self.is_pending(path) {
            self.spared.insert(path.to_owned(), why);
        }
        self.leave(path);
    }

    /// Whether there is a write or a conflict at `path`.
    pub(super) fn is_pending(&self, path: &TreePath) -> bool {
        self.edits.contains_key(path) || self.conflicts.contains_key(path)
    }

    pub(super) fn spare_files_in_use(&mut self, root: &Path) {
        let open = self.open_for_writing(root);
        // The reasons go first, since one file may take another of these out with it.
        for path in &open {
            if self.is_pending(path) {
                self.spared.insert(path.clone(), Spared::OpenForWriting);
            }
            self.edits.remove(path);
            self.conflicts.remove(path);
        }
        for path in &open {
            self.leave(path);
        }

        let is_mounted = |path: &&TreePathBuf| {
            self.current.held(path).is_some() && platform::is_mount_point(&path.under(root))
        };
        for path in Vec::from_iter(self.edits.keys().filter(is_mounted).cloned()) {
            self.spare(&path, Spared::Mounted);
        }
    }

    /// Those of the files that it is about which some program has open for writing now.
    pub(in crate::files) fn open_for_writing(&self, root: &Path) -> Vec<TreePathBuf> {
        let pending = self.edits.keys().chain(self.conflicts.keys()).cloned();
        let mut paths = Vec::from_iter(pending.chain(self.database_files()));
        paths.retain(|path| self.current.get(path).is_some());
        let places = Vec::from_iter(paths.iter().map(|path| path.under(root)));
        let open = platform::open_for_writing(&places);
        paths.retain(|path| open.contains(&*path.under(root)));
        paths
    }

    /// A file that stays can't become a folder, and the folders around it can't become files.
    pub(crate) fn spare_obstructed_by(&mut self, file: &TreePath) {
        if self.current.get(file).and_then(Node::size).is_none() {
            return;
        }
        let prefix = file.as_prefix();
        let from_prefix = (
            Bound::Included(TreePath::from_bytes(&prefix)),
            Bound::Unbounded,
        );
        let inside = self.edits.range::<TreePath, _>(from_prefix);
        let inside = inside.map(|(path, _)| &**path);
        let inside = inside.take_while(|path| path.is_inside(file));
        let around = file.parents().filter(|path| self.edits.contains_key(*path));
        for path in Vec::from_iter(inside.chain(around).map(TreePath::to_owned)) {
            self.spare(&path, Spared::Obstructed);
        }
        if self.new_folders.remove(file).is_some() {
            self.new_folders.retain(|path, _| !path.is_inside(file));
        }
    }
}
