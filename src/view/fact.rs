//! One thing that a result has to say, before it is laid out.

/// A labelled text, a labelled list, or a text that introduces a list.
#[derive(Clone)]
pub(super) struct Fact {
    pub(super) rank: Rank,
    pub(super) label: &'static str,
    pub(super) text: String,
    /// Each is other people's text, so a layout must keep it on one line.
    pub(super) items: Vec<String>,
    /// What the reader can do about it.
    pub(super) advice: Option<String>,
}

/// Where a fact goes, from the most urgent down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// Before all else, even before the answer.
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
            advice: None,
        }
    }

    /// The same fact with a list under its text. An empty list is no fact at all.
    pub(super) fn listing(self, items: &[impl ToString]) -> Option<Self> {
        let items: Vec<_> = items.iter().map(ToString::to_string).collect();
        (!items.is_empty()).then_some(Self { items, ..self })
    }
}
