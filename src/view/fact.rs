//! One thing that a result has to say, before it is laid out.

use machine::files::MOST_KEPT;
use machine::text::one_line;

/// More characters than a row of any window has.
const LONGEST_GIST: usize = 300;

/// A labelled text, a labelled list, or a text that introduces a list.
#[derive(Clone, Debug)]
pub(super) struct Fact {
    pub(super) rank: Rank,
    pub(super) label: &'static str,
    pub(super) text: String,
    /// Each is other people's text, so a layout must keep it on one line.
    pub(super) items: Vec<String>,
    /// How many items there are, since a long list has only its start.
    pub(super) total: usize,
    /// What a command printed. A layout must set it apart, so that it can't pass for our words.
    pub(super) quote: String,
    /// What the reader can do about it.
    pub(super) advice: Option<String>,
    /// The fact on one row, where its first row doesn't say enough.
    pub(super) gist: Option<String>,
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
            total: 0,
            quote: String::new(),
            advice: None,
            gist: None,
        }
    }

    /// A fact with a gist is among the first that a person sees, whatever its rank.
    pub(super) fn in_short(self, gist: String) -> Self {
        let gist = Some(gist);
        Self { gist, ..self }
    }

    /// Whether a folded card has it.
    pub(super) fn leads(&self) -> bool {
        self.rank <= Rank::Warning || self.gist.is_some()
    }

    pub(super) fn gist(&self) -> String {
        let whole = || one_line(&self.without_advice().to_string(), LONGEST_GIST);
        self.gist.clone().unwrap_or_else(whole)
    }

    pub(super) fn without_advice(&self) -> Self {
        Self {
            advice: None,
            ..self.clone()
        }
    }

    pub(super) fn advising(self, advice: String) -> Self {
        let advice = Some(advice);
        Self { advice, ..self }
    }

    pub(super) fn quoting(self, quote: String) -> Self {
        Self { quote, ..self }
    }

    /// The same fact with a list under its text. An empty list is no fact at all.
    pub(super) fn listing(self, items: &[impl ToString]) -> Option<Self> {
        (!items.is_empty()).then(|| Self {
            total: items.len(),
            items: items
                .iter()
                .take(MOST_KEPT)
                .map(ToString::to_string)
                .collect(),
            ..self
        })
    }
}

/// The start of a list on one row.
pub(super) fn in_a_row<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let first = Vec::from_iter(names.into_iter().take(LONGEST_GIST));
    one_line(&first.join(", "), LONGEST_GIST)
}
