//! One Task, from the queue to its ending. `chart.rs` has its states.
//!
//! This file turns raw inputs into the signals that the chart reacts to.

mod answer;
mod chart;
mod context;
mod ending;
mod events;
mod explain;
mod failure;
mod gates;
mod thinking;
mod turn;

use statig::blocking::{IntoStateMachineExt, StateMachine};

use self::chart::{Chart, State};
use self::context::{Context, Signal, Timer};
pub use self::events::{Action, Attached, Ending, FollowUp, Input, Release, Released, Start, Step};
pub use self::gates::START_HOUR;
pub(crate) use self::turn::answer_text;
pub use crate::TaskId;
use crate::chat::{Cause, ChatLine, Meaning};
use crate::evidence::CheckExit;
use crate::screen::{FreezeKey, Level, Reading, Screen};
use crate::watcher::Woke;
use crate::wording::halt_message;
use crate::{ChatId, HasTerminal, Machine, Millis, Outbox, Outcome, Phase, Pid, Terminal};

const LONG_LINE: &str = "A chat-log line of over 16 MiB was skipped, so a step may be missing.";

/// The machine that drives one Task.
pub struct Task {
    chart: StateMachine<Chart>,
    cx: Context,
    /// The freeze key at the last look.
    freeze_key: FreezeKey,
    /// The hash of the screen's numbers at the last look.
    numbers: u64,
    /// The launcher's last update notice.
    update: Option<String>,
    /// The process that wrote the last chat-log line.
    logger: Option<Pid>,
}

impl Task {
    /// Whether a queued Task's host is to try to take the Lock at each look.
    pub fn is_claiming(&self) -> bool {
        self.cx.waiter.is_claiming()
    }

    /// Since when a running turn has shown no progress. That is when to look for a running command.
    pub fn quiet_since(&self) -> Option<Millis> {
        (self.cx.phase == Phase::Working).then_some(self.cx.progress_at)
    }

    /// The chat that the turn runs in.
    pub fn chat(&self) -> Option<&ChatId> {
        self.cx.chat.as_ref()
    }

    /// That chat, while freebuff's save of it could still say why the turn has stopped.
    pub fn unexplained_chat(&self) -> Option<&ChatId> {
        let has_stopped = self.is_winding_up() || self.cx.timers.is_running(Timer::Idle);
        if has_stopped { self.chat() } else { None }
    }

    /// The outcome, from when it is fixed until the Task has ended.
    pub fn outcome(&self) -> Option<&Outcome> {
        match self.chart.state() {
            State::Releasing { ending } | State::Checking { ending } => Some(&ending.outcome),
            _ => None,
        }
    }

    fn signal(&mut self, signal: Signal<'_>) {
        self.chart.handle_with_context(&signal, &mut self.cx);
        if self.is_watching() {
            self.cx.time_idleness();
        }
    }

    fn is_watching(&self) -> bool {
        self.cx.watcher.pace.is_some()
    }

    fn reply(&mut self) {
        // In a capture, the person's own terminal answers.
        if let Some(key) = self.cx.watcher.take_reply()
            && !self.cx.captured
        {
            self.cx.decide(Action::Send(key), "terminal.query", "");
        }
    }

    fn on_reading(&mut self) {
        let reading = &mut self.cx.watcher.reading;
        // Whenever the cursor blinks off, a placeholder that we don't know looks like a draft.
        if reading.screen == Screen::Draft && reading.is_only(self.cx.placeholder.as_deref()) {
            reading.screen = Screen::Ready;
            reading.level = Level::Degraded;
        }
        let Reading { screen, level, .. } = *reading;
        let moved =
            std::mem::replace(&mut self.freeze_key, reading.freeze_key) != reading.freeze_key;
        let ticked = std::mem::replace(&mut self.numbers, reading.numbers) != reading.numbers;
        let updated = reading.update.is_some() && reading.update != self.update;

        if updated {
            self.update.clone_from(&reading.update);
        }
        let before = self.cx.watcher.report(self.cx.now);
        if before.is_some() {
            self.cx
                .decide_on_screen(Action::Saw(screen, level), "screen.signature");
        }
        if moved || ticked || before.is_some_and(|before| before != screen) {
            self.cx.worked_at = self.cx.now;
        }
        if moved || before.is_some_and(|before| [before, screen].contains(&Screen::Waiting)) {
            self.signal(Signal::Progress);
        }
        if updated {
            self.signal(Signal::UpdateShown);
        }
        self.cx.cost_answered &= screen == Screen::Cost;
        self.signal(Signal::Screen(screen));
    }

    fn refusal_in(&self, input: &Input) -> Option<String> {
        let causes = &self.cx.policy.signatures.causes;
        match input {
            Input::Chat(_, line) => causes.refusal_in(line),
            Input::UserError(text) => {
                (causes.of_text(text) == Some(Cause::Refusal)).then(|| text.clone())
            }
            _ => None,
        }
    }

