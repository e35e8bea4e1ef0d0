//! Sorting out the work of several Tasks.

use std::fs;

use serde_json::{Value, json};

use crate::support::project::Project;
use crate::support::*;

fn ids(listed: &Value) -> Vec<&str> {
    listed["tasks"].as_array().unwrap().iter().map(id).collect()
}

#[test]
fn a_bare_apply_takes_what_most_recently_began_to_wait_or_was_undone() {
    let mut project = Project::new();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| project.touch_in_copy(&[name]));
    project.play(&[], |target| fs::write(target.join("here"), "").unwrap());
    assert_has(
        &project.json(&["discard", id(&d), "nothing"]),
        json!({"code": "unknown_task"}),
    );
    assert_has(
        &project.json(&["discard", id(&d), id(&c), id(&d)]),
        json!({"discarded": [id(&d), id(&c)]}),
    );
    project.json(&["apply", id(&a)]);
    project.json(&["undo", id(&a)]);
    assert_eq!(
        [&a, &b, &c].map(|task| project.work_state(task)),
        ["undone", "waiting", "discarded"]
    );
    assert_eq!(ids(&project.json(&["tasks", "--pending"])), [id(&b)]);

    for next in ["a", "b"] {
        assert_has(&project.json(&["apply"]), json!({"files": [next]}));
    }
    assert_has(&project.json(&["apply"]), json!({"code": "unknown_task"}));
    assert_has(&project.json(&["discard"]), json!({"code": "no_copy"}));
    assert_eq!(
        project.text(&["tasks", "--pending"]).trim(),
        "No Task's work waits."
    );
}

#[test]
fn work_waits_until_all_of_it_is_applied() {
    let mut project = Project::new();
    let task = project.touch_in_copy(&["one", "two"]);
    project.json(&["apply", "--", "one"]);
    assert_eq!(project.work_state(&task), "waiting");
    project.json(&["discard"]);
    assert_eq!(project.work_state(&task), "discarded");
}

#[cfg(unix)]
#[test]
fn all_tasks_are_waited_for_and_listed_with_their_checks() {
    let write = json!({"write": {"path": "new", "text": "new"}});
    let scratch = Scratch::new(steps(
        json!([write, {"waitFor": "../go"}, {"answer": "Done."}]),
    ));
    assert_has(
        &scratch.json(&["wait", "--all"]),
        json!({"tasks": [], "exit": 0}),
    );
    let queue =
        |check, prompt| scratch.json(&["run", "--detach", "--isolate", "--check", check, prompt]);
    let tasks = [queue("false", "Break it."), queue("true", "Mend it.")];
    assert_has(
        &scratch.json(&["wait", "--all", "--timeout", "0.1"]),
        json!({"exit": 3}),
    );

    let waiter = scratch.start(&["wait", "--all"]);
    // Nothing shows that it has read the queue.
    std::thread::sleep(std::time::Duration::from_secs(1));
    scratch.write("../go", "");
    let waited = finish(waiter);
    assert!(
        waited["exit"] == 1 && ids(&waited) == tasks.each_ref().map(id),
        "{waited:#}"
    );

    let listed = scratch.text(&["tasks", "--pending"]);
    for line in [
        "check passed  waiting 1 file +1 -0  Mend it.",
        "check failed  waiting 1 file +1 -0  Break it.",
    ] {
        assert!(listed.contains(line), "{listed}");
    }
    assert_eq!(
        ids(&scratch.json(&["tasks", "--pending", "--failed"])),
        [id(&tasks[0])]
    );
    assert!(
        scratch
            .text(&["status"])
            .contains(&format!("{}  Mend it.", id(&tasks[1])))
    );
}
