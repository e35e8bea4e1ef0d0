//! The Lock, other freebuffs, and the Tasks and Instances of dead processes.

use std::fs;
use std::io::Read;

use serde_json::json;

use crate::support::*;

fn impatient(script: serde_json::Value) -> Scratch {
    let scratch = Scratch::new(script).with(json!({"timings": {"claimMs": 400}}));
    fs::create_dir(scratch.path("plugin")).unwrap();
    scratch
}

#[test]
fn a_live_holder_is_never_robbed_even_without_its_files() {
    let scratch = impatient(steps(json!([{"waitFor": "go"}, {"answer": "Done."}])));
    let holder = scratch.start_working("First.");
    let shown =
        serde_json::from_slice(&fs::read(scratch.path("plugin/lock.json")).unwrap()).unwrap();
    assert_has(
        &shown,
        json!({"ownerPid": holder.id(), "instancePid": scratch.started()[0], "kind": "cli"}),
    );

    fs::remove_file(scratch.path("plugin/lock.json")).unwrap();
    // The first beat may be yet to come.
    let _ = fs::remove_file(scratch.path("plugin/heartbeat"));
    let refusal = scratch.json(&["stop"]);
    assert_has(&refusal, json!({"code": "lock_busy", "exit": 2}));
    assert_says(&refusal["message"], &format!("pid {}", holder.id()));
    assert_has(
        &scratch.json(&["status"]),
        json!({"lock": {"state": "held", "ownerPid": holder.id()}}),
    );

    fs::write(scratch.target().join("go"), "").unwrap();
    assert_has(&finish(holder), json!({"phase": "done"}));
    assert_eq!(scratch.started().len(), 1);
    scratch.assert_clean();
}

/// As with `pi-freebuff run … | less`, while the person reads the first page.
#[test]
fn a_slow_reader_holds_up_nothing() {
    let long: String = (0..40_000).map(|line| format!("{line}.\n")).collect();
    let write = |text: &str| json!({"write": {"path": "a.txt", "text": text}});
    let scratch = Scratch::long(json!({"turns": [
        {"when": "Long", "steps": [write(&long), {"answer": long}]},
        {"steps": [write("Short.\n"), {"answer": "Done."}]},
    ]}));

    let commands = [
        "run Long",
        "wait",
        "show --json",
        "diff",
        "diff --json",
        "export",
    ];
    let readers = commands.map(|command| {
        let words = Vec::from_iter(command.split(' '));
        let mut child = scratch.command(&words).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        (command, child)
    });
    until("freebuff to end", || scratch.running().is_empty());
    assert_has(&scratch.run("Short"), json!({"answer": "Done."}));
    assert_has(&scratch.json(&["undo"]), json!({"exit": 0}));

    for (command, mut child) in readers {
        assert!(child.try_wait().unwrap().is_none(), "{command}");
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && text.contains("39999."),
            "{command}"
        );
    }
    scratch.assert_clean();
}

#[test]
fn another_programs_record_is_obeyed_while_it_lives() {
    let scratch = impatient(json!({}));
    let path = scratch.path("plugin/lock.json");
    let record = json!({"ownerPid": std::process::id(), "kind": "quokka", "startedAt": 0});
    fs::write(&path, record.to_string()).unwrap();
    assert_says(
        &scratch.run("Hello.")["message"],
        &format!("pid {} (quokka)", std::process::id()),
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), record.to_string());
    assert_eq!(scratch.started(), []);

    // What the other program calls itself is in the Task's stream, and is not for the public.
    let redacted = scratch.text(&["export", "--redact"]);
    assert!(
        redacted.contains("holder.foreign") && !redacted.contains("quokka"),
        "{redacted}"
    );

    for (record, state) in [
        (r#"{"ownerPid": 2000000000}"#, "stale"),
        ("{not json", "malformed"),
        ("", "malformed"),
    ] {
        fs::write(&path, record).unwrap();
        assert_has(
            &scratch.json(&["status"]),
            json!({"lock": {"state": state}}),
        );
        assert_has(&scratch.run("Hello."), json!({"phase": "done"}));
    }
    scratch.assert_clean();
}

#[test]
fn another_freebuff_is_reported_and_left_alone() {
    let scratch = Scratch::new(json!({"afterSubmit": "takeOver"}));
    let pid = std::process::id();
    let later = store::now().0 + 600_000;
    fs::create_dir(scratch.path("freebuff")).unwrap();
    for (name, pid, expires) in [
        ("abc", pid, later),
        ("dead", 2_000_000_000, later),
        ("expired", pid, 1),
    ] {
        let record =
            json!({"ownerPid": pid, "model": "m", "tokenKey": "secret", "expiresAt": expires});
        fs::write(
            scratch.path(&format!("freebuff/freebuff-live-{name}.json")),
            record.to_string(),
        )
        .unwrap();
    }
    assert_has(
        &scratch.json(&["status"]),
        json!({"foreign": {"live": [{"pid": pid, "model": "m", "expiresAt": later}]}}),
    );
    assert_says(&scratch.run("Hello.")["message"], &format!("(pid {pid})"));
    assert_has(&scratch.json(&["stop"]), json!({"stopped": false}));
    assert!(scratch.path("freebuff/freebuff-live-dead.json").exists());
}

#[test]
fn a_killed_owner_leaves_an_abandoned_task_and_no_process() {
    let script = json!({"launcher": true, "ignoreHangup": true, "turns": [{"when": "Hang", "steps": [{"say": "Half."}, "hang"]}]});
    for cleanup in [&["stop"][..], &["run", "Next."]] {
        let scratch = Scratch::new(script.clone());
        let mut owner = scratch.start_working("Hang.");
        until("a step", || scratch.json(&["show"])["steps"] == 1);
        owner.kill().unwrap();
        owner.wait().unwrap();

        let task = scratch.json(&["show"]);
        assert_has(
            &task,
            json!({"abandoned": true, "phase": "working", "verdict": null, "partialAnswer": "Half."}),
        );
        assert_has(
            &scratch.json(&["status"]),
            json!({"abandoned": [id(&task)], "lock": {"state": "stale"}}),
        );
        assert!(
            scratch
                .path("plugin/tasks")
                .join(id(&task))
                .join("screen.txt")
                .exists()
        );
        assert_has(
            &scratch.json(&["run", "--follow-up", id(&task), "Go on."]),
            json!({"code": "bad_follow_up"}),
        );
        // On Windows, its Job Object has ended them already.
        assert!(cfg!(windows) || scratch.running().len() == 2);

        assert_has(&scratch.json(cleanup), json!({"exit": 0}));
        assert_eq!(
            scratch
                .submitted()
                .iter()
                .filter(|prompt| prompt.contains("Hang"))
                .count(),
            1
        );
        scratch.assert_clean();
    }
}

#[test]
fn a_reused_pid_is_not_the_same_process() {
    use pi_freebuff::system::processes::{is_alive, this};

    assert!(is_alive(&this()));
    assert!(!is_alive(&machine::Process {
        started: this().started + 1,
        ..this()
    }));
    assert!(!is_alive(&machine::Process {
        boot: Some("another boot".to_owned()),
        ..this()
    }));
}
