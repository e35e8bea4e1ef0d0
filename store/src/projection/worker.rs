//! A Worker's state. Its inbox stays in its stream.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::PathBuf;

use machine::evidence::{Check, Runs};
use machine::files::{Original, Work};
use machine::worker::{
    Action, Body, Committed, Input, Letter, Lifecycle, Model, Notice, Order, Role, Start, Usage,
    Window, Worker, WorkerId, WorkerState,
};
use machine::{Event, Millis, Origin, Process, Refusal, Stamped};
use serde::{Deserialize, Serialize};

use super::{Projected, abridged};
use crate::{Log, Result};

/// Whoever wrote a letter is waiting for its reply, so only the latest are needed.
const REPLIES_KEPT: usize = 64;

/// What the log says of one Worker.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerView {
    /// The id, which starts with `w`.
    pub id: WorkerId,
    /// When it was started, since the Unix epoch.
    pub started_at: Millis,
    /// Whether it may start Workers.
    pub role: Role,
    /// What people call it.
    pub title: String,
    /// Where it works.
    pub cwd: PathBuf,
    /// The folder that its snapshots record. It has none where no Task may run.
    pub target: Option<PathBuf>,
    /// Where it is shown.
    pub window: Window,
    /// The process that runs the agent's terminal, and writes the stream.
    pub host: Process,
    /// Its agent. Only this, and its descendants, may be killed.
    pub agent: Option<Process>,
    /// The agent of its lead, if a lead has started it.
    pub lead: Option<Process>,
    /// The call of a tool that its agent has last said it waits for an approval of.
    pub approval: Option<String>,
    /// The agent's model, or until it is ready the one that was asked for.
    pub model: Model,
    /// Its lifecycle, task state and activity, with their counts.
    #[serde(rename = "standing")]
    pub state: WorkerState,
    /// The order that the agent has yet to take, with its number.
    pub order: Option<(u32, Order)>,
    /// The latest replies, each with its letter's id.
    pub replies: VecDeque<(String, Option<Refusal>)>,
    /// The cursor of its latest key event.
    pub last_key: u32,
    /// Its copy, if it is isolated.
    pub copy: Option<PathBuf>,
    /// What its latest snapshot showed.
    pub work: Option<Box<Work>>,
    /// What has become of its Target, while it works in a copy.
    pub original: Option<Original>,
    /// The commands that its agent has run. They are not stored, since its agent reads this view
    /// several times a second.
    #[serde(skip)]
    pub runs: Runs,
    /// Its latest report. It is not stored either.
    #[serde(skip)]
    pub report: Option<Box<Committed>>,
    /// How the check of its latest report went.
    pub checked: Option<Check>,
    /// What its model calls have used.
    pub usage: Option<Usage>,
}

impl WorkerView {
    /// Whether its agent is gone.
    pub fn has_ended(&self) -> bool {
        self.state.lifecycle_state == Lifecycle::Closed
    }

    fn decide(&mut self, action: &Action) {
        match action {
            Action::State(state) => self.state = *state,
            Action::Order(number, order) => self.order = Some((*number, order.clone())),
            Action::Reply(letter, refusal) => {
                self.replies.truncate(REPLIES_KEPT - 1);
                self.replies.push_front((letter.clone(), refusal.clone()));
            }
            Action::Notify(notice) if notice.topic.is_key() => {
                self.last_key = notice.cursor;
                if let Some(committed) = &notice.report {
                    self.checked.clone_from(&committed.check);
                    self.report = Some(committed.clone());
                }
            }
            _ => {}
        }
    }
}

impl Projected for Worker {
    type View = WorkerView;

    fn view(id: &WorkerId, origin: &Origin, start: &Start) -> WorkerView {
        WorkerView {
            id: id.clone(),
            started_at: origin.started_at,
            role: start.role,
            title: start.title.clone(),
            cwd: start.cwd.clone(),
            target: start.files.as_ref().map(|files| files.target.clone()),
            window: start.window,
            host: origin.owner.clone(),
            agent: None,
            lead: start.lead.clone(),
            approval: None,
            model: start.model.clone(),
            state: WorkerState::first(),
            order: None,
            replies: VecDeque::new(),
            last_key: 0,
            copy: start.isolation().map(|(copy, _)| copy.to_owned()),
            work: None,
            original: None,
            runs: Runs::default(),
            report: None,
            checked: None,
            usage: None,
        }
    }

    fn apply(view: &mut WorkerView, event: &Stamped<Event<Self>>) {
        match &event.value {
            Event::Input(Input::Spawned(process)) => view.agent = Some(process.clone()),
            Event::Input(Input::Work(work)) => view.work = Some(work.clone()),
            Event::Input(Input::Original(original)) => view.original = Some(original.clone()),
            Event::Input(Input::Ran(run)) => view.runs.extend([run.clone()]),
            Event::Input(Input::Edited) => view.runs.note_edit(),
            Event::Input(Input::Letter(Letter { body, .. })) => match body {
                Body::Ready(model) | Body::Model(model) => view.model = model.clone(),
                Body::Approval(call) => view.approval.clone_from(call),
                Body::Spent(usage) => view.usage = Some(*usage),
                Body::Took(taken) => {
                    view.order.take_if(|(number, _)| number == taken);
                }
                _ => {}
            },
            Event::Decision(decision) => view.decide(&decision.action),
            _ => {}
        }
    }

    fn to_store(view: &WorkerView) -> Cow<'_, WorkerView> {
        let mut stored = Cow::Borrowed(view);
        if let Some(work) = abridged(&view.work) {
            stored.to_mut().work = Some(work);
        }
        stored
    }

    fn has_ended(view: &WorkerView) -> bool {
        view.has_ended()
    }

    fn same_ending(a: &WorkerView, b: &WorkerView) -> bool {
        a.state == b.state
    }

    fn announce(log: &Log, view: &WorkerView) -> Result<()> {
        log.seal_mailbox(&view.id)
    }
}

impl Log {
    /// A Worker's notices, oldest first.
    pub fn inbox(&self, worker: &WorkerId) -> Result<Vec<Notice>> {
        let notice = |event: Stamped<Event<Worker>>| match event.value {
            Event::Decision(machine::Decision {
                action: Action::Notify(notice),
                ..
            }) => Some(notice),
            _ => None,
        };
        self.events(worker)
            .filter_map(|event| event.map(notice).transpose())
            .collect()
    }
}
