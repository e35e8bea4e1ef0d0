//! What one snapshot holds: an entry for each path, in the order of the paths' bytes.
//!
//! The list is stored in runs that end at paths picked by their hash. So a changed file costs one new
//! run, however many files share its folder, and two snapshots are compared by the runs that differ.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};
use bytes::Bytes;
use machine::files::SnapshotId;

use super::contents::{Content, Hash, Turn, gone};
use crate::Error;

/// The average number of entries in a run.
const RUN: u32 = 128;

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// Its bytes and permissions.
    File(Content, u16),
    /// Its text, and what kind of link the system takes it for.
    Link(Content, u16),
    /// Its permissions.
    Folder(u16),
    /// A file of this size that is past the limit, or could not be read.
    Unread(u64),
    /// A folder that is ignored. Only what git tracks in it, or an earlier snapshot held, has entries.
    Unseen,
    /// A folder that could not be listed.
    Unlisted,
    /// A `.git`, which is never looked into.
    Repository,
}

impl Node {
    /// There is none unless the snapshot can bring it back as a file or a link.
    pub(crate) fn content(self) -> Option<Content> {
        match self {
            Self::File(content, _) | Self::Link(content, _) => Some(content),
            _ => None,
        }
    }

    /// Whether the snapshot knows no more than that it is there.
    pub(crate) fn is_closed(self) -> bool {
        matches!(
            self,
            Self::Unread(_) | Self::Unseen | Self::Unlisted | Self::Repository
        )
    }
}

/// A path from the Target, with `/` between its names. Neighbours share one buffer: an allocation for each
/// would scatter a large Target's paths over the heap, and slow all work on them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EntryPath(pub(super) Bytes);

impl Deref for EntryPath {
    type Target = BStr;

    fn deref(&self) -> &BStr {
        self.0.as_bstr()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) path: EntryPath,
    pub(crate) node: Node,
    pub(crate) is_ignored: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tree(pub(super) Vec<Entry>);

impl Tree {
    pub(crate) fn index_of(&self, path: &[u8]) -> Option<usize> {
        self.0
            .binary_search_by(|entry| entry.path.as_bytes().cmp(path))
            .ok()
    }

    pub(crate) fn get(&self, path: &[u8]) -> Option<Node> {
        self.index_of(path).map(|index| self.0[index].node)
    }

    /// What is at `path`, if that is a file or a link that the snapshot holds.
    pub(crate) fn held(&self, path: &[u8]) -> Option<Node> {
        self.get(path).filter(|node| node.content().is_some())
    }

    /// The entries inside a folder, at any depth.
    pub(crate) fn inside(&self, folder: &[u8]) -> &[Entry] {
        inside(&self.0, folder, |entry| &entry.path)
    }

    /// Whether the snapshot knows all about `path`, be it that nothing was there.
    pub(crate) fn looked_at(&self, path: &[u8]) -> bool {
        !self.nearest(path).is_some_and(Node::is_closed)
    }

    /// The same for a path that an earlier snapshot held, and that this one looked for even in an ignored folder.
    pub(crate) fn looked_for(&self, path: &[u8]) -> bool {
        self.looked_at(path)
            || self.get(path).is_none() && self.nearest(path) != Some(Node::Unlisted)
    }

    /// What is at `path`, or else the nearest folder that leads to it.
    fn nearest(&self, path: &[u8]) -> Option<Node> {
        let is_folder = |node: &Node| !matches!(node, Node::Unread(_));
        self.get(path).or_else(|| {
            parents(path)
                .find_map(|parent| self.get(parent))
                .filter(is_folder)
        })
    }

    /// The paths at which the two differ, in order.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a BStr> {
        let changed = self
            .0
            .iter()
            .filter(|entry| other.get(&entry.path) != Some(entry.node));
        let added = other
            .0
            .iter()
            .filter(|entry| self.get(&entry.path).is_none());
        let mut paths: Vec<_> = changed
            .chain(added)
            .map(|entry| entry.path.as_bstr())
            .collect();
        paths.sort();
        paths
    }

    pub(crate) fn save(&self, turn: &Turn<'_>) -> Result<SnapshotId, Error> {
        let (mut runs, mut bytes) = (Vec::new(), Vec::new());
        for run in self
            .0
            .split_inclusive(|entry| checksum(&entry.path).is_multiple_of(RUN))
        {
            bytes.clear();
            for entry in run {
                entry.encode(&mut bytes);
            }
            runs.push(turn.put(&bytes)?);
        }
        Ok(SnapshotId(hex::encode(turn.put(runs.as_flattened())?)))
    }

