//! The cache of file times, which spares a snapshot from reading the files that have not changed.
//!
//! It is a snapshot's id and one stamp for each of its entries, so it holds no path and no text.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use machine::files::SnapshotId;
use store::PluginDir;

use super::contents::{Turn, hash};
use super::tree::{self, EntryPath, Node, Tree};
use crate::Error;
use crate::system::platform;

/// The longest tick of a clock that stamps files in fractions of a second, and of one that doesn't, as on FAT.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(3);

/// A hash of all that the system says of a file. The default matches no file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Stamp([u8; 8]);

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        let hash = hash(
            platform::identity(file)
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        Self(*hash.first_chunk().expect("a hash is longer"))
    }

    /// Whether the file's next change is sure to alter its stamp. Within one tick of `now`, it may not.
    pub(super) fn is_lasting(file: &Metadata, now: SystemTime) -> bool {
        let changed = platform::changed_at(file);
        let is_fine = file.modified().is_ok_and(|at| {
            at.duration_since(SystemTime::UNIX_EPOCH)
                .is_ok_and(|it| it.subsec_nanos() > 0)
        });
        now.duration_since(changed)
            .is_ok_and(|age| age > if is_fine { FINE_TICK } else { COARSE_TICK })
    }
}

/// A Target's latest snapshot, with the stamps that its files had.
pub(super) struct Times {
    pub(super) id: SnapshotId,
    pub(super) tree: Arc<Tree>,
    pub(super) stamps: Vec<Stamp>,
}

impl Times {
    /// What `path` was, if it still has the stamp that it had then.
    pub(super) fn unchanged(&self, path: &[u8], stamp: Stamp) -> Option<Node> {
        self.unchanged_at(self.tree.index_of(path)?, stamp)
    }

    /// The same with no search, for paths that are asked in their order.
    pub(super) fn unchanged_in_order(&self) -> impl FnMut(&EntryPath, Stamp) -> Option<Node> {
        let mut paths = self
            .tree
            .0
            .iter()
            .map(|entry| &entry.path)
            .enumerate()
            .peekable();
        move |path, stamp| {
            while paths.next_if(|(_, earlier)| *earlier < path).is_some() {}
            let (index, _) = paths.next_if(|(_, next)| *next == path)?;
            self.unchanged_at(index, stamp)
        }
    }

    fn unchanged_at(&self, index: usize, stamp: Stamp) -> Option<Node> {
        Some(self.tree.0[index].node)
            .filter(|node| self.stamps[index] == stamp && node.content().is_some())
    }

    /// A cache that is missing, torn or of a pruned snapshot counts as none.
    pub(super) fn load(turn: &Turn<'_>, target: &Path) -> Option<Self> {
        let bytes = fs::read(file(turn.dir(), target)).ok()?;
        let (id, stamps) = bytes.split_first_chunk::<32>()?;
        let (id, stamps) = (
            SnapshotId(hex::encode(id)),
            stamps.as_chunks().0.iter().copied().map(Stamp),
        );
        let tree = Tree::load(turn, &id)
            .ok()
            .filter(|tree| tree.0.len() == stamps.len())?;
        Some(Self {
            id,
            tree: tree.into(),
            stamps: stamps.collect(),
        })
    }

    pub(super) fn save(&self, dir: &PluginDir, target: &Path) -> Result<(), Error> {
        let bytes: Vec<_> = tree::root(&self.id)?
            .into_iter()
            .chain(self.stamps.iter().flat_map(|stamp| stamp.0))
            .collect();
        let path = file(dir, target);
        let write = || -> io::Result<()> {
            fs::create_dir_all(dir.file_times())?;
            let mut draft = tempfile::NamedTempFile::new_in(dir.file_times())?;
            io::Write::write_all(&mut draft, &bytes)?;
            Ok(draft.persist(&path).map(drop)?)
        };
        Ok(write().map_err(|error| store::Error::io(&path, error))?)
    }
}

fn file(dir: &PluginDir, target: &Path) -> PathBuf {
    dir.file_times().join(hex::encode(
        &hash(target.as_os_str().as_encoded_bytes())[..16],
    ))
}
