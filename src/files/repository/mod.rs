//! Keeps the Target's git repositories, and brings back what a job took from them.
//!
//! A git directory has snapshots of its own, which are of its files and need no git. git is only
//! asked once they differ, and then it reads a replica, so that no process of the user's can race it.
//!
//! | File | Subject |
//! |---|---|
//! | `walk.rs`, `keep.rs` | A git directory's snapshots |
//! | `pool.rs`, `packs.rs`, `checksum.rs` | Its object files, which are shared by hard link, and checked before they go back |
//! | `replica.rs`, `compare.rs` | What git makes of a snapshot, and the edits between two |
//! | `undo.rs` | The order of an undo |
//! | `repair.rs` | It brings back a repository that git can't use, file by file |
//! | `put_back.rs`, `parts.rs`, `stash.rs` | It brings back refs, stashes and staged files in one that git can use |
//! | `needs.rs`, `search.rs` | Which jobs need a pool's files, and its objects |
//! | `upkeep.rs`, `thin.rs` | Checking those files, and freeing the others |

mod checksum;
mod compare;
mod keep;
mod needs;
mod packs;
mod parts;
mod pool;
mod put_back;
mod repair;
mod replica;
mod search;
mod stash;
mod thin;
mod undo;
mod upkeep;
mod walk;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use machine::JobId;
use machine::files::{Kept, Repository};
use store::PluginDir;
use tempfile::TempDir;

use self::keep::Latest;
use self::pool::Pool;
pub(crate) use self::undo::{Hindrance, Outcome, Undo};
pub(crate) use self::upkeep::Pools;
use super::contents::Hash;
use super::git::{Folders, State};
use super::{Error, Node, Result, Tree, TreePath, TreePathBuf, canonical};
use crate::system::Environment;

/// The most bytes of one repository's objects that are copied, where they can't be linked.
const COPY_BUDGET: u64 = 2 << 30;

/// The git directories of one Target, for one job.
pub(crate) struct GitDirs {
    root: PathBuf,
    environment: Environment,
    dir: PluginDir,
    holder: JobId,
    pub(crate) copy_budget: u64,
    /// By their paths: each one's latest snapshot, which the job holds.
    latest: BTreeMap<PathBuf, Latest>,
    /// The digests of their latest surveys, in the same order.
    last_seen: Vec<Hash>,
    /// By the repositories' places: what git read last, since the next change is compared with that.
    states: BTreeMap<usize, (Kept, State)>,
}

impl GitDirs {
    pub(crate) fn new(
        dir: &PluginDir,
        root: &Path,
        holder: &JobId,
        environment: &Environment,
    ) -> Self {
        Self {
            root: dunce::simplified(root).to_owned(),
            environment: environment.clone(),
            dir: dir.clone(),
            holder: holder.clone(),
            copy_budget: COPY_BUDGET,
            latest: BTreeMap::new(),
            last_seen: Vec::new(),
            states: BTreeMap::new(),
        }
    }

    /// The paths of a repository's snapshot that could not be brought back.
    pub(crate) fn unkept(&self, repository: &Repository, tree: &Tree) -> Vec<String> {
        let pool = self.pool(repository);
        let unkept = tree.entries.iter().filter(|entry| match entry.node {
            Node::Object { size } => !pool.has(&entry.path, size),
            node => node.is_opaque(),
        });
        let git = repository.path();
        unkept
            .map(|entry| format!("{git}/{}", &*entry.path))
            .collect()
    }

    /// The folder with a repository's working files.
    fn folder(&self, repository: &Repository) -> PathBuf {
        TreePath::new(&repository.folder).under(&self.root)
    }

    fn git_dir(&self, repository: &Repository) -> PathBuf {
        self.root.join(&repository.git_dir).components().collect()
    }

    /// The folder with its HEAD and its index.
    fn own_dir(&self, repository: &Repository) -> PathBuf {
        own_part(repository).under(&self.git_dir(repository))
    }

    fn pool(&self, repository: &Repository) -> Pool {
        Pool::of(&self.dir, &self.git_dir(repository))
    }

    /// A new folder of our own. It may get a repository's settings, so its name says which job it
    /// goes with if a kill leaves it behind.
    fn scratch(&self) -> Result<TempDir> {
        let parent = scratch_folder(&self.dir);
        let prefix = format!("{}.", self.holder);
        let made =
            fs::create_dir_all(&parent).and_then(|()| TempDir::with_prefix_in(prefix, &parent));
        made.map_err(|error| Error::storage(&parent, error))
    }

    /// Whether its `.git` leads to its git directory now.
    fn is_linked(&self, repository: &Repository) -> bool {
        repository.pointer.is_none()
            || Folders::of(&self.folder(repository))
                .is_ok_and(|now| canonical(&now.own) == self.own_dir(repository))
    }
}

fn scratch_folder(dir: &PluginDir) -> PathBuf {
    dir.repositories().join("scratch")
}

/// Those that are in use or were left behind, each with its job.
fn scratch_folders(dir: &PluginDir) -> impl Iterator<Item = (JobId, PathBuf)> + use<> {
    let folders = fs::read_dir(scratch_folder(dir)).into_iter().flatten();
    folders.flatten().filter_map(|folder| {
        let name = folder.file_name().into_string().ok()?;
        let (job, _) = name.split_once('.')?;
        Some((job.to_owned().try_into().ok()?, folder.path()))
    })
}

/// Where in its git directory a repository has its HEAD and its index.
fn own_part(repository: &Repository) -> &TreePath {
    TreePath::new(repository.worktree.as_deref().unwrap_or_default())
}

fn head_of(repository: &Repository) -> TreePathBuf {
    own_part(repository).join(b"HEAD")
}
