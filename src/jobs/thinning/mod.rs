//! Keeps the store within its bounds, by thinning the oldest jobs' snapshots to what changed in them.
//!
//! A thinned snapshot keeps its id and its tree, so all that compares snapshots goes on as before.

mod keep;
mod launch;

use std::collections::BTreeMap;

use indicatif::ProgressBar;
use machine::{JobId, Millis};
use store::{Job, Leased, Log, PluginDir, StreamName};

pub(super) use self::keep::changed_files;
use self::keep::keep;
pub(crate) use self::launch::{COMMAND, serve, start_if_due};
use super::copies;
use crate::Error;
use crate::config::Keeping;
use crate::files::Contents;
use crate::trace::OrTrace;

/// A job that may be thinned.
struct Candidate {
    id: JobId,
    /// When it last took a snapshot, or was at work, undone or applied.
    last_used: Millis,
}

/// Thins the jobs that are past their days, and then the oldest until the rest are within the bytes.
pub(super) fn thin(log: &Log, keeping: Keeping) -> Result<(), Error> {
    let Some(mut contents) = Contents::open_if_present(log.dir())? else {
        return Ok(());
    };
    contents.take_short_turns();
    let candidates = candidates(log, &mut contents)?;
    let cutoff = age_cutoff(keeping);
    let (old, young) =
        candidates.split_at(candidates.partition_point(|job| job.last_used <= cutoff));
    thin_each(log, &mut contents, old)?;

    if stored_bytes(log.dir()) > keeping.bytes {
        let gains = thinnable_bytes(log, &mut contents, young)?;
        thin_each(log, &mut contents, &young[..excess(&gains, keeping.bytes)])?;
    }
    Ok(())
}

fn age_cutoff(keeping: Keeping) -> Millis {
    store::now() - Millis::days(keeping.whole_days)
}

/// All that is stored for snapshots. While that is within `keep.bytes`, so is what can be thinned.
fn stored_bytes(dir: &PluginDir) -> u64 {
    Contents::size(dir)
}

/// What thinning each job would free, after those before it. `keep.bytes` bounds the sum.
fn thinnable_bytes(
    log: &Log,
    contents: &mut Contents,
    jobs: &[Candidate],
) -> Result<Vec<u64>, Error> {
    let mut keeps = Vec::new();
    for job in jobs {
        let keep = keep(log, &job.id, &contents.reading()?);
        keeps.push(keep.or_trace("find what a job keeps"));
    }
    let readable = jobs.iter().zip(&keeps).filter(|(_, keep)| keep.is_some());
    let readable = readable.map(|(job, keep)| (&job.id, keep.as_ref()));
    let mut gains = contents
        .forecast(readable, &ProgressBar::hidden())?
        .into_iter();
    // A job that is damaged stays as it is, and so frees nothing.
    let gain = |keep: &Option<_>| keep.as_ref().and_then(|_| gains.next()).unwrap_or(0);
    Ok(keeps.iter().map(gain).collect())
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

/// Thins these jobs, and frees all that nothing holds any more.
fn thin_each(log: &Log, contents: &mut Contents, jobs: &[Candidate]) -> Result<(), Error> {
    for job in jobs {
        // One that is damaged must not keep the others whole.
        thin_job(log, contents, &job.id).or_trace("thin a job");
    }
    contents.free_unused(&ProgressBar::hidden())?;
    Ok(())
}

fn thin_job(log: &Log, contents: &mut Contents, job: &JobId) -> Result<(), Error> {
    // An undo or an apply has this lease, and adds to what the job must keep.
    if let Some(_lease) = log.lease(Leased::Stream(&StreamName::of(&job.files())))? {
        let keep = keep(log, job, &contents.reading()?)?;
        contents.thin(job, &keep)?;
    }
    Ok(())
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
    for (_, job) in jobs.iter().filter(|(_, job)| has_read_target(log, job)) {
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
fn has_read_target(log: &Log, job: &Job) -> bool {
    let own_copy = || copies::place(log.dir(), &job.id(), job.target());
    job.copy()
        .is_none_or(|copy| job.was_applied || copy == own_copy())
}

/// Whether it is known what has changed in a job, and none of that waits.
fn is_finished(job: &Job) -> bool {
    job.has_ended() && !job.is_waiting && (job.is_work_known || !job.has_snapshots())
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
