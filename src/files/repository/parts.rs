//! Works out which refs, stashes and staged files go back into a repository that git can use.
//!
//! What can't be put back under its own name gets a new branch, and so does what an old value takes
//! the place of. A part counts as the job left it if it has any value that the job gave it, since a
//! repair brings back the repository from the middle of the job.

use std::collections::{BTreeMap, BTreeSet};

use machine::files::{GitEdit, GitRun, IndexEntry, ObjectId, Stash, describe_ref};

use super::stash;
use super::undo::{Hindrance, Outcome};
use crate::files::contents::hash;
use crate::files::git::{Git, IndexUpdate, Range, RefUpdate, State};
use crate::files::{Result, TreePath};

/// What the names of our new refs start with.
const KEPT: &str = "pi-freebuff-kept";

/// What is to be written, given the repository as it is now.
pub(super) struct Parts<'a> {
    now: &'a State,
    /// Those of the old objects that the repository or the pool has.
    available: &'a BTreeSet<ObjectId>,
    refs: BTreeMap<String, ObjectId>,
    stash: Vec<Stash>,
    index: BTreeMap<String, Option<(String, ObjectId)>>,
    /// The tips that may be left with no ref, each with the ref that it was of.
    loose_tips: Vec<(&'a str, ObjectId)>,
    /// The staged files whose place in the index is taken.
    loose_files: Vec<IndexUpdate>,
    /// The branch that is to be made for those.
    branch_for_files: Option<String>,
    pub(super) outcome: Outcome,
}

