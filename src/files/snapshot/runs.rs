//! How a tree is stored: in runs of entries, which end at paths picked by their hash. So a changed
//! file costs one new run, however many files share its folder, and two snapshots are compared by
//! the runs that differ.

use std::collections::{BTreeMap, HashSet, btree_map};

use bstr::ByteSlice;
use bytes::Bytes;
use hex::FromHex;
use machine::files::SnapshotId;

use super::tree::{Entry, Node, Tree};
use crate::files::contents::{Content, Hash, Transaction};
use crate::files::{Error, Result, TreePath};
use crate::trace::OrTrace;

/// The average number of entries in a run.
const RUN: u32 = 128;

impl Tree {
    /// Only the runs that it doesn't share with the `previous` snapshot are encoded and stored.
    pub(in crate::files) fn save(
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

    /// Only the runs in which `paths` are, or would be. That answers for those paths as the whole does.
    pub(crate) fn load_around<'a>(
        transaction: &Transaction<'_>,
        id: &SnapshotId,
        paths: impl Iterator<Item = &'a TreePath>,
    ) -> Result<Self> {
        let hashes = runs(transaction, id)?;
        let mut loaded = BTreeMap::<usize, Vec<Entry>>::new();
        for path in paths {
            let mut range = 0..hashes.len();
            while !range.is_empty() {
                let middle = range.start.midpoint(range.end);
                let run = match loaded.entry(middle) {
                    btree_map::Entry::Occupied(run) => run.into_mut(),
                    btree_map::Entry::Vacant(place) => {
                        place.insert(decode_run(transaction.get_piece(&hashes[middle])?)?)
                    }
                };
                range = match (run.first(), run.last()) {
                    (Some(first), _) if path < &*first.path => range.start..middle,
                    (_, Some(last)) if &*last.path < path => middle + 1..range.end,
                    _ => break,
                };
            }
        }
        let entries = loaded.into_values().flatten().collect();
        Ok(Self { entries })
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
        let runs =
            transaction.map_pieces(&Vec::from_iter(runs.into_iter().copied()), decode_run)?;
        let mut entries = Vec::with_capacity(runs.iter().map(Vec::len).sum());
        runs.into_iter().for_each(|run| entries.extend(run));
        Ok(Self { entries })
    }
}

fn decode_run(run: Vec<u8>) -> Result<Vec<Entry>> {
    let run = Bytes::from(run);
    let mut entries = Vec::new();
    let mut rest = &run[..];
    while !rest.is_empty() {
        entries.push(Entry::decode(&run, &mut rest).ok_or(Error::ContentsGone)?);
    }
    Ok(entries)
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
            Node::Object { .. } => (b'o', 0),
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
            b'o' => Node::Object { size },
            _ => return None,
        };
        Some(Self {
            path: run.slice_ref(path).into(),
            node,
            is_ignored: is_ignored != 0,
        })
    }
}
