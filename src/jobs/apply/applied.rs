//! What an undo or an apply did, or would do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use machine::files::{Author, Direction, Edit, HeadMove, History, Presence, Reason};
use machine::{JobId, Millis};
use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;

use super::ApplyOptions;
use super::part::Part;
use crate::Error;
use crate::files::{
    self, Hindrance, Outcome, Plan, Snapshotter, Spared, TreePath, TreePathBuf, crowds, lines,
};
use crate::jobs::copies::Kept;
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
    /// The jobs that it takes together, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) chain: Vec<JobId>,
    /// Whether those are one piece of work only because the caller said so.
    #[serde(skip)]
    pub(crate) is_chain: bool,
    /// Whether it is about an isolated job's edits outside its copy.
    #[serde(skip)]
    pub(crate) is_original: bool,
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
    /// Those that get conflict markers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) conflicts: Vec<String>,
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
    #[serde(flatten)]
    pub(crate) kept: Option<Kept>,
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
        parts: &[Part],
        plan: &Plan,
        conflicts: Vec<String>,
        options: &ApplyOptions,
        snapshotter: &mut Snapshotter,
    ) -> Result<Self, Error> {
        let job = &parts[0].job;
        let ids = parts.iter().rev().map(|part| part.job.id());
        let merged = plan.merged().into_iter().map(|(path, _)| path);
        let mut applied = Self {
            job: job.id(),
            chain: ids.filter(|_| parts.len() > 1).collect(),
            is_chain: options.is_chain,
            is_original: job.is_original,
            target: job.target().to_owned(),
            direction: options.direction,
            is_dry_run: options.is_dry_run,
            files: plan.paths(),
            merged: merged.filter(|path| !conflicts.contains(path)).collect(),
            conflicts,
            unsure: Vec::new(),
            doubts: Vec::new(),
            left_alone: BTreeMap::new(),
            crowded: BTreeMap::new(),
            unprotected: Vec::new(),
            repository: BTreeMap::new(),
            kept_as: BTreeMap::new(),
            incomplete: Vec::new(),
            restore_at: None,
            git_commands: Vec::new(),
            is_partial: !options.paths.given.is_empty(),
            kept: None,
        };
        for part in parts {
            applied.add_unsure(part, snapshotter)?;
            applied.add_spared(part);
            let unprotected = &part.record.work()?.unprotected;
            // The absolute paths of an original's work are in the copy.
            let is_listed = |path: &&String| !(job.is_original && Path::new(path).is_absolute());
            add_new(
                &mut applied.unprotected,
                unprotected.iter().filter(is_listed),
            );
        }
        add_new(&mut applied.unprotected, &plan.unprotected);
        let spared = plan.spared.iter();
        (applied.left_alone)
            .extend(spared.map(|(path, &why)| (path.to_string(), LeftAlone::Unsafe(why))));
        applied.merged.sort();
        applied.merged.dedup();
        Ok(applied)
    }

    fn add_unsure(
        &mut self,
        part: &Part,
        snapshotter: &mut Snapshotter,
    ) -> Result<(), files::Error> {
        let record = &part.record;
        let files = part.files();
        let known = BTreeSet::from_iter(self.unsure.clone());
        let unsure = record.history().choice().spared_as(Reason::Unsure);
        for name in unsure.filter(|name| files.contains_key(*name) && !known.contains(*name)) {
            self.unsure.push(name.clone());
            if self.unsure.len() <= MOST_DESCRIBED {
                self.doubts.extend(doubt(record, files[name], snapshotter)?);
            }
        }
        let known = BTreeSet::from_iter(self.unsure.clone());
        for (path, run) in repository::unsure(record.history()) {
            if !known.contains(&run.name()) {
                self.unsure.push(run.name());
                self.doubts.push(Doubt {
                    summary: format!("changed {}", run.subject()),
                    commands: commands_during(record.history(), path),
                    new_lines: Vec::new(),
                });
            }
        }
        self.doubts.truncate(MOST_DESCRIBED);
        Ok(())
    }

    fn add_spared(&mut self, part: &Part) {
        let choice = part.record.history().choice();
        let files = part.files();
        for (&reason, names) in &choice.spared {
            let names = names
                .iter()
                .filter(|name| reason != Reason::Unsure && files.contains_key(*name));
            (self.left_alone).extend(names.map(|name| (name.clone(), LeftAlone::Chosen(reason))));
        }
        let ignored = choice
            .spared_as(Reason::Ignored)
            .map(|name| TreePath::new(name));
        let crowded = crowds(&part.record.versions.first, ignored).into_iter();
        (self.crowded).extend(crowded.map(|(path, folder)| (path.to_string(), folder.to_string())));

        let has_others = choice.spared_as(Reason::BesideTheAgents);
        self.merged
            .extend(has_others.filter(|name| self.files.contains(name)).cloned());
    }

    /// Whether it has left a file that another try may be able to write.
    pub(crate) fn is_worth_repeating(&self) -> bool {
        self.left_alone.values().any(|why| match why {
            LeftAlone::Unsafe(why) => *why != Spared::Unmarkable,
            why => *why == LeftAlone::SavedMeanwhile,
        })
    }

    /// Whether a person has to decide or to resolve something.
    pub(crate) fn is_unfinished(&self) -> bool {
        let is_conflict = |why: &LeftAlone| {
            matches!(
                why,
                LeftAlone::Unsafe(Spared::Unmarkable) | LeftAlone::Chosen(Reason::Conflict)
            )
        };
        !self.unsure.is_empty()
            || !self.conflicts.is_empty()
            || self.left_alone.values().any(is_conflict)
    }

    /// Adds what became of the repositories, and the way to move HEAD after that.
    pub(super) fn add_repositories(
        &mut self,
        outcome: Outcome,
        parts: &[Part],
        snapshotter: &Snapshotter,
    ) {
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
        let moves = parts
            .iter()
            .filter_map(|part| part.record.history().work()?.head.clone());
        let joined = |later: HeadMove, earlier: HeadMove| HeadMove {
            before: earlier.before,
            after: later.after,
        };
        if !self.repository.contains_key(".git")
            && let Some(moved) = &moves.reduce(joined)
            && let Some(now) = snapshotter.refs()
        {
            self.git_commands = repository::commands_to_check_out(moved, self.direction, &now);
        }
    }

    /// Takes back what it says of files that were saved while it wrote.
    pub(super) fn keep(&mut self, saved: &[TreePathBuf]) {
        for path in saved.iter().map(|path| path.to_string()) {
            self.files.retain(|written| *written != path);
            self.merged.retain(|merged| *merged != path);
            self.conflicts.retain(|marked| *marked != path);
            self.left_alone.insert(path, LeftAlone::SavedMeanwhile);
        }
    }
}

fn add_new<'a>(list: &mut Vec<String>, paths: impl IntoIterator<Item = &'a String>) {
    for path in paths {
        if !list.contains(path) {
            list.push(path.clone());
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
