//! A log is migrated whole, and only while no older release is at work in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Once;

use machine::task::TaskId;
use machine::worker::WorkerId;
use machine::{Id, Machine};
use pi_freebuff::system::processes;
use serde_json::json;
use store::{FORMAT, Lease, Leased, Log, Opened, StreamName};

use super::frozen::{FORMAT_1, FORMAT_2, Thawed};
use crate::support::*;

/// One command for each way in which the CLI comes to the log.
const COMMANDS: [&str; 19] = [
    "run Hello.",
    "run --detach Hello.",
    "wait",
    "cancel",
    "status",
    "tasks",
    "stats",
    "show",
    "diff",
    "undo",
    "apply",
    "discard",
    "export",
    "replay --all",
    "workers",
    "stop",
    "keeper run",
    "log verify",
    "log rebuild",
];

/// Makes this process the living writer of one of format 2's open streams, by taking its lease.
fn lease_in_format_2<M: Machine>(thawed: &Thawed, id: &Id<M>) -> Lease {
    // Only a log of today's format gives out leases, so this one passes for that for a moment.
    thawed.sql(&format!(
        "CREATE TABLE old_facts AS SELECT * FROM facts;
         CREATE TABLE old_streams AS SELECT * FROM streams;
         PRAGMA user_version = {FORMAT};"
    ));
    let log = Log::open(&thawed.plugin).unwrap();
    let lease = log.lease(Leased::Stream(&StreamName::of(id))).unwrap();
    thawed.sql(
        "REPLACE INTO facts SELECT * FROM old_facts; DROP TABLE old_facts;
         REPLACE INTO streams SELECT * FROM old_streams; DROP TABLE old_streams;
         PRAGMA user_version = 2;",
    );
    lease.unwrap()
}

/// Names this process as the writer of one of format 1's open streams.
fn own_in_format_1(thawed: &Thawed, name: &str) {
    let update = "UPDATE streams SET owner = ? WHERE id = ?";
    let owner = json!(processes::this()).to_string();
    let changed = thawed
        .database()
        .execute(update, [owner, FORMAT_1.id(name)]);
    assert_eq!(changed, Ok(1));
}

/// Every file of the plugin directory but the one in which SQLite's readers mark their places.
fn stored(thawed: &Thawed) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut stored = BTreeMap::new();
    for entry in fs::read_dir(&thawed.plugin.0).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            stored.extend(files(&path));
        } else if !path.ends_with("events.db-shm") {
            stored.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    stored
}

#[test]
fn every_command_is_refused_and_changes_nothing_while_an_older_task_runs() {
    let thawed = FORMAT_2.thaw();
    let task: TaskId = FORMAT_2.id("open-working").parse().unwrap();
    let lease = lease_in_format_2(&thawed, &task);
    let before = stored(&thawed);

    // A refusal doesn't wait for the older release to finish a write.
    let writing = File::open(thawed.plugin.0.join("events.db-writer")).unwrap();
    writing.lock().unwrap();
    for command in COMMANDS {
        let refusal = thawed.json(&Vec::from_iter(command.split(' ')));
        assert_has(&refusal, json!({"code": "older_release", "exit": 2}));
        assert_says(&refusal["message"], &format!("Wait for Task {task}"));
        // The other open streams are only orphans.
        assert_eq!(refusal["message"].to_string().matches("pid").count(), 1);
    }
    drop(writing);
    assert!(stored(&thawed) == before);
    assert_eq!(thawed.started(), []);

    drop(lease);
    assert_has(
        &thawed.json(&["show", task.as_str()]),
        json!({"abandoned": true}),
    );
    assert_eq!(thawed.format(), FORMAT);
}

#[test]
fn an_older_worker_is_named_with_its_host() {
    let thawed = FORMAT_2.thaw();
    let worker: WorkerId = FORMAT_2.id("open-worker").parse().unwrap();
    let _lease = lease_in_format_2(&thawed, &worker);

    let host = &FORMAT_2.shown()["open-worker"]["hostPid"];
    let message = &thawed.json(&["status"])["message"];
    assert_says(message, &format!("Close Worker {worker}"));
    assert_says(message, &format!("its host, pid {host}."));
}

#[test]
fn a_writer_of_format_1_is_known_by_its_process() {
    let thawed = FORMAT_1.thaw();
    own_in_format_1(&thawed, "open-queued");

    let refusal = thawed.json(&["status"]);
    assert_has(&refusal, json!({"code": "older_release", "exit": 2}));
    assert_says(&refusal["message"], &FORMAT_1.id("open-queued"));
    assert_says(&refusal["message"], &format!("pid {}", std::process::id()));
    assert_eq!(thawed.format(), 1);
}

#[test]
fn a_job_that_starts_just_before_the_migration_is_seen() {
    let thawed = FORMAT_1.thaw();
    let start = Once::new();
    // The first look for jobs has begun when it asks after a writer, and so misses this job.
    let opened = Log::open_or_migrate(&thawed.plugin, |writer| {
        start.call_once(|| own_in_format_1(&thawed, "open-queued"));
        processes::is_alive(writer)
    });

    let Ok(Opened::InUse(jobs)) = opened else {
        panic!("the log was migrated under a running job");
    };
    assert_eq!(jobs[0].id.as_str(), FORMAT_1.id("open-queued"));
    assert_eq!(thawed.format(), 1);
}

#[test]
fn an_older_connection_can_close_its_stream_after_the_migration_but_start_none() {
    let thawed = FORMAT_2.thaw();
    let older = thawed.database();
    // This is how every earlier release saves a view, in the transaction of a stream's events.
    let mut save_view = older
        .prepare(
            "INSERT INTO streams (kind, id, owner, view) VALUES ('task', ?, '{}', ?)
             ON CONFLICT DO UPDATE SET owner = excluded.owner, view = excluded.view",
        )
        .unwrap();
    assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));

    for view in [r#"{"id":"1"}"#, r#"{"version":3,"id":"1"}"#] {
        let error = save_view.execute(["1", view]).unwrap_err();
        assert!(error.to_string().contains("Restart OMP"), "{error}");
        assert_eq!(
            save_view.execute([&FORMAT_2.id("open-working"), view]),
            Ok(1)
        );
    }
}

#[test]
fn a_migration_that_fails_leaves_no_part_of_itself() {
    let thawed = FORMAT_1.thaw();
    // Its first step makes the missing table, and its last finds that the name is taken.
    thawed.sql(
        "DROP TABLE undelivered;
         CREATE TRIGGER refuse_older_releases AFTER DELETE ON facts BEGIN SELECT 1; END;",
    );
    assert_has(&thawed.json(&["status"]), json!({"code": "log_failed"}));
    assert_eq!(thawed.format(), 1);
    assert_eq!(
        thawed.database().table_exists(None, "undelivered"),
        Ok(false)
    );

    thawed.sql("DROP TRIGGER refuse_older_releases");
    assert_has(&thawed.json(&["status"]), json!({"exit": 0}));
    assert_eq!(thawed.format(), FORMAT);
}

#[test]
fn a_plain_open_never_migrates() {
    let thawed = FORMAT_2.thaw();
    let error = Log::open(&thawed.plugin).err().unwrap();
    assert!(error.to_string().contains("still of format 2"), "{error}");
    assert_eq!(thawed.format(), 2);
}
