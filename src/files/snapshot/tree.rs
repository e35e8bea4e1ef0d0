//! What one snapshot holds: an entry for each path, in the order of the paths' bytes.
//!
//! The list is stored in runs that end at paths picked by their hash. So a changed file costs one
//! new run, however many files share its folder, and two snapshots are compared by the runs that
//! differ.

use std::collections::{BTreeMap, HashSet};
use std::iter;

use bstr::ByteSlice;
use bytes::Bytes;
use hex::FromHex;
use machine::files::SnapshotId;

use crate::files::contents::{Content, Hash, Transaction};
use crate::files::{Error, Result, TreePath, TreePathBuf, inside};
use crate::trace::OrTrace;

/// The average number of entries in a run.
const RUN: u32 = 128;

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
    /// A file that is past the limit on size, or could not be read.
    UnreadFile {
        size: u64,
    },
    /// A folder that was left out, as an ignored one is. Only what git tracks in it, or an earlier
    /// snapshot held, has entries.
    SkippedFolder,
    /// A folder that could not be listed.
    UnreadableFolder,
    /// A `.git`, which is never looked into.
    Repository,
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
            Self::UnreadFile { size } => Some(size),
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
            | Self::Repository => true,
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

    /// The contents of the ignored files that aren't empty.
    pub(crate) fn ignored_contents(&self) -> impl Iterator<Item = Content> {
        let ignored = self.entries.iter().filter(|entry| entry.is_ignored);
        ignored
            .filter_map(|entry| entry.node.content())
            .filter(|content| content.size > 0)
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
    #[allow(dead_code)]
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

    /// Only the runs that it doesn't share with the `previous` snapshot are encoded and stored.
    pub(super) fn save(
        &self,
        transaction: &Transaction<'_>,
        previous: Option<(&SnapshotId, &Self)>,
    ) -> Result<SnapshotId> {
        let mut stored = BTreeMap::new();
        // If its list is damaged, all runs are stored again.
        if let Some((id, tree)) = previous
            && let Some(hashes) = runs(transaction, id).or_trace("read the last snapshot")
        {
            let runs = tree.runs().zip(hashes);
            stored.extend(runs.map(|(run, hash)| (&run[0].path, (run, hash))));
        }

        let mut hashes = Vec::new();
        let mut bytes = Vec::new();
        for run in self.runs() {
            hashes.push(match stored.get(&run[0].path) {
                Some(&(same, hash)) if same == run => hash,
                _ => {
                    bytes.clear();
                    run.iter().for_each(|entry| entry.encode(&mut bytes));
                    transaction.put_piece(&bytes)?
                }
            });
        }
        Ok(SnapshotId(hex::encode(transaction.put_list(&hashes)?)))
    }

    fn runs(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries.split_inclusive(Entry::ends_run)
    }

    pub(crate) fn load(transaction: &Transaction<'_>, id: &SnapshotId) -> Result<Self> {
        Self::from_runs(transaction, &runs(transaction, id)?)
    }

    /// Both snapshots, less the runs that they share. These have the same differences as the whole.
    pub(crate) fn load_unshared(
        transaction: &Transaction<'_>,
        before: &SnapshotId,
        after: &SnapshotId,
    ) -> Result<(Self, Self)> {
        let before = runs(transaction, before)?;
        let after = runs(transaction, after)?;
        let only_in = |these: &[Hash], those: &[Hash]| {
            let those: HashSet<_> = those.iter().collect();
            Self::from_runs(transaction, these.iter().filter(|run| !those.contains(run)))
        };
        Ok((only_in(&before, &after)?, only_in(&after, &before)?))
    }

    pub(in crate::files) fn from_runs<'a>(
        transaction: &Transaction<'_>,
        runs: impl IntoIterator<Item = &'a Hash>,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        for run in runs {
            let run = Bytes::from(transaction.get_piece(run)?);
            let mut rest = &run[..];
            while !rest.is_empty() {
                entries.push(Entry::decode(&run, &mut rest).ok_or(Error::ContentsGone)?);
            }
        }
        Ok(Self { entries })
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

/// The hash of the list of a snapshot's runs, which its id spells.
pub(in crate::files) fn root_hash(id: &SnapshotId) -> Result<Hash> {
    Hash::from_hex(&id.0).map_err(|_| Error::ContentsGone)
}

pub(in crate::files) fn runs(transaction: &Transaction<'_>, id: &SnapshotId) -> Result<Vec<Hash>> {
    transaction.get_list(&root_hash(id)?)
}

impl Entry {
    fn ends_run(&self) -> bool {
        let mut checksum = flate2::Crc::new();
        checksum.update(self.path.as_bytes());
        checksum.sum().is_multiple_of(RUN)
    }

    /// The path, a zero, the kind, whether it is ignored, the mode, the size and the hash.
    fn encode(&self, out: &mut Vec<u8>) {
        let (kind, mode) = match self.node {
            Node::File { mode, .. } => (b'f', mode),
            Node::Link { kind, .. } => (b'l', kind),
            Node::Folder { mode } => (b'd', mode),
            Node::UnreadFile { .. } => (b'u', 0),
            Node::SkippedFolder => (b'i', 0),
            Node::UnreadableFolder => (b'x', 0),
            Node::Repository => (b'g', 0),
        };
        out.extend_from_slice(self.path.as_bytes());
        out.extend([0, kind, self.is_ignored.into()]);
        out.extend(mode.to_le_bytes());
        out.extend(self.node.size().unwrap_or(0).to_le_bytes());
        out.extend(self.node.content().unwrap_or_default().hash);
    }

    /// Takes an entry off `bytes`, which are the rest of `run`. Its path stays in `run`'s buffer.
    fn decode(run: &Bytes, bytes: &mut &[u8]) -> Option<Self> {
        let (path, rest) = bytes.split_once_str(b"\0")?;
        let (&[kind, is_ignored], rest) = rest.split_first_chunk()?;
        let (&mode, rest) = rest.split_first_chunk()?;
        let (&size, rest) = rest.split_first_chunk()?;
        let (&hash, rest) = rest.split_first_chunk()?;
        *bytes = rest;

        let mode = u16::from_le_bytes(mode);
        let size = u64::from_le_bytes(size);
        let content = Content { hash, size };
        let node = match kind {
            b'f' => Node::File { content, mode },
            b'l' => Node::Link {
                text: content,
                kind: mode,
            },
            b'd' => Node::Folder { mode },
            b'u' => Node::UnreadFile { size },
            b'i' => Node::SkippedFolder,
            b'x' => Node::UnreadableFolder,
            b'g' => Node::Repository,
            _ => return None,
        };
        Some(Self {
            path: run.slice_ref(path).into(),
            node,
            is_ignored: is_ignored != 0,
        })
    }
}
