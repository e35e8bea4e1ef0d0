//! `undo` and `apply`: takes a job's changes out of its Target, or puts them into it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use machine::files::Work;
use machine::task::Task;
use machine::worker::{Activity, Worker};
use machine::{Code, JobId, Millis, Phase, Process, Refusal};
use serde::Serialize;
use serde_with::skip_serializing_none;
use store::{Direction, FileEvent, Job, Lease, Leased, Log};

use super::repository::commands_to_check_out;
use super::rules::selection::Selection;
use super::work::record;
use super::{Paths, copies, work};
use crate::Error;
use crate::files::{EarlierAttempts, Plan, Snapshotter, TreePath, overlap};
use crate::system::Environment;
use crate::system::orphans::is_orphan;
use crate::system::wait::Wait;

/// The longest wait for another undo or apply.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a caller asks of one undo or apply.
pub(crate) struct ApplyOptions {
    pub(crate) direction: Direction,
    pub(crate) paths: Paths,
    pub(crate) is_dry_run: bool,
    /// The process that asks for it. If that is a Worker's agent, it is busy with nothing else.
    pub(crate) asker: Process,
    /// Whether conflicts are marked in the job's copy, for its agent to resolve.
    pub(crate) marks_conflicts: bool,
}

/// What an undo or an apply did, or would do.
#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Applied {
    #[serde(rename = "taskId")]
    pub(crate) job: JobId,
    #[serde(skip)]
    pub(crate) direction: Direction,
    #[serde(rename = "dryRun")]
    pub(crate) is_dry_run: bool,
    /// The files that it writes or deletes.
    pub(crate) files: Vec<String>,
    /// Those of them in which later edits were kept.
    pub(crate) merged: Vec<String>,
    /// The files that someone else changed, and that were not named.
    pub(crate) left_alone: Vec<String>,
    /// The files that stay as they are, because no snapshot holds them.
    pub(crate) unprotected: Vec<String>,
    /// The time at which `restore` finds the files as they were until now.
    pub(crate) restore_at: Option<RestoreTime>,
    /// The commands that would move HEAD to match the files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) git_commands: Vec<String>,
}

/// A time in a job, which is written as `restore --at` takes it.
#[derive(Clone, Copy, serde_with::SerializeDisplay)]
pub(crate) struct RestoreTime(pub(crate) Millis);

impl fmt::Display for RestoreTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Millis(time) = self.0;
        write!(f, "{}.{:03}", time / 1000, time % 1000)
    }
}

/// Undoes or applies a job. A follow-up in a copy builds on the earlier Tasks there, so an apply
/// brings along those that still wait.
///
/// The freebuff of an Abandoned Task may still be changing files. So unless this is a dry run, the
/// caller first ends the orphaned Instances in the job's root.
pub(crate) fn apply(
    log: &Log,
    job: &Job,
    options: &ApplyOptions,
    environment: &Environment,
) -> Result<Applied, Error> {
    let id = job.id();
    let direction = options.direction;
    // A Worker's work can be taken between its turns, which `claim_target` sees to.
    if matches!(id, JobId::Task(_)) && !job.has_ended() {
        let why = format!("{job} has not ended, so nothing was written.");
        return Err(Code::TargetBusy.because(why).into());
    }
    let brought_along = match direction {
        Direction::Apply => copies::waiting_before(log, job)?,
        Direction::Undo => Vec::new(),
    };
    let work = combined_work(log, job, &brought_along, environment)?;

    let _lease = claim_target(log, job, &options.asker)?;
    let mut snapshotter = Snapshotter::new(log.dir(), job.target(), &id, environment)?;
    // Another undo or apply may have ended while this one waited, so the notes are read again.
    let job = &log.job_of(job.agent.clone())?;
    if direction == Direction::Undo && job.copy().is_some() && !job.was_applied() {
        return Err(never_applied(job).into());
    }
    let earlier = earlier_attempts(job, direction, &mut snapshotter)?;
    let first = snapshotter.tree(&work.first)?;
    let last = snapshotter.tree(&work.last)?;
    let mut selection = Selection::new(&work, first, last, job.target(), &options.paths)?;
    if direction == Direction::Apply {
        selection.chosen.origin = selection.chosen.first.clone();
    }
    let plan = Plan::new(&mut snapshotter, &selection.chosen, direction, &earlier)?;
    if let Some(copy) = job.copy()
        && options.marks_conflicts
        && plan.has_conflicts()
    {
        let event = FileEvent::Conflicted {
            before: plan.before.clone(),
            paths: plan.mark_conflicts(copy),
        };
        record(log, job, event)?;
    }
    plan.check(&mut snapshotter)?;

    let mut restore_at = None;
    if !options.is_dry_run {
        // The notes go first, so that after a kill the log still leads to the files as they were.
        if !plan.is_empty() {
            let event = FileEvent::Writing {
                direction,
                before: plan.before.clone(),
                paths: plan.paths(),
                merged: plan.merged(),
            };
            restore_at = Some(RestoreTime(record(log, job, event.clone())?.at));
            for earlier in &brought_along {
                record(log, earlier, event.clone())?;
            }
        }
        plan.write(&mut snapshotter)?;
        if direction == Direction::Apply && job.has_ended() && selection.is_whole {
            for applied in brought_along.iter().chain([job]) {
                copies::close(log, &applied.id())?;
            }
        }
    }

    let mut unprotected = work.unprotected.clone();
    let skipped = plan.unprotected.iter();
    unprotected.extend(
        skipped
            .filter(|path| !work.unprotected.contains(path))
            .cloned(),
    );
    let mut git_commands = Vec::new();
    if job.copy().is_none()
        && let Some(moved) = &work.head
        && let Some(now) = snapshotter.refs()
    {
        git_commands = commands_to_check_out(moved, direction, &now);
    }
    Ok(Applied {
        job: id,
        direction,
        is_dry_run: options.is_dry_run,
        files: plan.paths(),
        merged: plan.merged().into_iter().map(|(path, _)| path).collect(),
        left_alone: selection.left_alone,
        unprotected,
        restore_at,
        git_commands,
    })
}

