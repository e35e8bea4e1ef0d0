//! `undo` and `apply`: takes a job's edits out of its Target, or puts them into it.
//!
//! The files machine chooses the edits. They are lifted out of the job's last snapshot, which gives
//! two trees, and a [`Plan`] lays the difference between those on the files as they are now.

mod applied;
mod changes;
mod claim;
mod part;

use std::collections::BTreeSet;

use machine::files::{Direction, Hindrance, Input, Reason, Writing};
use machine::{Code, JobId, Process, Refusal};
use store::{Job, Log};

use self::applied::RestoreTime;
pub(crate) use self::applied::{Applied, Doubt, LeftAlone};
use self::claim::claim_target;
use self::part::Part;
use super::work::{concluded, lease_record};
use super::{Paths, copies, repository, work};
use crate::Error;
use crate::files::{self, Changes, Plan, Snapshotter, TreePath, TreePathBuf};
use crate::system::Environment;

/// What a caller asks of one undo or apply.
#[derive(Clone)]
pub(crate) struct ApplyOptions {
    pub(crate) direction: Direction,
    pub(crate) paths: Paths,
    /// Whether the edits that may be the user's are taken too.
    pub(crate) takes_all: bool,
    /// The files in which a person has agreed to that.
    pub(crate) confirmed: BTreeSet<String>,
    pub(crate) is_dry_run: bool,
    /// The process that asks for it. If that is a Worker's agent, it is busy with nothing else.
    pub(crate) asker: Process,
    /// Whether conflicts are marked in the job's copy, for its agent to resolve.
    pub(crate) marks_conflicts: bool,
}

impl ApplyOptions {
    /// For all of a job's work that is surely the agent's.
    pub(crate) fn new(direction: Direction, asker: Process) -> Self {
        Self {
            direction,
            paths: Paths::default(),
            takes_all: false,
            confirmed: BTreeSet::new(),
            is_dry_run: false,
            asker,
            marks_conflicts: false,
        }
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
    // A Worker's work can be taken between its turns, which `claim_target` sees to.
    if matches!(job.id(), JobId::Task(_)) && !job.has_ended() {
        let why = format!("{job} has not ended, so nothing was written.");
        return Err(Code::TargetBusy.because(why).into());
    }
    let mut jobs = vec![job.clone()];
    if options.direction == Direction::Apply {
        jobs.extend(copies::waiting_before(log, job)?);
    }
    // A late snapshot is kept even if nothing comes of this.
    for job in jobs
        .iter()
        .filter(|job| job.has_ended() && job.has_snapshots())
    {
        work(log, job, environment)?;
    }

    let _claim = claim_target(log, job, &options.asker)?;
    let mut snapshotter = Snapshotter::new(log.dir(), job.target(), &job.id(), environment)?;
    let mut parts = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        if index == 0 || job.has_snapshots() {
            let lease = lease_record(log, &job.id())?;
            // Another undo or apply may have ended while this one waited.
            let job = log.job_of(job.agent.clone())?;
            let record = concluded(log, &job, environment, &mut snapshotter.contents)?;
            parts.push(Part::new(job, record, lease, &mut snapshotter)?);
        }
    }
    check_possible(&parts[0], options.direction)?;

    let changes = changes::choose(&mut parts, options, &mut snapshotter)?;
    let applied = carry_out(&mut parts, &changes, options, &mut snapshotter)?;
    let is_whole = parts.iter().all(Part::is_whole) && applied.left_alone.is_empty();
    if options.direction == Direction::Apply && !options.is_dry_run && job.has_ended() && is_whole {
        for job in jobs.iter().rev() {
            copies::close(log, &job.id())?;
        }
    }
    Ok(applied)
}

fn check_possible(part: &Part, direction: Direction) -> Result<(), Refusal> {
    let job = &part.job;
    if direction == Direction::Undo && job.copy().is_some() && !job.was_applied {
        return Err(Code::NotApplied.because(format!(
            "{job} is isolated and was never applied, so there is nothing to undo. \
             `pi-freebuff discard {}` gives it up.",
            job.id()
        )));
    }
    // Only the job's own host can know that the job removed it. Anyone else may have renamed it.
    let has_removed_it =
        job.copy().is_none() && part.last.entries.is_empty() && !part.record.history().is_late();
    if !job.target().is_dir() && !has_removed_it {
        return Err(Code::BadTarget.because(format!(
            "{job} worked on {}, which is not there any more, so nothing was written. If it was \
             moved, move it back. `pi-freebuff restore {} --to NEW_FOLDER` gives its files.",
            job.target().display(),
            job.id()
        )));
    }
    Ok(())
}

