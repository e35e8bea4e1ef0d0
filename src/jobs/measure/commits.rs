//! The commits that no name leads to any more, and which of them live on in other commits.
//!
//! A rebase and an amend leave a commit behind too, and lose nothing. They keep its author and the
//! time at which it was written, and by those its successor is found.

use std::collections::{BTreeMap, BTreeSet};

use machine::files::{GitEdit, GitHarm, GitRun, ObjectId, dropped};

use crate::files::{ChangedBlob, Commit, Git, GitError, Range, State};

type Commits = BTreeMap<ObjectId, Commit>;

pub(super) struct Unreachable {
    commits: Commits,
    /// Those that have a successor.
    matched: BTreeSet<ObjectId>,
}

impl Unreachable {
    /// Those that `runs` have taken a name from. Successors are looked for among `new_tips`' commits.
    pub(super) fn find(
        git: &Git,
        now: &State,
        runs: &[&GitRun<'_>],
        new_tips: &[&ObjectId],
    ) -> Result<Self, GitError> {
        let mut old_tips = Vec::new();
        for run in runs {
            match &run.edit {
                GitEdit::Ref { before, .. } => old_tips.extend(before),
                GitEdit::Stash { before, after } => {
                    old_tips.extend(dropped(before, after).map(|stash| &stash.commit));
                }
                _ => {}
            }
        }
        let range = Range {
            from: old_tips.clone(),
            not: now.tips().collect(),
        };
        let mut found = Self {
            commits: git.commits(&range, 0)?,
            matched: BTreeSet::new(),
        };
        let times = found.commits.values().map(|commit| commit.authored_at);
        if let Some(oldest) = times.min() {
            let range = Range {
                from: new_tips.to_vec(),
                not: old_tips,
            };
            let new = git.commits(&range, oldest)?;
            found.match_rewritten(git, &new)?;
            found.match_squashed(&new);
        }
        Ok(found)
    }

    /// A successor changes every file that the old commit changed.
    fn match_rewritten(&mut self, git: &Git, new: &Commits) -> Result<(), GitError> {
        let mut by_origin = BTreeMap::<_, Vec<_>>::new();
        for (id, commit) in new {
            by_origin
                .entry(origin(commit))
                .or_default()
                .push((id, commit));
        }
        let old = self.commits.iter();
        let pairs = old.filter_map(|old| Some((old, by_origin.get(&origin(old.1))?)));
        let pairs = Vec::from_iter(pairs);
        let compared = pairs.iter().flat_map(|(old, new)| new.iter().chain([old]));
        let changes = git.changes(BTreeMap::from_iter(compared.copied()))?;

        let paths =
            |id| BTreeSet::from_iter(changes.get(id).into_iter().flatten().map(|file| &file.path));
        for ((id, _), successors) in pairs {
            let changed = paths(id);
            if successors
                .iter()
                .any(|(new, _)| paths(new).is_superset(&changed))
            {
                self.matched.insert(id.clone());
            }
        }
        Ok(())
    }

    /// A new commit with the very files of an old one has all that led up to that. But one that
    /// stands for the whole history, as after `git init`, is not what anyone means by a squash.
    fn match_squashed(&mut self, new: &Commits) {
        let with_history = new.values().filter(|commit| !commit.parents.is_empty());
        let trees = BTreeSet::from_iter(with_history.map(|commit| &commit.tree));
        let same = self
            .commits
            .iter()
            .filter(|(_, old)| trees.contains(&old.tree));
        let squashed = self.ancestors(same.map(|(id, _)| id).collect());
        let squashed = Vec::from_iter(squashed.into_iter().cloned());
        self.matched.extend(squashed);
    }

    /// Those among the unreachable commits that `tips` lead to.
    fn ancestors<'a>(&'a self, mut tips: Vec<&'a ObjectId>) -> BTreeSet<&'a ObjectId> {
        let mut found = BTreeSet::new();
        while let Some(id) = tips.pop() {
            if let Some(commit) = self.commits.get(id)
                && found.insert(id)
            {
                tips.extend(&commit.parents);
            }
        }
        found
    }

    /// What a ref has lost that was at `tip`. A rebase drops merges, which have no work of their own.
    pub(super) fn harm_to(&self, tip: &ObjectId) -> GitHarm {
        let commits = self.ancestors(vec![tip]);
        let is_unmatched =
            |id: &&&ObjectId| !self.matched.contains(id) && self.commits[id].parents.len() < 2;
        GitHarm::Commits {
            unreachable: commits.len(),
            unmatched: commits.iter().filter(is_unmatched).count(),
        }
    }

    /// What a stash has changed, unless a name still leads to it. Its third parent has the untracked
    /// files.
    pub(super) fn changes_of_stash(
        &self,
        git: &Git,
        stash: &ObjectId,
    ) -> Result<Vec<ChangedBlob>, GitError> {
        let untracked = self
            .commits
            .get(stash)
            .and_then(|stash| stash.parents.get(2));
        let ids = untracked.into_iter().chain([stash]);
        let changes = git.changes(ids.filter_map(|id| self.commits.get_key_value(id)))?;
        Ok(changes.into_values().flatten().collect())
    }
}

/// What a rebase and an amend keep. Any two repositories have a first commit, so for that one its
/// subject counts too.
fn origin(commit: &Commit) -> (&str, u64, Option<&str>) {
    let subject = commit.parents.is_empty().then_some(&*commit.subject);
    (&commit.author, commit.authored_at, subject)
}
