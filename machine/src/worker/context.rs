//! What every state of a Worker shares.

use super::events::{Action, Input, Order, Start};
use super::letter::Body;
use super::pending::{Checking, Pending};
use super::report::Committed;
use super::state::{Notice, Topic, WorkerState};
use crate::evidence::Runs;
use crate::files::Work;
use crate::time::Timers;
use crate::{Millis, Outbox, Refusal, Terminal};

/// How long an agent may take to be ready.
pub(super) const LAUNCH: Millis = Millis::secs(60);

/// What the charts react to.
#[derive(Debug)]
pub(super) enum Signal<'a> {
    Input(&'a Input),
    /// The agent is alive. If a letter shows that, its content follows.
    Heard,
    Letter(&'a Body),
    Timer(Timer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// The one limit that the state has: on the launch or on the exit.
    Lifecycle,
    /// The agent has taken a message, and must begin a turn.
    Turn,
    /// The check has had its time.
    Check,
}

#[derive(Debug)]
pub(super) struct Context {
    pub(super) start: Start,
    pub(super) now: Millis,
    pub(super) outbox: Outbox<Action>,
    pub(super) timers: Timers<Timer>,
    pub(super) terminal: Terminal,
    pub(super) state: WorkerState,
    pub(super) pending: Pending,
    /// What the latest snapshot showed.
    pub(super) work: Option<Box<Work>>,
    pub(super) runs: Runs,
    /// How many of those came before the last committed report.
    pub(super) runs_reported: usize,
    /// The id of the latest letter.
    pub(super) letter: String,
    /// The number of the latest order.
    pub(super) orders: u32,
    /// The state as the log has it.
    published: WorkerState,
    /// The number of the latest notice.
    cursor: u32,
}

impl Context {
    pub(super) fn new(start: &Start) -> Self {
        let mut timers = Timers::new();
        timers.set(Timer::Lifecycle, LAUNCH);
        Self {
            start: start.clone(),
            now: Millis(0),
            outbox: Outbox::new(),
            timers,
            terminal: Terminal::default(),
            state: WorkerState::first(),
            pending: Pending::default(),
            work: None,
            runs: Runs::default(),
            runs_reported: 0,
            letter: String::new(),
            orders: 0,
            published: WorkerState::first(),
            cursor: 0,
        }
    }

    pub(super) fn decide(&mut self, action: Action, rule: &'static str) {
        self.outbox.push(self.now, action, rule, "");
    }

    /// Changes the state, and logs it if it is new.
    pub(super) fn update(&mut self, rule: &'static str, change: impl FnOnce(&mut WorkerState)) {
        change(&mut self.state);
        self.state.queued = self.pending.queue.len();
        if std::mem::replace(&mut self.published, self.state) != self.state {
            self.decide(Action::State(self.state), rule);
        }
    }

    pub(super) fn order(&mut self, order: Order, rule: &'static str) {
        self.orders += 1;
        self.decide(Action::Order(self.orders, order), rule);
    }

    /// Voids the candidate, ends its check, and says whether there was a candidate.
    pub(super) fn void(&mut self, cause: &str, rule: &'static str) -> bool {
        if self.stop_checking(rule).is_some() {
            self.decide(Action::EndCheck, rule);
        }
        let voided = self.pending.candidate.take().is_some();
        if voided {
            self.notify(Topic::ReportVoided, cause, rule);
        }
        voided
    }

    /// Stops waiting for the check, and returns what was waiting.
    pub(super) fn stop_checking(&mut self, rule: &'static str) -> Option<Checking> {
        let checking = self.pending.checking.take()?;
        self.timers.stop(Timer::Check);
        self.update(rule, |worker| worker.is_checking = false);
        Some(checking)
    }

    /// Forgets the candidate and the waiting messages.
    pub(super) fn drop_pending(&mut self, rule: &'static str) {
        self.void("The turn was cut short.", rule);
        self.pending.voided = false;
        self.pending.queue.clear();
        self.timers.stop(Timer::Turn);
    }

    /// Answers the latest letter.
    pub(super) fn reply(&mut self, refusal: Option<Refusal>, rule: &'static str) {
        self.decide(Action::Reply(self.letter.clone(), refusal), rule);
    }

    pub(super) fn notify(&mut self, topic: Topic, summary: impl Into<String>, rule: &'static str) {
        self.record(topic, topic.is_key(), summary.into(), None, rule);
    }

    pub(super) fn record(
        &mut self,
        topic: Topic,
        wakes: bool,
        summary: String,
        report: Option<Box<Committed>>,
        rule: &'static str,
    ) {
        self.cursor += 1;
        let WorkerState {
            revision, run_id, ..
        } = self.state;
        let notice = Notice {
            cursor: self.cursor,
            topic,
            wakes,
            revision,
            run_id,
            summary,
            report,
        };
        self.decide(Action::Notify(notice), rule);
    }
}
