//! What comes of replaying a stream: how the recorded run and today's agree, and where they part.

use machine::{Action, Decision, Id, Machine, Millis, Origin, Stamped};
use store::Projected;

pub(crate) type Decided<M> = Stamped<Decision<<M as Machine>::Action>>;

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

/// The first place where two runs decided differently.
pub struct Divergence<M: Projected> {
    /// The time of the earlier of the two decisions.
    pub at: Millis,
    /// What the recorded run decided, if anything.
    pub recorded: Option<Decided<M>>,
    /// What the replay decided, if anything.
    pub replayed: Option<Decided<M>>,
    /// The text of the screen that the replay decided on.
    pub screen: String,
}

/// The moment from which the recording says nothing about the replay.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Inconclusive {
    /// Time since the stream's start.
    #[serde(rename = "atMs")]
    pub at: Millis,
    /// What the replay would do then.
    pub reason: String,
}

impl Inconclusive {
    /// The recorded run has ended, and the replay has not.
    pub(crate) fn past_the_end(at: Millis) -> Self {
        let reason = "it would wait past the end of the recording".to_owned();
        Self { at, reason }
    }
}

/// The decisions at which two runs part. One of the runs may have none there.
pub(crate) struct Fork<'a, A> {
    pub(crate) recorded: Option<&'a Stamped<Decision<A>>>,
    pub(crate) replayed: Option<&'a Stamped<Decision<A>>>,
}

impl<'a, A: Action> Fork<'a, A> {
    /// The first place at which two lists of decisions are not the `same`.
    pub(crate) fn find(
        recorded: &'a [Stamped<Decision<A>>],
        replayed: &'a [Stamped<Decision<A>>],
        same: impl Fn(&Stamped<Decision<A>>, &Stamped<Decision<A>>) -> bool,
    ) -> Option<Self> {
        let pairs = recorded.iter().zip(replayed);
        let agreed = pairs.take_while(|(a, b)| same(a, b)).count();
        (agreed < recorded.len().max(replayed.len())).then(|| Self {
            recorded: recorded.get(agreed),
            replayed: replayed.get(agreed),
        })
    }

    /// The time of the earlier decision.
    pub(crate) fn at(&self) -> Millis {
        let decisions = self.recorded.into_iter().chain(self.replayed);
        decisions.map(|made| made.at).min().unwrap_or_default()
    }

    /// Says what the replay would do here that the recording has no answer to.
    pub(crate) fn inconclusive(&self) -> Inconclusive {
        let at = self.at();
        let reason = match (self.recorded, self.replayed) {
            (_, Some(replayed)) => {
                let Decision { action, rule, .. } = &replayed.value;
                format!("it would {action} ({rule}), which the recorded run didn't")
            }
            (Some(recorded), None) if !recorded.value.action.concludes() => {
                let action = &recorded.value.action;
                format!("it would not {action}, which the recorded run did")
            }
            _ => return Inconclusive::past_the_end(at),
        };
        Inconclusive { at, reason }
    }
}

/// Whether two decisions have the same action, whatever their times and their rules.
pub(crate) fn agree<A: Action>(a: &Stamped<Decision<A>>, b: &Stamped<Decision<A>>) -> bool {
    a.value.action.agrees_with(&b.value.action)
}
