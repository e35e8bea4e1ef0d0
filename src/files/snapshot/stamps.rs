//! The cache of file times, which spares a snapshot from reading the files that have not changed.
//!
//! It is a snapshot's id and one stamp for each of its entries, so it holds no path and no text.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use machine::JobId;
use machine::files::SnapshotId;
use store::PluginDir;
use tempfile::NamedTempFile;

use super::runs::root_hash;
use super::tree::{Entry, Node, Tree, overlaid};
use crate::files::contents::{Transaction, hash};
use crate::files::path::remove_folder;
use crate::files::{Error, Result, TreePath, TreePathBuf};
use crate::system::platform;
use crate::trace::OrTrace;

/// The longest tick of a clock that stamps files in fractions of a second.
const FINE_TICK: Duration = Duration::from_millis(50);
/// The same for one that doesn't, as on FAT.
const COARSE_TICK: Duration = Duration::from_secs(3);

/// A hash of all that the system says of a file. The default matches no file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::files) struct Stamp(pub(in crate::files) [u8; 8]);

impl Stamp {
    pub(in crate::files) fn of(file: &Metadata) -> Self {
        let identity = platform::identity(file).map(u64::to_le_bytes);
        let hash = hash(identity.as_flattened());
        Self(*hash.first_chunk().expect("a hash is longer"))
    }

    /// Whether the file's next change is sure to alter its stamp. Within a tick of its last change,
    /// it may not.
    pub(in crate::files) fn is_reliable(file: &Metadata, now: SystemTime) -> bool {
        let has_fraction = |time: SystemTime| {
            let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
            since_epoch.is_ok_and(|time| time.subsec_nanos() > 0)
        };
        let tick = if file.modified().is_ok_and(has_fraction) {
            FINE_TICK
        } else {
            COARSE_TICK
        };
        let age = now.duration_since(platform::changed_at(file));
        age.is_ok_and(|age| age > tick)
    }
}

/// A Target's latest snapshot, with the stamps that its files had.
pub(in crate::files) struct StampCache {
    pub(in crate::files) id: SnapshotId,
    pub(in crate::files) tree: Arc<Tree>,
    /// One for each entry.
    pub(super) stamps: Vec<Stamp>,
}

impl StampCache {
    /// Stores `tree` for `holder`, and ends the transaction. What it shares with the `previous`
    /// snapshot is not encoded again, and if that is all of it, nothing is written.
    pub(super) fn store(
        transaction: Transaction<'_>,
        tree: Tree,
        stamps: Vec<Stamp>,
        previous: Option<&Self>,
        holder: &JobId,
    ) -> Result<Self> {
        let (id, tree) = match previous {
            Some(same) if *same.tree == tree => (same.id.clone(), Arc::clone(&same.tree)),
            _ => {
                let previous = previous.map(|previous| (&previous.id, &*previous.tree));
                (tree.save(&transaction, previous)?, Arc::new(tree))
            }
        };
        transaction.hold(&id, holder)?;
        transaction.commit()?;
        Ok(Self { id, tree, stamps })
    }

    /// Its entries and their stamps, less those at the paths `replaced`, and with the `new` ones.
    pub(super) fn replacing(
        &self,
        replaced: Vec<TreePathBuf>,
        new: (Vec<Entry>, Vec<Stamp>),
    ) -> (Tree, Vec<Stamp>) {
        let (entries, stamps) = new;
        let mut changes: BTreeMap<_, _> = replaced.into_iter().map(|path| (path, None)).collect();
        for (entry, stamp) in entries.into_iter().zip(stamps) {
            changes.insert(entry.path.clone(), Some((entry, stamp)));
        }
        let most = self.stamps.len() + changes.len();
        let mut all = (Vec::with_capacity(most), Vec::with_capacity(most));
        let old = (self.tree.entries.iter().cloned()).zip(self.stamps.iter().copied());
        all.extend(overlaid(old, changes, |(entry, _)| &entry.path));
        let (entries, stamps) = all;
        (Tree { entries }, stamps)
    }

    /// What `path` was, if it still has the stamp that it had then.
    pub(in crate::files) fn unchanged(&self, path: &TreePath, stamp: Stamp) -> Option<Node> {
        self.unchanged_at(self.tree.index_of(path)?, stamp)
    }

    /// The same with no search, for paths that are asked in their order.
    pub(super) fn unchanged_in_order(&self) -> impl FnMut(&TreePath, Stamp) -> Option<Node> {
        let paths = self.tree.entries.iter().map(|entry| &*entry.path);
        let mut paths = paths.enumerate().peekable();
        move |path, stamp| {
            while paths.next_if(|&(_, earlier)| earlier < path).is_some() {}
            let (index, _) = paths.next_if(|&(_, next)| next == path)?;
            self.unchanged_at(index, stamp)
        }
    }

    fn unchanged_at(&self, index: usize, stamp: Stamp) -> Option<Node> {
        let node = self.tree.entries[index].node;
        (self.stamps[index] == stamp && node.content().is_some()).then_some(node)
    }

    /// A cache that is missing, torn or of a pruned snapshot counts as none.
    pub(super) fn load(transaction: &Transaction<'_>, target: &Path) -> Option<Self> {
        let bytes = fs::read(file_for(transaction.dir(), target)).ok()?;
        let (root_hash, stamps) = bytes.split_first_chunk::<32>()?;
        let id = SnapshotId(hex::encode(root_hash));
        let stamps: Vec<_> = stamps.as_chunks().0.iter().copied().map(Stamp).collect();
        let tree = Tree::load(transaction, &id).or_trace("read the last snapshot")?;
        (tree.entries.len() == stamps.len()).then(|| Self {
            id,
            tree: Arc::new(tree),
            stamps,
        })
    }

    pub(super) fn save(&self, dir: &PluginDir, target: &Path) -> Result<()> {
        let mut bytes = root_hash(&self.id)?.to_vec();
        bytes.extend(self.stamps.iter().flat_map(|stamp| stamp.0));

        let path = file_for(dir, target);
        let failure = |error| Error::storage(&path, error);
        fs::create_dir_all(dir.file_times()).map_err(failure)?;
        let mut draft = NamedTempFile::new_in(dir.file_times()).map_err(failure)?;
        draft.write_all(&bytes).map_err(failure)?;
        draft
            .persist(&path)
            .map_err(|failed| failure(failed.error))?;
        Ok(())
    }

    /// Removes the caches whose snapshots are no longer held whole, and so vouch for nothing.
    pub(in crate::files) fn remove_stale(transaction: &Transaction<'_>) {
        let caches = fs::read_dir(transaction.dir().file_times()).into_iter();
        for path in caches.flatten().flatten().map(|cache| cache.path()) {
            let mut root_hash = [0; 32];
            let read = File::open(&path).and_then(|mut file| file.read_exact(&mut root_hash));
            let id = SnapshotId(hex::encode(root_hash));
            if read.is_ok() && matches!(transaction.is_held(&id), Ok(false)) {
                fs::remove_file(path).or_trace("remove a cache of file times");
            }
        }
    }

    /// Makes the next snapshot of every Target read all of its files.
    pub(in crate::files) fn remove_all(dir: &PluginDir) {
        // A cache that stays is passed over once its snapshot is pruned.
        remove_folder(&dir.file_times()).or_trace("remove the cache of file times");
    }
}

fn file_for(dir: &PluginDir, target: &Path) -> PathBuf {
    let hash = hash(target.as_os_str().as_encoded_bytes());
    dir.file_times().join(hex::encode(&hash[..16]))
}
