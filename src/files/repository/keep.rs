//! Takes the snapshots of the git directories. One that has not changed costs a look at its files'
//! times, and no write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::{io, mem};

use bstr::ByteSlice;
use machine::files::{Kept, Repository, SnapshotId};
use rayon::prelude::*;

use super::GitDirs;
use super::pool::Pool;
use super::walk::{Seen, Survey, Walk};
use crate::files::contents::Hash;
use crate::files::git::{Folders, paths_named, read_if_present};
use crate::files::snapshot::Reader;
use crate::files::{
    Contents, Error, Node, Result, Transaction, Tree, TreePath, TreePathBuf, canonical,
};
use crate::system::platform;
use crate::trace::OrTrace;

/// The size of the longest file that is kept, apart from objects.
const LONGEST_FILE: u64 = 256 << 20;
/// How often the objects are listed, if a gc takes some away before they are shared.
const ATTEMPTS: usize = 3;

/// A git directory's latest snapshot.
#[derive(Clone)]
pub(super) struct Latest {
    pub(super) id: SnapshotId,
    /// That of the survey which it was taken after, if that was reliable.
    pub(super) digest: Option<Hash>,
}

impl GitDirs {
    /// Keeps each repository that a snapshot of the Target's `files` shows.
    pub(in crate::files) fn find(
        &mut self,
        contents: &mut Contents,
        files: &Tree,
    ) -> Result<Vec<Repository>> {
        let found = paths_named(files, ".git").filter_map(|git| self.locate(git.parent()));
        let mut repositories = Vec::from_iter(found);
        // A submodule's git directory is inside that of the repository around it, which goes first.
        repositories.sort_by(|a, b| a.folder.cmp(&b.folder));
        let kept = self.keep(contents, &repositories)?;
        for (repository, first) in repositories.iter_mut().zip(kept) {
            repository.first = first;
        }
        Ok(repositories)
    }

    /// There is none if `.git` leads to no HEAD, or by a path that is not Unicode.
    fn locate(&self, folder: &TreePath) -> Option<Repository> {
        let dir = folder.under(&self.root);
        let folders = Folders::of(&dir).or_trace("find a repository's folders")?;
        let (own, common) = (canonical(&folders.own), canonical(&folders.common));
        if !own.join("HEAD").is_file() {
            return None;
        }
        let text = |path: TreePathBuf| path.as_bytes().to_str().ok().map(str::to_owned);
        let git_dir = match TreePathBuf::relative(&self.root, &common) {
            Some(inside) => text(inside)?,
            None => common.to_str()?.to_owned(),
        };
        let worktree = text(TreePathBuf::relative(&common, &own)?)?;
        let mut pointer = None;
        if own != dir.join(".git") {
            // git makes no difference between a link and a file that leads to the same place.
            pointer = Some(match read_if_present(&dir.join(".git")).ok()? {
                Some(bytes) => String::from_utf8(bytes).ok()?,
                None => format!("gitdir: {}\n", own.to_str()?),
            });
        }
        Some(Repository {
            folder: text(folder.to_owned())?,
            git_dir,
            worktree: (!worktree.is_empty()).then_some(worktree),
            pointer,
            first: Kept {
                snapshot: SnapshotId(String::new()),
                is_linked: true,
            },
        })
    }

    /// How each of the job's repositories is now.
    pub(super) fn keep(
        &mut self,
        contents: &mut Contents,
        repositories: &[Repository],
    ) -> Result<Vec<Kept>> {
        let paths = self.paths(repositories);
        let mut surveys = survey_all(&paths)?;
        self.last_seen = digests(&surveys);
        surveys.retain(|path, survey| !self.latest.get(path).is_some_and(|old| old.shows(survey)));

        if !surveys.is_empty() {
            let transaction = contents.writing()?;
            let mut taken = Vec::new();
            for (path, survey) in surveys {
                let latest = self.take(&transaction, &path, &paths, survey)?;
                transaction.hold(&latest.id, &self.holder)?;
                taken.push((path, latest));
            }
            transaction.commit()?;
            self.latest.extend(taken);
        }
        let kept = |(repository, path)| Kept {
            snapshot: self.latest[path].id.clone(),
            is_linked: self.is_linked(repository),
        };
        Ok(repositories.iter().zip(&paths).map(kept).collect())
    }

    /// Whether a git directory has changed since this or a snapshot last looked.
    pub(crate) fn look_for_change(&mut self, repositories: &[Repository]) -> Result<bool> {
        let now = digests(&survey_all(&self.paths(repositories))?);
        Ok(mem::replace(&mut self.last_seen, now) != self.last_seen)
    }

