//! Every released format opens whole, and nothing that it stored is rewritten.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use rusqlite::types::Value as Column;
use serde_json::json;
use store::{FORMAT, Log};

use super::frozen::{EVERY_FORMAT, FORMAT_2, Thawed, lasting};
use crate::support::*;

/// Such a job was running when its process was killed, and nothing has looked at it since.
fn is_open(name: &str) -> bool {
    name.starts_with("open-")
}

fn events(thawed: &Thawed) -> Vec<Vec<Column>> {
    let database = thawed.database();
    let mut query = database
        .prepare("SELECT * FROM events ORDER BY rowid")
        .unwrap();
    let columns = query.column_count();
    let rows = query.query_map([], |row| (0..columns).map(|index| row.get(index)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

/// The files that are made from the events, for other programs to read.
fn archives(thawed: &Thawed) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut archives = files(&thawed.plugin.archives());
    let errors = thawed.plugin.errors();
    archives.insert(errors.clone(), fs::read(errors).unwrap());
    archives
}

/// An orphan gets an archive of its own, so there may be more of them by now.
#[track_caller]
fn assert_kept(thawed: &Thawed, before: &BTreeMap<PathBuf, Vec<u8>>) {
    let now = archives(thawed);
    for (path, bytes) in before {
        assert!(now.get(path) == Some(bytes), "{path:?} has changed");
    }
}

#[test]
fn every_export_opens_whole() {
    let scratch = Scratch::new(json!({}));
    for frozen in EVERY_FORMAT {
        let mut jobs = frozen.shown();
        if frozen == FORMAT_2 {
            jobs.append(&mut frozen.json("shown-exports.json"));
        }
        for (name, shown) in jobs {
            let export = frozen.export(&name);
            assert_has(&scratch.json(&["show", &export]), lasting(shown));
            let of_cast = if name == "pruned" { 2 } else { 0 };
            for (form, status) in [("--cast", of_cast), ("--html", 0)] {
                let output = scratch.command(&["export", form, &export]).output();
                assert_eq!(output.unwrap().status.code(), Some(status), "{export}");
            }
        }
    }
}

#[test]
fn every_log_opens_whole_and_no_event_or_archive_is_rewritten() {
    for frozen in EVERY_FORMAT {
        let thawed = frozen.thaw();
        let first_events = events(&thawed);
        let first_archives = archives(&thawed);
        let shown = frozen.shown();
        assert_eq!(thawed.format(), frozen.format);

        let tasks = shown.values().filter(|job| job["workerId"].is_null());
        let listed = thawed.json(&["tasks"]);
        assert_eq!(listed["tasks"].as_array().unwrap().len(), tasks.count());
        assert_eq!(thawed.format(), FORMAT);
        for (name, job) in shown.iter().filter(|(name, _)| !is_open(name)) {
            let mut today = thawed.json(&["show", id(job)]);
            if job["taskState"] == "accepted" && job["copy"].is_string() {
                // The release that froze it left a Worker's applies out of the timeline.
                let applied = today["timeline"].as_array_mut().unwrap().pop().unwrap();
                assert_says(&applied["what"], "apply: ");
            }
            assert_has(&today, lasting(job.clone()));
            let export = fs::read_to_string(frozen.export(name)).unwrap();
            assert!(thawed.text(&["export", id(job)]) == export, "{name}");
        }
        assert_has(
            &thawed.json(&["show", &frozen.id("open-working")]),
            json!({"abandoned": true, "partialAnswer": "Halfway there."}),
        );
        assert_has(
            &thawed.json(&["show", &frozen.id("open-worker")]),
            json!({"lifecycleState": "closed", "taskState": "ready_for_review"}),
        );
        assert_kept(&thawed, &first_archives);

        let status = without_disk(thawed.json(&["status"]));
        fs::remove_dir_all(thawed.plugin.archives()).unwrap();
        assert_has(&thawed.json(&["log", "rebuild"]), json!({"ok": true}));
        assert_kept(&thawed, &first_archives);
        assert_eq!(without_disk(thawed.json(&["status"])), status);

        // Format 1 was frozen in a halt.
        Log::open(&thawed.plugin).unwrap().resume().unwrap();
        assert_has(&thawed.run("Hello."), json!({"phase": "done"}));
        assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));
        assert!(events(&thawed).starts_with(&first_events));
    }
}

#[test]
fn every_job_of_format_2_is_reproduced() {
    let thawed = FORMAT_2.thaw();
    let shown = FORMAT_2.shown();
    for name in shown.keys() {
        assert_has(
            &thawed.json(&["replay", &FORMAT_2.export(name)]),
            json!({"reproduced": true, "exit": 0}),
        );
    }
    assert_has(
        &thawed.json(&["replay", "--all"]),
        json!({"reproduced": true, "total": shown.len(), "exit": 0}),
    );
}
