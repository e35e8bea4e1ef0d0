//! Lays a result out as text: briefly for whoever waited for it, and in full for `show`.

use std::fmt;
use std::ops::RangeInclusive;

use machine::files::list_start;
use machine::text::{excerpt, label, one_line};

use super::advice::Reader;
use super::evidence::{last_lines, missed_edit};
use super::fact::{Fact, Rank};
use super::{FullResult, TaskResult};
use crate::jobs::JobStep;

/// The most bytes that `show` gives of a prompt or a command, of a step's text, and of an answer.
const LONGEST_FACT: usize = 1200;
const LONGEST_STEP: usize = 200;
const LONGEST_ANSWER: usize = 20_000;
/// The width of `show`'s labels.
const LABELS: usize = 9;

/// What a caller reads besides the answer.
pub(crate) struct Brief {
    /// The check and the commands that failed. It comes before the answer.
    pub(crate) failures: Option<String>,
    /// What else must not be missed.
    pub(crate) alarm: Option<String>,
    /// The headline, the facts and what to do next.
    pub(crate) body: String,
}

/// A brief for a model, with our own words apart from those that freebuff has had a hand in.
pub(crate) struct Parted {
    /// How it ended, and our warnings.
    pub(crate) opening: String,
    /// What speaks against the answer, and so comes before it.
    pub(crate) urgent: String,
    /// All else that freebuff has said and done.
    pub(crate) rest: String,
    /// What to do next.
    pub(crate) advice: String,
}

impl TaskResult {
    pub(crate) fn parted(&self) -> Parted {
        let facts = self.facts(Reader::Model);
        let texts = |ranks: RangeInclusive<Rank>| {
            let ranked = facts.iter().filter(move |fact| ranks.contains(&fact.rank));
            ranked.map(|fact| fact.without_advice().to_string())
        };
        let mut opening = vec![self.headline()];
        opening.extend(self.message.clone().filter(|_| !self.has_asked()));
        opening.extend(texts(Rank::Warning..=Rank::Warning));
        let rest = (self.question.clone().into_iter()).chain(texts(Rank::Outcome..=Rank::Activity));
        let advice = facts.iter().filter_map(Fact::labelled_advice);
        Parted {
            opening: opening.join("\n"),
            urgent: lines(texts(Rank::Failure..=Rank::Alarm)),
            rest: lines(rest),
            advice: lines(advice.chain(self.advice(Reader::Model))),
        }
    }

    pub(crate) fn brief(&self, reader: Reader) -> Brief {
        let facts = self.facts(reader);
        let texts = |ranks: RangeInclusive<Rank>| {
            let ranked = facts.iter().filter(move |fact| ranks.contains(&fact.rank));
            ranked.map(Fact::to_string)
        };
        let joined = |rank| texts(rank..=rank).reduce(|all, next| format!("{all}\n{next}"));

        let mut lines = vec![self.headline()];
        lines.extend(self.ending_text().map(str::to_owned));
        lines.extend(texts(Rank::Warning..=Rank::Activity));
        lines.extend(self.advice(reader));
        Brief {
            failures: joined(Rank::Failure),
            alarm: joined(Rank::Alarm),
            body: lines.join("\n"),
        }
    }
}

impl fmt::Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for urgent in self.failures.iter().chain(&self.alarm) {
            writeln!(f, "{urgent}")?;
        }
        f.write_str(&self.body)
    }
}

/// A fact as a brief has it, behind its label.
impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, text, .. } = self;
        let opening = match self.rank {
            Rank::Failure => format!("{} FAILED. {text}", label.to_uppercase()),
            Rank::Alarm => format!("{}. {text}", label.to_uppercase()),
            _ if text.is_empty() => (*label).to_owned(),
            // The rows of a screen line up only if the first starts its own line.
            Rank::Activity if text.contains('\n') => format!("{label}:\n{text}"),
            _ => format!("{label}: {text}"),
        };
        f.write_str(&self.under(&opening))
    }
}

impl Fact {
    /// Its advice, for where that stands apart from it.
    pub(super) fn labelled_advice(&self) -> Option<String> {
        Some(format!("{}: {}", self.label, self.advice.as_ref()?))
    }

