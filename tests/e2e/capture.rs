//! `capture`, with the test as the person at its terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use machine::{Decoder, Terminal};
use portable_pty::{CommandBuilder, PtySize};
use serde_json::json;
use stand_in::KeyKind::{CtrlC, Enter, Paste};

use crate::support::*;

#[test]
fn each_turn_becomes_a_task_and_no_key_is_ours() {
    let scratch = Scratch::new(
        json!({"start": "continue", "wording": {"thinking...": "pondering", "working...": "pondering", "Add to the current": "Extend the"}, "turns": [
            {"when": "Slow", "steps": [{"waitFor": "go"}, {"error": {"message": "Oops"}}]},
        ]}),
    );
    let pty = portable_pty::native_pty_system()
        .openpty(PtySize { rows: 30, cols: 100, ..PtySize::default() })
        .unwrap();
    let mut command = CommandBuilder::new(BINARY);
    command.arg("capture");
    command.cwd(scratch.target());
    scratch.env().iter().for_each(|(name, value)| command.env(name, value));
    let mut capture = pty.slave.spawn_command(command).unwrap();

    let (terminal, mut output) =
        (Arc::new(Mutex::new(Terminal::default())), pty.master.try_clone_reader().unwrap());
    let drawn = terminal.clone();
    std::thread::spawn(move || {
        let (mut decoder, mut buffer) = (Decoder::default(), [0; 4096]);
        while let Ok(length @ 1..) = output.read(&mut buffer) {
            drawn.lock().unwrap().feed(&decoder.decode(&buffer[..length]));
        }
    });
    let sees = |words: &str| until(words, || terminal.lock().unwrap().text().contains(words));
    let mut keyboard = pty.master.take_writer().unwrap();
    let mut types = |keys: &str| keyboard.write_all(keys.as_bytes()).unwrap();
    let has_ended =
        |tasks: usize| until("the Task", || scratch.json(&["status"])["archive"]["count"] == tasks);

    sees("Session ended");
    assert_has(&scratch.json(&["status"]), json!({"lock": {"kind": "capture"}}));
    types("\r");
    for (number, prompt) in ["Quick one", "Slow one"].into_iter().enumerate() {
        sees("Enter a coding task");
        types(&format!("\x1b[200~{prompt}\x1b[201~"));
        sees(prompt);
        types("\r");
        if number == 1 {
            until("a dump", || scratch.json(&["status"])["screenDrift"] == true);
            std::fs::write(scratch.target().join("go"), "").unwrap();
        }
        has_ended(number + 1);
    }
    types("\x03");
    sees("again to exit");
    types("\x03");

    sees("Recorded 2 turns.");
    assert!(capture.wait().unwrap().success());
    let table = terminal.lock().unwrap().text();
    assert!(table.lines().any(|row| row.split_whitespace().take(2).eq(["working", "degraded"])), "{table}");
    assert_eq!(scratch.keys(), [Enter, Paste, Enter, Paste, Enter, CtrlC, CtrlC]);

    let tasks = scratch.json(&["tasks"])["tasks"].take();
    assert_has(
        &scratch.json(&["show", id(&tasks[1])]),
        json!({"answer": "The stand-in received: Quick one"}),
    );
    assert_has(&tasks[0], json!({"reason": "agent_error"}));
    assert_has(&scratch.json(&["replay", "--all"]), json!({"reproduced": true, "total": 2}));
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true, "open": 1}));
}

#[test]
fn it_needs_a_terminal() {
    let scratch = Scratch::new(json!({}));
    assert_says(&scratch.json(&["capture"])["message"], "not a terminal");
    assert_eq!(scratch.started(), []);
}
