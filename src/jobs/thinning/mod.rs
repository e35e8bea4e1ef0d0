//! Keeps the store within its bounds, by thinning the oldest jobs' snapshots to what changed in them.
//!
//! A thinned snapshot keeps its id and its tree, so all that compares snapshots goes on as before.

mod keep;
mod launch;

use std::collections::BTreeMap;

use indicatif::ProgressBar;
use machine::files::Files;
use machine::{JobId, Millis};
use store::{Job, Journal, Leased, Log, StreamName};

pub(super) use self::keep::changed_files;
use self::keep::keep;
pub(crate) use self::launch::{COMMAND, serve, start_if_due};
use super::contents::{forecast, free_unused};
use crate::Error;
use crate::config::Keeping;
use crate::files::{Contents, GitDirs, Keep, Usage};
use crate::system::Environment;
use crate::trace::OrTrace;

/// A job that may be thinned.
struct Candidate {
    id: JobId,
    /// When it last took a snapshot, or was at work, undone or applied.
    last_used: Millis,
}

/// One round of thinning.
struct Thinning<'a> {
    log: &'a Log,
    environment: &'a Environment,
    contents: Contents,
}

/// Thins the jobs that are past their days, and then the oldest until the rest are within the bytes.
pub(super) fn thin(log: &Log, keeping: Keeping, environment: &Environment) -> Result<(), Error> {
    let dir = log.dir();
    let Some(mut contents) = Contents::open_if_present(dir)? else {
        return Ok(());
    };
    contents.take_short_turns();
    let candidates = candidates(log, &mut contents)?;
    let cutoff = age_cutoff(keeping);
    let (old, young) =
        candidates.split_at(candidates.partition_point(|job| job.last_used <= cutoff));
    let mut thinning = Thinning {
        log,
        environment,
        contents,
    };
    thinning.thin_each(old)?;

    // While all that is stored is within the bytes, so is what can be thinned.
    if Contents::size(dir) + Usage::of(&dir.repositories()).own > keeping.bytes {
        let gains = thinning.gains(young)?;
        thinning.thin_each(&young[..excess(&gains, keeping.bytes)])?;
    }
    Ok(())
}

fn age_cutoff(keeping: Keeping) -> Millis {
    store::now() - Millis::days(keeping.whole_days)
}

impl Thinning<'_> {
    /// What thinning each job would free, after those before it. `keep.bytes` bounds the sum.
    fn gains(&mut self, jobs: &[Candidate]) -> Result<Vec<u64>, Error> {
        let mut keep_of = |job: &JobId| -> Result<Keep, Error> {
            Ok(keep(&self.contents.reading()?, &journals(self.log, job)?)?)
        };
        let keeps = jobs.iter().map(|job| keep_of(&job.id));
        let keeps = Vec::from_iter(keeps.map(|keep| keep.or_trace("find what a job keeps")));

        let readable = jobs.iter().zip(&keeps).filter(|(_, keep)| keep.is_some());
        let readable = Vec::from_iter(readable.map(|(job, keep)| (&job.id, keep.as_ref())));
        let hidden = ProgressBar::hidden();
        let gains = forecast(self.log.dir(), &mut self.contents, &readable, &hidden)?;
        let mut gains = gains.into_iter();
        // A job that is damaged stays as it is, and so frees nothing.
        let gain = |keep: &Option<_>| keep.as_ref().and_then(|_| gains.next()).unwrap_or(0);
        Ok(keeps.iter().map(gain).collect())
    }

    /// Thins these jobs, and frees all that nothing holds any more.
    fn thin_each(&mut self, jobs: &[Candidate]) -> Result<(), Error> {
        for job in jobs {
            // One that is damaged must not keep the others whole.
            self.thin_job(&job.id).or_trace("thin a job");
        }
        free_unused(self.log.dir(), &mut self.contents, &ProgressBar::hidden())?;
        Ok(())
    }

    fn thin_job(&mut self, job: &JobId) -> Result<(), Error> {
        // An undo or an apply has this lease, and adds to what the job must keep.
        let lease = |files| self.log.lease(Leased::Stream(&StreamName::of(&files)));
        let Some(_leases) = lease(job.files())?.zip(lease(job.original_files())?) else {
            return Ok(());
        };
        let journals = journals(self.log, job)?;
        let keep = keep(&self.contents.reading()?, &journals)?;
        for history in journals.iter().map(|journal| journal.machine().history()) {
            let git_dirs =
                GitDirs::new(self.log.dir(), &history.start().root, job, self.environment);
            git_dirs.pack_old_objects(&mut self.contents, history.repositories())?;
        }
        Ok(self.contents.thin(job, &keep)?)
    }
}

/// The streams of a job's files.
fn journals(log: &Log, job: &JobId) -> store::Result<Vec<Journal<Files>>> {
    let resumed = [job.files(), job.original_files()].map(|files| Journal::resume(log, &files));
    resumed.into_iter().filter_map(Result::transpose).collect()
}

/// How many of the first `gains` must go for the rest to be within `limit`.
fn excess(gains: &[u64], limit: u64) -> usize {
    let mut sum = 0;
    let passes_limit = |gain: &u64| {
        sum += gain;
        sum > limit
    };
    gains
        .iter()
        .rposition(passes_limit)
        .map_or(0, |last| last + 1)
}

/// The jobs that may be thinned, oldest first.
fn candidates(log: &Log, contents: &mut Contents) -> Result<Vec<Candidate>, Error> {
    let mut jobs = Vec::new();
    for holder in contents.holders()? {
        // What the log doesn't have, or can't read, is left to `log prune`.
        if holder.is_thinnable
            && let Some(Some(job)) = log.job(&holder.job).or_trace("read a job to thin")
            && let Some(last_used) = log.last_used(&job).or_trace("read a job to thin")
        {
            jobs.push((last_used.max(holder.held_at), job));
        }
    }
    jobs.sort_by_key(|&(last_used, _)| last_used);

    // The newest snapshot spares the next Task from reading and storing the whole Target again.
    let mut newest = BTreeMap::new();
    for (_, job) in jobs.iter().filter(|(_, job)| has_read_target(job)) {
        newest.insert(job.target(), job.id());
    }
    let is_newest = |job: &Job| newest.get(job.target()) == Some(&job.id());
    let thinnable = (jobs.iter()).filter(|(_, job)| is_finished(job) && !is_newest(job));
    let candidate = |(last_used, job): &(Millis, Job)| Candidate {
        id: job.id(),
        last_used: *last_used,
    };
    Ok(thinnable.map(candidate).collect())
}

/// A follow-up in a copy has snapshots only of that copy, until it is applied.
fn has_read_target(job: &Job) -> bool {
    job.was_applied
        || job
            .task()
            .is_none_or(|task| task.copy.is_none() || task.follows.is_none())
}

/// Whether it is known what has changed in a job, and none of that waits.
fn is_finished(job: &Job) -> bool {
    job.has_ended() && !job.has_open_copy && (job.is_work_known || !job.has_snapshots())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_until_the_rest_are_within_the_limit() {
        let gains = [5, 0, 4, 3, 0];
        let going = [12, 11, 7, 6, 3, 2, 0].map(|limit| excess(&gains, limit));
        assert_eq!(going, [0, 1, 1, 3, 3, 4, 4]);
    }
}
