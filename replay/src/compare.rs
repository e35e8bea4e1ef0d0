//! Feeds a machine its recorded inputs, and compares what it decides with what was recorded.
//!
//! The recorded inputs were a reaction to the recorded decisions. They stay valid for the replay
//! only while it steers the same way. From the first key sent or withheld differently, any result
//! would be invented, so there is none.

use machine::{Action, Decision, Event, Millis, Stamped, Stimulus};
use store::Projected;

use crate::{Error, Recording};

type Decided<M> = Stamped<Decision<<M as machine::Machine>::Action>>;

/// A recorded run and its replay.
pub struct Comparison<M: Projected> {
    /// What was recorded.
    pub recorded: M::View,
    /// What the replay came to, as far as it could go.
    pub replayed: M::View,
    /// How many decisions were recorded.
    pub decisions: usize,
    /// The first decision that differs.
    pub divergence: Option<Divergence<M>>,
    /// Why the replay has no end of its own.
    pub inconclusive: Option<Inconclusive>,
}

/// The first place where two runs decided differently.
pub struct Divergence<M: Projected> {
    /// When.
    pub at: Millis,
    /// What the recorded run decided, if anything.
    pub recorded: Option<Decided<M>>,
    /// What the replay decided, if anything.
    pub replayed: Option<Decided<M>>,
    /// The screen then.
    pub screen: String,
}

/// The moment from which the recording says nothing about the replay.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Inconclusive {
    /// When.
    #[serde(rename = "atMs")]
    pub at: Millis,
    /// What the replay would do then.
    pub reason: String,
}

/// Replays `recording`, after `amend` has had the chance to change its start.
pub fn compare<M: Projected>(
    mut recording: Recording,
    amend: impl FnOnce(&mut M::Start),
) -> Result<Comparison<M>, Error> {
    let (origin, mut start) = recording.start::<M>()?;
    let id = recording.id::<M>()?;
    let recorded = M::view(&id, &origin, &start);
    amend(&mut start);

    let replayed = M::view(&id, &origin, &start);
    let mut replay = Replay {
        machine: M::new(&start),
        result: Comparison { recorded, replayed, decisions: 0, divergence: None, inconclusive: None },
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
            Event::Decision(value) => replay.recorded.push(Stamped { at: event.at, value }),
            _ if replay.stopped => {}
            _ => M::apply(&mut replay.result.replayed, &event),
        }
    }
    replay.settle();
    Ok(replay.result)
}

struct Replay<M: Projected> {
    machine: M,
    result: Comparison<M>,
    /// What each run decided in the latest step.
    recorded: Vec<Decided<M>>,
    replayed: Vec<Decided<M>>,
    /// The screen before the latest input, if a timer decided something then.
    screen_at_timer: Option<String>,
    /// The replay has ended differently, or can't go on.
    stopped: bool,
}

impl<M: Projected> Replay<M> {
    fn step(&mut self, at: Millis, stimulus: Stimulus<'_, M::Input>) {
        if !self.stopped {
            self.replayed = self.machine.step(at, Stimulus::Tick);
            self.screen_at_timer = (!self.replayed.is_empty()).then(|| self.machine.terminal().text());
            self.replayed.extend(self.machine.step(at, stimulus));
        }
    }

    /// Compares the decisions of the latest step.
    fn settle(&mut self) {
        let (recorded, mut replayed) =
            (std::mem::take(&mut self.recorded), std::mem::take(&mut self.replayed));
        self.result.decisions += recorded.len();
        if self.stopped || recorded.is_empty() && replayed.is_empty() {
            return;
        }

        if self.result.divergence.is_none() {
            let same = |a: &Decided<M>, b: &Decided<M>| {
                a.at == b.at && a.value.rule == b.value.rule && agree::<M>(a, b)
            };
            self.result.divergence =
                first_difference(&recorded, &replayed, same).map(|(recorded, replayed)| Divergence {
                    at: earlier::<M>(recorded, replayed),
                    recorded: recorded.cloned(),
                    replayed: replayed.cloned(),
                    screen: self.screen_at_timer.take().unwrap_or_else(|| self.machine.terminal().text()),
                });
        }

        let steering = |decisions: &[Decided<M>]| {
            decisions.iter().filter(|it| it.value.action.steers()).cloned().collect()
        };
        let (theirs, ours): (Vec<_>, Vec<_>) = (steering(&recorded), steering(&replayed));
        if let Some((theirs, ours)) = first_difference(&theirs, &ours, agree::<M>) {
            self.stopped = true;
            let at = earlier::<M>(theirs, ours);
            match ours {
                // Nothing that the recorded run did afterwards could have changed this.
                Some(ours) if ours.value.action.concludes() && ours.at == at => {
                    replayed.extend(self.machine.step(at, Stimulus::Input(&M::owner_died())));
                }
                _ => {
                    self.result.inconclusive =
                        Some(Inconclusive { at, reason: reason::<M>(theirs, ours.filter(|it| it.at == at)) });
                    replayed.retain(|decision| decision.at < at);
                }
            }
        }
        for Stamped { at, value } in replayed {
            M::apply(&mut self.result.replayed, &Stamped { at, value: Event::Decision(value) });
        }
    }
}

fn agree<M: Projected>(a: &Decided<M>, b: &Decided<M>) -> bool {
    a.value.action.agrees_with(&b.value.action)
}

fn earlier<M: Projected>(a: Option<&Decided<M>>, b: Option<&Decided<M>>) -> Millis {
    a.into_iter().chain(b).map(|decision| decision.at).min().unwrap_or_default()
}

fn first_difference<'a, T>(
    a: &'a [T],
    b: &'a [T],
    same: impl Fn(&T, &T) -> bool,
) -> Option<(Option<&'a T>, Option<&'a T>)> {
    let agreed = a.iter().zip(b).take_while(|(a, b)| same(a, b)).count();
    (agreed < a.len().max(b.len())).then(|| (a.get(agreed), b.get(agreed)))
}

fn reason<M: Projected>(recorded: Option<&Decided<M>>, replayed: Option<&Decided<M>>) -> String {
    match (recorded.map(|it| &it.value.action), replayed.map(|it| &it.value)) {
        (_, Some(Decision { action, rule, .. })) => {
            format!("it would {action} ({rule}), which the recorded run didn't")
        }
        (Some(action), None) if !action.concludes() => {
            format!("it would not {action}, which the recorded run did")
        }
        _ => "it would wait past the end of the recording".to_owned(),
    }
}
