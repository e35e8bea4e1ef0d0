//! What the chat log has said about one turn.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::answer::{Answer, StepKind, append};
use super::events::Step;
use super::thinking::without_thinking;
use crate::chat::{ChatLine, LogWording, LoggedError, Question};

/// A failed Task returns at most about this much of its steps' text, from the end.
const MOST_PARTIAL: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Turn {
    answer: Answer,
    partial: String,
    /// The next step is a fragment that a dropped stream left behind.
    pub(super) retrying: bool,
    /// A step of the main agent has ended the turn.
    pub(super) has_ending_step: bool,
    pub(super) main_steps: u32,
    pub(super) subagent_steps: u32,
    /// A line was too long to read.
    pub(super) incomplete: bool,
    pub(super) model: Option<String>,
    /// The error that no step has followed.
    pub(super) error: Option<LoggedError>,
    /// The error and the questions in freebuff's save of the chat.
    pub(super) user_error: Option<String>,
    pub(super) questions: Vec<Question>,
    pub(super) refused_writes: BTreeSet<PathBuf>,
    pub(super) killed_jobs: Vec<String>,
}

impl Turn {
    pub(super) fn step(&mut self, line: &ChatLine, main: bool, wording: &LogWording) -> Step {
        let text = without_thinking(line.full_response.as_deref().unwrap_or_default());
        let is_fragment = std::mem::take(&mut self.retrying);
        if main {
            let kind = kind_of(line, is_fragment, wording);
            self.answer.add(&text, kind);
            self.keep_partial(&text);
            self.has_ending_step |= kind == StepKind::EndedTurn;
            self.model = line.model.clone().or(self.model.take());
            self.main_steps += 1;
            self.error = None;
        } else {
            self.subagent_steps += 1;
        }
        let of_file_tools = |calls: &[(String, String)]| {
            let edits = calls
                .iter()
                .filter(|(tool, _)| wording.file_tools.matches(tool));
            edits.map(|(_, path)| path.clone()).collect()
        };
        Step {
            main,
            text,
            tool_calls: line.tool_calls.clone(),
            tool_results: line.tool_results.clone(),
            runs: line.runs.clone(),
            paths: of_file_tools(&line.paths),
            missed: of_file_tools(&line.missed),
        }
    }

    /// What an agent or the server reported is not pushed aside by a later line about something
    /// else.
    pub(super) fn note_error(&mut self, line: &ChatLine) {
        let error = line.error.clone().unwrap_or_else(|| LoggedError {
            message: line.msg.clone(),
            ..LoggedError::default()
        });
        if self.error.is_none() || line.agent_id.is_some() || error.status_code.is_some() {
            self.error = Some(error);
        }
    }

    /// The answer, once a step has ended the turn. It may be empty.
    pub(super) fn answer(&self) -> Option<&Arc<String>> {
        self.has_ending_step.then(|| self.answer.text())
    }

    /// The text of all the main agent's steps so far.
    pub(super) fn partial(&self) -> &str {
        &self.partial
    }

    fn keep_partial(&mut self, text: &str) {
        if !text.is_empty() {
            // One byte more than can stay, so that a long step pushes out all that came before.
            append(
                &mut self.partial,
                &text[text.floor_char_boundary(text.len().saturating_sub(MOST_PARTIAL + 1))..],
            );
            let excess = self.partial.len().saturating_sub(MOST_PARTIAL);
            self.partial
                .drain(..self.partial.ceil_char_boundary(excess));
        }
    }
}

/// A step's text without its thinking, unless the step is a subagent's or works on. The text of one
/// that works on only becomes the answer if no later step has any.
pub(crate) fn answer_text(line: &ChatLine, wording: &LogWording) -> Option<String> {
    let is_main = wording.main_agent.matches(line.agent_id.as_deref()?);
    let is_answer = is_main && kind_of(line, false, wording) != StepKind::Worked;
    is_answer.then(|| without_thinking(line.full_response.as_deref().unwrap_or_default()))
}

fn kind_of(line: &ChatLine, is_fragment: bool, wording: &LogWording) -> StepKind {
    let mut tools = line
        .tool_calls
        .iter()
        .filter(|tool| !wording.closing_tools.matches(tool))
        .peekable();
    if line.should_end_turn == Some(true) {
        StepKind::EndedTurn
    } else if is_fragment {
        StepKind::Fragment
    } else if tools.peek().is_none() {
        StepKind::OnlySpoke
    } else if tools.all(|tool| wording.todo_tools.matches(tool)) {
        StepKind::UpdatedTodos
    } else {
        StepKind::Worked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_partial_answer_is_every_step_up_to_a_limit() {
        let partial = |texts: [&str; 3]| {
            let mut turn = Turn::default();
            for text in texts {
                turn.keep_partial(text);
            }
            turn.partial
        };
        assert_eq!(partial(["a", "", "b"]), "a\n\nb");
        let long = partial(["first", &"é".repeat(512 * 1024), "x"]);
        assert_eq!(
            (long.len(), long.ends_with("é\n\nx")),
            (1024 * 1024 - 1, true)
        );
    }
}
