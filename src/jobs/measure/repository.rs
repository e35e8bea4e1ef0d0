//! Finds what the agent's edits have taken from the repositories, and looks for it elsewhere.

use std::collections::BTreeSet;

use machine::Spelling;
use machine::files::{
    Author, Condition, GitDamage, GitEdit, GitHarm, GitRun, History, ObjectId, Refs, Staging,
    dropped,
};

use super::commits::Unreachable;
use super::words::Pieces;
use crate::files::{
    ChangedBlob, Committed, Error, Git, GitDirs, Objects, Range, State, Transaction, Tree,
    TreePath, lines,
};
use crate::jobs::repository::settings_sides;

type Result<T> = std::result::Result<T, Error>;

/// Goes through one job's edits to its repositories.
pub(super) struct GitAssessor<'a> {
    pub(super) history: &'a History,
    pub(super) git_dirs: &'a GitDirs,
    pub(super) transaction: &'a Transaction<'a>,
    /// The Target's files in the last snapshot, and its refs then.
    pub(super) last: &'a Tree,
    pub(super) refs: Option<&'a Refs>,
    pub(super) committed: Committed<'a>,
    pub(super) found: GitFindings,
}

#[derive(Default)]
pub(super) struct GitFindings {
    pub(super) damage: Vec<GitDamage>,
    /// What has changed or gone, and can't be brought back.
    pub(super) unprotected: Vec<String>,
}

/// A repository as the job left it, which also has the objects that it had before.
struct Left<'a> {
    git: &'a Git,
    state: &'a State,
    objects: Objects,
    spelling: Spelling,
    /// The blobs of the commits and stashes that were made since the job began.
    new_blobs: BTreeSet<ObjectId>,
}

impl<'a> GitAssessor<'a> {
    pub(super) fn assess(mut self) -> Result<GitFindings> {
        let by_repository = self.history.git_runs_by_repository(|_, run, joined| {
            run.by != Author::Other && joined.edit.has_replaced()
        });
        for (index, runs) in by_repository {
            self.assess_repository(index, &runs)?;
        }
        Ok(self.found)
    }

    fn assess_repository(&mut self, index: usize, runs: &[GitRun<'a>]) -> Result<()> {
        let now = self.history.repositories().condition(index);
        let is_ruin = |run: &&GitRun<'_>| match (&run.edit, now) {
            (GitEdit::Whole { before, .. }, Some(now)) => now < *before,
            _ => false,
        };
        // Its parts then go without saying.
        if let Some((ruin, now)) = runs.iter().rfind(is_ruin).zip(now) {
            return self.add_ruin(ruin, now);
        }

        let mut parts = Vec::new();
        for run in runs {
            match &run.edit {
                GitEdit::Settings { keys, .. } => {
                    if settings_sides(self.transaction, run)?.is_some() {
                        self.add(run, GitHarm::Settings { keys: keys.clone() });
                    }
                }
                GitEdit::Index { before, .. } if before.staging != Staging::OnlyInIndex => {}
                GitEdit::Whole { .. } => {}
                _ => parts.push(run),
            }
        }
        match self.add_parts(index, &parts) {
            // git lacks some of the old objects.
            Err(Error::Git(_)) => self
                .found
                .unprotected
                .extend(parts.iter().map(|run| run.name())),
            added => added?,
        }
        Ok(())
    }

    fn add(&mut self, run: &GitRun<'_>, harm: GitHarm) {
        self.found.damage.push(GitDamage {
            name: run.name(),
            subject: run.subject(),
            harm,
        });
    }

    fn add_ruin(&mut self, run: &GitRun<'_>, now: Condition) -> Result<()> {
        let repository = run.repository;
        let last = self.history.repositories().latest(run.index);
        let has_head = Tree::load(self.transaction, &last.snapshot)?.get(TreePath::new("HEAD"));
        // A submodule or a worktree has only lost its folder, and its commits are where they were.
        let has_commits =
            now == Condition::Unlinked || (repository.worktree.is_some() && has_head.is_some());
        if !repository.folder.is_empty() && (has_commits || self.has_moved(&repository.folder)) {
            return Ok(());
        }

        let mut commits = None;
        if !has_commits {
            let replica = self
                .git_dirs
                .replica(self.transaction, repository, run.before)?;
            let state = replica.state()?;
            let range = Range {
                from: state.tips().collect(),
                ..Range::default()
            };
            commits = replica.git().and_then(|git| git.count(&range).ok());
            let old = Tree::load(self.transaction, &run.before.snapshot)?;
            self.found
                .unprotected
                .extend(self.git_dirs.unkept(repository, &old));
        }
        self.add(run, GitHarm::Whole { now, commits });
        Ok(())
    }

    /// Whether a folder that had no repository now has one with the HEAD that `folder` had.
    fn has_moved(&self, folder: &str) -> bool {
        let Some((before, after)) = self.history.start().first.refs.as_ref().zip(self.refs) else {
            return false;
        };
        let head = before.nested.get(folder).map(|nested| &nested.head);
        let mut new = after
            .nested
            .iter()
            .filter(|(path, _)| !before.nested.contains_key(*path));
        new.any(|(_, nested)| nested.head.commit.is_some() && Some(&nested.head) == head)
    }

