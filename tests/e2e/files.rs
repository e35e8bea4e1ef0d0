//! What a result says about the files, and the upkeep of their snapshots.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn change(path: &str, change: &str, by: &str) -> Value {
    json!({"path": path, "change": change, "by": by})
}

#[test]
fn each_change_has_its_author() {
    let write = |path| json!({"write": {"path": path, "text": "new\n"}});
    let turn = json!([{"delete": "old.txt"}, write("./src/../new.txt"), write("../outside.txt"), {"waitFor": "../go"}, {"answer": "Done."}]);
    let scratch = Scratch::new(steps(turn));
    scratch.write("old.txt", "old\n");
    fs::create_dir(scratch.target().join("src")).unwrap();
    let owner = scratch.start_working("Work.");
    scratch.until_snapshot_after(3);
    scratch.write("README.md", "The user's edit.\n");
    fs::write(scratch.path("go"), "").unwrap();

    let result = finish(owner);
    let changes = [
        change("README.md", "modified", "other"),
        change("new.txt", "added", "freebuff"),
        change("old.txt", "deleted", "command"),
    ];
    assert_has(
        &result,
        json!({"changes": changes, "commands": ["rm old.txt"], "lostWork": ["old.txt"], "head": null}),
    );
    assert_eq!(
        result["changedFiles"],
        json!(["README.md", "new.txt", "old.txt"])
    );
    assert_says(&result["unprotected"][0], "outside.txt");
    assert!(
        !scratch.text(&["diff"]).contains("README")
            && scratch
                .text(&["diff", "--", "README.md"])
                .contains("+The user's")
    );
    assert_eq!(
        scratch.text(&["diff", "--stat"]),
        "added new.txt (+1 -0)\ndeleted old.txt (+0 -1), during a command\n"
    );

    assert_has(
        &scratch.json(&["undo", "--", "."]),
        json!({"files": ["new.txt", "old.txt"], "leftAlone": ["README.md"]}),
    );
    scratch.assert_clean();
}

#[test]
fn a_step_that_was_never_logged_may_have_changed_anything() {
    let scratch = Scratch::new(steps(json!(["hang"])));
    let owner = scratch.start_working("Work.");
    fs::remove_file(scratch.target().join("README.md")).unwrap();
    assert!(scratch.text(&["cancel"]).starts_with("LOST WORK"));
    assert_has(
        &finish(owner),
        json!({"verdict": "cancelled", "changes": [change("README.md", "deleted", "command")]}),
    );
}

#[cfg(unix)]
#[test]
fn a_command_that_is_cut_short_is_still_named() {
    let broker = r#"(sh -c "sh -c 'sleep 100; true'; true" --terminal-command-broker; true) & exec "$0" stand-in"#;
    let command = json!({"application": "sh", "args": ["-c", broker, BINARY]});
    let scratch = Scratch::new(steps(json!(["hang"]))).with(json!({"command": command}));
    let owner = scratch.start_working("Work.");
    assert_has(
        &scratch.json(&["cancel"]),
        json!({"commands": ["sleep 100; true"]}),
    );
    finish(owner);
}

#[test]
fn an_abandoned_task_is_not_blamed_for_the_next_ones_changes() {
    let turns = json!([{"when": "Hang", "steps": ["hang"]}, {"steps": [{"delete": "second.txt"}, {"answer": "Done."}]}]);
    let scratch = Scratch::new(json!({"turns": turns}));
    scratch.write("second.txt", "mine");
    let mut owner = scratch.start_working("Hang.");
    let task = id(&scratch.json(&["status"])["activeTask"]).to_owned();
    fs::remove_file(scratch.target().join("README.md")).unwrap();
    owner.kill().unwrap();
    owner.wait().unwrap();

    scratch.run("Next.");
    for command in ["wait", "show"] {
        assert_has(
            &scratch.json(&[command, &task]),
            json!({"abandoned": true, "lostWork": ["README.md"]}),
        );
    }
    assert_has(
        &scratch.json(&["undo", &task]),
        json!({"files": ["README.md"]}),
    );
    assert!(
        scratch
            .text(&["show", &task])
            .ends_with("undo: README.md\n")
    );
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
}

#[test]
fn every_reader_is_the_first_to_find_an_abandoned_tasks_lost_work() {
    for reader in [&["forget"][..], &["export"], &["export", "--html"]] {
        let scratch = Scratch::new(steps(json!(["hang"])));
        let mut owner = scratch.start_working("Hang.");
        let task = id(&scratch.json(&["status"])["activeTask"]).to_owned();
        fs::remove_file(scratch.target().join("README.md")).unwrap();
        owner.kill().unwrap();
        owner.wait().unwrap();
        let is_gone = || scratch.json(&["stop"])["exit"] == 0 && scratch.running().is_empty();
        until("freebuff to be gone", is_gone);

        let output = scratch.command(&[reader, &[&task]].concat()).output();
        let output = output.unwrap();
        let said = [output.stdout, output.stderr].concat();
        let said = String::from_utf8(said).unwrap();
        let words = match reader {
            ["forget"] => "gone for good:\n  README.md",
            ["export"] => r#""lost":{"path":"README.md"}"#,
            _ => "Lost work",
        };
        assert!(said.contains(words), "{reader:?}: {said}");

        let lost = json!({"lostWork": ["README.md"]});
        let meta = scratch.read(&format!("../plugin/tasks/{task}/meta.json"));
        assert_has(&meta.parse().unwrap(), lost.clone());
        fs::write(scratch.path("export"), scratch.text(&["export", &task])).unwrap();
        assert_has(&scratch.json(&["show", "../export"]), lost);
        assert_has(&scratch.json(&["replay", "../export"]), json!({"exit": 0}));
    }
}

