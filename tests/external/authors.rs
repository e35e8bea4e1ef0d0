//! Whose edits are whose, when a Worker in the real OMP or Pi shares the user's files.

use std::fs;

use serde_json::{Value, json};

use crate::crew::{Crew, completes, waits_for};
use crate::packages::PI;
use crate::support::{assert_has, until};

pub(crate) fn omps_edits_are_told_from_the_users() {
    let crew = Crew::new();
    // In the default mode, a model must quote a hash from its last read. All modes report alike.
    let file = crew.scratch.path("home/.omp/agent/config.yml");
    let mut config: Value = fs::read_to_string(&file).unwrap().parse().unwrap();
    config["edit"] = json!({"mode": "replace"});
    fs::write(file, config.to_string()).unwrap();

    let edit = |path| json!({"path": path, "old_string": "line 2.", "new_string": "Changed."});
    undo_beside_the_user(crew, json!({}), edit);
}

pub(crate) fn pis_edits_are_told_from_the_users() {
    let crew = Crew::on(&PI, &["--provider", "mock", "--model", "m"], false);
    let edits = json!([{"oldText": "line 2.", "newText": "Changed."}]);
    let edit = |path| json!({"path": path, "edits": edits});
    undo_beside_the_user(crew, json!({"provider": "mock", "model": "m"}), edit);
}

/// `edit` gives the arguments that change a file's second line.
fn undo_beside_the_user(mut crew: Crew, arguments: Value, edit: impl Fn(&'static str) -> Value) {
    // OMP reports the edit of a long file in another way.
    let files = [("long.txt", 9000), ("short.txt", 9)];
    for (path, lines) in files {
        let lines = (1..=lines).map(|number| format!("line {number}.\n"));
        crew.scratch.write(path, String::from_iter(lines));
    }
    let mut turns = Vec::from_iter(files.map(|(path, _)| json!([["edit", edit(path)]])));
    turns.extend([waits_for("saved"), completes("Done.")]);
    let id = crew.start(turns.into(), arguments);

    until("the edits to be recorded", || {
        let export = crew.scratch.text(&["export", &id]);
        export.contains(r#""path":"short.txt","snapshot""#)
    });
    for (path, _) in files {
        let text = crew.scratch.read(path).replace("line 8.", "The user's.");
        crew.scratch.write(path, text);
    }
    crew.open("saved");
    crew.push(&id, 1);
    crew.close(&id, "abandoned");

    let both = json!(["long.txt", "short.txt"]);
    let undone = crew.scratch.json(&["undo", &id]);
    assert_has(&undone, json!({"files": both, "unsure": both, "exit": 3}));
    for (path, _) in files {
        let text = crew.scratch.read(path);
        assert!(text.contains("line 2.") && text.contains("The user's."));
    }
    crew.assert_clean(1);
}

pub(crate) fn a_workers_window_is_served_while_a_snapshot_waits() {
    let mut crew = Crew::new();
    let echo = json!([["bash", {"command": "echo served-$((6 * 7)) | tee new.txt"}]]);
    let turns = json!([waits_for("locked"), echo, completes("Done.")]);
    let id = crew.start(turns, json!({}));

    let contents = rusqlite::Connection::open(crew.scratch.path("plugin/contents.db")).unwrap();
    contents.execute_batch("BEGIN IMMEDIATE").unwrap();
    crew.open("locked");
    until("the window to go on", || {
        crew.scratch.text(&["screen", &id]).contains("served-42")
    });
    assert!(crew.pushed(&id).is_empty());

    drop(contents);
    let report = json!({"report": {"changedFiles": ["new.txt"]}});
    assert_has(&crew.push(&id, 1), report);
}
