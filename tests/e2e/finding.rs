//! The next morning: finding a Task, and seeing what it did.

use std::fs;

use machine::task::Task;
use machine::{Millis, Phase};
use serde_json::{Value, json};

use crate::support::*;

/// How long a Task took from its turn in the queue to a Phase, by the log.
fn time_to(phase: Phase, id: &str, scratch: &Scratch) -> Option<Millis> {
    let log = store::Log::open(&scratch.config().plugin_dir).unwrap();
    let task = log.view::<Task>(&id.parse().unwrap()).unwrap().unwrap();
    let at = |phase| Some(task.phases().find(|change| change.phase == phase)?.at_ms);
    Some(at(phase)? - at(Phase::Submitting)?)
}

fn a_days_work() -> (Scratch, [String; 3]) {
    let mut scratch = Scratch::new(json!({"version": "0.2.1"}));
    let renames = json!([
        {"write": {"path": "src/Parser_v2.rs", "text": "a\nb\n"}},
        scratch.gate("written"),
        {"delete": "README.md"},
        scratch.gate("deleted"),
        {"answer": "Η ΟΔΟΣ is 100% \"done\"."},
    ]);
    let fails = json!([{"say": "Halfway there."}, {"error": {"message": "Down", "status": 500}}]);
    scratch.script["turns"] =
        json!([{"when": "Straße", "steps": renames}, {"when": "解析器", "steps": fails}]);

    let owner = scratch.start_working(&format!("{} Rename the Straße.", "Padding. ".repeat(20)));
    for (step, gate) in [(1, "written"), (2, "deleted")] {
        scratch.until_snapshot_after(step);
        scratch.open(gate);
    }
    let first = finish(owner);
    let second = scratch.run("修复解析器的错误");

    scratch.script["version"] = json!("0.2.2");
    fs::create_dir_all(scratch.path("other/.git")).unwrap();
    let third = finish(
        scratch
            .command(&["run", "--json", "Hello."])
            .current_dir(scratch.path("other"))
            .spawn()
            .unwrap(),
    );
    (
        scratch,
        [first, second, third].map(|task| id(&task).to_owned()),
    )
}

fn found(scratch: &Scratch, options: &[&str]) -> Vec<String> {
    let listed = scratch.json(&[&["tasks"], options].concat());
    listed["tasks"]
        .as_array()
        .unwrap_or_else(|| panic!("{listed}"))
        .iter()
        .map(|task| id(task).to_owned())
        .collect()
}

#[test]
fn a_task_is_found_by_any_part_of_its_text_and_by_where_when_and_how_it_ended() {
    let (scratch, ids) = a_days_work();
    let expect = |options: &[&str], numbers: &[usize]| {
        assert_eq!(
            found(&scratch, options),
            Vec::from_iter(numbers.iter().map(|&number| ids[number].clone())),
            "{options:?}"
        );
    };
    for text in [
        "STRASSE",
        "οδος",
        "parser",
        r"src\parser",
        "rm readme",
        "100%",
        "\"done\"",
        "v2",
        "rename  οδος",
    ] {
        expect(&["--search", text], &[0]);
    }
    for text in ["解析", "误", "halfway"] {
        expect(&["--search", text], &[1]);
    }
    for text in [
        "parser 解析",
        "NOT",
        "pars*",
        "a OR b",
        "%%",
        "'; DROP TABLE tasks",
        "--",
        "text:a",
    ] {
        expect(&["--search", text], &[]);
    }
    expect(&["--failed"], &[1]);
    expect(&["--here"], &[1, 0]);
    expect(&["--here", "--since", "1h", "-n", "1"], &[1]);
    expect(&["--since", "2999-01-01"], &[]);
    expect(&["--failed", "--search", "parser"], &[]);

    fs::write(
        scratch.path("plugin/search.db"),
        "Not a database.".repeat(99),
    )
    .unwrap();
    assert_says(
        &scratch.json(&["tasks", "--failed"])["message"],
        "Delete it",
    );
    scratch.json(&["log", "rebuild"]);
    expect(&["--failed"], &[1]);

    for file in ["events.db", "tasks"] {
        fs::rename(scratch.path("plugin").join(file), scratch.path(file)).unwrap();
    }
    assert_has(&scratch.json(&["stats"]), json!({"total": 0}));
}

#[test]
fn a_running_task_is_found_and_then_its_answer() {
    let scratch = slow();
    let owner = scratch.start_working("Be slow with the lexer.");
    assert_eq!(
        [
            &["--search", "LEXER"][..],
            &["--search", "answer"],
            &["--failed"]
        ]
        .map(|words| found(&scratch, words).len()),
        [1, 0, 0]
    );
    scratch.release();
    let task = finish(owner);
    assert_eq!(found(&scratch, &["--search", "lexer answer"]), [id(&task)]);
}

