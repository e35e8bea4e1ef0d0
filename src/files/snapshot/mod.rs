//! Takes snapshots of one Target: walks it, reads the files with new stamps, and stores a tree.

pub(super) mod tree;

mod ignore;
mod read;
mod stamps;
mod walk;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use machine::JobId;
use machine::files::{Refs, Scope, SnapshotId};
use rayon::prelude::*;
use store::PluginDir;

use self::ignore::Repositories;
use self::read::Reader;
pub(super) use self::stamps::{Stamp, StampCache};
pub(crate) use self::tree::{Entry, Node, Tree};
pub(super) use self::walk::Limits;
use self::walk::{Found, State, Walk};
use super::git::Git;
use super::{Contents, Error, Result, TreePathBuf};
use crate::system::{Environment, platform};
use crate::trace::OrTrace;

const LIMITS: Limits = Limits {
    file_bytes: 256 << 20,
    entries: 600_000,
    bytes: 16 << 30,
};

/// Takes the snapshots of one Target for one job.
pub struct Snapshotter {
    pub(crate) contents: Contents,
    /// On Windows it has the prefix that makes every name literal, and lifts the limit on length.
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    pub(super) limits: Limits,
    /// The latest snapshot, with the stamps of its files.
    pub(super) cache: Option<StampCache>,
    /// The snapshots that later ones are compared with.
    pub(super) followed: Vec<Arc<Tree>>,
    /// The one that was followed last, so that it need not be read again.
    last_followed: Option<(SnapshotId, Arc<Tree>)>,
    dir: PluginDir,
    holder: JobId,
    repositories: Repositories,
    is_unwanted: Arc<AtomicBool>,
}

/// A snapshot that was just taken.
#[derive(Debug)]
pub struct Taken {
    /// The name under which the contents keep it.
    pub id: SnapshotId,
    /// Whether every path was looked at.
    pub is_whole: bool,
    /// The paths, in order, that changed with no report, at any time since the last whole snapshot.
    #[allow(dead_code)]
    pub(crate) unreported: Vec<TreePathBuf>,
}

impl Snapshotter {
    /// Its snapshots are kept until `holder` is pruned.
    pub fn new(
        dir: &PluginDir,
        target: &Path,
        holder: &JobId,
        environment: &Environment,
    ) -> Result<Self> {
        Ok(Self {
            contents: Contents::open(dir)?,
            root: platform::literal(target),
            environment: environment.clone(),
            limits: LIMITS,
            cache: None,
            followed: Vec::new(),
            last_followed: None,
            dir: dir.clone(),
            holder: holder.clone(),
            repositories: Repositories::new(target, environment),
            is_unwanted: Arc::default(),
        })
    }

    /// The state of the Target's repository, if it is one that git can read.
    pub(crate) fn refs(&self) -> Option<Refs> {
        let git = Git::at(&self.root, &self.environment)?;
        git.refs().or_trace("read the repository's refs")
    }

    /// Once `flag` is set, a snapshot that is being taken is given up.
    pub(crate) fn give_up_at(&mut self, flag: Arc<AtomicBool>) {
        self.is_unwanted = flag;
    }

    /// From now on, snapshots cover what this one does, so that they can be compared with it.
    pub(crate) fn follow(&mut self, id: &SnapshotId) -> Result<()> {
        let tree = self.tree(id)?;
        self.followed.push(Arc::clone(&tree));
        self.last_followed = Some((id.clone(), tree));
        Ok(())
    }

    /// What a snapshot holds.
    pub(crate) fn tree(&mut self, id: &SnapshotId) -> Result<Arc<Tree>> {
        match (&self.cache, &self.last_followed) {
            (Some(latest), _) if latest.id == *id => Ok(Arc::clone(&latest.tree)),
            (_, Some((followed, tree))) if followed == id => Ok(Arc::clone(tree)),
            _ => Ok(Arc::new(Tree::load(&self.contents.reading()?, id)?)),
        }
    }

    /// Takes a snapshot, which is on the disk by the time that this returns.
    pub fn take(&mut self) -> Result<SnapshotId> {
        self.take_rereading(&[])
    }

