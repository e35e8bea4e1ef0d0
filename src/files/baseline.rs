//! Which files of a git repository changed between two moments, for work that has no snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::Git;
use crate::system::Environment;

/// Edited files are told apart by content up to these limits, and by size and time past them.
const MOST_READ: usize = 1000;
const LARGEST_READ: u64 = 1 << 20;

/// A repository's commit and uncommitted edits. Neither its index nor its files are written.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    git: Git,
    head: Option<String>,
    edited: BTreeMap<String, Option<u64>>,
}

impl Baseline {
    /// There is none outside a repository, or without git.
    pub(crate) fn take(root: &Path, environment: &Environment) -> Option<Self> {
        let git = Git::at(root, environment)?;
        let edited = edited(&git)?.into_iter().enumerate();
        let edited = edited.map(|(index, name)| (fingerprint(&root.join(&name), index), name));
        Some(Self {
            edited: edited.map(|(print, name)| (name, print)).collect(),
            head: git.commit(),
            git,
        })
    }

    /// The files that differ from then, committed since or not. An earlier edit alone doesn't count.
    pub(crate) fn changes(&self) -> Option<Vec<String>> {
        let mut changed = edited(&self.git)?;
        match (&self.head, self.git.commit()) {
            (Some(old), Some(new)) if *old != new => changed.extend(names(
                &self.git,
                &["diff-tree", "-r", "--name-only", "-z", old, &new],
            )?),
            (None, Some(new)) => changed.extend(names(
                &self.git,
                &["ls-tree", "-r", "--name-only", "-z", &new],
            )?),
            _ => {}
        }
        for (index, (name, before)) in self.edited.iter().enumerate() {
            if fingerprint(&self.git.root.join(name), index) == *before {
                changed.remove(name);
            } else {
                changed.insert(name.clone());
            }
        }
        Some(changed.into_iter().collect())
    }
}

fn fingerprint(path: &Path, index: usize) -> Option<u64> {
    let metadata = fs::symlink_metadata(path).ok()?;
    let mut hasher = DefaultHasher::new();
    if metadata.is_file() && metadata.len() <= LARGEST_READ && index < MOST_READ {
        fs::read(path).ok().hash(&mut hasher);
    } else {
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn edited(git: &Git) -> Option<BTreeSet<String>> {
    let entries = names(
        git,
        &[
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
        ],
    )?;
    entries
        .iter()
        .map(|entry| entry.get(3..).map(str::to_owned))
        .collect()
}

fn names(git: &Git, args: &[&str]) -> Option<Vec<String>> {
    Some(git.names(args)?.iter().map(ToString::to_string).collect())
}
