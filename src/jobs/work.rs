//! What a job did to the files. If its host couldn't take the last snapshot, it is taken late.

use std::path::Path;

use machine::files::Work;
use machine::{JobId, Millis};
use store::{Agent, FileEvent, FileNote, Job, Log};

use super::compare::conclude;
use super::history::{self, History, no_snapshots};
use crate::Error;
use crate::files::{Snapshotter, overlap};
use crate::freebuff::running_instance;
use crate::system::Environment;
use crate::trace::OrTrace;

const STILL_RUNS: &str =
    "Its freebuff still runs, and may change more. `pi-freebuff stop` ends it.";
const UNKNOWN: &str = "What it did to the files is not known.";
const TARGET_GONE: &str = "Its Target is gone, or can't be seen from here.";

/// The job's work. For one that is still running, this is its work so far.
pub(crate) fn work(log: &Log, job: &Job, environment: &Environment) -> Result<Box<Work>, Error> {
    match recorded_work(log, job)? {
        Some(work) => Ok(work),
        None => work_now(log, job, environment),
    }
}

/// The job's work as of a new snapshot.
pub(crate) fn work_now(
    log: &Log,
    job: &Job,
    environment: &Environment,
) -> Result<Box<Work>, Error> {
    Ok(LateSnapshot::take(log, job, environment)?.work)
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
    if !job.has_ended() || !job.has_snapshots() || recorded_work(log, job)?.is_some() {
        return Ok(());
    }
    if !job.target().is_dir() {
        job.warn(format!("{UNKNOWN} {TARGET_GONE}"));
        return Ok(());
    }
    let late = LateSnapshot::take(log, job, environment)?;
    if late.is_agent_alive {
        job.warn(STILL_RUNS.to_owned());
    }
    job.settle(late.work, late.commands);
    job.file_notes.extend(late.note);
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

/// The work in the log, unless the agent may have done more since.
fn recorded_work(log: &Log, job: &Job) -> store::Result<Option<Box<Work>>> {
    let worker = match &job.agent {
        Agent::Task(task) => return Ok(task.work.clone()),
        Agent::Worker(worker) => worker,
    };
    // In a shared Target, edits after a Worker's turn are somebody else's. In a copy they are its.
    if (job.has_ended() || job.copy().is_none())
        && let Some(work) = history::work_since_last_turn(log, &worker.id)?
    {
        return Ok(Some(work));
    }
    Ok(job.late_work().cloned().map(Box::new))
}

/// What a snapshot shows that is taken outside the job's own stream.
struct LateSnapshot {
    work: Box<Work>,
    commands: Vec<String>,
    /// Whether the job has ended, and yet its freebuff runs.
    is_agent_alive: bool,
    /// The note that keeps it as the job's last snapshot. There is none while files may yet change.
    note: Option<FileNote>,
}

impl LateSnapshot {
    fn take(log: &Log, job: &Job, environment: &Environment) -> Result<Self, Error> {
        let id = job.id();
        if !job.has_snapshots() {
            return Err(no_snapshots(&id).into());
        }
        let history = History::read(log, &id)?;
        let mut snapshotter = Snapshotter::new(log.dir(), job.root(), &id, environment)?;
        snapshotter.follow(&history.first()?.id)?;
        let last_event_at = log.last_event_at(&job.stream())?;
        let work = conclude(
            &history,
            &mut snapshotter,
            job.has_ended().then_some(last_event_at),
        )?;

        let mut late = Self {
            work: Box::new(work),
            commands: history.commands,
            is_agent_alive: job.has_ended() && has_instance(log, &id)?,
            note: None,
        };
        // A folder that is out of sight, such as on a drive that is not mounted, may come back.
        if job.has_ended() && !late.is_agent_alive && job.root().is_dir() {
            let event = FileEvent::LateSnapshot {
                work: late.work.clone(),
                commands: late.commands.clone(),
            };
            late.note = Some(record(log, job, event)?);
        }
        Ok(late)
    }
}

fn has_instance(log: &Log, job: &JobId) -> store::Result<bool> {
    let JobId::Task(task) = job else {
        return Ok(false);
    };
    let instance = running_instance::find(log)?.map(|stream| stream.view);
    Ok(instance.is_some_and(|instance| instance.lent && instance.task.as_ref() == Some(task)))
}

/// Adds an event to the job's file notes.
pub(super) fn record(log: &Log, job: &Job, event: FileEvent) -> store::Result<FileNote> {
    // `restore` finds a snapshot by its time, so a note comes after all else, whatever the clock
    // says. The notes are read again, since there may be more than `job` has.
    let id = job.id();
    let notes = log.file_notes(&id)?;
    let last_note_at = notes.last().map_or(Millis(0), |note| note.at);
    let latest = log.last_event_at(&job.stream())?.max(last_note_at);
    let at = (store::now() - job.started_at()).max(latest + Millis(1));

    let note = FileNote { at, event };
    log.add_file_note(&id, &note)?;
    Ok(note)
}
