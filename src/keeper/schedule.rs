//! Has the system run the Keeper every day at 21:00 local time, and make up a missed run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::KEEPER_JSON;
use crate::config::{Config, RUNNER_JSON};
use crate::system::Environment;
use crate::system::platform;

/// The name that the TypeScript extension used, so that registering replaces its task.
const TASK_NAME: &str = "Freebuff Streak Keeper";
/// Runs its arguments with no window, and exits with their status. `conhost --headless` would drop that.
const WINDOWLESS: &str = r#"var line = '"' + WScript.Arguments.Item(0) + '"';
for (var i = 1; i < WScript.Arguments.length; i++) line += " " + WScript.Arguments.Item(i);
WScript.Quit(new ActiveXObject("WScript.Shell").Run(line, 0, true));
"#;
const SCRIPT: &str = "keeper.js";
const SCRIPT_HOST: [&str; 2] = ["//B", "//E:JScript"];
const UNIT: &str = "pi-freebuff-keeper";
/// What a systemd service doesn't inherit from the person's shell, and the Keeper needs.
const PASSED_ON: [&str; 5] = [
    "PATH",
    "XDG_DATA_HOME",
    "FREEBUFF_CONFIG_DIR",
    RUNNER_JSON,
    KEEPER_JSON,
];

/// What can run a command every day.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    /// Windows's.
    TaskScheduler,
    /// A user timer.
    Systemd,
    /// Something that the person sets up.
    Manual,
}

/// A registration, before it is made.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// What will run it.
    pub scheduler: Scheduler,
    /// The command, for a shell.
    pub command: String,
    /// The names and contents of the files that define it.
    pub files: Vec<(String, String)>,
    /// The program, and where Windows's script for it goes.
    #[serde(skip)]
    windowless: (String, PathBuf),
}

impl Scheduler {
    /// This system's.
    pub fn native() -> Self {
        match std::env::consts::OS {
            "windows" => Self::TaskScheduler,
            "linux" => Self::Systemd,
            _ => Self::Manual,
        }
    }

    /// How `program` would be registered.
    pub fn plan(self, program: &str, send: bool, config: &Config) -> Plan {
        let script = config.plugin_dir.0.join(SCRIPT);
        let words = if send {
            "keeper run --send"
        } else {
            "keeper run"
        };
        let (command, files) = match self {
            Self::TaskScheduler => {
                let command = format!("\"{program}\" {words}");
                let task = (format!("{TASK_NAME}.xml"), task_xml(&script, &command));
                (
                    command,
                    vec![task, (SCRIPT.to_owned(), WINDOWLESS.to_owned())],
                )
            }
            Self::Systemd | Self::Manual => {
                let units = [
                    ("service", service(program, words, &config.environment)),
                    ("timer", TIMER.to_owned()),
                ];
                let units = units
                    .into_iter()
                    .filter(|_| self == Self::Systemd)
                    .map(|(kind, text)| (format!("{UNIT}.{kind}"), text));
                (
                    format!("'{}' {words}", program.replace('\'', r"'\''")),
                    units.collect(),
                )
            }
        };
        Plan {
            scheduler: self,
            command,
            files,
            windowless: (program.to_owned(), script),
        }
    }

    /// The command that is registered now.
    pub fn registered(self, environment: &Environment) -> Option<String> {
        match self {
            Self::TaskScheduler => {
                // `schtasks` may print UTF-16 with no mark.
                let xml = run(
                    environment,
                    "schtasks",
                    &["/Query", "/TN", TASK_NAME, "/XML"],
                )
                .ok()?
                .replace('\0', "");
                let element =
                    |name: &str| Some(xml.split_once(&format!("<{name}>"))?.1.split_once("</")?.0);
                let words = [element("Command"), element("Arguments")]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" ");
                Some(html_escape::decode_html_entities(&words).into_owned())
            }
            Self::Systemd => {
                let service =
                    fs::read_to_string(unit_dir(environment).ok()?.join(format!("{UNIT}.service")))
                        .ok()?;
                service
                    .lines()
                    .find_map(|line| line.strip_prefix("ExecStart="))
                    .map(str::to_owned)
            }
            Self::Manual => None,
        }
    }

    /// Removes the registration.
    pub fn unregister(self, environment: &Environment) -> Result<()> {
        match self {
            Self::TaskScheduler => run(
                environment,
                "schtasks",
                &["/Delete", "/TN", TASK_NAME, "/F"],
            )
            .map(drop),
            Self::Systemd => {
                // Without its files the timer can start nothing, whether or not systemd answers.
                let _ = run(
                    environment,
                    "systemctl",
                    &["--user", "disable", "--now", &format!("{UNIT}.timer")],
                );
                let service = unit_dir(environment)?.join(format!("{UNIT}.service"));
                fs::remove_file(&service)
                    .with_context(|| format!("{} can't be removed", service.display()))?;
                let _ = fs::remove_file(service.with_extension("timer"));
                let _ = run(environment, "systemctl", &["--user", "daemon-reload"]);
                Ok(())
            }
            Self::Manual => Ok(()),
        }
    }
}