#[test]
fn text_that_the_same_chain_wrote_is_no_lost_work() {
    let write = |text| json!([{"write": {"path": "new.txt", "text": text}}, {"answer": "Done."}]);
    let turns = json!([
        {"when": "First", "steps": write("a first draft of the text\n")},
        {"when": "Again", "steps": write("quite other words this time\n")},
        {"when": "Unrelated", "steps": write("and now for something else\n")},
    ]);
    let scratch = Scratch::new(json!({"turns": turns}));
    let first = scratch.run("First.");
    let again = scratch.json(&["run", "--follow-up", id(&first), "Again."]);
    assert_has(&again, json!({"changedFiles": ["new.txt"], "lostWork": []}));
    assert_has(&scratch.run("Unrelated."), json!({"lostWork": ["new.txt"]}));
}

#[test]
fn ignored_files_come_back_unseen_and_a_tools_folders_are_only_named() {
    let scratch = commanded();
    scratch.write(
        ".gitignore",
        "\u{feff}.env\r\n/.next/\r\n.venv/\r\n.tox/\r\n",
    );
    for path in [".env", ".next/deep/out", ".venv/quiet", ".tox/file"] {
        scratch.write(path, "hunter2\n");
    }
    let result = scratch.run_command(|| {
        scratch.rename(".env", "env.txt");
        scratch.write(".env", "overwritten\n");
        scratch.write(".next/deep/out", "rebuilt\n");
        scratch.remove(".tox");
    });
    assert_has(
        &result,
        json!({"lostWork": [], "unprotected": [".next", ".tox"], "changedFiles": ["env.txt"]}),
    );
    for command in [
        &["diff"][..],
        &["diff", "--json"],
        &["diff", "--", ".env"],
        &["export"],
        &["export", "--html"],
    ] {
        assert!(!scratch.text(command).contains("hunter2"), "{command:?}");
    }
    // The copy stays for as long as it is the only one.
    scratch.json(&["undo"]);
    assert_eq!(scratch.read("env.txt"), "hunter2\n");
    scratch.json(&["undo", "--", ".env", "env.txt"]);
    assert_eq!(
        [".env", "env.txt", ".next/deep/out"].map(|path| scratch.read(path)),
        ["hunter2\n", "(missing)", "rebuilt\n"]
    );
}

#[cfg(unix)]
#[test]
fn only_uncommitted_content_counts_as_lost() {
    let scratch = commanded();
    let names = [
        "clean",
        "crlf",
        "edited",
        "moved",
        "reverted",
        "rewritten",
        "unstashed",
    ];
    for name in names {
        scratch.write(name, format!("{name}\n"));
    }
    scratch.commit_all();
    scratch.git(&["config", "core.autocrlf", "input"]);
    scratch.write("crlf", "crlf\r\n");
    for name in &names[2..] {
        scratch.write(name, format!("{name}\nmy_{name}\n"));
    }

    let turn = json!([{"waitFor": "../reverted"}, {"tool": "run_terminal_command"}, {"waitFor": "../commanded"}, {"tool": "run_terminal_command"}, {"answer": "Done."}]);
    let mut scratch = scratch;
    scratch.script["turns"] = steps(turn)["turns"].take();
    let result = scratch.run_command(|| {
        scratch.git(&["checkout", "reverted", "rewritten", "unstashed"]);
        fs::write(scratch.path("reverted"), "").unwrap();
        scratch.until_snapshot_after(1);
        scratch.git(&["rm", "-qf", "clean", "crlf"]);
        scratch.git(&["mv", "moved", "elsewhere"]);
        scratch.write("edited", "theirs\nmy_edited\n");
        scratch.write("rewritten", "rewritten\ntheirs\n");
        scratch.write("unstashed", "unstashed\nmy_unstashed\ntheirs\n");
    });
    assert_has(&result, json!({"lostWork": ["reverted", "rewritten"]}));
}

#[cfg(unix)]
#[test]
fn a_moved_head_is_reported_and_left_to_the_user() {
    let scratch = commanded();
    scratch.commit_all();
    let result = scratch.run_command(|| {
        scratch.write("new.txt", "new");
        for args in [
            &["checkout", "-qb", "theirs"][..],
            &["add", "."],
            &["commit", "-qm", "Theirs."],
        ] {
            scratch.git(args);
        }
    });
    assert_has(
        &result,
        json!({"unprotected": [], "head": {"before": {"branch": "main"}, "after": {"branch": "theirs"}}}),
    );

    let repository = files(&scratch.target().join(".git"));
    let advice = scratch.json(&["undo"])["gitCommands"].take();
    assert!(files(&scratch.target().join(".git")) == repository);
    assert_eq!(advice, json!(["git symbolic-ref HEAD refs/heads/main"]));
}