    fn on_line(&mut self, chat: &ChatId, line: &ChatLine) {
        let meaning = self.cx.reader.read(line);
        if matches!(
            meaning,
            Meaning::Sending | Meaning::StepStarted { .. } | Meaning::TurnEnded(_)
        ) {
            self.cx.chat = Some(chat.clone());
        }
        if std::mem::replace(&mut self.logger, line.pid).is_some_and(|pid| Some(pid) != line.pid) {
            self.signal(Signal::NewProcess);
        }
        self.signal(Signal::Progress);
        self.signal(Signal::Line(meaning, line));
    }
}

impl Machine for Task {
    const KIND: &'static str = "task";
    const RULES: u32 = 2;

    type Start = Start;
    type Input = Input;
    type Action = Action;

    fn new(start: &Start) -> Self {
        let cx = Context::new(start);
        let freeze_key = cx.watcher.reading.freeze_key;
        Self {
            chart: Chart.state_machine(),
            cx,
            freeze_key,
            numbers: 0,
            update: None,
            logger: None,
        }
    }

    fn owner_died() -> Input {
        Input::OwnerDied
    }

    fn abandon(&self, recorded: &[Action]) -> Vec<Action> {
        let texts = recorded.iter().filter_map(|action| match action {
            Action::Step(step) if step.main && !step.text.is_empty() => Some(step.text.as_str()),
            _ => None,
        });
        let ending = Ending {
            partial_answer: Some(texts.collect::<Vec<_>>().join("\n\n"))
                .filter(|text| !text.is_empty()),
            screen: self.terminal().text(),
            ..*self.cx.ending(Outcome::Abandoned)
        };
        let is_halted = recorded
            .iter()
            .any(|action| matches!(action, Action::Halt(_)));
        let mut actions = Vec::new();
        if let Some(refusal) = &self.cx.refusal
            && !is_halted
        {
            actions.push(Action::Halt(halt_message(refusal)));
        }
        actions.push(Action::Ended(Box::new(ending)));
        actions
    }

    fn reply_to(action: &Action) -> Option<Input> {
        match action {
            Action::CatchUp => Some(Input::CaughtUp),
            Action::EndCheck => Some(Input::Checked(CheckExit::default())),
            Action::Release(_) => Some(Input::Released(Released::default())),
            _ => None,
        }
    }

    fn is_winding_up(&self) -> bool {
        matches!(self.chart.state(), State::Explaining {} | State::Asking {})
    }

    fn next_timer(&self) -> Option<Millis> {
        self.cx
            .watcher
            .next_timer()
            .into_iter()
            .chain(self.cx.timers.next())
            .min()
    }

    fn on_timer(&mut self, now: Millis) {
        self.cx.now = now;
        if self.cx.watcher.next_timer() == Some(now) {
            match self.cx.watcher.on_timer() {
                Woke::Lingered => self.cx.dump(),
                Woke::Looked => {
                    self.reply();
                    self.on_reading();
                }
            }
        } else if let Some(timer) = self.cx.timers.pop() {
            self.signal(Signal::Timer(timer));
        }
    }

    fn on_output(&mut self, now: Millis, output: &str) {
        self.cx.now = now;
        if self.is_watching() {
            self.cx.watcher.feed(now, output);
            self.reply();
        } else {
            // The Instance may be kept, and its next keyframe must lack nothing.
            self.cx.watcher.terminal.feed(output);
        }
    }

    fn on_input(&mut self, now: Millis, input: &Input) {
        self.cx.now = now;
        if let Some(refusal) = self.refusal_in(input)
            && !self.is_finished()
        {
            self.cx.halt(&refusal);
        }
        match input {
            Input::CaughtUp if self.is_watching() => {
                self.cx.watcher.caught_up();
                self.on_reading();
                self.cx.watcher.move_on();
            }
            Input::Chat(chat, line) if self.is_watching() => self.on_line(chat, line),
            Input::LongLine if self.is_watching() => {
                if !std::mem::replace(&mut self.cx.turn.incomplete, true) {
                    self.cx.warn(LONG_LINE, "turn.long_line");
                }
                self.cx.worked_at = now;
                self.signal(Signal::Progress);
            }
            Input::UserError(text) => self.cx.turn.user_error = Some(text.clone()),
            Input::Questions(questions) => {
                self.cx.turn.questions.clone_from(questions);
                self.signal(Signal::Input(input));
            }
            Input::WritesRefused(paths) => self.cx.turn.refused_writes.extend(paths.clone()),
            Input::Released(released) => {
                self.cx.turn.killed_jobs.clone_from(&released.killed_jobs);
                self.signal(Signal::Input(input));
            }
            Input::Paused(pause) => self.cx.skip(*pause),
            Input::Command(running) => {
                self.cx.command_running = *running;
                self.cx.worked_at = now;
                self.signal(Signal::Progress);
            }
            // What it printed last may say more than its exit does.
            Input::Exited(_) if self.is_watching() => {
                self.cx.watcher.terminal.flush();
                self.cx.watcher.look();
                self.on_reading();
                self.signal(Signal::Input(input));
            }
            Input::Attached(_) => {
                self.logger = None;
                self.signal(Signal::Input(input));
            }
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
        matches!(self.chart.state(), State::Ended {})
    }
}

impl HasTerminal for Task {
    fn terminal(&self) -> &Terminal {
        &self.cx.watcher.terminal
    }
}
