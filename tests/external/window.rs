//! A real terminal: a tmux server of the test's own, with one window.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Scratch, eventually};

pub(crate) struct Window {
    socket: PathBuf,
}

impl Window {
    /// Runs `command` in the project, with only the variables that it names.
    pub(crate) fn open(scratch: &Scratch, command: &Command, columns: u16) -> Self {
        let socket = scratch.path("tmux");
        let variables = command.get_envs();
        let status = Command::new("tmux")
            .env_clear()
            .envs(variables.filter_map(|(name, value)| Some((name, value?))))
            .current_dir(scratch.target())
            .args(["-f", "/dev/null", "-uS"])
            .arg(&socket)
            .args(["new-session", "-d", "-y", "60", "-x", &columns.to_string()])
            .arg(command.get_program())
            .args(command.get_args())
            .status();
        assert!(status.unwrap().success());
        Self { socket }
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        let output = tmux.arg("-uS").arg(&self.socket).args(args).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    pub(crate) fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub(crate) fn paste(&self, text: &str) {
        self.tmux(&["set-buffer", "--", text]);
        self.tmux(&["paste-buffer", "-p"]);
    }

    /// Pastes a line, and sends it.
    pub(crate) fn say(&self, line: &str) {
        self.paste(line);
        self.press("Enter");
    }

    pub(crate) fn resize(&self, columns: u16) {
        self.tmux(&["resize-window", "-x", &columns.to_string()]);
    }

    pub(crate) fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// The same, with the sequences that set its colours.
    pub(crate) fn painted(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-e"])
    }

    #[track_caller]
    pub(crate) fn sees(&self, words: &str) -> String {
        eventually(words, || {
            Some(self.screen()).filter(|screen| screen.contains(words))
        })
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}
