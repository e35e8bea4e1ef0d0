//! Takes a job's edits out of one repository.
//!
//! Nothing is changed that is no longer as the job left it, and nothing is removed that a later
//! commit needs. Each step looks at the repository as it is, so after a kill a second run goes on
//! from where the first one got to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use machine::files::{Direction, GitEdit, GitRun, Repository, RepositoryHistory, SnapshotId};

use super::GitDirs;
use super::repair::Repair;
use crate::files::git::Git;
use crate::files::{Changes, Contents, Node, Plan, Result, Tree, TreePath, TreePathBuf, canonical};
use crate::system::platform;

/// What the name of a hook or a file of settings gains if its place is taken.
const KEPT_ENDING: &str = ".pi-freebuff-kept";

/// The undo of some runs of edits to one repository.
pub(crate) struct Undo<'a> {
    pub(crate) git_dirs: &'a mut GitDirs,
    pub(crate) contents: &'a mut Contents,
    pub(crate) history: &'a RepositoryHistory,
    /// The repository's place among the job's.
    pub(crate) index: usize,
    /// Each path's newest comes first.
    pub(crate) runs: &'a [GitRun<'a>],
    /// If so, it only checks that all which it needs is there and intact.
    pub(crate) is_dry_run: bool,
}

/// What an undo does to the repositories. Each part goes by its name in a result.
#[derive(Default)]
pub(crate) struct Outcome {
    /// What is put back, each in plain words too.
    pub(crate) restored: BTreeMap<String, String>,
    /// The new refs and files for what can't be put back, each with what it keeps.
    pub(crate) set_aside: BTreeMap<String, String>,
    pub(crate) hindered: BTreeMap<String, Hindrance>,
    /// The paths of those, whose edits are still there.
    pub(crate) hindered_paths: BTreeSet<String>,
    /// The git directories that came back without their largest packs.
    pub(crate) incomplete: Vec<String>,
}

/// Why a part of a repository is not put back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hindrance {
    ChangedSince,
    /// There is no repository that git can use, or no git.
    NoRepository,
    NotKept,
}

impl Outcome {
    /// Adds the outcome for an earlier job of the same chain.
    pub(crate) fn extend(&mut self, earlier: Self) {
        self.restored.extend(earlier.restored);
        self.set_aside.extend(earlier.set_aside);
        self.hindered.extend(earlier.hindered);
        self.hindered_paths.extend(earlier.hindered_paths);
        self.incomplete.extend(earlier.incomplete);
    }

    pub(super) fn restore(&mut self, run: &GitRun<'_>) {
        self.restored.insert(run.name(), run.subject());
    }

    pub(super) fn hinder(&mut self, run: &GitRun<'_>, why: Hindrance) {
        self.hindered.insert(run.name(), why);
        self.hindered_paths.insert(run.edit.path(run.repository));
    }

    pub(super) fn add(&mut self, more: Self) {
        self.restored.extend(more.restored);
        self.set_aside.extend(more.set_aside);
        self.hindered.extend(more.hindered);
        self.hindered_paths.extend(more.hindered_paths);
    }
}

impl<'a> Undo<'a> {
    pub(crate) fn run(mut self, outcome: &mut Outcome) -> Result<()> {
        // No link is followed, as it could lead to another repository.
        let places = [self.git_dir(), self.git_dirs.folder(self.repository())];
        if places
            .iter()
            .any(|place| canonical(place) != *place || place.is_file())
        {
            self.hinder_all(outcome, Hindrance::ChangedSince);
            return Ok(());
        }

        let is_whole = |run: &&GitRun<'_>| matches!(run.edit, GitEdit::Whole { .. });
        if let Some(whole) = self.runs.iter().find(is_whole)
            && Repair::new(&mut self, whole)?.run(outcome)?
            && self.is_dry_run
        {
            // What is left to do after a repair can't be told before it.
            return Ok(());
        }
        let repository = self.repository();
        if !self.git_dirs.own_dir(repository).join("HEAD").is_file() {
            self.hinder_all(outcome, Hindrance::NoRepository);
            return Ok(());
        }
        for run in self.runs {
            if let GitEdit::Settings { file, .. } = &run.edit {
                self.put_back_settings(run, TreePath::new(file), outcome)?;
            }
        }
        self.put_back_parts(outcome)
    }

