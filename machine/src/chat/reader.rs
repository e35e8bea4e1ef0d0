//! What a chat-log line means.
//!
//! A line is known by its wording or by its fields, and the main agent by its id or by its having
//! our prompt. So one rewording loses nothing, and is noted for `doctor`.

use std::fmt;
use std::sync::Arc;

use super::line::ChatLine;
use super::wording::LogWording;
use crate::screen::{Level, Signatures};
use crate::text;

/// How many unknown lines are remembered.
const MOST_UNKNOWN: usize = 6;

/// What a line says about the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Sending,
    StepStarted { has_our_prompt: bool },
    StepEnded { main: bool },
    Retrying,
    TurnEnded(Output),
    Error,
    Nothing,
}

/// What a turn's last line says came of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Message,
    Error,
    Unknown,
}

/// A way in which the chat log differs from the signatures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    /// Another sign showed what this text means. The entry under `[log]` lacks it.
    Reworded {
        /// The entry's name.
        entry: &'static str,
        /// The `msg` or value that the entry doesn't match.
        found: String,
    },
    /// A step's line has no such field, which only a release can repair.
    Lacks(&'static str),
    /// A command's result is in a shape that is not known, which only a release can repair.
    UnreadResult,
}

/// Reads the lines of one turn, in order.
#[derive(Debug)]
pub struct Reader {
    signatures: Arc<Signatures>,
    /// What was pasted. For a person's turn, it is the first prompt that is logged.
    prompt: Option<String>,
    /// How many agents with that prompt are in their first step. A subagent may be handed it too.
    first_steps: u32,
    main_agent: Option<String>,
    drift: Vec<Drift>,
    unknown: Vec<String>,
}

impl Reader {
    /// A reader for the turn that `prompt` starts.
    pub fn new(signatures: Arc<Signatures>, prompt: Option<&str>) -> Self {
        let prompt = prompt.map(|prompt| prompt.trim_end().to_owned());
        Self {
            signatures,
            prompt,
            first_steps: 0,
            main_agent: None,
            drift: Vec::new(),
            unknown: Vec::new(),
        }
    }