    fn paths(&self, repositories: &[Repository]) -> Vec<PathBuf> {
        let git_dir = |repository| self.git_dir(repository);
        repositories.iter().map(git_dir).collect()
    }

    fn take(
        &self,
        transaction: &Transaction<'_>,
        git_dir: &Path,
        others: &[PathBuf],
        survey: Survey,
    ) -> Result<Latest> {
        let pool = Pool::of(&self.dir, git_dir);
        // It vouches for contents and objects, which are gone if nothing holds it.
        let previous = pool
            .latest()
            .filter(|old| transaction.is_held(&old.id).unwrap_or(false));
        if let Some(previous) = &previous
            && previous.shows(&survey)
        {
            return Ok(previous.clone());
        }
        let previous = previous.and_then(|Latest { id, .. }| {
            let tree =
                Tree::load(transaction, &id).or_trace("read a repository's last snapshot")?;
            Some((id, tree))
        });

        let begun = pool.begin_snapshot()?;
        // Objects are listed after the refs are read, so that each ref finds all of its own.
        let mut entries = read_files(transaction, git_dir, survey.found)?;
        let none = Tree::default();
        let known = previous.as_ref().map_or(&none, |(_, tree)| tree);
        entries.extend(self.share_objects(&pool, git_dir, others, known)?);

        let previous = previous.as_ref().map(|(id, tree)| (id, tree));
        let latest = Latest {
            id: tree_of(entries).save(transaction, previous)?,
            digest: survey.is_reliable.then_some(survey.digest),
        };
        pool.finish_snapshot(&begun, &latest.id)?;
        pool.set_latest(&latest)?;
        Ok(latest)
    }

    fn share_objects(
        &self,
        pool: &Pool,
        git_dir: &Path,
        others: &[PathBuf],
        known: &Tree,
    ) -> Result<BTreeMap<TreePathBuf, Node>> {
        let mut objects = BTreeMap::new();
        for _ in 0..ATTEMPTS {
            let listed = Walk::objects(git_dir, others).map_err(Error::Unlistable)?;
            let count = listed.len();
            objects = pool.share(git_dir, listed, known, self.copy_budget)?;
            if objects.len() == count {
                break;
            }
        }
        let unpushed = self.stand_in_for_large_packs(pool, git_dir, &objects, known);
        let unpushed = unpushed.or_trace("pack the unpushed commits");
        objects.extend(unpushed.into_iter().flatten());
        Ok(objects)
    }
}

impl Latest {
    fn shows(&self, survey: &Survey) -> bool {
        self.digest == Some(survey.digest)
    }
}

fn survey_all(git_dirs: &[PathBuf]) -> Result<BTreeMap<PathBuf, Survey>> {
    let survey = |path: &PathBuf| Ok((path.clone(), Walk::survey(path, git_dirs)?));
    let surveys: io::Result<_> = git_dirs.par_iter().map(survey).collect();
    surveys.map_err(Error::Unlistable)
}

fn digests(surveys: &BTreeMap<PathBuf, Survey>) -> Vec<Hash> {
    surveys.values().map(|survey| survey.digest).collect()
}

/// Stores all but the objects. A file that has vanished since the survey is left out.
fn read_files(
    transaction: &Transaction<'_>,
    git_dir: &Path,
    found: Vec<(TreePathBuf, Seen)>,
) -> Result<BTreeMap<TreePathBuf, Node>> {
    let reader = Reader {
        transaction,
        root: &platform::literal(git_dir),
        longest: LONGEST_FILE,
        is_unwanted: &AtomicBool::new(false),
    };
    let read = |(path, seen): (TreePathBuf, Seen)| {
        let node = match seen {
            Seen::Folder { mode } => Some(Node::Folder { mode }),
            Seen::SkippedFolder => Some(Node::SkippedFolder),
            Seen::File { size, .. } if size > LONGEST_FILE => Some(Node::UnreadFile { size }),
            Seen::File { mode, size } => reader.file(&path.under(reader.root), mode, size)?,
            Seen::Link => reader.link(&path.under(reader.root))?,
            Seen::Object { .. } => None,
        };
        Ok(node.map(|node| (path, node)))
    };
    let read = found.into_par_iter().map(read);
    read.filter_map(Result::transpose).collect()
}

pub(super) fn tree_of(nodes: BTreeMap<TreePathBuf, Node>) -> Tree {
    Tree::default().with(nodes.into_iter().map(|(path, node)| (path, Some(node))))
}
