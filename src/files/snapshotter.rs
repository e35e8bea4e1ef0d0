//! Takes snapshots of one Target.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use indicatif::{HumanBytes, HumanCount};
use machine::files::{Refs, SnapshotId};
use machine::{Code, JobId};
use rayon::prelude::*;
use store::PluginDir;

use super::Contents;
use super::contents::Turn;
use super::ignore::Repositories;
use super::times::{Stamp, Times};
use super::tree::{Entry, Node, Tree, locate};
use super::walk::{Found, Limits, State, Walk};
use crate::Error;
use crate::system::{Environment, platform};

const LIMITS: Limits = Limits {
    file_bytes: 256 << 20,
    entries: 600_000,
    bytes: 16 << 30,
};

/// Takes the snapshots of one Target for one stream.
pub struct Snapshotter {
    pub(super) contents: Contents,
    /// On Windows it has the prefix that makes every name literal, and lifts the limit on length.
    pub(super) root: PathBuf,
    pub(super) environment: Environment,
    pub(super) limits: Limits,
    holder: JobId,
    repositories: Repositories,
    pub(super) times: Option<Times>,
    /// The snapshots that later ones are compared with.
    pub(super) earlier: Vec<Arc<Tree>>,
    /// The one that was followed last, so that it need not be read again.
    followed: Option<(SnapshotId, Arc<Tree>)>,
    is_unwanted: Arc<AtomicBool>,
}

impl Snapshotter {
    /// Its snapshots are kept until `holder` is pruned.
    pub fn new(
        dir: &PluginDir,
        target: &Path,
        holder: &JobId,
        environment: &Environment,
    ) -> Result<Self, Error> {
        Ok(Self {
            contents: Contents::open(dir)?,
            root: platform::literal(target),
            environment: environment.clone(),
            limits: LIMITS,
            holder: holder.clone(),
            repositories: Repositories::new(target, environment),
            times: None,
            earlier: Vec::new(),
            followed: None,
            is_unwanted: Arc::default(),
        })
    }

    pub(crate) fn contents(&mut self) -> &mut Contents {
        &mut self.contents
    }

    /// The state of the Target's repository, if it is one that git can read.
    pub(crate) fn refs(&self) -> Option<Refs> {
        super::Git::at(&self.root, &self.environment)?.refs()
    }

    /// Once `flag` is set, a snapshot that is being taken is given up.
    pub(crate) fn give_up_at(&mut self, flag: Arc<AtomicBool>) {
        self.is_unwanted = flag;
    }

    /// From now on, snapshots cover what this one does, so that they can be compared with it.
    pub fn follow(&mut self, id: &SnapshotId) -> Result<(), Error> {
        let tree = self.tree(id)?;
        self.earlier.push(Arc::clone(&tree));
        self.followed = Some((id.clone(), tree));
        Ok(())
    }

    /// Takes a snapshot, which is on the disk by the time that this returns.
    pub fn take(&mut self) -> Result<SnapshotId, Error> {
        self.take_rereading(&[])
    }

    /// The same, and the files at `paths`, which are in order, are read whatever their times say.
    pub(super) fn take_rereading(&mut self, paths: &[BString]) -> Result<SnapshotId, Error> {
        let found = self.walk()?;
        let turn = self.contents.writing()?;
        let times = self.times.take().or_else(|| Times::load(&turn, &self.root));
        let times = times.filter(|times| turn.is_held(&times.id).unwrap_or(false));

        let mut unchanged = times.as_ref().map(Times::unchanged_in_order);
        let known = found
            .iter()
            .map(move |Found { path, state, .. }| match *state {
                State::ToRead { stamp, .. }
                    if paths
                        .binary_search_by_key(&path.as_bstr(), |it| it.as_bstr())
                        .is_err() =>
                {
                    unchanged.as_mut()?(path, stamp)
                }
                _ => None,
            });
        let known: Vec<_> = known.collect();

        let reader = Reader {
            turn: &turn,
            root: &self.root,
            longest: self.limits.file_bytes,
        };
        let read = found.into_par_iter().zip(known).map(|(found, known)| {
            unless_given_up(&self.is_unwanted)?;
            reader.read(found, known)
        });
        let (entries, stamps): (Vec<_>, Vec<_>) = read
            .filter_map(Result::transpose)
            .collect::<Result<_, _>>()?;

        let tree = Tree(entries);
        let same = times.filter(|times| *times.tree == tree);
        let (id, tree) = match &same {
            Some(times) => (times.id.clone(), Arc::clone(&times.tree)),
            None => (tree.save(&turn)?, Arc::new(tree)),
        };
        turn.hold(&id, &self.holder)?;
        turn.commit()?;

        let times = self.times.insert(Times {
            id: id.clone(),
            tree,
            stamps,
        });
        if same.is_none_or(|same| same.stamps != times.stamps) {
            // Without it, the next Task only reads more.
            let _ = times.save(&self.contents.dir, &self.root);
        }
        Ok(id)
    }

