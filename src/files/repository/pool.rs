//! The object files of one git directory, from all of its snapshots.
//!
//! git never changes an object file, so a hard link to it is as good as a copy and takes no space.
//! Where no link can be made, as to another drive, the file is copied.
//!
//! | In `repositories/<key>/` | Holds |
//! |---|---|
//! | `files/` | The object files, at the paths that they have in the git directory |
//! | `snapshots/` | An empty file for each snapshot that may need some of them |
//! | `drafts/` | Copies that are not done yet |
//! | `latest` | The latest snapshot, and the digest of the files' times with it |
//!
//! A pool changes only during a transaction that writes to the contents, so no file is removed
//! between its being found here and its snapshot being held.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use machine::files::SnapshotId;
use rayon::prelude::*;
use store::PluginDir;

use super::keep::Latest;
use super::needs::Claim;
use super::scratch_folder;
use super::walk::Walk;
use crate::files::contents::{Hash, hash};
use crate::files::{Error, Node, Result, StorageError, Tree, TreePath, TreePathBuf, remove_folder};
use crate::system::platform;

pub(super) struct Pool {
    pub(super) path: PathBuf,
}

impl Pool {
    pub(super) fn of(dir: &PluginDir, git_dir: &Path) -> Self {
        let key = hash(git_dir.as_os_str().as_encoded_bytes());
        Self {
            path: dir.repositories().join(hex::encode(&key[..8])),
        }
    }

    pub(super) fn all(dir: &PluginDir) -> Vec<Self> {
        let entries = fs::read_dir(dir.repositories()).into_iter().flatten();
        let paths = entries.flatten().map(|entry| entry.path());
        let pools = paths.filter(|path| path.is_dir() && *path != scratch_folder(dir));
        pools.map(|path| Self { path }).collect()
    }

    pub(super) fn place(&self, object: &TreePath) -> PathBuf {
        object.under(&platform::literal(&self.path).join("files"))
    }

    /// The folder from which git can borrow them.
    pub(super) fn objects(&self) -> PathBuf {
        self.path.join("files").join("objects")
    }

    /// Whether it has an object file of that size. One that was written over in place is shared.
    pub(super) fn has(&self, object: &TreePath, size: u64) -> bool {
        let file = self.place(object).metadata();
        file.is_ok_and(|file| file.len() == size)
    }

    /// A file that is missing or torn counts as none.
    pub(super) fn latest(&self) -> Option<Latest> {
        let text = fs::read_to_string(self.path.join("latest")).ok()?;
        let (id, digest) = text.split_once(' ')?;
        Some(Latest {
            id: SnapshotId(id.to_owned()),
            digest: hex::FromHex::from_hex(digest).ok(),
        })
    }

    pub(super) fn set_latest(&self, latest: &Latest) -> Result<()> {
        let digest = latest.digest.map(hex::encode).unwrap_or_default();
        let text = format!("{} {digest}", latest.id.0);
        fs::write(self.path.join("latest"), text).map_err(|error| self.failure(error))
    }

    /// Makes the next snapshot look at every file.
    pub(super) fn forget_latest(&self) -> Result<()> {
        self.remove_file(&self.path.join("latest"))
    }

    /// Makes a claim for a snapshot that has no id yet. If that is never finished, the claim has
    /// lapsed, and so a sweep looks for the files that were taken in.
    pub(super) fn begin_snapshot(&self) -> Result<SnapshotId> {
        let mut name = Hash::default();
        fastrand::fill(&mut name);
        let id = SnapshotId(hex::encode(name));
        let folder = fs::create_dir_all(self.snapshots());
        let made = folder.and_then(|()| File::create(self.snapshots().join(&id.0)));
        made.map(|_| id).map_err(|error| self.failure(error))
    }

    pub(super) fn finish_snapshot(&self, begun: &SnapshotId, id: &SnapshotId) -> Result<()> {
        let [from, to] = [begun, id].map(|id| self.snapshots().join(&id.0));
        fs::rename(from, to).map_err(|error| self.failure(error))
    }

    fn snapshots(&self) -> PathBuf {
        self.path.join("snapshots")
    }

    /// Lapsed ones too.
    pub(super) fn claims(&self) -> BTreeSet<Claim> {
        let files = fs::read_dir(self.snapshots()).into_iter().flatten();
        let names = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
        let snapshots = names.map(SnapshotId).map(Claim::Snapshot);
        let packs = self.thinned_packs().map(|(job, _)| Claim::Pack(job));
        snapshots.chain(packs).collect()
    }

