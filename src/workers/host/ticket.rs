//! How a controller hands a Worker to its host.
//!
//! A window inherits the environment of tmux or Windows Terminal, and not the controller's, which
//! may hold keys. So that travels in a file of the private plugin directory, deleted as it is read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs, io};

use anyhow::{Context, ensure};
use machine::worker::{Start, Window};
use portable_pty::CommandBuilder;
use serde::{Deserialize, Serialize};
use store::PluginDir;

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

/// A ticket this old was left by a controller that died, for a host that never came.
const EXPIRY: Duration = Duration::from_secs(120);

/// All that a host needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) start: Start,
    pub(crate) plugin_dir: PathBuf,
    /// The program and arguments that start an agent with this extension.
    pub(crate) agent: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
}

/// Where a ticket waits. As an argument it is in hex, which no shell or terminal takes apart.
#[derive(Clone)]
pub(crate) struct TicketPath(String);

impl Ticket {
    /// Leaves it for the host, and deletes those that have expired.
    pub(crate) fn issue(&self) -> store::Result<TicketPath> {
        let dir = self.plugin_dir().tickets();
        let path = dir.join(self.start.id.as_str());
        let write = || {
            store::create_private_dir(&dir)?;
            for old in fs::read_dir(&dir)?.flatten() {
                let written = old.metadata().and_then(|it| it.modified());
                if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > EXPIRY)) {
                    let _ = fs::remove_file(old.path());
                }
            }
            fs::write(&path, serde_json::to_vec(self)?)
        };
        write().map_err(|error| store::Error::io(&path, error))?;
        Ok(TicketPath(path.to_string_lossy().into_owned()))
    }

    pub(super) fn plugin_dir(&self) -> PluginDir {
        PluginDir(self.plugin_dir.clone())
    }

    pub(super) fn environment(&self) -> Environment {
        self.env.iter().collect()
    }

    /// The agent's command.
    pub(super) fn command(&self) -> anyhow::Result<CommandBuilder> {
        let (
            Start {
                id,
                role,
                model,
                window,
                ..
            },
            cwd,
        ) = (&self.start, &self.start.agent_cwd());
        // The PTY library would silently use the home directory instead.
        ensure!(cwd.is_dir(), "{} no longer exists", cwd.display());

        let mut command = CommandBuilder::from_argv(self.agent.iter().map(Into::into).collect());
        let options = [
            ("--provider", &model.provider),
            ("--model", &model.model_id),
            ("--thinking", &model.thinking_level),
        ];
        for (option, value) in options {
            if let Some(value) = value {
                command.args([option, value]);
            }
        }
        command.cwd(cwd);
        command.env_clear();
        for (name, value) in &self.env {
            command.env(name, value);
        }
        for name in TERMINAL_VARS {
            match std::env::var_os(name).filter(|_| *window != Window::None) {
                Some(value) => command.env(name, value),
                None if name == "TERM" => command.env(name, "xterm-256color"),
                None => command.env_remove(name),
            }
        }
        command.env("PWD", cwd);
        command.env(ROLE_VAR, role.to_string());
        command.env(ID_VAR, id.as_str());
        Ok(command)
    }
}

impl TicketPath {
    /// Reads the ticket and deletes it.
    pub(super) fn redeem(&self) -> anyhow::Result<Ticket> {
        let read = || -> io::Result<Ticket> {
            let ticket = serde_json::from_slice(&fs::read(&self.0)?)?;
            fs::remove_file(&self.0)?;
            Ok(ticket)
        };
        read().with_context(|| {
            format!(
                "{} is not a Worker's ticket. Only worker_start starts a Worker",
                self.0
            )
        })
    }

    /// Deletes the ticket, and says whether that was before a host could. If so, none ever will.
    pub(crate) fn withdraw(&self) -> bool {
        fs::remove_file(&self.0).is_ok()
    }
}

impl fmt::Display for TicketPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}

impl FromStr for TicketPath {
    type Err = anyhow::Error;

    fn from_str(argument: &str) -> anyhow::Result<Self> {
        Ok(Self(String::from_utf8(hex::decode(argument)?)?))
    }
}
