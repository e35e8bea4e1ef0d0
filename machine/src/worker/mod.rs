//! One supervised agent, from its launch to its exit. `chart.rs` and `task.rs` have its states.

mod brief;
mod chart;
mod context;
mod events;
mod heartbeat;
mod letter;
mod pending;
mod report;
mod review;
mod state;
mod task;

use std::collections::BTreeSet;

use statig::blocking::{IntoStateMachineExt, StateMachine};

use self::chart::{Chart, State};
use self::context::{Context, Signal};
pub use self::events::{Action, Files, Input, Order, Role, Start, Window};
pub use self::heartbeat::{HEARTBEAT, Heartbeats};
pub use self::letter::{Body, Disposition, Letter, Model, Sending, Usage};
pub use self::report::{Committed, LONGEST_TEXT, Report, Status, Test};
pub use self::state::{Activity, Lifecycle, Notice, TaskState, Topic, WorkerState};
pub use crate::WorkerId;
use crate::{HasTerminal, Key, Machine, Millis, Outbox, Terminal};

/// The machine that supervises one agent.
pub struct Worker {
    chart: StateMachine<Chart>,
    cx: Context,
    /// The ids of the letters so far.
    letters_read: BTreeSet<String>,
}

impl Worker {
    fn signal(&mut self, signal: Signal<'_>) {
        self.chart.handle_with_context(&signal, &mut self.cx);
    }

    fn on_letter(&mut self, Letter { event_id, body }: &Letter) {
        if !self.letters_read.insert(event_id.clone()) {
            return;
        }
        self.cx.letter.clone_from(event_id);
        if body.is_from_agent() {
            self.signal(Signal::Heard);
        }
        self.signal(Signal::Letter(body));
    }
}

impl Machine for Worker {
    const KIND: &'static str = "worker";
    const RULES: u32 = 2;

    type Start = Start;
    type Input = Input;
    type Action = Action;

    fn new(start: &Start) -> Self {
        Self {
            chart: Chart::new().state_machine(),
            cx: Context::new(start),
            letters_read: BTreeSet::new(),
        }
    }

    fn owner_died() -> Input {
        Input::OwnerDied
    }

    fn abandon(&self, recorded: &[Action]) -> Vec<Action> {
        let mut state = WorkerState::first();
        let mut cursor = 0;
        for action in recorded {
            match action {
                Action::State(latest) => state = *latest,
                Action::Notify(notice) => cursor = notice.cursor,
                _ => {}
            }
        }
        state.close();

        let exit = Notice {
            cursor: cursor + 1,
            topic: Topic::ChildExit,
            wakes: true,
            revision: state.revision,
            run_id: state.run_id,
            summary: chart::HOST_DIED.to_owned(),
            report: None,
        };
        vec![
            Action::State(WorkerState { queued: 0, ..state }),
            Action::Notify(exit),
        ]
    }

    fn next_timer(&self) -> Option<Millis> {
        self.cx.timers.next()
    }

    fn on_timer(&mut self, now: Millis) {
        self.cx.now = now;
        if let Some(timer) = self.cx.timers.pop() {
            self.signal(Signal::Timer(timer));
        }
    }

    fn on_output(&mut self, now: Millis, output: &str) {
        self.cx.now = now;
        self.cx.terminal.feed(output);
        // A window has a terminal of its own, which answers.
        if let Some(replies) = self.cx.terminal.take_replies()
            && self.cx.start.window == Window::None
        {
            self.cx
                .decide(Action::Send(Key::Reply(replies)), "terminal.query");
        }
    }

    fn on_input(&mut self, now: Millis, input: &Input) {
        self.cx.now = now;
        match input {
            Input::Letter(letter) => self.on_letter(letter),
            Input::Heard => self.signal(Signal::Heard),
            Input::Work(work) => self.cx.work = Some(work.clone()),
            Input::Ran(run) => self.cx.runs.extend([run.clone()]),
            Input::Edited => self.cx.runs.note_edit(),
            Input::Resized(columns, rows) => self.cx.terminal.resize(*columns, *rows),
            _ => self.signal(Signal::Input(input)),
        }
    }

    fn outbox(&mut self) -> &mut Outbox<Action> {
        &mut self.cx.outbox
    }

    fn screen(&self) -> String {
        self.terminal().text()
    }

    fn is_finished(&self) -> bool {
        matches!(self.chart.state(), State::Closed {})
    }
}

impl HasTerminal for Worker {
    fn terminal(&self) -> &Terminal {
        &self.cx.terminal
    }
}
