//! Which of a pool's files are needed, and by which jobs.

use std::collections::hash_map::{Entry, HashMap};
use std::collections::{BTreeMap, BTreeSet};

use machine::JobId;
use machine::files::SnapshotId;

use super::pool::Pool;
use crate::files::contents::Hash;
use crate::files::snapshot::runs;
use crate::files::{Error, Keep, Result, Transaction, Tree, TreePath, TreePathBuf};

/// A reason for a pool to have some files.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    Snapshot(SnapshotId),
    /// The pack that was made when this job was thinned.
    Pack(JobId),
}

impl Claim {
    /// It has lapsed once there are none.
    pub(super) fn holders(&self, transaction: &Transaction<'_>) -> Result<Vec<JobId>> {
        match self {
            Self::Snapshot(id) => transaction.holders_of(id),
            Self::Pack(job) if transaction.holds_any(job)? => Ok(vec![job.clone()]),
            Self::Pack(_) => Ok(Vec::new()),
        }
    }

    /// Whether it stands after its holder was thinned to `keep`, or else pruned.
    pub(super) fn outlasts(&self, keep: Option<&Keep>) -> bool {
        keep.is_some_and(|keep| match self {
            Self::Snapshot(id) => keep.whole.contains(id),
            Self::Pack(_) => true,
        })
    }
}

/// The claims on one pool that stand, and their files.
#[derive(Default)]
pub(super) struct Needs {
    pub(super) holders: BTreeMap<Claim, Vec<JobId>>,
    /// Snapshots share most of their runs of entries, so each run is read once.
    groups: Vec<Group>,
    group_of_run: HashMap<Hash, usize>,
    files: BTreeSet<TreePathBuf>,
    /// Whether a snapshot is held that can't be read, and so may need any file.
    pub(super) is_incomplete: bool,
}

/// Files that the same claims need.
pub(super) struct Group {
    pub(super) files: Vec<TreePathBuf>,
    pub(super) claims: Vec<Claim>,
}

impl Needs {
    pub(super) fn of(pool: &Pool, transaction: &Transaction<'_>) -> Result<Self> {
        let mut needs = Self::default();
        needs.update(pool, transaction)?;
        Ok(needs)
    }

    /// Adds the claims that have been made since.
    pub(super) fn update(&mut self, pool: &Pool, transaction: &Transaction<'_>) -> Result<()> {
        for claim in pool.claims() {
            if self.holders.contains_key(&claim) {
                continue;
            }
            let holders = claim.holders(transaction)?;
            if holders.is_empty() {
                continue;
            }
            match self.add(pool, &claim, transaction) {
                // It may only have been freed while it was read.
                Err(Error::ContentsGone) => {
                    self.is_incomplete |= !claim.holders(transaction)?.is_empty();
                }
                added => added?,
            }
            self.holders.insert(claim, holders);
        }
        Ok(())
    }

    fn add(&mut self, pool: &Pool, claim: &Claim, transaction: &Transaction<'_>) -> Result<()> {
        let id = match claim {
            Claim::Snapshot(id) => id,
            Claim::Pack(job) => {
                let own = pool.thinned_packs().filter(|(owner, _)| owner == job);
                let files = Vec::from_iter(own.map(|(_, file)| file));
                self.files.extend(files.iter().cloned());
                let claims = vec![claim.clone()];
                self.groups.push(Group { files, claims });
                return Ok(());
            }
        };
        for run in runs(transaction, id)? {
            let group = match self.group_of_run.entry(run) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let entries = Tree::from_runs(transaction, [&run])?.entries.into_iter();
                    let objects = entries.filter(|entry| entry.node.is_object());
                    let files = Vec::from_iter(objects.map(|entry| entry.path));
                    self.files.extend(files.iter().cloned());
                    let claims = Vec::new();
                    self.groups.push(Group { files, claims });
                    *new.insert(self.groups.len() - 1)
                }
            };
            self.groups[group].claims.push(claim.clone());
        }
        Ok(())
    }

    pub(super) fn files(&self) -> &BTreeSet<TreePathBuf> {
        &self.files
    }

    pub(super) fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The jobs that need any file that `is_meant`.
    pub(super) fn jobs_with(&self, is_meant: impl Fn(&TreePath) -> bool) -> BTreeSet<JobId> {
        let has_one = |group: &&Group| group.files.iter().any(|file| is_meant(file));
        let groups = self.groups.iter().filter(has_one);
        groups
            .flat_map(|group| self.jobs_of(group))
            .cloned()
            .collect()
    }

    pub(super) fn jobs_of<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a JobId> {
        let holders = group
            .claims
            .iter()
            .filter_map(|claim| self.holders.get(claim));
        holders.flatten()
    }
}
