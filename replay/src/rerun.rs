//! Runs today's rules on the inputs of a stream that had other rules.
//!
//! The recording plays the part of freebuff, which holds for as long as both runs send it the same
//! keys at about the same time. The part of the host is played here: a request gets the recorded
//! reply if the recorded run made it too, and otherwise an empty one.

use std::collections::VecDeque;
use std::mem::discriminant;

use machine::{Action, Event, Frame, Millis, Stamped, Stimulus};
use store::Projected;

use crate::comparison::{Decided, Fork, agree};
use crate::{Comparison, Error, Inconclusive, Recording};

/// How far apart both runs may send a key.
const LEEWAY: Millis = Millis::secs(1);

/// Feeds `machine` the rest of `recording`. `emit` gets each event of the stream that this makes,
/// and the machine after the step that the event belongs to.
pub(crate) fn rerun<M: Projected>(
    mut recording: Recording,
    machine: M,
    result: Comparison<M>,
    emit: impl FnMut(Stamped<Event<M>>, &M),
) -> Result<Comparison<M>, Error> {
    let mut rerun = Rerun {
        machine,
        result,
        emit,
        now: Millis(0),
        recorded: Run::new(),
        replayed: Run::new(),
    };
    while let Some(event) = recording.next_event::<M>()? {
        M::apply(&mut rerun.result.recorded, &event);
        for (at, stimulus) in event.stimuli() {
            rerun.play(at, stimulus);
        }
        if let Event::Decision(value) = event.value {
            rerun.result.decisions += 1;
            rerun.recorded.decided(&Stamped {
                at: event.at,
                value,
            });
        }
    }
    Ok(rerun.finish())
}

struct Rerun<M: Projected, E> {
    machine: M,
    result: Comparison<M>,
    emit: E,
    now: Millis,
    recorded: Run<M>,
    replayed: Run<M>,
}

/// What one of the two runs has outstanding.
struct Run<M: Projected> {
    /// The keys that the other run has not sent yet.
    keys: VecDeque<Decided<M>>,
    /// The empty reply to the request that it waits on.
    awaits: Option<M::Input>,
}

impl<M: Projected> Run<M> {
    fn new() -> Self {
        Self {
            keys: VecDeque::new(),
            awaits: None,
        }
    }

    fn decided(&mut self, decision: &Decided<M>) {
        let action = &decision.value.action;
        if let Some(reply) = M::reply_to(action) {
            self.awaits = Some(reply);
        } else if action.steers() {
            self.keys.push_back(decision.clone());
        }
    }

    fn is_answered_by(&self, input: &M::Input) -> bool {
        self.awaits
            .as_ref()
            .is_some_and(|reply| discriminant(reply) == discriminant(input))
    }
}

impl<M: Projected, E: FnMut(Stamped<Event<M>>, &M)> Rerun<M, E> {
    fn play(&mut self, at: Millis, stimulus: Stimulus<'_, M::Input>) {
        self.reply();
        self.match_keys(at);
        // A reply to the recorded run's request is passed on only if the replay has asked too.
        if let Stimulus::Input(input) = stimulus
            && self.recorded.is_answered_by(input)
        {
            self.recorded.awaits = None;
            if self.replayed.is_answered_by(input) {
                self.replayed.awaits = None;
                self.step(at, stimulus);
            }
        } else {
            self.step(at, stimulus);
        }
    }

    /// Replies to the requests that only today's rules make.
    fn reply(&mut self) {
        while let Some(reply) = self
            .replayed
            .awaits
            .take_if(|reply| !self.recorded.is_answered_by(reply))
        {
            self.step(self.now, Stimulus::Input(&reply));
        }
    }

    fn is_going(&self) -> bool {
        !self.machine.is_finished() && self.result.inconclusive.is_none()
    }

    fn step(&mut self, at: Millis, stimulus: Stimulus<'_, M::Input>) {
        if !self.is_going() {
            return;
        }
        self.now = at;
        let decisions = self.machine.step(at, stimulus);
        match stimulus {
            Stimulus::Tick if decisions.is_empty() => return,
            Stimulus::Tick => self.record(at, Event::Tick),
            Stimulus::Output(output) => {
                self.record(at, Event::Frames(vec![Frame(at, output.to_owned())]))
            }
            Stimulus::Input(input) => self.record(at, Event::Input(input.clone())),
        }
        for decision in decisions {
            self.replayed.decided(&decision);
            self.record(decision.at, Event::Decision(decision.value));
        }
    }

    fn record(&mut self, at: Millis, value: Event<M>) {
        let event = Stamped { at, value };
        M::apply(&mut self.result.replayed, &event);
        (self.emit)(event, &self.machine);
    }

    /// Pairs off the keys that both runs have sent, and gives up on one that is alone by `now`.
    fn match_keys(&mut self, now: Millis) {
        let is_overdue = |key: &Decided<M>| key.at + LEEWAY < now;
        while self.result.inconclusive.is_none() {
            let next = Fork {
                recorded: self.recorded.keys.front(),
                replayed: self.replayed.keys.front(),
            };
            match (next.recorded, next.replayed) {
                (Some(recorded), Some(replayed)) if agree(recorded, replayed) => {
                    self.recorded.keys.pop_front();
                    self.replayed.keys.pop_front();
                }
                (None, None) => return,
                // The replay has ended, and no later key of the recorded run could change that.
                (Some(_), None) if self.machine.is_finished() => return,
                (Some(key), None) | (None, Some(key)) if !is_overdue(key) => return,
                _ => self.result.inconclusive = Some(next.inconclusive()),
            }
        }
    }

    fn finish(mut self) -> Comparison<M> {
        let has_ended = M::has_ended(&self.result.recorded);
        self.reply();
        // Today's rules may wait a little longer for the details of an ending that they know.
        while let Some(due) = self.machine.next_timer()
            && has_ended
            && self.is_going()
            && self.machine.is_winding_up()
        {
            self.step(due, Stimulus::Tick);
            self.reply();
        }
        // No partner can come any more for a key that lacks one.
        self.match_keys(Millis(u64::MAX));
        if has_ended && self.is_going() {
            self.result.inconclusive = Some(Inconclusive::past_the_end(self.now));
        }

        let reproduced = self.result.inconclusive.is_none()
            && self.recorded.keys.is_empty()
            && M::same_ending(&self.result.recorded, &self.result.replayed);
        Comparison {
            reproduced,
            ..self.result
        }
    }
}
