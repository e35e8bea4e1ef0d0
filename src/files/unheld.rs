//! Finds what changed, or vanished, where no snapshot holds it. That goes by file times alone.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use bstr::BString;
use machine::files::Work;
use rayon::prelude::*;

use super::tree::{Entry, Node, Tree, locate, parents};
use crate::system::platform;

/// How long the ignored folders may be searched. They can hold millions of files.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Search<'a> {
    pub(super) root: &'a Path,
    pub(super) first: &'a Tree,
    pub(super) last: &'a Tree,
    pub(super) since: SystemTime,
    /// The paths that the agent's own tools wrote.
    pub(super) named: &'a BTreeSet<BString>,
}

impl Search<'_> {
    /// Adds its findings to `work`. Only a `deep` search looks inside folders, as is needed after a command.
    pub(super) fn report(&self, deep: bool, work: &mut Work) {
        let is_unheld = |entry: &&Entry| entry.node.is_closed();
        let is_new =
            |entry: &&Entry| self.first.looked_at(&entry.path) && entry.node != Node::Repository;
        let candidates = self
            .first
            .0
            .iter()
            .filter(is_unheld)
            .chain(self.last.0.iter().filter(is_unheld).filter(is_new));
        let outermost = |entry: &&Entry| {
            parents(&entry.path).all(|parent| self.first.get(parent) != Some(Node::Unseen))
        };
        let candidates: Vec<_> = candidates.filter(outermost).collect();

        let until = deep.then(|| Instant::now() + PATIENCE);
        let mut changed: Vec<_> = candidates
            .into_par_iter()
            .filter(|entry| self.has_changed(entry, until))
            .collect();
        changed.sort_by_key(|entry| &entry.path);
        for entry in changed {
            work.unprotected.push(entry.path.to_string());
            if matches!(entry.node, Node::Unread(_)) && !entry.is_ignored {
                work.changed_files.push(entry.path.to_string());
            }
        }
        work.changed_files.sort();
        work.changed_files.dedup();
    }

    fn has_changed(&self, entry: &Entry, until: Option<Instant>) -> bool {
        let (before, after, path) = (
            self.first.get(&entry.path),
            self.last.get(&entry.path),
            locate(self.root, &entry.path),
        );
        let size = |node: Option<Node>| match node? {
            Node::Unread(size) => Some(size),
            node => node.content().map(|content| content.size),
        };
        match entry.node {
            _ if before.is_none() || after.is_none() => true,
            Node::Repository => false,
            Node::Unread(_) => size(before) != size(after) || is_newer(&path, self.since),
            _ if before != after => true,
            _ => {
                let is_inside = |named: &BString| {
                    self.first.held(named).is_none() && parents(named).any(|it| it == *entry.path)
                };
                self.named.iter().any(is_inside) || self.is_newer_inside(&entry.path, until)
            }
        }
    }

    /// A folder's own time shows a file that was added to it or removed.
    fn is_newer_inside(&self, folder: &[u8], until: Option<Instant>) -> bool {
        let mut folders = VecDeque::from([BString::from(folder)]);
        while let Some(folder) = folders.pop_front() {
            let dir = locate(self.root, &folder);
            if is_newer(&dir, self.since) {
                return true;
            }
            if until.is_none_or(|until| Instant::now() > until) {
                break;
            }
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                let path = BString::new(
                    [&folder[..], b"/", entry.file_name().as_encoded_bytes()].concat(),
                );
                let Ok(file) = entry.metadata() else { continue };
                if file.is_dir() {
                    folders.push_back(path);
                } else if is_after(&file, self.since) && self.first.held(&path).is_none() {
                    return true;
                }
            }
        }
        false
    }
}

/// Whether what is at `path` has changed after `time`.
pub(super) fn is_newer(path: &Path, time: SystemTime) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| is_after(&file, time))
}

/// A time in the future was set by somebody, and says nothing.
fn is_after(file: &fs::Metadata, time: SystemTime) -> bool {
    let changed = platform::changed_at(file);
    changed > time && changed < SystemTime::now() + Duration::from_secs(3)
}