    /// Its list, its quote and its advice, under `opening`.
    fn under(&self, opening: &str) -> String {
        let mut text = match self.items.as_slice() {
            [] => opening.to_owned(),
            items => list_start(opening, items, self.total),
        };
        text += &quoted(&self.quote);
        text.extend(self.advice.iter().map(|advice| format!("\n{advice}")));
        text
    }

    /// The same fact as `show` has it, beside its label.
    fn in_column(&self) -> String {
        if !self.text.is_empty() {
            return labelled(self.label, &self.under(&excerpt(&self.text, LONGEST_FACT)));
        }
        let lines: Vec<_> = self.items.iter().map(label).collect();
        let mut text = lines.join("\n");
        if text.len() > LONGEST_FACT {
            text = format!("{}\n{} in all", excerpt(&text, LONGEST_FACT), self.total);
        }
        labelled(self.label, &text)
    }
}

impl FullResult {
    /// What `show` prints.
    pub(crate) fn text(&self, with_timeline: bool) -> String {
        let (urgent, facts) = self.facts();
        let mut head = labelled("Prompt", &excerpt(self.asked(), LONGEST_FACT));
        head += &labelled("State", &self.state());
        head.extend(self.cause().map(|cause| labelled("Cause", cause)));
        head.extend(urgent.iter().map(Fact::in_column));

        let step = |(step, number)| labelled(&format!("Step {number}"), &describe(step));
        // A Worker's are single calls of tools. Its main entries say more in less room.
        let steps = if self.is_workers() {
            &[]
        } else {
            &self.steps[..]
        };
        let steps = steps.iter().zip(1..).map(step).collect();
        let answer = self.answer().map(|answer| self.answer_part(answer));

        let mut about = labelled(self.id.noun(), self.id.as_str());
        about.extend(facts.iter().map(Fact::in_column));

        let entries = if with_timeline {
            &self.timeline
        } else {
            &self.main_entries
        };
        let entries = entries.iter().map(|entry| format!("{entry}\n")).collect();

        let mut parts = vec![head, steps, answer.unwrap_or_default(), about, entries];
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn answer_part(&self, answer: &str) -> String {
        let mut text = excerpt(answer, LONGEST_ANSWER);
        if self.is_workers() {
            return labelled("Report", &text);
        }
        if answer.len() > LONGEST_ANSWER {
            text += "\n`pi-freebuff wait` prints all of it.";
        }
        labelled("Answer", &text)
    }
}

fn lines(texts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(texts).join("\n")
}

fn describe(
    JobStep {
        summary: step,
        edits,
    }: &JobStep,
) -> String {
    let mut lines = Vec::new();
    if step.at.is_none() {
        lines.push("This step did not end.".to_owned());
    } else if !step.text.is_empty() {
        lines.push(one_line(&step.text, LONGEST_STEP));
    } else if !step.tools.is_empty() {
        let tools = one_line(&step.tools.join(", "), LONGEST_STEP);
        lines.push(format!("({tools})"));
    }
    for run in &step.runs {
        let output = last_lines(run.output.as_deref().unwrap_or_default());
        lines.push(format!("$ {}{}", run.line(LONGEST_FACT), quoted(&output)));
    }
    lines.extend(step.missed.iter().map(|path| missed_edit(path)));
    match edits {
        Some(edits) => {
            lines.extend(edits.files.iter().map(|file| label(&file.diff)));
            if edits.unlisted.files > 0 {
                lines.push(format!("and {} more", edits.unlisted.files));
            }
        }
        None => lines.extend(
            step.written
                .iter()
                .map(|path| format!("wrote {}", label(path))),
        ),
    }
    lines.join("\n")
}

/// Each line of a command's output, on a line of its own behind a bar.
fn quoted(output: &str) -> String {
    output.lines().map(|line| format!("\n  | {line}")).collect()
}

fn labelled(label: &str, value: &str) -> String {
    let indent = format!("\n{:LABELS$} ", "");
    format!("{label:<LABELS$} {}\n", value.replace('\n', &indent))
}
