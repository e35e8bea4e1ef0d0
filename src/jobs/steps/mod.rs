//! Gives each step of a Task the changes that its snapshots show.
//!
//! Quick steps share one snapshot, and a snapshot may catch the start of the next step. So among
//! the steps that it may show, a change goes to one that named the file, or else to one that ran a
//! command.

mod changes;

use std::ops::RangeInclusive;

use machine::files::{Change, Work};
use machine::task::Task;
use replay::{Timeline, ToldFile, ToldStep};
use store::{Agent, Log};

use self::changes::ChangeReader;
use super::History;
use crate::Error;
use crate::system::Environment;
use crate::text::excerpt;
use crate::trace::OrTrace;

/// The most bytes of one file's patch, and of all.
const LONGEST_PATCH: usize = 64 << 10;
const LONGEST_IN_ALL: usize = 1 << 20;

const CUT: &str = "\nThis diff is cut. `pi-freebuff diff` has all of the Task's.";

/// Adds what the Task's own stream lacks: a late last snapshot, undos, and each step's changes.
pub(crate) fn complete(
    log: &Log,
    timeline: &mut Timeline<Task>,
    with_patches: bool,
) -> store::Result<()> {
    let job = log.job_of(timeline.view.clone())?;
    let job = super::complete(log, job, &Environment::current());
    let notes = job.file_notes.iter().map(replay::Entry::file_note);
    timeline.entries.extend(notes);
    if let Agent::Task(task) = job.agent {
        timeline.view = *task;
    }

    add_unfinished_step(timeline);
    if let Some(work) = &timeline.view.work
        // Once the snapshots are pruned, the paths that the file tools were given have to do.
        && let Some(files) =
            changes_by_step(log, timeline, work, with_patches).or_trace("find each step's changes")
    {
        for (step, files) in timeline.steps.iter_mut().zip(files) {
            step.files = files;
        }
    }
    let did_nothing = |step: &mut ToldStep| step.commands.is_empty() && step.files.is_empty();
    timeline.steps.pop_if(did_nothing);
    Ok(())
}

/// Ends the steps with one that was never logged. It has the commands that no other step has.
fn add_unfinished_step(timeline: &mut Timeline<Task>) {
    let steps = &mut timeline.steps;
    let mut unlogged = timeline.view.commands.clone();
    unlogged.retain(|command| steps.iter().all(|step| !step.commands.contains(command)));
    let mut unfinished = steps.pop_if(|step| step.at.is_none()).unwrap_or_default();
    unfinished.commands.extend(unlogged);
    steps.push(unfinished);
}

fn changes_by_step(
    log: &Log,
    timeline: &Timeline<Task>,
    work: &Work,
    with_patches: bool,
) -> Result<Vec<Vec<ToldFile>>, Error> {
    let steps = &timeline.steps;
    let mut files: Vec<_> = steps.iter().map(|_| Vec::new()).collect();
    if work.changes.is_empty() {
        return Ok(files);
    }

    let history = History::read(log, &timeline.view.id.clone().into())?;
    let mut reader = ChangeReader::new(log.dir(), work)?;
    let mut start = &work.first;
    let mut room = LONGEST_IN_ALL;
    for (interval, end) in history.intervals_until(&work.last) {
        for (change, whole_patch) in reader.between(start, end, with_patches && room > 0)? {
            let limit = LONGEST_PATCH.min(room);
            let mut patch = excerpt(&whole_patch, limit);
            room = room.saturating_sub(patch.len());
            let is_cut = room == 0 || whole_patch.len() > limit;
            if with_patches && is_cut && change.lines.is_some() {
                patch += CUT;
            }
            files[likeliest_step(steps, &interval.steps, &change)].push(ToldFile {
                line: change.to_string(),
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
    steps: &[ToldStep],
    candidates: &RangeInclusive<usize>,
    change: &Change,
) -> usize {
    // The last candidate had not ended when the snapshot was taken, so it is the least likely.
    let unfinished = (*candidates.end()).min(steps.len() - 1);
    let by_likelihood = || (*candidates.start()..unfinished).rev().chain([unfinished]);
    let first_that =
        |fits: &dyn Fn(&ToldStep) -> bool| by_likelihood().find(|&number| fits(&steps[number]));

    let path_end = format!("/{}", change.path);
    let is_same_file =
        |file: &ToldFile| format!("/{}", file.path.replace('\\', "/")).ends_with(&path_end);
    let name = change.path.rsplit('/').next().unwrap_or_default();
    first_that(&|step| step.files.iter().any(is_same_file))
        .or_else(|| first_that(&|step| step.commands.iter().any(|line| line.contains(name))))
        .or_else(|| first_that(&|step| !step.commands.is_empty()))
        .or_else(|| by_likelihood().next())
        .unwrap_or(unfinished)
}
