//! What an undo or an apply did, or would do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use machine::files::{Author, Direction, Edit, History, Presence, Reason};
use machine::{JobId, Millis};
use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;

use super::ApplyOptions;
use super::part::Part;
use crate::Error;
use crate::files::{
    self, Hindrance, Outcome, Plan, Snapshotter, Spared, TreePath, TreePathBuf, crowds, lines,
};
use crate::jobs::measure::describe;
use crate::jobs::record::{Record, Version};
use crate::jobs::repository;

/// How many of a doubtful file's new lines are kept to be shown, and of how many files.
const MOST_LINES: usize = 3;
const MOST_DESCRIBED: usize = 50;

/// docs/files.md describes the fields.
#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Applied {
    #[serde(rename = "taskId")]
    pub(crate) job: JobId,
    /// The folder that it writes to.
    pub(crate) target: PathBuf,
    #[serde(skip)]
    pub(crate) direction: Direction,
    #[serde(rename = "dryRun")]
    pub(crate) is_dry_run: bool,
    /// The files that it writes or deletes.
    pub(crate) files: Vec<String>,
    /// Those of them in which the edits of others were kept.
    pub(crate) merged: Vec<String>,
    /// The files with edits that may be the user's, and that it does not take unasked.
    pub(crate) unsure: Vec<String>,
    /// More on the first of those.
    #[serde(skip)]
    pub(crate) doubts: Vec<Doubt>,
    /// The files with any other edits that stay.
    #[serde(serialize_with = "paths_alone")]
    pub(crate) left_alone: BTreeMap<String, LeftAlone>,
    /// For those of them that are one of many in an ignored folder, that folder.
    #[serde(skip)]
    pub(crate) crowded: BTreeMap<String, String>,
    /// The files that stay as they are, because no snapshot holds them.
    pub(crate) unprotected: Vec<String>,
    /// What it brings back in the repositories, each by its name and in plain words.
    #[serde(serialize_with = "paths_alone")]
    pub(crate) repository: BTreeMap<String, String>,
    /// The new refs and files for what can't have its old place again, each with what that is.
    #[serde(serialize_with = "paths_alone")]
    pub(crate) kept_as: BTreeMap<String, String>,
    /// The git directories that came back without their largest packs.
    #[serde(skip)]
    pub(crate) incomplete: Vec<String>,
    /// The time at which `restore` finds the files as they were until now.
    pub(crate) restore_at: Option<RestoreTime>,
    /// The commands that would move HEAD to match the files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) git_commands: Vec<String>,
    /// Whether the caller named paths.
    #[serde(skip)]
    pub(crate) is_partial: bool,
}

/// Why a file is left alone.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LeftAlone {
    Chosen(Reason),
    Unsafe(Spared),
    SavedMeanwhile,
    /// It is a part of a repository, and is no longer as the job left it.
    ChangedSince,
    /// It is a part of a repository that git can't use.
    NoRepository,
}

/// What a person needs to tell whether an edit was theirs.
pub(crate) struct Doubt {
    pub(crate) summary: String,
    /// The commands that may have been running.
    pub(crate) commands: Vec<String>,
    /// The first lines that it added, if they may be shown.
    pub(crate) new_lines: Vec<String>,
}

/// A time in a job, which is written as `restore --at` takes it.
#[derive(Clone, Copy, serde_with::SerializeDisplay)]
pub(crate) struct RestoreTime(pub(crate) Millis);

impl fmt::Display for RestoreTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.as_argument())
    }
}

fn paths_alone<S: Serializer>(
    files: &BTreeMap<String, impl Sized>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(files.keys())
}

