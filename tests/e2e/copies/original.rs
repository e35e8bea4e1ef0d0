//! What an isolated Task does to the original, where the kernel lets it.

use std::fs;

use serde_json::json;

use crate::support::project::Project;
use crate::support::*;

fn said(project: &Project) -> String {
    String::from_utf8(project.command(&["wait"]).output().unwrap().stderr).unwrap()
}

#[cfg(unix)]
#[test]
fn what_is_lost_there_is_named_and_comes_back() {
    let mut project = Project::new();
    project.sh("echo precious > notes.db; git checkout -qb side; git commit -q --allow-empty -m Side; git checkout -q main");
    let line = "touch new; cd '../my project'; rm notes.db; git branch -qD side";
    let task = project.task(line, &["--isolate", "--check", "true"]);
    assert_eq!(
        task["original"]["lostWork"],
        json!(["notes.db", "refs/heads/side"])
    );
    let text = said(&project);
    assert!(
        text.starts_with("LOST WORK.") && !text.contains("none of your files"),
        "{text}"
    );

    project.json(&["discard"]);
    project.task("touch later", &[]);
    assert!(
        !project
            .text(&["undo", id(&task), "--original", "--dry-run"])
            .contains("later")
    );
    project.thin(0, 0);
    let advised = text
        .split_once("pi-freebuff undo ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let undone = project.json(&[&["undo"], &*Vec::from_iter(advised.split(' '))].concat());
    assert_has(&undone, json!({"files": ["notes.db"], "exit": 0}));
    assert_eq!(
        project.sh("cat notes.db; git log -1 --format=%s side"),
        "precious\nSide\n"
    );
    assert_eq!(project.work_state(&task), "discarded");

    for command in [
        &["replay", "--all"][..],
        &["log", "rebuild"],
        &["log", "verify"],
    ] {
        assert_has(&project.json(command), json!({"exit": 0}));
    }
}

#[test]
fn a_question_in_a_copy_is_compared_too() {
    let mut project = Project::new();
    project.write("notes.db", "precious");
    let notes = project.target().join("notes.db");
    let task = project.play(&["--read-only"], |_| fs::remove_file(notes).unwrap());
    assert_eq!(task["original"]["lostWork"], json!(["notes.db"]));
    project.json(&["restore", id(&task), "--original", "--to", "../before"]);
    assert_eq!(project.read("../before/notes.db"), "precious");
}

#[test]
fn none_of_your_files_is_said_only_if_no_command_may_have_changed_one() {
    let mut project = Project::new();
    project.write("node_modules/dep", "");
    let original = project.target();
    let task = project.play(&["--isolate"], |_| {
        fs::remove_file(original.join("node_modules/dep")).unwrap();
        fs::write(original.join("dev.log"), "request\n").unwrap();
    });
    assert_eq!(
        task["original"],
        json!({"changed": ["node_modules"], "lostWork": []})
    );
    assert!(!said(&project).contains("none of your files"));

    project.0.script =
        steps(json!([{"tool": "read_files"}, {"waitFor": "../go"}, {"answer": "Done."}]));
    let owner = project.start(&["run", "--isolate", "Work."]);
    until("the prompt", || project.submitted().len() == 2);
    fs::remove_file(original.join("a.txt")).unwrap();
    project.write("node_modules/new", "");
    project.open("go");
    assert_eq!(finish(owner)["original"]["changed"], json!([]));
    assert!(said(&project).contains("changed none of your files"));
}