    pub(crate) fn tree(&mut self, id: &SnapshotId) -> Result<Arc<Tree>, Error> {
        let followed = self.followed.iter().map(|(id, tree)| (id, tree));
        match self
            .times
            .iter()
            .map(|times| (&times.id, &times.tree))
            .chain(followed)
            .find(|it| it.0 == id)
        {
            Some((_, tree)) => Ok(Arc::clone(tree)),
            None => Ok(Arc::new(Tree::load(&self.contents.reading()?, id)?)),
        }
    }

    /// A Task that fills new folders past a limit must not cost the snapshot of all else.
    fn walk(&self) -> Result<Vec<Found>, Error> {
        if let Some(error) = fs::read_dir(&self.root)
            .err()
            .filter(|error| error.kind() != ErrorKind::NotFound)
        {
            return Err(Error::Setup(format!(
                "The Target can't be listed: {error}."
            )));
        }
        let (root, repositories, earlier, limits) =
            (&*self.root, &self.repositories, &*self.earlier, self.limits);
        let walk = Walk {
            root,
            repositories,
            earlier,
            enters_new_folders: true,
            limits,
            begun: SystemTime::now(),
            is_unwanted: &self.is_unwanted,
        };
        let roomier = Limits {
            entries: 2 * limits.entries,
            bytes: 2 * limits.bytes,
            ..limits
        };
        let without_new_folders = || {
            Walk {
                enters_new_folders: false,
                limits: roomier,
                ..walk
            }
            .run()
        };
        let found = walk.run().or_else(|| {
            if earlier.is_empty() {
                None
            } else {
                without_new_folders()
            }
        });
        unless_given_up(&self.is_unwanted)?;
        found.ok_or_else(|| {
            let (entries, bytes) = (HumanCount(limits.entries), HumanBytes(limits.bytes));
            let message = format!(
                "The Target {} is too large to protect: it has over {entries} files and folders, or over {bytes}. \
                 Add its large folders to .gitignore. To run Tasks with no undo instead, set \"snapshots\": false.",
                dunce::simplified(root).display()
            );
            Code::BadTarget.because(message).into()
        })
    }
}

fn unless_given_up(is_unwanted: &AtomicBool) -> Result<(), Error> {
    match is_unwanted.load(Relaxed) {
        true => Err(Error::Setup("The snapshot was given up.".to_owned())),
        false => Ok(()),
    }
}

/// Turns what a walk found into entries.
struct Reader<'a> {
    turn: &'a Turn<'a>,
    root: &'a Path,
    longest: u64,
}

impl Reader<'_> {
    /// A file that is `known` is not opened. There is no entry for one that has vanished since the walk.
    fn read(&self, found: Found, known: Option<Node>) -> Result<Option<(Entry, Stamp)>, Error> {
        let Found {
            path,
            is_ignored,
            state,
        } = found;
        let (node, stamp) = match state {
            State::Known(node) => (Some(node), Stamp::default()),
            State::ToRead {
                is_link,
                mode,
                size,
                stamp,
                is_lasting,
            } => {
                let node = match known {
                    Some(node) => Some(node),
                    None if is_link => self.link(&locate(self.root, &path))?,
                    None => self.file(&locate(self.root, &path), mode, size)?,
                };
                (node, if is_lasting { stamp } else { Stamp::default() })
            }
        };
        Ok(node.map(|node| {
            (
                Entry {
                    path,
                    node,
                    is_ignored,
                },
                stamp,
            )
        }))
    }

    fn file(&self, path: &Path, mode: u16, size: u64) -> Result<Option<Node>, Error> {
        let content = match platform::open_regular(path) {
            Ok(file) => self.turn.store(file.take(self.longest + 1), size)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => None,
        };
        let content = content.filter(|content| content.size <= self.longest);
        Ok(Some(content.map_or(Node::Unread(size), |content| {
            Node::File(content, mode)
        })))
    }

    fn link(&self, path: &Path) -> Result<Option<Node>, Error> {
        let content = match fs::read_link(path) {
            Ok(text) => self.turn.store(text.as_os_str().as_encoded_bytes(), 0)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => None,
        };
        Ok(Some(content.map_or(Node::Unread(0), |content| {
            Node::Link(content, platform::link_kind(path))
        })))
    }
}
