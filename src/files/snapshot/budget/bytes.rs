//! Chooses which files of the ignored folders are read. Each of the others keeps its entry, so that
//! a change to it can be named.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::survey::is_output;
use super::{Choice, Size};
use crate::files::snapshot::found::{Found, State};
use crate::files::{Node, Tree, TreePath, TreePathBuf, inside};

/// The files of one chosen folder, as their sizes and their places among all that was found.
struct Files {
    is_output: bool,
    /// Smallest first.
    files: Vec<(u64, usize)>,
}

impl Files {
    fn bytes(&self) -> u64 {
        self.files.iter().map(|(size, _)| size).sum()
    }

    /// Each file's place, with the bytes of all files up to it.
    fn running_totals(&self) -> impl Iterator<Item = (u64, usize)> {
        self.files.iter().scan(0, |total, &(size, index)| {
            *total += size;
            Some((*total, index))
        })
    }
}

impl Choice {
    /// For a first snapshot: whole folders, smallest first, and then the others' smallest files.
    pub(in crate::files::snapshot) fn limit_bytes(&self, found: &mut [Found]) {
        let folders = self.folders.keys().map(|folder| files_in(folder, found));
        let mut folders: Vec<_> = folders.collect();
        for folder in folders.iter_mut().filter(|folder| folder.is_output) {
            let totals = folder.running_totals();
            let kept = totals.take_while(|&(total, _)| total <= self.budget.output_bytes);
            for (_, index) in folder.files.split_off(kept.count()) {
                found[index].leave_unread();
            }
        }

        folders.sort_by_cached_key(|folder| (folder.is_output, folder.bytes()));
        let mut room = self.budget.whole.bytes;
        folders.retain(|folder| !take(&mut room, folder.bytes()));

        // In this order each folder gets as many bytes as any other.
        let mut rest: Vec<_> = folders.iter().flat_map(Files::running_totals).collect();
        rest.sort_unstable();
        let mut room = self.budget.parts.bytes;
        for (_, index) in rest {
            if !take(&mut room, found[index].size()) {
                found[index].leave_unread();
            }
        }
    }

    /// For a later one: what the `earlier` ones read, and then the files that have grown the least.
    /// `elsewhere` is how many bytes it holds in the chosen folders besides those `found`.
    pub(in crate::files::snapshot) fn limit_growth<'a>(
        &self,
        found: impl IntoIterator<Item = &'a mut Found>,
        earlier: &[Arc<Tree>],
        elsewhere: u64,
    ) {
        let Some(first) = earlier.first() else {
            return;
        };
        let mut files = Vec::from_iter(found.into_iter().filter(|found| is_to_read(found)));
        let unread = self.entries_in(first);
        let unread = unread.filter(|entry| entry.node.is_unread_file());
        let unread: BTreeSet<_> = unread.map(|entry| &entry.path).collect();
        for file in files.extract_if(.., |file| unread.contains(&file.path)) {
            file.leave_unread();
        }

        let allowed = Size::of(self.entries_in(first)).bytes + self.budget.growth.bytes;
        let mut room = allowed.saturating_sub(elsewhere);
        if files.iter().map(|file| file.size()).sum::<u64>() <= room {
            return;
        }
        let mut grown = Vec::new();
        for file in files {
            let held = earlier.iter().filter_map(|tree| tree.content(&file.path));
            let held = held.map(|content| content.size).max().unwrap_or(0);
            let growth = file.size().saturating_sub(held);
            room = room.saturating_sub(file.size() - growth);
            grown.push((growth, file));
        }
        grown.sort_by_key(|&(growth, _)| growth);
        for (growth, file) in grown {
            if !take(&mut room, growth) {
                file.leave_unread();
            }
        }
    }

    /// For each outermost ignored folder that isn't held whole: the folder with all that is left
    /// out of it for its size.
    pub(in crate::files::snapshot) fn past_budget(&self, found: &[Found]) -> Vec<String> {
        let is_unread = |found: &&Found| {
            found.is_budgeted && matches!(found.state, State::Known(Node::UnreadFile { size: 1.. }))
        };
        let of_files = found.iter().filter(is_unread);
        let of_files = of_files.map(|file| (&file.path, file.path.parent()));
        let of_folders = self.past_budget.iter().map(|folder| (folder, &**folder));
        let outgrown = self
            .folders
            .iter()
            .filter(|(_, folder)| folder.has_outgrown);
        let outgrown = outgrown.map(|(folder, _)| (folder, &**folder));

        let mut names = BTreeMap::<_, &TreePath>::new();
        for (path, folder) in of_files.chain(of_folders).chain(outgrown) {
            let name = names
                .entry(self.around(path).unwrap_or(path))
                .or_insert(folder);
            *name = name.common_folder(folder);
        }
        names.values().map(ToString::to_string).collect()
    }
}

fn files_in(folder: &TreePathBuf, found: &[Found]) -> Files {
    let prefix = folder.as_prefix();
    let start = found.partition_point(|found| found.path.as_bytes() < &prefix[..]);
    let files = inside(found, folder, |found| &found.path)
        .iter()
        .zip(start..);
    let files = files.filter(|(file, _)| is_to_read(file));
    let mut files: Vec<_> = files.map(|(file, index)| (file.size(), index)).collect();
    files.sort_unstable();
    Files {
        is_output: is_output(folder),
        files,
    }
}

fn is_to_read(found: &Found) -> bool {
    found.is_budgeted && found.is_to_read()
}

/// Takes `bytes` from `room`, if it has that many.
fn take(room: &mut u64, bytes: u64) -> bool {
    let fits = bytes <= *room;
    if fits {
        *room -= bytes;
    }
    fits
}