#[cfg(unix)]
#[test]
fn special_files_neither_hang_nor_fail_a_snapshot() {
    let scratch = commanded();
    for name in ["fifo", ".gitignore"] {
        assert!(
            std::process::Command::new("mkfifo")
                .arg(scratch.target().join(name))
                .status()
                .unwrap()
                .success()
        );
    }
    let _socket = std::os::unix::net::UnixListener::bind(scratch.target().join("socket")).unwrap();
    std::os::unix::fs::symlink(".", scratch.target().join("loop")).unwrap();
    let result = scratch.run_command(|| scratch.write("new.txt", "new"));
    assert_has(
        &result,
        json!({"changedFiles": ["new.txt"], "unprotected": []}),
    );
}

#[cfg(unix)]
#[test]
fn a_target_past_the_limit_is_refused_with_the_setting_that_runs_it() {
    let mut scratch = Scratch::new(steps(json!([{"delete": "README.md"}, {"answer": "Done."}])));
    for number in 0..65 {
        fs::File::create(scratch.target().join(number.to_string()))
            .unwrap()
            .set_len(255 << 20)
            .unwrap();
    }
    let refusal = scratch.run("Work.");
    assert_has(&refusal, json!({"code": "bad_target", "exit": 2}));
    assert_says(&refusal["message"], r#""snapshots": false"#);
    assert_eq!(scratch.started(), []);

    scratch.settings = json!({"snapshots": false});
    assert_has(
        &scratch.run("Work."),
        json!({"phase": "done", "changes": null, "commands": ["rm README.md"]}),
    );
    assert_has(&scratch.json(&["undo"]), json!({"code": "no_snapshot"}));
    scratch.assert_clean();
}

#[test]
fn damaged_contents_are_named_write_nothing_and_heal() {
    let scratch = commanded();
    scratch.write("a.txt", "a");
    let task = scratch.run_command(|| {
        scratch.write("a.txt", "changed");
        scratch.write("README.md", "changed");
    });
    let contents = rusqlite::Connection::open(scratch.path("plugin/contents.db")).unwrap();
    contents
        .execute(
            "UPDATE pieces SET data = x'00' WHERE hash = ?",
            [blake3::hash(b"a").as_bytes()],
        )
        .unwrap();

    let before = files(&scratch.target());
    for args in [&["undo", "--all"][..], &["undo", "--all", "--dry-run"]] {
        assert_has(
            &scratch.json(args),
            json!({"code": "no_snapshot", "exit": 2}),
        );
    }
    assert!(files(&scratch.target()) == before);
    assert_has(
        &scratch.json(&["log", "verify"])["problems"][0],
        json!({"stream": format!("task/{}", id(&task))}),
    );

    scratch.json(&["log", "rebuild"]);
    scratch.write("the same.txt", "a");
    scratch.run_command(|| {});
    scratch.assert_clean();

    drop(contents);
    fs::remove_file(scratch.path("plugin/contents.db")).unwrap();
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": false}));
    let healed = scratch.run_command(|| scratch.write("a.txt", "again"));
    assert_has(
        &scratch.json(&["undo", "--all", id(&healed)]),
        json!({"files": ["a.txt"]}),
    );
}

#[test]
fn prune_frees_what_only_pruned_tasks_hold() {
    let scratch = commanded();
    let mut noise = vec![0; 3 << 20];
    fastrand::fill(&mut noise);
    scratch.write("noise", noise);
    let old = scratch.run_command(|| fs::remove_file(scratch.target().join("noise")).unwrap());
    let size = || {
        scratch.json(&["status"])["snapshots"]["totalBytes"]
            .as_u64()
            .unwrap()
    };
    assert_has(
        &scratch.json(&["log", "prune"]),
        json!({"snapshotBytes": 0}),
    );
    assert!(size() > 3 << 20);

    // A running Task shares the README with it.
    scratch.run_command(|| {
        scratch.json(&["log", "prune", "--older-than", "0"]);
        fs::remove_file(scratch.target().join("README.md")).unwrap();
    });
    assert!(size() < 1 << 20);
    assert_has(
        &scratch.json(&["undo", id(&old)]),
        json!({"code": "no_snapshot"}),
    );
    assert_has(&scratch.json(&["undo"]), json!({"files": ["README.md"]}));
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
}

#[test]
fn an_undo_renews_what_prune_keeps() {
    let scratch = commanded();
    let remove = || fs::remove_file(scratch.target().join("README.md")).unwrap();
    let task = scratch.run_command(remove);
    let between = store::now();
    scratch.json(&["undo"]);

    let log = store::Log::open(&scratch.config().plugin_dir).unwrap();
    let job = log.job(&id(&task).parse().unwrap()).unwrap().unwrap();
    assert!(job.started_at() < between && between <= log.last_used(&job).unwrap());
}
