//! Watches a Target, so that a snapshot need only look at the paths that the system reported.
//!
//! A report says where to look, and never what happened there. Whenever reports may be missing,
//! the next snapshot is a whole one. Those that go missing unnoticed, as on a network drive or for
//! a write through a hard link, only put a change off until then.

mod inbox;
mod restless;
mod system;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::inbox::Inbox;
pub(super) use self::inbox::Listed;
use self::system::Watcher;
use super::budget::Choice;
use super::found::Found;
use super::part::Update;
use super::tree::{Entry, Node, Tree};
use crate::files::{TreePath, TreePathBuf};
use crate::trace::OrTrace;

pub(super) struct Watch {
    root: PathBuf,
    inbox: Arc<Inbox>,
    state: Mutex<State>,
    /// The paths that no snapshot has dealt with since they were reported.
    reported: BTreeSet<TreePathBuf>,
    needs_whole: bool,
}

enum State {
    /// No snapshot has been begun yet, or the Target is gone.
    Waiting,
    Watching(Box<Watcher>),
    /// Watching has failed, as it would again.
    GivenUp,
}

impl Watch {
    pub(super) fn new(root: &Path, on_save: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            root: root.to_owned(),
            inbox: Arc::new(Inbox::new(root, on_save)),
            state: Mutex::new(State::Waiting),
            reported: BTreeSet::new(),
            needs_whole: true,
        }
    }

    /// Takes in the reports so far. Later ones are for the snapshot after this one.
    pub(super) fn begin_snapshot(&mut self) {
        self.catch_up();
        let mut reports = self.inbox.take();
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        match state {
            State::Watching(watcher) if !reports.are_incomplete && watcher.is_in_place() => {
                // Another folder may have taken the place of a reported one, and needs a new watch.
                self.inbox.retain(|folder| !covers(&reports.paths, folder));
                watcher.retain(|folder| self.inbox.is_opened(folder));
                self.needs_whole |= reports.have_changed_rules;
            }
            // There is no telling which watches are still on the folders that they were put on.
            State::Watching(_) | State::Waiting => {
                let started = Watcher::start(&self.root, &self.inbox);
                *state = match started.or_trace("watch the Target") {
                    Some(watcher) => State::Watching(Box::new(watcher)),
                    None if self.root.exists() => State::GivenUp,
                    None => State::Waiting,
                };
                self.needs_whole = true;
            }
            State::GivenUp => {}
        }
        self.reported.append(&mut reports.paths);
    }

    pub(super) fn reported(&self) -> &BTreeSet<TreePathBuf> {
        &self.reported
    }

    /// Whether the reported paths are all that has changed since the last snapshot.
    pub(super) fn is_enough(&self) -> bool {
        !self.needs_whole && matches!(*self.state(), State::Watching(_))
    }

    /// A walk calls this before it lists `folders`, so that a change is either listed or reported.
    /// With each comes whether it can have saves.
    pub(super) fn add<'a>(&self, folders: impl Iterator<Item = (&'a TreePath, bool)>) {
        let mut state = self.state();
        if let State::Watching(watcher) = &mut *state
            && watcher.add(folders).or_trace("watch a folder").is_none()
        {
            // The limit on watches is shared with the user's other programs, which need some too.
            *state = State::GivenUp;
        }
    }

    /// A walk calls this for each folder that it comes to.
    pub(super) fn note(&self, folder: &TreePathBuf, listed: Listed) {
        self.inbox.note(folder, listed);
    }

    /// Those of `changed` that no report has named, nor a folder around them.
    pub(super) fn unreported(&self, changed: Vec<&TreePath>) -> Vec<TreePathBuf> {
        // The snapshot may have seen changes that were made after it began.
        self.catch_up();
        let late = self.inbox.paths();
        let is_named = |path: &TreePath| covers(&self.reported, path) || covers(&late, path);
        let unreported = changed.into_iter().filter(|path| !is_named(path));
        unreported.map(TreePath::to_owned).collect()
    }

    /// Whether a file has changed so often that its changes are no saves.
    pub(super) fn is_restless(&self, path: &TreePath) -> bool {
        self.inbox.restless.contains(path)
    }

    /// Counts the files that were `read` in each chosen ignored folder towards its restlessness.
    pub(super) fn add_versions(&self, read: &[Entry], previous: &Tree, choice: &Choice) {
        for Entry { path, node, .. } in read {
            if let Some(folder) = choice.around(path)
                && let Some(content) = node.content()
                && previous.content(path) != Some(content)
            {
                self.inbox.restless.add_version(folder, content.size);
            }
        }
    }

    /// Takes the writes in restless ignored folders out of `update`, apart from the sorted paths
    /// `wanted`. The next whole snapshot finds them, as it finds those with no report.
    pub(super) fn leave_restless_folders(
        &self,
        update: &mut Update,
        choice: &Choice,
        wanted: &[TreePathBuf],
    ) {
        update.retain(|path, found| {
            let is_written = |found: &Found| found.is_budgeted && found.is_to_read();
            !(found.as_ref().is_some_and(is_written)
                && choice
                    .around(path)
                    .is_some_and(|folder| self.is_restless(folder))
                && wanted.binary_search(path).is_err())
        });
    }

    /// A snapshot has dealt with the reported paths, apart from those that it `left`.
    pub(super) fn end_part(&mut self, tree: &Tree, left: BTreeSet<TreePathBuf>) {
        for path in self.reported.difference(&left) {
            if let Some(content) = tree.content(path) {
                self.inbox.restless.add_version(path, content.size);
            }
        }
        self.reported = left;
    }

    /// A whole snapshot has found `tree`.
    pub(super) fn end_whole(&mut self, tree: &Tree) {
        self.reported.clear();
        self.needs_whole = false;
        self.inbox.restless.clear();

        // Folders that are ignored by now would go on reporting.
        let is_there = |folder: &TreePath| tree.get(folder).is_some_and(Node::can_hold_entries);
        self.inbox
            .retain(|folder| folder.is_root() || is_there(folder));
        if let State::Watching(watcher) = &mut *self.state() {
            watcher.retain(|folder| self.inbox.is_opened(folder));
        }
    }

    /// Stops watching for good.
    pub(super) fn give_up(&self) {
        *self.state() = State::GivenUp;
    }

    fn catch_up(&self) {
        if let State::Watching(watcher) = &mut *self.state() {
            watcher.catch_up();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether `path` is one of those `reported`, or inside one.
fn covers(reported: &BTreeSet<TreePathBuf>, path: &TreePath) -> bool {
    reported.contains(path) || path.parents().any(|folder| reported.contains(folder))
}
