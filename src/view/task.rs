//! A Task's result.

use std::path::PathBuf;
use std::sync::Arc;

use machine::chat::Question;
use machine::evidence::{Check, Run};
use machine::files::Original;
use machine::queue::Place;
use machine::task::TaskId;
use machine::text::{excerpt, label};
use machine::{
    Code, DriverError, JobId, Millis, NoAnswer, Outcome, Phase, PhaseSource, Refusal, Verdict,
};
use serde::Serialize;
use store::{Job, PluginDir, TaskView, WorkState};

use super::advice::{self, Reader};
use super::evidence::{self, RunningCommand};
use super::fact::{Fact, Rank};
use super::files::{CHANGES, Files};
use super::original;
use crate::text::{count, last_part};

/// How many bytes a model is shown of a failed Task's text, and of a running Task's latest step.
const LONGEST_PARTIAL: usize = 8000;
const LONGEST_STEP: usize = 1000;

/// A Task as it stands, or as it ended. A field that doesn't apply is left out of the JSON.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/results.md describes the fields")]
pub struct TaskResult {
    /// There is none if the log failed before the Task was queued.
    pub task_id: Option<TaskId>,
    pub phase: Phase,
    pub phase_source: PhaseSource,
    pub elapsed_ms: Millis,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(flatten)]
    pub verdict: Option<Verdict>,
    pub code: Option<Code>,
    pub abandoned: bool,
    pub answer: Option<Arc<String>>,
    pub message: Option<String>,
    pub questions: Vec<Question>,
    pub partial_answer: Option<String>,
    pub screen_excerpt: Option<String>,
    pub steps: u32,
    pub blocks: usize,
    pub last_tool_call: Option<String>,
    pub last_tool_result: Option<String>,
    pub changed_files: Option<Arc<[String]>>,
    pub copy: Option<PathBuf>,
    pub read_only: bool,
    #[serde_with(skip_apply)]
    pub confined: bool,
    #[serde(flatten)]
    pub(crate) files: Option<Files>,
    pub commands: Option<Vec<String>>,
    pub runs: Option<Vec<Run>>,
    pub check: Option<Check>,
    pub(crate) running: Option<RunningCommand>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub model: Option<String>,
    pub freebuff_version: Option<String>,
    pub archive_path: Option<PathBuf>,
    pub work_state: Option<WorkState>,
    pub branch: Option<String>,
    pub original: Option<Original>,
    /// What is being done to its copy. Only its own process knows that.
    pub preparing: Option<String>,
    /// The start of its prompt.
    #[serde(skip)]
    pub(crate) title: String,
    /// Whether a person has started it, with `/freebuff run`.
    #[serde(skip)]
    pub(crate) by_person: bool,
    /// What freebuff has asked in place of an answer, with the options.
    #[serde(skip)]
    pub(crate) question: Option<String>,
    /// Whether freebuff has taken its prompt.
    #[serde(skip)]
    pub acked: bool,
    /// How long it waited in the queue, once it has left that.
    #[serde(skip)]
    pub(crate) queued_for: Option<Millis>,
    /// The last runs that failed, once it has ended: after the last edit, and before.
    #[serde(skip)]
    pub(crate) failing: Vec<Run>,
    #[serde(skip)]
    pub(crate) not_run_again: Vec<Run>,
}

impl TaskResult {
    /// What the log in `dir` says of `task` now. An exported Task has no directory.
    pub fn new(task: &TaskView, dir: Option<&PluginDir>) -> Self {
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let step = task.last_step.as_ref();
        let are_commands_known = task.work.is_some() || !task.commands.is_empty();
        let runs = task.runs.all();
        // A read-only Task's copy holds no work.
        let copy = task.copy.clone().filter(|_| !task.read_only);
        let mut result = Self {
            task_id: Some(task.id.clone()),
            phase: task.phase.phase,
            phase_source: task.phase.source,
            elapsed_ms: store::now() - task.started_at,
            partial_answer: step.and_then(|step| filled(step.text.clone())),
            steps: task.steps,
            blocks: task.blocks,
            last_tool_call: step.and_then(|step| filled(step.tool_calls.join(", "))),
            last_tool_result: step.and_then(|step| filled(step.tool_results.join(", "))),
            changed_files: task.changed_files.clone(),
            copy,
            read_only: task.read_only,
            confined: task.confined,
            files: (task.work.as_ref()).map(|work| Files::new(work, task.copy.as_deref())),
            commands: are_commands_known.then(|| task.commands.clone()),
            runs: (are_commands_known || !runs.is_empty()).then(|| runs.to_vec()),
            check: task.checked().cloned(),
            running: RunningCommand::of(task),
            queued_for: task.entered(Phase::Submitting),
            warnings: task.warnings.clone(),
            notes: task.notes.clone(),
            title: task.title.clone(),
            by_person: task.by_person,
            freebuff_version: task.freebuff_version.clone(),
            original: task.original.clone(),
            acked: task.was_acked(),
            ..Self::default()
        };

        let Some(ending) = &task.ending else {
            return result;
        };
        if result.files.as_ref().is_some_and(Files::has_own_changes) {
            let is_isolated = result.copy.is_some();
            result.work_state = Some(if is_isolated {
                WorkState::Waiting
            } else {
                WorkState::Applied
            });
        }
        let runs = task.runs.with(task.checked());
        result.failing = runs.failing();
        result.not_run_again = runs.not_run_again();
        result.elapsed_ms = ending.at;
        result.partial_answer = ending.value.partial_answer.clone();
        if let Some(question) = &ending.value.question {
            result.question = Some(question.clone());
            result.questions.clone_from(&task.questions);
        }
        result.model = ending.value.model.clone();
        result.screen_excerpt = filled(ending.value.screen.clone());
        result.archive_path = dir.map(|dir| dir.archive(&task.id));
        match ending.value.outcome.clone() {
            Outcome::Done { answer } => result.answer = Some(answer),
            Outcome::Failed { verdict, message } => {
                result.verdict = Some(verdict);
                result.message = Some(message);
            }
            Outcome::Dropped(refusal) => {
                result.code = Some(refusal.code);
                result.message = Some(refusal.message);
                result.archive_path = None;
            }
            Outcome::Abandoned => result.abandon(),
        }
        result
    }

