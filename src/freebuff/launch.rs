//! How an Instance is started.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use machine::{ChatId, Millis, RunIn};
use portable_pty::CommandBuilder;
use store::PluginDir;

use super::{Freebuff, workspace};
use crate::config::{Command, Config};
use crate::system::{Environment, platform};

/// The argument of the process under which freebuff runs a command.
pub(crate) const COMMAND_BROKER: &str = "--terminal-command-broker";

/// Everything that an Instance keeps from its start. It can only serve a Task with the same.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    pub(crate) target: PathBuf,
    pub(crate) cwd: PathBuf,
    pub(crate) freebuff: Freebuff,
    plugin_dir: PluginDir,
    command: Command,
    added: BTreeMap<String, String>,
    idle_ms: Millis,
    own_key: bool,
}

impl Launch {
    pub(crate) fn new(config: &Config, target: &Path) -> Self {
        let mut command = config.command.clone();
        command.args.extend(
            config
                .policy
                .trust_agents
                .then(|| "--trust-agents".to_owned()),
        );
        Self {
            target: target.to_owned(),
            cwd: match config.policy.run_in {
                RunIn::Target => target.to_owned(),
                RunIn::Workspace => config.plugin_dir.workspace(),
            },
            freebuff: Freebuff::of(config),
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
        inherited: &Environment,
        continues: Option<&ChatId>,
    ) -> Result<CommandBuilder, String> {
        let environment = self.environment(inherited);
        let (program, script) = behind_shim(find(&self.command, &environment)?, &environment);
        let mut args = self.command.args.clone();
        args.extend(
            continues
                .into_iter()
                .flat_map(|chat| ["--continue".to_owned(), chat.to_string()]),
        );
        platform::check_launch(&program, &args, &self.cwd)?;

        // The PTY library would silently use the home directory instead.
        if !self.target.is_dir() {
            return Err(format!(
                "The Target {} no longer exists.",
                self.target.display()
            ));
        }
        if self.cwd != self.target {
            workspace::mount(&self.cwd, &self.target)
                .map_err(|error| format!("The Workspace can't link to the Target: {error}."))?;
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

    fn environment(&self, inherited: &Environment) -> Environment {
        let terminal = inherited
            .clone()
            .with("TERM", "xterm-256color")
            .with("PWD", &self.cwd);
        let added = self
            .added
            .iter()
            .fold(terminal, |environment, (name, value)| {
                environment.with(name, value)
            });
        added.with("FREEBUFF_CONFIG_DIR", &self.freebuff.0)
    }
}

/// The path of the freebuff that Tasks would run, or how to install one.
pub fn find_freebuff(config: &Config) -> Result<PathBuf, String> {
    find(
        &config.command,
        &Launch::new(config, Path::new("")).environment(&config.environment),
    )
}

fn find(
    Command { application, .. }: &Command,
    environment: &Environment,
) -> Result<PathBuf, String> {
    environment.find(application).ok_or_else(|| {
        format!(
            "`{application}` was not found. Install freebuff with `npm install -g freebuff` and run it once to \
             sign in, or set command.application to its path."
        )
    })
}

/// Node and the launcher's script, if `program` is npm's batch file for them. `cmd.exe` would break on `&`, `(` or `^`
/// in a path, and can't run on a network share.
fn behind_shim(program: PathBuf, environment: &Environment) -> (PathBuf, Option<PathBuf>) {
    let is_shim = program
        .file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("freebuff.cmd"));
    let script = program
        .with_file_name("node_modules")
        .join("freebuff")
        .join("index.js");
    // The batch file looks in these two places, in this order.
    let node = || {
        Some(program.with_file_name("node.exe"))
            .filter(|it| it.exists())
            .or_else(|| environment.find("node.exe"))
    };
    match (is_shim && script.exists()).then(node).flatten() {
        Some(node) => (node, Some(script)),
        None => (program, None),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_shim_with_npms_files_beside_it_is_passed_over() {
        let dir = tempfile::tempdir().unwrap();
        let [shim, node, script] = ["Freebuff.CMD", "node.exe", "node_modules/freebuff/index.js"]
            .map(|name| dir.path().join(name));
        let behind = |program: &PathBuf| behind_shim(program.clone(), &Environment::default());

        fs::write(&node, "").unwrap();
        assert_eq!(behind(&shim), (shim.clone(), None));
        fs::create_dir_all(script.parent().unwrap()).unwrap();
        fs::write(&script, "").unwrap();
        assert_eq!(behind(&shim), (node, Some(script)));
        assert_eq!(behind(&shim.with_file_name("mine.cmd")).1, None);
    }
}
