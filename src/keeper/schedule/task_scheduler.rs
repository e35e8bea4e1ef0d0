//! The Keeper as a task of Windows's Task Scheduler.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::ScheduleError;
use crate::keeper::program::{self, ProgramError};
use crate::system::Environment;

/// The name that the TypeScript extension used, so that registering replaces its task.
const TASK_NAME: &str = "Freebuff Streak Keeper";

pub(super) const SCRIPT_NAME: &str = "keeper.js";
/// Runs its arguments with no window, and exits with their status. `conhost --headless` would drop
/// the status.
const SCRIPT: &str = r#"var line = '"' + WScript.Arguments.Item(0) + '"';
for (var i = 1; i < WScript.Arguments.length; i++) line += " " + WScript.Arguments.Item(i);
WScript.Quit(new ActiveXObject("WScript.Shell").Run(line, 0, true));
"#;
const SCRIPT_HOST_OPTIONS: [&str; 2] = ["//B", "//E:JScript"];

/// The names and contents of the task's definition and of its script.
pub(super) fn files(script: &Path, command: &str) -> Vec<(String, String)> {
    vec![
        (definition_name(), definition(script, command)),
        (SCRIPT_NAME.to_owned(), SCRIPT.to_owned()),
    ]
}

pub(super) fn registered(environment: &Environment) -> Option<String> {
    // The query fails if there is no such task.
    let xml = schtasks(environment, &["/Query", "/TN", TASK_NAME, "/XML"]).ok()?;
    // `schtasks` may print UTF-16 with no mark.
    let xml = xml.replace('\0', "");
    let words: Vec<&str> = ["Command", "Arguments"]
        .into_iter()
        .filter_map(|element| text_of(element, &xml))
        .collect();
    Some(html_escape::decode_html_entities(&words.join(" ")).into_owned())
}

fn text_of<'a>(element: &str, xml: &'a str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{element}>"))?;
    let (text, _) = rest.split_once("</")?;
    Some(text)
}

pub(super) fn register(
    script: &Path,
    command: &str,
    environment: &Environment,
) -> Result<(), ScheduleError> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join(definition_name());
    fs::write(&path, utf16_with_mark(&definition(script, command)))?;
    let path = path.to_string_lossy();
    schtasks(
        environment,
        &["/Create", "/TN", TASK_NAME, "/XML", &path, "/F"],
    )?;
    Ok(())
}

pub(super) fn unregister(environment: &Environment) -> Result<(), ScheduleError> {
    schtasks(environment, &["/Delete", "/TN", TASK_NAME, "/F"])?;
    Ok(())
}

/// Writes the script and tries it, because a policy can turn scripts off.
pub(super) fn prepare_script(
    script: &Path,
    program: &str,
    environment: &Environment,
) -> Result<(), ScheduleError> {
    const USAGE_ERROR: i32 = 2;

    store::create_private_dir(script.parent().unwrap_or(script))?;
    fs::write(script, SCRIPT)?;
    let host = environment
        .find("wscript")
        .ok_or(ProgramError::NotFound("wscript"))?;
    // `keeper` alone does nothing but fail, with a status that only our program would give.
    let status = Command::new(host)
        .args(SCRIPT_HOST_OPTIONS)
        .arg(script)
        .args([program, "keeper"])
        .status()?;
    if status.code() != Some(USAGE_ERROR) {
        return Err(ScheduleError::ScriptHost(script.to_owned()));
    }
    Ok(())
}

fn schtasks(environment: &Environment, args: &[&str]) -> Result<String, ProgramError> {
    program::run(environment, "schtasks", args)
}

fn utf16_with_mark(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

fn definition_name() -> String {
    format!("{TASK_NAME}.xml")
}

fn definition(script: &Path, command: &str) -> String {
    let options = SCRIPT_HOST_OPTIONS.join(" ");
    let arguments = format!("{options} \"{}\" {command}", script.display());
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
