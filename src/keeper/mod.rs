//! The Keeper: a daily run that reminds the person of their streak, or sends one fixed prompt.

mod day;
mod program;
mod reminder;
mod schedule;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use machine::{Code, Phase, Refusal};
use serde_json::Value;
use store::{HolderKind, KeeperOutcome, KeeperRun, Log, Note};

pub use self::day::day_start;
pub use self::program::ProgramError;
pub use self::schedule::{Plan, ScheduleError, Scheduler, is_old_task_scheduled};
use crate::Error;
use crate::config::{self, Config, RUNNER_JSON};
use crate::freebuff::Freebuff;
use crate::system::Environment;
use crate::system::person::Who;
use crate::tasks::{self, Driver, Request, RunOptions, running_instance};
use crate::trace::OrTrace;

/// The variable whose JSON overrides the configuration for the Keeper alone.
pub const KEEPER_JSON: &str = "PI_FREEBUFF_KEEPER_JSON";
/// The one prompt that `--send` sends. It is never varied.
pub const PROMPT: &str =
    "In one sentence, what does README.md do? Read only — do not edit anything.";
/// What a person is told whenever they choose `--send`.
pub const SEND_WARNING: &str = "--send sends the same prompt by script every day. freebuff's terms \
    are reported to forbid scripted use, and its refusal names repeated messages. It can cost you \
    the account.";

/// The Keeper's configuration.
pub struct Keeper {
    /// The settings of its runs.
    pub config: Config,
    /// Where its Task runs, if not in the practice Target.
    target: Option<PathBuf>,
}

/// What came of a run, and how that is put to the person.
struct Ending {
    outcome: KeeperOutcome,
    message: String,
}

impl Ending {
    fn skipped(reason: impl ToString, message: String) -> Self {
        let reason = reason.to_string();
        Self {
            outcome: KeeperOutcome::Skipped { reason },
            message,
        }
    }
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(Refusal {
                code: code @ (Code::LockBusy | Code::Halted),
                message,
            }) => Self::skipped(code, message),
            error => Self {
                outcome: KeeperOutcome::Failed { task_id: None },
                message: error.to_string(),
            },
        }
    }
}

impl Keeper {
    /// Reads the configuration, with [`KEEPER_JSON`] laid over it.
    pub fn load(environment: &Environment) -> Result<Self, Refusal> {
        let variable = |name| config::variable(environment, name);
        let mut own = config::parse_object(KEEPER_JSON, variable(KEEPER_JSON)?)?;
        // `target` is the Keeper's own key. The rest are those of any configuration.
        let target = match own.as_object_mut().and_then(|keys| keys.remove("target")) {
            None => None,
            Some(Value::String(path)) if Path::new(&path).is_absolute() => Some(path.into()),
            Some(other) => {
                return Err(Code::BadConfig.because(format!(
                    "{KEEPER_JSON}: target: {other} is not an absolute path"
                )));
            }
        };
        let mut overrides = config::parse(RUNNER_JSON, variable(RUNNER_JSON)?)?;
        let own = config::parse(KEEPER_JSON, &own.to_string())?;
        config::merge(&mut overrides, own);
        Ok(Self {
            config: Config::with_overrides(environment, overrides)?,
            target,
        })
    }

    /// One run, as if it were `now`. What comes of it goes into the log and into `keeper.log`.
    pub async fn run(&self, send: bool, now: Timestamp) -> Result<KeeperRun, Error> {
        let log = crate::log::open(&self.config.plugin_dir)?;
        tasks::abandon_orphaned_tasks(&log)?;
        let acted = self.act(send, now, &log).await;
        let Ending { outcome, message } = acted.unwrap_or_else(Ending::from);

        let run = KeeperRun {
            at: now,
            outcome,
            message,
            abandoned: log.facts()?.abandoned,
        };
        // The log gets its note even if the file can't be written.
        let path = log.dir().keeper_log();
        let appended = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut file| writeln!(file, "{run}"));
        log.note(&Note::Keeper(run.clone()))?;
        appended.map_err(|error| store::Error::io(&path, error))?;
        Ok(run)
    }

    async fn act(&self, send: bool, now: Timestamp, log: &Log) -> Result<Ending, Error> {
        match self.reason_to_skip(now, log)? {
            Some(skipped) => Ok(skipped),
            None if send => self.send(now, log).await,
            None => Ok(self.remind()),
        }
    }

    fn remind(&self) -> Ending {
        let mut message = reminder::TEXT.to_owned();
        // The reminder is still in the Keeper's log, and in the status.
        let shown = reminder::show(&self.config.environment).or_trace("show the reminder");
        if shown.is_none() {
            message += " (No desktop notification could be shown.)";
        }
        Ending {
            outcome: KeeperOutcome::Reminded,
            message,
        }
    }

    async fn send(&self, now: Timestamp, log: &Log) -> Result<Ending, Error> {
        let mut driver = Driver::new(HolderKind::Keeper);
        driver
            .claim(log, self.config.policy.timings.claim_ms)
            .await?;
        // While we waited for the Lock, its holder may have sent a prompt or left an Instance.
        if let Some(skipped) = self.reason_to_skip(now, log)? {
            return Ok(skipped);
        }
        let directory = match &self.target {
            Some(target) => target.clone(),
            None => log.dir().practice_target()?,
        };
        let options = RunOptions {
            isolate: Some(false),
            ..PROMPT.into()
        };
        let request = Request {
            options,
            directory,
            who: Who::Person,
        };
        let (task, _) = tasks::submit(self.config.clone(), request)?;
        let result = driver.run_claimed(task).await;
        driver.close().await;

        let message = [Some(result.headline()), result.message]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        let outcome = match result.task_id {
            Some(task_id) if result.phase == Phase::Done => KeeperOutcome::Sent { task_id },
            task_id => KeeperOutcome::Failed { task_id },
        };
        Ok(Ending { outcome, message })
    }

    fn reason_to_skip(&self, now: Timestamp, log: &Log) -> Result<Option<Ending>, Error> {
        tasks::check_halt(log)?;
        let since = day_start(now).map_err(Error::Calendar)?;
        if let Some(sent) = day::prompt_since(since, &self.config, log)? {
            let message =
                format!("A prompt was sent at {sent:.0}, after the day began at {since}.");
            return Ok(Some(Ending::skipped("prompt_sent", message)));
        }

        let ours = running_instance::find(log)?
            .and_then(|instance| Some(instance.view.processes.first()?.pid));
        let live = ours.or_else(|| Some(Freebuff::of(&self.config).live_records().first()?.pid));
        Ok(live.map(|pid| {
            let message = format!("A freebuff is running, with pid {pid}.");
            Ending::skipped("freebuff_live", message)
        }))
    }
}
