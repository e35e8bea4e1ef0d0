//! The caller's own command, which is run once the agent has answered. A copy's setup is run alike.

use serde::{Deserialize, Serialize};

use super::Run;
use crate::{Code, Millis, Refusal, text};

/// The most characters of a check. An approval dialog shows no more of an argument.
const LONGEST: usize = 4000;

/// What is to be run, where, and for how long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckPlan {
    /// The line for the shell.
    pub command: String,
    /// From the root of the agent's files, with `/`. It is empty for the root itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// It is ended after this long.
    pub limit_ms: Millis,
}

/// What a host saw of a check, whose processes are all gone by now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckExit {
    /// There is none if it was ended, or never began.
    pub exit_code: Option<i32>,
    /// The end of what it printed, or else why it could not begin.
    pub output: String,
}

/// Why a machine has a check ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interruption {
    /// Its time was up.
    Limit,
    /// The caller stopped the job, or its process ended.
    Cancel,
}

/// How a check went.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// The line that the shell was given.
    pub command: String,
    /// Whether it exited with 0.
    pub passed: bool,
    /// What it exited with.
    pub exit_code: Option<i32>,
    /// Why it has no exit code.
    pub error: Option<String>,
    /// Whether that is because its time was up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// The end of what it printed.
    pub output: String,
}

impl CheckPlan {
    /// Refuses a command that a person could not read in full before approving it.
    pub fn new(command: &str, folder: String, limit_ms: Millis) -> Result<Self, Refusal> {
        let command = command.replace("\r\n", "\n");
        let flaw = if command.chars().count() > LONGEST {
            format!("is over the limit of {LONGEST} characters. Put it in a script")
        } else if text::inert(&command) != command {
            "has a control character in it".to_owned()
        } else {
            return Ok(Self {
                command,
                folder,
                limit_ms,
            });
        };
        Err(Code::BadCheck.because(format!("The command {flaw}. Nothing was started.")))
    }

    /// An exit code counts even if it came as the check was being interrupted.
    pub fn judge(&self, exit: CheckExit, interruption: Option<Interruption>) -> Check {
        let error = match interruption {
            _ if exit.exit_code.is_some() => None,
            Some(Interruption::Limit) => Some(format!(
                "It timed out after {}. The setting checkMs allows more.",
                self.limit_ms
            )),
            Some(Interruption::Cancel) => Some("It was cancelled before it could end.".to_owned()),
            None => Some("It could not be started.".to_owned()),
        };
        Check {
            command: self.command.clone(),
            passed: exit.exit_code == Some(0),
            exit_code: exit.exit_code,
            timed_out: error.is_some() && interruption == Some(Interruption::Limit),
            error,
            output: exit.output,
        }
    }
}

impl Check {
    /// The same, as if the agent had run it.
    pub fn as_run(&self) -> Run {
        Run {
            command: self.command.clone(),
            exit_code: self.exit_code,
            error: self.error.clone(),
            output: (!self.passed).then(|| self.output.clone()),
            background: false,
        }
    }

    /// Whether it failed in a way that the agent could mend, and was not just cancelled.
    pub fn has_failed_by_itself(&self) -> bool {
        !self.passed && (self.exit_code.is_some() || self.timed_out)
    }
}
