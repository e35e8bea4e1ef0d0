//! The system's watches on a Target.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{
    Config, ErrorKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, WatchPathConfig,
    Watcher as _,
};
use same_file::Handle;

use super::inbox::Inbox;
use crate::files::{TreePath, TreePathBuf};

/// Linux has a watch for each folder, so the skipped ones can go without. Elsewhere one watch
/// covers the Target: on Windows, an open folder stops the user from renaming those around it.
const IS_BY_FOLDER: bool = cfg!(target_os = "linux");

/// How many ignored folders get a watch. The limit on watches can be as low as 8,192, and the user's
/// editor needs its share. A walk comes to the outer ones first.
pub(super) const MOST_IGNORED: usize = 1000;

pub(super) struct Watcher {
    system: RecommendedWatcher,
    root: PathBuf,
    /// The folder that was at `root` when watching began.
    root_folder: Handle,
    /// The other folders that have a watch of their own.
    folders: BTreeSet<TreePathBuf>,
    /// Those of them that have only ignored files.
    ignored: BTreeSet<TreePathBuf>,
}

impl Watcher {
    pub(super) fn start(root: &Path, inbox: &Arc<Inbox>) -> notify::Result<Self> {
        let inbox = Arc::clone(inbox);
        // Reading a file is not among these, so a snapshot causes no report.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = Self {
            root_folder: Handle::from_path(root)?,
            system: RecommendedWatcher::new(move |event| inbox.receive(event), config)?,
            root: root.to_owned(),
            folders: BTreeSet::new(),
            ignored: BTreeSet::new(),
        };
        watcher.watch_root()?;
        Ok(watcher)
    }

    /// A watch moves with its folder, and nothing is reported when one around that is renamed.
    pub(super) fn is_in_place(&self) -> bool {
        Handle::from_path(&self.root).is_ok_and(|folder| folder == self.root_folder)
    }

    /// Waits until the inbox has all that Linux has reported. Other systems offer no way to.
    pub(super) fn catch_up(&mut self) {
        if IS_BY_FOLDER {
            // `notify` empties the system's queue before it adds a watch, even one that it has. If
            // this fails then the Target is gone, which `is_in_place` tells.
            let _ = self.watch_root();
        }
    }

    /// Makes sure that changes in `folders` are reported, at least in those that can have saves.
    pub(super) fn add<'a>(
        &mut self,
        folders: impl Iterator<Item = (&'a TreePath, bool)>,
    ) -> notify::Result<()> {
        if !IS_BY_FOLDER {
            return Ok(());
        }
        let config =
            WatchPathConfig::new(RecursiveMode::NonRecursive).with_dereference_symlinks(false);
        let mut watches = Vec::new();
        for (folder, can_have_saves) in folders {
            if (can_have_saves || self.ignored.len() < MOST_IGNORED)
                && !folder.is_root()
                && self.folders.insert(folder.to_owned())
            {
                self.ignored
                    .extend((!can_have_saves).then(|| folder.to_owned()));
                watches.push(PathOp::Watch(folder.under(&self.root), config.clone()));
            }
        }
        while !watches.is_empty() {
            match self.system.update_paths(watches) {
                Ok(()) => break,
                Err(failed) if is_unlistable(&failed.source) => watches = failed.remaining,
                Err(failed) => return Err(failed.source),
            }
        }
        Ok(())
    }

    pub(super) fn retain(&mut self, is_wanted: impl Fn(&TreePath) -> bool) {
        for folder in self.folders.extract_if(.., |folder| !is_wanted(folder)) {
            self.ignored.remove(&folder);
            // This fails if the watch has ended with its folder.
            let _ = self.system.unwatch(&folder.under(&self.root));
        }
    }

    fn watch_root(&mut self) -> notify::Result<()> {
        let mode = if IS_BY_FOLDER {
            RecursiveMode::NonRecursive
        } else {
            RecursiveMode::Recursive
        };
        self.system.watch(&self.root, mode)
    }
}

/// Whether the fault is with a folder's path, and so keeps a walk out of it too. The folder around
/// it reports when that changes. The limit on watches is an error of another kind.
fn is_unlistable(error: &notify::Error) -> bool {
    match &error.kind {
        ErrorKind::PathNotFound => true,
        ErrorKind::Io(cause) => cause.kind() != io::ErrorKind::OutOfMemory,
        _ => false,
    }
}
