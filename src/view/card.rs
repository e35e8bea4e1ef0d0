//! Lays a result out for the person in OMP. `extension/card.ts` draws it, in the host's colours and at
//! the window's width.
//!
//! A card is folded until the person expands it. Folded, it leads with what decides whether the work is
//! kept: the ending, the check, any lost work and the changed files. The start of the answer follows.

use machine::Verdict;
use machine::text::excerpt;
use serde::Serialize;

use super::advice::Reader;
use super::fact::{Fact, Rank};
use super::{Started, TaskResult};

/// How many rows a folded card has of a long text.
const FOLDED_ROWS: usize = 8;
/// The most bytes of an answer. The session's file keeps every card.
const LONGEST_ANSWER: usize = 40_000;

/// A result, as a person sees it in OMP.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
pub struct Card {
    heading: Option<Part>,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize)]
struct Part {
    text: String,
    form: Form,
    tone: Tone,
    fold: Fold,
}

/// What kind of text a part is.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Text,
    Markdown,
    Patch,
    /// A terminal's rows, which may be wider than the window.
    Screen,
}

/// The name of a colour in the host's theme.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tone {
    Text,
    Muted,
    Accent,
    Success,
    Warning,
    Error,
}

/// What a folded card has of a part.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Fold {
    /// This many of its first rows.
    Rows(usize),
    /// This one row in its place.
    Gist(String),
}

const HIDDEN: Fold = Fold::Rows(0);
const START: Fold = Fold::Rows(FOLDED_ROWS);

impl Tone {
    /// For a job that has ended well by its own account.
    pub(super) fn of_success(facts: &[Fact]) -> Self {
        match facts.iter().map(|fact| fact.rank).min() {
            Some(Rank::Failure) => Self::Error,
            Some(Rank::Alarm) => Self::Warning,
            _ => Self::Success,
        }
    }
}

impl Part {
    fn new(tone: Tone, text: impl ToString, fold: Fold) -> Self {
        Self {
            text: text.to_string(),
            form: Form::Text,
            tone,
            fold,
        }
    }
}

impl Card {
    /// One text, with no heading.
    pub(crate) fn of(form: Form, text: &str) -> Self {
        Self::default().with_body(form, text)
    }

    pub(super) fn headed(tone: Tone, heading: impl ToString) -> Self {
        Self {
            heading: Some(Part::new(tone, heading, START)),
            parts: Vec::new(),
        }
    }

    /// Adds a remark of ours.
    pub(crate) fn and(self, remark: &str) -> Self {
        self.with(Part::new(Tone::Muted, remark, START))
    }

    /// The same, for one that only an expanded card has.
    pub(super) fn and_further(self, remark: &str) -> Self {
        self.with(Part::new(Tone::Muted, remark, HIDDEN))
    }

    pub(super) fn with_body(self, form: Form, text: &str) -> Self {
        self.with(Part {
            form,
            ..Part::new(Tone::Text, text.trim_end(), START)
        })
    }

    /// Adds the facts that lead, then what `middle` adds, and then the rest.
    pub(super) fn with_facts(
        self,
        mut facts: Vec<Fact>,
        middle: impl FnOnce(Self) -> Self,
    ) -> Self {
        facts.retain(|fact| fact.rank != Rank::Background);
        facts.sort_by_key(|fact| fact.rank);
        let (leading, rest): (Vec<_>, Vec<_>) = facts.iter().partition(|fact| fact.leads());
        let card = middle(leading.into_iter().fold(self, Self::with_fact));
        rest.into_iter().fold(card, Self::with_fact)
    }

    fn with_fact(self, fact: &Fact) -> Self {
        let tone = match fact.rank {
            Rank::Failure | Rank::Alarm => Tone::Error,
            Rank::Warning => Tone::Warning,
            _ if fact.leads() => Tone::Text,
            _ => Tone::Muted,
        };
        let fold = match fact.leads() {
            true => Fold::Gist(fact.gist()),
            false => HIDDEN,
        };
        self.with(Part::new(tone, fact, fold))
    }

    fn with(mut self, part: Part) -> Self {
        if !part.text.is_empty() {
            self.parts.push(part);
        }
        self
    }
}

impl TaskResult {
    pub(crate) fn card(&self) -> Card {
        let reader = Reader::PersonInOmp;
        let title = Part::new(Tone::Muted, &self.title, Fold::Gist(self.title.clone()));
        let facts = self.facts(reader);
        let mut card = Card::headed(self.tone(&facts), self.headline()).with(title);
        if !self.is_over() {
            // The headline has the first part.
            let doing = self.doing()[1..].join(" · ");
            card = card.with(Part::new(Tone::Text, doing, Fold::Rows(1)));
        }
        let answer = self.answer.as_deref().map_or("", String::as_str);
        let card = card.with_facts(facts, |card| {
            card.with_body(Form::Text, self.ending_text().unwrap_or_default())
                .with_body(Form::Markdown, &excerpt(answer, LONGEST_ANSWER))
        });
        let advice = self.advice(reader).join("\n");
        match self.has_asked() {
            true => card.and(&advice),
            false => card.and_further(&advice),
        }
    }

    pub(super) fn tone(&self, facts: &[Fact]) -> Tone {
        match self.verdict {
            _ if !self.is_over() => Tone::Accent,
            _ if self.has_asked() => Tone::Warning,
            Some(Verdict::Cancelled) => Tone::Muted,
            _ if self.has_succeeded() => Tone::of_success(facts),
            _ => Tone::Error,
        }
    }
}

impl Started {
    pub(crate) fn card(&self) -> Card {
        Card::headed(Tone::Accent, self)
    }
}
