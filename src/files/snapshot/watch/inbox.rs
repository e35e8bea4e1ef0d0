//! Receives the system's reports on the watcher's thread, keeps those that concern a snapshot, and
//! tells which of them are saves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use notify::event::ModifyKind;
use notify::{Event, EventKind};

use super::restless::Restless;
use crate::files::path::DRAFTS;
use crate::files::snapshot::ignore::{Rules, decides_rules};
use crate::files::snapshot::part::can_wait;
use crate::files::{TreePath, TreePathBuf};
use crate::trace::OrTrace;

/// Past this many paths a whole walk is no slower, and needs no list.
pub(super) const MOST_PATHS: usize = 50_000;

/// What a walk knew of a folder.
#[derive(Clone)]
pub(in crate::files::snapshot) struct Listed {
    pub(in crate::files::snapshot) rules: Arc<Rules>,
    pub(in crate::files::snapshot) is_ignored: bool,
    /// If not, nothing in it is of interest.
    pub(in crate::files::snapshot) is_opened: bool,
}

/// What has come in since a snapshot was last begun.
#[derive(Default)]
pub(super) struct Reports {
    /// Each stands for all that is inside it too.
    pub(super) paths: BTreeSet<TreePathBuf>,
    pub(super) are_incomplete: bool,
    pub(super) have_changed_rules: bool,
    /// Whether `on_save` has been called for them.
    are_announced: bool,
}

pub(super) struct Inbox {
    root: PathBuf,
    on_save: Box<dyn Fn() + Send + Sync>,
    folders: Mutex<BTreeMap<TreePathBuf, Listed>>,
    reports: Mutex<Reports>,
    pub(super) restless: Restless,
}

impl Inbox {
    pub(super) fn new(root: &Path, on_save: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            root: root.to_owned(),
            on_save: Box::new(on_save),
            folders: Mutex::default(),
            reports: Mutex::default(),
            restless: Restless::default(),
        }
    }

    pub(super) fn receive(&self, event: notify::Result<Event>) {
        let event = event.or_trace("receive the Target's changes");
        let Some(event) = event.filter(|event| !event.need_rescan()) else {
            return self.lose_track();
        };
        for path in &event.paths {
            match self.tree_path(path) {
                Some(path) if !path.is_root() => self.receive_path(&path, event.kind),
                _ => self.lose_track(),
            }
        }
    }

    pub(super) fn take(&self) -> Reports {
        mem::take(&mut *self.reports())
    }

    /// The paths that `take` would give.
    pub(super) fn paths(&self) -> BTreeSet<TreePathBuf> {
        self.reports().paths.clone()
    }

    pub(super) fn note(&self, folder: &TreePathBuf, listed: Listed) {
        self.folders().insert(folder.clone(), listed);
    }

    pub(super) fn is_opened(&self, folder: &TreePath) -> bool {
        let folders = self.folders();
        folders.get(folder).is_some_and(|listed| listed.is_opened)
    }

    pub(super) fn retain(&self, is_wanted: impl Fn(&TreePath) -> bool) {
        self.folders().retain(|folder, _| is_wanted(folder));
    }

    /// Both have the same prefix on Windows, even where only one of them could do without.
    fn tree_path(&self, path: &Path) -> Option<TreePathBuf> {
        let names = path.strip_prefix(&self.root).ok()?.iter();
        let path = bstr::join("/", names.map(|name| name.as_encoded_bytes()));
        Some(Bytes::from(path).into())
    }

    fn receive_path(&self, reported: &TreePath, kind: EventKind) {
        let (path, around) = self.outermost_unlisted(reported);
        let is_itself = path == reported;
        if around.as_ref().is_some_and(|folder| !folder.is_opened)
            || path.name() == DRAFTS.as_bytes()
            || (path.name() == b".git" && !is_itself)
        {
            return;
        }

        let file = fs::symlink_metadata(path.under(&self.root)).ok();
        // Windows says this of a folder at each change in it, which has a report of its own.
        let is_modified = is_itself && kind == EventKind::Modify(ModifyKind::Any);
        if is_modified && file.as_ref().is_some_and(Metadata::is_dir) {
            return;
        }

        let mut reports = self.reports();
        reports.have_changed_rules |= decides_rules(path.name());
        if reports.paths.len() < MOST_PATHS {
            reports.paths.insert(path.to_owned());
        } else {
            reports.are_incomplete = true;
        }
        let is_announced = reports.are_announced;
        // Telling a save may need git, for which no snapshot should wait.
        drop(reports);
        if !is_announced
            && !self.restless.contains(path)
            && around.is_none_or(|folder| folder.is_save(path, file.as_ref()))
        {
            self.announce();
        }
    }

    /// `path`, or else the outermost folder around it that no walk has come to, which stands for it.
    /// With it comes the folder that it is in, unless not even the root has been listed yet.
    fn outermost_unlisted<'a>(&self, path: &'a TreePath) -> (&'a TreePath, Option<Listed>) {
        let folders = self.folders();
        let mut around = folders.get(TreePath::ROOT);
        for folder in path.parents().rev() {
            match folders.get(folder) {
                Some(listed) => around = Some(listed),
                None => return (folder, around.cloned()),
            }
        }
        (path, around.cloned())
    }

    /// Anything may have changed, and a save may be among it.
    fn lose_track(&self) {
        self.reports().are_incomplete = true;
        self.announce();
    }

    fn announce(&self) {
        let was_announced = mem::replace(&mut self.reports().are_announced, true);
        if !was_announced {
            (self.on_save)();
        }
    }

    fn folders(&self) -> MutexGuard<'_, BTreeMap<TreePathBuf, Listed>> {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reports(&self) -> MutexGuard<'_, Reports> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listed {
    /// Whether a snapshot of saves would look at `path`, which is in this folder and is now `file`.
    fn is_save(&self, path: &TreePath, file: Option<&Metadata>) -> bool {
        let is_ignored = |is_folder| {
            self.rules.leave_out(path, is_folder, self.is_ignored)
                && !self.rules.tracks_inside(path)
        };
        match file {
            Some(file) if file.is_dir() => !can_wait(path, is_ignored(true), 0),
            Some(file) if file.is_file() || file.is_symlink() => {
                !can_wait(path, is_ignored(false), file.len())
            }
            // No snapshot has a FIFO, a socket or a device.
            Some(_) => false,
            // It is gone, and may have been either.
            None => !can_wait(path, is_ignored(false) || is_ignored(true), 0),
        }
    }
}
