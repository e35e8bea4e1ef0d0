//! Takes snapshots of one Target: walks it, reads the files with new stamps, and stores a tree.
//! While the Target is watched, a snapshot can walk only the part that the system reported.

mod budget;
mod find;
mod focus;
mod found;
mod ignore;
mod limits;
mod part;
mod probe;
mod read;
mod runs;
mod stamps;
mod take;
mod tree;
mod walk;
mod watch;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use machine::JobId;
use machine::files::{Refs, Repository, Scope, SnapshotId};
use store::PluginDir;

#[cfg(test)]
pub(super) use self::budget::{Budget, Size};
pub(crate) use self::budget::{PastBudget, is_made_by_tool};
use self::ignore::Repositories;
pub(super) use self::limits::Limits;
pub(crate) use self::probe::Probe;
pub(super) use self::read::Reader;
pub(super) use self::runs::{root_hash, runs};
pub(super) use self::stamps::{Stamp, StampCache};
pub(crate) use self::tree::{Entry, Node, Tree};
use self::watch::Watch;
use super::git::read_refs;
use super::{Contents, Error, GitDirs, Result, TreePathBuf};
use crate::system::{Environment, platform};

/// Takes the snapshots of one Target for one job.
pub struct Snapshotter {
    pub(crate) contents: Contents,
    /// On Windows it has the prefix that makes every name literal, and lifts the limit on length.
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) git_dirs: GitDirs,
    pub(super) limits: Limits,
    holds_ignored_folders: bool,
    /// The ignored folders that have grown too much since the first snapshot that is followed.
    outgrown: BTreeSet<TreePathBuf>,
    /// The latest snapshot, with the stamps of its files.
    pub(super) cache: Option<StampCache>,
    /// The snapshots that later ones are compared with.
    pub(super) followed: Vec<Arc<Tree>>,
    /// Those that were followed when the latest was taken.
    covered: Vec<Arc<Tree>>,
    /// The one that was followed last, so that it need not be read again.
    last_followed: Option<(SnapshotId, Arc<Tree>)>,
    watch: Option<Watch>,
    /// Whether the latest snapshot relied on reports.
    is_partial: bool,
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
    /// The paths, in order, that differ from the previous snapshot with no report. They may have
    /// changed at any time since the last whole one, so there are none if that is the previous.
    pub unreported: Vec<TreePathBuf>,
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
            limits: Limits::DEFAULT,
            holds_ignored_folders: true,
            outgrown: BTreeSet::new(),
            git_dirs: GitDirs::new(dir, target, holder, environment),
            cache: None,
            followed: Vec::new(),
            covered: Vec::new(),
            last_followed: None,
            watch: None,
            is_partial: false,
            dir: dir.clone(),
            holder: holder.clone(),
            repositories: Repositories::new(target, environment)?,
            is_unwanted: Arc::default(),
        })
    }

    pub(super) fn dir(&self) -> &PluginDir {
        &self.dir
    }

    /// The state of the Target's repositories, to go with the latest snapshot. There is none if it
    /// has no repository, or git can't read its own.
    pub(crate) fn refs(&self) -> Option<Refs> {
        read_refs(&self.root, &self.environment, self.cache.as_ref())
    }

    /// Keeps the repositories that the latest snapshot shows.
    pub fn keep_repositories(&mut self) -> Result<Vec<Repository>> {
        match &self.cache {
            Some(latest) => self.git_dirs.find(&mut self.contents, &latest.tree),
            None => Ok(Vec::new()),
        }
    }

    /// Once `flag` is set, a snapshot that is being taken is given up.
    pub(crate) fn give_up_at(&mut self, flag: Arc<AtomicBool>) {
        self.is_unwanted = flag;
    }

    /// Its snapshots hold no ignored folder, unless one that they follow does. That is for a private
    /// copy, whose ignored folders neither come from the Target nor are applied to it.
    pub(crate) fn leave_out_ignored_folders(&mut self) {
        self.holds_ignored_folders = false;
    }

    /// From now on, snapshots cover what this one does, so that they can be compared with it.
    pub fn follow(&mut self, id: &SnapshotId) -> Result<()> {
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
        Ok(self.take_within(Scope::Everything, &[])?.id)
    }

    /// Watches the Target from the next snapshot on, which is a whole one. `on_save` is called when
    /// there may be something for [`Scope::Saves`], at most once until the next snapshot begins.
    /// It runs on a thread that snapshots wait for, so it must not block.
    pub fn watch(&mut self, on_save: impl Fn() + Send + Sync + 'static) {
        self.watch = Some(Watch::new(&self.root, on_save));
    }

    /// Takes a snapshot of `scope`, or a whole one if the reports can't be relied on. The sorted
    /// paths `also` are read whatever was reported, and whatever their stamps say.
    pub fn take_within(&mut self, scope: Scope, also: &[TreePathBuf]) -> Result<Taken> {
        if let Some(watch) = &mut self.watch {
            watch.begin_snapshot();
        }
        match self.take_part(scope, also)? {
            Some(id) => Ok(Taken {
                id,
                is_whole: false,
                unreported: Vec::new(),
            }),
            None => self.take_whole(also),
        }
    }
}

fn check_wanted(is_unwanted: &AtomicBool) -> Result<()> {
    if is_unwanted.load(Relaxed) {
        return Err(Error::GivenUp);
    }
    Ok(())
}
