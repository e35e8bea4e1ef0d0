//! An error as every front gives it: a code for programs, and a message for whoever reads.

use std::fmt;

use serde::Serialize;

use crate::Error;

/// Why a call was not carried out. docs/results.md lists the codes.
#[derive(Serialize)]
pub(crate) struct Failure {
    code: String,
    message: String,
    /// Whether the caller, or the state of the machine, must change first. Otherwise something
    /// broke.
    #[serde(skip)]
    pub(crate) is_refusal: bool,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        use replay::Error as Replay;

        let refused = |code: &dyn ToString| (code.to_string(), true);
        let broken = |code: &str| (code.to_owned(), false);
        let (code, is_refusal) = match error {
            Error::Refused(refusal) => refused(&refusal.code),
            Error::BadFile { .. } | Error::Replay(Replay::Export { .. }) => refused(&"bad_file"),
            Error::NotReplayable(_)
            | Error::Replay(Replay::Pruned(_) | Replay::Unredactable(..)) => {
                refused(&"not_replayable")
            }
            Error::Log(_) | Error::Replay(Replay::Log(_)) => broken("log_failed"),
            _ => broken("failed"),
        };
        Self {
            code,
            message: error.to_string(),
            is_refusal,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}
