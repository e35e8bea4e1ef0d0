//! What earlier releases stored, as `tests/formats/` has frozen it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use machine::task::{Action, Task, TaskId};
use machine::{Event, Machine, Origin};
use rusqlite::Connection;
use serde_json::{Value, json};
use store::{FORMAT, Journal, Log, StreamName};

use crate::support::*;

fn frozen(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/formats/1")
        .join(path)
}

/// What that release's `show --json` gave for each stream, by the name of its export.
fn shown() -> BTreeMap<String, Value> {
    serde_json::from_slice(&fs::read(frozen("shown.json")).unwrap()).unwrap()
}

fn export(name: &str) -> String {
    frozen(&format!("exports/{name}.jsonl"))
        .display()
        .to_string()
}

fn thawed() -> Scratch {
    let scratch = Scratch::new(json!({}));
    for (path, bytes) in files(&frozen("plugin")) {
        let copy = scratch
            .path("plugin")
            .join(path.strip_prefix(frozen("plugin")).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, bytes).unwrap();
    }
    scratch
}

fn database(scratch: &Scratch) -> Connection {
    Connection::open(scratch.path("plugin/events.db")).unwrap()
}

fn format(scratch: &Scratch) -> u32 {
    database(scratch)
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .unwrap()
}

fn events(scratch: &Scratch) -> Vec<Vec<rusqlite::types::Value>> {
    let database = database(scratch);
    let mut query = database
        .prepare("SELECT * FROM events ORDER BY rowid")
        .unwrap();
    query
        .query_map([], |row| (0..7).map(|column| row.get(column)).collect())
        .unwrap()
        .flatten()
        .collect()
}

/// Leaves out what depends on the place or the time of asking.
fn lasting(mut shown: Value) -> Value {
    shown
        .as_object_mut()
        .unwrap()
        .retain(|field, _| !["archivePath", "elapsedMs"].contains(&&**field));
    shown
}

#[test]
fn every_export_opens_whole() {
    let scratch = Scratch::new(json!({}));
    for (name, shown) in shown() {
        assert_has(&scratch.json(&["show", &export(&name)]), lasting(shown));
        let status = if name == "pruned" { 2 } else { 0 };
        for form in ["--cast", "--html"] {
            let output = scratch
                .command(&["export", form, &export(&name)])
                .output()
                .unwrap();
            assert_eq!(output.status.code(), Some(status), "{name}");
        }
    }
}

#[test]
fn an_old_task_is_reproduced_or_shows_both_endings() {
    let scratch = Scratch::new(json!({}));
    for name in shown()
        .keys()
        .filter(|name| !["pruned", "step-limit", "done"].contains(&name.as_str()))
    {
        assert_has(
            &scratch.json(&["replay", &export(name)]),
            json!({"reproduced": true, "exit": 0}),
        );
    }
    assert_has(
        &scratch.json(&["replay", &export("step-limit")]),
        json!({"reproduced": false, "rulesChanged": true, "recorded": {"phase": "done"}, "replayed": {"reason": "unfinished"}}),
    );
    // Its first step has text and no tool, which now starts the answer.
    assert!(
        scratch
            .text(&["replay", &export("done")])
            .contains("Today:    done, with another result")
    );
    let text = scratch.text(&["replay", &export("step-limit")]);
    assert!(
        text.contains("rules have changed") && text.contains("Today:    no_answer (unfinished)"),
        "{text}"
    );
}

#[test]
fn an_old_task_keeps_the_users_own_signatures_and_no_others() {
    let overrides = |name| {
        let file = fs::File::open(export(name)).unwrap();
        let (_, start) = replay::Recording::from_export(String::new(), file)
            .unwrap()
            .start::<Task>()
            .unwrap();
        json!(start.policy.signatures)["overrides"].take()
    };
    let own = json!({"markers": {"login": {"in": ["page"], "any": ["Press ENTER to login*", "Sign in*"]}}});
    assert_eq!(
        [overrides("done"), overrides("overridden")],
        [Value::Null, own]
    );
}

