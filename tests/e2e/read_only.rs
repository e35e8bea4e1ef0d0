//! Read-only Tasks where the kernel doesn't guard the Target, which is so in a temporary folder.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn scratch() -> Scratch {
    let write = |path| json!({"write": {"path": path, "text": "new"}});
    Scratch::new(json!({"turns": [
        {"when": "Draft", "steps": [write("draft.txt"), {"answer": "Drafted."}]},
        // It hangs unless the draft is there.
        {"when": "Explain", "steps": [{"waitFor": "draft.txt"}, {"delete": "draft.txt"}, {"answer": "So."}]},
        {"when": "slow", "steps": [write("README.md"), "hang"]},
        {"steps": [write("README.md"), {"answer": "[{history}]"}]},
    ]}))
}

#[track_caller]
fn assert_no_copy(scratch: &Scratch) {
    assert_has(&scratch.json(&["status"]), json!({"copies": []}));
    assert_eq!(
        fs::read_dir(scratch.path("plugin/copies")).unwrap().count(),
        0
    );
}

fn follow_up(scratch: &Scratch, earlier: &Value, arguments: &[&str]) -> Value {
    scratch.json(&[&["run", "--follow-up", id(earlier)], arguments].concat())
}

#[test]
fn its_edits_are_dropped_with_its_copy_until_a_follow_up_is_told_to_write() {
    let scratch = scratch();
    let dropped = json!({"phase": "done", "readOnly": true, "copy": null, "changes": null});
    let first = scratch.json(&["run", "--read-only", "Why?"]);
    assert_has(&first, dropped.clone());
    let second = follow_up(&scratch, &first, &["And?"]);
    assert_has(&second, dropped);
    assert_eq!(scratch.read("README.md"), "# This is a demo\n");
    assert_says(&scratch.json(&["undo"])["message"], "read-only");
    assert_no_copy(&scratch);

    let third = follow_up(&scratch, &second, &["--read-only=false", "Do it."]);
    assert_has(
        &third,
        json!({"readOnly": null, "answer": "[Task: Why? | Task: And?]", "changedFiles": ["README.md"]}),
    );
    scratch.assert_clean();
}

#[test]
fn a_question_about_waiting_work_sees_it_and_leaves_it_as_it_is() {
    let scratch = scratch();
    let draft = scratch.json(&["run", "--isolate", "Draft it."]);
    let question = follow_up(&scratch, &draft, &["--read-only", "Explain it."]);
    assert_has(&question, json!({"answer": "So."}));
    let more = follow_up(&scratch, &question, &["--read-only=false", "More."]);
    assert_has(&more, json!({"copy": draft["copy"]}));

    assert_has(&scratch.json(&["apply"]), json!({"exit": 0}));
    assert_eq!(
        scratch.read("draft.txt") + &scratch.read("README.md"),
        "newnew"
    );
    assert_no_copy(&scratch);
    scratch.assert_clean();
}

#[test]
fn its_copy_goes_when_its_process_has_died() {
    let scratch = scratch();
    let mut owner = scratch.start(&["run", "--read-only", "A slow one."]);
    scratch.until_shown("write_file");
    owner.kill().unwrap();
    owner.wait().unwrap();
    until("freebuff to be gone", || scratch.running().is_empty());
    assert_no_copy(&scratch);
}
