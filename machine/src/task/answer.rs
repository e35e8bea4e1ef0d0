//! Which of the main agent's texts are its answer.
//!
//! The answer is the last text up to the step that starts it, and every later text. Three kinds of
//! step start it:
//!
//! - One that ends the turn. What follows is freebuff's completion check.
//! - One with text and no tool that does anything. A reminder has kept its turn open.
//! - One with text and only its to-dos, unless a tool that does work follows.

use std::sync::Arc;

/// What a step did besides writing its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StepKind {
    EndedTurn,
    Worked,
    UpdatedTodos,
    OnlySpoke,
    /// Its stream was dropped, so its text goes on in the next step.
    Fragment,
}

#[derive(Debug, Default)]
pub(super) struct Answer {
    text: Arc<String>,
    /// Where the last text begins, with the fragments in front of it.
    last: usize,
    started: Started,
    /// The text ends in a fragment.
    cut_short: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Started {
    #[default]
    No,
    UnlessWorkFollows,
    Yes,
}

impl Answer {
    pub(super) fn add(&mut self, text: &str, kind: StepKind) {
        let has_text = !text.is_empty();
        if has_text {
            if !self.cut_short {
                self.last = self.text.len();
            }
            append(Arc::make_mut(&mut self.text), text);
        }
        self.cut_short = kind == StepKind::Fragment && (self.cut_short || has_text);

        if kind == StepKind::Worked && self.started == Started::UnlessWorkFollows {
            self.started = Started::No;
        }
        if self.started == Started::No {
            self.text = self.text[std::mem::take(&mut self.last)..]
                .trim_start()
                .to_owned()
                .into();
        }
        self.started = match (self.started, kind) {
            (_, StepKind::EndedTurn) => Started::Yes,
            (_, StepKind::OnlySpoke) if has_text => Started::Yes,
            (Started::No, StepKind::UpdatedTodos) if has_text => Started::UnlessWorkFollows,
            (started, _) => started,
        };
    }

    pub(super) fn text(&self) -> &Arc<String> {
        &self.text
    }
}

pub(super) fn append(paragraphs: &mut String, text: &str) {
    if !paragraphs.is_empty() {
        paragraphs.push_str("\n\n");
    }
    paragraphs.push_str(text);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After its text, a step has `.` if it ends the turn, `!` for work, `#` for to-dos or `~` if
    /// it is cut.
    fn answer(steps: &str) -> String {
        let mut answer = Answer::default();
        for step in steps.split(' ') {
            let kind = match step.chars().last() {
                Some('.') => StepKind::EndedTurn,
                Some('!') => StepKind::Worked,
                Some('#') => StepKind::UpdatedTodos,
                Some('~') => StepKind::Fragment,
                _ => StepKind::OnlySpoke,
            };
            answer.add(step.trim_end_matches(['.', '!', '#', '~']), kind);
        }
        answer.text().replace("\n\n", " ")
    }

    #[test]
    fn it_is_the_last_text_up_to_its_start_and_every_later_one() {
        for (steps, expected) in [
            ("a! b.", "b"),
            ("a! b! .", "b"),
            ("a! b. c! ! d.", "b c d"),
            (".", ""),
            ("a! b~ c.", "b c"),
            ("a~ ~ b~ c.", "a b c"),
            ("a~ b! c.", "c"),
            ("a! ~ b.", "b"),
            ("a! b c! d.", "b c d"),
            ("a!  b.", "b"),
            ("a! b# c# d.", "b c d"),
            ("a# b! c.", "c"),
            ("a# b# ! .", "b"),
            ("a# ! b# c.", "b c"),
            ("a! # b.", "b"),
            ("a# b. c! d.", "a b c d"),
        ] {
            assert_eq!(answer(steps), expected, "{steps}");
        }
    }
}
