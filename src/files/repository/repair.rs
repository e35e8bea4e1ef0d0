//! Brings back a repository that is gone, broken or blank, from the files of its snapshot.
//!
//! It does the least that makes git accept the repository again, since a broken one can have later
//! work in it: first the objects, then the other files, and the refs only if it has none of its own.

use std::fs;
use std::io;
use std::path::Path;

use machine::files::{Condition, GitEdit, GitRun};
use rayon::prelude::*;

use super::checksum::is_intact;
use super::replica::{holds_refs, state_of};
use super::undo::{Hindrance, Outcome, Undo};
use super::walk::is_cache;
use super::{head_of, own_part};
use crate::files::git::{Folders, Git};
use crate::files::path::{DRAFTS, remove_folder};
use crate::files::{Error, Node, Result, Tree, TreePath, canonical};
use crate::system::platform;

pub(super) struct Repair<'a, 'b> {
    undo: &'a mut Undo<'b>,
    run: &'b GitRun<'b>,
    /// The condition that it had, and the one that the job's edits left it in.
    wanted: Condition,
    damaged: Condition,
    /// Its git directory before those edits, and as the job left it.
    old: Tree,
    left: Tree,
}

impl<'a, 'b> Repair<'a, 'b> {
    /// `run` is of edits to the repository as a whole.
    pub(super) fn new(undo: &'a mut Undo<'b>, run: &'b GitRun<'b>) -> Result<Self> {
        let GitEdit::Whole { before, after } = run.edit else {
            unreachable!("the caller has picked such a run");
        };
        let transaction = undo.contents.reading()?;
        let old = Tree::load(&transaction, &run.before.snapshot)?;
        let left = Tree::load(&transaction, &undo.history.latest(undo.index).snapshot)?;
        drop(transaction);
        Ok(Self {
            undo,
            run,
            wanted: before,
            damaged: after,
            old,
            left,
        })
    }

    /// Says whether there was anything to repair.
    pub(super) fn run(mut self, outcome: &mut Outcome) -> Result<bool> {
        let needs_files = self.needs_files()?;
        let repository = self.run.repository;
        let needs_pointer = !self.undo.git_dirs.is_linked(repository);
        if needs_files {
            if !self.undo.is_dry_run {
                self.drop_caches()
                    .map_err(|source| self.partly_written(source))?;
            }
            self.put_back_objects()?;
            if self.needs_files()? {
                self.put_back_files(false)?;
            }
            if self
                .old
                .entries
                .iter()
                .any(|entry| entry.node.is_unread_file())
            {
                outcome.incomplete.push(repository.path());
            } else if !self.undo.is_dry_run && self.needs_files()? {
                self.put_back_files(true)?;
            }
        }
        if needs_pointer && !self.put_back_pointer()? {
            outcome.hinder(self.run, Hindrance::ChangedSince);
        } else if needs_files || needs_pointer {
            outcome.restore(self.run);
        }
        Ok(needs_files || needs_pointer)
    }

    /// Whether its git directory is in a worse condition than it was.
    fn needs_files(&self) -> Result<bool> {
        let own = self.undo.git_dirs.own_dir(self.run.repository);
        let mut now = self.condition_of(&own)?;
        if self.damaged == Condition::Broken
            && now > Condition::Broken
            && let Some(git) = self.git_for(&own)
            && !git.is_complete()?
        {
            now = Condition::Broken;
        }
        Ok(now < self.wanted)
    }

    fn condition_of(&self, git_dir: &Path) -> Result<Condition> {
        let has_head = git_dir.join("HEAD").is_file();
        Ok(state_of(self.git_for(git_dir).as_ref(), has_head, true)?.condition)
    }

    fn git_for(&self, git_dir: &Path) -> Option<Git> {
        Git::bare(git_dir, &self.undo.git_dirs.environment)
    }

