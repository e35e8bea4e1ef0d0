//! The part of a Target that is walked when the rest is known to be as in the previous snapshot.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use machine::files::is_version_control;

use super::budget::{Choice, Size};
use super::focus::Focus;
use super::found::{Found, State};
use super::tree::{Entry, Node, Tree};
use crate::files::{TreePath, TreePathBuf};

/// The size of the longest file that a snapshot of saves reads.
const LONGEST_SAVE: u64 = 1 << 20;

/// Whether a snapshot of saves leaves a path to a later one.
pub(super) fn can_wait(path: &TreePath, is_ignored: bool, size: u64) -> bool {
    let mut names = path.as_bytes().split_str("/");
    let is_versions = |name: &[u8]| name == b".git" || is_version_control(&name.to_str_lossy());
    is_ignored || size > LONGEST_SAVE || names.any(is_versions)
}

pub(super) struct Part<'a> {
    previous: &'a Tree,
    /// These are walked with all that is inside them.
    paths: BTreeSet<&'a TreePath>,
    /// The folders that lead to those.
    parents: BTreeSet<&'a TreePath>,
}

/// What a walk of a part has for the previous snapshot: what is at each path now, if anything.
pub(super) type Update = BTreeMap<TreePathBuf, Option<Found>>;

impl<'a> Part<'a> {
    /// The part that holds the `named` paths, however they are spelled. There is none if that may
    /// be all of the Target.
    pub(super) fn new(
        previous: &'a Tree,
        named: impl Iterator<Item = &'a TreePath>,
    ) -> Option<Self> {
        let mut paths = BTreeSet::new();
        // A name that is new to its folder may be another spelling of one that is there.
        let mut new_names = BTreeMap::<_, BTreeSet<_>>::new();
        for path in named {
            let mut inwards = path.parents().rev().chain([path]);
            match inwards.find(|path| previous.get(path).is_none()) {
                None => paths.insert(path),
                Some(new) if may_be_short(new.name()) => paths.insert(new.parent()),
                Some(new) => {
                    let names = new_names.entry(new.parent()).or_default();
                    names.insert(folded(new.name()));
                    paths.insert(new)
                }
            };
        }
        for (folder, names) in new_names {
            let children = previous.children(folder).map(|entry| &*entry.path);
            paths.extend(children.filter(|child| names.contains(&folded(child.name()))));
        }

        let parents = paths.iter().flat_map(|path| path.parents()).collect();
        (!paths.contains(TreePath::ROOT)).then_some(Self {
            previous,
            paths,
            parents,
        })
    }

    /// Sets what the walk has `found` against what was there.
    pub(super) fn update(&self, found: Vec<Found>) -> Update {
        let is_passed = |found: &Found| match found.state {
            State::Known(node) if node.can_hold_entries() => {
                self.is_passed(&found.path, node, found.is_ignored)
            }
            _ => false,
        };
        let (passed, found): (Vec<_>, Vec<_>) = found.into_iter().partition(is_passed);
        let passed: BTreeSet<_> = passed.iter().map(|found| &*found.path).collect();

        let walked = self.paths.union(&self.parents);
        let replaced = walked
            .filter(|path| !passed.contains(*path))
            .flat_map(|path| {
                let own = self.previous.entry(path);
                own.into_iter().chain(self.previous.inside(path))
            });
        let replaced = replaced.filter(|entry| !passed.contains(&*entry.path));
        let mut update: Update = replaced.map(|entry| (entry.path.clone(), None)).collect();
        update.extend(
            found
                .into_iter()
                .map(|found| (found.path.clone(), Some(found))),
        );
        update
    }

    /// The bytes that the previous snapshot has in the chosen folders, outside `update`.
    pub(super) fn budgeted_bytes_besides(&self, update: &Update, choice: &Choice) -> u64 {
        let replaced = update.keys().filter(|path| choice.around(path).is_some());
        let replaced = Size::of(replaced.filter_map(|path| self.previous.entry(path)));
        Size::of(choice.entries_in(self.previous)).bytes - replaced.bytes
    }

    /// Takes what can wait out of `update`, apart from the sorted paths `wanted`, and returns it.
    pub(super) fn leave_all_but_saves(
        &self,
        update: &mut Update,
        wanted: &[TreePathBuf],
        is_restless: impl Fn(&TreePath) -> bool,
    ) -> BTreeSet<TreePathBuf> {
        let holds_no_entries = |path: &TreePath| matches!(update.get(path), Some(Some(found)) if !found.can_hold_entries());
        let mut left = BTreeSet::new();
        // Whatever has an entry needs one for its folder, be that the old or the new one.
        let mut needed_folders = BTreeSet::new();
        for (path, found) in update.iter().rev() {
            let previous = self.previous.entry(path);
            let is_left = match (found, previous) {
                _ if needed_folders.contains(&**path) => found.is_none(),
                _ if wanted.binary_search(path).is_ok() => false,
                (Some(found), _) => {
                    is_restless(path) || can_wait(path, found.is_ignored, found.size())
                }
                // It can't be kept inside a file that has taken its folder's place.
                (None, _) if path.parents().any(holds_no_entries) => false,
                (None, gone) => gone.is_some_and(|gone| {
                    can_wait(path, gone.is_ignored, gone.node.size().unwrap_or(0))
                }),
            };
            let has_entry = if is_left {
                left.insert(path.clone());
                previous.is_some()
            } else {
                found.is_some()
            };
            if has_entry {
                needed_folders.insert(path.parent());
            }
        }
        update.retain(|path, _| !left.contains(path));
        left
    }
}

impl Focus for Part<'_> {
    fn needs(&self, path: &TreePath) -> bool {
        self.paths.contains(path) || self.parents.contains(path)
    }

    /// A folder that has itself changed is walked in full, even if the report of that is still to come.
    fn is_passed(&self, folder: &TreePath, node: Node, is_ignored: bool) -> bool {
        let is_same = |entry: &Entry| entry.node == node && entry.is_ignored == is_ignored;
        self.parents.contains(folder)
            && !self.paths.contains(folder)
            && self.previous.entry(folder).is_some_and(is_same)
    }
}

/// Windows may report a file by its short name, such as `LONGNA~1.TXT`, which can be any file's.
fn may_be_short(name: &[u8]) -> bool {
    let has_number = |pair: &[u8]| pair[0] == b'~' && pair[1].is_ascii_digit();
    name.chars().count() <= "LONGNA~1.TXT".len() && name.windows(2).any(has_number)
}

fn folded(name: &[u8]) -> String {
    name.to_str_lossy().to_uppercase()
}