    /// Watches the Target from the next whole snapshot on. `on_save` is called on another thread
    /// when there may be something for [`Scope::Saves`], at most once between two snapshots.
    pub fn watch(&mut self, _on_save: impl Fn() + Send + Sync + 'static) {}

    /// Takes a snapshot of at least `scope`. The sorted paths `also` are read whatever was
    /// reported, and whatever their stamps say.
    #[allow(dead_code)]
    pub(crate) fn take_within(&mut self, _scope: Scope, also: &[TreePathBuf]) -> Result<Taken> {
        Ok(Taken {
            id: self.take_rereading(also)?,
            is_whole: true,
            unreported: Vec::new(),
        })
    }

    /// Takes a whole snapshot, and reads the files at the sorted `paths` whatever their stamps say.
    pub(super) fn take_rereading(&mut self, paths: &[TreePathBuf]) -> Result<SnapshotId> {
        // The walk needs no contents, so other processes don't wait for it.
        let found = self.walk()?;
        let transaction = self.contents.writing()?;
        let cache = self.cache.take();
        let cache = cache
            .or_else(|| StampCache::load(&transaction, &self.root))
            // It vouches for contents, which are gone if its snapshot was pruned.
            .filter(|cache| transaction.is_held(&cache.id).unwrap_or(false));
        let cached = cached_nodes(cache.as_ref(), &found, paths);

        let reader = Reader {
            transaction: &transaction,
            root: &self.root,
            longest: self.limits.file_bytes,
        };
        let read = found.into_par_iter().zip(cached).map(|(found, cached)| {
            check_wanted(&self.is_unwanted)?;
            reader.read(found, cached)
        });
        let (entries, stamps): (Vec<_>, Vec<_>) =
            read.filter_map(Result::transpose).collect::<Result<_>>()?;

        // If nothing has changed, there is nothing to encode or to store.
        let tree = Tree { entries };
        let same = cache.filter(|cache| *cache.tree == tree);
        let (id, tree) = match &same {
            Some(cache) => (cache.id.clone(), Arc::clone(&cache.tree)),
            None => (tree.save(&transaction)?, Arc::new(tree)),
        };
        transaction.hold(&id, &self.holder)?;
        transaction.commit()?;

        let cache = self.cache.insert(StampCache { id, tree, stamps });
        if same.is_none_or(|same| same.stamps != cache.stamps) {
            // Without it, the next Task only reads more.
            let saved = cache.save(&self.dir, &self.root);
            saved.or_trace("save the cache of file times");
        }
        Ok(cache.id.clone())
    }

    fn walk(&self) -> Result<Vec<Found>> {
        // A Target that is gone is empty. One that can't be listed must not be taken for that.
        if let Err(error) = fs::read_dir(&self.root)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(Error::Unlistable(error));
        }
        let limits = self.limits;
        let mut walk = Walk {
            root: &self.root,
            repositories: &self.repositories,
            earlier: &self.followed,
            enters_new_folders: true,
            limits,
            begun: SystemTime::now(),
            is_unwanted: &self.is_unwanted,
        };
        let mut found = walk.run();
        // A job that fills new folders past a limit must not cost the snapshot of all else.
        if found.is_none() && !self.followed.is_empty() {
            walk.enters_new_folders = false;
            walk.limits.entries *= 2;
            walk.limits.bytes *= 2;
            found = walk.run();
        }
        check_wanted(&self.is_unwanted)?;
        found.ok_or_else(|| Error::TooLarge {
            target: dunce::simplified(&self.root).to_owned(),
            most_entries: limits.entries,
            most_bytes: limits.bytes,
        })
    }
}

/// For each of `found`, what the cache has for it, unless it has changed or is to be `reread`.
fn cached_nodes(
    cache: Option<&StampCache>,
    found: &[Found],
    reread: &[TreePathBuf],
) -> Vec<Option<Node>> {
    let mut unchanged = cache.map(StampCache::unchanged_in_order);
    let cached = found.iter().map(|found| match found.state {
        State::ToRead { stamp, .. } if reread.binary_search(&found.path).is_err() => {
            unchanged.as_mut()?(&found.path, stamp)
        }
        _ => None,
    });
    cached.collect()
}

fn check_wanted(is_unwanted: &AtomicBool) -> Result<()> {
    if is_unwanted.load(Relaxed) {
        return Err(Error::GivenUp);
    }
    Ok(())
}