    /// Reads lines only for what they show of freebuff's wording.
    pub fn survey<'a>(mut self, lines: impl IntoIterator<Item = &'a ChatLine>) -> Self {
        for line in lines {
            self.read(line);
        }
        self
    }

    /// How the lines so far differ from the signatures, once for each entry.
    pub fn drift(&self) -> &[Drift] {
        &self.drift
    }

    /// The latest lines that meant nothing, since the last one that was about a step.
    pub fn unknown(&self) -> &[String] {
        &self.unknown
    }

    pub(crate) fn read(&mut self, line: &ChatLine) -> Meaning {
        let signatures = Arc::clone(&self.signatures);
        let wording = &signatures.log;
        let Some((kind, is_reworded)) = Kind::of(line, wording) else {
            if !self.unknown.contains(&line.msg) {
                self.unknown
                    .drain(..self.unknown.len().saturating_sub(MOST_UNKNOWN - 1));
                self.unknown.push(line.msg.clone());
            }
            return Meaning::Nothing;
        };
        if is_reworded {
            self.reworded(kind.entry(), &line.msg);
        }
        if matches!(kind, Kind::Sending | Kind::StepStarted | Kind::StepEnded) {
            self.unknown.clear();
        }

        match kind {
            Kind::Sending => Meaning::Sending,
            Kind::StepStarted => {
                self.prompt = self
                    .prompt
                    .take()
                    .or_else(|| Some(line.prompt.as_ref()?.trim_end().to_owned()));
                let has_our_prompt = self.has_our_prompt(line);
                self.first_steps += u32::from(has_our_prompt);
                Meaning::StepStarted { has_our_prompt }
            }
            Kind::StepEnded => {
                let fields = [
                    ("fullResponse", line.full_response.is_none()),
                    ("shouldEndTurn", line.should_end_turn.is_none()),
                ];
                for (field, _) in fields.into_iter().filter(|&(_, is_missing)| is_missing) {
                    self.note(Drift::Lacks(field));
                }
                if line.has_unread_result {
                    self.note(Drift::UnreadResult);
                }
                Meaning::StepEnded {
                    main: self.is_main(line, wording),
                }
            }
            Kind::Retrying => Meaning::Retrying,
            Kind::TurnEnded => Meaning::TurnEnded(match &line.output_type {
                Some(output) if wording.failed.matches(output) => Output::Error,
                Some(output) if wording.answered.matches(output) => Output::Message,
                Some(output) => {
                    self.reworded("answered or failed", output);
                    Output::Unknown
                }
                None => Output::Unknown,
            }),
            Kind::RunFailed => Meaning::TurnEnded(Output::Error),
            Kind::Error => Meaning::Error,
        }
    }

    fn has_our_prompt(&self, line: &ChatLine) -> bool {
        let both = line.prompt.as_ref().zip(self.prompt.as_ref());
        both.is_some_and(|(logged, ours)| logged.trim_end().ends_with(ours))
    }

    fn is_main(&mut self, line: &ChatLine, wording: &LogWording) -> bool {
        let Some(id) = &line.agent_id else {
            self.note(Drift::Lacks("agentId"));
            return false;
        };
        let has_our_prompt = self.has_our_prompt(line);
        self.first_steps = self.first_steps.saturating_sub(has_our_prompt.into());
        if wording.main_agent.matches(id) {
            self.main_agent = Some(id.clone());
        } else if has_our_prompt && self.first_steps == 0 && self.main_agent.is_none() {
            self.reworded("main_agent", id);
            self.main_agent = Some(id.clone());
        }
        self.main_agent.as_ref() == Some(id)
    }

    fn reworded(&mut self, entry: &'static str, found: &str) {
        if !self
            .drift
            .iter()
            .any(|drift| matches!(drift, Drift::Reworded { entry: noted, .. } if *noted == entry))
        {
            self.drift.push(Drift::Reworded {
                entry,
                found: found.to_owned(),
            });
        }
    }

    fn note(&mut self, drift: Drift) {
        if !self.drift.contains(&drift) {
            self.drift.push(drift);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Sending,
    StepStarted,
    StepEnded,
    Retrying,
    TurnEnded,
    RunFailed,
    Error,
}

impl Kind {
    /// The line's kind, and whether only its fields show that.
    fn of(line: &ChatLine, wording: &LogWording) -> Option<(Self, bool)> {
        let by_wording = [
            (Self::Sending, wording.sending.matches(&line.msg)),
            (Self::StepStarted, wording.step_started.matches(&line.msg)),
            (Self::StepEnded, wording.step_ended.matches(&line.msg)),
            (Self::Retrying, wording.retrying.matches(&line.msg)),
            (Self::TurnEnded, wording.turn_ended.matches(&line.msg)),
            (Self::RunFailed, wording.run_failed.matches(&line.msg)),
            (Self::Error, wording.error_level.matches(&line.level)),
            (
                Self::Error,
                line.error
                    .as_ref()
                    .is_some_and(|error| error.status_code.is_some()),
            ),
        ];
        let by_fields = [
            (Self::Sending, line.previous_message_count.is_some()),
            (
                Self::StepEnded,
                line.should_end_turn.is_some() && line.agent_id.is_some(),
            ),
            (Self::TurnEnded, line.output_type.is_some()),
            (
                Self::StepStarted,
                line.prompt.is_some() && line.model.is_some() && line.agent_id.is_none(),
            ),
        ];
        let first = |signs: &[(Self, bool)]| {
            signs
                .iter()
                .find(|(_, holds)| *holds)
                .map(|&(kind, _)| kind)
        };
        first(&by_wording)
            .map(|kind| (kind, false))
            .or_else(|| Some((first(&by_fields)?, true)))
    }

    fn entry(self) -> &'static str {
        match self {
            Self::Sending => "sending",
            Self::StepStarted => "step_started",
            Self::StepEnded => "step_ended",
            Self::Retrying => "retrying",
            Self::TurnEnded => "turn_ended",
            Self::RunFailed => "run_failed",
            Self::Error => "error_level",
        }
    }
}

impl ChatLine {
    /// Whether the line shows that a prompt was sent.
    pub fn begins_turn(&self, signatures: &Signatures) -> bool {
        matches!(Kind::of(self, &signatures.log), Some((Kind::Sending, _)))
    }
}

impl Drift {
    /// Whether Tasks still get their answers.
    pub fn level(&self) -> Level {
        match self {
            Self::Reworded { .. } | Self::UnreadResult => Level::Degraded,
            Self::Lacks(_) => Level::Fail,
        }
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reworded { entry, found } => {
                write!(
                    f,
                    "\"{}\" belongs in {entry} under [log]",
                    text::one_line(found, 80)
                )
            }
            Self::Lacks(field) => write!(
                f,
                "a step's line has no {field}, which needs a newer pi-freebuff"
            ),
            Self::UnreadResult => write!(
                f,
                "a command's result has no exitCode or no stdout. Results can't say how such a \
                 command ended, which needs a newer pi-freebuff"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_unknown_lines_are_remembered() {
        // Half of the fields of a step's end make no step.
        let line = |msg: u8| ChatLine {
            msg: msg.to_string(),
            agent_id: Some("sub".into()),
            ..ChatLine::default()
        };
        let reader =
            Reader::new(Arc::default(), None).survey(&[1, 2, 3, 4, 5, 6, 7, 7, 8].map(line));
        assert_eq!(reader.unknown(), ["3", "4", "5", "6", "7", "8"]);
    }
}
