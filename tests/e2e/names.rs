//! Names that mean something else to Windows, unless a path is literal. Git Bash makes such files,
//! as `> nul` does, and so does Node.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::project::Project;
use crate::support::*;

/// In order. Windows would take the last two for `twin`.
const RESERVED: [&str; 8] = [
    "aux/inner.txt",
    "com1",
    "con",
    "deep/NUL",
    "nul",
    "nul.txt",
    "twin ",
    "twin.",
];

/// Gives each of those files its own text. A canonical path is literal.
fn write_all(root: &Path, word: &str) {
    for (number, name) in RESERVED.into_iter().enumerate() {
        let mut path = root.canonicalize().unwrap();
        path.extend(name.split('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{word}_{number}\n")).unwrap();
    }
}

/// The files under `root`, without those of git.
fn contents(root: &Path) -> Vec<(String, Vec<u8>)> {
    let root = root.canonicalize().unwrap();
    let files = files(&root).into_iter();
    let named = files.map(|(path, bytes)| (path.strip_prefix(&root).unwrap().to_owned(), bytes));
    let own = named.filter(|(path, _)| !path.starts_with(".git"));
    own.map(|(path, bytes)| (path.display().to_string(), bytes))
        .collect()
}

#[test]
fn files_that_a_command_makes_are_undone_and_applied() {
    let mut project = Project::new();
    project.write("twin", "another file");
    let before = contents(&project.target());
    let task = project.play(&[], |target| write_all(target, "theirs"));
    assert_has(&task, json!({"changedFiles": RESERVED, "unprotected": []}));
    let after = contents(&project.target());
    assert!(project.text(&["diff", "--", "nul"]).contains("+theirs_4\n"));

    for name in ["nul", "twin."] {
        assert_has(
            &project.json(&["undo", "--", name]),
            json!({"files": [name]}),
        );
    }
    assert_has(&project.json(&["undo", "--all"]), json!({"exit": 0}));
    assert_eq!(contents(&project.target()), before);
    assert_has(&project.json(&["apply"]), json!({"files": RESERVED}));
    assert_eq!(contents(&project.target()), after);
}

#[test]
fn files_that_a_command_destroys_come_back() {
    let mut project = Project::new();
    write_all(&project.target(), "mine");
    let before = contents(&project.target());
    let task = project.play(&[], |target| {
        write_all(target, "theirs");
        remove(&target.canonicalize().unwrap().join("aux"));
    });
    assert_has(&task, json!({"lostWork": RESERVED}));

    project.json(&["restore", id(&task), "--to", "../restored"]);
    assert_eq!(contents(&project.path("restored")), before);
    assert_has(
        &project.json(&["undo", "--all"]),
        json!({"files": RESERVED}),
    );
    assert_eq!(contents(&project.target()), before);
}

#[test]
fn a_copy_has_them_and_goes_with_them() {
    let mut project = Project::new();
    write_all(&project.target(), "mine");
    project.write("node_modules/index.js", "");
    write_all(&project.target().join("node_modules"), "installed");
    let before = contents(&project.target());
    let mut after = Vec::new();
    let task = project.play(&["--isolate"], |copy| {
        assert_eq!(contents(copy), before);
        write_all(copy, "theirs");
        after = contents(copy);
    });
    assert_has(&project.json(&["apply"]), json!({"files": RESERVED}));
    assert_eq!(contents(&project.target()), after);
    assert!(!copy_of(&task).exists());
}

/// Only a path of over 260 characters has the prefix in its canonical form.
#[test]
fn a_tools_edit_is_its_own_however_long_the_path() {
    let mut project = Project::new();
    let path = ["a folder with a long name"; 14].join("/") + "/file.txt";
    let task = project.turn(vec![json!({"write": {"path": path, "text": "new"}})], &[]);
    assert_has(&task["changes"][0], json!({"path": path, "by": "freebuff"}));
    assert_eq!(task.get("warnings"), None);
}

#[test]
fn a_deleted_file_is_named_in_any_case_that_the_system_takes() {
    let mut project = Project::new();
    project.write("Docs/Notes.txt", "mine");
    project.play(&[], |target| remove(&target.join("Docs")));
    let expected = if cfg!(target_os = "linux") {
        json!({"code": "bad_path"})
    } else {
        json!({"files": ["Docs/Notes.txt"]})
    };
    assert_has(&project.json(&["undo", "--", "docs/notes.txt"]), expected);
}
