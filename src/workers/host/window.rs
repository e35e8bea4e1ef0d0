//! Starts a Worker's host, in a window if there can be one.
//!
//! The host reads the title and the directory from its ticket. So the only text of the user's on a
//! command line is the path of this program, and in tmux the window's name.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use machine::worker::Window;
use machine::{Code, Refusal};

use crate::jobs::ticket::Ticket;
use crate::system::Environment;
use crate::system::platform;

/// The hidden subcommand that hosts a Worker.
pub(crate) const SUBCOMMAND: &str = "worker-host";
const WT_PATH_VAR: &str = "PI_TERMINAL_WORKER_WT_PATH";
/// A shell expands this once, and doesn't read what comes out of it for variables again.
const HOST_VAR: &str = "PI_TERMINAL_WORKER_HOST";

/// A short-lived program that starts a host, which is thus no descendant of the controller.
pub(crate) struct Opener {
    pub(crate) window: Window,
    pub(crate) program: PathBuf,
    cli: PathBuf,
}

impl Opener {
    /// Those to try, the best first. `cli` is the `pi-freebuff` binary.
    pub(crate) fn all(environment: &Environment, cli: &Path) -> Result<Vec<Self>, Refusal> {
        let candidates = if cfg!(windows) {
            // Windows Terminal expands variables in a command line, and has no escape for that.
            let suits_terminal = !cli.to_string_lossy().contains('%');
            let terminal = suits_terminal.then(|| windows_terminal(environment));
            let shell = environment.get("COMSPEC").map(PathBuf::from);
            vec![
                (Window::WindowsTerminal, terminal.flatten()),
                (Window::Powershell, environment.find("powershell.exe")),
                (Window::Cmd, shell.or_else(|| environment.find("cmd.exe"))),
            ]
        } else {
            let is_in_tmux = environment.get("TMUX").is_some();
            // If tmux fails, a Worker with no window is not what its user expects to get.
            match is_in_tmux.then(|| environment.find("tmux")).flatten() {
                Some(tmux) => vec![(Window::Tmux, Some(tmux))],
                None => vec![(Window::None, Some(cli.to_owned()))],
            }
        };
        let found = candidates.into_iter().filter_map(|(window, program)| {
            Some(Self {
                window,
                program: program?,
                cli: cli.to_owned(),
            })
        });
        let found = Vec::from_iter(found);
        let none = "None of Windows Terminal, PowerShell and cmd.exe was found, so no window can \
                    be opened.";
        if found.is_empty() {
            return Err(Code::LaunchFailed.because(none));
        }
        Ok(found)
    }

    pub(crate) fn open(
        &self,
        environment: &Environment,
        title: &str,
        ticket: &Ticket,
        errors: Stdio,
    ) -> io::Result<Child> {
        let mut command = self.command(environment, title, ticket);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        platform::spawn_opener(command.stderr(errors))
    }

    fn command(&self, environment: &Environment, title: &str, ticket: &Ticket) -> Command {
        let cli = self.cli.to_string_lossy();
        let ticket = ticket.to_string();
        let mut command = Command::new(&self.program);
        command.envs(environment.iter());
        match self.window {
            Window::WindowsTerminal => command.args([
                "-w",
                "new",
                "new-tab",
                "--",
                &cli.replace(';', "\\;"),
                SUBCOMMAND,
                &ticket,
            ]),
            Window::Powershell => {
                // `Start-Process` would read brackets in the path as a wildcard.
                let script = format!(
                    "$null = [Diagnostics.Process]::Start($env:{HOST_VAR}, '{SUBCOMMAND} {ticket}')"
                );
                command
                    .args(["-NoProfile", "-NonInteractive", "-Command", &script])
                    .env(HOST_VAR, &*cli)
            }
            Window::Cmd => command
                .args([
                    "/d",
                    "/v:off",
                    "/c",
                    "start",
                    &format!("%{HOST_VAR}%"),
                    SUBCOMMAND,
                    &ticket,
                ])
                .env(HOST_VAR, format!("\"\" \"{cli}\"")),
            Window::Tmux => {
                // tmux expands `#` in a name, and ends a command at an argument's last `;`.
                let name = title.replace('#', "##");
                let name = name
                    .strip_suffix(';')
                    .map_or(name.clone(), |start| format!("{start}\\;"));
                command.args([
                    "new-window",
                    "-d",
                    "-n",
                    &name,
                    "--",
                    &cli,
                    SUBCOMMAND,
                    &ticket,
                ])
            }
            Window::None => command.args([SUBCOMMAND, "--background", &ticket]),
        };
        command
    }
}

/// Starts a host that has no terminal and outlives this process.
pub(crate) fn in_background(cli: &Path, ticket: &Ticket) -> io::Result<()> {
    let mut host = Command::new(cli);
    host.args([SUBCOMMAND, &ticket.to_string()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    platform::spawn_detached(&mut host).map(drop)
}

fn windows_terminal(environment: &Environment) -> Option<PathBuf> {
    // It is installed as an alias, which can be run but not followed.
    let alias = || {
        Some(
            environment
                .local_data()?
                .join(r"Microsoft\WindowsApps\wt.exe"),
        )
    };
    let named = environment.get(WT_PATH_VAR).map(PathBuf::from);
    named
        .or_else(|| environment.find("wt.exe"))
        .or_else(|| alias().filter(|alias| alias.symlink_metadata().is_ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLI: &str = r"C:\a b&c!;中\pi-freebuff.exe";

    /// The arguments, and the value of the host's variable.
    fn line(window: Window, title: &str) -> (String, Option<String>) {
        let opener = Opener {
            window,
            program: "opener".into(),
            cli: CLI.into(),
        };
        let command = opener.command(&Environment::default(), title, &"2f74".parse().unwrap());
        let args: Vec<_> = command
            .get_args()
            .map(|arg| arg.to_str().unwrap())
            .collect();
        (
            args.join("|"),
            command
                .get_envs()
                .find_map(|(_, value)| Some(value?.to_str()?.to_owned())),
        )
    }

    #[test]
    fn no_shell_is_given_a_title_or_a_path_as_code() {
        let title = "a \"b\" & %PATH% !x!";
        assert_eq!(
            line(Window::WindowsTerminal, title),
            (
                r"-w|new|new-tab|--|C:\a b&c!\;中\pi-freebuff.exe|worker-host|2f74".to_owned(),
                None
            )
        );
        let (args, host) = line(Window::Powershell, title);
        assert!(
            args.ends_with("Start($env:PI_TERMINAL_WORKER_HOST, 'worker-host 2f74')"),
            "{args}"
        );
        assert_eq!(host.as_deref(), Some(CLI));
        assert_eq!(
            line(Window::Cmd, title),
            (
                "/d|/v:off|/c|start|%PI_TERMINAL_WORKER_HOST%|worker-host|2f74".to_owned(),
                Some(format!("\"\" \"{CLI}\""))
            )
        );
    }

    #[test]
    fn a_tmux_name_is_neither_a_format_nor_the_end_of_a_command() {
        assert!(
            line(Window::Tmux, "#(id); x;")
                .0
                .starts_with(r"new-window|-d|-n|##(id); x\;|--|")
        );
    }
}
