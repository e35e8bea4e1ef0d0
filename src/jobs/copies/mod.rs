//! The private copies that isolated jobs work in. The log says whose copy is still there.
//!
//! A copy goes in one of two ways: it is given up, or it is let go of once it holds nothing that
//! anybody would miss.

mod open;
mod remains;
mod setup;

use std::path::{Path, PathBuf};
use std::time::Duration;

use machine::{Code, JobId, Process};
use serde::Serialize;
use store::{Job, Log, Note, WaitingCopy};

pub(crate) use self::open::with_progress;
pub use self::open::{Opened, Wanted, open};
pub(crate) use self::setup::set_up;
use super::apply::claim;
use super::{read, running_jobs, work};
pub use crate::files::copy::Tally;
pub use crate::files::copy::place::choose as place;
use crate::files::copy::place::{self, Found};
use crate::system::Environment;
use crate::trace::OrTrace;
use crate::{Error, progress};

/// A copy is made before the log has its Worker, so one this young may be about to be used.
const YOUNG: Duration = Duration::from_secs(3600);

fn finish(copy: &Path) -> store::Result<()> {
    place::finish(copy).map_err(|error| store::Error::io(copy, error))
}

/// Ends a job's hold on its copy, and says whether it had one. The copy goes with the last hold.
pub(crate) fn close(log: &Log, job: &JobId) -> store::Result<bool> {
    let copies = log.facts()?.copies;
    let Some(closed) = copies.iter().find(|copy| copy.task_id == *job) else {
        return Ok(false);
    };
    log.note(&Note::CopyClosed(job.clone()))?;
    if open_in(log, &closed.path)?.is_empty() {
        // On Windows a program in it can keep it for now. `log prune` tries again.
        let remove = || place::remove(log.dir(), &closed.path);
        progress::during("Deleting the copy", remove).or_trace("remove a copy");
    }
    Ok(true)
}

/// A copy that is still there after an apply.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Kept {
    pub(crate) copy: PathBuf,
    /// What somebody would miss, each in a few words.
    pub(crate) only_in_copy: Vec<String>,
}

/// Deletes the copy of a job that has ended, unless that holds anything besides what has been applied.
pub(crate) fn let_go(
    log: &Log,
    job: &Job,
    environment: &Environment,
) -> Result<Option<Kept>, Error> {
    let jobs = open_with(log, job)?;
    let is_due =
        |job: &Job| job.landing.is_some() || job.work().is_none_or(|work| work.changes.is_empty());
    if !jobs.iter().all(|job| job.has_ended() && is_due(job)) {
        return Ok(None);
    }
    // The apply has been made, and stands whatever comes of this.
    let unknown = |error| vec![format!("perhaps more, as it can't be read: {error}")];
    let only_in_copy = remains::find(log, &jobs, environment).unwrap_or_else(unknown);
    if !only_in_copy.is_empty() {
        let copy = job.root().to_owned();
        return Ok(Some(Kept { copy, only_in_copy }));
    }
    for job in &jobs {
        close(log, &job.id())?;
    }
    Ok(None)
}

/// Lets go of the copy of an ended job that has changed no file in it.
pub(crate) fn close_if_unused(
    log: &Log,
    id: &JobId,
    environment: &Environment,
) -> Result<(), Error> {
    let Some(job) = log.job(id)? else {
        return Ok(());
    };
    if !job.has_snapshots() {
        drop_unused(log, id)?;
    } else if job.work().is_some_and(|work| work.changes.is_empty()) {
        // A follow-up stays for as long as the Tasks before it, since its copy is theirs.
        if open_with(log, &job)?.len() == 1 {
            let_go(log, &job, environment)?;
        }
    }
    Ok(())
}

/// Removes the copy of a job that never had a snapshot of it, be it whole or not.
pub(crate) fn drop_unused(log: &Log, job: &JobId) -> store::Result<()> {
    close(log, job)?;
    remove_closed(log, std::slice::from_ref(job)).or_trace("remove an unfinished copy");
    Ok(())
}

