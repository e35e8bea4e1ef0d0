//! Lays a result out as text: briefly for whoever waited for it, and in full for `show`.

use std::fmt;

use machine::files::list;
use machine::text::{excerpt, label, one_line};
use replay::StepSummary;

use super::advice::Reader;
use super::fact::{Fact, Rank};
use super::{FullResult, TaskResult};

/// The most bytes that `show` gives of a prompt or a command, of a step's text, and of an answer.
const LONGEST_FACT: usize = 1200;
const LONGEST_STEP: usize = 200;
const LONGEST_ANSWER: usize = 20_000;
/// The width of `show`'s labels.
const LABELS: usize = 9;

/// What a caller reads besides the answer.
pub(crate) struct Brief {
    /// What must come before the answer too.
    pub(crate) alarm: Option<String>,
    /// The headline, the facts and what to do next.
    pub(crate) body: String,
}

impl TaskResult {
    pub(crate) fn brief(&self, reader: Reader) -> Brief {
        let mut facts = self.facts(reader);
        facts.retain(|fact| fact.rank != Rank::Background);
        let (alarms, facts): (Vec<_>, Vec<_>) =
            facts.into_iter().partition(|fact| fact.rank == Rank::Alarm);

        let mut lines = vec![self.headline()];
        lines.extend(self.message.clone());
        lines.extend(facts.iter().map(Fact::to_string));
        lines.extend(self.advice(reader));
        let alarms = alarms.iter().map(Fact::to_string);
        Brief {
            alarm: alarms.reduce(|all, next| format!("{all}\n{next}")),
            body: lines.join("\n"),
        }
    }
}

impl fmt::Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(alarm) = &self.alarm {
            writeln!(f, "{alarm}")?;
        }
        f.write_str(&self.body)
    }
}

/// A fact as a brief has it, behind its label.
impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, text, .. } = self;
        let opening = match self.rank {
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
    /// Its list and its advice, under `opening`.
    fn under(&self, opening: &str) -> String {
        let mut text = match self.items.as_slice() {
            [] => opening.to_owned(),
            items => list(opening, items),
        };
        text.extend(self.advice.iter().map(|advice| format!("\n{advice}")));
        text
    }

    /// The same fact as `show` has it, beside its label.
    fn in_column(&self) -> String {
        if !self.text.is_empty() {
            return labelled(self.label, &self.under(&excerpt(&self.text, LONGEST_FACT)));
        }
        let lines: Vec<_> = self.items.iter().map(label).collect();
        labelled(self.label, &excerpt(&lines.join("\n"), LONGEST_FACT))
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
        let steps = self.steps.iter().zip(1..).map(step).collect();
        let answer = self.answer().map(|answer| answer_part(answer));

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
}

fn answer_part(answer: &str) -> String {
    let mut text = excerpt(answer, LONGEST_ANSWER);
    if answer.len() > LONGEST_ANSWER {
        text += "\n`pi-freebuff wait` prints all of it.";
    }
    labelled("Answer", &text)
}

fn describe(step: &StepSummary) -> String {
    let mut lines = Vec::new();
    if step.at.is_none() {
        lines.push("This step did not end.".to_owned());
    } else if !step.text.is_empty() {
        lines.push(one_line(&step.text, LONGEST_STEP));
    } else if !step.tools.is_empty() {
        let tools = one_line(&step.tools.join(", "), LONGEST_STEP);
        lines.push(format!("({tools})"));
    }
    let command = |command: &String| format!("$ {}", one_line(command, LONGEST_FACT));
    lines.extend(step.commands.iter().map(command));
    lines.extend(step.files.iter().map(|file| label(&file.caption)));
    lines.join("\n")
}

fn labelled(label: &str, value: &str) -> String {
    let indent = format!("\n{:LABELS$} ", "");
    format!("{label:<LABELS$} {}\n", value.replace('\n', &indent))
}