fn never_applied(job: &Job) -> Refusal {
    Code::NotApplied.because(format!(
        "{job} is isolated and was never applied, so there is nothing to undo. \
         `pi-freebuff discard {}` gives it up.",
        job.id()
    ))
}

/// The work of `job` and of the `earlier` jobs in its copy, which are newest first, as one piece.
fn combined_work(
    log: &Log,
    job: &Job,
    earlier: &[Job],
    environment: &Environment,
) -> Result<Box<Work>, Error> {
    let mut combined = work(log, job, environment)?;
    for earlier in earlier.iter().filter(|earlier| earlier.has_snapshots()) {
        let earlier = work(log, earlier, environment)?;
        // Where both changed a file, the later change stands.
        let changes = earlier.changes.into_iter().chain(combined.changes);
        let by_path: BTreeMap<_, _> = changes
            .map(|change| (change.path.clone(), change))
            .collect();
        combined.changes = by_path.into_values().collect();
        combined.first = earlier.first;
    }
    Ok(combined)
}

/// What the job's earlier undos and applies mean for one in `direction`.
fn earlier_attempts(
    job: &Job,
    direction: Direction,
    snapshotter: &mut Snapshotter,
) -> Result<EarlierAttempts, Error> {
    let mut earlier = EarlierAttempts::default();
    for note in &job.file_notes {
        match &note.event {
            FileEvent::Writing {
                direction: written,
                merged,
                ..
            } if *written == direction => earlier.merged.extend_from_slice(merged),
            // A write in the other direction has taken those merges back.
            FileEvent::Writing { paths, .. } => {
                earlier.merged.retain(|(path, _)| !paths.contains(path));
            }
            FileEvent::Conflicted { before, paths } => {
                let target = snapshotter.tree(before)?;
                for path in paths.iter().map(|path| TreePath::new(path)) {
                    if let Some(node) = target.held(path) {
                        earlier.shown_conflicts.insert(path.to_owned(), node);
                    }
                }
            }
            FileEvent::LateSnapshot { .. } => {}
        }
    }
    Ok(earlier)
}

/// The right to write to the job's Target, unless an agent is at work in it.
fn claim_target(log: &Log, job: &Job, asker: &Process) -> Result<Lease, Error> {
    let busy = |who: &str| {
        let why = format!("{who}, so nothing was written. Try again when it has ended.");
        Err(Code::TargetBusy.because(why).into())
    };
    let wait = Wait::up_to(PATIENCE);
    let lease = loop {
        match log.lease(Leased::Writing)? {
            Some(lease) => break lease,
            None if wait.again_blocking() => {}
            None => return busy("Another undo or apply is running"),
        }
    };

    // A Task that gets its turn from now on waits for the lease.
    let is_in_target = |root: &Path| overlap(root, job.target());
    for task in log.open_streams::<Task>()? {
        let is_active = task.view.phase.phase != Phase::Queued && task.view.ending.is_none();
        if is_active && is_in_target(task.view.root()) && !is_orphan(log, &task)? {
            return busy(&format!("Task {} is running in this Target", task.id));
        }
    }
    for worker in log.open_streams::<Worker>()? {
        let view = &worker.view;
        let is_in_the_way = JobId::from(worker.id.clone()) == job.id()
            || is_in_target(view.copy.as_ref().unwrap_or(&view.cwd));
        let is_busy = view.state.activity == Activity::Busy && view.agent.as_ref() != Some(asker);
        if is_in_the_way && is_busy && !is_orphan(log, &worker)? {
            return busy(&format!("Worker {} is in the middle of a turn", worker.id));
        }
    }
    Ok(lease)
}