    fn add_parts(&mut self, index: usize, runs: &[&GitRun<'a>]) -> Result<()> {
        let Some(first) = runs.first() else {
            return Ok(());
        };
        let last = self.history.repositories().latest(index);
        let replica = self
            .git_dirs
            .replica(self.transaction, first.repository, last)?;
        let state = replica.state()?;
        let Some(git) = replica.git() else {
            return Ok(());
        };
        let unreachable = Unreachable::find(git, &state, runs, &self.new_tips(index, &state))?;
        let mut left = Left {
            git,
            state: &state,
            objects: Objects::open(git)?,
            spelling: git.spelling()?,
            new_blobs: self.new_blobs(git, &state)?,
        };
        for run in runs {
            self.add_part(run, &unreachable, &mut left)?;
        }
        Ok(())
    }

    fn add_part(
        &mut self,
        run: &GitRun<'_>,
        unreachable: &Unreachable,
        left: &mut Left<'_>,
    ) -> Result<()> {
        match &run.edit {
            GitEdit::Ref {
                name,
                before: Some(before),
                ..
            } => {
                let is_tag = |name: &String| name.starts_with("refs/tags/");
                let is_kept = |(name, id): (&String, &ObjectId)| is_tag(name) && id == before;
                if !is_tag(name) {
                    self.add(run, unreachable.harm_to(before));
                } else if !left.state.refs.iter().any(is_kept) {
                    self.add(run, GitHarm::Tag);
                }
            }
            GitEdit::Stash { before, after } => {
                for stash in dropped(before, after) {
                    let changes = unreachable.changes_of_stash(left.git, &stash.commit)?;
                    let (total, gone) = self.count_gone(run, &changes, left)?;
                    let message = stash.message.clone().unwrap_or_default();
                    self.add(
                        run,
                        GitHarm::Stash {
                            message,
                            total,
                            gone,
                        },
                    );
                }
            }
            GitEdit::Index { path, before, .. } => {
                let change = ChangedBlob {
                    path: TreePath::new(path).to_owned(),
                    old: None,
                    new: before.staged_blob().cloned(),
                };
                let (total, gone) = self.count_gone(run, &[change], left)?;
                self.add(run, GitHarm::Staged { total, gone });
            }
            _ => {}
        }
        Ok(())
    }

    /// The values that edits have given to a repository's refs, and that these still have.
    fn new_tips<'s>(&self, index: usize, state: &'s State) -> Vec<&'s ObjectId> {
        let repository = &self.history.repositories().all()[index];
        let is_edited = |name: &str| {
            let path = format!("{}/{name}", repository.path());
            self.history.repositories().has(&path)
        };
        let edited = state.refs.iter().filter(|(name, _)| is_edited(name));
        edited.map(|(_, tip)| tip).collect()
    }

    fn new_blobs(&self, git: &Git, state: &State) -> Result<BTreeSet<ObjectId>> {
        let range = Range {
            from: state.tips().collect(),
            ..Range::default()
        };
        let since = self.history.start().first.begun_at.0 / 1000;
        let changes = git.changes(&git.commits(&range, since)?)?.into_values();
        Ok(changes.flatten().filter_map(|change| change.new).collect())
    }

    /// How much some blobs have added to their files, and how much of that is now neither in those
    /// files nor in a commit. One that has added no words counts as a whole.
    fn count_gone(
        &mut self,
        run: &GitRun<'_>,
        changes: &[ChangedBlob],
        left: &mut Left<'_>,
    ) -> Result<(usize, usize)> {
        let (mut total, mut gone) = (0, 0);
        for ChangedBlob { path, old, new } in changes {
            let Some(new) = new else { continue };
            let path = TreePath::new(&run.repository.folder).join(path.as_bytes());
            let listed = self.last.path_for_git(&path, left.spelling);
            let now = listed.and_then(|path| self.last.content(path));
            let blob = left.objects.blob(&new.0)?;
            let is_there = match now {
                _ if left.new_blobs.contains(new) => true,
                Some(now) => blob.stands_for(self.transaction, now)?,
                None => false,
            };

            let text = blob.into_text().unwrap_or_default();
            let base = match old {
                Some(old) => left.objects.blob(&old.0)?.into_text(),
                None => self.committed.text(&path),
            };
            let mut pieces = Pieces::of(&text).missing_from(&base.unwrap_or_default());
            total += pieces.len().max(1);
            if is_there {
                continue;
            }
            if pieces.is_empty() {
                gone += 1;
                continue;
            }
            let texts = lines::text(self.transaction, now)?.into_iter();
            for text in texts.chain(self.committed.later_texts(&path)) {
                pieces = pieces.missing_from(&text);
            }
            gone += pieces.len();
        }
        Ok((total, gone))
    }
}
