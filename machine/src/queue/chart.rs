//! The states of a waiter, and every way from one to the next.
//!
//! | State      | On                                             | Then       | Rule                 |
//! |------------|------------------------------------------------|------------|----------------------|
//! | any        | a free Lock, and nobody ahead                  | `claiming` | `queue.first`        |
//! |            | a free Lock, and only stopped Tasks ahead      | `claiming` | `queue.pass_stopped` |
//! |            | a free Lock, and other Tasks ahead             | `yielding` | `queue.yield`        |
//! |            | a holder that gets on                          | `behind`   | `queue.behind`       |
//! |            | a capture or `doctor`                          | `blocked`  | `holder.watching`    |
//! |            | an active Task whose process is stopped        | `blocked`  | `holder.stopped`     |
//! |            | another program's `lock.json`                  | `blocked`  | `holder.foreign`     |
//! |            | a holder with no sign of life for 5 s          | `blocked`  | `holder.silent`      |
//! | `yielding` | 3 s for each running Task ahead, and no change | `claiming` | `queue.pass_over`    |
//! | stuck      | `claimMs`: look again                          |            | `timer.claim`        |
//! |            | still stuck after that                         | `gave_up`  | `queue.lock_busy`    |
//!
//! A waiter starts in `claiming`, so one with nothing in its way needs no input at all. A Task is
//! stuck while it is `blocked`, or has missed a Lock that looked free. Whoever has no Task is stuck
//! from the start. Time for which the waiter's own process didn't run counts for nothing.

use super::events::{Action, Input};
use super::sight::Sight;
use crate::time::Timers;
use crate::{Code, Decision, Millis, Outbox, Refusal, Stamped};

/// How long each running Task ahead may leave the Lock free before it is passed over.
const GRACE: Millis = Millis::secs(3);

/// Who wants the Lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claimant {
    /// It has a place in the queue, and waits for other Tasks for as long as they take.
    Task,
    /// It comes after every Task, and all of its wait counts against its patience.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Claiming,
    Yielding,
    Behind,
    Blocked,
    GaveUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// The Tasks ahead have had their time to take the Lock.
    Grace,
    /// The waiter has been stuck for all of its patience.
    Patience,
}

/// The machine that waits for the Lock. It keeps time as a [`Machine`](crate::Machine) does.
#[derive(Debug)]
pub struct Waiter {
    claimant: Claimant,
    patience: Millis,
    state: State,
    /// The rule that led to the state.
    rule: &'static str,
    sight: Sight,
    /// Whether its patience has run out, so that it gives up unless the next look brings relief.
    is_overdue: bool,
    now: Millis,
    timers: Timers<Timer>,
    outbox: Outbox<Action>,
}

/// The state that a sight calls for, and the rule.
fn judge(sight: &Sight) -> (State, &'static str) {
    if sight.is_free() {
        return match (sight.ahead, running_ahead(sight)) {
            (0, _) => (State::Claiming, "queue.first"),
            (_, 0) => (State::Claiming, "queue.pass_stopped"),
            _ => (State::Yielding, "queue.yield"),
        };
    }
    match (&sight.holder, &sight.active) {
        (Some(holder), _) if holder.is_watching => (State::Blocked, "holder.watching"),
        (_, Some(active)) if active.is_stopped => (State::Blocked, "holder.stopped"),
        (Some(_), _) if !sight.is_leased => (State::Blocked, "holder.foreign"),
        _ if sight.is_silent || !sight.is_leased => (State::Blocked, "holder.silent"),
        _ => (State::Behind, "queue.behind"),
    }
}

fn running_ahead(sight: &Sight) -> u64 {
    sight.ahead.saturating_sub(sight.stopped_ahead) as u64
}

impl Waiter {
    /// A waiter that gives up once it has been stuck for `patience`.
    pub fn new(claimant: Claimant, patience: Millis) -> Self {
        let sight = Sight::default();
        let (state, rule) = judge(&sight);
        Self {
            claimant,
            patience,
            state,
            rule,
            sight,
            is_overdue: false,
            now: Millis(0),
            timers: Timers::new(),
            outbox: Outbox::new(),
        }
    }

