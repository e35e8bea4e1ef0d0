//! Gives each step of a job the edits that happened in it, even those that a later one reversed.

use std::collections::{BTreeMap, BTreeSet};

use machine::evidence::Run;
use machine::files::{Author, is_disposable};
use replay::StepSummary;
use store::{Job, Log};

use super::excerpt::{Room, mark_unsure};
use super::generated::Generated;
use super::{Excerpt, FileDiff, with_renames};
use crate::Error;
use crate::files::{self, Content, Contents, Transaction, Tree, TreePath};
use crate::jobs::measure::Inspector;
use crate::jobs::record::{Record, Version};
use crate::jobs::sides::Sides;
use crate::system::Environment;
use crate::trace::OrTrace;

/// The most files that are listed under one step.
const MOST_FILES: usize = 50;

/// A step with its edits.
pub(crate) struct JobStep {
    pub(crate) summary: StepSummary,
    /// There are none without the snapshots. The paths that its file tools were given then have to do.
    pub(crate) edits: Option<Excerpt>,
}

/// How much is wanted of each edit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Names,
    Hunks,
}

/// The `logged` steps, and a last one that was never logged. An exported job has no `log`.
pub(crate) fn steps(
    log: Option<(&Log, &Environment)>,
    job: &Job,
    mut logged: Vec<StepSummary>,
    detail: Detail,
) -> Vec<JobStep> {
    add_unfinished_step(&mut logged, job.task().map_or(&[], |task| &task.commands));
    let edits = log
        .filter(|_| job.work().is_some())
        .and_then(|(log, environment)| {
            edits_by_step(log, job, logged.len(), detail, environment)
                .or_trace("find each step's edits")
        });
    let mut edits = edits.into_iter().flatten();
    let with_edits = |summary| JobStep {
        summary,
        edits: edits.next(),
    };
    let mut steps = Vec::from_iter(logged.into_iter().map(with_edits));
    steps.pop_if(|step| step.has_done_nothing());
    steps
}

impl JobStep {
    fn has_done_nothing(&self) -> bool {
        let Self { summary, edits } = self;
        let has_edits = match edits {
            Some(edits) => !edits.files.is_empty(),
            None => !summary.written.is_empty(),
        };
        summary.runs.is_empty() && summary.missed.is_empty() && !has_edits
    }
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
    detail: Detail,
    environment: &Environment,
) -> Result<Vec<Excerpt>, Error> {
    let mut contents = Contents::open(log.dir())?;
    let record = Record::read(log, job, &mut contents)?;
    let transaction = contents.reading()?;
    let last = Tree::load(&transaction, &record.work()?.last)?;
    let by_step = files_by_step(&transaction, job, &record, &last, steps)?;

    let generated = (detail == Detail::Hunks)
        .then(|| Generated::among(by_step.iter().flatten(), job.target(), environment));
    let mut excerpts = Vec::new();
    for files in by_step {
        let files = with_renames(&transaction, files)?;
        excerpts.push(Excerpt::of(files, MOST_FILES, generated.as_ref()));
    }
    if detail == Detail::Hunks {
        let has_lasted = |path: &TreePath| {
            record
                .versions
                .first
                .held(path)
                .or(last.held(path))
                .is_some()
        };
        let files = excerpts.iter_mut().flat_map(|step| &mut step.files);
        // A page is passed around. It has neither the user's own edits nor a scratch file's text.
        let files = files
            .filter(|file| file.diff.change.by != Author::Other && has_lasted(&file.diff.path));
        Room::STEPS.share(&transaction, files)?;
        let inspector = Inspector::new(&record, &last, job.target(), environment);
        let files = excerpts.iter_mut().flat_map(|step| &mut step.files);
        mark_unsure(&transaction, inspector, files)?;
    }
    Ok(excerpts)
}

fn files_by_step(
    transaction: &Transaction<'_>,
    job: &Job,
    record: &Record,
    last: &Tree,
    steps: usize,
) -> Result<Vec<Vec<FileDiff>>, files::Error> {
    let ignored_texts = ignored_texts(&record.versions.first, last);
    let changes = record
        .history()
        .work()
        .into_iter()
        .flat_map(|work| &*work.changes);
    let counted = BTreeMap::from_iter(changes.map(|change| (change.path.as_str(), change)));

    let mut by_step = Vec::from_iter((0..steps).map(|_| Vec::new()));
    for path in record.versions.paths() {
        let name = path.to_str_lossy();
        let is_only_edit = record.versions.of(path).len() == 1;
        let counted = counted.get(&*name).copied().filter(|_| is_only_edit);
        for (step, edit, by) in edits_of(record, path) {
            let sides = Sides {
                without: edit.before,
                with: edit.after,
            };
            let mut file = FileDiff::new(transaction, record, path, sides, by, counted)?;
            let mut texts = edit
                .content_before()
                .into_iter()
                .chain(edit.content_after());
            if texts.any(|text| ignored_texts.contains(&text)) {
                file.sides = None;
                file.change.private = true;
                file.change.lines = None;
            }
            file.is_doubtful = by == Author::Command && job.copy().is_none();
            by_step[(step as usize).min(steps - 1)].push(file);
        }
    }
    Ok(by_step)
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

/// A file's edits in a row by one author in one step, as one, each with the number of that step.
fn edits_of<'a>(
    record: &'a Record,
    path: &'a TreePath,
) -> impl Iterator<Item = (u32, Version, Author)> {
    let edits = record.history().edits(&path.to_str_lossy());
    let runs = edits.chunk_by(|a, b| (a.step, a.by) == (b.step, b.by));
    runs.filter_map(move |run| {
        let snapshots = run[0].snapshot..=run[run.len() - 1].snapshot;
        let edit = Version::joined(record.versions.within(path, snapshots))?;
        let by = run[0].by?;
        // A dev server's log and database would be under every step.
        let is_noise = by == Author::Other && record.versions.is_ignored(path);
        (edit.before != edit.after && !is_noise).then_some((run[0].step, edit, by))
    })
}
