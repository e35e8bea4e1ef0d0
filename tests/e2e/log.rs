//! The log under tampering, upkeep and faults.

use std::fs;

use machine::task::{Task, TaskId};
use machine::{Event, Millis, Stimulus};
use serde_json::{Value, json};
use store::{Journal, Log, Note, StreamName};

use crate::support::*;

#[test]
fn verify_names_each_kind_of_tampering() {
    let scratch = Scratch::new(json!({}));
    let stream = format!("task/{}", id(&scratch.run("Hello.")));
    let database = scratch.path("plugin/events.db");
    let intact = fs::read(scratch.path("plugin/events.db")).unwrap();
    let export = scratch.text(&["export"]);
    let is_footing = |line: &str| line.starts_with(r#"{"end""#);
    let last = export.lines().position(is_footing).unwrap() - 2;

    let swap = "UPDATE events SET seq = -seq WHERE $ IN (1, 2); UPDATE events SET seq = 3 + seq WHERE $ < 0";
    for (change, seqs, words) in [
        (
            "UPDATE events SET payload = '\"cancel\"' WHERE $ = 1",
            vec![1],
            "was changed",
        ),
        (
            "UPDATE events SET payload = x'00' WHERE $ = 0",
            vec![0],
            "was changed",
        ),
        (
            "UPDATE events SET payload = NULL WHERE $ = 2",
            vec![2],
            "lost its payload",
        ),
        (
            "UPDATE events SET at = at + 1 WHERE $ = 2",
            vec![2],
            "was changed",
        ),
        (
            "UPDATE events SET kind = 'bogus' WHERE $ = 2",
            vec![2],
            "was changed",
        ),
        (swap, vec![1, 2, 3], "out of order"),
        (
            "DELETE FROM events WHERE $ IN (1, 2)",
            vec![1],
            "is missing, with the 1 after it",
        ),
        (
            &format!("DELETE FROM events WHERE $ = {last}"),
            vec![last],
            "is missing",
        ),
        ("DELETE FROM events WHERE $ >= 0", vec![0], "is missing"),
    ] {
        fs::write(&database, &intact).unwrap();
        scratch.sql(&change.replace('$', &format!("stream = '{stream}' AND seq")));
        let verified = scratch.json(&["log", "verify"]);
        assert_has(&verified, json!({"ok": false, "exit": 1}));
        let problems = verified["problems"].as_array().unwrap();
        assert_eq!(
            problems
                .iter()
                .map(|problem| problem["seq"].clone())
                .collect::<Value>(),
            json!(seqs),
            "{change}"
        );
        assert_has(&problems[0], json!({"stream": stream}));
        assert_says(&problems[0]["problem"], words);
        assert_has(&scratch.json(&["replay"]), json!({"exit": 1}));
    }
}

#[test]
fn rebuild_makes_the_same_bytes_and_prune_keeps_the_rest() {
    let scratch = Scratch::new(
        json!({"turns": [{"when": "Fail", "steps": [{"error": {"message": "Oops"}}]}]}),
    );
    let done = scratch.run("Hello.");
    scratch.run("Fail.");
    let state = || {
        (
            files(&scratch.path("plugin/tasks")),
            fs::read(scratch.path("plugin/errors.jsonl")).ok(),
            without_disk(scratch.json(&["status"])),
            scratch.json(&["tasks"]),
        )
    };
    let before = state();
    let wreck_and_rebuild = || {
        fs::remove_dir_all(scratch.path("plugin/tasks")).unwrap();
        fs::remove_file(scratch.path("plugin/errors.jsonl")).unwrap();
        scratch.sql("DROP TABLE streams; UPDATE facts SET view = 'wrecked'");
        assert_has(&scratch.json(&["log", "rebuild"]), json!({"exit": 0}));
        assert!(state() == before);
    };
    wreck_and_rebuild();

    assert_has(&scratch.json(&["log", "prune"]), json!({"streams": 0}));
    assert_has(&scratch.json(&["replay", "--all"]), json!({"pruned": 0}));
    let screen = scratch.text(&["screen", id(&done)]);
    assert!(scratch.json(&["log", "prune", "--older-than", "0"])["bytes"].as_u64() > Some(0));
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
    assert_has(
        &scratch.json(&["replay"]),
        json!({"code": "not_replayable", "exit": 2}),
    );
    assert_has(
        &scratch.json(&["replay", "--all"]),
        json!({"pruned": 2, "exit": 0}),
    );
    assert!(
        scratch
            .text(&["show", "--timeline"])
            .contains("[submit.enter]")
            && scratch.text(&["screen", id(&done)]) == screen
    );
    wreck_and_rebuild();
}

#[test]
fn a_log_that_cannot_be_used_is_named_and_left_as_it_is() {
    let garble = |scratch: &Scratch, range: std::ops::Range<usize>| {
        let mut bytes = fs::read(scratch.path("plugin/events.db")).unwrap();
        bytes[range].fill(0x55);
        fs::write(scratch.path("plugin/events.db"), bytes).unwrap();
    };
    let faults = [
        (
            &(|scratch: &Scratch| scratch.sql("PRAGMA user_version = 99")) as &dyn Fn(&Scratch),
            "Update pi-freebuff",
        ),
        (
            &|scratch| scratch.sql("PRAGMA application_id = 7"),
            "another program's",
        ),
        (&|scratch| garble(scratch, 0..64), "damaged"),
        (&|scratch| garble(scratch, 4096..20_480), "damaged"),
    ];
    for (fault, words) in faults {
        let scratch = Scratch::new(json!({}));
        scratch.run("First.");
        fault(&scratch);
        let before = files(&scratch.path("plugin"));

        let result = scratch.run("Second.");
        assert_has(
            &result,
            json!({"verdict": "driver_error", "reason": "log_failed", "exit": 1}),
        );
        assert_says(&result["message"], words);
        for command in [
            &["status"][..],
            &["log", "verify"],
            &["log", "rebuild"],
            &["log", "prune"],
        ] {
            assert_says(&scratch.json(command)["message"], words);
        }
        assert!(
            files(&scratch.path("plugin")) == before && scratch.started().len() == 1,
            "{words}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_read_only_directory() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    let scratch = Scratch::new(json!({}));
    let set_mode = |name, mode| {
        fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    fs::create_dir(scratch.path("plugin")).unwrap();
    fs::copy(BINARY, scratch.path("binary")).unwrap();
    set_mode("plugin", 0o500);

    // Nothing is read-only for root.
    let mut run = std::process::Command::new(scratch.path("binary"));
    if rustix::process::geteuid().is_root() {
        set_mode("", 0o755);
        std::os::unix::fs::chown(scratch.path("plugin"), Some(65534), None).unwrap();
        run.uid(65534);
    }
    run.args(["run", "--json", "Hello."])
        .current_dir(scratch.target())
        .envs(scratch.env().iter());
    // Another test's fork can hold the new file open for a moment.
    let result = parse(&eventually("the copy to start", || run.output().ok()));
    assert_has(&result, json!({"reason": "log_failed", "exit": 1}));
    assert_says(&result["message"], "Make the directory writable");
    assert_eq!(scratch.started(), []);
}

/// The limit on a file's size stands in for a full disk, and is met at every stage of a Task.
#[cfg(unix)]
#[test]
fn a_disk_that_fills_up_stops_the_keys_and_loses_nothing() {
    let mut keys_when_it_failed = std::collections::BTreeSet::new();
    for blocks in (64..).step_by(48) {
        let scratch = Scratch::new(json!({}));
        scratch.json(&["status"]);
        let mut run = std::process::Command::new("sh");
        run.args([
            "-c",
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run --json Hello."),
            BINARY,
        ]);
        let result = parse(
            &run.current_dir(scratch.target())
                .envs(scratch.env().iter())
                .output()
                .unwrap(),
        );
        assert_eq!(scratch.running(), []);
        if result["phase"] == "done" {
            break;
        }

        // Under the lowest limits, the contents fail before the log does.
        if result["code"] != "snapshot_failed" {
            assert_has(&result, json!({"reason": "log_failed", "exit": 1}));
        }
        assert_says(&result["message"], "disk");
        let shown = scratch.text(&["show", "--timeline"]);
        assert!(
            scratch.keys().len()
                <= shown.matches("send the prompt").count() + shown.matches("send Enter").count(),
            "{shown}"
        );
        keys_when_it_failed.insert(scratch.keys().len());

        assert_has(&scratch.run("With room again."), json!({"phase": "done"}));
        scratch.assert_clean();
    }
    assert!(
        keys_when_it_failed.contains(&0) && keys_when_it_failed.contains(&2),
        "{keys_when_it_failed:?}"
    );
}

#[test]
fn no_commit_is_lost_when_other_code_in_the_process_reads_the_files() {
    let scratch = Scratch::new(json!({}));
    let log = Log::open(&scratch.config().plugin_dir).unwrap();
    for round in 1..=5 {
        for file in ["events.db", "events.db-wal", "events.db-shm"] {
            drop(fs::File::open(scratch.path("plugin").join(file)).unwrap());
        }
        // If this process has lost its locks, that one deletes the write-ahead log as it exits.
        scratch.json(&["status"]);
        log.note(&Note::Resumed).unwrap();
        assert_has(
            &scratch.json(&["log", "verify"]),
            json!({"ok": true, "events": round}),
        );
    }
}

#[test]
fn rebuild_never_puts_a_damaged_event_into_an_archive() {
    let scratch = Scratch::new(json!({}));
    scratch.run("Hello.");
    let before = files(&scratch.path("plugin/tasks"));
    scratch.sql(
        "UPDATE events SET payload = replace(payload, 'received', 'mangled') WHERE payload LIKE '%received%'",
    );
    assert_has(
        &scratch.json(&["log", "rebuild"]),
        json!({"ok": false, "exit": 1}),
    );
    assert!(files(&scratch.path("plugin/tasks")) == before);
}

#[test]
fn steady_output_is_committed_in_whole_seconds() {
    let scratch = Scratch::new(json!({}));
    let log = Log::open(&scratch.config().plugin_dir).unwrap();
    let first: TaskId = id(&scratch.run("Hello.")).parse().unwrap();
    let Event::Start(origin, start) = log.events(&first).next().unwrap().unwrap().value else {
        panic!()
    };
    let id: TaskId = "steady".parse().unwrap();
    let mut journal = Journal::open(log.clone(), id.clone(), origin, start).unwrap();

    for at in (0..3500).step_by(300) {
        journal
            .feed(Millis(at), Stimulus::Output("\x1b[m"))
            .unwrap();
    }
    let groups = log
        .records(StreamName::of(&id))
        .decoded::<Task>()
        .filter_map(|event| match event.unwrap().value {
            Event::Frames(frames) => Some(frames.iter().map(|frame| frame.0.0).collect::<Vec<_>>()),
            _ => None,
        });
    assert_eq!(
        groups.collect::<Vec<_>>(),
        [[0, 300, 600, 900], [1200, 1500, 1800, 2100]]
    );
}