#[test]
fn a_row_a_story_and_the_totals() {
    let (scratch, ids) = a_days_work();
    let rows = scratch.text(&["tasks"]);
    let row: Vec<_> = rows
        .lines()
        .last()
        .unwrap()
        .split("  ")
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .collect();
    assert_eq!(
        [row[0], row[2], row[3], row[4]],
        [&ids[0], "my project", "done", "LOST applied 2 files +2 -1"]
    );
    #[cfg(unix)]
    {
        let screen = scratch.seat(&["tasks"]).sees("Padding.");
        assert!(
            screen.lines().count() == 3 && screen.ends_with('…'),
            "{screen}"
        );
    }

    let end = &ids[0][ids[0].len() - 8..];
    let shown = scratch.text(&["show", end]);
    let labels: Vec<_> = shown
        .lines()
        .filter_map(|line| line.get(..9))
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .collect();
    assert_eq!(
        labels[..8],
        [
            "Prompt",
            "State",
            "Lost work",
            "Step 1",
            "Step 2",
            "Step 3",
            "Answer",
            "Task"
        ]
    );
    let step = |number: u8| {
        shown
            .split("\nStep ")
            .nth(number.into())
            .unwrap()
            .lines()
            .skip(1)
            .map(str::trim)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [step(1), step(2)],
        [
            vec!["added src/Parser_v2.rs (+2 -0)"],
            vec![
                "$ rm README.md",
                "deleted README.md (+0 -1), during a command"
            ]
        ]
    );
    assert!(
        !shown.contains("[submit.enter]")
            && scratch
                .text(&["show", end, "--timeline"])
                .contains("[submit.enter]")
    );
    assert!(
        scratch.json(&["show", end])["timeline"]
            .as_array()
            .unwrap()
            .len()
            > 9
    );

    let ambiguous = scratch.json(&["undo", "2"]);
    assert_has(&ambiguous, json!({"code": "unknown_task", "exit": 2}));
    assert_says(
        &ambiguous["message"],
        &format!("\n  {}  Hello.\n  {}  修复", ids[2], ids[1]),
    );

    let stats = scratch.json(&["stats"]);
    assert_has(
        &stats,
        json!({"total": 3, "byReason": {"agent_error": 1}, "byVersion": {"0.2.1": {"total": 2}, "0.2.2": {"byEnding": {"done": 1}}}}),
    );
    assert_eq!(stats["byEnding"], json!({"done": 2, "no_answer": 1}));
    let longest = |phase| {
        ids.iter()
            .filter_map(|id| time_to(phase, id, &scratch))
            .max()
    };
    assert_has(
        &stats["times"],
        json!({"toAck": {"maxMs": longest(Phase::Working)}, "toAnswer": {"maxMs": longest(Phase::Done)}}),
    );
    assert_eq!(
        stats["byVersion"]["0.2.2"]["times"]["toFailure"],
        Value::Null
    );
    assert!(
        scratch
            .text(&["stats"])
            .contains("freebuff 0.2.1: 2 ended Tasks\n      1   50%  done")
    );
}

#[test]
fn a_step_never_shows_an_ignored_files_text() {
    let write = |text| json!({"write": {"path": "notes.txt", "text": text}});
    let scratch = Scratch::new(steps(
        json!([write("KEY=hunter2\n"), {"waitFor": "../go"}, write("Clean.\n"), {"answer": "Done."}]),
    ));
    scratch.write(".gitignore", ".env\n");
    scratch.write(".env", "KEY=hunter2\n");
    let owner = scratch.start_working("Work.");
    scratch.until_snapshot_after(1);
    scratch.open("go");
    finish(owner);

    let page = scratch.text(&["export", "--html"]);
    assert!(
        page.contains("ignored by git") && !page.contains("hunter2"),
        "{page}"
    );
}

#[test]
fn a_long_answer_is_whole_wherever_it_is_read() {
    let part = "é\"\n".repeat(200_000) + "End.";
    let scratch = Scratch::long(steps(json!([{"answer": part}, {"answer": part}])));

    let whole = format!("{part}\n\n{part}");
    let task = scratch.run("Go on.");
    let archived = || {
        fs::read_to_string(
            scratch
                .path("plugin/tasks")
                .join(id(&task))
                .join("answer.md"),
        )
        .unwrap()
    };
    assert!(
        task["answer"] == whole
            && archived() == whole
            && scratch.text(&["wait"]) == whole.clone() + "\n"
    );
    scratch.json(&["log", "rebuild"]);
    assert!(
        ["wait", "show"]
            .iter()
            .all(|command| scratch.json(&[command])["answer"] == whole)
            && archived() == whole
    );
    scratch.assert_clean();
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_options() {
    let script = Scratch::new(json!({})).text(&["completions", "bash"]);
    let complete = |words: &str| {
        let ask = format!(
            "{script}\nCOMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); $(complete -p pi-freebuff | grep -o '_pi[^ ]*') pi-freebuff \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, ask).unwrap();
        String::from_utf8(
            std::process::Command::new("bash")
                .arg(file.path())
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    assert_eq!(
        [
            complete("pi-freebuff task"),
            complete("pi-freebuff tasks --s")
        ],
        ["tasks\n", "--search --since\n"]
    );
}