#[test]
fn the_log_opens_whole_and_no_event_or_archive_is_rewritten() {
    let scratch = thawed();
    let (before, archives) = (events(&scratch), files(&scratch.path("plugin/tasks")));
    let (shown, errors) = (shown(), fs::read(frozen("plugin/errors.jsonl")).unwrap());
    let archives_are_as_frozen = || {
        let now = files(&scratch.path("plugin/tasks"));
        archives
            .iter()
            .all(|(path, bytes)| now.get(path) == Some(bytes))
            && fs::read(scratch.path("plugin/errors.jsonl")).unwrap() == errors
    };

    assert_eq!(
        scratch.json(&["tasks"])["tasks"].as_array().unwrap().len(),
        shown.len() - 2
    );
    assert_eq!(format(&scratch), FORMAT);
    for (name, shown) in shown.iter().filter(|(name, _)| !name.starts_with("open-")) {
        assert_has(&scratch.json(&["show", id(shown)]), lasting(shown.clone()));
        assert!(
            scratch.text(&["export", id(shown)]) == fs::read_to_string(export(name)).unwrap(),
            "{name}"
        );
    }
    let abandoned =
        ["abandoned", "open-working", "open-queued", "open-capture"].map(|name| id(&shown[name]));
    let status = scratch.json(&["status"]);
    assert_has(
        &status,
        json!({"halted": {"taskId": id(&shown["halted"])}, "abandoned": abandoned, "keeper": {"reason": "prompt_sent"}}),
    );
    assert_has(
        &scratch.json(&["show", abandoned[1]]),
        json!({"partialAnswer": "Halfway there."}),
    );
    assert_has(
        &scratch.json(&["show", id(&shown["open-worker"])]),
        json!({"lifecycleState": "closed", "taskState": "ready_for_review"}),
    );
    assert!(archives_are_as_frozen());

    fs::remove_dir_all(scratch.path("plugin/tasks")).unwrap();
    assert_has(&scratch.json(&["log", "rebuild"]), json!({"ok": true}));
    assert!(archives_are_as_frozen() && scratch.json(&["status"]) == status);

    assert_has(&scratch.run("Hello."), json!({"code": "halted"}));
    scratch.resume();
    assert_has(&scratch.run("Hello."), json!({"phase": "done"}));
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
    assert!(events(&scratch).starts_with(&before));
}

#[test]
fn a_projection_that_another_release_wrote_is_made_again() {
    let scratch = thawed();
    let before = (scratch.json(&["tasks"]), scratch.json(&["status"]));
    let kept_open = Log::open(&scratch.config().plugin_dir).unwrap();
    let rewrite = "UPDATE facts SET view = json_remove(view, '$.version', '$.halt');
                   UPDATE streams SET view = json_set(view, '$.version', 99, '$.steps', 7)";
    database(&scratch).execute_batch(rewrite).unwrap();

    let done: TaskId = id(&shown()["done"]).parse().unwrap();
    assert!(kept_open.facts().unwrap().halt.is_some());
    assert_eq!(kept_open.view(&done).unwrap().unwrap().steps, 3);
    assert!((scratch.json(&["tasks"]), scratch.json(&["status"])) == before);
}

#[test]
fn damage_to_one_old_stream_hides_no_task() {
    let scratch = thawed();
    let done = id(&shown()["done"]).to_owned();
    let damage =
        format!("DELETE FROM events WHERE seq = 3 AND stream IN ('task/{done}', 'machine')");
    database(&scratch).execute_batch(&damage).unwrap();
    assert!(
        scratch
            .text(&["tasks"])
            .lines()
            .any(|line| line.starts_with(&done) && line.contains("done"))
    );
    assert_has(&scratch.run("Hello."), json!({"code": "halted"}));
}

#[test]
fn an_orphan_keeps_its_fixed_ending_only_under_the_rules_that_fixed_it() {
    let scratch = Scratch::new(json!({}));
    let answered: TaskId = id(&scratch.run("Hello.")).parse().unwrap();
    let log = Log::open(&scratch.config().plugin_dir).unwrap();

    for (rules, ending) in [(Task::RULES, "done"), (Task::RULES - 1, "abandoned")] {
        let mut recorded = log
            .records(StreamName::of(&answered))
            .decoded::<Task>()
            .flatten();
        let Event::Start(origin, start) = recorded.next().unwrap().value else {
            panic!()
        };
        let orphan: TaskId = format!("orphan-{rules}").parse().unwrap();
        let mut journal = Journal::open(
            log.clone(),
            orphan.clone(),
            Origin { rules, ..origin },
            start,
        )
        .unwrap();
        for event in recorded {
            for (at, stimulus) in event.stimuli() {
                journal.feed(at, stimulus).unwrap();
            }
            if matches!(event.value, Event::Decision(it) if matches!(it.action, Action::Release(_)))
            {
                break;
            }
        }
        assert_eq!(
            Journal::adopt(log.clone(), orphan)
                .unwrap()
                .outcome()
                .unwrap()
                .to_string(),
            ending
        );
    }
}
