//! The chat log's part of the signatures.

use serde::{Deserialize, Serialize};

use crate::screen::Patterns;

/// The `msg` of the lines that mean something, and the values that their fields take.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LogWording {
    pub(super) sending: Patterns,
    pub(super) step_started: Patterns,
    pub(super) step_ended: Patterns,
    pub(super) retrying: Patterns,
    pub(super) turn_ended: Patterns,
    pub(super) run_failed: Patterns,
    pub(crate) main_agent: Patterns,
    pub(super) answered: Patterns,
    pub(super) failed: Patterns,
    pub(super) error_level: Patterns,
    /// The tool that keeps the model's list of to-dos.
    pub(crate) todo_tools: Patterns,
    /// The other tools that do no work.
    pub(crate) closing_tools: Patterns,
    /// The tools that write to the path that they are given.
    pub(crate) file_tools: Patterns,
    /// The tools that only look.
    pub(crate) reading_tools: Patterns,
    /// The tools whose work goes on after their step, with no sign of its end.
    #[serde(default)]
    pub(crate) lasting_tools: Patterns,
}
