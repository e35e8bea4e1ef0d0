//! What a stream is made of, and the contract between a machine and whoever feeds it.

use std::borrow::Cow;
use std::fmt::{Debug, Display};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Millis, Process, Terminal, text};

/// A pure function from stamped inputs to decisions.
///
/// The caller builds one from its start event, then calls [`step`](Self::step) with times that
/// never go back. It sleeps until [`next_timer`](Self::next_timer) at the latest, and then steps
/// with [`Stimulus::Tick`]. Timers are stamped with their own deadlines however late the step
/// comes, so the same inputs always give the same decisions, and a tick that decided nothing can be
/// left out of the log.
pub trait Machine: Sized + 'static {
    /// What this machine's streams are called in the log.
    const KIND: &'static str;
    /// The version of its rules. It goes up whenever a released stream would be decided
    /// differently.
    const RULES: u32;

    /// All that is known before the first input.
    type Start: Clone + Debug + Serialize + DeserializeOwned;
    /// What the outside world does, apart from terminal output and the passing of time.
    type Input: Clone + Debug + Serialize + DeserializeOwned;
    /// What the machine decides.
    type Action: Action;

    /// The machine before its first input.
    fn new(start: &Self::Start) -> Self;

    /// The input which says that the stream's writer is dead. It finishes the machine.
    fn owner_died() -> Self::Input;

    /// What ends a dead writer's stream as it stands, when this machine has had its inputs and
    /// would not have made the `recorded` decisions.
    fn abandon(&self, recorded: &[Self::Action]) -> Vec<Self::Action>;

    /// How a host with nothing to report replies to `action`, if that asks for a reply.
    fn reply_to(_action: &Self::Action) -> Option<Self::Input> {
        None
    }

    /// Whether it knows how it ends, and only waits a little for the details.
    fn is_winding_up(&self) -> bool {
        false
    }

    /// When the next timer is due.
    fn next_timer(&self) -> Option<Millis>;

    /// Fires the timer that is due at `now`.
    fn on_timer(&mut self, now: Millis);

    /// Takes output from the terminal.
    fn on_output(&mut self, now: Millis, output: &str);

    /// Takes any other input.
    fn on_input(&mut self, now: Millis, input: &Self::Input);

    /// Where the handlers above leave their decisions.
    fn outbox(&mut self) -> &mut Outbox<Self::Action>;

    /// The text on its terminal, if it has one.
    fn screen(&self) -> String {
        String::new()
    }

    /// Whether the last decision has been made.
    fn is_finished(&self) -> bool;

    /// Fires every timer due by `now`, takes the stimulus, and returns what was decided.
    fn step(
        &mut self,
        now: Millis,
        stimulus: Stimulus<'_, Self::Input>,
    ) -> Vec<Stamped<Decision<Self::Action>>> {
        while let Some(due) = self.next_timer().filter(|&due| due <= now) {
            self.on_timer(due);
        }
        match stimulus {
            Stimulus::Tick => {}
            Stimulus::Output(output) => self.on_output(now, output),
            Stimulus::Input(input) => self.on_input(now, input),
        }
        self.outbox().take()
    }
}

/// A machine that reads a program's terminal.
pub trait HasTerminal: Machine {
    /// The terminal as the machine sees it.
    fn terminal(&self) -> &Terminal;
}

/// What replay needs to know of a machine's actions. `Display` gives one line for a timeline.
pub trait Action: Clone + Debug + Display + Serialize + DeserializeOwned {
    /// Whether both decide the same. Wording for people may differ, so that a release can improve
    /// a message without changing how old streams replay.
    fn agrees_with(&self, other: &Self) -> bool;

    /// Whether carrying it out shapes the inputs that follow. Once two runs differ in such an
    /// action, the recorded inputs say nothing about the other run.
    fn steers(&self) -> bool;

    /// Whether it fixes how the stream ends, whatever inputs follow.
    fn concludes(&self) -> bool;
}