    /// Whether the host is to try to take the Lock at each look.
    pub fn is_claiming(&self) -> bool {
        self.state == State::Claiming
    }

    /// When the next timer is due.
    pub fn next_timer(&self) -> Option<Millis> {
        self.timers.next()
    }

    /// Fires every timer due by `now`, takes the input if there is one, and returns what was
    /// decided.
    pub fn step(&mut self, now: Millis, input: Option<&Input>) -> Vec<Stamped<Decision<Action>>> {
        while let Some(due) = self.next_timer().filter(|&due| due <= now)
            && let Some(timer) = self.timers.pop()
        {
            self.now = due;
            self.on_timer(timer);
        }
        self.now = now;
        match input {
            _ if self.state == State::GaveUp => {}
            Some(Input::Saw(sight)) => self.on_sight(sight),
            Some(Input::Missed) => self.stuck(),
            None => {}
        }
        self.outbox.take()
    }

    /// The waiter's own process was not running for this long, so nothing could be seen to happen.
    pub(crate) fn skip(&mut self, pause: Millis) {
        self.timers.postpone_all(pause);
    }

    fn on_timer(&mut self, timer: Timer) {
        match timer {
            Timer::Grace => self.enter(State::Claiming, "queue.pass_over"),
            // The last sight may be half a second old, and of a state that lasted a moment.
            Timer::Patience => {
                self.is_overdue = true;
                self.outbox.push(self.now, Action::Look, "timer.claim", "");
            }
        }
    }

    fn on_sight(&mut self, sight: &Sight) {
        // A last look that shows nothing new must not start the grace again.
        if *sight != self.sight {
            self.follow(sight);
        }
        match (self.state, self.claimant) {
            // The try will show whether it is stuck.
            (State::Claiming | State::GaveUp, _) => {}
            (State::Blocked, _) | (_, Claimant::Other) => self.stuck(),
            (State::Yielding | State::Behind, Claimant::Task) => {
                self.timers.stop(Timer::Patience);
                self.is_overdue = false;
            }
        }
    }

    /// Goes to the state that a new sight calls for.
    fn follow(&mut self, sight: &Sight) {
        let has_moved = sight.place() != self.sight.place();
        self.sight = sight.clone();
        let (state, rule) = judge(sight);
        if has_moved || rule != self.rule {
            self.enter(state, rule);
        }
        if state == State::Yielding {
            let grace = Millis(GRACE.0.saturating_mul(running_ahead(sight)));
            self.timers.set(Timer::Grace, self.now + grace);
        } else {
            self.timers.stop(Timer::Grace);
        }
    }

    fn enter(&mut self, state: State, rule: &'static str) {
        self.state = state;
        self.rule = rule;
        if state == State::Claiming {
            self.outbox.push(self.now, Action::Claim, rule, "");
        } else {
            let place = self.sight.place().map(|place| place.to_string());
            let evidence = place.unwrap_or_default();
            self.outbox.push(self.now, Action::Wait, rule, &evidence);
        }
    }

    /// The patience runs on from one obstacle to the next, until the queue moves again.
    fn stuck(&mut self) {
        if self.is_overdue {
            let action = Action::GiveUp(self.lock_busy());
            self.outbox.push(self.now, action, "queue.lock_busy", "");
            self.state = State::GaveUp;
            self.timers.stop_all();
        } else if !self.timers.is_running(Timer::Patience) {
            self.timers.set(Timer::Patience, self.now + self.patience);
        }
    }

    fn lock_busy(&self) -> Refusal {
        let patience = self.patience;
        let Sight { active, holder, .. } = &self.sight;
        let is_watching = holder.as_ref().is_some_and(|holder| holder.is_watching);
        Code::LockBusy.because(match (active, holder) {
            (Some(active), _) if self.claimant == Claimant::Task && !is_watching => format!(
                "Task {} has not got on for {patience}: its process, pid {}, seems to be stopped. \
                 Continue or end that process, then try again.",
                active.id, active.pid
            ),
            (_, Some(holder)) => format!(
                "freebuff was still in use by {holder} after {patience}. Try again when it is free."
            ),
            _ => format!(
                "Other Tasks were still running after {patience}. Try again when they have ended."
            ),
        })
    }
}
