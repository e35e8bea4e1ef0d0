//! What a Worker's host gets in its ticket, and the agent's command that follows from that.
//!
//! A window inherits the environment of tmux or Windows Terminal, and not the controller's, which
//! may hold keys. So that travels in the ticket too.

use std::collections::BTreeMap;
use std::path::PathBuf;

use machine::files::Snapshot;
use machine::worker::{Start, Window};
use portable_pty::CommandBuilder;
use serde::{Deserialize, Serialize};

use crate::files::copy::Relocation;
use crate::system::Environment;

/// The variable that tells an agent its role.
pub(crate) const ROLE_VAR: &str = "PI_TERMINAL_WORKER_ROLE";
/// The variable that tells it its id.
pub(crate) const ID_VAR: &str = "PI_TERMINAL_WORKER_ID";
/// These describe a terminal, so they are the window's and never the controller's.
const TERMINAL_VARS: [&str; 7] = [
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "WT_SESSION",
    "KITTY_WINDOW_ID",
];

/// All that a Worker's host needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) start: Start,
    /// The first snapshot of its Target, if it works in a copy.
    pub(crate) original: Option<Snapshot>,
    pub(crate) plugin_dir: PathBuf,
    /// The program and arguments that start an agent with this extension.
    pub(crate) agent: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
}

impl Assignment {
    pub(super) fn environment(&self) -> Environment {
        self.env.iter().collect()
    }

    /// The variables of the agent and of its check, which lead into its copy if it has one.
    pub(super) fn agents_environment(&self) -> Environment {
        match self.start.isolation() {
            Some((copy, target)) => Relocation::new(target, copy).environment(&self.environment()),
            None => self.environment(),
        }
    }

    /// The agent's command.
    pub(super) fn command(&self) -> CommandBuilder {
        let start = &self.start;
        let mut command = CommandBuilder::from_argv(self.agent.iter().map(Into::into).collect());
        let options = [
            ("--provider", &start.model.provider),
            ("--model", &start.model.model_id),
            ("--thinking", &start.model.thinking_level),
        ];
        for (option, value) in options {
            if let Some(value) = value {
                command.args([option, value]);
            }
        }

        command.env_clear();
        for (name, value) in self.agents_environment().iter() {
            command.env(name, value);
        }
        for name in TERMINAL_VARS {
            match std::env::var_os(name) {
                Some(value) if start.window != Window::None => command.env(name, value),
                _ if name == "TERM" => command.env(name, "xterm-256color"),
                _ => command.env_remove(name),
            }
        }
        command.cwd(start.agent_cwd());
        command.env("PWD", start.agent_cwd());
        command.env(ROLE_VAR, start.role.to_string());
        command.env(ID_VAR, start.id.as_str());
        command
    }
}
