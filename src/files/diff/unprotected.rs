//! Finds what changed, or vanished, where no snapshot holds it. That goes by file times alone.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use machine::Millis;
use rayon::prelude::*;

use super::crowds;
use crate::files::snapshot::Entry;
use crate::files::{Node, Tree, TreePath, TreePathBuf};
use crate::system::platform;

/// How far a file system's clock may be ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_secs(3);

/// One search. The Target must still be as `last` has it.
pub(crate) struct Search<'a> {
    pub(crate) root: &'a Path,
    pub(crate) first: &'a Tree,
    pub(crate) last: &'a Tree,
    /// When `first` was begun.
    pub(crate) since: SystemTime,
    /// Paths that are known to have been written.
    pub(crate) written: &'a BTreeSet<TreePathBuf>,
    /// How long it may look inside folders, which can hold millions of files. With none, it reads only
    /// their own times.
    pub(crate) patience: Option<Duration>,
}

impl<'a> Search<'a> {
    /// The opaque entries that have changed, in order. An ignored folder stands for many in it.
    pub(crate) fn among(&self, is_wanted: impl Fn(&TreePath) -> bool) -> Vec<&'a Entry> {
        let opaque = |tree: &'a Tree| tree.entries.iter().filter(|entry| entry.node.is_opaque());
        // A new repository has taken nothing away.
        let is_new =
            |entry: &&Entry| entry.node != Node::Repository && self.first.knows(&entry.path);
        let candidates: Vec<_> = opaque(self.first)
            .chain(opaque(self.last).filter(is_new))
            .filter(|entry| !self.is_in_skipped_folder(&entry.path) && is_wanted(&entry.path))
            .collect();

        let begun = Instant::now();
        let mut changed: Vec<_> = candidates
            .into_par_iter()
            .filter(|entry| self.has_changed(entry, begun))
            .collect();
        let crowds = crowds(self.first, changed.iter().map(|entry| &*entry.path));
        for entry in &mut changed {
            if let Some(folder) = crowds.get(&*entry.path) {
                let of_folder = self.first.entry(folder).or(self.last.entry(folder));
                *entry = of_folder.unwrap_or(entry);
            }
        }
        changed.sort_by_key(|entry| &entry.path);
        changed.dedup();
        changed
    }

    /// Such a folder is named for all that is in it.
    fn is_in_skipped_folder(&self, path: &TreePath) -> bool {
        path.parents()
            .any(|parent| self.first.get(parent) == Some(Node::SkippedFolder))
    }

    fn has_changed(&self, entry: &Entry, begun: Instant) -> bool {
        let path = &*entry.path;
        let (Some(before), Some(after)) = (self.first.get(path), self.last.get(path)) else {
            return true;
        };
        match entry.node {
            Node::Repository => false,
            Node::UnreadFile { .. } => {
                before.size() != after.size() || is_newer(&path.under(self.root), self.since)
            }
            _ => {
                before != after || self.has_write_inside(path) || self.is_newer_inside(path, begun)
            }
        }
    }

    fn has_write_inside(&self, folder: &TreePath) -> bool {
        let mut written = self.written.iter();
        written.any(|path| path.is_inside(folder) && self.first.held(path).is_none())
    }

    fn is_newer_inside(&self, folder: &TreePath, begun: Instant) -> bool {
        let mut folders = VecDeque::from([folder.to_owned()]);
        while let Some(folder) = folders.pop_front() {
            // A folder's own time shows a file that was added to it or removed.
            let dir = folder.under(self.root);
            if is_newer(&dir, self.since) {
                return true;
            }
            if self
                .patience
                .is_none_or(|patience| begun.elapsed() > patience)
            {
                break;
            }
            // What can't be read shows no change.
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                let Ok(file) = entry.metadata() else { continue };
                let path = folder.join(entry.file_name().as_encoded_bytes());
                if file.is_dir() {
                    folders.push_back(path);
                } else if has_changed_after(&file, self.since) && self.first.held(&path).is_none() {
                    return true;
                }
            }
        }
        false
    }
}

/// A time since the Unix epoch, as file times count it.
pub(crate) fn date(since_epoch: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from(since_epoch)
}

/// Whether what is at `path` has changed after `time`.
pub(crate) fn is_newer(path: &Path, time: SystemTime) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| has_changed_after(&file, time))
}

/// A time in the future was set by somebody, and says nothing.
fn has_changed_after(file: &fs::Metadata, time: SystemTime) -> bool {
    let changed = platform::changed_at(file);
    time < changed && changed < SystemTime::now() + CLOCK_SKEW
}
