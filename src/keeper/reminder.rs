//! The reminder, shown by the desktop's own program.

use super::program::{self, ProgramError};
use crate::system::Environment;

pub(super) const TEXT: &str =
    "freebuff has had no prompt today. Open it and send one to keep your streak.";

pub(super) fn show(environment: &Environment) -> Result<(), ProgramError> {
    match std::env::consts::OS {
        "windows" => {
            let args = ["-NoProfile", "-NonInteractive", "-Command", &balloon()];
            program::run(environment, "powershell", &args)?
        }
        "macos" => {
            let banner = format!("display notification \"{TEXT}\" with title \"freebuff\"");
            program::run(environment, "osascript", &["-e", &banner])?
        }
        _ => program::run(environment, "notify-send", &["freebuff", TEXT])?,
    };
    Ok(())
}

/// A PowerShell script. It stays for ten seconds, because the balloon goes with its icon.
fn balloon() -> String {
    format!(
        "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; \
         $icon = New-Object System.Windows.Forms.NotifyIcon; \
         $icon.Icon = [System.Drawing.SystemIcons]::Information; \
         $icon.Visible = $true; \
         $icon.ShowBalloonTip(10000, 'freebuff', '{TEXT}', 'Info'); \
         Start-Sleep 10; \
         $icon.Dispose()"
    )
}
