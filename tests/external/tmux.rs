//! What a real terminal shows once `capture` has given it back.

use std::process::Command;

use serde_json::json;

use crate::support::*;
use crate::window::Window;

/// The window comes last, so that it closes while its socket is still there.
fn capture() -> (Scratch, Window) {
    let scratch = Scratch::new(json!({}));
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        r#"echo Earlier output.; "$0" capture; exec cat"#,
        BINARY,
    ]);
    let window = Window::open(&scratch, shell.envs(scratch.env().iter()), 160);
    window.sees("Enter a coding task");
    (scratch, window)
}

pub(crate) fn the_summary_comes_after_freebuffs_last_words() {
    let (_scratch, window) = capture();
    for (key, words) in [
        ("Hello", "Hello"),
        ("Enter", "received"),
        ("C-c", "again to exit"),
    ] {
        window.press(key);
        window.sees(words);
    }
    window.press("C-c");
    let screen = window.sees("To remove this capture");
    assert!(
        screen.contains("\nTo continue this session later, run:\nfreebuff --continue "),
        "{screen}"
    );
}

pub(crate) fn the_main_screen_comes_back_after_a_kill() {
    let (scratch, window) = capture();
    let pids = scratch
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
