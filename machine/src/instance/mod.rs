//! One running freebuff, between the Tasks that borrow it. `chart.rs` has its states.
//!
//! While it is lent, its output goes into the Task's stream. A keyframe carries the screen each
//! way.

mod chart;
mod context;
mod events;

use statig::blocking::{IntoStateMachineExt, StateMachine};

use self::chart::{Chart, State};
use self::context::{Context, Signal};
pub use self::events::{Action, Input, Memory, Purpose, Request, Start, Why};
pub use crate::InstanceId;
use crate::watcher::{Watcher, Woke};
use crate::{HasTerminal, Machine, Millis, Outbox, Terminal};

/// The machine that keeps one Instance.
pub struct Instance {
    chart: StateMachine<Chart>,
    cx: Context,
}

impl Instance {
    /// Whether its last turn may not be on disk yet.
    pub fn is_saving(&self) -> bool {
        matches!(self.chart.state(), State::Saving {})
    }

    /// Whether it is waiting for a Task, so that nothing depends on its screen.
    pub fn is_idle(&self) -> bool {
        matches!(self.chart.state(), State::Idle {})
    }

    fn signal(&mut self, signal: Signal<'_>) {
        self.chart.handle_with_context(&signal, &mut self.cx);
    }
}

impl Machine for Instance {
    const KIND: &'static str = "instance";
    const RULES: u32 = 2;

    type Start = Start;
    type Input = Input;
    type Action = Action;

    fn new(start: &Start) -> Self {
        let cx = Context {
            purpose: start.purpose,
            is_in_copy: start.is_in_copy,
            policy: start.policy.clone(),
            now: Millis(0),
            outbox: Outbox::new(),
            watcher: Watcher::new(&start.policy),
            timeout: None,
        };
        Self {
            chart: Chart.state_machine(),
            cx,
        }
    }

    fn owner_died() -> Input {
        Input::OwnerDied
    }

    fn abandon(&self, _: &[Action]) -> Vec<Action> {
        vec![Action::Ended(Why::Orphaned)]
    }

    fn reply_to(action: &Action) -> Option<Input> {
        (*action == Action::CatchUp).then_some(Input::CaughtUp)
    }

    fn next_timer(&self) -> Option<Millis> {
        self.cx
            .watcher
            .next_timer()
            .into_iter()
            .chain(self.cx.timeout)
            .min()
    }

    fn on_timer(&mut self, now: Millis) {
        self.cx.now = now;
        if self.cx.watcher.next_timer() == Some(now) {
            match self.cx.watcher.on_timer() {
                Woke::Looked => self.signal(Signal::Screen(self.cx.watcher.reading.screen)),
                Woke::Lingered => {
                    if let Some((key, screen)) = self.cx.watcher.dump() {
                        self.cx.decide(Action::Dump(key, screen), "screen.strange");
                    }
                }
            }
        } else {
            self.cx.timeout = None;
            self.signal(Signal::Timeout);
        }
    }

    fn on_output(&mut self, now: Millis, output: &str) {
        self.cx.now = now;
        self.cx.watcher.feed(now, output);
        // In a capture, the person's own terminal answers.
        if let Some(key) = self.cx.watcher.take_reply()
            && self.cx.purpose != Purpose::Capture
        {
            self.cx.decide(Action::Send(key), "terminal.query");
        }
    }

    fn on_input(&mut self, now: Millis, input: &Input) {
        self.cx.now = now;
        if *input == Input::CaughtUp {
            self.cx.watcher.caught_up();
            self.signal(Signal::Screen(self.cx.watcher.reading.screen));
            self.cx.watcher.move_on();
        } else {
            self.signal(Signal::Input(input));
        }
    }

    fn outbox(&mut self) -> &mut Outbox<Action> {
        &mut self.cx.outbox
    }

    fn screen(&self) -> String {
        self.terminal().text()
    }

    fn is_finished(&self) -> bool {
        matches!(self.chart.state(), State::Ended {})
    }
}

impl HasTerminal for Instance {
    fn terminal(&self) -> &Terminal {
        &self.cx.watcher.terminal
    }
}