    pub(crate) fn load(turn: &Turn<'_>, id: &SnapshotId) -> Result<Self, Error> {
        Self::from_runs(turn, &runs(turn, id)?)
    }

    /// Both snapshots, less the runs that they share.
    pub(crate) fn load_unshared(
        turn: &Turn<'_>,
        ids: [&SnapshotId; 2],
    ) -> Result<[Self; 2], Error> {
        let (a, b) = (runs(turn, ids[0])?, runs(turn, ids[1])?);
        let only_in = |these: &[Hash], those: &[Hash]| {
            Self::from_runs(
                turn,
                &these
                    .iter()
                    .filter(|run| !those.contains(run))
                    .copied()
                    .collect::<Vec<_>>(),
            )
        };
        Ok([only_in(&a, &b)?, only_in(&b, &a)?])
    }

    pub(crate) fn from_runs(turn: &Turn<'_>, runs: &[Hash]) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for run in runs {
            let run = Bytes::from(turn.get(run)?);
            let mut rest = &run[..];
            while !rest.is_empty() {
                entries.push(Entry::decode(&run, &mut rest).ok_or_else(gone)?);
            }
        }
        Ok(Self(entries))
    }
}

/// The hash of the list of a snapshot's runs.
pub(crate) fn root(id: &SnapshotId) -> Result<Hash, Error> {
    Ok(hex::FromHex::from_hex(&id.0).map_err(|_| gone())?)
}

pub(crate) fn runs(turn: &Turn<'_>, id: &SnapshotId) -> Result<Vec<Hash>, Error> {
    turn.list(&root(id)?)
}

impl Entry {
    /// The path, a zero, the kind, whether it is ignored, the mode, the size and the hash.
    fn encode(&self, out: &mut Vec<u8>) {
        let nothing = Content {
            hash: Hash::default(),
            size: 0,
        };
        let (kind, mode, content) = match self.node {
            Node::File(content, mode) => (b'f', mode, content),
            Node::Link(content, kind) => (b'l', kind, content),
            Node::Folder(mode) => (b'd', mode, nothing),
            Node::Unread(size) => (b'u', 0, Content { size, ..nothing }),
            Node::Unseen => (b'i', 0, nothing),
            Node::Unlisted => (b'x', 0, nothing),
            Node::Repository => (b'g', 0, nothing),
        };
        out.extend_from_slice(&self.path);
        out.extend([0, kind, self.is_ignored.into()]);
        out.extend(mode.to_le_bytes());
        out.extend(content.size.to_le_bytes());
        out.extend(content.hash);
    }

    /// Takes an entry off `bytes`, which are the rest of `run`.
    fn decode(run: &Bytes, bytes: &mut &[u8]) -> Option<Self> {
        let (path, rest) = bytes.split_once_str(b"\0")?;
        let (&[kind, is_ignored], rest) = rest.split_first_chunk()?;
        let (mode, rest) = rest.split_first_chunk()?;
        let (size, rest) = rest.split_first_chunk()?;
        let (&hash, rest) = rest.split_first_chunk()?;
        *bytes = rest;

        let (mode, size) = (u16::from_le_bytes(*mode), u64::from_le_bytes(*size));
        let node = match kind {
            b'f' => Node::File(Content { hash, size }, mode),
            b'l' => Node::Link(Content { hash, size }, mode),
            b'd' => Node::Folder(mode),
            b'u' => Node::Unread(size),
            b'i' => Node::Unseen,
            b'x' => Node::Unlisted,
            b'g' => Node::Repository,
            _ => return None,
        };
        Some(Self {
            path: EntryPath(run.slice_ref(path)),
            node,
            is_ignored: is_ignored != 0,
        })
    }
}

fn checksum(path: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(path);
    crc.sum()
}

/// Those of `sorted` whose paths are inside `folder`.
pub(crate) fn inside<'a, T>(sorted: &'a [T], folder: &[u8], path: impl Fn(&T) -> &[u8]) -> &'a [T] {
    let prefix = [folder, b"/"].concat();
    let rest = &sorted[sorted.partition_point(|item| path(item) < &prefix[..])..];
    &rest[..rest.partition_point(|item| path(item).starts_with(&prefix))]
}

/// The folders that lead to `path`, from the nearest to the farthest.
pub(crate) fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rfind_iter(b"/").map(|end| &path[..end])
}

/// Where `path` is on the disk.
pub(crate) fn locate(root: &Path, path: &[u8]) -> PathBuf {
    let mut located = root.to_owned();
    located.extend(
        path.split_str(b"/")
            .filter(|name| !name.is_empty())
            .map(ByteSlice::to_os_str_lossy),
    );
    located
}
