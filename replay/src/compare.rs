//! Feeds a machine its recorded inputs, and compares what it decides with what was recorded.
//!
//! The recorded inputs were a reaction to the recorded decisions. They stay valid for the replay
//! only while it steers the same way. From the first key sent or withheld differently, any result
//! would be invented, so there is none.
//!
//! A stream that ran under other rules can't agree in every decision. `rerun.rs` compares those.

use std::mem;

use machine::{Action, Event, Millis, Stamped, Stimulus};
use store::Projected;

use crate::comparison::{Decided, Fork, agree};
use crate::rerun::rerun;
use crate::{Comparison, Divergence, Error, Recording};

/// Replays `recording`, after `amend` has had the chance to change its start.
pub fn compare<M: Projected>(
    mut recording: Recording,
    amend: impl FnOnce(&mut M::Start),
) -> Result<Comparison<M>, Error> {
    let (origin, mut start) = recording.start::<M>()?;
    let id = recording.id::<M>()?;
    amend(&mut start);
    let result = Comparison::<M>::at_start(&id, &origin, &start);
    if result.rules_changed {
        return rerun(recording, M::new(&start), result, |_, _| {});
    }

    let mut replay = Replay {
        machine: M::new(&start),
        result,
        recorded: Vec::new(),
        replayed: Vec::new(),
        screen_at_timer: None,
        stopped: false,
    };
    while let Some(event) = recording.next_event::<M>()? {
        M::apply(&mut replay.result.recorded, &event);
        for (at, stimulus) in event.stimuli() {
            replay.settle();
            replay.step(at, stimulus);
        }
        match event.value {
            Event::Decision(value) => replay.recorded.push(Stamped {
                at: event.at,
                value,
            }),
            _ if replay.stopped => {}
            _ => M::apply(&mut replay.result.replayed, &event),
        }
    }
    replay.settle();
    let reproduced = replay.result.divergence.is_none() && replay.result.inconclusive.is_none();
    Ok(Comparison {
        reproduced,
        ..replay.result
    })
}

struct Replay<M: Projected> {
    machine: M,
    result: Comparison<M>,
    /// What the recorded run decided in the latest step.
    recorded: Vec<Decided<M>>,
    /// What the replay decided in it.
    replayed: Vec<Decided<M>>,
    /// The screen before the latest input, if a timer decided something then.
    screen_at_timer: Option<String>,
    /// The replay has ended differently, or can't go on.
    stopped: bool,
}

impl<M: Projected> Replay<M> {
    fn step(&mut self, at: Millis, stimulus: Stimulus<'_, M::Input>) {
        if self.stopped {
            return;
        }
        // The timers fire first and alone, since the input may draw over the screen that they saw.
        self.replayed = self.machine.step(at, Stimulus::Tick);
        self.screen_at_timer = (!self.replayed.is_empty()).then(|| self.machine.screen());
        self.replayed.extend(self.machine.step(at, stimulus));
    }

    /// Compares the decisions of the latest step.
    fn settle(&mut self) {
        let recorded = mem::take(&mut self.recorded);
        let mut replayed = mem::take(&mut self.replayed);
        self.result.decisions += recorded.len();
        if self.stopped || recorded.is_empty() && replayed.is_empty() {
            return;
        }

        if self.result.divergence.is_none()
            && let Some(fork) = Fork::find(&recorded, &replayed, Stamped::repeats)
        {
            let screen = self.screen_at_timer.take();
            self.result.divergence = Some(Divergence {
                at: fork.at(),
                recorded: fork.recorded.cloned(),
                replayed: fork.replayed.cloned(),
                screen: screen.unwrap_or_else(|| self.machine.screen()),
            });
        }

        let recorded_steering = steering::<M>(&recorded);
        let replayed_steering = steering::<M>(&replayed);
        if let Some(fork) = Fork::find(&recorded_steering, &replayed_steering, agree) {
            self.stop(fork, &mut replayed);
        }
        for decision in replayed {
            let event = Stamped {
                at: decision.at,
                value: Event::Decision(decision.value),
            };
            M::apply(&mut self.result.replayed, &event);
        }
    }

    /// Ends the replay where it steers differently, and leaves in `replayed` what still holds.
    fn stop(&mut self, mut fork: Fork<'_, M::Action>, replayed: &mut Vec<Decided<M>>) {
        self.stopped = true;
        let at = fork.at();
        // What the replay would decide later than that is already invented.
        fork.replayed.take_if(|decision| decision.at > at);
        if fork
            .replayed
            .is_some_and(|made| made.value.action.concludes())
        {
            // Nothing that the recorded run did afterwards could have changed this ending.
            replayed.extend(self.machine.step(at, Stimulus::Input(&M::owner_died())));
        } else {
            self.result.inconclusive = Some(fork.inconclusive());
            replayed.retain(|decision| decision.at < at);
        }
    }
}

/// The decisions that shape the inputs after them.
fn steering<M: Projected>(decisions: &[Decided<M>]) -> Vec<Decided<M>> {
    let steering = decisions.iter().filter(|made| made.value.action.steers());
    steering.cloned().collect()
}