/// Plans the changes, and writes them unless this is a dry run. The job itself is the first part.
fn carry_out(
    parts: &mut [Part],
    changes: &Changes,
    options: &ApplyOptions,
    snapshotter: &mut Snapshotter,
) -> Result<Applied, Error> {
    let direction = options.direction;
    let earlier = parts[0].earlier_attempts(snapshotter)?;
    let mut plan = Plan::new(snapshotter, changes, direction, &earlier)?;
    let own = &mut parts[0];
    if own.job.copy().is_none() {
        own.untouched()
            .for_each(|path| plan.spare_obstructed_by(path));
    }
    leave_busy_ignored_files(own, &mut plan, snapshotter);
    check_conflicts(own, &plan, options)?;
    plan.check(&mut snapshotter.contents, &snapshotter.root)?;
    let in_git = repository::undo(own.record.history(), snapshotter, true)?;

    let mut applied = Applied::planned(own, &plan, options, snapshotter)?;
    if options.is_dry_run {
        applied.add_repositories(in_git, own, snapshotter)?;
        return Ok(applied);
    }

    let writing = Writing {
        direction,
        before: plan.before.clone(),
        paths: plan.paths(),
        merged: plan.merged(),
    };
    // The decision goes first, so that after a kill the log still leads to the files as they were.
    for part in parts.iter_mut() {
        part.record.tell(Input::Planned(writing.clone()));
        part.record.commit()?;
    }
    if !applied.files.is_empty() {
        let latest = parts[0].record.history().undertakings().last();
        applied.restore_at = latest.map(|latest| RestoreTime(latest.at));
    }

    let saved_meanwhile = plan.write(&mut snapshotter.contents, &snapshotter.root)?;
    applied.keep(&saved_meanwhile);
    // The files come first, since a nested repository's folder may be among them.
    let in_git = repository::undo(parts[0].record.history(), snapshotter, false)?;
    let kept = saved_meanwhile.iter().chain(plan.spared.keys());
    let mut kept: Vec<_> = kept.map(|path| path.to_string()).collect();
    kept.extend(in_git.hindered_paths.iter().cloned());
    applied.add_repositories(in_git, &parts[0], snapshotter)?;
    for part in parts {
        part.record.tell(Input::Written(kept.clone()));
        part.record.commit()?;
    }
    Ok(applied)
}

/// An ignored file never blocks the rest, unless the caller has named it.
fn leave_busy_ignored_files(part: &mut Part, plan: &mut Plan, snapshotter: &Snapshotter) {
    let mut busy: Vec<TreePathBuf> = plan.conflicts().map(TreePath::to_owned).collect();
    busy.extend(plan.unreplaceable(&snapshotter.root));
    // An apply that left one out would still give up the copy that has it.
    busy.retain(|path| {
        part.record.versions.is_ignored(path) && !part.is_named(path) && part.job.copy().is_none()
    });
    for path in &busy {
        plan.leave(path);
    }
    part.hinder(busy.iter().map(|path| (&**path, Hindrance::IgnoredAndBusy)));
}

fn check_conflicts(part: &mut Part, plan: &Plan, options: &ApplyOptions) -> Result<(), Error> {
    if let Some(copy) = part.job.copy()
        && options.marks_conflicts
        && plan.has_conflicts()
    {
        part.record.tell(Input::Conflicted {
            before: plan.before.clone(),
            paths: plan.mark_conflicts(copy),
        });
        part.record.commit()?;
    }
    let entangled = part.record.history().choice().spared_as(Reason::Conflict);
    let changed_since = plan.conflicts().map(TreePath::to_string);
    let paths: BTreeSet<_> = entangled.cloned().chain(changed_since).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let paths = paths.into_iter().collect();
    Err(files::Error::Conflict { paths }.into())
}
