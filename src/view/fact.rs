//! One thing that a result has to say, before it is laid out.

/// A labelled text, a labelled list, or a text that introduces a list.
#[derive(Clone, Debug)]
pub(super) struct Fact {
    pub(super) rank: Rank,
    pub(super) label: &'static str,
    pub(super) text: String,
    /// Each is other people's text, so a layout must keep it on one line.
    pub(super) items: Vec<String>,
    /// What a command printed. A layout must set it apart, so that it can't pass for our words.
    pub(super) quote: String,
    /// What the reader can do about it.
    pub(super) advice: Option<String>,
}

/// Where a fact goes, from the most urgent down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// It speaks against the answer, so every front has it before that.
    Failure,
    /// It must not be missed. A model reads it before the answer, and a person after.
    Alarm,
    /// Where it is hard to miss.
    Warning,
    /// What came of the job.
    Outcome,
    /// What the agent has been doing. A full result leaves it out, since its steps say more.
    Activity,
    /// Where and when the job ran. A brief leaves it out.
    Background,
}

impl Fact {
    pub(super) fn new(rank: Rank, label: &'static str, text: impl ToString) -> Self {
        Self {
            rank,
            label,
            text: text.to_string(),
            items: Vec::new(),
            quote: String::new(),
            advice: None,
        }
    }

    pub(super) fn quoting(self, quote: String) -> Self {
        Self { quote, ..self }
    }

    /// The same fact with a list under its text. An empty list is no fact at all.
    pub(super) fn listing(self, items: &[impl ToString]) -> Option<Self> {
        let items: Vec<_> = items.iter().map(ToString::to_string).collect();
        (!items.is_empty()).then_some(Self { items, ..self })
    }
}
