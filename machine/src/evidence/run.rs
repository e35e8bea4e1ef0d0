//! One command of an agent's, and how it ended.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::command_line::CommandLine;
use crate::secrets::Secrets;
use crate::text;

/// The most that is kept of a command line, in bytes.
const LONGEST_COMMAND: usize = 8192;
/// The most characters of a command, and of an error, in a run's one line.
const LONGEST_SHOWN: usize = 140;

/// A command that an agent ran. With neither an exit code nor an error, its outcome is unknown.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The line that the shell was given.
    pub command: String,
    /// What it exited with.
    pub exit_code: Option<i32>,
    /// Why it has no exit code, such as a time-out.
    pub error: Option<String>,
    /// The end of what it printed, if it failed.
    pub output: Option<String>,
    /// Whether it was started as a job that outlives its step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
}

impl Run {
    /// A command of which no more is known.
    pub fn unknown(command: String) -> Self {
        Self {
            command,
            ..Self::default()
        }
    }

    /// The same for a line as an agent wrote it, which may be long and hold secrets.
    pub fn of_line(line: String, secrets: &Secrets) -> Self {
        Self::unknown(text::excerpt(&secrets.remove_from(line), LONGEST_COMMAND))
    }

    /// Whether it is known to have ended badly, as even a search that finds nothing does.
    pub fn has_failed(&self) -> bool {
        self.error.is_some() || self.exit_code.is_some_and(|code| code != 0)
    }

    /// Whether it failed, and did more than look for something that is not there.
    pub fn is_alarming(&self) -> bool {
        self.has_failed() && !CommandLine::parse(&self.command).only_looks()
    }

    /// The same run, with each of its texts changed.
    pub fn map(self, mut change: impl FnMut(String) -> String) -> Self {
        Self {
            command: change(self.command),
            exit_code: self.exit_code,
            error: self.error.map(&mut change),
            output: self.output.map(change),
            background: self.background,
        }
    }

    /// How it ended, unless it passed. So a line with no mark is a success, and no other is.
    pub fn mark(&self) -> Option<String> {
        Some(match (self.exit_code, &self.error) {
            (_, Some(error)) => format!("FAILED: {}", text::one_line(error, LONGEST_SHOWN)),
            (Some(0), None) => return None,
            (Some(code), None) if self.is_alarming() => format!("FAILED with exit code {code}"),
            (Some(code), None) => format!("exit code {code}"),
            (None, None) if self.background => "started in the background".to_owned(),
            (None, None) => "outcome unknown".to_owned(),
        })
    }

    /// How one that has ended did so.
    pub fn sentence(&self) -> String {
        let command = text::one_line(&self.command, 2 * LONGEST_SHOWN);
        match (&self.error, self.exit_code) {
            (Some(error), _) => {
                format!("`{command}` did not pass. {}.", error.trim_end_matches('.'))
            }
            (None, Some(0)) => format!("`{command}` passed."),
            (None, Some(code)) => format!("`{command}` exited with code {code}."),
            (None, None) => format!("The outcome of `{command}` is unknown."),
        }
    }

    /// The command, cut to `limit` characters, and then its mark.
    pub fn line(&self, limit: usize) -> String {
        let command = text::one_line(&self.command, limit);
        match self.mark() {
            Some(mark) => format!("{command} [{mark}]"),
            None => command,
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(LONGEST_SHOWN))
    }
}

/// Reads a step's runs. Format 2 has only their command lines.
pub(crate) fn lines_or_runs<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<Run>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Line(String),
        Run(Run),
    }

    let run = |stored| match stored {
        Stored::Line(command) => Run::unknown(command),
        Stored::Run(run) => run,
    };
    Ok(Vec::deserialize(stored)?.into_iter().map(run).collect())
}
