//! The Target's folders, as a plan is carried out in them. No link is taken for a folder.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::files::{TreePath, TreePathBuf};
use crate::system::platform;
use crate::trace::OrTrace;

/// The owner's right to write.
pub(in crate::files) const WRITABLE: u16 = 0o200;

/// Whether `folder` is one, with no link on the way.
pub(super) fn is_folder(root: &Path, folder: &TreePath) -> bool {
    way_to(folder).all(|step| is_plain_folder(&step.under(root)))
}

/// Makes `folder` and those on the way to it. Says whether nothing else was in their place.
pub(super) fn make_folder(root: &Path, folder: &TreePath) -> io::Result<bool> {
    for step in way_to(folder).map(|step| step.under(root)) {
        if is_plain_folder(&step) {
            continue;
        }
        match fs::create_dir(&step) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            made => made?,
        }
    }
    Ok(true)
}

/// The folders from the outermost to `folder` itself, without the root.
fn way_to(folder: &TreePath) -> impl Iterator<Item = &TreePath> {
    let steps = folder.parents().rev().chain([folder]);
    steps.filter(|step| !step.is_root())
}

fn is_plain_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Read-only folders, which are writable until this is dropped.
pub(super) struct Unlocked<'a> {
    root: &'a Path,
    modes: BTreeMap<TreePathBuf, u16>,
}

impl<'a> Unlocked<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self {
            root,
            modes: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, folder: &TreePath) -> io::Result<()> {
        let place = folder.under(self.root);
        let mode = platform::mode(&place.metadata()?);
        platform::set_mode(&place, mode | WRITABLE)?;
        self.modes.insert(folder.to_owned(), mode);
        Ok(())
    }
}

impl Drop for Unlocked<'_> {
    fn drop(&mut self) {
        for (folder, &mode) in &self.modes {
            if is_folder(self.root, folder) {
                platform::set_mode(&folder.under(self.root), mode)
                    .or_trace("make a folder read-only again");
            }
        }
    }
}
