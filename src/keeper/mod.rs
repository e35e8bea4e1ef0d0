//! The Keeper: a daily run that reminds the person of their streak, or sends one fixed prompt.

mod day;
mod schedule;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use jiff::Timestamp;
use machine::{Code, Phase, Refusal};
use serde_json::Value;
use store::{HolderKind, KeeperOutcome, KeeperRun, Log, Note};

pub use self::day::day_start;
pub use self::schedule::{Plan, Scheduler, is_old_task_scheduled};
use crate::Error;
use crate::config::{self, Config, RUNNER_JSON};
use crate::freebuff::Freebuff;
use crate::system::{Environment, platform};
use crate::tasks::{self, Driver, Request, running_instance};

/// The variable whose JSON overrides the configuration for the Keeper alone.
pub const KEEPER_JSON: &str = "PI_FREEBUFF_KEEPER_JSON";
/// The one prompt that `--send` sends. It is never varied.
pub const PROMPT: &str =
    "In one sentence, what does README.md do? Read only — do not edit anything.";
/// What a person is told whenever they choose `--send`.
pub const SEND_WARNING: &str = "--send sends the same prompt by script every day. freebuff's terms are reported to \
forbid scripted use, and its refusal names repeated messages. It can cost you the account.";

const REMINDER: &str =
    "freebuff has had no prompt today. Open it and send one to keep your streak.";

/// The Keeper's configuration.
pub struct Keeper {
    /// The settings of its runs.
    pub config: Config,
    target: Option<PathBuf>,
}

impl Keeper {
    /// Reads the configuration, with [`KEEPER_JSON`] laid over it.
    pub fn load(environment: &Environment) -> Result<Self, Refusal> {
        let variable = |name| config::variable(environment, name);
        let mut own = config::parse_object(KEEPER_JSON, variable(KEEPER_JSON)?)?;
        let target = match own.as_object_mut().and_then(|keys| keys.remove("target")) {
            None => None,
            Some(Value::String(path)) if PathBuf::from(&path).is_absolute() => Some(path.into()),
            Some(other) => {
                return Err(Code::BadConfig.because(format!(
                    "{KEEPER_JSON}: target: {other} is not an absolute path"
                )));
            }
        };
        let mut overrides = config::parse(RUNNER_JSON, variable(RUNNER_JSON)?)?;
        config::merge(
            &mut overrides,
            config::parse(KEEPER_JSON, &own.to_string())?,
        );
        Ok(Self {
            config: Config::with_overrides(environment, overrides)?,
            target,
        })
    }

    /// One run, as if it were `now`. Whatever comes of it is appended to the log and to `keeper.log`.
    pub async fn run(&self, send: bool, now: Timestamp) -> Result<KeeperRun, Error> {
        let log = crate::log::open(&self.config.plugin_dir)?;
        tasks::abandon_orphaned_tasks(&log)?;
        let (outcome, message) = match self.act(send, now, &log).await {
            Ok(result) => result,
            Err(Error::Refused(Refusal {
                code: code @ (Code::LockBusy | Code::Halted),
                message,
            })) => skipped(&code.to_string(), message),
            Err(error) => (KeeperOutcome::Failed { task_id: None }, error.to_string()),
        };

        let run = KeeperRun {
            at: now,
            outcome,
            message,
            abandoned: log.facts()?.abandoned,
        };
        let path = log.dir().keeper_log();
        let append = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut file| writeln!(file, "{run}"));
        log.note(&Note::Keeper(run.clone()))?;
        append
            .map(|()| run)
            .map_err(|error| store::Error::io(&path, error).into())
    }

    async fn act(
        &self,
        send: bool,
        now: Timestamp,
        log: &Log,
    ) -> Result<(KeeperOutcome, String), Error> {
        if let Some(skip) = self.probe(now, log)? {
            return Ok(skip);
        } else if !send {
            let shown = if remind(&self.config.environment) {
                ""
            } else {
                " (No desktop notification could be shown.)"
            };
            return Ok((KeeperOutcome::Reminded, format!("{REMINDER}{shown}")));
        }

        // While we waited for the Lock, its holder may have sent a prompt or left an Instance.
        let mut driver = Driver::new(HolderKind::Keeper);
        driver
            .claim(log, self.config.policy.timings.claim_ms)
            .await?;
        if let Some(skip) = self.probe(now, log)? {
            return Ok(skip);
        }
        let directory = self
            .target
            .clone()
            .map_or_else(|| log.dir().practice_target(), Ok)?;
        let (task, _) = tasks::submit(
            self.config.clone(),
            Request {
                prompt: PROMPT.to_owned(),
                directory,
                isolate: Some(false),
                ..Request::default()
            },
        )?;
        let report = driver.run_claimed(task).await;
        driver.close().await;

        let message = [Some(report.headline()), report.message]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        Ok(match report.task_id {
            Some(task_id) if report.phase == Phase::Done => {
                (KeeperOutcome::Sent { task_id }, message)
            }
            task_id => (KeeperOutcome::Failed { task_id }, message),
        })
    }

    /// Why this run should do nothing.
    fn probe(&self, now: Timestamp, log: &Log) -> Result<Option<(KeeperOutcome, String)>, Error> {
        tasks::check_halt(log)?;
        let since = day_start(now).map_err(Error::Calendar)?;
        if let Some(sent) = day::prompt_since(since, &self.config, log)? {
            return Ok(Some(skipped(
                "prompt_sent",
                format!("A prompt was sent at {sent:.0}, after the day began at {since}."),
            )));
        }
        let ours = running_instance::find(log)?
            .and_then(|instance| Some(instance.view.processes.first()?.pid));
        let live = ours.or_else(|| Some(Freebuff::of(&self.config).live_records().first()?.pid));
        Ok(live.map(|pid| {
            skipped(
                "freebuff_live",
                format!("A freebuff is running, with pid {pid}."),
            )
        }))
    }
}

fn skipped(reason: &str, message: String) -> (KeeperOutcome, String) {
    (
        KeeperOutcome::Skipped {
            reason: reason.to_owned(),
        },
        message,
    )
}

/// Shows the reminder with the desktop's own program, and says whether that worked.
fn remind(environment: &Environment) -> bool {
    let balloon = format!(
        "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; $icon = New-Object System.Windows.Forms.NotifyIcon; \
         $icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true; \
         $icon.ShowBalloonTip(10000, 'freebuff', '{REMINDER}', 'Info'); Start-Sleep 10; $icon.Dispose()"
    );
    let banner = format!("display notification \"{REMINDER}\" with title \"freebuff\"");
    let (program, args): (_, &[&str]) = match std::env::consts::OS {
        "windows" => (
            "powershell",
            &["-NoProfile", "-NonInteractive", "-Command", &balloon],
        ),
        "macos" => ("osascript", &["-e", &banner]),
        _ => ("notify-send", &["freebuff", REMINDER]),
    };
    environment.find(program).is_some_and(|program| {
        let mut command = Command::new(program);
        let output = platform::hide_window(&mut command)
            .args(args)
            .envs(environment.iter())
            .stdin(Stdio::null())
            .output();
        output.is_ok_and(|output| output.status.success())
    })
}
