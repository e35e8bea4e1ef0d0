//! A folder in which new files wait, and into which old ones are moved.
//!
//! A file that was saved at the last moment can be in it for an instant, and a kill could leave it
//! there. So before any file is moved, the folder gets a list of the contents that exist elsewhere.
//! Whatever is not on that list is moved out before the folder is removed.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::swap::{move_to_vacant, node_at};
use crate::files::path::{DRAFTS, remove_folder};
use crate::files::{Content, Node, TreePath, TreePathBuf};
use crate::trace::OrTrace;

/// The list of the contents that may be thrown away.
const DISPOSABLE: &str = ".disposable";
/// What the name of a file starts with that was moved out.
const RESCUED: &str = "pi-freebuff-kept";
/// A name in the folder has this many bytes of the file's own at the most, to stay within limits.
const LONGEST_NAME: usize = 128;

/// One folder of drafts. It is in the Target, since a rename can't leave its mount.
pub(super) struct Drafts {
    /// The folder that it is in.
    home: TreePathBuf,
    path: PathBuf,
}

impl Drafts {
    pub(super) fn at(root: &Path, home: &TreePath) -> Self {
        Self {
            home: home.to_owned(),
            path: home.under(root).join(DRAFTS),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    pub(super) fn create(&self) -> io::Result<()> {
        fs::create_dir(&self.path)?;
        // Drafts that a kill leaves behind must never be committed.
        fs::write(self.path.join(".gitignore"), "*\n")
    }

    /// A place for a version of `file`, which `label` tells from all others.
    pub(super) fn slot(&self, label: &str, file: &TreePath) -> PathBuf {
        let name = String::from_utf8_lossy(file.name());
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        self.path.join(format!("{label}-{name}"))
    }

    /// Once the drafts are whole, this must come before any file of the Target is moved in.
    pub(super) fn list_disposable(&self, contents: &[Content]) -> io::Result<()> {
        let list = Vec::from_iter(contents.iter().flat_map(|content| content.hash));
        let unfinished = self.path.join(".unfinished");
        fs::write(&unfinished, list)?;
        fs::rename(unfinished, self.path.join(DISPOSABLE))
    }

    /// Removes the folder, and returns the files that it had to move out first.
    pub(super) fn clear(&self) -> Vec<TreePathBuf> {
        let mut rescued = Vec::new();
        // A folder that stays makes the next `create` fail, and that is reported.
        self.rescue(&mut rescued)
            .and_then(|()| remove_folder(&self.path))
            .or_trace("remove the drafts");
        rescued
    }

    fn rescue(&self, rescued: &mut Vec<TreePathBuf>) -> io::Result<()> {
        let found = self.path.symlink_metadata();
        if !found.is_ok_and(|found| found.is_dir()) {
            return Ok(());
        }
        let list = match fs::read(self.path.join(DISPOSABLE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            list => list?,
        };
        let disposable = BTreeSet::from_iter(list.as_chunks().0);
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') {
                continue;
            }
            let node = node_at(&entry.path()).ok().flatten();
            let content = node.and_then(Node::content);
            if content.is_some_and(|content| disposable.contains(&content.hash)) {
                continue;
            }
            for attempt in 1_u32.. {
                let name = format!("{RESCUED}-{attempt}-{name}");
                if move_to_vacant(&entry.path(), &self.path.with_file_name(&name))? {
                    rescued.push(self.home.join(name.as_bytes()));
                    break;
                }
            }
        }
        Ok(())
    }
}