    /// They may be damaged too, or list objects that are gone.
    fn drop_caches(&self) -> io::Result<()> {
        let objects = self.undo.git_dir().join("objects");
        let folders = ["info", "pack"].map(|name| objects.join(name));
        // No link is followed, as it could lead to another repository.
        let folders = folders
            .iter()
            .filter(|folder| canonical(folder) == **folder);
        for entry in folders.flat_map(fs::read_dir).flatten() {
            let entry = entry?;
            if !is_cache(TreePath::new(&entry.file_name().to_string_lossy())) {
                continue;
            } else if entry.file_type()?.is_dir() {
                remove_folder(&entry.path())?;
            } else {
                platform::remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// An undo always has a dry run first, and that checks each file which is to go back.
    fn put_back_objects(&self) -> Result<()> {
        let git_dir = self.undo.git_dir();
        let pool = self.undo.git_dirs.pool(self.run.repository);
        let lacks = |path: &TreePath, size| {
            let place = path.under(&platform::literal(&git_dir));
            !place.metadata().is_ok_and(|file| file.len() == size)
        };
        let missing = self
            .old
            .entries
            .par_iter()
            .filter_map(|entry| match entry.node {
                Node::Object { size } if lacks(&entry.path, size) => Some(&*entry.path),
                _ => None,
            });
        if self.undo.is_dry_run {
            return match missing.find_any(|path| !is_intact(path, &pool.place(path))) {
                Some(path) => Err(self.damage(pool.place(path).as_path())),
                None => Ok(()),
            };
        }
        missing.try_for_each(|path| {
            let given = pool.give_back(path, &git_dir);
            given.map_err(|source| self.partly_written(source))
        })
    }

    /// Writes the files that the job has changed or removed, and that nobody has changed since.
    fn put_back_files(&mut self, replaces_refs: bool) -> Result<()> {
        let repository = self.run.repository;
        let git_dir = self.undo.git_dir();
        // The other worktrees' repository is in use, and only this one's part of it is missing.
        let is_only_worktree =
            repository.worktree.is_some() && self.condition_of(&git_dir)? == Condition::Sound;
        let scope = if is_only_worktree {
            own_part(repository)
        } else {
            TreePath::ROOT
        };

        let (_, current) = self.undo.current()?;
        let is_as_left = |path: &TreePath| current.held(path) == self.left.held(path);
        let mut differing = self.old.differences(&current);
        differing.retain(|path| *path == scope || path.is_inside(scope));
        // A ref's old file would hide a newer value among the packed refs.
        let has_own_refs = self.damaged != Condition::Blank
            && (differing.iter()).any(|path| holds_refs(path) && current.held(path).is_some());
        let heads = [head_of(repository), TreePath::new("HEAD").to_owned()];

        let mut nodes = Vec::new();
        let mut last = Vec::new();
        for path in differing {
            let is_ref = holds_refs(path) || path.is_inside(TreePath::new("logs"));
            let is_wanted = match self.old.get(path) {
                Some(Node::Folder { .. }) => current.get(path).is_none() || is_as_left(path),
                Some(node) if node.is_opaque() => false,
                _ if is_ref && has_own_refs && !replaces_refs => false,
                Some(_) => current.get(path).is_none() || is_as_left(path),
                // A blank repository may keep its refs in another form than the old one did.
                None if replaces_refs || self.damaged == Condition::Blank => {
                    is_ref && current.get(path) == self.left.get(path)
                }
                None => false,
            };
            if is_wanted && !heads.iter().any(|head| **head == *path) {
                nodes.push((path.to_owned(), self.old.get(path)));
            }
        }
        for head in heads.iter().filter(|head| head.is_inside(scope)) {
            last.push((head.clone(), self.old.held(head)));
        }
        last.dedup();

        // Without a HEAD it is no repository. So no git uses it half done, and a second run of an
        // undo that was killed finds that there is more to do.
        let no_heads = last.iter().map(|(head, _)| (head.clone(), None)).collect();
        for step in [no_heads, nodes, last] {
            self.undo.replace(step)?;
        }
        Ok(())
    }

    /// Makes `.git` lead to the git directory again, unless it is or leads to another with anything
    /// in it. It says whether it could.
    fn put_back_pointer(&self) -> Result<bool> {
        let repository = self.run.repository;
        let folder = self.undo.git_dirs.folder(repository);
        let Some(text) = &repository.pointer else {
            return Ok(false);
        };
        let place = folder.join(".git");
        let now = Folders::of(&folder).map_err(Error::Unlistable)?.own;
        let is_folder = place.symlink_metadata().is_ok_and(|found| found.is_dir());
        let is_own = now == self.undo.git_dirs.own_dir(repository);
        if !is_own && (is_folder || now.join("HEAD").is_file()) {
            let has_head = now.join("HEAD").is_file();
            let other = state_of(self.git_for(&now).as_ref(), has_head, true)?;
            if other.condition != Condition::Blank || !other.index.is_empty() {
                return Ok(false);
            }
        }
        if self.undo.is_dry_run {
            return Ok(true);
        }

        let drafts = folder.join(DRAFTS);
        let write = || {
            remove_folder(&drafts.join("blank"))?;
            fs::create_dir_all(&drafts)?;
            fs::write(drafts.join("pointer"), text)?;
            if is_folder {
                fs::rename(&place, drafts.join("blank"))?;
            }
            platform::replace(&drafts.join("pointer"), &place)?;
            remove_folder(&drafts.join("blank"))?;
            // It may have other drafts, which are not ours to remove.
            let _ = fs::remove_dir(&drafts);
            Ok(true)
        };
        write().map_err(|source| self.partly_written(source))
    }

    fn damage(&self, file: &Path) -> Error {
        Error::ObjectsDamaged {
            repository: self.run.name(),
            kept_in: dunce::simplified(file).to_owned(),
        }
    }

    fn partly_written(&self, source: io::Error) -> Error {
        Error::PartlyWritten {
            path: self.run.name(),
            source,
        }
    }
}
