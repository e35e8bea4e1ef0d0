//! Gives each step of a Task the changes that its snapshots show.
//!
//! Quick steps share one snapshot, and a snapshot may catch the start of the next step. So among the steps that it may
//! show, a change goes to one that named the file, or else to one that ran a command.

use std::ops::RangeInclusive;

use machine::files::Change;
use machine::task::Task;
use replay::{Timeline, ToldFile, ToldStep};
use store::Log;

use super::work::{Story, settle_or_warn};
use crate::Error;
use crate::files::Stretches;
use crate::text::excerpt;

/// The most bytes of one file's patch, and of all.
const LONGEST_PATCH: usize = 64 << 10;
const LONGEST_IN_ALL: usize = 1 << 20;

/// Adds what only the log's own machine knows: a late last snapshot, undos, and each step's changes.
pub(crate) fn complete(
    log: &Log,
    timeline: &mut Timeline<Task>,
    with_patches: bool,
) -> store::Result<()> {
    settle_or_warn(log, &mut timeline.view);
    timeline.entries.extend(
        log.file_notes(timeline.view.id.as_str())?
            .iter()
            .map(replay::Entry::file_note),
    );

    // What was seen running, in a step that was never logged.
    let unlogged = timeline.view.commands.iter().filter(|it| {
        timeline
            .steps
            .iter()
            .all(|step| !step.commands.contains(it))
    });
    let unlogged: Vec<_> = unlogged.cloned().collect();
    let mut last = timeline
        .steps
        .pop_if(|step| step.at.is_none())
        .unwrap_or_default();
    last.commands.extend(unlogged);
    timeline.steps.push(last);

    // Once the snapshots are pruned, the paths that the file tools were given have to do.
    if let Ok(Some(files)) = changes_by_step(log, timeline, with_patches) {
        for (step, files) in timeline.steps.iter_mut().zip(files) {
            step.files = files;
        }
    }
    timeline
        .steps
        .pop_if(|last| last.commands.is_empty() && last.files.is_empty());
    Ok(())
}

fn changes_by_step(
    log: &Log,
    timeline: &Timeline<Task>,
    with_patches: bool,
) -> Result<Option<Vec<Vec<ToldFile>>>, Error> {
    let Timeline { view, steps, .. } = timeline;
    let Some(work) = &view.work else {
        return Ok(None);
    };
    let mut files: Vec<_> = steps.iter().map(|_| Vec::new()).collect();
    if work.changes.is_empty() {
        return Ok(Some(files));
    }

    let (mut stretches, story) = (Stretches::of(log.dir(), work)?, Story::read(log, &view.id)?);
    let (mut start, mut room) = (work.first.clone(), LONGEST_IN_ALL);
    for (end, range) in story
        .intervals
        .into_iter()
        .chain([(work.last.clone(), story.latest.0..=steps.len())])
    {
        for (change, patch) in stretches.between([&start, &end], with_patches && room > 0)? {
            let mut patch = excerpt(&patch, LONGEST_PATCH.min(room));
            room = room.saturating_sub(patch.len());
            if with_patches && change.lines.is_some() && (room == 0 || patch.ends_with('…')) {
                patch += "\nThis diff is cut. `pi-freebuff diff` has all of the Task's.";
            }
            files[author(steps, &range, &change)].push(ToldFile {
                line: change.to_string(),
                path: change.path,
                patch,
            });
        }
        start = end;
    }
    Ok(Some(files))
}

/// The last step of `range` had not ended when the snapshot was taken, so it comes last.
fn author(steps: &[ToldStep], range: &RangeInclusive<usize>, change: &Change) -> usize {
    let current = (*range.end()).min(steps.len() - 1);
    let candidates = || (*range.start()..current).rev().chain([current]);
    let name = change.path.rsplit('/').next().unwrap_or_default();
    let is_it = |file: &ToldFile| {
        format!("/{}", file.path.replace('\\', "/")).ends_with(&format!("/{}", change.path))
    };
    let signs: [&dyn Fn(&ToldStep) -> bool; 3] = [
        &|step| step.files.iter().any(is_it),
        &|step| step.commands.iter().any(|command| command.contains(name)),
        &|step| !step.commands.is_empty(),
    ];
    let found = signs
        .iter()
        .find_map(|sign| candidates().find(|&number| sign(&steps[number])));
    found.or_else(|| candidates().next()).unwrap_or(current)
}
