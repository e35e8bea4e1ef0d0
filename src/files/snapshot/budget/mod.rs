//! Which ignored folders a snapshot holds. They can be a person's only copy of something, or
//! millions of files, so they have a budget of their own, and never make a Target too large.
//!
//! A job's first snapshot chooses, and all later ones keep to its choice:
//!
//! | What is decided | In the first snapshot | In a later one |
//! |---|---|---|
//! | The folders that are entered | `survey.rs`, by their number of entries | The same, and new ones inside them |
//! | The files that are read | `bytes.rs`, by their sizes | The same, and new ones while there is room |

mod bytes;
mod memo;
mod survey;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) use self::memo::Memo;
pub(crate) use self::memo::PastBudget;
pub(crate) use self::survey::is_made_by_tool;
pub(super) use self::survey::{Survey, has_tools_name};
use super::tree::{Entry, Node, Tree};
use crate::files::{TreePath, TreePathBuf};

/// So many files and folders, with so many bytes.
#[derive(Clone, Copy, Default)]
pub(in crate::files) struct Size {
    pub(in crate::files) entries: u64,
    pub(in crate::files) bytes: u64,
}

impl Size {
    /// Only the bytes that are held count.
    pub(super) fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut size = Self::default();
        for entry in entries {
            size.entries += 1;
            size.bytes += entry.node.content().map_or(0, |content| content.size);
        }
        size
    }
}

/// How much of its ignored folders a snapshot holds.
#[derive(Clone, Copy)]
pub(in crate::files) struct Budget {
    /// For the folders that are held whole.
    pub(in crate::files) whole: Size,
    /// For the small parts of the others.
    pub(in crate::files) parts: Size,
    /// For what is added to them after a job's first snapshot.
    pub(in crate::files) growth: Size,
    /// The most of one folder with a name such as `dist`, all of which each build may replace.
    pub(in crate::files) output_bytes: u64,
}

impl Budget {
    /// Every Task looks at each entry's times thrice, and a project's first Task stores each byte.
    /// With all of this used, that takes some 0.1 s and 2 s.
    pub(in crate::files) const DEFAULT: Self = Self {
        whole: Size {
            entries: 20_000,
            bytes: 256 << 20,
        },
        parts: Size {
            entries: 5_000,
            bytes: 64 << 20,
        },
        growth: Size {
            entries: 5_000,
            bytes: 64 << 20,
        },
        output_bytes: 16 << 20,
    };
}

/// The outermost ignored folders that one snapshot goes into.
pub(super) struct Choice {
    budget: Budget,
    folders: BTreeMap<TreePathBuf, Chosen>,
    /// The folders inside them that a survey has left out. There are none in a later snapshot,
    /// which goes by the first.
    left_out: Option<BTreeSet<TreePathBuf>>,
    /// The outermost folders that it has left out for their size.
    past_budget: Vec<TreePathBuf>,
    /// How many entries a walk may find in the chosen folders, and has found.
    most_entries: u64,
    found_entries: AtomicU64,
}

/// One of those folders.
#[derive(Default)]
pub(super) struct Chosen {
    /// How many entries it had when it was chosen.
    entries: u64,
    found_entries: AtomicU64,
    /// Whether it has grown so much that nothing new in it is covered.
    pub(super) has_outgrown: bool,
}

impl Choice {
    /// The choice that was made for a job's `first` snapshot.
    pub(super) fn of(first: &Tree, budget: Budget) -> Self {
        let size = |folder: &Entry| first.inside(&folder.path).len() as u64;
        let folders = first.held_ignored_folders();
        let sizes = folders.map(|folder| (folder.path.clone(), size(folder)));
        Self::new(budget, sizes)
    }

    fn new(budget: Budget, sizes: impl IntoIterator<Item = (TreePathBuf, u64)>) -> Self {
        let chosen = |entries| Chosen {
            entries,
            ..Chosen::default()
        };
        let folders = sizes.into_iter().map(|(path, size)| (path, chosen(size)));
        let mut choice = Self {
            budget,
            folders: folders.collect(),
            left_out: None,
            past_budget: Vec::new(),
            most_entries: 0,
            found_entries: AtomicU64::default(),
        };
        choice.begin_walk(&BTreeSet::new());
        choice
    }

    /// Starts to count anew, in all folders but those that are `outgrown`.
    pub(super) fn begin_walk(&mut self, outgrown: &BTreeSet<TreePathBuf>) {
        self.most_entries = self.budget.growth.entries;
        self.found_entries = AtomicU64::default();
        for (path, folder) in &mut self.folders {
            folder.found_entries = AtomicU64::default();
            folder.has_outgrown = outgrown.contains(path);
            if !folder.has_outgrown {
                self.most_entries += folder.entries;
            }
        }
    }

    pub(super) fn get(&self, folder: &TreePath) -> Option<&Chosen> {
        self.folders.get(folder)
    }

    /// The chosen folder that `path` is in.
    pub(super) fn around<'a>(&self, path: &'a TreePath) -> Option<&'a TreePath> {
        path.parents()
            .find(|parent| self.folders.contains_key(*parent))
    }

    /// Whether a folder inside a chosen one is left out, if a survey has been there.
    pub(super) fn leaves_out(&self, folder: &TreePath) -> Option<bool> {
        Some(self.left_out.as_ref()?.contains(folder))
    }

    /// Counts the `entries` of a listing in `folder`, and says whether there is room for them.
    pub(super) fn count(&self, folder: &Chosen, entries: u64) -> bool {
        folder.found_entries.fetch_add(entries, Relaxed);
        self.found_entries.fetch_add(entries, Relaxed) + entries <= self.most_entries
    }

    /// If a walk has run out of room: the folders that took more than their share of it.
    pub(super) fn overgrown(&self) -> Vec<TreePathBuf> {
        if self.found_entries.load(Relaxed) <= self.most_entries {
            return Vec::new();
        }
        let growth = |folder: &Chosen| {
            let found = folder.found_entries.load(Relaxed);
            found.saturating_sub(folder.entries)
        };
        let grown = self.folders.iter().filter(|(_, folder)| growth(folder) > 0);
        let share = self.budget.growth.entries / grown.clone().count() as u64;
        let overgrown = grown.filter(|(_, folder)| growth(folder) > share);
        overgrown.map(|(path, _)| path.clone()).collect()
    }

    /// Whether a walk of all that is in `tree` would have room.
    pub(super) fn allows(&self, tree: &Tree) -> bool {
        let counted = self
            .folders
            .iter()
            .filter(|(_, folder)| !folder.has_outgrown);
        let entries: usize = counted.map(|(path, _)| tree.inside(path).len()).sum();
        entries as u64 <= self.most_entries
    }

    /// What `tree` has in the chosen folders.
    pub(super) fn entries_in<'a>(&self, tree: &'a Tree) -> impl Iterator<Item = &'a Entry> {
        self.folders.keys().flat_map(|folder| tree.inside(folder))
    }
}

impl Tree {
    /// The outermost ignored folders that it goes into.
    pub(super) fn held_ignored_folders(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| {
            entry.is_ignored
                && matches!(entry.node, Node::Folder { .. })
                && self.ignored_folder_around(&entry.path).is_none()
        })
    }

    /// The outermost ignored folder that `path` is in.
    pub(crate) fn ignored_folder_around<'a>(&self, path: &'a TreePath) -> Option<&'a TreePath> {
        let is_ignored =
            |folder: &&TreePath| self.entry(folder).is_some_and(|entry| entry.is_ignored);
        path.parents().rev().find(is_ignored)
    }
}
