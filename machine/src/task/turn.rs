//! What the chat log has said about one turn: its answer, or its errors.

use super::Step;
use crate::chat::{ChatLine, LoggedError};
use crate::screen::Causes;

/// A failed Task returns at most about this much of its steps' text, from the end.
const MOST_PARTIAL: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Turn {
    answer: String,
    partial: String,
    /// The next step is a fragment that a dropped stream left behind.
    retrying: bool,
    /// The answer so far ends in a fragment.
    cut_short: bool,
    /// A step has ended the turn, so further steps are the completion check.
    pub(super) checking: bool,
    /// A line was too long to read.
    pub(super) incomplete: bool,
    pub(super) model: Option<String>,
    pub(super) last_error: Option<LoggedError>,
    /// A refusal under the usage policy, which a later error must not hide.
    pub(super) refusal: Option<LoggedError>,
    pub(super) user_error: Option<String>,
}

impl Turn {
    pub(super) fn retry(&mut self) {
        self.retrying = true;
    }

    /// The answer is the last text up to the first step that ends the turn, then every later text.
    /// A fragment stays in front of its continuation.
    pub(super) fn step(&mut self, line: &ChatLine, main: bool) -> Step {
        let text = without_thinking(line.full_response.as_deref().unwrap_or_default());
        let fragment = std::mem::take(&mut self.retrying);
        if main {
            if !text.is_empty() {
                if !self.checking && !self.cut_short {
                    self.answer.clear();
                }
                append(&mut self.answer, &text);
                append(&mut self.partial, &text);
                self.partial.drain(
                    ..self.partial.ceil_char_boundary(self.partial.len().saturating_sub(MOST_PARTIAL)),
                );
            }
            self.cut_short = fragment && (self.cut_short || !text.is_empty());
            self.checking |= line.should_end_turn == Some(true);
            self.model = line.model.clone().or(self.model.take());
        }
        Step { main, text, tool_calls: line.tool_calls.clone(), tool_results: line.tool_results.clone() }
    }

    pub(super) fn error(&mut self, line: &ChatLine, causes: &Causes) {
        let Some(error) = &line.error else { return };
        if [&error.message]
            .into_iter()
            .chain(&error.response_body)
            .any(|text| causes.policy_refused.matches(text))
        {
            self.refusal = Some(error.clone());
        }
        self.last_error = Some(error.clone());
    }

    pub(super) fn answer(&self) -> &str {
        &self.answer
    }

    /// The text of all the main agent's steps so far.
    pub(super) fn partial(&self) -> &str {
        &self.partial
    }
}

fn append(paragraphs: &mut String, text: &str) {
    if !paragraphs.is_empty() {
        paragraphs.push_str("\n\n");
    }
    paragraphs.push_str(text);
}

/// A tag in backticks, or one that opens in mid-text and never closes, is being talked about.
fn without_thinking(mut rest: &str) -> String {
    const OPEN: &str = "<think>";

    let mut kept = String::new();
    while let Some((before, after)) = rest.split_once(OPEN) {
        kept.push_str(before);
        rest = match after.split_once("</think>") {
            Some((_, after)) if !kept.ends_with('`') => after,
            None if kept.trim().is_empty() => "",
            _ => {
                kept.push_str(OPEN);
                after
            }
        };
    }
    kept.push_str(rest);
    kept.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` goes on, `text.` ends the turn, and `~text` is a fragment.
    fn turn(steps: &[&str]) -> Turn {
        let mut turn = Turn::default();
        for step in steps {
            if step.starts_with('~') {
                turn.retry();
            }
            let full_response = Some(step.trim_matches(['~', '.']).to_owned());
            turn.step(
                &ChatLine {
                    full_response,
                    should_end_turn: Some(step.ends_with('.')),
                    ..ChatLine::default()
                },
                true,
            );
        }
        turn
    }

    #[test]
    fn the_answer_is_the_last_text_and_the_completion_check() {
        for (steps, answer) in [
            (&["a", "b."][..], "b"),
            (&["a", "b", " ."], "b"),
            (&["a", "b.", "c", "", "d."], "b\n\nc\n\nd"),
            (&["a", "~b", "c."], "b\n\nc"),
            (&["~a", "~", "~b", "c."], "a\n\nb\n\nc"),
            (&["~a", "b", "c."], "c"),
            (&["a", "~", "b."], "b"),
            (&["."], ""),
        ] {
            assert_eq!(turn(steps).answer(), answer, "{steps:?}");
        }
    }

    #[test]
    fn the_partial_answer_is_every_step_up_to_a_limit() {
        assert_eq!(turn(&["a", "", "b"]).partial(), "a\n\nb");
        let long = turn(&["first", &"é".repeat(512 * 1024), "x"]);
        assert_eq!((long.partial().len(), long.partial().ends_with("é\n\nx")), (1024 * 1024 - 1, true));
    }

    #[test]
    fn thinking_is_removed_and_talk_of_it_is_not() {
        for (text, kept) in [
            ("<think>a</think> b <think>c</think>d", "b d"),
            (" <think>never closed", ""),
            ("Use `<think>` and `</think>`", "Use `<think>` and `</think>`"),
            ("It prints <think> first", "It prints <think> first"),
        ] {
            assert_eq!(without_thinking(text), kept);
        }
    }
}
