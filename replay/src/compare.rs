//! Feeds a machine its recorded inputs, and compares what it decides with what was recorded.
//!
//! The recorded inputs were a reaction to the recorded decisions. They stay valid for the replay
//! only while it steers the same way. From the first key sent or withheld differently, any result
//! would be invented, so there is none.
//!
//! A stream that ran under other rules can't agree in every decision. `rerun.rs` compares those.

use machine::{Action, Decision, Event, Id, Millis, Origin, Stamped, Stimulus};
use store::Projected;

use crate::rerun::rerun;
use crate::{Error, Recording};

pub(crate) type Decided<M> = Stamped<Decision<<M as machine::Machine>::Action>>;

/// A recorded run and its replay.
pub struct Comparison<M: Projected> {
    /// What was recorded.
    pub recorded: M::View,
    /// What the replay came to, as far as it could go.
    pub replayed: M::View,
    /// Whether both runs agree: in every decision, or across rules in their keys and their ending.
    pub reproduced: bool,
    /// Whether the recorded run had other rules than today's.
    pub rules_changed: bool,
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

impl<M: Projected> Comparison<M> {
    pub(crate) fn at_start(id: &Id<M>, origin: &Origin, start: &M::Start) -> Self {
        Self {
            recorded: M::view(id, origin, start),
            replayed: M::view(id, origin, start),
            reproduced: false,
            rules_changed: origin.rules != M::RULES,
            decisions: 0,
            divergence: None,
            inconclusive: None,
        }
    }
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
            self.screen_at_timer =
                (!self.replayed.is_empty()).then(|| self.machine.terminal().text());
            self.replayed.extend(self.machine.step(at, stimulus));
        }
    }

    /// Compares the decisions of the latest step.
    fn settle(&mut self) {
        let (recorded, mut replayed) = (
            std::mem::take(&mut self.recorded),
            std::mem::take(&mut self.replayed),
        );
        self.result.decisions += recorded.len();
        if self.stopped || recorded.is_empty() && replayed.is_empty() {
            return;
        }

        if self.result.divergence.is_none() {
            self.result.divergence = first_difference(&recorded, &replayed, Stamped::repeats).map(
                |(recorded, replayed)| Divergence {
                    at: earlier::<M>(recorded, replayed),
                    recorded: recorded.cloned(),
                    replayed: replayed.cloned(),
                    screen: self
                        .screen_at_timer
                        .take()
                        .unwrap_or_else(|| self.machine.terminal().text()),
                },
            );
        }

        let steering = |decisions: &[Decided<M>]| {
            decisions
                .iter()
                .filter(|it| it.value.action.steers())
                .cloned()
                .collect()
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
                    self.result.inconclusive = Some(Inconclusive {
                        at,
                        reason: reason::<M>(theirs, ours.filter(|it| it.at == at)),
                    });
                    replayed.retain(|decision| decision.at < at);
                }
            }
        }
        for Stamped { at, value } in replayed {
            M::apply(
                &mut self.result.replayed,
                &Stamped {
                    at,
                    value: Event::Decision(value),
                },
            );
        }
    }
}

pub(crate) fn agree<M: Projected>(a: &Decided<M>, b: &Decided<M>) -> bool {
    a.value.action.agrees_with(&b.value.action)
}

pub(crate) fn earlier<M: Projected>(a: Option<&Decided<M>>, b: Option<&Decided<M>>) -> Millis {
    a.into_iter()
        .chain(b)
        .map(|decision| decision.at)
        .min()
        .unwrap_or_default()
}

fn first_difference<'a, T>(
    a: &'a [T],
    b: &'a [T],
    same: impl Fn(&T, &T) -> bool,
) -> Option<(Option<&'a T>, Option<&'a T>)> {
    let agreed = a.iter().zip(b).take_while(|(a, b)| same(a, b)).count();
    (agreed < a.len().max(b.len())).then(|| (a.get(agreed), b.get(agreed)))
}

pub(crate) fn reason<M: Projected>(
    recorded: Option<&Decided<M>>,
    replayed: Option<&Decided<M>>,
) -> String {
    match (
        recorded.map(|it| &it.value.action),
        replayed.map(|it| &it.value),
    ) {
        (_, Some(Decision { action, rule, .. })) => {
            format!("it would {action} ({rule}), which the recorded run didn't")
        }
        (Some(action), None) if !action.concludes() => {
            format!("it would not {action}, which the recorded run did")
        }
        _ => "it would wait past the end of the recording".to_owned(),
    }
}
