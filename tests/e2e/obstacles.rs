//! What gets in a Task's way from outside: the disk, another writer, signals and odd paths.

use std::fs;

use serde_json::json;

use crate::support::*;

fn block_archive(scratch: &Scratch) -> String {
    let task = id(&scratch.json(&["status"])["activeTask"]).to_owned();
    fs::create_dir_all(
        scratch
            .path("plugin/tasks")
            .join(&task)
            .join("meta.json/in the way"),
    )
    .unwrap();
    task
}

#[test]
fn an_archive_that_cannot_be_written_stops_nothing() {
    let scratch = slow();
    let mut killed = scratch.start_working("Be slow.");
    let abandoned = block_archive(&scratch);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_has(
        &scratch.json(&["status"]),
        json!({"abandoned": [abandoned], "activeTask": null}),
    );

    let owner = scratch.start_working("Be slow again.");
    let answered = block_archive(&scratch);
    scratch.release();
    for result in [finish(owner), scratch.json(&["wait"])] {
        assert_has(
            &result,
            json!({"answer": "The slow answer.", "archivePath": null, "exit": 0}),
        );
        assert!(
            result["warnings"].to_string().contains("archive"),
            "{result}"
        );
    }
    assert_has(&scratch.run("Next."), json!({"phase": "done"}));

    let meta = scratch
        .path("plugin/tasks")
        .join(answered)
        .join("meta.json");
    fs::remove_dir_all(&meta).unwrap();
    assert_says(&scratch.json(&["log", "rebuild"])["message"], &abandoned);
    assert!(meta.is_file());
}

#[test]
fn no_damage_to_the_log_ends_a_halt() {
    let damages: [&dyn Fn(&Scratch); 4] = [
        &|scratch| {
            scratch.sql("DELETE FROM events WHERE stream = 'machine' AND payload LIKE '%halted%'")
        },
        &|scratch| scratch.sql("DELETE FROM events WHERE stream = 'machine'; DROP TABLE facts"),
        &|scratch| fs::remove_file(scratch.path("plugin/events.db")).unwrap(),
        // As format 1 left it, with no second copy.
        &|scratch| {
            fs::remove_file(scratch.path("plugin/halt.json")).unwrap();
            scratch.sql("DELETE FROM events WHERE stream = 'machine'");
        },
    ];
    for damage in damages {
        let scratch = gated(json!({"error": {"message": "REFUSAL", "status": 403}}));
        scratch.release();
        assert_has(
            &scratch.run("Be slow."),
            json!({"reason": "policy_refused"}),
        );
        damage(&scratch);
        scratch.json(&["log", "rebuild"]);
        assert_has(&scratch.run("Again."), json!({"code": "halted"}));

        scratch.resume();
        assert_has(&scratch.run("Again."), json!({"phase": "done"}));
    }
}

#[test]
fn a_stuck_writer_blocks_neither_a_look_nor_a_cancel() {
    let scratch = slow();
    let owner = scratch.start_working("Be slow.");
    let turnstile = fs::File::open(scratch.path("plugin/events.db-writer")).unwrap();
    turnstile.lock().unwrap();

    assert_has(
        &scratch.json(&["status"]),
        json!({"activeTask": {"phase": "working"}}),
    );
    assert_has(&scratch.json(&["cancel"]), json!({"exit": 0}));
    assert_eq!(scratch.running(), []);
    assert_has(&finish(owner), json!({"reason": "log_failed"}));

    drop(turnstile);
    assert_has(&scratch.run("Next."), json!({"phase": "done"}));
}

#[test]
fn an_instances_record_holds_only_the_processes_that_live() {
    let scratch = Scratch::new(steps(json!([{"commandUntil": "go"}, {"answer": "Done."}])));
    let owner = scratch.start_working("Work.");
    let count = |query| {
        scratch
            .database()
            .query_row(query, [], |row| row.get::<_, u32>(0))
            .unwrap()
    };
    until("the command's process to be recorded", || {
        count("SELECT count(*) FROM events WHERE payload LIKE '{\"joined%'") > 0
    });
    scratch.release();
    finish(owner);
    assert_eq!(
        count("SELECT json_array_length(view, '$.processes') FROM streams WHERE kind = 'instance'"),
        1
    );
}

#[cfg(unix)]
mod unix {
    use std::process::{Command, Stdio};

