//! Tasks in private copies.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::*;

/// Each prompt with one of these words writes that file.
fn writer() -> Scratch {
    let turn = |when, path, text| json!({"when": when, "steps": [{"write": {"path": path, "text": text}}, {"answer": "{prompt}"}]});
    Scratch::new(
        json!({"turns": [turn("One", "a.txt", "one\n"), turn("Two", "a.txt", "two\n"), turn("Other", "b.txt", "b\n")]}),
    )
}

fn waiting(scratch: &Scratch) -> usize {
    scratch.json(&["status"])["copies"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn work_reaches_the_target_only_by_apply_and_the_copy_then_goes() {
    let scratch = writer();
    let before = files(&scratch.target());
    let path = dunce::canonicalize(scratch.target()).unwrap().join("a.txt");
    let task = scratch.json(&["run", "--isolate", &format!("One, in {}.", path.display())]);
    let copy = copy_of(&task);
    assert_has(
        &task,
        json!({"changes": [{"path": "a.txt", "change": "added", "by": "freebuff"}], "lostWork": []}),
    );
    assert_says(&task["answer"], &path.display().to_string());
    assert!(scratch.submitted()[0].contains(&copy.join("a.txt").display().to_string()));
    assert!(files(&scratch.target()) == before && scratch.text(&["status"]).contains(id(&task)));
    assert_has(&scratch.json(&["undo"]), json!({"code": "not_applied"}));

    scratch.json(&["log", "prune", "--older-than", "0"]);
    assert_has(&scratch.json(&["apply"]), json!({"files": ["a.txt"]}));
    assert_eq!(
        (scratch.read("a.txt"), copy.exists(), waiting(&scratch)),
        ("one\n".to_owned(), false, 0)
    );
    assert!(
        !String::from_utf8(scratch.command(&["wait"]).output().unwrap().stderr)
            .unwrap()
            .contains("Nothing is applied")
    );
    scratch.json(&["undo"]);
    assert!(files(&scratch.target()) == before);
    scratch.assert_clean();
}

#[test]
fn an_environment_and_the_settings_lead_into_the_copy() {
    let scratch = writer();
    let target = dunce::canonicalize(scratch.target()).unwrap();
    let text = |root: &Path| format!("'{}'", root.join(".venv").display());
    let paths = [
        ".env",
        ".venv/pyvenv.cfg",
        ".venv/Scripts/activate",
        ".venv/Lib/site-packages/app.pth",
    ];
    scratch.write(".gitignore", ".env\n.venv\n");
    for path in paths {
        scratch.write(path, text(&target));
    }
    let copy = copy_of(&scratch.json(&["run", "--isolate", "One."]));
    for path in paths {
        assert_eq!(fs::read_to_string(copy.join(path)).unwrap(), text(&copy));
    }

    fs::write(copy.join("b.txt"), text(&copy)).unwrap();
    assert_has(
        &scratch.json(&["apply"]),
        json!({"files": ["a.txt", "b.txt"]}),
    );
    assert!(scratch.read("b.txt") == text(&target) && !copy.exists());
}

#[test]
fn a_follow_up_goes_on_in_the_copy_and_brings_the_earlier_work_along() {
    let scratch = writer();
    let first = scratch.json(&["run", "--isolate", "One."]);
    fs::remove_dir_all(copy_of(&first)).unwrap();
    let second = scratch.json(&["run", "--follow-up", id(&first), "Other."]);
    assert_has(
        &second,
        json!({"phase": "done", "copy": first["copy"], "changedFiles": ["b.txt"]}),
    );
    assert!(copy_of(&second).join("a.txt").exists());
    assert_has(
        &scratch.json(&["apply"]),
        json!({"files": ["a.txt", "b.txt"]}),
    );
    assert_eq!(waiting(&scratch), 0);

    // Once that is applied, the copy is made from the Target again.
    scratch.write("mine.txt", "mine");
    let third = scratch.json(&["run", "--follow-up", id(&second), "Two."]);
    assert!(copy_of(&third).join("mine.txt").exists() && scratch.read("a.txt") == "one\n");
    assert_has(&scratch.json(&["apply"]), json!({"files": ["a.txt"]}));
    scratch.assert_clean();
}

#[test]
fn a_conflict_keeps_the_copy_and_discard_gives_it_up() {
    let scratch = writer().with(json!({"isolate": true}));
    let task = scratch.run("One.");
    scratch.write("a.txt", "mine\n");
    assert_has(&scratch.json(&["apply"]), json!({"code": "conflict"}));
    assert_eq!(
        fs::read_to_string(copy_of(&task).join("a.txt")).unwrap(),
        "one\n"
    );

    assert_has(
        &scratch.json(&["discard"]),
        json!({"discarded": [id(&task)]}),
    );
    assert_has(&scratch.json(&["discard"]), json!({"code": "no_copy"}));
    assert!(!copy_of(&task).exists() && scratch.read("a.txt") == "mine\n");

    // A Task that changes nothing leaves nothing, and the setting can be overruled.
    assert!(!copy_of(&scratch.run("A question.")).exists() && waiting(&scratch) == 0);
    let shared = scratch.json(&["run", "--isolate=false", "Other."]);
    assert_eq!(scratch.read("b.txt"), "b\n");
    assert_has(
        &scratch.json(&["run", "--isolate", "--follow-up", id(&shared), "Two."]),
        json!({"code": "bad_follow_up"}),
    );
}

#[test]
fn an_abandoned_task_whose_copy_is_gone_deletes_nothing() {
    let scratch = Scratch::new(steps(
        json!([{"write": {"path": "a.txt", "text": "a"}}, "hang"]),
    ))
    .with(json!({"isolate": true}));
    let mut owner = scratch.start_working("Work.");
    scratch.until_snapshot_after(1);
    owner.kill().unwrap();
    owner.wait().unwrap();
    scratch.json(&["stop"]);
    assert_has(&scratch.json(&["wait"]), json!({"abandoned": true}));
    let copy = copy_of(&scratch.json(&["show"]));
    remove(&copy);
    assert_has(&scratch.json(&["apply"]), json!({"files": ["a.txt"]}));
}

#[cfg(unix)]
#[test]
fn what_an_apply_would_not_carry_or_would_destroy_is_named() {
    let scratch = gated(json!({"answer": "Done."})).with(json!({"isolate": true}));
    scratch.commit_all();
    scratch.write("notes.txt", "mine");
    let owner = scratch.start_working("Be slow.");
    let copy = std::path::PathBuf::from(
        scratch.json(&["status"])["copies"][0]["path"]
            .as_str()
            .unwrap(),
    );
    let status = scratch.json(&["status"]);
    let task = status["copies"][0]["taskId"].as_str().unwrap();
    for code in ["apply", "discard"].map(|command| scratch.json(&[command, task])["code"].take()) {
        assert_eq!(code, "target_busy");
    }
    let copy = copy.to_str().unwrap();
    for args in [
        &["checkout", "-qb", "theirs"][..],
        &["commit", "-q", "--allow-empty", "-m", "x"],
        &["stash", "-uq"],
    ] {
        scratch.git(&[&["-C", copy], args].concat());
    }
    fs::write(Path::new(copy).join("go"), "").unwrap();

    let result = finish(owner);
    let warnings = result["warnings"].to_string();
    for words in [
        "uncommitted content from:\\n  notes.txt",
        "these commits in the copy:\\n  theirs at",
        "these stashes",
    ] {
        assert!(warnings.contains(words), "{warnings}");
    }
    assert_has(
        &result["changes"][0],
        json!({"path": "go", "by": "command"}),
    );
}
