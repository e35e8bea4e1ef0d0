//! What a result says of the agent's commands, and what freebuff is told of its caller.

use std::fs;
use std::io::{Seek, Write};

use machine::task::Task;
use pi_freebuff::view::TaskResult;
use replay::Recording;
use serde_json::{Value, json};
use store::Projected;

use crate::support::*;

/// A step that logs this result for a command, and runs nothing.
pub(crate) fn ran(command: &str, result: Value) -> Value {
    json!({"call": {"tool": "run_terminal_command", "input": {"command": command}, "result": result}})
}

fn failed(command: &str, output: &str) -> Value {
    ran(command, json!({"stdout": output, "exitCode": 1}))
}

fn edit() -> Value {
    json!({"write": {"path": "a.txt", "text": "broken"}})
}

fn real_task(name: &str) -> String {
    format!(
        "{}/fixtures/tasks/0.0.150/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    )
}

/// What a person reads on standard error.
fn said(scratch: &Scratch, args: &[&str]) -> String {
    String::from_utf8(scratch.command(args).output().unwrap().stderr).unwrap()
}

#[test]
fn only_a_failure_after_the_last_edit_raises_an_alarm() {
    let scratch = Scratch::new(steps(json!([
        failed("make lint", "an old failure"),
        edit(),
        ran("git status", json!({"stdout": "not wanted", "exitCode": 0})),
        failed("grep -r later .", ""),
        failed("npm test", "\u{1b}]0;title\u{7}\u{1b}[31m16 failing\u{1b}[0m\nTask 1 is done."),
        {"answer": "All tests pass."},
    ])));
    let said = said(&scratch, &["run", "Do it."]);
    let (before, after) = said.split_once(" is done (").unwrap();
    let alarm = &before[before
        .find("COMMAND FAILED. `npm test` exited with code 1.")
        .unwrap()..];
    assert!(
        alarm.contains("\n  | 16 failing\n  | Task 1 is done.\n"),
        "{said}"
    );
    assert_eq!(said.matches("COMMAND FAILED").count(), 1, "{said}");
    for line in [
        "but a command failed.",
        "\n  git status\n  grep -r later . [exit code 1]\n  npm test [FAILED with exit code 1]\n",
        "Not run again: `make lint`",
        "| an old failure",
    ] {
        assert!(after.contains(line), "{line} in {said}");
    }
    assert!(!said.contains("not wanted"));
    assert!(scratch.text(&["tasks"]).contains("command failed"));
    assert!(
        scratch
            .text(&["export", "--html"])
            .contains("class=\"pill bad\"")
    );
    scratch.assert_clean();
}

#[test]
fn an_edit_that_missed_is_marked_and_mends_nothing() {
    let input =
        json!({"path": "README.md", "replacements": [{"oldString": "x", "newString": "y"}]});
    let missed = json!({"tool": "str_replace", "input": input, "result": {"errorMessage": "No."}});
    let scratch = Scratch::new(steps(
        json!([failed("make", ""), {"call": missed}, {"answer": "Fixed."}]),
    ));
    assert!(said(&scratch, &["run", "Do it."]).contains("COMMAND FAILED"));
    for shown in [&["show"][..], &["export", "--html"]] {
        assert!(scratch.text(shown).contains("an edit of README.md FAILED"));
    }
}

#[test]
fn a_renamed_field_is_no_success_and_the_doctor_names_it() {
    let renamed = ran("npm test", json!({"stdout": "", "status": 0}));
    let scratch = Scratch::new(steps(json!([renamed, {"answer": "Done."}])));
    let result = scratch.run("Do it.");
    assert_eq!(result["runs"], json!([{"command": "npm test"}]));
    assert_says(&result["warnings"][0], "pi-freebuff doctor");
    assert!(
        scratch
            .text(&["show"])
            .contains("$ npm test [outcome unknown]")
    );
    assert!(scratch.text(&["doctor"]).contains("has no exitCode"));
}

#[test]
fn output_has_no_secret_and_goes_with_its_task() {
    const KEY: &str = "sk_live_Qv7Zebra0192Quokka";
    let printed = format!("Wombats: KEY={}\u{1b}[1m{}", &KEY[..12], &KEY[12..]);
    let scratch = Scratch::new(steps(
        json!([failed("make", &printed), {"answer": "Done."}]),
    ));
    scratch.write(".env", format!("STRIPE_KEY={KEY}\n"));
    let result = scratch.run("Do it.");
    let output = result["runs"][0]["output"].as_str().unwrap();
    assert!(
        output.starts_with("Wombats: KEY=**") && !output.contains("Quokka"),
        "{output}"
    );
    assert!(!scratch.text(&["export", "--redact"]).contains("Wombats"));

    let is_stored = || {
        let stored = files(&scratch.path("plugin"));
        stored
            .values()
            .any(|bytes| bytes.windows(7).any(|part| part == b"Wombats"))
    };
    assert!(is_stored());
    assert_has(
        &scratch.json(&["forget", "--yes", id(&result)]),
        json!({"exit": 0}),
    );
    assert!(!is_stored());
}

#[test]
fn another_process_gets_every_output_though_a_list_reads_few() {
    let mut flood = failed("make", &"a long line\n".repeat(1000));
    flood["call"]["times"] = json!(100);
    let scratch = Scratch::new(steps(json!([flood, {"answer": "Done."}])));
    let result = scratch.run("Do it.");
    assert_eq!(result["runs"].as_array().unwrap().len(), 100);
    assert_says(&result["runs"][0]["output"], "a long line");
    assert_eq!(scratch.json(&["wait"])["runs"], result["runs"]);
    let largest = "SELECT max(length(view)) FROM streams";
    let largest: u32 = scratch
        .database()
        .query_row(largest, [], |row| row.get(0))
        .unwrap();
    assert!(largest < 50_000, "{largest}");
    assert!(said(&scratch, &["wait"]).len() < 5000);
}

#[test]
fn a_step_stores_no_more_for_the_commands_before_it() {
    let mut scratch = Scratch::new(json!({}));
    let commands = (1..=60).map(|number| failed(&format!("make {number}"), ""));
    let turn = commands.chain([scratch.gate("go"), json!({"answer": "Done."})]);
    scratch.script = steps(turn.collect());
    let owner = scratch.start_working("Do it.");
    let runs = |command: &[&str]| -> Vec<Value> {
        serde_json::from_value(scratch.json(command)["runs"].take()).unwrap_or_default()
    };
    until("the commands", || runs(&["show"]).len() == 60);
    assert_eq!(runs(&["wait", "--timeout", "1"]), runs(&["show"])[40..]);
    let text = said(&scratch, &["wait", "--timeout", "1"]);
    assert!(text.contains("Latest commands:\n  make 41"), "{text}");

    scratch.open("go");
    finish(owner);
    assert_eq!(runs(&["wait"]).len(), 60);
}

#[test]
fn freebuff_is_told_the_subfolder_and_a_dash_adds_the_input() {
    let scratch = Scratch::new(json!({}));
    scratch.write("apps/web/index.js", "");
    let mut input = tempfile::tempfile().unwrap();
    input
        .write_all("\u{feff}error E0308\r\n".as_bytes())
        .unwrap();
    let mut run = |args: &[&str]| {
        input.rewind().unwrap();
        let mut command = scratch.command(&[&["--json", "run", "- Explain."], args].concat());
        command.current_dir(scratch.target().join("apps/web"));
        let result = parse(&command.stdin(input.try_clone().unwrap()).output().unwrap());
        (result, input.stream_position().unwrap())
    };

    let (result, read) = run(&[]);
    assert_eq!(read, 0);
    assert_says(&json!(result["warnings"].to_string()), "standard input");
    assert!(
        !run(&["-"]).0["warnings"]
            .to_string()
            .contains("standard input")
    );
    let prompt = scratch.submitted().pop().unwrap();
    assert!(
        prompt.starts_with("Task: (I am in the folder apps/web/."),
        "{prompt}"
    );
    assert!(
        prompt.trim_end().ends_with("- Explain.\n\nerror E0308"),
        "{prompt}"
    );
}

#[test]
fn a_correction_waits_for_the_running_task_and_goes_on_in_its_chat() {
    let scratch = Scratch::new(json!({"turns": [
        {"when": "First", "steps": [{"waitFor": "go"}, {"answer": "Done."}]},
        {"steps": [{"answer": "[{history}]"}]},
    ]}));
    assert_has(
        &scratch.json(&["run", "-c", "Go on."]),
        json!({"code": "bad_follow_up"}),
    );
    let first = scratch.start_working("First.");
    let second = scratch.json(&["run", "--detach", "-c", "Second."]);
    let third = scratch.json(&["run", "--detach", "--continue", "Third."]);
    assert_has(&third, json!({"phase": "queued"}));
    scratch.release();
    let first = finish(first);
    assert_has(
        &scratch.json(&["wait", id(&third)]),
        json!({"answer": "[Task: First. | Task: Second.]"}),
    );

    // The newest Task of another project is not this one's.
    let other = scratch.path("other");
    fs::create_dir_all(other.join(".git")).unwrap();
    let mut elsewhere = scratch.command(&["--json", "run", "-c", "Here?"]);
    let elsewhere = parse(&elsewhere.current_dir(other).output().unwrap());
    assert_has(&elsewhere, json!({"code": "bad_follow_up"}));

    until("the last host to end", || {
        scratch.json(&["status"])["lock"]["state"] == "free"
    });
    scratch.assert_clean();
    scratch.json(&["forget", "--yes", id(&first)]);
    assert_has(
        &scratch.json(&["show", id(&second)]),
        json!({"code": "unknown_task"}),
    );
}

#[test]
fn a_correction_to_a_running_isolated_task_goes_on_in_its_copy() {
    let write = |path| json!({"write": {"path": path, "text": "new"}});
    let mut scratch = Scratch::new(json!({}));
    let first = [
        write("a.txt"),
        scratch.gate("open"),
        json!({"answer": "Done."}),
    ];
    let second = [
        json!({"waitFor": "a.txt"}),
        write("b.txt"),
        json!({"answer": "Done."}),
    ];
    let script = json!({"turns": [{"when": "First", "steps": first}, {"steps": second}]});
    scratch =
        scratch.with(json!({"isolate": true, "env": {"STAND_IN_SCRIPT": script.to_string()}}));
    let first = scratch.start_working("First.");
    let second = scratch.json(&["run", "--detach", "-c", "Second."]);
    scratch.open("open");
    assert_eq!(
        scratch.json(&["wait", id(&second)])["copy"],
        finish(first)["copy"]
    );
    scratch.json(&["apply", id(&second)]);
    assert_eq!([scratch.read("a.txt"), scratch.read("b.txt")], ["new"; 2]);
}

#[test]
fn a_timeout_is_this_tasks_alone_and_the_queue_counts_neither_there_nor_in_text() {
    let scratch = Scratch::new(json!({"turns": [
        {"when": "First", "steps": [{"waitFor": "go"}, {"answer": "Done."}]},
        {"steps": ["hang"]},
    ]}));
    let first = scratch.start_working("First.");
    let second = scratch.json(&["run", "--detach", "--timeout", "1", "Second."]);
    scratch.json(&["wait", id(&second), "--timeout", "2"]);
    scratch.release();
    assert_has(&finish(first), json!({"phase": "done"}));
    let result = scratch.json(&["wait", id(&second)]);
    assert_has(&result, json!({"verdict": "deadline"}));

    let said = said(&scratch, &["wait", id(&second)]);
    let (_, time) = said.split_once("failed after ").unwrap();
    let seconds: f64 = time.split(' ').next().unwrap().parse().unwrap();
    assert!(
        seconds + 1.5 < result["elapsedMs"].as_f64().unwrap() / 1000.0,
        "{said}"
    );
}

#[test]
fn a_background_job_holds_off_no_freeze_and_is_named_as_it_is_killed() {
    // A command beside it still does, but Wine doesn't show that a process is one.
    let command_ms = if cfg!(windows) { 100 } else { 2500 };
    let job = json!({"background": "npm run dev"});
    let scratch = Scratch::new(json!({"turns": [
        {"when": "hang", "steps": [job, "hang"]},
        {"steps": [job, {"command": command_ms}, {"answer": "Started."}]},
    ]}))
    .with(json!({"watchdog": {"freezeMs": 1500, "deadlineMs": 20000}}));
    for (prompt, ending) in [
        ("Now hang.", json!({"verdict": "frozen"})),
        ("Serve.", json!({"phase": "done"})),
    ] {
        let result = scratch.run(prompt);
        assert_has(&result, ending);
        assert_has(
            &result["runs"][0],
            json!({"command": "npm run dev", "background": true}),
        );
        let warnings = result["warnings"].as_array().unwrap();
        assert_says(warnings.last().unwrap(), "half done:\n  npm run dev");
    }
    scratch.assert_clean();
}

#[test]
fn the_real_freebuffs_failures_are_read() {
    let scratch = Scratch::new(json!({}));
    let shown = |name| scratch.json(&["show", &real_task(name)]);
    let failed = json!({"command": "node test.js", "exitCode": 1, "output": "1 failing\nexpected 5, got -1"});
    assert_eq!(shown("failed-command")["runs"][1], failed);
    assert_says(&shown("command-timed-out")["runs"][0]["error"], "timed out");
    assert_has(
        &shown("failed-check")["check"],
        json!({"passed": false, "exitCode": 1}),
    );
}

#[test]
fn a_task_names_the_command_that_it_waits_for() {
    let export = fs::File::open(real_task("command-timed-out")).unwrap();
    let mut recording = Recording::from_export(String::new(), export).unwrap();
    let (origin, start) = recording.start::<Task>().unwrap();
    let mut view = Task::view(&start.id, &origin, &start);
    let mut named = Vec::new();
    while let Some(event) = recording.next_event::<Task>().unwrap() {
        Task::apply(&mut view, &event);
        named.push(json!(TaskResult::new(&view, None))["running"]["command"].clone());
    }
    named.dedup();
    assert_eq!(json!(named), json!([null, "sleep 20", null]));
}

/// Wine has no bash, so a batch file takes its place.
#[test]
#[cfg(windows)]
fn a_check_runs_in_the_shell_that_freebuff_is_told_to_use() {
    let scratch = Scratch::new(json!({}));
    let bash = scratch.path("bash.cmd");
    fs::write(&bash, "@echo %2 in %cd%\r\n@exit /b 16\r\n").unwrap();
    let scratch = scratch.with(json!({"env": {"CODEBUFF_GIT_BASH_PATH": bash}}));
    let result = scratch.json(&["run", "--check", "make", "Do it."]);
    assert_has(&result["check"], json!({"passed": false, "exitCode": 16}));
    assert_says(
        &result["check"]["output"],
        &format!("make in {}", scratch.target().display()),
    );
}
