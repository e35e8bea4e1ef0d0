//! What an isolated Task does to the original, where the kernel lets it.

use serde_json::json;

use crate::support::project::Project;
use crate::support::*;

const TO_ORIGINAL: &str = "cd '../my project'";

fn said(project: &Project) -> String {
    String::from_utf8(project.command(&["wait"]).output().unwrap().stderr).unwrap()
}

#[test]
fn what_is_lost_there_is_named_and_comes_back() {
    let mut project = Project::new();
    project.sh("echo precious > notes.db; git checkout -qb side; git commit -q --allow-empty -m Side; git checkout -q main");
    let line = format!("touch new; {TO_ORIGINAL}; rm notes.db; git branch -qD side");
    let task = project.task(&line, &["--isolate", "--check", "true"]);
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
    let line = format!("rm '{}/notes.db'", project.target().display());
    let task = project.task(&line, &["--read-only"]);
    assert_eq!(task["original"]["lostWork"], json!(["notes.db"]));
    project.json(&["restore", id(&task), "--original", "--to", "../before"]);
    assert_eq!(project.read("../before/notes.db"), "precious");
}

#[test]
fn none_of_your_files_is_said_only_if_no_command_may_have_changed_one() {
    let mut project = Project::new();
    project.sh("mkdir node_modules; touch node_modules/dep");
    let task = project.isolated(&format!(
        "{TO_ORIGINAL}; rm node_modules/dep; echo request >> dev.log"
    ));
    assert_eq!(
        task["original"],
        json!({"changed": ["node_modules"], "lostWork": []})
    );
    assert!(!said(&project).contains("none of your files"));

    project.0.script =
        steps(json!([{"tool": "read_files"}, {"waitFor": "../go"}, {"answer": "Done."}]));
    let owner = project.start(&["run", "--isolate", "Work."]);
    until("the prompt", || project.submitted().len() == 2);
    project.sh("rm a.txt; touch node_modules/new ../go");
    assert_eq!(finish(owner)["original"]["changed"], json!([]));
    assert!(said(&project).contains("changed none of your files"));
}
