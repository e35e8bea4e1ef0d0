//! The calls of tools that a Worker's agent has finished, as steps for its files machine and as runs.

use machine::Millis;
use machine::evidence::{Run, kept_output};
use machine::file_call::FileCall;
use machine::files::{Reach, Step};
use machine::secrets::Secrets;
use machine::text::one_line;
use machine::worker::Input;
use serde::{Deserialize, Serialize};

use crate::jobs::AgentStep;

/// The tools of OMP and Pi that change no file, or only those that they name. Any other may.
const HARMLESS: [&str; 22] = [
    "read",
    "grep",
    "glob",
    "find",
    "ls",
    "ast_grep",
    "web_search",
    "ask",
    "todo",
    "think",
    "yield",
    "goal",
    "context_notes",
    "new_context",
    "recall",
    "retain",
    "reflect",
    "write",
    "edit",
    "ast_edit",
    "apply_patch",
    "notebook",
];
/// Nor do these. A lead spends most of its time in them, while its Workers edit.
const OWN_PREFIX: &str = "worker_";

/// One call. It has the text that it wrote, so it reaches the host by the spool and not by the log.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolCall {
    tool: String,
    /// Since the Unix epoch.
    began_at: Millis,
    /// When it ended, or else when the oldest call began that was still running then.
    next_began_at: Millis,
    command: Option<String>,
    /// Whether it has left a job running.
    is_background: bool,
    /// With absolute paths.
    files: Vec<FileCall>,
    /// How it ended, if its tool is a shell.
    ending: Option<ShellEnding>,
}

/// What OMP's and Pi's shell tools say of a command.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ShellEnding {
    is_error: bool,
    /// OMP gives none for a success.
    exit_code: Option<i32>,
    /// The end of what the model was told of a failure. Its last line says what went wrong.
    text: String,
}

impl ToolCall {
    /// What the Worker's own machine is told of it.
    pub(super) fn evidence(&self, secrets: &Secrets) -> Option<Input> {
        let Some((command, ending)) = self.command.as_ref().zip(self.ending.as_ref()) else {
            return (!self.files.is_empty()).then_some(Input::Edited);
        };
        let mut run = Run::of_line(command.clone(), secrets);
        run.background = self.is_background;
        run.exit_code = ending.exit_code;
        if ending.is_error {
            let output = kept_output(&ending.text, "", secrets);
            if run.exit_code.is_none_or(|code| code == 0) {
                run.error = Some(one_line(output.lines().last().unwrap_or("It failed."), 300));
            }
            run.output = Some(output);
        } else if !run.background {
            run.exit_code.get_or_insert(0);
        }
        Some(Input::Ran(run))
    }

    /// `now` is the time on the Worker's own clock.
    pub(super) fn into_step(self, now: Millis, secrets: &Secrets) -> AgentStep {
        let on_own_clock = |at: Millis| now - (store::now() - at);
        let reach = if self.is_background {
            Reach::Job
        } else if HARMLESS.contains(&self.tool.as_str()) || self.tool.starts_with(OWN_PREFIX) {
            Reach::Nothing
        } else {
            Reach::Step
        };
        let command = self.command.map(|line| secrets.remove_from(line));
        let step = Step {
            is_main: true,
            began: on_own_clock(self.began_at),
            next_began: on_own_clock(self.next_began_at),
            tool: Some(one_line(&self.tool, 100)),
            reach,
            commands: Vec::from_iter(command.map(|line| one_line(&line, 300))),
            ..Step::default()
        };
        AgentStep {
            step,
            calls: self.files,
        }
    }
}
