//! Finds the jobs that hold some of git's objects. That needs no git.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;

use bstr::ByteSlice;
use machine::JobId;
use machine::files::{ObjectId, Repository};

use super::GitDirs;
use super::needs::{Claim, Needs};
use super::pool::Pool;
use crate::files::{Result, Transaction, TreePath};

/// In a pack's index, the number of its objects ends here, and their names follow.
const NAMES_START: usize = 8 + 256 * 4;

/// Where one object is kept.
#[derive(Default)]
pub(crate) struct Whereabouts {
    pub(crate) jobs: BTreeSet<JobId>,
    /// Whether the repository had it when our own job began.
    pub(crate) is_old: bool,
}

impl GitDirs {
    /// Those of `ids` that no job holds are left out.
    pub(crate) fn whereabouts<'a>(
        &self,
        transaction: &Transaction<'_>,
        repository: &Repository,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<BTreeMap<&'a ObjectId, Whereabouts>> {
        let named = |id: &'a ObjectId| Some((hex::decode(&id.0).ok()?, id));
        let wanted = HashMap::from_iter(ids.into_iter().filter_map(named));
        let mut found = BTreeMap::<_, Whereabouts>::new();
        if wanted.is_empty() {
            return Ok(found);
        }
        let pool = self.pool(repository);
        let needs = Needs::of(&pool, transaction)?;
        let in_file = |file| (file, objects_in(&pool, file, &wanted));
        let in_files = BTreeMap::from_iter(needs.files().iter().map(|file| in_file(&**file)));

        let first = Claim::Snapshot(repository.first.snapshot.clone());
        for group in needs.groups() {
            let jobs = BTreeSet::from_iter(needs.jobs_of(group));
            for id in group.files.iter().flat_map(|file| &in_files[&**file]) {
                let whereabouts = found.entry(*id).or_default();
                whereabouts.jobs.extend(jobs.iter().copied().cloned());
                whereabouts.is_old |= group.claims.contains(&first);
            }
        }
        Ok(found)
    }
}

/// Those of the `wanted` objects that a loose file is, or that an index lists. One that can't be
/// read has none.
fn objects_in<'a>(
    pool: &Pool,
    file: &TreePath,
    wanted: &HashMap<Vec<u8>, &'a ObjectId>,
) -> Vec<&'a ObjectId> {
    if !file.name().ends_with_str(".idx") {
        let name = hex::decode([file.parent().name(), file.name()].concat());
        return Vec::from_iter(name.ok().and_then(|name| wanted.get(&name).copied()));
    }
    let index = fs::read(pool.place(file)).unwrap_or_default();
    let listed = || {
        let (header, names) = index.split_at_checked(NAMES_START)?;
        let count = u32::from_be_bytes(*header.last_chunk()?);
        let length = wanted.keys().next()?.len().max(1);
        Some(names.chunks_exact(length).take(count as usize))
    };
    let names = listed().into_iter().flatten();
    names.filter_map(|name| wanted.get(name).copied()).collect()
}
