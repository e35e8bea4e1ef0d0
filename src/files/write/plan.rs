//! Checks a plan against the Target, and carries it out.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;

use super::drafts::Drafts;
use super::folders::{Unlocked, is_folder};
use super::writer::{Writer, partly_written};
use crate::files::{Contents, Error, Node, Plan, Result, TreePath, TreePathBuf};
use crate::system::platform;
use crate::trace::OrTrace;

impl Plan {
    /// Fails where [`Self::write`] would before it has written anything.
    pub(crate) fn check(&self, contents: &mut Contents, root: &Path) -> Result<()> {
        if self.has_conflicts() {
            let paths = self.conflicts().map(TreePath::to_string).collect();
            return Err(Error::Conflict { paths });
        }
        if let Some((path, source)) = self.refusals(root).next() {
            let path = path.to_string();
            return Err(Error::NotReplaceable { path, source });
        }
        let transaction = contents.reading()?;
        let wanted = self.edits.values().filter_map(|edit| edit.wanted);
        // Reading it shows that every piece is there and intact.
        wanted
            .filter_map(Node::content)
            .try_for_each(|content| transaction.stream(content, |_| Ok(())))
    }

    /// The files that make [`Self::check`] fail because the system won't let them be changed.
    pub(crate) fn unreplaceable(&self, root: &Path) -> Vec<TreePathBuf> {
        let refusals = self.refusals(root);
        refusals.map(|(path, _)| path.clone()).collect()
    }

    fn refusals(&self, root: &Path) -> impl Iterator<Item = (&TreePathBuf, io::Error)> {
        self.edits.keys().filter_map(move |path| {
            let refusal = platform::check_replaceable(&path.under(root)).err()?;
            (!self.unlocks(root, self.folder_around(path))).then_some((path, refusal))
        })
    }

    /// The nearest of the folders around `path` that is there now.
    fn folder_around<'a>(&self, path: &'a TreePath) -> &'a TreePath {
        let is_there = |folder: &&TreePath| {
            let node = self.current.get(folder);
            matches!(node, Some(Node::Folder { .. } | Node::SkippedFolder))
        };
        path.parents().find(is_there).unwrap_or(TreePath::ROOT)
    }

    /// Whether `folder` is read-only, and is to be made writable for a while. One that somebody
    /// has made read-only since the changes is meant to stay untouched.
    fn unlocks(&self, root: &Path, folder: &TreePath) -> bool {
        let snapshots = [&self.base, &self.wanted].map(|tree| tree.get(folder));
        snapshots.contains(&self.current.get(folder))
            && platform::is_locked_by_mode(&folder.under(root))
            && is_folder(root, folder)
    }

    /// Writes the texts with their conflicts marked into a copy, and returns the paths of those
    /// that are there now.
    pub(crate) fn mark_conflicts(&self, copy: &Path) -> Vec<String> {
        let marked = self.conflicts.iter().filter_map(|(path, marked)| {
            // One that can't be marked is still a conflict, and is reported as one.
            fs::write(path.under(copy), marked.as_ref()?).or_trace("mark a conflict")?;
            Some(path.to_string())
        });
        marked.collect()
    }

    /// Carries the plan out, and returns the files that it kept because they changed after it read
    /// them. After a failure or a kill, a new plan finishes the work.
    pub(crate) fn write(&self, contents: &mut Contents, root: &Path) -> Result<Vec<TreePathBuf>> {
        let mut kept = self.clear_leftovers(root);
        if self.is_empty() {
            return Ok(kept);
        }

        let writer = Writer::new(self, root);
        let unlocked = self.unlock(root, writer.homes()).map_err(Error::Draft)?;
        kept.extend(writer.run(&contents.reading()?)?);
        drop(unlocked);

        // Modes come last, and from the inside out, since one may forbid writing in its folder.
        for (path, &mode) in self.new_folders.iter().rev() {
            if is_folder(root, path) {
                platform::set_mode(&path.under(root), mode).map_err(partly_written(path))?;
            }
        }
        kept.sort();
        Ok(kept)
    }

    /// Removes the drafts that a killed run has left, and returns the files that it rescued.
    fn clear_leftovers(&self, root: &Path) -> Vec<TreePathBuf> {
        let homes = self.folders_with_changes.iter();
        let leftovers = homes.filter_map(|home| {
            let drafts = Drafts::at(root, home);
            (drafts.exists() && is_folder(root, home)).then_some(drafts)
        });
        leftovers.flat_map(|drafts| drafts.clear()).collect()
    }

    /// Unlocks the folders in which it adds or removes a name. Those of its drafts are in `homes`.
    fn unlock<'a, 'root>(
        &'a self,
        root: &'root Path,
        homes: impl Iterator<Item = &'a TreePath>,
    ) -> io::Result<Unlocked<'root>> {
        let folders = self.old_folders.iter().chain(self.new_folders.keys());
        let changed = self.edits.keys().chain(folders);
        let around = changed.map(|path| self.folder_around(path));
        let mut unlocked = Unlocked::new(root);
        for folder in BTreeSet::from_iter(around.chain(homes)) {
            if self.unlocks(root, folder) {
                unlocked.add(folder)?;
            }
        }
        Ok(unlocked)
    }
}
