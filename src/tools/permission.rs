//! What a session may have others do: no more than it may do itself.

use machine::{Code, Refusal};
use serde::Deserialize;

/// The host's tools that run commands.
const SHELLS: [&str; 3] = ["bash", "powershell", "eval"];

/// What the host allows a session.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Permissions {
    is_planning: bool,
    active_tools: Vec<String>,
}

impl Permissions {
    /// Refuses `tool`, which changes files, unless the session may.
    pub(super) fn check_editing(&self, tool: &str) -> Result<(), Refusal> {
        // OMP gives a read-only session a `write` too, which only reaches other tools.
        let may_edit = self.has("edit") || self.has("write") && self.may_run_commands();
        if self.is_planning {
            Err(refuse(tool, "is in plan mode"))
        } else if !may_edit {
            Err(refuse(tool, "has no tool that edits files"))
        } else {
            Ok(())
        }
    }

    /// Refuses `tool`, which sets another agent to work, unless the session may edit and run
    /// commands.
    pub(super) fn check_delegating(&self, tool: &str) -> Result<(), Refusal> {
        self.check_editing(tool)?;
        self.check_running(tool)
    }

    /// The same for a Task. A read-only one edits nothing, and still runs commands.
    pub(super) fn check_task(&self, is_read_only: bool) -> Result<(), Refusal> {
        const TOOL: &str = "freebuff_run";

        if is_read_only {
            return self.check_running(TOOL);
        }
        self.check_delegating(TOOL).map_err(|mut refusal| {
            if self.may_run_commands() {
                refusal.message += " With readOnly, it can ask a question.";
            }
            refusal
        })
    }

    fn check_running(&self, tool: &str) -> Result<(), Refusal> {
        if self.may_run_commands() {
            Ok(())
        } else {
            Err(refuse(tool, "has no tool that runs commands"))
        }
    }

    fn may_run_commands(&self) -> bool {
        SHELLS.iter().any(|shell| self.has(shell))
    }

    fn has(&self, tool: &str) -> bool {
        self.active_tools.iter().any(|active| active == tool)
    }
}

fn refuse(tool: &str, why: &str) -> Refusal {
    Code::ReadOnly.because(format!(
        "This session {why}, and {tool} would get round that. Nothing was done."
    ))
}
