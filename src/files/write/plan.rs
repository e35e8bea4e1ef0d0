//! Carries out a plan in the Target.
//!
//! Every file is first written whole as a draft, and only then are any put in place, each by one
//! rename. So missing contents or a full disk write nothing, and a kill tears no file.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::create;
use crate::files::path::{DRAFTS, remove_folder};
use crate::files::{Error, Node, Plan, Result, Snapshotter, Transaction, TreePath, TreePathBuf};
use crate::system::platform;
use crate::trace::OrTrace;

impl Plan {
    /// Fails where [`Self::write`] would before it has written anything.
    pub(crate) fn check(&self, snapshotter: &mut Snapshotter) -> Result<()> {
        if self.has_conflicts() {
            let paths = self.conflicts().map(TreePath::to_string).collect();
            return Err(Error::Conflict { paths });
        }
        let transaction = snapshotter.contents.reading()?;
        for edit in &self.edits {
            if let Some(content) = edit.wanted.and_then(Node::content) {
                // Reading it shows that every piece is there and intact.
                transaction.stream(content, |_| Ok(()))?;
            }
            let replaceable = platform::check_replaceable(&edit.path.under(&snapshotter.root));
            replaceable.map_err(|source| Error::NotReplaceable {
                path: edit.path.to_string(),
                source,
            })?;
        }
        Ok(())
    }

    /// The files that make [`Self::check`] fail because the system won't let them be changed.
    #[allow(dead_code)]
    pub(crate) fn unreplaceable(&self, snapshotter: &Snapshotter) -> Vec<TreePathBuf> {
        let paths = self.edits.iter().map(|edit| &edit.path);
        paths
            .filter(|path| platform::check_replaceable(&path.under(&snapshotter.root)).is_err())
            .cloned()
            .collect()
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
    pub(crate) fn write(&self, snapshotter: &mut Snapshotter) -> Result<Vec<TreePathBuf>> {
        let Snapshotter { contents, root, .. } = snapshotter;
        let drafts = Drafts::without_leftovers(root);
        if self.is_empty() {
            return Ok(Vec::new());
        }
        self.write_drafts(&contents.reading()?, &drafts)?;
        self.put_in_place(root, &drafts)?;
        Ok(Vec::new())
    }

    fn write_drafts(&self, transaction: &Transaction<'_>, drafts: &Drafts) -> Result<()> {
        drafts.create().map_err(Error::Draft)?;
        let numbered = self.edits.par_iter().enumerate();
        numbered.try_for_each(|(number, edit)| {
            let Some(node) = edit.wanted else {
                return Ok(());
            };
            create(transaction, &drafts.file(number), node, Error::Draft)
        })
    }

    fn put_in_place(&self, root: &Path, drafts: &Drafts) -> Result<()> {
        let change = |path: &TreePath, action: &dyn Fn(&Path) -> io::Result<()>| {
            action(&path.under(root)).map_err(|source| Error::PartlyWritten {
                path: path.to_string(),
                source,
            })
        };
        // Removals come first, since a file and a folder may be trading places.
        for edit in self.edits.iter().filter(|edit| edit.wanted.is_none()) {
            change(&edit.path, &platform::remove)?;
        }
        for path in self.old_folders.iter().rev() {
            // This fails for one that has other files in it, which is meant to stay.
            let _ = fs::remove_dir(path.under(root));
        }
        for path in self.new_folders.keys() {
            change(path, &|place| fs::create_dir_all(place))?;
        }
        for (number, edit) in self.edits.iter().enumerate() {
            if edit.wanted.is_some() {
                change(&edit.path, &|place| {
                    fs::create_dir_all(place.parent().unwrap_or(root))?;
                    platform::replace(&drafts.file(number), place)
                })?;
            }
        }
        // Modes come last, and from the inside out, since one may forbid writing in its folder.
        for (path, &mode) in self.new_folders.iter().rev() {
            change(path, &|place| platform::set_mode(place, mode))?;
        }
        Ok(())
    }
}

/// The folder of drafts, which goes when this is dropped. It is in the Target, so that a rename
/// never crosses file systems.
struct Drafts(PathBuf);

impl Drafts {
    /// Removes what a killed run has left.
    fn without_leftovers(root: &Path) -> Self {
        let drafts = Self(root.join(DRAFTS));
        drafts.remove();
        drafts
    }

    fn create(&self) -> io::Result<()> {
        // The job may have deleted the Target itself.
        fs::create_dir_all(self.0.parent().unwrap_or(&self.0))?;
        fs::create_dir(&self.0)?;
        // Drafts that a kill leaves behind must never be committed.
        fs::write(self.0.join(".gitignore"), "*\n")
    }

    fn file(&self, number: usize) -> PathBuf {
        self.0.join(number.to_string())
    }

    fn remove(&self) {
        // A folder that stays makes the next `create` fail, and that is reported.
        remove_folder(&self.0).or_trace("remove the drafts");
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        self.remove();
    }
}