/// Refuses unless the job has a copy, in which no job runs.
pub(crate) fn check_discardable(log: &Log, job: &Job) -> Result<(), Error> {
    if !job.has_open_copy {
        let why =
            format!("{job} has no copy that waits. `pi-freebuff status` lists those that do.");
        return Err(Code::NoCopy.because(why).into());
    }
    if let Some(running) = open_with(log, job)?.iter().find(|job| !job.has_ended()) {
        let why = format!("{running} is still running in that copy. End it first.");
        return Err(Code::TargetBusy.because(why).into());
    }
    Ok(())
}

/// Gives up the copy of a job that has ended, and returns the ids of all jobs in it.
pub(crate) fn discard(
    log: &Log,
    job: &Job,
    asker: &Process,
    environment: &Environment,
) -> Result<Vec<JobId>, Error> {
    let _claim = claim(log, job, &[job.root()], asker)?;
    check_discardable(log, job)?;
    let jobs = open_with(log, job)?;
    for job in &jobs {
        // It gets a last snapshot, so that `apply` can still fetch its files. A refusal means that
        // there is nothing to fetch.
        match work::keep_up(log, job, environment) {
            Ok(_) | Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    for job in &jobs {
        close(log, &job.id())?;
    }
    Ok(jobs.iter().map(Job::id).collect())
}

/// Removes the copies that were let go of and could not be removed then, or were never finished.
pub(crate) fn sweep(log: &Log) -> store::Result<()> {
    // The folders are listed first, so that the log is at least as new as the list.
    let found = place::all(log.dir());
    let running = Vec::from_iter(running_jobs(log)?.map(|job| job.root().to_owned()));
    let open = log.facts()?.copies;
    for copy in found {
        let mut used = running.iter().chain(open.iter().map(|open| &open.path));
        let is_used = used.any(|path| path.starts_with(&copy.folder));
        let age = copy.made_at.and_then(|at| at.elapsed().ok());
        // A whole copy that this log has never heard of may have work from a log that was moved away.
        let is_done_with =
            || Ok::<_, store::Error>(!copy.is_whole() || log.job(&copy.job)?.is_some());
        if !is_used && age.is_none_or(|age| age >= YOUNG) && is_done_with()? {
            // The next sweep tries again.
            place::remove(log.dir(), &copy.folder).or_trace("remove a stray copy");
        }
    }
    Ok(())
}

/// Removes what is left of the copies that were made for these jobs, unless another job holds one.
pub(crate) fn remove_closed(log: &Log, jobs: &[JobId]) -> store::Result<()> {
    let open = log.facts()?.copies;
    for Found { job, folder, .. } in place::all(log.dir()) {
        if jobs.contains(&job) && !open.iter().any(|open| open.path.starts_with(&folder)) {
            place::remove(log.dir(), &folder).map_err(|error| store::Error::io(&folder, error))?;
        }
    }
    Ok(())
}

/// Whether the files in `job`'s copy are its work as it is now. Once a follow-up has begun there,
/// they are that one's.
pub(super) fn is_latest_in_copy(log: &Log, job: &Job) -> Result<bool, Error> {
    if !job.has_open_copy || !place::is_whole(job.root()) {
        return Ok(false);
    }
    let may_work_there = |job: &Job| job.has_snapshots() || !job.has_ended();
    let latest = open_with(log, job)?.into_iter().rfind(may_work_there);
    Ok(latest.is_some_and(|latest| latest.id() == job.id()))
}

/// The jobs that hold `job`'s copy, oldest first.
fn open_with(log: &Log, job: &Job) -> Result<Vec<Job>, Error> {
    let Some(path) = job.copy() else {
        return Ok(Vec::new());
    };
    let open = open_in(log, path)?.into_iter();
    open.map(|copy| read(log, &copy.task_id)).collect()
}

fn open_in(log: &Log, path: &Path) -> store::Result<Vec<WaitingCopy>> {
    let mut copies = log.facts()?.copies;
    copies.retain(|copy| copy.path == path);
    Ok(copies)
}
