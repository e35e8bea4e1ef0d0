//! Explaining a Task, trying another policy on it, and passing it on.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/tasks");

fn fixture(name: &str) -> String {
    format!("{CORPUS}/0.0.142/{name}.jsonl")
}

#[test]
fn every_fixture_reproduces_with_no_log() {
    let scratch = Scratch::new(json!({}));
    let files: Vec<_> = files(CORPUS.as_ref())
        .into_keys()
        .map(|path| path.display().to_string())
        .collect();
    let args: Vec<_> = ["replay"]
        .into_iter()
        .chain(files.iter().map(String::as_str))
        .collect();
    let replayed = scratch.json(&args);
    assert_has(
        &replayed,
        json!({"reproduced": true, "total": files.len(), "exit": 0}),
    );
    let is_current = |task: &Value| task["rulesChanged"] == false;
    assert!(
        replayed["tasks"].as_array().unwrap().iter().all(is_current),
        "run the update-corpus example"
    );
    assert_has(
        &scratch.json(&["show", &fixture("tools")]),
        json!({"answer": "All four tools ran.", "changedFiles": ["notes.txt"]}),
    );
    assert!(!scratch.path("plugin").exists());
}

#[test]
fn another_policy_changes_a_verdict_or_is_inconclusive() {
    let scratch = Scratch::new(json!({}));
    let what_if = |name, setting| scratch.json(&["replay", &fixture(name), "--set", setting]);
    assert_has(
        &what_if("long-command", "watchdog.freezeMs=3000"),
        json!({"reproduced": true, "exit": 0}),
    );

    let shorter = what_if("long-command", "watchdog.deadlineMs=5000");
    assert_has(
        &shorter,
        json!({
            "reproduced": false, "exit": 1, "inconclusive": null, "recorded": {"phase": "done"},
            "replayed": {"phase": "failed", "verdict": "deadline"}, "divergence": {"recorded": null, "replayed": {"rule": "timer.deadline"}},
        }),
    );
    assert_says(&shorter["divergence"]["screen"], "Running a long command.");
    assert_says(
        &what_if("tools", "trustAgents=true")["inconclusive"]["reason"],
        "trustAgents",
    );
    for setting in [
        "watchdog.freezems=1",
        "watchdog.freezeMs=soon",
        "signatures.log=1",
        "freezeMs",
    ] {
        assert_has(
            &what_if("tools", setting),
            json!({"code": "bad_config", "exit": 2}),
        );
    }
}

#[test]
fn a_result_is_never_invented() {
    // The short deadline only makes a recording that ends while its turn goes on.
    for (script, settings, setting, reason) in [
        (
            steps(json!(["hang"])),
            json!({"watchdog": {"deadlineMs": 200}}),
            "watchdog.deadlineMs=900000",
            "past the end",
        ),
        (
            json!({"afterSubmit": "cost"}),
            json!({}),
            "confirmCost=true",
            "send a key",
        ),
    ] {
        let scratch = Scratch::new(script).with(settings);
        scratch.run("Hello.");
        let result = scratch.json(&["replay", "--set", setting]);
        assert_has(
            &result,
            json!({"reproduced": false, "replayed": {"phase": "inconclusive", "verdict": null}}),
        );
        assert_says(&result["inconclusive"]["reason"], reason);
    }

    // Withholding the key ends the Task there and then, so that result is known.
    let scratch = Scratch::new(json!({"afterSubmit": "cost"})).with(json!({"confirmCost": true}));
    let task = scratch.run("Hello.");
    assert_has(
        &scratch.json(&["replay", "--set", "confirmCost=false"]),
        json!({"replayed": {"reason": "cost_confirmation"}}),
    );
    let table = scratch.text(&["replay", "--all", "--set", "confirmCost=false"]);
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(
        row,
        [id(&task), "done", "driver_error", "(cost_confirmation)"]
    );
}

#[test]
fn a_screen_can_be_seen_at_any_moment() {
    let scratch = Scratch::new(json!({}));
    let file = fixture("long-command");
    let timeline = scratch.json(&["show", &file])["timeline"].take();
    let enter = timeline
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["rule"] == "submit.enter")
        .unwrap();
    assert_says(&enter["evidence"], "Task: Run a command");

    let screen = |at: &str| scratch.json(&["screen", &file, "--at", at])["screen"].take();
    assert_eq!(
        [
            screen("0"),
            screen(&format!("{}ms", enter["atMs"])),
            screen("0m7.5s")
        ],
        ["blank", "draft", "working"]
    );
    assert_eq!(
        scratch
            .command(&["screen", &file, "--at", "soon"])
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
}

#[test]
fn watch_follows_a_task_from_another_process() {
    let scratch = Scratch::new(steps(
        json!([{"say": "Halfway there."}, {"waitFor": "go"}, {"answer": "Done."}]),
    ));
    assert_has(&scratch.json(&["watch"]), json!({"code": "no_active_task"}));
    let task = scratch.start_working("Hello.");
    let mut watch = scratch.command(&["watch"]).spawn().unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(watch.stdout.take().unwrap()))
        .map(Result::unwrap);
    assert!(lines.any(|line| line.contains("Halfway there.")));

    fs::write(scratch.target().join("go"), "").unwrap();
    assert!(lines.last().unwrap().contains("is done") && watch.wait().unwrap().success());
    assert_has(&finish(task), json!({"phase": "done"}));
}

#[test]
fn a_cast_holds_the_output_and_the_keys() {
    let output = Scratch::new(json!({}))
        .command(&["export", "--cast", &fixture("tools")])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("holds the prompt"));
    let lines: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_has(&lines[0], json!({"version": 2, "width": 160, "height": 48}));
    assert!(lines[1..].is_sorted_by_key(|event| event[0].as_f64()));
    assert_eq!(
        lines
            .iter()
            .filter(|event| event[1] == "i" && event[2] == "\r")
            .count(),
        2
    );

    let mut terminal = machine::Terminal::default();
    for event in lines.iter().filter(|event| event[1] == "o") {
        terminal.feed(event[2].as_str().unwrap());
    }
    assert!(terminal.text().contains("Running a command."));
}
