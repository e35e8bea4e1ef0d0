//! What came of one replay, as JSON and as text.

use std::fmt;

use machine::files::Files;
use machine::task::Task;
use machine::worker::Worker;
use machine::{Decision, JobId, Millis, Outcome, Stamped};
use replay::{Comparison, Entry, Inconclusive};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use store::{Projected, TaskView, WorkerView};

use crate::text::count;

/// docs/replay.md describes the fields.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Replayed {
    #[serde(flatten, serialize_with = "task_or_worker_id")]
    pub(super) id: JobId,
    pub(super) reproduced: bool,
    pub(super) rules_changed: bool,
    decisions: usize,
    pub(super) recorded: Ending,
    pub(super) replayed: Ending,
    pub(super) inconclusive: Option<Inconclusive>,
    divergence: Option<Divergence>,
}

/// How a job stands at the end of its stream.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct Ending {
    #[serde(skip)]
    pub(super) words: String,
    fields: Value,
}

/// The first decisions that differ.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Divergence {
    at_ms: Millis,
    recorded: Option<Entry>,
    replayed: Option<Entry>,
    screen: String,
}

impl Replayed {
    pub(super) fn of_task(comparison: Comparison<Task>) -> Self {
        let id = comparison.recorded.id.clone().into();
        Self::new(id, comparison, task_ending)
    }

    pub(super) fn of_worker(comparison: Comparison<Worker>) -> Self {
        let ending = |worker: &WorkerView| Ending {
            words: worker.state.to_string(),
            fields: json!(worker.state),
        };
        Self::new(comparison.recorded.id.clone().into(), comparison, ending)
    }

    fn new<M: Projected>(
        id: JobId,
        comparison: Comparison<M>,
        ending: impl Fn(&M::View) -> Ending,
    ) -> Self {
        let recorded = ending(&comparison.recorded);
        let mut replayed = ending(&comparison.replayed);
        if let Some(Inconclusive { at, reason }) = &comparison.inconclusive {
            replayed.words = format!("inconclusive from {at}: {reason}");
            replayed.fields = json!({"phase": "inconclusive"});
        } else if replayed.words == recorded.words
            && !M::same_ending(&comparison.recorded, &comparison.replayed)
        {
            replayed.words += ", with another result";
        }

        Self {
            id,
            reproduced: comparison.reproduced,
            rules_changed: comparison.rules_changed,
            decisions: comparison.decisions,
            recorded,
            replayed,
            inconclusive: comparison.inconclusive,
            divergence: comparison.divergence.map(Divergence::from),
        }
    }

    /// Adds the replay of the job's files. What the job's own stream has to say comes first.
    pub(super) fn add_files(&mut self, files: Comparison<Files>) {
        self.decisions += files.decisions;
        if self.reproduced && !files.reproduced {
            self.reproduced = false;
            self.rules_changed = files.rules_changed;
            self.replayed.words += ", with other decisions about its files";
            self.divergence = files.divergence.map(Divergence::from);
        }
    }
}

impl<M: Projected> From<replay::Divergence<M>> for Divergence {
    fn from(divergence: replay::Divergence<M>) -> Self {
        let entry = |made: Stamped<Decision<M::Action>>| Entry::decided(made.at, &made.value);
        Self {
            at_ms: divergence.at,
            recorded: divergence.recorded.map(entry),
            replayed: divergence.replayed.map(entry),
            screen: divergence.screen,
        }
    }
}

fn task_ending(task: &TaskView) -> Ending {
    let phase = task.phase.phase;
    let mut fields = json!({"phase": phase});
    match task.outcome() {
        Some(Outcome::Failed { verdict, .. }) => crate::config::merge(&mut fields, json!(verdict)),
        Some(Outcome::Dropped(refusal)) => fields["code"] = json!(refusal.code),
        Some(Outcome::Abandoned) => fields["abandoned"] = json!(true),
        Some(Outcome::Done { .. }) | None => {}
    }
    let words = task.outcome().map_or(phase.to_string(), Outcome::to_string);
    Ending { words, fields }
}

fn task_or_worker_id<S: Serializer>(id: &JobId, serializer: S) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(Some(1))?;
    match id {
        JobId::Task(id) => fields.serialize_entry("taskId", id)?,
        JobId::Worker(id) => fields.serialize_entry("workerId", id)?,
    }
    fields.end()
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.id.with_noun();
        let recorded = &self.recorded.words;
        let replayed = &self.replayed.words;
        let decisions = count(self.decisions, "decision");
        match (self.reproduced, self.rules_changed) {
            (true, false) => write!(
                f,
                "{job} reproduced: all {decisions} agree, and it is {recorded}."
            ),
            (true, true) => write!(
                f,
                "{job} reproduced: it ran under earlier rules, and today's send the same keys. It \
                 is {recorded}."
            ),
            (false, true) => write!(
                f,
                "The rules have changed since {job} ran.\n  Recorded: {recorded}\n  Today:    {replayed}"
            ),
            (false, false) if self.inconclusive.is_some() => {
                write!(f, "{job} is {replayed}. Recorded: {recorded}.")
            }
            (false, false) => write!(
                f,
                "{job} diverged. Recorded: {recorded}. Replayed: {replayed}."
            ),
        }?;
        self.divergence
            .iter()
            .try_for_each(|first| write!(f, "\n\n{first}"))
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |entry: &Option<Entry>| match entry {
            Some(entry) => entry.to_string().trim_start().to_owned(),
            None => "nothing".to_owned(),
        };
        writeln!(f, "The first difference is at {}.", self.at_ms)?;
        writeln!(f, "  Recorded: {}", line(&self.recorded))?;
        write!(f, "  Replayed: {}", line(&self.replayed))?;
        if self.screen.is_empty() {
            return Ok(());
        }
        write!(f, "\n\nThe screen then:\n{}", self.screen)
    }
}