impl<'a> Parts<'a> {
    /// `git` must find the `available` objects.
    pub(super) fn plan(
        git: &Git,
        now: &'a State,
        available: &'a BTreeSet<ObjectId>,
        runs: &[&'a GitRun<'a>],
    ) -> Result<Self> {
        let mut parts = Self {
            now,
            available,
            refs: now.refs.clone(),
            stash: now.stash.clone(),
            index: BTreeMap::new(),
            loose_tips: Vec::new(),
            loose_files: Vec::new(),
            branch_for_files: None,
            outcome: Outcome::default(),
        };
        // A file can only come back once what has taken its folder's place is gone.
        let is_removal = |run: &&&GitRun<'_>| match &run.edit {
            GitEdit::Index { before, .. } => before.file.is_none(),
            _ => false,
        };
        let (removals, others): (Vec<_>, Vec<_>) = runs.iter().partition(is_removal);
        for &run in removals.into_iter().chain(others) {
            parts.add(run);
        }
        parts.name_loose_tips(git)?;
        parts.name_loose_files();
        Ok(parts)
    }

    fn add(&mut self, run: &'a GitRun<'a>) {
        if run
            .edit
            .old_objects()
            .any(|id| !self.available.contains(id))
        {
            self.outcome.hinder(run, Hindrance::NotKept);
        }
        match &run.edit {
            GitEdit::Ref {
                name,
                before: Some(before),
                ..
            } if self.available.contains(before) => self.add_ref(run, name, before),
            GitEdit::Stash { before, after } => {
                let wanted = stash::with_dropped(&self.stash, before, after, self.available);
                if wanted != self.stash {
                    self.outcome.restore(run);
                }
                self.stash = wanted;
            }
            GitEdit::Index { path, before, .. }
                if run.edit.old_objects().all(|id| self.available.contains(id)) =>
            {
                self.add_entry(run, path, before);
            }
            _ => {}
        }
    }

    fn add_ref(&mut self, run: &GitRun<'_>, name: &'a str, before: &ObjectId) {
        let now = self.refs.get(name).cloned();
        if now.as_ref() == Some(before) {
            return;
        }
        // Moving what is checked out would change what the files are compared with.
        let is_head = name == "HEAD" || (now.is_some() && self.now.checked_out.contains(name));
        let has_left =
            |step: &&GitEdit| matches!(step, GitEdit::Ref { after, .. } if *after == now);
        let is_as_left = run.steps.iter().any(has_left);
        if !is_head && is_as_left && (now.is_some() || self.is_free(name)) {
            self.refs.insert(name.to_owned(), before.clone());
            self.loose_tips.extend(now.map(|now| (name, now)));
            self.outcome.restore(run);
            return;
        }
        self.loose_tips.push((name, before.clone()));
        if !is_head {
            self.outcome.hinder(run, Hindrance::ChangedSince);
        }
    }

    /// No ref's name may be the folder of another's.
    fn is_free(&self, name: &str) -> bool {
        let mut around = TreePath::new(name).parents();
        // `0` is the character after `/`.
        let mut inside = self.refs.range(format!("{name}/")..format!("{name}0"));
        !self.refs.contains_key(name)
            && inside.next().is_none()
            && !around.any(|folder| self.refs.contains_key(&*folder.to_str_lossy()))
    }

    fn add_entry(&mut self, run: &GitRun<'_>, path: &str, before: &IndexEntry) {
        let mut now = self.now.index.entry(path);
        if let (Some(now), Some(planned)) = (&mut now, self.index.get(path)) {
            now.file.clone_from(planned);
        }
        // What the job staged has been committed since, and HEAD is left alone.
        let is_committed = |now: &IndexEntry| !before.is_staged() && !now.is_staged();
        if now
            .as_ref()
            .is_some_and(|now| now.file == before.file || is_committed(now))
        {
            return;
        }
        let is_going = |other: &String| self.index.get(other) == Some(&None);
        let has_room =
            before.file.is_none() || self.now.index.in_the_way_of(path).iter().all(is_going);
        let has_left = |step: &&GitEdit| match (step, &now) {
            (GitEdit::Index { after, .. }, Some(now)) => after.file == now.file,
            _ => false,
        };
        if has_room && run.steps.iter().any(has_left) {
            self.index.insert(path.to_owned(), before.file.clone());
            self.outcome.restore(run);
        } else if before.staged_blob().is_some() {
            let file = before.file.clone();
            self.loose_files
                .extend(file.map(|file| (path.to_owned(), file)));
        }
    }

    /// Gives a new ref to each loose tip that no other ref will lead to.
    fn name_loose_tips(&mut self, git: &Git) -> Result<()> {
        for (old_name, tip) in std::mem::take(&mut self.loose_tips) {
            let range = Range {
                from: vec![&tip],
                not: self.refs.values().collect(),
            };
            if git.is_empty(&range)? {
                continue;
            }
            let name = match old_name
                .strip_prefix("refs/")
                .map(|name| name.split_once('/'))
            {
                Some(Some((kind @ ("heads" | "tags"), name))) => {
                    format!("refs/{kind}/{KEPT}/{name}")
                }
                Some(_) => old_name.replacen("refs/", &format!("refs/{KEPT}/"), 1),
                None => format!("refs/heads/{KEPT}/detached"),
            };
            let mut name = format!("{name}-{}", tip.short());
            while self.refs.contains_key(&name) {
                name.push('_');
            }
            let what = format!("{} as it was at {}", describe_ref(old_name), tip.short());
            self.outcome.set_aside.insert(name.clone(), what);
            self.refs.insert(name, tip);
        }
        Ok(())
    }

    /// Names a branch for the loose files, unless an earlier undo has made it.
    fn name_loose_files(&mut self) {
        let blobs = self
            .loose_files
            .iter()
            .map(|(_, (_, blob))| blob.0.as_str());
        let blobs: String = blobs.collect();
        let key = hex::encode(&hash(blobs.as_bytes())[..4]);
        let name = format!("refs/heads/{KEPT}/staged-{key}");
        if self.loose_files.is_empty() || self.refs.contains_key(&name) {
            return;
        }
        let paths = Vec::from_iter(self.loose_files.iter().map(|(path, _)| path.as_str()));
        let what = format!("what was staged of {}", paths.join(", "));
        self.outcome.set_aside.insert(name.clone(), what);
        self.branch_for_files = Some(name);
    }

    /// A removal has the mode 0. Those come first, as a file and a folder may be trading places.
    fn index_updates(&self) -> Vec<IndexUpdate> {
        let update = |(path, file): (&String, &Option<_>)| {
            let removal = || Some(("0".to_owned(), self.now.index.entry(path)?.file?.1));
            Some((path.clone(), file.clone().or_else(removal)?))
        };
        let mut updates = Vec::from_iter(self.index.iter().filter_map(update));
        updates.sort_by_key(|(_, (mode, _))| mode != "0");
        updates
    }

    pub(super) fn write(&self, git: &Git) -> Result<()> {
        let changed = self
            .refs
            .iter()
            .filter(|&(name, new)| self.now.refs.get(name) != Some(new));
        let updates = Vec::from_iter(changed.map(|(name, new)| RefUpdate {
            name: name.clone(),
            old: self.now.refs.get(name).cloned(),
            new: new.clone(),
        }));
        if !updates.is_empty() {
            git.update_refs(&updates)?;
        }
        stash::write(git, &self.now.stash, &self.stash)?;
        if !self.index.is_empty() {
            git.update_index(&self.index_updates())?;
        }
        if let Some(branch) = &self.branch_for_files {
            git.commit_files(branch, &self.loose_files)?;
        }
        Ok(())
    }
}
