//! A Worker's result.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use machine::Pid;
use machine::files::Original;
use machine::text::{excerpt, label, one_line};
use machine::worker::{Model, Role, Usage, Window, WorkerId, WorkerState};
use serde::Serialize;
use store::WorkerView;

use super::advice::Reader;
use super::fact::{Fact, Rank};
use super::files::Files;
use super::{evidence, original};
use crate::text::count;

/// A Worker as it stands. Twenty of these make one tool result, so every text in its JSON is
/// bounded.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerResult {
    worker_id: WorkerId,
    /// A Worker has one task, which goes by the same id.
    task_id: WorkerId,
    role: Role,
    title: String,
    cwd: PathBuf,
    copy: Option<PathBuf>,
    /// Its state in plain words.
    doing: &'static str,
    #[serde(flatten)]
    state: WorkerState,
    #[serde(flatten)]
    model: Model,
    created_at: Timestamp,
    window: Window,
    #[serialize_always]
    pid: Option<Pid>,
    host_pid: Pid,
    usage: Option<Usage>,
    #[serde(skip)]
    evidence: Vec<Fact>,
    #[serde(skip)]
    pub(super) original: Option<Original>,
    /// These have no bound, so only a full result has them in its JSON.
    #[serde(skip)]
    pub(super) files: Option<Files>,
}

impl From<&WorkerView> for WorkerResult {
    fn from(worker: &WorkerView) -> Self {
        let short = |text: &Option<String>| text.as_ref().map(|text| one_line(text, 100));
        Self {
            worker_id: worker.id.clone(),
            task_id: worker.id.clone(),
            role: worker.role,
            title: worker.title.clone(),
            cwd: excerpt(&worker.cwd.to_string_lossy(), 300).into(),
            copy: worker.copy.clone(),
            doing: worker.state.in_words(),
            state: worker.state,
            model: Model {
                provider: short(&worker.model.provider),
                model_id: short(&worker.model.model_id),
                thinking_level: short(&worker.model.thinking_level),
            },
            created_at: store::timestamp(worker.started_at),
            window: worker.window,
            pid: worker.agent.as_ref().map(|agent| agent.pid),
            host_pid: worker.host.pid,
            usage: worker.usage,
            evidence: evidence_of(worker),
            original: worker.original.clone(),
            files: (worker.work.as_ref()).map(|work| Files::new(work, worker.copy.as_deref())),
        }
    }
}

/// Its latest check, and the failures that stand. Only a view that was read from the stream has runs.
fn evidence_of(worker: &WorkerView) -> Vec<Fact> {
    let check = worker.checked.as_ref();
    let mut facts = Vec::from_iter(check.map(evidence::check));
    facts.extend(evidence::failing(&worker.runs.with(check).failing(), check));
    facts
}

impl WorkerResult {
    /// All that it has to say besides its state.
    pub(super) fn facts(&self, reader: Reader) -> Vec<Fact> {
        let id = self.worker_id.clone().into();
        let files = self.files.iter().flat_map(|files| files.facts(&id, reader));
        let own = [
            Fact::new(Rank::Background, "Title", &self.title),
            Fact::new(Rank::Background, "Role", self.role),
            Fact::new(Rank::Outcome, "Model", label(&self.model)),
        ];
        let usage = self
            .usage
            .map(|usage| Fact::new(Rank::Outcome, "Usage", usage));
        let evidence = self.evidence.iter().cloned();
        evidence
            .chain(files)
            .chain(original::facts(&id, self.original.as_ref(), reader))
            .chain(own)
            .chain(usage)
            .collect()
    }

    /// What it is doing, and the messages that wait for it.
    pub(crate) fn state(&self) -> String {
        let Self { doing, state, .. } = self;
        let messages = count(state.queued, "message");
        match (state.queued, state.paused) {
            (0, false) => (*doing).to_owned(),
            (0, true) => format!("{doing} (a person has typed in it)"),
            (_, false) => format!("{doing} ({messages} queued)"),
            (_, true) => format!("{doing} ({messages} paused, since a person has typed in it)"),
        }
    }

    /// What is lost from its Target, if it works in a copy.
    pub(crate) fn lost_in_original(&self) -> Option<String> {
        let id = self.worker_id.clone().into();
        let facts = original::facts(&id, self.original.as_ref(), Reader::Model);
        let lost = facts.iter().find(|fact| fact.rank == Rank::Alarm);
        lost.map(Fact::to_string)
    }

    /// The files that it has changed, if it has snapshots.
    pub(crate) fn changes(&self) -> Option<String> {
        Some(self.files.as_ref()?.changes_fact().to_string())
    }
}

/// One line, for a list.
impl fmt::Display for WorkerResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            worker_id,
            title,
            model,
            ..
        } = self;
        let copy = if self.copy.is_some() {
            "a copy of "
        } else {
            ""
        };
        let role = if self.role == Role::Lead {
            "A lead, on"
        } else {
            "On"
        };
        let folder = label(self.cwd.display());
        write!(f, "{worker_id}  {title}: {}. ", self.state())?;
        write!(f, "{role} {model}, in {copy}{folder}")
    }
}
