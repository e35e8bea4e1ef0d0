//! Gives each step of a Task the changes that its snapshots show.
//!
//! Quick steps share one snapshot, and a snapshot may catch the start of the next step. So among
//! the steps that it may show, a change goes to one that named the file, or else to one that ran a
//! command.

mod changes;

use std::ops::RangeInclusive;

use machine::files::{Change, Work};
use replay::{ChangedFile, StepSummary};
use store::{Job, Log};

use self::changes::ChangeReader;
use super::History;
use crate::Error;
use crate::text::excerpt;
use crate::trace::OrTrace;

/// The most bytes of one file's patch, and of all.
const LONGEST_PATCH: usize = 64 << 10;
const LONGEST_IN_ALL: usize = 1 << 20;

/// Adds to the steps of a Task's own stream what that lacks: each one's changes, and a last step
/// that was never logged.
pub(crate) fn complete(log: &Log, job: &Job, steps: &mut Vec<StepSummary>, with_patches: bool) {
    add_unfinished_step(steps, job.task().map_or(&[], |task| &task.commands));
    if let Some(work) = job.work()
        // Once the snapshots are pruned, the paths that the file tools were given have to do.
        && let Some(files) =
            changes_by_step(log, job, steps, work, with_patches).or_trace("find each step's changes")
    {
        for (step, files) in steps.iter_mut().zip(files) {
            step.files = files;
        }
    }
    steps.pop_if(|step| step.commands.is_empty() && step.files.is_empty());
}

/// Ends the steps with one that was never logged. It has the `commands` that no other step has.
fn add_unfinished_step(steps: &mut Vec<StepSummary>, commands: &[String]) {
    let mut unlogged = commands.to_vec();
    unlogged.retain(|command| steps.iter().all(|step| !step.commands.contains(command)));
    let mut unfinished = steps.pop_if(|step| step.at.is_none()).unwrap_or_default();
    unfinished.commands.extend(unlogged);
    steps.push(unfinished);
}

fn changes_by_step(
    log: &Log,
    job: &Job,
    steps: &[StepSummary],
    work: &Work,
    with_patches: bool,
) -> Result<Vec<Vec<ChangedFile>>, Error> {
    let mut files: Vec<_> = steps.iter().map(|_| Vec::new()).collect();
    if work.changes.is_empty() {
        return Ok(files);
    }

    let history = History::read(log, &job.id())?;
    let mut reader = ChangeReader::new(log.dir(), work)?;
    let mut start = &work.first;
    let mut room = LONGEST_IN_ALL;
    for (interval, end) in history.intervals_until(&work.last) {
        for (change, whole_patch) in reader.between(start, end, with_patches && room > 0)? {
            let limit = LONGEST_PATCH.min(room);
            let patch = excerpt(&whole_patch, limit);
            room = room.saturating_sub(patch.len());
            let is_cut = room == 0 || whole_patch.len() > limit;
            files[likeliest_step(steps, &interval.steps, &change)].push(ChangedFile {
                caption: change.to_string(),
                is_cut: with_patches && is_cut && change.lines.is_some(),
                path: change.path,
                patch,
            });
        }
        start = end;
    }
    Ok(files)
}

/// The number of the step among `candidates` that most likely made `change`.
fn likeliest_step(
    steps: &[StepSummary],
    candidates: &RangeInclusive<usize>,
    change: &Change,
) -> usize {
    // The last candidate had not ended when the snapshot was taken, so it is the least likely.
    let unfinished = (*candidates.end()).min(steps.len() - 1);
    let by_likelihood = || (*candidates.start()..unfinished).rev().chain([unfinished]);
    let first_that =
        |fits: &dyn Fn(&StepSummary) -> bool| by_likelihood().find(|&number| fits(&steps[number]));

    let path_end = format!("/{}", change.path);
    let is_same_file =
        |file: &ChangedFile| format!("/{}", file.path.replace('\\', "/")).ends_with(&path_end);
    let name = change.path.rsplit('/').next().unwrap_or_default();
    first_that(&|step| step.files.iter().any(is_same_file))
        .or_else(|| first_that(&|step| step.commands.iter().any(|line| line.contains(name))))
        .or_else(|| first_that(&|step| !step.commands.is_empty()))
        .or_else(|| by_likelihood().next())
        .unwrap_or(unfinished)
}
