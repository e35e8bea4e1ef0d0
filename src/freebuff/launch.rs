//! How an Instance is started.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use machine::{ChatId, Millis, RunIn};
use portable_pty::CommandBuilder;
use store::PluginDir;

use super::workspace::{self, MountError};
use super::{Freebuff, batch_file};
use crate::config::{Command, Config};
use crate::system::{Environment, SpawnError};
use crate::trace::Cause;

/// The argument of the process under which freebuff runs a command.
pub(crate) const COMMAND_BROKER: &str = "--terminal-command-broker";

/// Why freebuff was not started.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LaunchError {
    /// `command.application` names no program.
    #[error(
        "`{0}` was not found. Install freebuff with `npm install -g freebuff` and run it once to \
         sign in, or set command.application to its path."
    )]
    NotFound(String),
    /// The program is a batch file, which Windows would not run as it is asked to.
    #[error("{0}. Set command.application to an .exe.")]
    BatchFile(#[from] batch_file::BatchFileError),
    /// The Target was removed after the Task was submitted.
    #[error("The project {0} no longer exists.")]
    TargetGone(PathBuf),
    /// The Workspace's link could not be made.
    #[error("The repo link to the project can't be made: {0}.")]
    Workspace(#[from] MountError),
    /// The system did not start the program.
    #[error("freebuff could not be started: {0}. Check command.application.")]
    Spawn(#[from] SpawnError),
}

impl Cause for LaunchError {
    fn kind(&self) -> String {
        let name: &str = self.into();
        match self {
            Self::Workspace(MountError::Io(cause)) => format!("{name}: {}", Cause::kind(cause)),
            Self::Spawn(cause) => format!("{name}: {}", cause.kind()),
            _ => name.to_owned(),
        }
    }
}

/// Everything that an Instance keeps from its start. It can only serve a Task with the same.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    pub(crate) target: PathBuf,
    /// What that is a copy of, if it is one.
    pub(crate) original: Option<PathBuf>,
    pub(crate) cwd: PathBuf,
    pub(crate) freebuff: Freebuff,
    /// All that it can write to, if it is confined.
    pub(crate) writable: Option<Vec<PathBuf>>,
    plugin_dir: PluginDir,
    command: Command,
    added: BTreeMap<String, String>,
    idle_ms: Millis,
    own_key: bool,
}

impl Launch {
    pub(crate) fn new(config: &Config, target: &Path, writable: Option<Vec<PathBuf>>) -> Self {
        let mut command = config.command.clone();
        if config.policy.trust_agents {
            command.args.push("--trust-agents".to_owned());
        }
        Self {
            target: target.to_owned(),
            original: None,
            cwd: match config.policy.run_in {
                RunIn::Target => target.to_owned(),
                RunIn::Workspace => config.plugin_dir.workspace(),
            },
            freebuff: Freebuff::of(config),
            writable,
            plugin_dir: config.plugin_dir.clone(),
            command,
            added: config.added.clone(),
            idle_ms: config.policy.timings.idle_ms,
            own_key: config.policy.own_key,
        }
    }

    /// Makes the working directory ready, and returns the command to run in it.
    pub(crate) fn prepare(
        &self,
        config: &Config,
        environment: Environment,
        continues: Option<&ChatId>,
    ) -> Result<CommandBuilder, LaunchError> {
        // These come last, so that freebuff writes its chat log where we read it.
        let environment = environment
            .with("PWD", &self.cwd)
            .with("FREEBUFF_CONFIG_DIR", &self.freebuff.0);
        // In a copy, PATH leads to what an earlier Task may have changed.
        let found = find(&self.command, &config.for_freebuff())?;
        let (program, script) = batch_file::behind_npms_shim(found, &environment);
        let mut args = self.command.args.clone();
        if let Some(chat) = continues {
            args.extend(["--continue".to_owned(), chat.to_string()]);
        }
        if cfg!(windows) {
            batch_file::check(&program, &args, &self.cwd)?;
        }

        // The PTY library would silently use the home directory instead.
        if !self.target.is_dir() {
            return Err(LaunchError::TargetGone(self.target.clone()));
        }
        if self.cwd != self.target {
            workspace::mount(&self.cwd, &self.target)?;
        }

        let mut command = CommandBuilder::new(program);
        command.args(script);
        command.args(args);
        command.cwd(&self.cwd);
        // On Windows the library starts from the registry's variables, PATH included.
        command.env_clear();
        for (name, value) in environment.iter() {
            command.env(name, value);
        }
        Ok(command)
    }
}

/// The path of the freebuff that Tasks would run.
pub fn find_freebuff(config: &Config) -> Result<PathBuf, LaunchError> {
    find(&config.command, &config.for_freebuff())
}

fn find(command: &Command, environment: &Environment) -> Result<PathBuf, LaunchError> {
    environment
        .find(&command.application)
        .ok_or_else(|| LaunchError::NotFound(command.application.clone()))
}
