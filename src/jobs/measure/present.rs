//! Whether a file's exact content is still somewhere in the Target.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use machine::files::is_disposable;

use crate::files::{Content, Node, Tree, TreePath};

/// The Target as a job has left it.
pub(super) struct Present<'a> {
    root: &'a Path,
    first: &'a Tree,
    last: &'a Tree,
    /// The paths that have each content.
    holders: OnceCell<BTreeMap<Content, Vec<&'a TreePath>>>,
    /// The folders that no snapshot holds, and into which the job may have moved a whole folder.
    new_folders: OnceCell<Vec<&'a TreePath>>,
}

impl<'a> Present<'a> {
    pub(super) fn new(root: &'a Path, first: &'a Tree, last: &'a Tree) -> Self {
        Self {
            root,
            first,
            last,
            holders: OnceCell::new(),
            new_folders: OnceCell::new(),
        }
    }

    /// Whether it has the `content` that `path` had.
    pub(super) fn has(&self, path: &TreePath, content: Content) -> bool {
        self.is_held(content) || self.is_out_of_sight(path, content)
    }

    fn is_held(&self, content: Content) -> bool {
        let holders = self.holders.get_or_init(|| {
            let mut holders = BTreeMap::<_, Vec<_>>::new();
            for entry in &self.last.entries {
                if let Some(content) = entry.node.content() {
                    holders.entry(content).or_default().push(&*entry.path);
                }
            }
            holders
        });
        // The copy that an earlier build made goes with the next build.
        let is_old_output = |path: &TreePath| {
            self.first.entry(path).is_some_and(|entry| {
                entry.is_ignored
                    && entry.node.content() == Some(content)
                    && is_disposable(&path.to_str_lossy(), true)
            })
        };
        let mut holders = holders.get(&content).into_iter().flatten();
        holders.any(|path| !is_old_output(path))
    }

    /// A move keeps the end of a file's path, so there are few places to look.
    fn is_out_of_sight(&self, path: &TreePath, content: Content) -> bool {
        let ends = path
            .parents()
            .filter_map(|folder| path.strip_folder(folder));
        let mut places = ends.chain([path]).flat_map(|end| {
            let folders = self.new_folders().iter();
            folders.map(|folder| end.under(&folder.under(self.root)))
        });
        places.any(|place| {
            let file = place.symlink_metadata();
            file.is_ok_and(|file| file.is_file() && file.len() == content.size)
                && fs::read(place).is_ok_and(|bytes| Content::of(&bytes) == content)
        })
    }

    fn new_folders(&self) -> &[&'a TreePath] {
        self.new_folders.get_or_init(|| {
            let entries = self.last.entries.iter();
            let skipped = entries.filter(|entry| entry.node == Node::SkippedFolder);
            let is_new = |path: &&TreePath| {
                self.first.get(path) != Some(Node::SkippedFolder)
                    && !is_disposable(&path.to_str_lossy(), true)
            };
            skipped.map(|entry| &*entry.path).filter(is_new).collect()
        })
    }
}