/// One thing for a machine to react to.
#[derive(Debug)]
pub enum Stimulus<'a, I> {
    /// Time has passed.
    Tick,
    /// The terminal received text.
    Output(&'a str),
    /// Anything else happened.
    Input(&'a I),
}

// By hand, because a derive would ask the same of `I`.
impl<I> Copy for Stimulus<'_, I> {}

impl<I> Clone for Stimulus<'_, I> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A value and its moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamped<T> {
    /// Time since the stream's start.
    pub at: Millis,
    /// What happened then.
    pub value: T,
}

/// An action, and why it was chosen.
#[serde_with::apply(String => #[serde(default, skip_serializing_if = "String::is_empty")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision<A> {
    /// What to do, or what is now the case.
    pub action: A,
    /// The rule that chose it.
    pub rule: Cow<'static, str>,
    /// The chat-log line or screen text that set the rule off, cut to one short line.
    pub evidence: String,
}

impl<A: Action> Stamped<Decision<A>> {
    /// Whether both decide the same, at the same moment and by the same rule.
    pub fn repeats(&self, other: &Self) -> bool {
        (self.at, &self.value.rule) == (other.at, &other.value.rule)
            && self.value.action.agrees_with(&other.value.action)
    }
}

/// Decisions that the current step has made so far.
#[derive(Debug)]
pub struct Outbox<A>(Vec<Stamped<Decision<A>>>);

impl<A> Outbox<A> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn push(&mut self, at: Millis, action: A, rule: &'static str, evidence: &str) {
        let value = Decision {
            action,
            rule: rule.into(),
            evidence: text::one_line(evidence, 200),
        };
        self.0.push(Stamped { at, value });
    }

    pub(crate) fn take(&mut self) -> Vec<Stamped<Decision<A>>> {
        std::mem::take(&mut self.0)
    }

    /// Adds a decision of a machine that this one holds.
    pub(crate) fn pass_on<B>(&mut self, decision: Stamped<Decision<B>>, wrap: fn(B) -> A) {
        let Stamped { at, value } = decision;
        let value = Decision {
            action: wrap(value.action),
            rule: value.rule,
            evidence: value.evidence,
        };
        self.0.push(Stamped { at, value });
    }
}

/// One read from the terminal: its moment and its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame(pub Millis, pub String);

/// When, and by whom, a stream was started. No machine reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// Time since the Unix epoch.
    pub started_at: Millis,
    /// The version of pi-freebuff, which fixes that of its emulator.
    pub product_version: String,
    /// The format that it is stored in.
    pub format: u32,
    /// The [version of the rules](Machine::RULES) that ran it.
    pub rules: u32,
    /// The stream's one writer.
    pub owner: Process,
    /// Whether the stream is a redacted export's, in which all texts are masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

/// One entry in a machine's stream.
#[derive(Debug)]
pub enum Event<M: Machine> {
    /// The first entry.
    Start(Origin, M::Start),
    /// Consecutive frames, each with its own time.
    Frames(Vec<Frame>),
    /// A timer's wake-up.
    Tick,
    /// Any other input.
    Input(M::Input),
    /// What the machine made of the inputs before it.
    Decision(Decision<M::Action>),
}

impl<M: Machine> Stamped<Event<M>> {
    /// The inputs that this event holds, each with its time.
    pub fn stimuli(&self) -> impl Iterator<Item = (Millis, Stimulus<'_, M::Input>)> {
        let (frames, other) = match &self.value {
            Event::Frames(frames) => (frames.as_slice(), None),
            Event::Tick => (&[][..], Some(Stimulus::Tick)),
            Event::Input(input) => (&[][..], Some(Stimulus::Input(input))),
            Event::Start(..) | Event::Decision(_) => (&[][..], None),
        };
        let frames = frames
            .iter()
            .map(|Frame(at, output)| (*at, Stimulus::Output(output)));
        frames.chain(other.map(|stimulus| (self.at, stimulus)))
    }
}