impl Plan {
    /// Makes the registration, in place of any earlier one. If it fails, that one stays.
    pub fn register(&self, environment: &Environment) -> Result<()> {
        match self.scheduler {
            Scheduler::TaskScheduler => {
                self.prepare_script(environment)?;
                for (name, xml) in self.files.iter().filter(|(name, _)| name != SCRIPT) {
                    let dir = tempfile::tempdir()?;
                    let path = dir.path().join(name);
                    fs::write(
                        &path,
                        "\u{feff}"
                            .encode_utf16()
                            .chain(xml.encode_utf16())
                            .flat_map(u16::to_le_bytes)
                            .collect::<Vec<_>>(),
                    )?;
                    run(
                        environment,
                        "schtasks",
                        &[
                            "/Create",
                            "/TN",
                            TASK_NAME,
                            "/XML",
                            &path.to_string_lossy(),
                            "/F",
                        ],
                    )?;
                }
                Ok(())
            }
            Scheduler::Systemd => {
                // Nothing is written unless systemd answers.
                run(environment, "systemctl", &["--user", "daemon-reload"])?;
                let dir = unit_dir(environment)?;
                fs::create_dir_all(&dir)?;
                for (name, text) in &self.files {
                    write_private(&dir, name, text)?;
                }
                run(environment, "systemctl", &["--user", "daemon-reload"])?;
                run(
                    environment,
                    "systemctl",
                    &["--user", "enable", "--now", &format!("{UNIT}.timer")],
                )
                .map(drop)
            }
            Scheduler::Manual => Ok(()),
        }
    }

    /// Writes Windows's script, and tries that it passes a failure on. A policy can turn scripts off.
    pub(crate) fn prepare_script(&self, environment: &Environment) -> Result<()> {
        const USAGE_ERROR: i32 = 2;

        let (program, script) = &self.windowless;
        store::create_private_dir(script.parent().unwrap_or(script))?;
        fs::write(script, WINDOWLESS)?;
        let mut host = Command::new(
            environment
                .find("wscript")
                .context("wscript was not found")?,
        );
        let status = host
            .args(SCRIPT_HOST)
            .arg(script)
            .args([program, "keeper"])
            .status()?;
        ensure!(
            status.code() == Some(USAGE_ERROR),
            "Windows Script Host can't run {}",
            script.display()
        );
        Ok(())
    }
}

/// Whether the TypeScript extension's task is still scheduled.
pub fn is_old_task_scheduled(environment: &Environment) -> bool {
    Scheduler::TaskScheduler
        .registered(environment)
        .is_some_and(|command| command.contains("keeper.ts"))
}

fn task_xml(script: &Path, command: &str) -> String {
    let arguments = format!(
        "{} \"{}\" {command}",
        SCRIPT_HOST.join(" "),
        script.display()
    );
    let arguments = html_escape::encode_text(&arguments);
    format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <CalendarTrigger>
      <StartBoundary>2026-01-01T21:00:00</StartBoundary>
      <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
    </CalendarTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>%SystemRoot%\System32\wscript.exe</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"#
    )
}

const TIMER: &str = "\
[Unit]
Description=Runs the pi-freebuff Keeper every day

[Timer]
OnCalendar=*-*-* 21:00:00
Persistent=true

[Install]
WantedBy=timers.target
";

fn service(program: &str, words: &str, environment: &Environment) -> String {
    let quoted = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('%', "%%")
                .replace('\n', r"\n")
                .replace('\r', r"\r")
        )
    };
    // systemd takes these characters in an argument, but not in a program's own path.
    let start = match program.contains(['"', '\'', '\\', '$', '\n']) {
        true => format!(
            r#"/bin/sh -c 'exec "$$0" "$$@"' {}"#,
            quoted(&program.replace('$', "$$"))
        ),
        false => quoted(program),
    };
    let variable = |name| {
        Some(format!(
            "Environment={}\n",
            quoted(&format!("{name}={}", environment.get(name)?.to_str()?))
        ))
    };
    let variables: String = PASSED_ON.into_iter().filter_map(variable).collect();
    format!(
        "[Unit]\nDescription=The pi-freebuff Keeper\n\n[Service]\nType=oneshot\n{variables}ExecStart={start} {words}\n"
    )
}

fn unit_dir(environment: &Environment) -> Result<PathBuf> {
    let config = environment
        .get("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(environment.home()?.join(".config")));
    Ok(config
        .context("there is no home directory")?
        .join("systemd/user"))
}

/// The configuration in it can hold secrets.
fn write_private(dir: &Path, name: &str, text: &str) -> Result<()> {
    let draft = tempfile::NamedTempFile::new_in(dir)?;
    fs::write(&draft, text)?;
    Ok(draft.persist(dir.join(name)).map(drop)?)
}

fn run(environment: &Environment, program: &str, args: &[&str]) -> Result<String> {
    let mut command = Command::new(
        environment
            .find(program)
            .with_context(|| format!("{program} was not found"))?,
    );
    let output = platform::hide_window(&mut command)
        .args(args)
        .envs(environment.iter())
        .stdin(Stdio::null())
        .output()?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
