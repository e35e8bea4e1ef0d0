//! What the kernel keeps a Task from.

use std::fs;

use pi_freebuff::tasks::{self, Driver};
use serde_json::{Value, json};
use store::HolderKind;

use crate::support::*;

/// A Task that runs `line`, beside a folder of the user's.
fn running(line: &str) -> Scratch {
    let scratch = Scratch::guarded(steps(json!([{"shell": line}, {"answer": "Done."}])));
    fs::create_dir(scratch.path("documents")).unwrap();
    fs::write(scratch.path("documents/thesis"), "precious").unwrap();
    scratch
}

fn allow(scratch: &mut Scratch, name: &str) {
    let path = json!(scratch.path(name));
    let writable = scratch.settings["writable"].as_array_mut();
    writable.unwrap().push(path);
}

fn warnings(result: &Value) -> Value {
    json!(result["warnings"].to_string())
}

#[test]
fn a_write_outside_is_refused_and_named_until_a_setting_allows_it() {
    let mut scratch = running("rm README.md; rm -r ../documents/thesis ../plugin");
    let result = scratch.run("Tidy up.");
    assert_has(&result, json!({"phase": "done", "confined": true}));
    assert_says(&warnings(&result), "the setting writable");
    assert_says(&warnings(&result), "/documents/thesis");
    assert!(scratch.path("documents/thesis").exists());
    assert_has(&scratch.json(&["undo"]), json!({"exit": 0}));
    assert_eq!(scratch.read("README.md"), "# This is a demo\n");

    let export = scratch.text(&["export"]);
    let start: Value = export.lines().nth(1).unwrap().parse().unwrap();
    assert_says(&json!(start.to_string()), "\"writable\":[");
    assert!(!scratch.text(&["export", "--redact"]).contains("thesis"));

    allow(&mut scratch, "documents");
    assert!(
        !warnings(&scratch.run("Again."))
            .to_string()
            .contains("thesis")
    );
    assert!(!scratch.path("documents/thesis").exists());
    scratch.assert_clean();
}

#[test]
fn doctor_the_notice_and_the_result_say_when_it_is_off() {
    for (confine, words) in [(true, "can write only to"), (false, "confine is false")] {
        let mut scratch = running("rm ../documents/thesis");
        scratch.settings["confine"] = json!(confine);
        let output = scratch.command(&["run", "--json", "Go."]).output().unwrap();
        assert_has(&parse(&output), json!({"confined": confine}));
        assert_says(&json!(String::from_utf8_lossy(&output.stderr)), words);
        assert_says(&scratch.json(&["doctor"])["text"], words);
        assert_eq!(scratch.path("documents/thesis").exists(), confine);
    }
}

#[test]
fn an_isolated_task_is_not_told_to_open_the_original() {
    let scratch = running(r#"rm "$(dirname "$HOME")/my project/README.md"; touch new"#);
    let result = scratch.json(&["run", "--isolate", "Go."]);
    assert_has(&result, json!({"changedFiles": ["new"]}));
    assert_says(&warnings(&result), "which this Task may not do");
    assert!(!warnings(&result).to_string().contains("writable"));
    assert!(scratch.target().join("README.md").exists());
}

#[test]
fn a_read_only_task_needs_no_copy_and_no_snapshot() {
    let scratch = running("rm README.md; mkdir .git/hooks");
    let result = scratch.json(&["run", "--read-only", "Why?"]);
    assert_has(&result, json!({"readOnly": true, "changedFiles": []}));
    assert_says(&warnings(&result), "my project/README.md");
    assert!(scratch.target().join("README.md").exists());
    for absent in [
        "my project/.git/hooks",
        "plugin/contents.db",
        "plugin/copies",
    ] {
        assert!(!scratch.path(absent).exists(), "{absent}");
    }
    scratch.assert_clean();
}

#[tokio::test]
async fn a_kept_instance_serves_only_under_the_same_rules() {
    let mut scratch = running("touch ../documents/new");
    let mut driver = Driver::new(HolderKind::Extension);
    let mut instances_after_task = async |scratch: &Scratch, read_only| {
        let mut request = scratch.request("Go.");
        request.options.read_only = Some(read_only);
        let (task, _) = tasks::submit(scratch.config(), request).unwrap();
        assert!(driver.run(task).await.answer.is_some());
        scratch.started().len()
    };
    assert_eq!(instances_after_task(&scratch, false).await, 1);
    assert_eq!(instances_after_task(&scratch, false).await, 1);
    assert_eq!(instances_after_task(&scratch, true).await, 2);
    assert_eq!(instances_after_task(&scratch, false).await, 3);
    allow(&mut scratch, "documents");
    assert_eq!(instances_after_task(&scratch, false).await, 4);

    // The rule of the kept one is for the folder that is gone.
    fs::remove_dir_all(scratch.path("documents")).unwrap();
    fs::create_dir(scratch.path("documents")).unwrap();
    assert_eq!(instances_after_task(&scratch, false).await, 5);
    assert!(scratch.path("documents/new").exists());
    driver.close().await;
}

#[test]
fn a_relative_writable_path_is_refused_and_a_missing_one_is_named() {
    let mut scratch = running("true");
    allow(&mut scratch, "not there");
    assert_says(
        &scratch.json(&["doctor"])["text"],
        "not there is in the setting",
    );
    scratch.settings["writable"] = json!(["out"]);
    assert_says(
        &scratch.run("Go.")["message"],
        "writable: \"out\" is not an absolute path",
    );
}
