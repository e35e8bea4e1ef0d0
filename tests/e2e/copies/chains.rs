//! A Task and its follow-ups as one piece of work.

use std::fs;

use serde_json::json;

use super::lines;
use crate::support::project::Project;
#[cfg(unix)]
use crate::support::project::sh;
use crate::support::*;

#[cfg(unix)]
#[test]
fn any_task_of_a_copy_stands_for_all_of_them() {
    let mut project = Project::new();
    let first = project.task(
        "perl -pi -e s/2/two/ a.txt",
        &["--isolate", "--check", "echo x >> report"],
    );
    sh(&copy_of(&first), "touch mine");
    let second = project.follow_up(&first, "perl -pi -e s/two/deux/ a.txt");
    let both = json!([id(&first), id(&second)]);

    let diff = project.json(&["diff", id(&first)]);
    assert_eq!(diff["chain"], both);
    assert_says(&diff["patch"], "-2\n+deux\n");
    assert_has(
        &project.json(&["apply", id(&first)]),
        json!({"files": ["a.txt", "mine"], "chain": both}),
    );
    assert_has(
        &project.json(&["undo", id(&first)]),
        json!({"files": ["a.txt", "mine"]}),
    );
    assert_eq!(project.sh("git status --short"), "");
    assert!(
        [first, second]
            .iter()
            .all(|task| project.work_state(task) == "undone")
    );
}

#[cfg(unix)]
#[test]
fn a_follow_up_to_applied_work_is_a_piece_of_its_own_unless_the_copy_stayed() {
    for (line, undone) in [
        ("true", lines(&[(2, "two")])),
        ("git commit -qam Two", lines(&[])),
    ] {
        let mut project = Project::new();
        let first = project.isolated(&format!("perl -pi -e s/2/two/ a.txt; {line}"));
        project.json(&["apply"]);
        project.follow_up(&first, "perl -pi -e s/two/deux/ a.txt");
        project.json(&["apply"]);
        assert_eq!(project.read("a.txt"), lines(&[(2, "deux")]));
        project.json(&["undo"]);
        assert_eq!(project.read("a.txt"), undone);
    }
}

#[test]
fn a_follow_up_to_discarded_work_brings_it_back_with_the_dependencies() {
    let mut project = Project::new();
    project.write("node_modules/dep", "");
    project.write("data/rows", "");
    let first = project.touch_in_copy(&["one"]);
    project.json(&["discard"]);
    project.play(&["--follow-up", id(&first)], |copy| {
        for path in ["one", "node_modules/dep", "data/rows"] {
            assert!(copy.join(path).exists(), "{path}");
        }
        fs::write(copy.join("two"), "").unwrap();
    });
    assert_has(&project.json(&["apply"]), json!({"files": ["one", "two"]}));
    assert_eq!(project.work_state(&first), "applied");
}

#[test]
fn a_chain_in_place_is_taken_together_on_request_and_keeps_the_users_edits() {
    let mut project = Project::new();
    let write = |text| vec![json!({"write": {"path": "a.txt", "text": text}})];
    let first = project.turn(write(lines(&[(2, "two")])), &[]);
    project.write("a.txt", lines(&[(2, "two"), (8, "mine")]));
    let second = project.turn(
        write(lines(&[(2, "deux"), (8, "mine")])),
        &["--follow-up", id(&first)],
    );

    assert_eq!(
        project.json(&["diff", id(&first)])["followUps"],
        json!([id(&second)])
    );
    let conflict = project.json(&["undo", id(&first)]);
    assert_says(
        &conflict["message"],
        &format!("Task {} followed it up, and has changed a.txt", id(&second)),
    );
    assert_says(&conflict["message"], "undo --chain");

    let patch = project.text(&["diff", "--chain"]);
    assert!(
        patch.contains("-2\n+deux\n") && !patch.contains("+mine"),
        "{patch}"
    );
    project.json(&["undo", "--chain", id(&first)]);
    assert_eq!(project.read("a.txt"), lines(&[(8, "mine")]));
    assert_says(
        &project.json(&["apply", id(&second)])["message"],
        "came before it, is not applied",
    );
    project.json(&["apply", "--chain"]);
    assert_eq!(project.read("a.txt"), lines(&[(2, "deux"), (8, "mine")]));
}

#[test]
fn a_copy_stays_while_a_follow_up_runs_in_it() {
    let mut project = Project::new();
    let first = project.touch_in_copy(&["one"]);
    project.0.script =
        steps(json!([{"tool": "read_files"}, {"waitFor": "../go"}, {"answer": "Done."}]));
    let second = project.json(&["run", "--detach", "--follow-up", id(&first), "Go on."]);
    for command in [&["apply"][..], &["apply", "--branch", "new"], &["discard"]] {
        assert_has(
            &project.json(&[command, &[id(&first)]].concat()),
            json!({"code": "target_busy"}),
        );
    }
    project.write("../go", "");
    assert_has(
        &project.json(&["wait", id(&second)]),
        json!({"phase": "done"}),
    );
    assert_has(&project.json(&["apply"]), json!({"files": ["one"]}));
}
