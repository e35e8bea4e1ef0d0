//! Puts parts of a repository back, through git. Objects go first, so that no name ever leads to
//! one that isn't there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use machine::files::{Condition, GitEdit, GitRun, ObjectId};

use super::parts::Parts;
use super::undo::{Hindrance, Outcome, Undo};
use crate::files::git::{Git, Range};
use crate::files::{Error, Result, Tree, TreePath};
use crate::system::wait::Wait;

/// How long another git may hold a lock, or go on changing what we mean to change.
const PATIENCE: Duration = Duration::from_secs(3);

impl Undo<'_> {
    pub(super) fn put_back_parts(&mut self, outcome: &mut Outcome) -> Result<()> {
        let is_part = |run: &&GitRun<'_>| {
            !matches!(run.edit, GitEdit::Whole { .. } | GitEdit::Settings { .. })
        };
        let runs = Vec::from_iter(self.runs.iter().filter(is_part));
        if runs.is_empty() {
            return Ok(());
        }
        let wait = Wait::up_to(PATIENCE);
        loop {
            // What an attempt has written stays, and the next one finds it done.
            match self.attempt(&runs, outcome) {
                Err(Error::Git(error)) if error.is_refusal() && wait.again_blocking() => {}
                Err(Error::Git(source)) => {
                    let repository = self.repository().path();
                    return Err(Error::GitRefused { repository, source });
                }
                done => return done,
            }
        }
    }

    fn attempt(&mut self, runs: &[&GitRun<'_>], outcome: &mut Outcome) -> Result<()> {
        let git = self.git();
        let now = git.as_ref().map(Git::state).transpose()?;
        let usable = git
            .zip(now)
            .filter(|(_, now)| now.condition >= Condition::Blank);
        let Some((git, now)) = usable else {
            for run in runs {
                outcome.hinder(run, Hindrance::NoRepository);
            }
            return Ok(());
        };

        let pool = self.git_dirs.pool(self.repository());
        let scratch = self.git_dirs.scratch()?;
        let mut with_pool = git.borrowing(&pool.objects());
        let available = with_pool.present(runs.iter().flat_map(|run| run.edit.old_objects()))?;
        let range = Range {
            from: available.iter().collect(),
            not: now.tips().collect(),
        };
        if !git.has_all(&range)? {
            if let Some(ends) = self.put_back_shallow_ends(runs[0], &git, scratch.path())? {
                with_pool = with_pool.ending_at(&ends);
            }
            self.add_objects(&git, &with_pool, &range, scratch.path())?;
        }

        let parts = Parts::plan(&with_pool, &now, &available, runs)?;
        let written = if self.is_dry_run {
            Ok(())
        } else {
            parts.write(&git)
        };
        outcome.add(parts.outcome);
        written
    }

    fn add_objects(
        &self,
        git: &Git,
        with_pool: &Git,
        range: &Range<'_>,
        scratch: &Path,
    ) -> Result<()> {
        let pool = self.git_dirs.pool(self.repository());
        let damaged = || Error::ObjectsDamaged {
            repository: self.repository().path(),
            kept_in: pool.objects(),
        };
        let pack = tempfile::tempfile_in(scratch).map_err(|error| pool.failure(error))?;
        match with_pool.pack(range, &pack) {
            Err(error) if error.is_refusal() => return Err(damaged()),
            packed => packed?,
        }
        if !self.is_dry_run {
            git.add_objects(&pack)?;
            if !git.has_all(range)? {
                return Err(damaged());
            }
        }
        Ok(())
    }

    /// A shallow clone lists the commits at which its history ends. A new repository in its place
    /// needs that list, and this gives a file with it.
    fn put_back_shallow_ends(
        &mut self,
        run: &GitRun<'_>,
        git: &Git,
        scratch: &Path,
    ) -> Result<Option<PathBuf>> {
        let path = TreePath::new("shallow");
        if path.under(&self.git_dir()).exists() {
            return Ok(None);
        }
        let transaction = self.contents.reading()?;
        let old = Tree::load(&transaction, &run.before.snapshot)?;
        let Some(list) = old.content(path) else {
            return Ok(None);
        };
        let list = transaction.read(list)?;
        drop(transaction);
        let ends = list
            .lines()
            .map(|id| ObjectId(id.to_str_lossy().into_owned()));
        // If it has them, the rest of the history has been fetched since.
        if !git.present(&Vec::from_iter(ends))?.is_empty() {
            return Ok(None);
        }

        self.replace(vec![(path.to_owned(), old.held(path))])?;
        let file = scratch.join("shallow");
        fs::write(&file, list).map_err(|error| Error::storage(&file, error))?;
        Ok(Some(file))
    }
}
