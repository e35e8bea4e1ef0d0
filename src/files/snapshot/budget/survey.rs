//! Chooses among ignored folders by how many entries they have. It only lists folders, and gives up
//! on each once that is past the budget, so a huge one costs no more than a large one.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::{is_disposable, is_tool_folder, tool_markers};
use rayon::prelude::*;

use super::memo::{Memo, Width};
use super::{Budget, Choice};
use crate::files::{TreePath, TreePathBuf};

/// How many times the room that they compete for may be spent on counting some folders. Without a
/// bound, a thousand folders that each would fit would all be counted to their ends.
const EFFORT: u64 = 10;

/// Whether a tool can make a folder again, by its name or by a file in it.
pub(crate) fn is_made_by_tool(root: &Path, folder: &TreePath) -> bool {
    has_tools_name(folder) || has_marker(&folder.under(root))
}

pub(in crate::files::snapshot) fn has_tools_name(folder: &TreePath) -> bool {
    is_tool_folder(&folder.name().to_str_lossy())
}

fn has_marker(dir: &Path) -> bool {
    tool_markers().any(|marker| dir.join(marker).symlink_metadata().is_ok())
}

/// Whether a folder's name says that it is likely to be a build's output, logs or a cache.
pub(super) fn is_output(folder: &TreePath) -> bool {
    is_disposable(&folder.to_str_lossy(), true)
}

/// One look at a Target's ignored folders.
pub(in crate::files::snapshot) struct Survey<'a> {
    pub(in crate::files::snapshot) root: &'a Path,
    pub(in crate::files::snapshot) memo: &'a Memo,
}

/// What is held of a folder.
#[derive(Default)]
struct Share {
    entries: u64,
    /// The folders in it that a tool can make again.
    made_by_tools: Vec<TreePathBuf>,
    past_budget: Vec<TreePathBuf>,
}

impl Share {
    fn add(&mut self, inner: Self) {
        self.entries += inner.entries;
        self.made_by_tools.extend(inner.made_by_tools);
        self.past_budget.extend(inner.past_budget);
    }
}

/// There is no share if a folder is left out for its size.
type Shares = Vec<(TreePathBuf, Option<Share>)>;

enum Listing {
    Whole {
        entries: u64,
        subfolders: Vec<TreePathBuf>,
    },
    TooLong,
    MadeByTool,
}

