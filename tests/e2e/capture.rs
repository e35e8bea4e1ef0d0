//! `capture`, with the test as the person at its terminal.

use serde_json::json;
use stand_in::KeyKind::{Enter, Paste};

use crate::support::*;

#[test]
fn each_turn_becomes_a_task_and_no_key_is_ours() {
    let scratch = Scratch::new(
        json!({"start": "continue", "wording": {"thinking...": "pondering", "working...": "pondering", "Add to the current": "Extend the"}, "turns": [
            {"when": "Slow", "steps": [{"waitFor": "go"}, {"error": {"message": "Oops"}}]},
        ]}),
    );
    let mut person = scratch.seat(&["capture"]);
    let has_ended = |tasks: usize| {
        until("the Task", || {
            scratch.json(&["status"])["archive"]["count"] == tasks
        })
    };
    let dumps = || {
        let files = files(&scratch.path("freebuff/screen-dumps")).into_values();
        String::from_utf8(files.flatten().collect()).unwrap()
    };

    person.sees("Session ended");
    assert_has(
        &scratch.json(&["status"]),
        json!({"lock": {"kind": "capture"}}),
    );
    person.types("\r");
    for (number, prompt) in ["Quick one", "Slow one"].into_iter().enumerate() {
        person.sees("Enter a coding task");
        person.types(&format!("\x1b[200~{prompt}\x1b[201~"));
        person.sees(prompt);
        person.types("\r");
        if number == 1 {
            until("a dump", || {
                scratch.json(&["status"])["screenDrift"] == true
            });
            std::fs::write(scratch.target().join("go"), "").unwrap();
        }
        has_ended(number + 1);
    }
    person.types("Never sent");
    person.sees("Never sent");
    until("the draft's dump", || dumps().contains("xxxxx xxxx"));
    person.types("\x03");
    person.sees("Enter a coding task");
    person.types("\x03");
    person.sees("again to exit");
    person.types("\x03");

    let table = person.sees("To remove this capture");
    assert_eq!(person.status(), 0);
    assert!(
        table.contains("Recorded 2 turns.") && table.contains("This capture keeps"),
        "{table}"
    );
    assert!(
        table
            .lines()
            .any(|row| row.split_whitespace().take(2).eq(["working", "degraded"])),
        "{table}"
    );
    assert_eq!(scratch.keys()[..5], [Enter, Paste, Enter, Paste, Enter]);
    let dumped = dumps();
    assert!(
        dumped.contains("pondering") && dumped.contains("Extend the task"),
        "{dumped}"
    );
    assert!(
        !["Quick", "Slow", "Never", "received", "Oops"]
            .iter()
            .any(|word| dumped.contains(word)),
        "{dumped}"
    );

    let tasks = scratch.json(&["tasks"])["tasks"].take();
    assert_has(
        &scratch.json(&["show", id(&tasks[1])]),
        json!({"answer": "The stand-in received: Quick one"}),
    );
    assert_has(&tasks[0], json!({"reason": "agent_error"}));
    assert_has(
        &scratch.json(&["replay", "--all"]),
        json!({"reproduced": true, "total": 2}),
    );
    assert_has(
        &scratch.json(&["log", "verify"]),
        json!({"ok": true, "open": 1}),
    );

    assert_has(
        &scratch.json(&["forget", "--yes", id(&tasks[0])]),
        json!({"forgotten": [id(&tasks[1]), id(&tasks[0])]}),
    );
    assert_eq!(
        [scratch.holders("Quick one"), scratch.holders("Never sent")],
        [[""; 0]; 2]
    );
}

#[test]
fn it_needs_a_terminal() {
    let scratch = Scratch::new(json!({}));
    assert_says(&scratch.json(&["capture"])["message"], "not a terminal");
    assert_eq!(scratch.started(), []);
}