    /// The same with only the start of its changes, if they are many.
    pub(crate) fn abridged(mut self) -> Self {
        if let Some((files, changed_files)) = self.files.as_ref().and_then(Files::abridged) {
            self.files = Some(files);
            self.changed_files = Some(changed_files);
        }
        self
    }

    /// The same, with what has become of its work since its end.
    pub(crate) fn with_state_of(self, job: &Job) -> Self {
        Self {
            work_state: job.work_state(),
            branch: job.branch().map(str::to_owned),
            ..self
        }
    }

    /// All that it has to say besides its headline, its message and its answer.
    pub(super) fn facts(&self, reader: Reader) -> Vec<Fact> {
        let check = self.check.as_ref();
        let mut facts = Vec::from_iter(check.map(evidence::check));
        facts.extend(evidence::failing(&self.failing, check));
        facts.extend(self.activity(reader));
        let warning = |warning| Fact::new(Rank::Warning, "Warning", warning);
        facts.extend(self.warnings.iter().map(warning));
        facts.extend(self.file_facts(reader));
        let mut commands = evidence::listed(self.runs.as_deref().unwrap_or_default());
        if let Some(commands) = commands.as_mut().filter(|_| !self.is_over()) {
            commands.label = "Latest commands";
        }
        facts.extend(commands);
        facts.extend(evidence::not_run_again(&self.not_run_again, check));
        let note = |note| Fact::new(Rank::Outcome, "Note", note);
        facts.extend(self.notes.iter().map(note));
        let version = self.freebuff_version.as_deref();
        let version = version.unwrap_or("version unknown");
        facts.push(Fact::new(Rank::Background, "freebuff", version));
        let confined = if self.confined { "yes" } else { "no" };
        facts.push(Fact::new(Rank::Background, "Confined", confined));
        let model = |model| Fact::new(Rank::Outcome, "Model", label(model));
        facts.extend(self.model.iter().map(model));
        facts
    }

    /// Where it waits, or how far freebuff has come. A person can `watch` the screen; a model
    /// can't.
    fn activity(&self, reader: Reader) -> Vec<Fact> {
        let fact = |label, text: &dyn ToString| Fact::new(Rank::Activity, label, text.to_string());
        let mut facts = Vec::new();
        facts.extend(self.place.iter().map(|place| fact("Place", place)));
        facts.extend(self.preparing.iter().map(|doing| fact("Preparing", doing)));
        facts.extend(self.running.iter().map(|running| fact("Running", running)));
        if let Some(text) = &self.partial_answer {
            let written = "What freebuff had written";
            facts.push(match reader {
                _ if !self.is_over() => fact("Latest step", &excerpt(text, LONGEST_STEP)),
                Reader::Person => fact(written, text),
                _ => fact(written, &last_part(text, LONGEST_PARTIAL)),
            });
        }
        if reader == Reader::Model {
            let tools = self.last_tools().into_iter();
            facts.extend(tools.map(|tools| fact("Last tools", &tools)));
            let screen = self.screen_excerpt.iter();
            facts.extend(screen.map(|rows| fact("Its last screen", rows)));
        }
        facts
    }

    fn file_facts(&self, reader: Reader) -> Vec<Fact> {
        let mut facts = Vec::new();
        if self.read_only {
            let text = "It was only asked a question, and no edit of its was kept.";
            facts.push(Fact::new(Rank::Outcome, "Read-only", text));
        } else if let Some((files, id)) = self.files.as_ref().zip(self.job_id()) {
            if self.copy.is_some() {
                facts.push(original::isolated(self.original.as_ref()));
            }
            facts.extend(files.facts(&id, reader));
        } else if let Some(paths) = &self.changed_files {
            // With no snapshots, only git says what changed.
            let fact = |text| Fact::new(Rank::Outcome, CHANGES, text);
            let changed = fact("These files changed, with no undo").listing(paths);
            facts.push(changed.unwrap_or_else(|| fact("No files changed.")));
        }
        facts.extend(
            (self.job_id().iter())
                .flat_map(|id| original::facts(id, self.original.as_ref(), reader)),
        );
        facts
    }

