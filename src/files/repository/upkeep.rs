//! Frees, measures and checks the object files of all pools.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use indicatif::ProgressBar;
use machine::JobId;
use rayon::prelude::*;
use store::PluginDir;

use super::checksum::is_intact;
use super::needs::{Claim, Needs};
use super::pool::Pool;
use super::scratch_folders;
use crate::files::{Contents, Error, Keep, Result, TreePathBuf, remove_folder};
use crate::system::platform;

/// How many files are removed before a Task may have the contents again.
const FILES_IN_A_TURN: usize = 256;

/// The pools of one plugin directory.
pub(crate) struct Pools {
    dir: PluginDir,
    pools: Vec<Pool>,
}

impl Pools {
    pub(crate) fn all(dir: &PluginDir) -> Self {
        Self {
            dir: dir.clone(),
            pools: Pool::all(dir),
        }
    }

    /// Removes the files that no job needs any more. It says whether that could be done: a damaged
    /// snapshot prevents it for its pool. A pool with no lapsed claim is not read.
    pub(crate) fn sweep(&self, contents: &mut Contents, progress: &ProgressBar) -> Result<bool> {
        let mut is_done = true;
        for pool in &self.pools {
            is_done &= sweep(pool, contents, progress)?;
        }
        for (job, folder) in scratch_folders(&self.dir) {
            if !contents.reading()?.holds_any(&job)? {
                remove_folder(&folder).map_err(|error| Error::storage(&folder, error))?;
            }
        }
        Ok(is_done)
    }

    /// The bytes that each job would free, after those before it, by keeping only its [`Keep`].
    /// With none, it is pruned. A file that its project still has frees nothing.
    pub(crate) fn forecast(
        &self,
        contents: &mut Contents,
        jobs: &[(&JobId, Option<&Keep>)],
    ) -> Result<Vec<u64>> {
        let places = BTreeMap::from_iter(jobs.iter().map(|&(job, _)| job).zip(0..));
        let never = jobs.len();
        let mut freed = vec![0; never];
        for pool in &self.pools {
            let needs = Needs::of(pool, &contents.reading()?)?;
            let lets_go_at = |claim: &Claim, job| match places.get(job) {
                Some(&place) if !claim.outlasts(jobs[place].1) => place,
                _ => never,
            };
            let lapses_at = |claim: &Claim| {
                let holders = needs.holders.get(claim).into_iter().flatten();
                holders.map(|job| lets_go_at(claim, job)).max()
            };

            let mut goes_at = BTreeMap::new();
            for group in needs.groups() {
                let place = group.claims.iter().filter_map(lapses_at).max();
                for file in &group.files {
                    let latest = goes_at.entry(file).or_insert(place);
                    *latest = place.max(*latest);
                }
            }
            for (file, place) in goes_at {
                if let Some(bytes) = place.and_then(|place| freed.get_mut(place)) {
                    *bytes += pool.own_bytes(file);
                }
            }
        }
        Ok(freed)
    }

    /// The jobs that need a file which is damaged or missing. `progress` counts files.
    pub(crate) fn damaged_jobs(
        &self,
        contents: &mut Contents,
        progress: &ProgressBar,
    ) -> Result<BTreeSet<JobId>> {
        let mut jobs = BTreeSet::new();
        for pool in &self.pools {
            let damaged = damaged_files(pool, contents, progress)?;
            if !damaged.is_empty() {
                // A file may only have been swept away while it was looked at.
                let needs = Needs::of(pool, &contents.reading()?)?;
                jobs.extend(needs.jobs_with(|file| damaged.contains(file)));
            }
        }
        Ok(jobs)
    }

    /// Drops the files that are damaged. The next snapshot takes those in again that git still has.
    pub(crate) fn drop_damaged(
        &self,
        contents: &mut Contents,
        progress: &ProgressBar,
    ) -> Result<()> {
        for pool in &self.pools {
            let damaged = damaged_files(pool, contents, progress)?;
            let _turn = contents.writing_after_others()?;
            pool.forget_latest()?;
            for file in damaged {
                // Another process may have dropped it and taken it in again meanwhile.
                if !is_intact(&file, &pool.place(&file)) {
                    pool.remove(&file)?;
                }
            }
        }
        Ok(())
    }
}

fn damaged_files(
    pool: &Pool,
    contents: &mut Contents,
    progress: &ProgressBar,
) -> Result<BTreeSet<TreePathBuf>> {
    let needs = Needs::of(pool, &contents.reading()?)?;
    let files = needs.files().par_iter().inspect(|_| progress.inc(1));
    let damaged = files.filter(|file| !is_intact(file, &pool.place(file)));
    Ok(damaged.cloned().collect())
}

/// The lapsed claims go last, so that they make the next sweep finish one that was killed.
fn sweep(pool: &Pool, contents: &mut Contents, progress: &ProgressBar) -> Result<bool> {
    let claims = pool.claims();
    let mut lapsed = Vec::new();
    for claim in &claims {
        if claim.holders(&contents.reading()?)?.is_empty() {
            lapsed.push(claim);
        }
    }
    if lapsed.is_empty() && !claims.is_empty() {
        return Ok(true);
    }

    let mut needs = Needs::of(pool, &contents.reading()?)?;
    let mut unneeded = pool.files()?;
    unneeded.retain(|file| !needs.files().contains(file));
    loop {
        let turn = contents.writing_after_others()?;
        // A snapshot since the last turn may have come to need any of them.
        needs.update(pool, &turn)?;
        if needs.is_incomplete {
            return Ok(false);
        }
        for file in unneeded.split_off(unneeded.len().saturating_sub(FILES_IN_A_TURN)) {
            if !needs.files().contains(&file) {
                pool.remove(&file)?;
                progress.inc(1);
            }
        }
        if unneeded.is_empty() {
            lapsed.retain(|claim| !needs.holders.contains_key(claim));
            return pool.end_claims(&lapsed).map(|()| true);
        }
    }
}

impl Pool {
    /// The size of a file, unless it has another link.
    fn own_bytes(&self, file: &TreePathBuf) -> u64 {
        let place = self.place(file);
        let Ok(found) = fs::metadata(&place) else {
            return 0;
        };
        let is_shared = platform::hard_links(&place, &found).is_some_and(|links| links.count > 1);
        if is_shared { 0 } else { found.len() }
    }
}