    use rustix::process::Signal;

    use super::*;

    #[test]
    fn a_ctrl_c_ends_run_and_its_freebuff_behind_a_stuck_writer() {
        let scratch = slow();
        let owner = scratch.start_working("Be slow.");
        let writer = scratch.database();
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        signal(&owner, Signal::INT);
        assert_has(&finish(owner), json!({"reason": "log_failed", "exit": 1}));
        assert_eq!(scratch.running(), []);
    }

    #[test]
    fn a_request_to_exit_ends_run_and_its_freebuff_even_if_nobody_reads_the_answer() {
        let scratch = Scratch::new(steps(json!([{"answer": "{prompt}".repeat(100)}])));
        let mut owner = scratch.start(&["run", &"More than a pipe holds. ".repeat(100)]);
        until("the answer", || {
            scratch.json(&["wait", "--timeout", "0"])["phase"] == "done"
        });
        signal(&owner, Signal::TERM);
        assert_eq!(owner.wait().unwrap().code(), Some(1));
        assert_eq!(scratch.running(), []);
    }

    #[test]
    fn nohup_is_obeyed() {
        let scratch = slow();
        let mut command = Command::new("nohup");
        command
            .args([BINARY, "run", "--json", "Be slow."])
            .current_dir(scratch.target());
        let owner = command
            .envs(scratch.env().iter())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        until("the Ack", || {
            scratch.json(&["status"])["activeTask"]["phase"] == "working"
        });
        signal(&owner, Signal::HUP);
        // Nothing may come of it, and only time can show that.
        assert_has(
            &scratch.json(&["wait", "--timeout", "0.5"]),
            json!({"phase": "working"}),
        );
        scratch.release();
        assert_has(&finish(owner), json!({"phase": "done"}));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn jobs_that_left_the_tree_end_with_the_instance_whoever_ends_that() {
        use pi_freebuff::system::processes;

        let jobs = r#"trap '' HUP
            (setsid sleep 100 & echo $! >> ../jobs)
            (set -m; env -i sleep 100 & echo $! >> ../jobs)
            exec "$0" stand-in"#;
        for is_owner_killed in [false, true] {
            let script = json!({"ignoreHangup": true, "turns": [{"steps": ["hang"]}]});
            let command = json!({"application": "bash", "args": ["-c", jobs, BINARY]});
            let scratch = Scratch::new(script).with(json!({"command": command}));
            let mut owner = scratch.start_working("Work.");
            let jobs = fs::read_to_string(scratch.path("jobs")).unwrap();
            let running = || {
                jobs.lines()
                    .filter_map(|pid| processes::identify(machine::Pid(pid.parse().unwrap())))
                    .count()
            };
            assert_eq!(running(), 2);

            signal(
                &owner,
                if is_owner_killed {
                    Signal::KILL
                } else {
                    Signal::TERM
                },
            );
            owner.wait().unwrap();
            if is_owner_killed {
                scratch.json(&["stop"]);
            }
            assert_eq!(running(), 0);
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_path_that_is_not_utf8_is_refused_by_name() {
        use std::ffi::OsStr;
        use std::os::unix::ffi::OsStrExt;

        use pi_freebuff::config::RUNNER_JSON;

        let scratch = Scratch::new(json!({}));
        let odd = scratch.path("").join(OsStr::from_bytes(b"jos\xe9"));
        fs::create_dir(&odd).unwrap();
        let refused = |command: &mut Command| {
            let output = command.output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(said.contains("jos") && !said.contains("panicked"), "{said}");
            assert!(matches!(output.status.code(), Some(1 | 2)));
        };

        for args in [
            &["run", "A."][..],
            &["status"],
            &["tasks"],
            &["doctor"],
            &["workers"],
            &["keeper", "run"],
        ] {
            refused(
                scratch
                    .command(args)
                    .env_remove(RUNNER_JSON)
                    .env("HOME", &odd)
                    .env("XDG_DATA_HOME", &odd),
            );
        }
        refused(scratch.command(&["run", "A."]).current_dir(&odd));
        refused(
            scratch
                .command(&["run", "--detach", "A."])
                .current_dir(&odd),
        );
        refused(scratch.command(&["replay"]).arg(&odd));
        refused(scratch.command(&["demo"]).env("TMPDIR", &odd));
    }
}
