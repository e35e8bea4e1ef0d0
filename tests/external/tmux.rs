//! What a real terminal shows once `capture` has given it back.

use std::process::Command;

use serde_json::json;

use crate::support::*;

/// A tmux server of the test's own, with `capture` in its one window.
struct Window(Scratch);

impl Window {
    fn open() -> Self {
        let window = Self(Scratch::new(json!({})));
        let line = r#"echo Earlier output.; "$0" capture; exec cat"#;
        window.tmux(&[
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            "160",
            "-y",
            "48",
            "sh",
            "-c",
            line,
            BINARY,
        ]);
        window.sees("Enter a coding task");
        window
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.env_clear()
            .envs(self.0.env().iter())
            .current_dir(self.0.target());
        let output = tmux
            .arg("-uS")
            .arg(self.0.path("tmux"))
            .args(args)
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn sees(&self, words: &str) -> String {
        eventually(words, || {
            Some(self.tmux(&["capture-pane", "-p"])).filter(|screen| screen.contains(words))
        })
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

pub(crate) fn the_summary_comes_after_freebuffs_last_words() {
    let window = Window::open();
    for (key, words) in [
        ("Hello", "Hello"),
        ("Enter", "received"),
        ("C-c", "again to exit"),
    ] {
        window.tmux(&["send-keys", key]);
        window.sees(words);
    }
    window.tmux(&["send-keys", "C-c"]);
    let screen = window.sees("To remove this capture");
    assert!(
        screen.contains("\nTo continue this session later, run:\nfreebuff --continue "),
        "{screen}"
    );
}

pub(crate) fn the_main_screen_comes_back_after_a_kill() {
    let window = Window::open();
    let pids = window
        .0
        .running()
        .into_iter()
        .rev()
        .map(|pid| pid.to_string());
    Command::new("kill")
        .arg("-KILL")
        .args(pids)
        .status()
        .unwrap();
    let screen = window.sees("To remove this capture");
    assert!(
        screen.starts_with("Earlier output.\n") && !screen.contains("Enter a coding task"),
        "{screen}"
    );
}
