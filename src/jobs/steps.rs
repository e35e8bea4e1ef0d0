//! Gives each step of a Task the edits that happened in it, even those that a later one reversed.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use machine::evidence::Run;
use machine::files::{Author, is_disposable};
use replay::{ChangedFile, StepSummary};
use store::{Job, Log};

use super::measure::describe;
use super::record::{Record, Version};
use crate::Error;
use crate::files::{self, Content, Contents, PatchStyle, Transaction, Tree, TreePath, file_patch};
use crate::text::excerpt;
use crate::trace::OrTrace;

/// The most bytes of one file's patch, and of all.
const LONGEST_PATCH: usize = 64 << 10;
const LONGEST_IN_ALL: usize = 1 << 20;

/// Adds to the steps of a Task's own stream what that lacks: each one's edits, and a last step that
/// was never logged.
pub(crate) fn complete(log: &Log, job: &Job, steps: &mut Vec<StepSummary>, with_patches: bool) {
    add_unfinished_step(steps, job.task().map_or(&[], |task| &task.commands));
    if job.work().is_some()
        // Once the snapshots are pruned, the paths that the file tools were given have to do.
        && let Some(files) =
            edits_by_step(log, job, steps.len(), with_patches).or_trace("find each step's edits")
    {
        for (step, files) in steps.iter_mut().zip(files) {
            step.files = files;
        }
    }
    steps.pop_if(|step| step.runs.is_empty() && step.missed.is_empty() && step.files.is_empty());
}

/// Ends the steps with one that was never logged. It has the `commands` that no other step has.
fn add_unfinished_step(steps: &mut Vec<StepSummary>, commands: &[String]) {
    let mut unlogged = commands.to_vec();
    let logged = || steps.iter().flat_map(|step| &step.runs);
    unlogged.retain(|command| logged().all(|run| run.command != *command));
    let mut unfinished = steps.pop_if(|step| step.at.is_none()).unwrap_or_default();
    unfinished
        .runs
        .extend(unlogged.into_iter().map(Run::unknown));
    steps.push(unfinished);
}

fn edits_by_step(
    log: &Log,
    job: &Job,
    steps: usize,
    with_patches: bool,
) -> Result<Vec<Vec<ChangedFile>>, Error> {
    let mut contents = Contents::open(log.dir())?;
    let record = Record::read(log, job, &mut contents)?;
    let last = Tree::load(&contents.reading()?, &record.work()?.last)?;
    let ignored_texts = ignored_texts(&record.versions.first, &last);

    let mut files: Vec<_> = (0..steps).map(|_| Vec::new()).collect();
    let mut room = if with_patches { LONGEST_IN_ALL } else { 0 };
    for (step, path, edit, by) in in_order(&record) {
        // Each file has a transaction of its own, so that no snapshot waits for them all.
        let transaction = contents.reading()?;
        let mut change = describe(&transaction, &record, path, edit, by)?;
        let mut sides = edit
            .content_before()
            .into_iter()
            .chain(edit.content_after());
        if sides.any(|side| ignored_texts.contains(&side)) {
            change.private = true;
            change.lines = None;
        }
        let mut file = ChangedFile {
            caption: change.to_string(),
            path: change.path,
            ..ChangedFile::default()
        };
        // A page is passed around. It has neither the user's own edits nor a scratch file's text.
        let has_lasted = record
            .versions
            .first
            .held(path)
            .or(last.held(path))
            .is_some();
        if with_patches && !change.private && by != Author::Other && has_lasted {
            add_patch(&transaction, path, edit, &mut room, &mut file)?;
            file.is_cut &= change.lines.is_some();
        }
        files[(step as usize).min(steps - 1)].push(file);
    }
    Ok(files)
}

/// The contents that ignored files had before the job or after it, less the copies of a build.
fn ignored_texts(first: &Tree, last: &Tree) -> BTreeSet<Content> {
    let is_output = |path: &TreePath| {
        last.ignored_folder_around(path).is_some() && is_disposable(&path.to_str_lossy(), true)
    };
    let new = last.entries.iter().filter(|entry| {
        entry.is_ignored && first.entry(&entry.path) != Some(entry) && !is_output(&entry.path)
    });
    let new = new.filter_map(|entry| entry.node.content());
    let mut ignored_texts = first.ignored_contents();
    ignored_texts.extend(new.filter(|content| content.size > 0));
    ignored_texts
}

/// Each file's edits in a row by one author in one step, as one. They are in the order of the steps.
fn in_order(record: &Record) -> Vec<(u32, &TreePath, Version, Author)> {
    let mut found = Vec::new();
    for path in record.versions.paths() {
        let edits = record.history().edits(&path.to_str_lossy());
        for run in edits.chunk_by(|a, b| (a.step, a.by) == (b.step, b.by)) {
            let snapshots = run[0].snapshot..=run[run.len() - 1].snapshot;
            if let Some(edit) = Version::joined(record.versions.within(path, snapshots))
                && edit.before != edit.after
                && let Some(by) = run[0].by
                // A dev server's log and database would be under every step.
                && !(by == Author::Other && record.versions.is_ignored(path))
            {
                found.push((run[0].step, path, edit, by));
            }
        }
    }
    found.sort_by_key(|&(step, ..)| step);
    found
}

fn add_patch(
    transaction: &Transaction<'_>,
    path: &TreePath,
    edit: Version,
    room: &mut usize,
    file: &mut ChangedFile,
) -> Result<(), files::Error> {
    file.is_cut = *room == 0;
    if *room > 0 {
        let whole = file_patch(
            transaction,
            path,
            edit.before,
            edit.after,
            PatchStyle::Readable,
        )?
        .concat();
        let limit = LONGEST_PATCH.min(*room);
        file.patch = excerpt(&whole.to_str_lossy(), limit);
        file.is_cut = whole.len() > limit;
        *room = room.saturating_sub(file.patch.len());
    }
    Ok(())
}
