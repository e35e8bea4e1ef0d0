//! Has the system run the Keeper every day at 21:00 local time, and make up a missed run.

mod systemd;
mod task_scheduler;

use std::io;
use std::path::PathBuf;

use serde::Serialize;

use super::ProgramError;
use crate::config::Config;
use crate::system::Environment;
use crate::trace::Cause;

/// Why a registration was not made, or not removed. The message follows the word "because".
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum ScheduleError {
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error("there is no home directory")]
    NoHome,
    #[error("Windows Script Host can't run {0}")]
    ScriptHost(PathBuf),
    #[error("{path} can't be removed: {source}")]
    NotRemoved { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Cause for ScheduleError {
    fn kind(&self) -> String {
        match self {
            Self::Program(cause) => cause.kind(),
            Self::NotRemoved { source, .. } | Self::Io(source) => Cause::kind(source),
            Self::NoHome | Self::ScriptHost(_) => <&str>::from(self).to_owned(),
        }
    }
}

/// What can run a command every day.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    /// Windows's Task Scheduler.
    TaskScheduler,
    /// A user timer of systemd's.
    Systemd,
    /// Something that the person sets up.
    Manual,
}

/// A registration, before it is made.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// What will run the command.
    pub scheduler: Scheduler,
    /// The command, for a shell.
    pub command: String,
    /// The names and contents of the files that define the registration.
    pub files: Vec<(String, String)>,
    /// The `pi-freebuff` binary.
    #[serde(skip)]
    program: String,
    /// Where the script goes by which Windows runs it with no window.
    #[serde(skip)]
    script: PathBuf,
}

impl Scheduler {
    /// The scheduler of this system.
    pub fn native() -> Self {
        match std::env::consts::OS {
            "windows" => Self::TaskScheduler,
            "linux" => Self::Systemd,
            _ => Self::Manual,
        }
    }

    /// How `program` would be registered.
    pub fn plan(self, program: &str, send: bool, config: &Config) -> Plan {
        let arguments = if send {
            "keeper run --send"
        } else {
            "keeper run"
        };
        let command = match self {
            Self::TaskScheduler => format!("\"{program}\" {arguments}"),
            Self::Systemd | Self::Manual => {
                format!("'{}' {arguments}", program.replace('\'', r"'\''"))
            }
        };
        let script = config.plugin_dir.0.join(task_scheduler::SCRIPT_NAME);
        let files = match self {
            Self::TaskScheduler => task_scheduler::files(&script, &command),
            Self::Systemd => systemd::files(program, arguments, &config.environment),
            Self::Manual => Vec::new(),
        };
        Plan {
            scheduler: self,
            command,
            files,
            program: program.to_owned(),
            script,
        }
    }

    /// The command that is registered now.
    pub fn registered(self, environment: &Environment) -> Option<String> {
        match self {
            Self::TaskScheduler => task_scheduler::registered(environment),
            Self::Systemd => systemd::registered(environment),
            Self::Manual => None,
        }
    }

    /// Removes the registration.
    pub fn unregister(self, environment: &Environment) -> Result<(), ScheduleError> {
        match self {
            Self::TaskScheduler => task_scheduler::unregister(environment),
            Self::Systemd => systemd::unregister(environment),
            Self::Manual => Ok(()),
        }
    }
}

impl Plan {
    /// Makes the registration, in place of any earlier one. If it fails, that one stays.
    pub fn register(&self, environment: &Environment) -> Result<(), ScheduleError> {
        match self.scheduler {
            Scheduler::TaskScheduler => {
                self.prepare_script(environment)?;
                task_scheduler::register(&self.script, &self.command, environment)
            }
            Scheduler::Systemd => systemd::register(&self.files, environment),
            Scheduler::Manual => Ok(()),
        }
    }

    /// Writes Windows's script, and tries that it passes a failure on.
    pub(crate) fn prepare_script(&self, environment: &Environment) -> Result<(), ScheduleError> {
        task_scheduler::prepare_script(&self.script, &self.program, environment)
    }
}

/// Whether the TypeScript extension's task is still scheduled.
pub fn is_old_task_scheduled(environment: &Environment) -> bool {
    task_scheduler::registered(environment).is_some_and(|command| command.contains("keeper.ts"))
}
