//! A job's result together with what it was asked and how it got there, for `show` and the page.

use std::path::{Path, PathBuf};

use machine::evidence::{Check, Run};
use machine::files::Original;
use machine::text::label;
use machine::worker::Committed;
use machine::{JobId, Prompt, task, worker};
use replay::{Entry, FilesTimeline};
use serde::Serialize;
use store::{Job, PluginDir, WorkState};

use super::advice::Reader;
use super::card::Tone;
use super::fact::{Fact, Rank};
use super::files::Files;
use super::{TaskResult, WorkerResult, report};
use crate::jobs::JobStep;

/// The label of the fact that says where the work is.
pub(super) const WORK: &str = "Work";

/// All that is shown of one job, short of its terminal.
#[derive(Serialize)]
pub(crate) struct FullResult {
    #[serde(skip)]
    pub(super) id: JobId,
    #[serde(flatten)]
    result: Subject,
    /// The events of its own stream and of `files/<id>`, by their times.
    pub(super) timeline: Vec<Entry>,
    /// The entries that are shown even when the timeline is not asked for: a job's undos and
    /// applies, and what a Worker was told, ran and reported.
    #[serde(skip)]
    pub(super) main_entries: Vec<Entry>,
    #[serde(skip)]
    pub(super) steps: Vec<JobStep>,
    #[serde(skip)]
    background: Vec<Fact>,
    /// The start of what it was asked.
    #[serde(skip)]
    pub(super) title: String,
    #[serde(skip)]
    pub(super) work_state: Option<WorkState>,
    #[serde(skip)]
    pub(super) branch: Option<String>,
    #[serde(skip)]
    pub(super) is_redacted: bool,
    /// An archive of the TypeScript extension is shown with `false` here.
    replayable: bool,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Subject {
    Task {
        #[serde(flatten)]
        result: Box<TaskResult>,
        prompt: Prompt,
        target: PathBuf,
    },
    Worker {
        #[serde(flatten)]
        result: Box<WorkerResult>,
        task: String,
        allowed_paths: Vec<String>,
        #[serde(skip)]
        report: Option<Box<Committed>>,
        runs: Vec<Run>,
        #[serde(skip_serializing_if = "Option::is_none")]
        check: Option<Check>,
        #[serde(flatten)]
        files: Option<Box<Files>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        original: Option<Original>,
        #[serde(skip_serializing_if = "Option::is_none")]
        work_state: Option<WorkState>,
    },
}

impl FullResult {
    /// An exported Task has no directory.
    pub(crate) fn of_task(
        job: &Job,
        start: task::Start,
        dir: Option<&PluginDir>,
        is_redacted: bool,
    ) -> Self {
        let task = job.task().expect("it has a Task's start");
        let result = Box::new(TaskResult::new(task, dir).with_state_of(job));
        let follows =
            |earlier: task::FollowUp| Fact::new(Rank::Background, "Follows", earlier.task);
        let subject = Subject::Task {
            result,
            prompt: start.prompt,
            target: start.target,
        };
        Self::new(
            job,
            subject,
            &task.target,
            start.follow_up.map(follows),
            is_redacted,
        )
    }

    pub(crate) fn of_worker(job: &Job, start: worker::Start, is_redacted: bool) -> Self {
        let worker = job.worker().expect("it has a Worker's start");
        let allowed = Fact::new(Rank::Background, "Allowed", "").listing(&start.allowed_paths);
        let result = Box::new(WorkerResult::from(worker));
        let subject = Subject::Worker {
            files: result.files.clone().map(Box::new),
            original: result.original.clone(),
            work_state: job.work_state(),
            result,
            task: start.task,
            allowed_paths: start.allowed_paths,
            report: worker.report.clone(),
            runs: worker.runs.all().to_vec(),
            check: worker.checked.clone(),
        };
        Self::new(job, subject, &worker.cwd, allowed, is_redacted)
    }

    fn new(
        job: &Job,
        result: Subject,
        folder: &Path,
        more: Option<Fact>,
        is_redacted: bool,
    ) -> Self {
        // A redacted export has no undo and no apply.
        let work_state = job.work_state().filter(|_| !is_redacted);
        let fact = |name, text: String| Fact::new(Rank::Background, name, text);
        let started = store::timestamp(job.started_at());
        let background = [
            Some(fact("Folder", label(folder.display()))),
            job.copy().map(|copy| fact("Copy", label(copy.display()))),
            work_state.map(|state| match job.branch() {
                Some(branch) => fact(
                    WORK,
                    format!("{state}, and on the branch {}", label(branch)),
                ),
                None => fact(WORK, state.to_string()),
            }),
            Some(fact("Started", format!("{started:.0}"))),
            more,
        ];
        Self {
            id: job.id(),
            result,
            timeline: job.file_notes.iter().map(Entry::file_note).collect(),
            main_entries: job.file_notes.iter().map(Entry::file_note).collect(),
            steps: Vec::new(),
            background: background.into_iter().flatten().collect(),
            title: job.title().to_owned(),
            work_state,
            branch: job.branch().map(str::to_owned),
            is_redacted,
            replayable: true,
        }
    }

