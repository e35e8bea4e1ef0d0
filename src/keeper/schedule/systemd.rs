//! The Keeper as a user timer of systemd's, and the service that it starts.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::ScheduleError;
use crate::config::RUNNER_JSON;
use crate::keeper::KEEPER_JSON;
use crate::keeper::program::{self, ProgramError};
use crate::system::Environment;
use crate::trace::OrTrace;

const SERVICE_NAME: &str = "pi-freebuff-keeper.service";
const TIMER_NAME: &str = "pi-freebuff-keeper.timer";

/// What a systemd service doesn't inherit from the person's shell, and the Keeper needs.
const PASSED_ON: [&str; 5] = [
    "PATH",
    "XDG_DATA_HOME",
    "FREEBUFF_CONFIG_DIR",
    RUNNER_JSON,
    KEEPER_JSON,
];

const TIMER: &str = "\
[Unit]
Description=Runs the pi-freebuff Keeper every day

[Timer]
OnCalendar=*-*-* 21:00:00
Persistent=true

[Install]
WantedBy=timers.target
";

/// The names and contents of the two units.
pub(super) fn files(
    program: &str,
    arguments: &str,
    environment: &Environment,
) -> Vec<(String, String)> {
    vec![
        (
            SERVICE_NAME.to_owned(),
            service(program, arguments, environment),
        ),
        (TIMER_NAME.to_owned(), TIMER.to_owned()),
    ]
}

pub(super) fn registered(environment: &Environment) -> Option<String> {
    let service = fs::read_to_string(unit_dir(environment).ok()?.join(SERVICE_NAME)).ok()?;
    service
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart="))
        .map(str::to_owned)
}

pub(super) fn register(
    units: &[(String, String)],
    environment: &Environment,
) -> Result<(), ScheduleError> {
    // Nothing is written unless systemd answers.
    systemctl(environment, &["daemon-reload"])?;
    let dir = unit_dir(environment)?;
    fs::create_dir_all(&dir)?;
    for (name, text) in units {
        write_private(&dir, name, text)?;
    }
    systemctl(environment, &["daemon-reload"])?;
    Ok(systemctl(environment, &["enable", "--now", TIMER_NAME])?)
}

/// Only the service's removal must succeed. Without it the timer can start nothing, whether or not
/// systemd answers.
pub(super) fn unregister(environment: &Environment) -> Result<(), ScheduleError> {
    systemctl(environment, &["disable", "--now", TIMER_NAME]).or_trace("disable the timer");
    let dir = unit_dir(environment)?;
    let path = dir.join(SERVICE_NAME);
    fs::remove_file(&path).map_err(|source| ScheduleError::NotRemoved { path, source })?;
    fs::remove_file(dir.join(TIMER_NAME)).or_trace("remove the timer");
    systemctl(environment, &["daemon-reload"]).or_trace("reload systemd");
    Ok(())
}

fn service(program: &str, arguments: &str, environment: &Environment) -> String {
    let mut unit = "[Unit]\nDescription=The pi-freebuff Keeper\n\n".to_owned();
    unit += "[Service]\nType=oneshot\n";
    for name in PASSED_ON {
        if let Some(value) = environment.get(name).and_then(|value| value.to_str()) {
            unit += &format!("Environment={}\n", quoted(&format!("{name}={value}")));
        }
    }
    // systemd takes these characters in an argument, but not in a program's own path.
    let start = if program.contains(['"', '\'', '\\', '$', '\n']) {
        let argument = quoted(&program.replace('$', "$$"));
        format!(r#"/bin/sh -c 'exec "$$0" "$$@"' {argument}"#)
    } else {
        quoted(program)
    };
    unit + &format!("ExecStart={start} {arguments}\n")
}

/// One word of a unit file.
fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('%', "%%")
        .replace('\n', r"\n")
        .replace('\r', r"\r");
    format!("\"{escaped}\"")
}

fn unit_dir(environment: &Environment) -> Result<PathBuf, ScheduleError> {
    let config = match environment.get("XDG_CONFIG_HOME") {
        Some(dir) => PathBuf::from(dir),
        None => environment
            .home()
            .ok_or(ScheduleError::NoHome)?
            .join(".config"),
    };
    Ok(config.join("systemd/user"))
}

/// The configuration in a unit can hold secrets, and only its owner can read a temporary file.
fn write_private(dir: &Path, name: &str, text: &str) -> io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(dir)?;
    fs::write(&draft, text)?;
    draft.persist(dir.join(name))?;
    Ok(())
}

fn systemctl(environment: &Environment, args: &[&str]) -> Result<(), ProgramError> {
    program::run(environment, "systemctl", &[&["--user"], args].concat())?;
    Ok(())
}
