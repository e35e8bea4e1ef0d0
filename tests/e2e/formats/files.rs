//! Format 2's snapshots and copies, beside the project that they were taken of.
//!
//! These need the very paths that the events have, which only Linux is sure to offer.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::frozen::{FORMAT_2, Thawed, lasting};
use crate::support::*;

/// A command that the release ran, with `--json`.
#[derive(Deserialize)]
struct Call {
    args: Vec<String>,
    printed: Value,
    /// The folder that the command wrote to.
    folder: Option<PathBuf>,
    /// What [`contents`] would have given for that folder afterwards.
    #[serde(default)]
    files: BTreeMap<PathBuf, Value>,
}

/// Makes the calls in a frozen list, and checks that each prints and writes what it did then.
pub(super) fn repeat(thawed: &Thawed, list: &str) {
    let calls: Vec<Call> = FORMAT_2.json(list);
    for call in calls {
        let mut args: Vec<&str> = call.args.iter().map(String::as_str).collect();
        // This is the changelog's upgrade step.
        if args[0] == "undo" {
            args.insert(1, "--all");
        }
        assert_has_all(&thawed.json(&args), lasting(call.printed));
        if let Some(folder) = call.folder {
            assert_eq!(contents(&folder), call.files, "after {args:?}");
        }
    }
}

/// Like [`assert_has`], but a row of a list may also have gained fields.
#[track_caller]
fn assert_has_all(actual: &Value, expected: Value) {
    let Value::Object(fields) = expected else {
        return assert_eq!(*actual, expected);
    };
    for (name, value) in fields {
        let Value::Array(rows) = value else {
            assert_has(actual, json!({name: value}));
            continue;
        };
        let actual_rows = actual[&name].as_array();
        assert_eq!(
            actual_rows.map(Vec::len),
            Some(rows.len()),
            "{name} in {actual:#}"
        );
        for (actual, expected) in actual_rows.unwrap().iter().zip(rows) {
            assert_has_all(actual, expected);
        }
    }
}

/// Each link's destination and each file's mode and bytes, by their paths in `folder`.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Value> {
    let mut contents = BTreeMap::new();
    for (path, bytes) in files(folder) {
        let name = path.strip_prefix(folder).unwrap();
        if name.starts_with(".git") {
            continue;
        }
        let metadata = fs::symlink_metadata(&path).unwrap();
        let mode = format!("{:o}", metadata.permissions().mode() & 0o777);
        let entry = match String::from_utf8(bytes) {
            Ok(destination) if metadata.is_symlink() => json!({"link": destination}),
            Ok(text) => json!({"mode": mode, "text": text}),
            Err(binary) => json!({"mode": mode, "bytes": binary.as_bytes()}),
        };
        contents.insert(name.to_owned(), entry);
    }
    contents
}

#[test]
fn the_lists_and_the_late_snapshots_are_those_of_the_release() {
    repeat(&FORMAT_2.thaw(), "listed.json");
}

#[test]
fn diff_gives_the_frozen_bytes() {
    let thawed = FORMAT_2.thaw();
    for (path, patch) in files(&FORMAT_2.path("diffs")) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let printed = thawed.text(&["diff", &FORMAT_2.id(name)]);
        let mut patch = String::from_utf8(patch).unwrap();
        // These two are one piece of work now, whose patch has the new file whole.
        if ["isolated", "follow-up"].contains(&name) {
            let later = fs::read_to_string(FORMAT_2.path("diffs/follow-up.patch")).unwrap();
            let new_file =
                "new file mode 100644\n--- /dev/null\n+++ b/feature.txt\n@@ -0,0 +1,2 @@\n+begun";
            patch = later.replace(
                "--- a/feature.txt\n+++ b/feature.txt\n@@ -1,1 +1,2 @@\n begun",
                new_file,
            );
        }
        assert_eq!(printed, patch, "{name}");
    }
}

#[test]
fn restore_gives_the_frozen_bytes() {
    repeat(&FORMAT_2.thaw(), "restored.json");
}

#[test]
fn the_frozen_work_is_undone_and_applied_as_the_release_would() {
    let thawed = FORMAT_2.thaw();
    repeat(&thawed, "undone.json");
    assert_has(&thawed.json(&["status"]), json!({"copies": []}));
    assert!(files(&thawed.plugin.copies()).is_empty());

    // The old jobs have files streams by now.
    assert_has(&thawed.json(&["replay", "--all"]), json!({"exit": 0}));
    let stories = || ["abandoned", "worker"].map(|job| thawed.json(&["show", &FORMAT_2.id(job)]));
    let before = stories();
    assert_has(&thawed.json(&["log", "rebuild"]), json!({"exit": 0}));
    assert_eq!(stories(), before);
    assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));
}

#[test]
fn the_end_of_a_workers_id_names_it_in_every_command() {
    let thawed = FORMAT_2.thaw();
    let worker = FORMAT_2.id("worker");
    let end = &worker[worker.len() - 6..];
    for (args, field) in [
        (&["show", end][..], "workerId"),
        (&["screen", end], "workerId"),
        (&["replay", end], "workerId"),
        (&["diff", end], "taskId"),
        (&["undo", end, "--dry-run"], "taskId"),
        (&["apply", end, "--dry-run"], "taskId"),
        (&["workers", "end", end], "workerId"),
    ] {
        assert_has(&thawed.json(args), json!({field: worker, "exit": 0}));
    }
    assert!(thawed.text(&["watch", end]).contains(&worker));
    assert_says(&thawed.json(&["forget", end])["message"], &worker);
    assert_has(
        &thawed.json(&["wait", end]),
        json!({"code": "unknown_task"}),
    );
}

#[test]
fn forget_warns_of_the_lost_work_that_a_late_snapshot_found() {
    let thawed = FORMAT_2.thaw();
    let task = FORMAT_2.id("abandoned");
    let lost = thawed.json(&["show", &task])["lostWork"][0].take();
    let warning = format!("until those are thinned:\n  {}", lost.as_str().unwrap());
    assert_says(&thawed.json(&["forget", &task])["message"], &warning);
}