    /// Removes claims whose files are gone, and with the last one the pool.
    pub(super) fn end_claims(&self, lapsed: &[&Claim]) -> Result<()> {
        remove_folder(&self.drafts()).map_err(|error| self.failure(error))?;
        for claim in lapsed {
            if let Claim::Snapshot(id) = claim {
                self.remove_file(&self.snapshots().join(&id.0))?;
            }
        }
        if self.claims().is_empty() {
            remove_folder(&self.path).map_err(|error| self.failure(error))?;
        }
        Ok(())
    }

    pub(super) fn files(&self) -> Result<Vec<TreePathBuf>> {
        let files = Walk::objects(&self.path.join("files"), &[]);
        let files = files.map_err(|error| self.failure(error))?;
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    pub(super) fn remove(&self, object: &TreePath) -> Result<()> {
        self.remove_file(&self.place(object))
    }

    fn remove_file(&self, place: &Path) -> Result<()> {
        match platform::remove(place) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.failure(error)),
            _ => Ok(()),
        }
    }

    fn drafts(&self) -> PathBuf {
        platform::literal(&self.path).join("drafts")
    }

    /// Takes in the `listed` files of `git_dir` that the `known` snapshot doesn't have. Of those that
    /// can't be linked, the smallest are copied until all come to `budget`. One that has vanished
    /// has no node.
    pub(super) fn share(
        &self,
        git_dir: &Path,
        listed: Vec<(TreePathBuf, u64)>,
        known: &Tree,
        budget: u64,
    ) -> Result<BTreeMap<TreePathBuf, Node>> {
        let git_dir = platform::literal(git_dir);
        let is_new = |(path, _): &(TreePathBuf, _)| !known.get(path).is_some_and(Node::is_object);
        let (new, old): (Vec<_>, Vec<_>) = listed.into_iter().partition(is_new);
        for folder in BTreeSet::from_iter(new.iter().map(|(path, _)| path.parent())) {
            fs::create_dir_all(self.place(folder)).map_err(|error| self.failure(error))?;
        }
        let is_there = |(path, _): &(TreePathBuf, _)| {
            let place = self.place(path);
            fs::hard_link(path.under(&git_dir), &place).is_ok() || place.exists()
        };
        let (linked, mut unlinked): (Vec<_>, Vec<_>) = new.into_par_iter().partition(is_there);

        if !unlinked.is_empty() {
            fs::create_dir_all(self.drafts()).map_err(|error| self.failure(error))?;
        }
        let mut total: u64 = old.iter().chain(&linked).map(|(_, size)| size).sum();
        unlinked.sort_by_key(|&(_, size)| size);
        let mut fits = |size| {
            total += size;
            total <= budget
        };
        let wanted = Vec::from_iter(
            unlinked
                .into_iter()
                .map(|(path, size)| (path, size, fits(size))),
        );
        let copy = |(path, size, fits): (TreePathBuf, u64, bool)| {
            let source = path.under(&git_dir);
            let node = match File::open(&source) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Ok(_) if fits => match copy_whole(&source, &self.drafts(), &self.place(&path)) {
                    Err(_) if !source.exists() => return Ok(None),
                    copied => copied.map(|()| Node::Object { size })?,
                },
                _ => Node::UnreadFile { size },
            };
            Ok(Some((path, node)))
        };
        let copied = wanted
            .into_par_iter()
            .map(copy)
            .filter_map(io::Result::transpose);
        let copied: io::Result<BTreeMap<_, _>> = copied.collect();

        let mut nodes = copied.map_err(|error| self.failure(error))?;
        let shared = old.into_iter().chain(linked);
        nodes.extend(shared.map(|(path, size)| (path, Node::Object { size })));
        Ok(nodes)
    }

    /// Puts an object file into `git_dir`, in one step.
    pub(super) fn give_back(&self, object: &TreePath, git_dir: &Path) -> io::Result<()> {
        let place = object.under(&platform::literal(git_dir));
        let folder = object.parent().under(&platform::literal(git_dir));
        fs::create_dir_all(&folder)?;
        let source = self.place(object);
        fs::hard_link(&source, &place).or_else(|_| copy_whole(&source, &folder, &place))
    }

    pub(super) fn failure(&self, cause: impl Into<StorageError>) -> Error {
        Error::storage(&self.path, cause)
    }
}

/// A kill leaves no part of the file under its own name. git and a sweep both remove such drafts.
fn copy_whole(source: &Path, drafts: &Path, place: &Path) -> io::Result<()> {
    let draft = drafts.join(format!("tmp_obj_{:x}", fastrand::u64(..)));
    let copied = fs::copy(source, &draft).and_then(|_| platform::replace(&draft, place));
    if copied.is_err() {
        // It may never have been made.
        let _ = platform::remove(&draft);
    }
    copied
}
