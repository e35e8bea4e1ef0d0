//! What one snapshot holds: an entry for each path, in the order of the paths' bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use machine::Spelling;

use crate::files::{Content, TreePath, TreePathBuf, inside};

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    File {
        content: Content,
        mode: u16,
    },
    /// `kind` is what sort of link the system takes it for.
    Link {
        text: Content,
        kind: u16,
    },
    Folder {
        mode: u16,
    },
    /// A file that is past a limit on size, or could not be read.
    UnreadFile {
        size: u64,
    },
    /// A folder that was left out, as an ignored one may be. Only what git tracks in it, or an earlier
    /// snapshot held, has entries.
    SkippedFolder,
    /// A folder that could not be listed.
    UnreadableFolder,
    /// A `.git`. Its git directory has a snapshot of its own.
    Repository,
    /// In such a snapshot, a file of git's objects. It is kept apart from the contents.
    Object {
        size: u64,
    },
}

impl Node {
    /// There is none unless the snapshot can bring it back as a file or a link.
    pub(crate) fn content(self) -> Option<Content> {
        match self {
            Self::File { content, .. } | Self::Link { text: content, .. } => Some(content),
            _ => None,
        }
    }

    /// The size of a file or a link, whether or not it was read.
    pub(crate) fn size(self) -> Option<u64> {
        match self {
            Self::UnreadFile { size } | Self::Object { size } => Some(size),
            node => node.content().map(|content| content.size),
        }
    }

    pub(crate) fn folder_mode(self) -> Option<u16> {
        match self {
            Self::Folder { mode } => Some(mode),
            _ => None,
        }
    }

    /// Whether a snapshot can have entries inside it.
    pub(super) fn can_hold_entries(self) -> bool {
        matches!(self, Self::Folder { .. } | Self::SkippedFolder)
    }

    pub(crate) fn is_link(self) -> bool {
        matches!(self, Self::Link { .. })
    }

    pub(crate) fn is_object(self) -> bool {
        matches!(self, Self::Object { .. })
    }

    pub(crate) fn is_unread_file(self) -> bool {
        matches!(self, Self::UnreadFile { .. })
    }

    /// Whether the snapshot knows no more than that it is there.
    pub(crate) fn is_opaque(self) -> bool {
        match self {
            Self::File { .. } | Self::Link { .. } | Self::Folder { .. } => false,
            Self::UnreadFile { .. }
            | Self::SkippedFolder
            | Self::UnreadableFolder
            | Self::Repository
            | Self::Object { .. } => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) path: TreePathBuf,
    pub(crate) node: Node,
    pub(crate) is_ignored: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tree {
    /// In the order of their paths.
    pub(crate) entries: Vec<Entry>,
}

impl Tree {
    pub(super) fn index_of(&self, path: &TreePath) -> Option<usize> {
        let found = self
            .entries
            .binary_search_by(|entry| (*entry.path).cmp(path));
        found.ok()
    }

    pub(crate) fn entry(&self, path: &TreePath) -> Option<&Entry> {
        self.index_of(path).map(|index| &self.entries[index])
    }

    pub(crate) fn get(&self, path: &TreePath) -> Option<Node> {
        self.entry(path).map(|entry| entry.node)
    }

    /// What is at `path`, if that is a file or a link that the snapshot can bring back.
    pub(crate) fn held(&self, path: &TreePath) -> Option<Node> {
        self.get(path).filter(|node| node.content().is_some())
    }

    /// The bytes of that file or link.
    pub(crate) fn content(&self, path: &TreePath) -> Option<Content> {
        self.get(path)?.content()
    }

    /// The path under which it has the file that git calls `name`, if it has that.
    pub(crate) fn path_for_git<'a>(
        &'a self,
        name: &'a TreePath,
        spelling: Spelling,
    ) -> Option<&'a TreePath> {
        if self.get(name).is_some() {
            return Some(name);
        }
        if !spelling.precomposes || name.as_bytes().is_ascii() {
            return None;
        }
        let mut paths = self.entries.iter().map(|entry| &*entry.path);
        paths.find(|path| spelling.composed(path.as_bytes()) == name.as_bytes())
    }

    /// The entries inside a folder, at any depth.
    pub(crate) fn inside(&self, folder: &TreePath) -> &[Entry] {
        inside(&self.entries, folder, |entry| &entry.path)
    }