impl Survey<'_> {
    /// Chooses among the Target's outermost ignored `folders`.
    pub(in crate::files::snapshot) fn choose(
        &self,
        mut folders: Vec<TreePathBuf>,
        budget: Budget,
    ) -> Choice {
        // A tool's folder may ignore all that is in it, and not be ignored itself.
        folders.retain(|folder| {
            let mut outwards = [&**folder].into_iter().chain(folder.parents());
            !outwards.any(|folder| is_made_by_tool(self.root, folder))
        });
        let (mut shares, rest) = self.take_smallest(folders, budget.whole.entries);
        shares.extend(self.take_parts(rest, budget.parts.entries));

        let sizes = shares
            .iter()
            .filter_map(|(folder, share)| Some((folder.clone(), share.as_ref()?.entries)));
        let choice = Choice::new(budget, sizes);
        let all = sum(shares);
        let left_out = all.made_by_tools.iter().chain(&all.past_budget);
        Choice {
            left_out: Some(BTreeSet::from_iter(left_out.cloned())),
            past_budget: all.past_budget,
            ..choice
        }
    }

    /// Takes folders whole, the smallest first, while there is `room`. Returns the others too.
    fn take_smallest(
        &self,
        mut folders: Vec<TreePathBuf>,
        mut room: u64,
    ) -> (Shares, Vec<TreePathBuf>) {
        let mut counted = Vec::new();
        let mut most = 0;
        // The small ones drop out, which leaves more effort for each of the large ones.
        while let Some(effort) = (EFFORT * room).checked_div(folders.len() as u64)
            && most < room
            && effort > 2 * most
        {
            most = effort.min(room);
            let count = |folder: TreePathBuf| (self.count(&folder, most), folder);
            let counts: Vec<_> = folders.par_drain(..).map(count).collect();
            for (share, folder) in counts {
                match share {
                    Some(share) => counted.push((folder, share)),
                    None => folders.push(folder),
                }
            }
        }

        counted.sort_by_cached_key(|(folder, share)| {
            (is_output(folder), share.entries, folder.clone())
        });
        let mut taken = Shares::new();
        for (folder, share) in counted {
            match room.checked_sub(share.entries) {
                Some(left) => {
                    room = left;
                    taken.push((folder, Some(share)));
                }
                None => folders.push(folder),
            }
        }
        (taken, folders)
    }

    /// Divides `room` evenly among folders that don't fit whole.
    fn take_parts(&self, folders: Vec<TreePathBuf>, room: u64) -> Shares {
        let each = room.checked_div(folders.len() as u64).unwrap_or(0);
        let take = |folder: TreePathBuf| {
            let share = self.take_part(&folder, each);
            (folder, share)
        };
        folders.into_par_iter().map(take).collect()
    }

    /// Takes a folder's own entries, then its smallest subfolders, and then parts of the others.
    fn take_part(&self, folder: &TreePathBuf, room: u64) -> Option<Share> {
        let mut share = Share::default();
        let subfolders = self.enter(folder, room, &mut share)?;
        let (whole, rest) = self.take_smallest(subfolders, room - share.entries);
        share.add(sum(whole));
        // Halving the room ends the search within a few levels, however deep the folder is.
        share.add(sum(self.take_parts(rest, (room - share.entries) / 2)));
        Some(share)
    }

    /// All of a folder, unless that is more than `most` entries.
    fn count(&self, folder: &TreePathBuf, most: u64) -> Option<Share> {
        let mut share = Share::default();
        let mut pending = vec![folder.clone()];
        while let Some(folder) = pending.pop() {
            pending.extend(self.enter(&folder, most - share.entries, &mut share)?);
        }
        Some(share)
    }

    /// Adds a folder's own entries to `share` if there is `room`, and returns its subfolders.
    fn enter(
        &self,
        folder: &TreePathBuf,
        room: u64,
        share: &mut Share,
    ) -> Option<Vec<TreePathBuf>> {
        match self.list(folder, room) {
            Listing::Whole {
                entries,
                subfolders,
            } => {
                share.entries += entries;
                Some(subfolders)
            }
            Listing::MadeByTool => {
                share.made_by_tools.push(folder.clone());
                Some(Vec::new())
            }
            Listing::TooLong => None,
        }
    }

    /// A folder that can't be listed counts as empty. The walk says what it is.
    fn list(&self, folder: &TreePath, most: u64) -> Listing {
        if has_tools_name(folder) {
            return Listing::MadeByTool;
        }
        let dir = folder.under(self.root);
        let key = self.memo.key(&dir);
        match key.and_then(|key| self.memo.width(key)) {
            Some(Width::Files(entries) | Width::AtLeast(entries)) if entries > most => {
                return Listing::TooLong;
            }
            Some(Width::Files(entries)) => {
                return Listing::Whole {
                    entries,
                    subfolders: Vec::new(),
                };
            }
            _ => {}
        }

        let mut entries = 0;
        let mut subfolders = Vec::new();
        let listed = fs::read_dir(&dir).into_iter().flatten().flatten();
        for entry in listed.take(most as usize + 1) {
            let name = entry.file_name();
            if tool_markers().any(|marker| name == marker) {
                return Listing::MadeByTool;
            }
            entries += 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                subfolders.push(folder.join(name.as_encoded_bytes()));
            }
        }
        if entries > most && has_marker(&dir) {
            return Listing::MadeByTool;
        }

        if let Some(key) = key {
            let is_all_files = entries <= most && subfolders.is_empty();
            let width = if is_all_files {
                Width::Files(entries)
            } else {
                Width::AtLeast(entries)
            };
            self.memo.note(key, width);
        }
        if entries > most {
            return Listing::TooLong;
        }
        Listing::Whole {
            entries,
            subfolders,
        }
    }
}

fn sum(shares: Shares) -> Share {
    let mut all = Share::default();
    for (folder, share) in shares {
        match share {
            Some(share) => all.add(share),
            None => all.past_budget.push(folder),
        }
    }
    all
}
