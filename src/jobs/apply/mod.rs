//! `undo` and `apply`: takes a job's edits out of its Target, or puts them into it.
//!
//! The files machine chooses the edits. They are lifted out of the job's last snapshot, which gives
//! two trees, and a [`Plan`] lays the difference between those on the files as they are now.

mod applied;
mod changes;
mod claim;
mod conflicts;
mod earlier;
mod part;

use std::collections::BTreeSet;

use machine::files::{Direction, Input, Landing, Writing};
use machine::{Code, JobId, Process, Refusal};
use store::{Job, Log};

use self::applied::RestoreTime;
pub(crate) use self::applied::{Applied, Doubt, LeftAlone};
pub(super) use self::claim::claim;
pub(crate) use self::conflicts::OnConflict;
use self::part::Part;
use super::work::{concluded, lacks_work, lease_record};
use super::{Chain, Paths, copies, repository, work};
use crate::Error;
use crate::files::{Changes, Outcome, Plan, Snapshotter};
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
    /// Whether it is for all of the job's chain of follow-ups.
    pub(crate) is_chain: bool,
    pub(crate) on_conflict: OnConflict,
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
            is_chain: false,
            on_conflict: OnConflict::Refuse,
        }
    }
}

/// Undoes or applies a job, with the other jobs in its copy.
///
/// The freebuff of an Abandoned Task may still be changing files. So unless this is a dry run, the
/// caller first ends the orphaned Instances in the job's root.
pub(crate) fn apply(
    log: &Log,
    job: &Job,
    options: &ApplyOptions,
    environment: &Environment,
) -> Result<Applied, Error> {
    let chain = Chain::around(log, job, options.is_chain)?;
    check_ended(&chain)?;
    let jobs = newest_first(&chain, options.direction)?;
    // A late snapshot is kept even if nothing comes of this.
    for job in jobs.iter().filter(|job| lacks_work(job)) {
        work(log, job, environment)?;
    }

    let folders = [job.target(), job.root()];
    let _claim = claim(log, job, &folders, &options.asker)?;
    let mut snapshotter = Snapshotter::new(log.dir(), job.target(), &jobs[0].id(), environment)?;
    let mut parts = Vec::new();
    for job in jobs {
        let lease = lease_record(log, &job.files())?;
        // Another undo or apply may have ended while this one waited.
        let job = log.refreshed(job)?;
        let record = concluded(log, &job, environment, &mut snapshotter.contents)?;
        parts.push(Part::new(job, record, lease, &mut snapshotter)?);
    }
    check_target(&parts[0])?;

    let changes = changes::choose(&mut parts, options, &chain, &mut snapshotter)?;
    let mut applied = carry_out(&mut parts, &changes, options, &chain, &mut snapshotter)?;
    applied.job = job.id();
    let is_whole = parts.iter().all(Part::is_whole) && !applied.is_worth_repeating();
    if options.direction == Direction::Apply && !options.is_dry_run && is_whole {
        let left = applied.left_alone.keys().filter(|_| job.copy().is_some());
        let landing = Landing {
            left_behind: left.cloned().collect(),
            ..Landing::default()
        };
        for mut part in parts {
            part.record.tell(Input::Landed(landing.clone()));
            part.record.commit()?;
        }
        applied.kept = copies::let_go(log, job, environment)?;
    }
    Ok(applied)
}

/// A Worker's work can be taken between its turns, which [`claim`] sees to.
pub(super) fn check_ended(chain: &Chain) -> Result<(), Refusal> {
    let is_running = |job: &&Job| matches!(job.id(), JobId::Task(_)) && !job.has_ended();
    match chain.meant.iter().find(is_running) {
        Some(job) => {
            Err(Code::TargetBusy.because(format!("{job} has not ended, so nothing was written.")))
        }
        None => Ok(()),
    }
}

/// The jobs that are meant. Of those in a copy, an undo is only for the ones that were applied.
fn newest_first(chain: &Chain, direction: Direction) -> Result<Vec<&Job>, Refusal> {
    let is_taken = |job: &&Job| {
        direction == Direction::Apply
            || job.copy().is_none()
            || job.was_applied
            || !job.has_snapshots()
    };
    let jobs = Vec::from_iter(chain.meant.iter().rev().filter(is_taken));
    if !jobs.is_empty() {
        return Ok(jobs);
    }
    let job = chain.newest();
    let whereabouts = match job.branch() {
        Some(branch) => format!("Its work is on the branch {branch}."),
        None => format!("`pi-freebuff discard {}` gives it up.", job.id()),
    };
    Err(Code::NotApplied.because(format!(
        "{job} is isolated and was never applied to your files, so there is nothing to undo. \
         {whereabouts}"
    )))
}

fn check_target(part: &Part) -> Result<(), Refusal> {
    let job = &part.job;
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

/// Plans the changes, and writes them unless this is a dry run. The parts are newest first.
fn carry_out(
    parts: &mut [Part],
    changes: &Changes,
    options: &ApplyOptions,
    chain: &Chain,
    snapshotter: &mut Snapshotter,
) -> Result<Applied, Error> {
    let direction = options.direction;
    let mut earlier = parts[0].earlier_attempts(snapshotter)?;
    if direction == Direction::Undo {
        // The oldest has been part of every apply.
        earlier.before_merges = parts[parts.len() - 1].before_merges(snapshotter);
    }
    let mut plan = Plan::new(snapshotter, changes, direction, &earlier)?;
    for part in parts.iter().filter(|part| part.job.copy().is_none()) {
        let is_written = |path: &&_| {
            changes
                .files
                .binary_search_by(|file| (**file).cmp(*path))
                .is_ok()
        };
        (part.untouched().filter(|path| !is_written(path)))
            .for_each(|path| plan.spare_obstructed_by(path));
    }
    conflicts::leave_busy_ignored_files(parts, &mut plan, snapshotter);
    let marked = conflicts::deal_with(parts, &mut plan, options.on_conflict, chain, snapshotter)?;
    plan.check(&mut snapshotter.contents, &snapshotter.root)?;
    let in_git = undo_in_git(parts, snapshotter, true)?;

    let mut applied = Applied::planned(parts, &plan, marked, options, snapshotter)?;
    if options.is_dry_run {
        applied.add_repositories(in_git, parts, snapshotter);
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
    let in_git = undo_in_git(parts, snapshotter, false)?;
    let kept = saved_meanwhile.iter().chain(plan.spared.keys());
    let mut kept: Vec<_> = kept.map(|path| path.to_string()).collect();
    kept.extend(in_git.hindered_paths.iter().cloned());
    applied.add_repositories(in_git, parts, snapshotter);
    for part in parts {
        part.record.tell(Input::Written(kept.clone()));
        part.record.commit()?;
    }
    Ok(applied)
}

fn undo_in_git(
    parts: &[Part],
    snapshotter: &mut Snapshotter,
    is_dry_run: bool,
) -> Result<Outcome, Error> {
    let mut outcome = Outcome::default();
    for part in parts {
        outcome.extend(repository::undo(
            part.record.history(),
            snapshotter,
            is_dry_run,
        )?);
    }
    Ok(outcome)
}