    /// What its reader may want to do next.
    pub(super) fn advice(&self, reader: Reader) -> Vec<String> {
        let Some(id) = self.job_id() else {
            return Vec::new();
        };
        let is_isolated = self.copy.is_some();
        let has_changes = self.files.as_ref().is_some_and(Files::has_changes);
        let is_reviewable =
            has_changes && (!is_isolated || self.work_state == Some(WorkState::Waiting));
        let is_shown = self.verdict.is_some() && self.archive_path.is_some() && !self.has_asked();
        let mut advice = self.follow_ups(reader);
        advice.extend(is_reviewable.then(|| advice::review(&id, is_isolated, reader)));
        advice.extend((is_shown && reader != Reader::Model).then(|| advice::show(&id, reader)));
        advice.extend(self.bug_report());
        advice
    }

    /// The part of that advice which lets freebuff go on.
    pub(super) fn follow_ups(&self, reader: Reader) -> Vec<String> {
        let Some(id) = self.job_id() else {
            return Vec::new();
        };
        let is_unfinished = self.verdict == Some(Verdict::NoAnswer(NoAnswer::Unfinished));
        let is_mendable = self.check.as_ref().is_some_and(Check::has_failed_by_itself);
        let advice = [
            self.has_asked().then(|| advice::reply(&id, reader)),
            is_unfinished.then(|| advice::go_on(&id, reader)),
            is_mendable.then(|| advice::mend(&id, reader)),
        ];
        advice.into_iter().flatten().collect()
    }

    pub(super) fn bug_report(&self) -> Option<String> {
        let id = self.job_id()?;
        self.may_be_our_fault().then(|| advice::report_bug(&id))
    }

    /// Whether it failed in a way that a bug of ours, or an update to freebuff, could explain.
    fn may_be_our_fault(&self) -> bool {
        use DriverError::{Blocked, ModelChoice, NotReady};
        use NoAnswer::{AgentError, Empty, Unreadable};

        matches!(
            self.verdict,
            Some(
                Verdict::AckMissing
                    | Verdict::Frozen
                    | Verdict::Displaced
                    | Verdict::Crashed(_)
                    | Verdict::NoAnswer(AgentError | Empty | Unreadable)
                    | Verdict::DriverError(NotReady | Blocked | ModelChoice)
            )
        )
    }

    /// A Task that failed because the log couldn't be written.
    pub fn log_failed(cause: &store::Error) -> Self {
        Self {
            phase: Phase::Failed,
            phase_source: PhaseSource::Verdict,
            verdict: Some(Verdict::DriverError(DriverError::LogFailed)),
            message: Some(cause.to_string()),
            ..Self::default()
        }
    }

    /// Says that the Task's process is gone.
    pub(crate) fn abandon(&mut self) {
        self.abandoned = true;
        self.running = None;
        self.message = Some(Outcome::ABANDONED.to_owned());
    }

    /// Whether the Task has ended.
    pub fn is_over(&self) -> bool {
        self.phase >= Phase::Done || self.abandoned
    }

    /// Whether it has an answer, and no check that failed.
    pub fn has_succeeded(&self) -> bool {
        self.phase == Phase::Done && self.check.as_ref().is_none_or(|check| check.passed)
    }

    /// Whether freebuff has stopped to ask a question.
    pub(crate) fn has_asked(&self) -> bool {
        self.question.is_some()
    }

    /// Its question, or else why it has no answer.
    pub(super) fn ending_text(&self) -> Option<&str> {
        self.question.as_deref().or(self.message.as_deref())
    }

    /// The tools of its latest step, unless a command shows that it has gone on since.
    pub(crate) fn last_tools(&self) -> Option<&str> {
        match self.running {
            Some(_) => None,
            None => self.last_tool_call.as_deref(),
        }
    }

    /// Its time without its wait in the queue.
    pub(crate) fn working_time(&self) -> Millis {
        self.elapsed_ms - self.queued_for.unwrap_or(self.elapsed_ms)
    }

    /// Why the Task was dropped, if it was.
    pub fn refusal(&self) -> Option<Refusal> {
        Some(self.code?.because(self.message.clone()?))
    }

    /// How much it changed, in a few words for a table.
    pub(crate) fn change_totals(&self) -> Option<String> {
        match (&self.files, &self.changed_files) {
            (Some(files), _) if files.has_changes() => Some(files.totals(self.work_state)),
            (_, Some(paths)) if !paths.is_empty() => Some(count(paths.len(), "file")),
            _ => self.work_state.map(|state| state.to_string()),
        }
    }

    pub(super) fn job_id(&self) -> Option<JobId> {
        self.task_id.clone().map(JobId::Task)
    }
}
