//! The object files of one git directory, from all of its snapshots.
//!
//! git never changes an object file, so a hard link to it is as good as a copy and takes no space.
//! Where no link can be made, as to another drive, the file is copied.
//!
//! | In `repositories/<key>/` | Holds |
//! |---|---|
//! | `files/` | The object files, at the paths that they have in the git directory |
//! | `snapshots/` | An empty file for each snapshot that may need some of them |
//! | `latest` | The latest of those, and the digest of the files' times with it |
//!
//! A pool changes only during a transaction that writes to the contents, so no file is removed
//! between its being found here and its snapshot being held.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use machine::files::SnapshotId;
use rayon::prelude::*;
use store::PluginDir;
use tempfile::TempDir;

use super::keep::Latest;
use super::walk::is_pack;
use crate::files::contents::hash;
use crate::files::git::Git;
use crate::files::{Error, Node, Result, StorageError, Tree, TreePath, TreePathBuf};
use crate::system::platform;
use crate::trace::OrTrace;

/// What the name of a pack starts with that we have made.
const OUR_PACKS: &str = "objects/pack/kept-";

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

    pub(super) fn add_snapshot(&self, id: &SnapshotId) -> Result<()> {
        let folder = self.path.join("snapshots");
        let added = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(&id.0)));
        added.map(drop).map_err(|error| self.failure(error))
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
                Ok(_) if fits => match copy_whole(&source, &self.place(&path)) {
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

    /// If some of the packs among `objects` are past the budget, this gives a pack of all that no
    /// remote-tracking branch has. Later objects come in small files, so that pack serves until git
    /// makes another large one.
    pub(super) fn stand_in_for_large_packs(
        &self,
        objects: &BTreeMap<TreePathBuf, Node>,
        known: &Tree,
        git: impl FnOnce() -> Option<Git>,
        budget: u64,
    ) -> Vec<(TreePathBuf, Node)> {
        let is_left_out =
            |(path, node): &(&TreePathBuf, &Node)| node.is_unread_file() && is_pack(path);
        let mut left_out = objects.iter().filter(is_left_out).peekable();
        if left_out.peek().is_none() {
            return Vec::new();
        }
        if left_out.all(|(path, node)| known.get(path) == Some(*node)) {
            let is_ours = |path: &TreePath| path.as_bytes().starts_with_str(OUR_PACKS);
            let ours = known.entries.iter().filter(|entry| is_ours(&entry.path));
            return ours.map(|entry| (entry.path.clone(), entry.node)).collect();
        }

        let pack = || -> std::result::Result<_, StorageError> {
            let Some(git) = git() else {
                return Ok(Vec::new());
            };
            let refs = git.state()?.refs;
            let remote = refs
                .iter()
                .filter(|(name, _)| name.starts_with("refs/remotes/"));
            let pushed = Vec::from_iter(remote.map(|(_, commit)| commit));
            if pushed.is_empty() {
                return Ok(Vec::new());
            }
            self.add_pack(&git, budget, |pack| Ok(git.pack_all_but(pushed, pack)?))
        };
        pack()
            .or_trace("pack the unpushed commits")
            .unwrap_or_default()
    }

    /// Takes in the pack that `write` makes, with an index, unless it is over `budget`.
    pub(super) fn add_pack(
        &self,
        git: &Git,
        budget: u64,
        write: impl FnOnce(&File) -> std::result::Result<(), StorageError>,
    ) -> std::result::Result<Vec<(TreePathBuf, Node)>, StorageError> {
        fs::create_dir_all(self.objects().join("pack"))?;
        let scratch = TempDir::with_prefix_in("tmp_", self.objects())?;
        let draft = scratch.path().join("draft.pack");
        write(&File::create(&draft)?)?;
        if draft.metadata()?.len() > budget {
            return Ok(Vec::new());
        }
        let checksum = git.index_pack(&draft.to_string_lossy())?;

        let mut added = Vec::new();
        for ending in ["pack", "idx"] {
            let path = TreePath::new(&format!("{OUR_PACKS}{checksum}.{ending}")).to_owned();
            let size = draft.with_extension(ending).metadata()?.len();
            platform::replace(&draft.with_extension(ending), &self.place(&path))?;
            added.push((path, Node::Object { size }));
        }
        Ok(added)
    }

    /// Puts an object file into `git_dir`, in one step.
    pub(super) fn give_back(&self, object: &TreePath, git_dir: &Path) -> io::Result<()> {
        let place = object.under(&platform::literal(git_dir));
        fs::create_dir_all(object.parent().under(&platform::literal(git_dir)))?;
        let source = self.place(object);
        fs::hard_link(&source, &place).or_else(|_| copy_whole(&source, &place))
    }

    pub(super) fn failure(&self, cause: impl Into<StorageError>) -> Error {
        Error::storage(&self.path, cause)
    }
}

/// A kill leaves no part of the file under its own name. git and a sweep both remove such drafts.
fn copy_whole(source: &Path, place: &Path) -> io::Result<()> {
    let draft = place.with_file_name(format!("tmp_obj_{:x}", fastrand::u64(..)));
    let copied = fs::copy(source, &draft).and_then(|_| platform::replace(&draft, place));
    if copied.is_err() {
        // It may never have been made.
        let _ = platform::remove(&draft);
    }
    copied
}
