//! What a copy has, and what it lacks.
//!
//! | In the Target | In the copy |
//! |---|---|
//! | What its snapshot holds, which includes small ignored folders | The same |
//! | Dependencies, environments, large files that git sees, and what `copyIgnored` names | The same, whatever its size |
//! | Caches and build folders that a tool makes again | Nothing |
//! | Other ignored folders and files that are past the snapshot's limits | Nothing, and the caller is told |

use std::collections::BTreeSet;
use std::path::Path;

use machine::files::{COPY_NAMES, is_disposable};

use super::Order;
use crate::files::snapshot::{Entry, is_made_by_tool};
use crate::files::{Node, Tree, TreePath};

/// A snapshot's entries, by what becomes of them.
#[derive(Default)]
pub(super) struct Selection<'a> {
    /// The files and links that are written as the snapshot has them.
    pub(super) held: Vec<&'a Entry>,
    /// What is copied whole from the Target.
    pub(super) brought: Vec<&'a Entry>,
    pub(super) lacking: Vec<&'a Entry>,
    /// The folders of the snapshot, and each `.git`.
    others: Vec<&'a Entry>,
}

/// What becomes of a folder as a whole, or of a file that no snapshot holds.
enum Fate {
    Brought,
    Dropped,
}

impl<'a> Selection<'a> {
    pub(super) fn new(tree: &'a Tree, root: &Path, order: &Order<'_>) -> Self {
        let mut selection = Self::default();
        let mut settled = BTreeSet::<&TreePath>::new();
        for entry in &tree.entries {
            let is_settled =
                entry.is_ignored && entry.path.parents().any(|path| settled.contains(path));
            if is_settled {
                continue;
            }
            let fate = fate(entry, tree, root, order);
            match (&fate, entry.node) {
                (Some(Fate::Brought), _) => selection.brought.push(entry),
                (Some(Fate::Dropped), _) => {}
                (None, Node::File { .. } | Node::Link { .. }) => selection.held.push(entry),
                (None, Node::Folder { .. } | Node::Repository) => selection.others.push(entry),
                (None, _) => selection.lacking.push(entry),
            }
            if fate.is_some() {
                settled.insert(&entry.path);
            }
        }
        // A repository in a folder that is brought comes along with that.
        let is_cloned = |entry: &&Entry| !entry.path.parents().any(|path| settled.contains(path));
        selection.others.retain(is_cloned);
        selection
    }

    /// The folders that must be there before anything is written.
    pub(super) fn folders(&self) -> BTreeSet<&'a TreePath> {
        let folders = self.others.iter().map(|entry| match entry.node {
            Node::Repository => entry.path.parent(),
            _ => &entry.path,
        });
        // git may track a file in a folder that is left out.
        let files = self.held.iter().chain(&self.brought);
        let around = files.map(|entry| entry.path.parent());
        folders.chain(around).collect()
    }

    /// The folders that get a repository. The root always does.
    pub(super) fn repositories(&self) -> BTreeSet<&'a TreePath> {
        let others = self.others.iter();
        let found = others.filter(|entry| entry.node == Node::Repository);
        let folders = found.map(|entry| entry.path.parent());
        folders.chain([TreePath::ROOT]).collect()
    }
}

/// There is none for what goes by the snapshot.
fn fate(entry: &Entry, tree: &Tree, root: &Path, order: &Order<'_>) -> Option<Fate> {
    let Entry { path, node, .. } = entry;
    let has_any = |markers: &[String]| {
        markers.iter().any(|marker| {
            let inside = path.join(marker.as_bytes());
            match node {
                // An environment may ignore all that is in it, and not be ignored itself.
                Node::Folder { .. } => tree.entry(&inside).is_some_and(|file| file.is_ignored),
                _ => inside.under(root).exists(),
            }
        })
    };
    let is_named = || {
        let mut extras = order.extras.iter().map(|name| name.replace('\\', "/"));
        extras
            .any(|name| [path.as_bytes(), path.name()].contains(&name.trim_matches('/').as_bytes()))
    };
    let is_dependency = || {
        let is_passing = |folder: &TreePath| COPY_NAMES.passing_environments.has(folder.name());
        (entry.is_ignored && COPY_NAMES.dependency_folders.has(path.name()))
            || (has_any(&COPY_NAMES.environment_markers) && !path.parents().any(is_passing))
    };
    match node {
        Node::UnreadFile { .. } if !entry.is_ignored || is_named() => Some(Fate::Brought),
        Node::Folder { .. } | Node::SkippedFolder => {
            if entry.is_ignored && is_named() {
                Some(Fate::Brought)
            } else if is_dependency() {
                Some(match order.with_dependencies {
                    true => Fate::Brought,
                    false => Fate::Dropped,
                })
            } else {
                let is_cache = *node == Node::SkippedFolder && is_made_by_tool(root, path);
                (is_cache || has_any(&COPY_NAMES.build_markers)).then_some(Fate::Dropped)
            }
        }
        _ => None,
    }
}

/// Whether a tool can make again what is at `path`.
pub(crate) fn is_replaceable(root: &Path, path: &TreePath, is_ignored: bool) -> bool {
    let is_tools = |folder: &TreePath| {
        COPY_NAMES.dependency_folders.has(folder.name()) || is_made_by_tool(root, folder)
    };
    let mut outwards = [path].into_iter().chain(path.parents());
    is_disposable(&path.to_str_lossy(), is_ignored) || (is_ignored && outwards.any(is_tools))
}

/// The snapshot of a `copy`, which holds no ignored folder, with those of its `target`.
pub(super) fn with_ignored_folders(copy: &Tree, target: &Tree) -> Tree {
    let own = copy.entries.iter();
    let mut entries = Vec::from_iter(own.filter(|own| own.node != Node::SkippedFolder).cloned());
    let is_in_ignored_folder = |entry: &&Entry| {
        let is_folder = matches!(entry.node, Node::Folder { .. } | Node::SkippedFolder);
        entry.is_ignored && (is_folder || target.ignored_folder_around(&entry.path).is_some())
    };
    entries.extend(target.entries.iter().filter(is_in_ignored_folder).cloned());
    // The sort is stable, so the copy's own entry stays.
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    entries.dedup_by(|a, b| a.path == b.path);
    Tree { entries }
}
