//! What a job did to the files. If its host couldn't take the last snapshot, it is taken late.

use std::path::Path;
use std::time::Duration;

use machine::files::{FilesId, Input, Work};
use machine::{Code, JobId, Millis};
use store::{Job, Lease, Leased, Log, StreamName, TaskView};

use super::copies;
use super::observer::Observer;
use super::record::Record;
use crate::Error;
use crate::files::{Contents, Snapshotter, date, overlap};
use crate::freebuff::running_instance;
use crate::system::Environment;
use crate::system::wait::Wait;
use crate::trace::OrTrace;

/// How long after a stream's last event a write may still be its agent's.
const LATEST_WRITE: Millis = Millis::secs(10);
/// The longest wait for another process, which may be taking the same job's last snapshot.
const PATIENCE: Duration = Duration::from_secs(300);

const STILL_RUNS: &str =
    "Its freebuff still runs, and may change more. `pi-freebuff stop` ends it.";
const UNKNOWN: &str = "What it did to the files is not known.";
const TARGET_GONE: &str = "Its project is gone, or can't be seen from here.";

/// The job's work. For one that is still running, this is its work so far.
pub(crate) fn work(log: &Log, job: &Job, environment: &Environment) -> Result<Box<Work>, Error> {
    if let Some(work) = job.work()
        && job.is_work_known
        && job.has_ended()
        && !job.is_abridged()
    {
        return Ok(Box::new(work.clone()));
    }
    let record = read(log, job, environment, &mut Contents::open(log.dir())?)?;
    Ok(Box::new(record.work()?.clone()))
}

/// The job's record, with its work so far. A late snapshot that this takes is kept, unless the
/// files may yet change.
pub(super) fn read(
    log: &Log,
    job: &Job,
    environment: &Environment,
    contents: &mut Contents,
) -> Result<Record, Error> {
    // A folder that is out of sight, such as on a drive that is not mounted, may come back.
    let is_kept = lacks_work(job) && job.root().is_dir() && !has_instance(log, job)?;
    if !is_kept {
        return concluded(log, job, environment, contents);
    }

    let _lease = lease_record(log, &job.files())?;
    // Another process may have taken it while this one waited.
    let job = log.refreshed(job)?;
    let mut record = concluded(log, &job, environment, contents)?;
    if lacks_work(&job) && record.history().is_late() {
        record.commit()?;
        if let JobId::Task(task) = job.id() {
            // `log rebuild` writes it too.
            log.renew_archive(&task)
                .or_trace("add late work to an archive");
        }
    }
    Ok(record)
}

/// The job's work, with what has been edited in its copy since its end. That is kept.
pub(super) fn keep_up(log: &Log, job: &Job, environment: &Environment) -> Result<Box<Work>, Error> {
    let work = work(log, job, environment)?;
    if !copies::is_latest_in_copy(log, job)? {
        return Ok(work);
    }
    let _lease = lease_record(log, &job.files())?;
    let mut contents = Contents::open(log.dir())?;
    let mut record = concluded(log, &log.refreshed(job)?, environment, &mut contents)?;
    record.commit()?;
    Ok(Box::new(record.work()?.clone()))
}

/// The record with its work so far, and nothing is committed. A copy counts as it is now.
pub(super) fn concluded(
    log: &Log,
    job: &Job,
    environment: &Environment,
    contents: &mut Contents,
) -> Result<Record, Error> {
    let mut record = Record::read(log, job, contents)?;
    // The check's process has died. What it wrote can't be told from a later edit, which must count.
    if job.has_ended() && record.history().is_checking() {
        record.tell(Input::Checking(false));
    }
    let history = record.history();
    // In a shared Target, edits after a Worker's turn are somebody else's. In a copy they are its.
    let is_known = history.is_up_to_date() && (job.has_ended() || job.copy().is_none());
    // Only the late input brings a Task's work to its result, if its own stream lacks that.
    let is_settled = is_known && (job.worker().is_some() || !lacks_work(job));
    if is_settled && !copies::is_latest_in_copy(log, job)? {
        return Ok(record);
    }

    let mut snapshotter = Snapshotter::new(log.dir(), job.root(), &job.id(), environment)?;
    snapshotter.follow(&history.start().first.id)?;
    if is_settled && snapshotter.take()? == record.work()?.last {
        return Ok(record);
    }
    let mut observer = Observer::new(record, snapshotter);
    let mut input = Input::Conclude;
    if job.has_ended() && !is_settled {
        let ended_at = job.started_at() + log.last_event_at(&job.stream())?;
        observer.over = Some(date(ended_at + LATEST_WRITE));
        input = Input::Late(commands(job));
    }
    observer.record.tell(input);
    observer.work_off(|_| Ok(()))?;
    Ok(observer.record)
}

/// The right to add to a job's files stream. It is held only for as long as that takes.
pub(super) fn lease_record(log: &Log, files: &FilesId) -> Result<Lease, Error> {
    let stream = StreamName::of(files);
    let wait = Wait::up_to(PATIENCE);
    loop {
        if let Some(lease) = log.lease(Leased::Stream(&stream))? {
            return Ok(lease);
        }
        if !wait.again_blocking() {
            let why = format!(
                "Another process doesn't let go of the files of {files}. It may be stopped."
            );
            return Err(Code::TargetBusy.because(why).into());
        }
    }
}

pub(super) fn lacks_work(job: &Job) -> bool {
    job.has_ended() && job.has_snapshots() && !job.is_work_known
}

/// Gives an ended job the last snapshot that it lacks, or else a warning that says why it has none.
pub(crate) fn complete(log: &Log, mut job: Job, environment: &Environment) -> Job {
    let completed = try_to_complete(log, &mut job, environment);
    if let Err(error) = &completed {
        job.warn(format!("{UNKNOWN} {error}"));
    }
    completed.or_trace("take a late snapshot");
    job
}

fn try_to_complete(log: &Log, job: &mut Job, environment: &Environment) -> Result<(), Error> {
    if !lacks_work(job) {
        return Ok(());
    }
    if !job.target().is_dir() {
        job.warn(format!("{UNKNOWN} {TARGET_GONE}"));
        return Ok(());
    }
    let work = work(log, job, environment)?;
    if has_instance(log, job)? {
        job.warn(STILL_RUNS.to_owned());
    }
    job.settle(work, commands(job));
    Ok(())
}

/// Takes the last snapshots that earlier Tasks in `root` lack, before another changes the files.
pub(crate) fn complete_all_in(
    log: &Log,
    root: &Path,
    environment: &Environment,
) -> store::Result<()> {
    for id in log.facts()?.unsettled {
        // One that is damaged, or whose contents were pruned, must not stop every later Task.
        if let Some(Some(job)) = log.job(&id.into()).or_trace("read an earlier Task")
            && overlap(job.root(), root)
        {
            work(log, &job, environment).or_trace("take an earlier Task's last snapshot");
        }
    }
    Ok(())
}

fn commands(job: &Job) -> Vec<String> {
    job.task().map(TaskView::command_lines).unwrap_or_default()
}

/// Whether the job's freebuff still runs.
fn has_instance(log: &Log, job: &Job) -> store::Result<bool> {
    let Some(task) = job.task() else {
        return Ok(false);
    };
    let instance = running_instance::find(log)?.map(|stream| stream.view);
    Ok(instance.is_some_and(|instance| instance.lent && instance.task.as_ref() == Some(&task.id)))
}
