//! What a caller is told about one Task.

use std::path::PathBuf;
use std::sync::Arc;

use machine::files::{Work, list};
use machine::queue::Place;
use machine::task::TaskId;
use machine::{Code, DriverError, Millis, NoAnswer, Outcome, Phase, PhaseSource, Refusal, Verdict};
use serde::{Serialize, Serializer};
use serde_json::json;
use store::{PluginDir, TaskView};

use crate::text::count;

/// A Task as `run --json` and the tools' `details` give it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/results.md describes the fields")]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    pub phase: Phase,
    pub phase_source: PhaseSource,
    pub elapsed_ms: Millis,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(flatten)]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Arc<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_answer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen_excerpt: Option<String>,
    pub steps: u32,
    pub blocks: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_tool_call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_tool_result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_files: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<PathBuf>,
    #[serde(flatten, serialize_with = "serialize_work")]
    pub work: Option<Box<Work>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freebuff_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive_path: Option<PathBuf>,
    /// Whether it is isolated, and its work has been neither applied nor given up.
    #[serde(skip)]
    pub is_waiting: bool,
    /// Whether the Task has had its Ack.
    #[serde(skip)]
    pub acked: bool,
}

impl Report {
    /// What the log in `dir` says of `task` now. An exported Task has no directory.
    pub fn new<'a>(task: &TaskView, dir: impl Into<Option<&'a PluginDir>>) -> Self {
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let step = task.last_step.as_ref();
        let mut report = Self {
            task_id: Some(task.id.clone()),
            phase: task.phase.phase,
            phase_source: task.phase.source,
            elapsed_ms: store::now() - task.started_at,
            partial_answer: step.and_then(|step| filled(step.text.clone())),
            acked: task.was_acked(),
            steps: task.steps,
            blocks: task.blocks,
            last_tool_call: step.and_then(|step| filled(step.tool_calls.join(", "))),
            last_tool_result: step.and_then(|step| filled(step.tool_results.join(", "))),
            changed_files: task.changed_files.clone(),
            copy: task.copy.clone(),
            is_waiting: task.copy.is_some(),
            work: task.work.clone(),
            commands: (task.work.is_some() || !task.commands.is_empty())
                .then(|| task.commands.clone()),
            warnings: task.warnings.clone(),
            freebuff_version: task.freebuff_version.clone(),
            ..Self::blank()
        };

        let Some(ending) = &task.ending else {
            return report;
        };
        report.elapsed_ms = ending.at;
        report
            .partial_answer
            .clone_from(&ending.value.partial_answer);
        report.model.clone_from(&ending.value.model);
        report.screen_excerpt = filled(ending.value.screen.clone());
        report.archive_path = dir.into().map(|dir| dir.archive(&task.id));
        match ending.value.outcome.clone() {
            Outcome::Done { answer } => report.answer = Some(answer),
            Outcome::Failed { verdict, message } => {
                (report.verdict, report.message) = (Some(verdict), Some(message))
            }
            Outcome::Dropped(Refusal { code, message }) => {
                (report.code, report.message, report.archive_path) =
                    (Some(code), Some(message), None);
            }
            Outcome::Abandoned => report.abandon(),
        }
        report
    }

    /// Says that the Task's process is gone.
    pub(crate) fn abandon(&mut self) {
        (self.abandoned, self.message) = (true, Some(Outcome::ABANDONED.to_owned()));
    }

    /// A Task that failed because the log couldn't be written.
    pub fn log_failed(cause: &store::Error) -> Self {
        let verdict = Some(Verdict::DriverError(DriverError::LogFailed));
        Self {
            verdict,
            message: Some(cause.to_string()),
            ..Self::blank()
        }
    }

    fn blank() -> Self {
        Self {
            task_id: None,
            phase: Phase::Failed,
            phase_source: PhaseSource::Verdict,
            elapsed_ms: Millis(0),
            place: None,
            verdict: None,
            code: None,
            abandoned: false,
            answer: None,
            message: None,
            partial_answer: None,
            screen_excerpt: None,
            steps: 0,
            blocks: 0,
            last_tool_call: None,
            last_tool_result: None,
            changed_files: None,
            copy: None,
            is_waiting: false,
            work: None,
            commands: None,
            warnings: Vec::new(),
            model: None,
            freebuff_version: None,
            archive_path: None,
            acked: false,
        }
    }

    /// Whether the Task has ended.
    pub fn is_over(&self) -> bool {
        self.phase >= Phase::Done || self.abandoned
    }

    /// Why the Task was dropped, if it was.
    pub fn refusal(&self) -> Option<Refusal> {
        Some(self.code?.because(self.message.clone()?))
    }

    /// How the Task stands, such as `working` or `no_answer (empty)`.
    pub fn state(&self) -> String {
        match (self.verdict, self.code) {
            (Some(verdict), _) => verdict.to_string(),
            (_, Some(code)) => format!("dropped ({code})"),
            _ if self.abandoned => "abandoned".to_owned(),
            _ => self.phase.to_string(),
        }
    }

    /// One sentence with the Task's id and state.
    pub fn headline(&self) -> String {
        let task = self
            .task_id
            .as_ref()
            .map_or("The Task".to_owned(), |id| format!("Task {id}"));
        let (time, steps) = (self.elapsed_ms, count(self.steps, "step"));
        match self.phase {
            Phase::Failed => format!("{task} failed after {time}: {}.", self.state()),
            _ => format!("{task} is {} ({time}, {steps}).", self.state()),
        }
    }

    /// The work that the Task destroyed. `way_back` words the call that undoes the Task in these files.
    pub fn loss(&self, way_back: impl FnOnce(&TaskId, &[String]) -> String) -> Option<String> {
        let lost = &self
            .work
            .as_ref()
            .filter(|work| !work.lost_work.is_empty())?
            .lost_work;
        let files = list(
            "LOST WORK. These files had content that was not committed, and it is gone from them",
            lost,
        );
        Some(format!(
            "{files}\nA snapshot has it. To bring it back: {}",
            way_back(self.task_id.as_ref()?, lost)
        ))
    }

    /// The place in the queue, the warnings, what became of the files, and the model.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<_> = self
            .place
            .iter()
            .map(|place| format!("It is {place}."))
            .collect();
        remarks.extend(
            self.warnings
                .iter()
                .map(|warning| format!("Warning: {warning}")),
        );
        if let Some(work) = &self.work {
            remarks.extend(self.copy.iter().map(|_| {
                "It worked in a private copy, and by itself changed none of your files.".to_owned()
            }));
            remarks.push(work.describe_changes());
            if !work.unprotected.is_empty() {
                let heading = match self.copy {
                    Some(_) => "Changed, and an apply doesn't carry them",
                    None => "Changed or gone, and no undo can bring them back",
                };
                remarks.push(list(heading, &work.unprotected));
            }
            remarks.extend(work.head.iter().map(|head| format!("HEAD moved {head}.")));
        } else if let Some(files) = &self.changed_files {
            remarks.push(if files.is_empty() {
                "No files changed.".to_owned()
            } else {
                list("Changed files, with no undo", files)
            });
        }
        remarks.extend(
            self.commands
                .iter()
                .filter(|it| !it.is_empty())
                .map(|commands| list("Commands", commands)),
        );
        remarks.extend(self.model.iter().map(|model| format!("Model: {model}")));
        remarks
    }

    /// How to report a failure that may be our fault, or that of an update to freebuff.
    pub fn way_to_report(&self) -> Option<String> {
        let may_be_ours = matches!(
            self.verdict?,
            Verdict::AckMissing
                | Verdict::Frozen
                | Verdict::Displaced
                | Verdict::Crashed(_)
                | Verdict::NoAnswer(NoAnswer::AgentError | NoAnswer::Empty | NoAnswer::Unreadable)
                | Verdict::DriverError(
                    DriverError::NotReady | DriverError::Blocked | DriverError::ModelChoice
                )
        );
        let id = self.task_id.as_ref().filter(|_| may_be_ours)?;
        Some(format!(
            "If that looks wrong, `pi-freebuff export --redact {id}` gives a record that can be posted in a bug report."
        ))
    }

    /// Whether it has changes to review, and then to undo or, from a copy, to apply.
    pub fn has_changes(&self) -> bool {
        self.work
            .as_ref()
            .is_some_and(|work| !work.changes.is_empty())
            && (self.copy.is_none() || self.is_waiting)
    }
}

/// The fields that callers are promised, of all that the log has.
fn serialize_work<S: Serializer>(
    work: &Option<Box<Work>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let fields = work.as_ref().map(|work| {
        let mut fields = json!({"changes": work.changes_as_promised(), "lostWork": work.lost_work, "unprotected": work.unprotected});
        if let Some(head) = &work.head {
            fields["head"] = json!(head);
        }
        fields
    });
    fields.serialize(serializer)
}