impl Applied {
    /// What comes of `plan` if nobody saves a file meanwhile.
    pub(super) fn planned(
        part: &Part,
        plan: &Plan,
        options: &ApplyOptions,
        snapshotter: &mut Snapshotter,
    ) -> Result<Self, Error> {
        let record = &part.record;
        let choice = record.history().choice();
        let files = part.edited().filter(|path| record.versions.is_file(path));
        let files: BTreeMap<_, _> = files.map(|path| (path.to_string(), path)).collect();

        let unsure = choice
            .spared_as(Reason::Unsure)
            .filter(|name| files.contains_key(*name));
        let mut unsure: Vec<_> = unsure.cloned().collect();
        let mut doubts = Vec::new();
        for name in unsure.iter().take(MOST_DESCRIBED) {
            doubts.extend(doubt(record, files[name], snapshotter)?);
        }
        let unsure_files = BTreeSet::from_iter(unsure.clone());
        for (path, run) in repository::unsure(record.history()) {
            if !unsure_files.contains(&run.name()) {
                unsure.push(run.name());
                doubts.push(Doubt {
                    summary: format!("changed {}", run.subject()),
                    commands: commands_during(record.history(), path),
                    new_lines: Vec::new(),
                });
            }
        }
        doubts.truncate(MOST_DESCRIBED);

        let mut left_alone = BTreeMap::new();
        for (&reason, names) in choice
            .spared
            .iter()
            .filter(|&(&reason, _)| reason != Reason::Unsure)
        {
            let names = names.iter().filter(|name| files.contains_key(*name));
            left_alone.extend(names.map(|name| (name.clone(), LeftAlone::Chosen(reason))));
        }
        let spared = plan.spared.iter();
        left_alone.extend(spared.map(|(path, &why)| (path.to_string(), LeftAlone::Unsafe(why))));

        let ignored = choice
            .spared_as(Reason::Ignored)
            .map(|name| TreePath::new(name));
        let crowded = crowds(&record.versions.first, ignored).into_iter();
        let crowded = crowded.map(|(path, folder)| (path.to_string(), folder.to_string()));

        let written = plan.paths();
        let mut merged: BTreeSet<_> = plan.merged().into_iter().map(|(path, _)| path).collect();
        let has_others = choice.spared_as(Reason::BesideTheAgents);
        merged.extend(has_others.filter(|name| written.contains(name)).cloned());

        let mut unprotected = record.work()?.unprotected.clone();
        for path in &plan.unprotected {
            if !unprotected.contains(path) {
                unprotected.push(path.clone());
            }
        }
        Ok(Self {
            job: part.job.id(),
            target: part.job.target().to_owned(),
            direction: options.direction,
            is_dry_run: options.is_dry_run,
            files: written,
            merged: merged.into_iter().collect(),
            unsure,
            doubts,
            left_alone,
            crowded: crowded.collect(),
            unprotected,
            repository: BTreeMap::new(),
            kept_as: BTreeMap::new(),
            incomplete: Vec::new(),
            restore_at: None,
            git_commands: Vec::new(),
            is_partial: !options.paths.given.is_empty(),
        })
    }

    /// Adds what became of the repositories, and the way to move HEAD after that.
    pub(super) fn add_repositories(
        &mut self,
        outcome: Outcome,
        part: &Part,
        snapshotter: &Snapshotter,
    ) -> Result<(), Error> {
        for (name, why) in outcome.hindered {
            let why = match why {
                Hindrance::ChangedSince => LeftAlone::ChangedSince,
                Hindrance::NoRepository => LeftAlone::NoRepository,
                Hindrance::NotKept => {
                    self.unprotected.push(name);
                    continue;
                }
            };
            self.left_alone.insert(name, why);
        }
        self.repository = outcome.restored;
        self.kept_as = outcome.set_aside;
        self.incomplete = outcome.incomplete;

        // A repository that comes back whole brings its HEAD along.
        if part.job.copy().is_none()
            && !self.repository.contains_key(".git")
            && let Some(moved) = &part.record.work()?.head
            && let Some(now) = snapshotter.refs()
        {
            self.git_commands = repository::commands_to_check_out(moved, self.direction, &now);
        }
        Ok(())
    }

    /// Takes back what it says of files that were saved while it wrote.
    pub(super) fn keep(&mut self, saved: &[TreePathBuf]) {
        for path in saved.iter().map(|path| path.to_string()) {
            self.files.retain(|written| *written != path);
            self.merged.retain(|merged| *merged != path);
            self.left_alone.insert(path, LeftAlone::SavedMeanwhile);
        }
    }
}

/// Describes the file's edits from commands' time that are still in it.
fn doubt(
    record: &Record,
    path: &TreePath,
    snapshotter: &mut Snapshotter,
) -> Result<Option<Doubt>, files::Error> {
    let history = record.history();
    let name = path.to_str_lossy();
    let edits = doubtful_edits(history, &name);
    let is_doubtful = |snapshot| edits.iter().any(|edit| edit.snapshot == snapshot);
    let runs = record.versions.runs(path, is_doubtful);
    let Some(latest) = runs.last().and_then(|run| Version::joined(run)) else {
        return Ok(None);
    };
    let transaction = snapshotter.contents.reading()?;
    let change = describe(&transaction, record, path, latest, Author::Command)?;
    let mut new_lines = Vec::new();
    if !change.private {
        new_lines = lines::added(
            &transaction,
            latest.content_before(),
            latest.content_after(),
            MOST_LINES,
        )?;
    }

    Ok(Some(Doubt {
        summary: change.summary(),
        commands: commands_during(history, &name),
        new_lines,
    }))
}

fn doubtful_edits<'a>(history: &'a History, path: &str) -> Vec<&'a Edit> {
    let is_doubtful =
        |edit: &&Edit| edit.by == Some(Author::Command) && edit.presence != Presence::Out;
    history.edits(path).iter().filter(is_doubtful).collect()
}

/// The commands that may have been running when those edits of a path were made.
fn commands_during(history: &History, path: &str) -> Vec<String> {
    let edits = doubtful_edits(history, path);
    let steps = history.activity().steps().iter();
    let running = steps.filter(|step| edits.iter().any(|edit| step.may_run_in(&edit.time)));
    let mut commands = Vec::from_iter(running.flat_map(|step| step.step.commands.clone()));
    commands.dedup();
    commands
}