    pub(super) fn repository(&self) -> &'a Repository {
        &self.history.all()[self.index]
    }

    pub(super) fn git_dir(&self) -> PathBuf {
        self.git_dirs.git_dir(self.repository())
    }

    /// The git for its working files, if `.git` still leads to the same git directory.
    pub(super) fn git(&self) -> Option<Git> {
        let repository = self.repository();
        let git = Git::at(
            &self.git_dirs.folder(repository),
            &self.git_dirs.environment,
        );
        git.filter(|_| self.git_dirs.is_linked(repository))
    }

    fn hinder_all(&self, outcome: &mut Outcome, why: Hindrance) {
        for run in self.runs {
            outcome.hinder(run, why);
        }
    }

    /// Merges one file's edits out of it, as for a working file.
    fn put_back_settings(
        &mut self,
        run: &GitRun<'_>,
        file: &TreePath,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let transaction = self.contents.reading()?;
        let before = Tree::load(&transaction, &run.before.snapshot)?;
        let after = Tree::load(&transaction, &run.after.snapshot)?;
        drop(transaction);
        let old = before.held(file);

        let plan = self.plan(before, Some(after), vec![file.to_owned()], Vec::new())?;
        if !plan.has_conflicts() {
            if self.write(&plan)? {
                outcome.restore(run);
            }
            return Ok(());
        }
        outcome.hinder(run, Hindrance::ChangedSince);
        let beside = TreePath::new(&format!("{file}{KEPT_ENDING}")).to_owned();
        if old.is_some() && self.replace(vec![(beside, old)])? {
            let path = format!("{}{KEPT_ENDING}", run.subject());
            outcome.set_aside.insert(path, run.subject());
        }
        Ok(())
    }

    /// Takes a snapshot of the git directory, and gives what that holds.
    pub(super) fn current(&mut self) -> Result<(SnapshotId, Tree)> {
        let mut kept = self.git_dirs.keep(self.contents, self.history.all())?;
        let id = kept.swap_remove(self.index).snapshot;
        let tree = Tree::load(&self.contents.reading()?, &id)?;
        Ok((id, tree))
    }

    /// Plans to turn some paths from what `left` has into what `wanted` has. With no `left`, they
    /// are replaced as they are now.
    fn plan(
        &mut self,
        wanted: Tree,
        left: Option<Tree>,
        files: Vec<TreePathBuf>,
        folders: Vec<TreePathBuf>,
    ) -> Result<Plan> {
        let (id, current) = self.current()?;
        let current = Arc::new(current);
        let last = left.map_or_else(|| Arc::clone(&current), Arc::new);
        let changes = Changes {
            first: Arc::new(wanted),
            origin: Arc::clone(&last),
            last,
            files,
            folders,
        };
        let root = platform::literal(&self.git_dir());
        let earlier = Default::default();
        let transaction = self.contents.reading()?;
        Plan::on(
            &transaction,
            &root,
            (id, current),
            &changes,
            Direction::Undo,
            &earlier,
        )
    }

    /// Gives each of these paths a node, or none. It says whether any had another.
    pub(super) fn replace(&mut self, nodes: Vec<(TreePathBuf, Option<Node>)>) -> Result<bool> {
        // A file and a folder may be trading places.
        let mut paths = Vec::from_iter(nodes.iter().map(|(path, _)| path.clone()));
        paths.sort();
        let plan = self.plan(Tree::default().with(nodes), None, paths.clone(), paths)?;
        self.write(&plan)
    }

    /// Says whether the plan changes anything.
    fn write(&mut self, plan: &Plan) -> Result<bool> {
        let root = platform::literal(&self.git_dir());
        plan.check(self.contents, &root)?;
        let is_written = self.is_dry_run || plan.write(self.contents, &root)?.is_empty();
        Ok(is_written && !plan.is_empty())
    }
}
