//! Runs one of the system's own programs, such as its scheduler's.

use std::io;
use std::process::{Command, Stdio};

use crate::system::{Environment, platform};
use crate::trace::Cause;

/// Why a program of the system's did not do its part.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum ProgramError {
    #[error("{0} was not found")]
    NotFound(&'static str),
    #[error(transparent)]
    NotStarted(#[from] io::Error),
    #[error("{program} failed: {stderr}")]
    Failed {
        program: &'static str,
        stderr: String,
    },
}

impl Cause for ProgramError {
    fn kind(&self) -> String {
        match self {
            Self::NotFound(program) => format!("{program} not found"),
            Self::NotStarted(cause) => Cause::kind(cause),
            Self::Failed { program, .. } => format!("{program} failed"),
        }
    }
}

/// Runs `program` with no window, and returns what it printed.
pub(super) fn run(
    environment: &Environment,
    program: &'static str,
    args: &[&str],
) -> Result<String, ProgramError> {
    let path = environment
        .find(program)
        .ok_or(ProgramError::NotFound(program))?;
    let output = platform::hide_window(&mut Command::new(path))
        .args(args)
        .envs(environment.iter())
        .stdin(Stdio::null())
        .output()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        return Err(ProgramError::Failed { program, stderr });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