    /// Adds what happened in the job's own stream, and in that of its files.
    pub(crate) fn with_history(
        mut self,
        own: Vec<Entry>,
        steps: Vec<JobStep>,
        files: Option<FilesTimeline>,
    ) -> Self {
        if self.is_workers() {
            let told = own.iter().filter(|entry| entry.rule.is_none());
            self.main_entries.splice(..0, told.cloned());
        }
        self.timeline.splice(..0, own);
        if let Some(files) = files {
            self.timeline.extend(files.entries);
            self.timeline.sort_by_key(|entry| entry.at_ms);
            self.main_entries.extend(files.later);
            self.main_entries.sort_by_key(|entry| entry.at_ms);
        }
        Self { steps, ..self }
    }

    pub(super) fn is_workers(&self) -> bool {
        self.task().is_none()
    }

    /// The prompt, or a Worker's task.
    pub(super) fn asked(&self) -> &str {
        match &self.result {
            Subject::Task { prompt, .. } => prompt.as_str(),
            Subject::Worker { task, .. } => task,
        }
    }

    /// How it ended, or how it stands.
    pub(super) fn state(&self) -> String {
        match &self.result {
            Subject::Task { result, .. } if result.is_over() => {
                format!("{}, after {}", result.state(), result.working_time())
            }
            Subject::Task { result, .. } => result.state(),
            Subject::Worker { result, .. } => result.state(),
        }
    }

    /// Why it failed.
    pub(super) fn cause(&self) -> Option<&str> {
        self.task()?.message.as_deref()
    }

    pub(super) fn has_asked(&self) -> bool {
        self.task().is_some_and(TaskResult::has_asked)
    }

    /// Its question, or else why it has no answer.
    pub(crate) fn ending_text(&self) -> Option<&str> {
        self.task()?.ending_text()
    }

    /// What can be done about a failure, a question or a check that failed.
    pub(super) fn next_steps(&self) -> Vec<String> {
        let steps = |task: &TaskResult| {
            (task.follow_ups(Reader::Person).into_iter()).chain(task.bug_report())
        };
        self.task().into_iter().flat_map(steps).collect()
    }

    pub(super) fn tone(&self) -> Tone {
        let (urgent, _) = self.facts();
        match &self.result {
            Subject::Task { result, .. } => result.tone(&urgent),
            Subject::Worker { report: None, .. } => Tone::Muted,
            Subject::Worker {
                report: Some(committed),
                ..
            } => report::tone(committed, &urgent),
        }
    }

    /// A Task's answer, or the summary of a Worker's latest report.
    pub(crate) fn answer(&self) -> Option<&str> {
        match &self.result {
            Subject::Task { result, .. } => Some(result.answer.as_ref()?),
            Subject::Worker { report, .. } => Some(&report.as_ref()?.report.summary),
        }
    }

    pub(super) fn check(&self) -> Option<&Check> {
        match &self.result {
            Subject::Task { result, .. } => result.check.as_ref(),
            Subject::Worker { check, .. } => check.as_ref(),
        }
    }

    /// What must not be missed, and then the rest.
    pub(super) fn facts(&self) -> (Vec<Fact>, Vec<Fact>) {
        let mut facts = match &self.result {
            Subject::Task { result, .. } => result.facts(Reader::Person),
            Subject::Worker { result, report, .. } => {
                let mut facts = result.facts(Reader::Person);
                facts.extend(report.iter().flat_map(|report| report::claims(report)));
                facts
            }
        };
        facts.retain(|fact| fact.rank != Rank::Activity);
        facts.extend(self.background.iter().cloned());
        facts.sort_by_key(|fact| fact.rank);
        let is_urgent = |fact: &Fact| fact.rank <= Rank::Warning;
        facts.into_iter().partition(is_urgent)
    }

    fn task(&self) -> Option<&TaskResult> {
        match &self.result {
            Subject::Task { result, .. } => Some(result),
            Subject::Worker { .. } => None,
        }
    }
}