    /// The entries right inside a folder.
    pub(super) fn children(&self, folder: &TreePath) -> impl Iterator<Item = &Entry> {
        let mut rest = self.inside(folder);
        iter::from_fn(move || {
            loop {
                let (first, others) = rest.split_first()?;
                let parent = first.path.parent();
                if parent == folder {
                    rest = others;
                    return Some(first);
                }
                rest = &rest[rest.partition_point(|entry| entry.path.is_inside(parent))..];
            }
        })
    }

    /// The contents, but for the empty one, that only ignored files have. A build copies others.
    pub(crate) fn ignored_contents(&self) -> BTreeSet<Content> {
        let contents = |is_ignored| {
            let entries = self.entries.iter();
            let entries = entries.filter(move |entry| entry.is_ignored == is_ignored);
            entries.filter_map(|entry| entry.node.content())
        };
        let mut ignored: BTreeSet<_> = contents(true).filter(|content| content.size > 0).collect();
        for shown in contents(false) {
            ignored.remove(&shown);
        }
        ignored
    }

    /// Whether the snapshot knows all about `path`, be it that nothing was there. Where it doesn't,
    /// a missing entry says nothing: a file that shows up later may have been there all along.
    pub(crate) fn knows(&self, path: &TreePath) -> bool {
        !self.nearest(path).is_some_and(Node::is_opaque)
    }

    /// The same for a path that an earlier snapshot held. Such a path is looked for even in a
    /// skipped folder, so there too a missing entry means that the file is gone.
    pub(crate) fn knows_if_held_before(&self, path: &TreePath) -> bool {
        match self.get(path) {
            Some(node) => !node.is_opaque(),
            None => self.nearest(path) != Some(Node::UnreadableFolder),
        }
    }

    /// What is at `path`, or else the nearest thing on the way to it that could hide it.
    fn nearest(&self, path: &TreePath) -> Option<Node> {
        self.get(path).or_else(|| {
            let parent = path.parents().find_map(|parent| self.get(parent));
            // A file has nothing inside it, read or not.
            parent.filter(|parent| !parent.is_unread_file())
        })
    }

    /// The paths at which the two differ, in order.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a TreePath> {
        let mut others = other.entries.iter().peekable();
        let mut paths = Vec::new();
        for entry in &self.entries {
            while let Some(added) = others.next_if(|other| other.path < entry.path) {
                paths.push(&*added.path);
            }
            let counterpart = others.next_if(|other| other.path == entry.path);
            if counterpart.is_none_or(|other| other.node != entry.node) {
                paths.push(&*entry.path);
            }
        }
        paths.extend(others.map(|added| &*added.path));
        paths
    }

    /// This tree with another node, or none, at each of some paths. They may come in any order, and
    /// the last word on a path counts. A new path is not ignored.
    pub(crate) fn with(
        &self,
        changed: impl IntoIterator<Item = (TreePathBuf, Option<Node>)>,
    ) -> Self {
        let changes = changed.into_iter().map(|(path, node)| {
            let entry = node.map(|node| Entry {
                path: path.clone(),
                node,
                is_ignored: self.entry(&path).is_some_and(|entry| entry.is_ignored),
            });
            (path, entry)
        });
        let old = self.entries.iter().cloned();
        Self {
            entries: overlaid(old, changes.collect(), |entry| &entry.path).collect(),
        }
    }
}

/// The items of `sorted`, with another one or none at each path of `changes`.
pub(super) fn overlaid<T>(
    sorted: impl Iterator<Item = T>,
    changes: BTreeMap<TreePathBuf, Option<T>>,
    path_of: impl Fn(&T) -> &TreePathBuf,
) -> impl Iterator<Item = T> {
    let mut sorted = sorted.peekable();
    let mut changes = changes.into_iter().peekable();
    iter::from_fn(move || {
        loop {
            let is_next =
                |(path, _): &(_, _)| sorted.peek().is_none_or(|item| path <= path_of(item));
            let Some((path, new)) = changes.next_if(is_next) else {
                return sorted.next();
            };
            sorted.next_if(|item| *path_of(item) == path);
            if new.is_some() {
                return new;
            }
        }
    })
}
