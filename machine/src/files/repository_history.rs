//! What a files stream says of the job's repositories, snapshot by snapshot.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{Condition, GitEdit, GitRun, Kept, Repository, RepositoryChange};

/// Each repository's snapshots, and the values of the edits to it.
pub struct RepositoryHistory {
    repositories: Vec<Repository>,
    /// For each of them, how it was from the snapshot with this number on.
    kept: Vec<Vec<(u32, Kept)>>,
    /// For each path, its repository, and its edits by the snapshots that showed them.
    edits: BTreeMap<String, (usize, BTreeMap<u32, GitEdit>)>,
}

impl RepositoryHistory {
    pub(super) fn new(repositories: &[Repository]) -> Self {
        let first = |repository: &Repository| vec![(0, repository.first.clone())];
        Self {
            repositories: repositories.to_vec(),
            kept: repositories.iter().map(first).collect(),
            edits: BTreeMap::new(),
        }
    }

    /// The repositories, in the order of their folders.
    pub fn all(&self) -> &[Repository] {
        &self.repositories
    }

    /// How one of them was in a snapshot.
    pub fn kept_in(&self, index: usize, snapshot: u32) -> &Kept {
        let kept = &self.kept[index];
        &kept[kept.partition_point(|&(since, _)| since <= snapshot) - 1].1
    }

    /// How it was in the latest.
    pub fn latest(&self, index: usize) -> &Kept {
        self.kept_in(index, u32::MAX)
    }

    /// Its condition in the latest, if that has ever changed.
    pub fn condition(&self, index: usize) -> Option<Condition> {
        let (_, edits) = self.edits.get(&self.repositories[index].path())?;
        match edits.values().next_back()? {
            GitEdit::Whole { after, .. } => Some(*after),
            _ => None,
        }
    }

    /// The paths that have edits, in order. So a repository as a whole comes before its parts.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.edits.keys().map(String::as_str)
    }

    /// Whether `path` is one of those.
    pub fn has(&self, path: &str) -> bool {
        self.edits.contains_key(path)
    }

    /// The files whose entries in a repository's index have edits.
    pub fn index_paths(&self, index: usize) -> impl Iterator<Item = &String> {
        let own = self.edits.values().filter(move |&&(of, _)| of == index);
        own.filter_map(|(_, edits)| match edits.values().next()? {
            GitEdit::Index { path, .. } => Some(path),
            _ => None,
        })
    }

    /// Every edit by itself, whoever made it.
    pub fn single_edits(&self) -> impl Iterator<Item = GitRun<'_>> {
        self.edits.iter().flat_map(|(path, (_, edits))| {
            let single = |&snapshot| self.joined(path, snapshot..=snapshot);
            edits.keys().filter_map(single)
        })
    }

    /// The edits of such a path that some `snapshots` show, as one edit.
    pub(super) fn joined(&self, path: &str, snapshots: RangeInclusive<u32>) -> Option<GitRun<'_>> {
        let &(index, ref edits) = self.edits.get(path)?;
        let steps = Vec::from_iter(edits.range(snapshots.clone()).map(|(_, edit)| edit));
        let (&first, rest) = steps.split_first()?;
        Some(GitRun {
            index,
            repository: &self.repositories[index],
            edit: (rest.iter().copied()).fold(first.clone(), GitEdit::followed_by),
            steps,
            before: self.kept_in(index, snapshots.start() - 1),
            after: self.kept_in(index, *snapshots.end()),
        })
    }

    /// Returns the paths of its edits.
    pub(super) fn add(&mut self, snapshot: u32, change: &RepositoryChange) -> Vec<String> {
        let index = change.repository;
        // An export can have any number here.
        let Some(repository) = self.repositories.get(index) else {
            return Vec::new();
        };
        self.kept[index].push((snapshot, change.kept.clone()));
        let mut paths = Vec::new();
        for edit in &change.edits {
            let path = edit.path(repository);
            let (_, edits) = (self.edits.entry(path.clone())).or_insert((index, BTreeMap::new()));
            edits.insert(snapshot, edit.clone());
            paths.push(path);
        }
        paths
    }
}
