//! One Task.

use std::fs;

use serde_json::{Value, json};
use stand_in::KeyKind::Enter;
#[cfg(unix)]
use stand_in::KeyKind::Paste;
use stand_in::Note;

use crate::support::*;

#[test]
fn a_task_is_answered_and_archived() {
    let turn = json!([{"say": "Looking."}, {"tool": "read_files"}, {"subagent": "Fine."}, {"answer": "日本語 ✓"}, {"answer": "Checked."}]);
    let scratch = Scratch::new(json!({"launcher": true, "turns": [{"steps": turn}]}));
    let result = scratch.run("Do it.");
    assert_has(
        &result,
        json!({"phase": "done", "answer": "日本語 ✓\n\nChecked.", "verdict": null, "steps": 5, "model": "stand-in", "exit": 0}),
    );
    assert_eq!(scratch.submitted(), ["Task: Do it."]);

    let archive = scratch.path("plugin/tasks").join(id(&result));
    let read = |name| fs::read_to_string(archive.join(name)).unwrap();
    assert_eq!(read("answer.md"), result["answer"]);
    assert!(read("screen.txt").contains("Stand-in") && !archive.join("stderr.log").exists());
    let meta: Value = serde_json::from_str(&read("meta.json")).unwrap();
    assert_has(
        &meta,
        json!({"id": id(&result), "prompt": "Do it.", "verdict": "done", "model": "stand-in"}),
    );
    let phases: Vec<_> = meta["phaseLog"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| &change["phase"])
        .collect();
    assert_eq!(
        phases,
        ["queued", "submitting", "working", "settling", "done"]
    );
    assert_eq!(
        serde_json::from_str::<Vec<Value>>(&read("chat-messages.json"))
            .unwrap()
            .len(),
        7
    );

    assert!(!scratch.text(&["export"]).contains("stand-in@example.com"));
    assert_has(
        &scratch.json(&["status"]),
        json!({"lock": {"state": "free"}, "archive": {"count": 1, "newestId": id(&result)}}),
    );
    scratch.assert_clean();
}

#[test]
fn the_answer_alone_goes_to_standard_output_and_the_terms_are_shown_once() {
    let scratch = Scratch::new(json!({}));
    let outputs = [(); 2].map(|()| scratch.command(&["run", "Hello."]).output().unwrap());
    assert_eq!(
        String::from_utf8_lossy(&outputs[0].stdout),
        "The stand-in received: Task: Hello.\n"
    );
    assert_eq!(
        outputs.map(|output| String::from_utf8_lossy(&output.stderr).contains("terms-of-service")),
        [true, false]
    );
}

#[cfg(unix)]
#[test]
fn any_prompt_arrives_as_a_message() {
    let scratch = Scratch::new(json!({}));
    let long = "A long line.\n".repeat(20_000);
    for (given, sent) in [
        ("!touch marker", "Task: !touch marker"),
        ("exit", "Task: exit"),
        ("/new", "Task: /new"),
        ("explain @README", "Task: explain @README"),
        ("\u{feff}a\r\nb\x1b[201~\r!c", "Task: a\nb\n!c"),
        (&long, &format!("[Pasted Text]\nTask: {}", long.trim_end())),
    ] {
        assert_has(
            &scratch.run_with_input(given.as_bytes()),
            json!({"phase": "done"}),
        );
        assert_eq!(scratch.submitted().pop().unwrap().trim_end(), sent);
    }
    let utf16: Vec<_> = "\u{feff}é"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_says(&scratch.run_with_input(&utf16)["answer"], "Task: é");
    assert_eq!(scratch.keys(), [Paste, Enter].repeat(7));
}

/// The timeouts are stories in `machine`. Two are here to show that a host wakes for a timer, both
/// in silence and amid output.
#[test]
fn a_failure_has_its_verdict_and_no_harmful_key() {
    for (script, settings, verdict, reason, words) in [
        (
            json!({"start": "login"}),
            json!({}),
            "driver_error",
            Some("login_required"),
            "sign in",
        ),
        (
            json!({"start": "silent"}),
            json!({"timings": {"readyMs": 300}}),
            "driver_error",
            Some("not_ready"),
            "blank",
        ),
        (
            json!({"afterSubmit": "takeOver"}),
            json!({}),
            "slot_held",
            None,
            "Take over",
        ),
        (
            json!({"afterSubmit": "cost"}),
            json!({}),
            "driver_error",
            Some("cost_confirmation"),
            "Freebucks",
        ),
        (
            json!({"afterSubmit": "blocked"}),
            json!({}),
            "driver_error",
            Some("blocked"),
            "won't start",
        ),
        (
            steps(json!(["hang"])),
            json!({"watchdog": {"deadlineMs": 200}}),
            "deadline",
            None,
            "deadlineMs",
        ),
        (
            steps(json!([{"say": "Half."}])),
            json!({}),
            "no_answer",
            Some("unfinished"),
            "A follow-up lets it go on",
        ),
        (
            steps(json!([{"answer": " "}])),
            json!({}),
            "no_answer",
            Some("empty"),
            "without any text",
        ),
        (
            steps(json!([{"error": {"message": "Gone", "status": 410}}])),
            json!({}),
            "no_answer",
            Some("session_ended"),
            "hour",
        ),
        (
            json!({"launcher": true, "turns": [{"steps": ["update"]}]}),
            json!({}),
            "crashed",
            Some("restarted"),
            "update",
        ),
        (
            json!({}),
            json!({"command": {"application": "no-such-freebuff"}}),
            "driver_error",
            Some("spawn_failed"),
            "npm install",
        ),
    ] {
        let scratch = Scratch::new(script).with(settings);
        let result = scratch.run("Do it.");
        assert_has(
            &result,
            json!({"phase": "failed", "verdict": verdict, "reason": reason, "exit": 1}),
        );
        assert_says(&result["message"], words);
        assert!(
            !scratch
                .notes()
                .iter()
                .any(|note| matches!(note, Note::TookOver(_) | Note::Spent(_)))
        );
        assert!(scratch.keys().iter().filter(|&&key| key == Enter).count() <= 1);
        assert_has(
            &scratch.json(&["replay"]),
            json!({"reproduced": true, "replayed": {"verdict": verdict, "reason": reason}}),
        );
        assert_eq!(scratch.running(), []);
    }
}

#[test]
fn an_error_keeps_the_finished_steps_and_is_listed() {
    let scratch = Scratch::new(steps(
        json!([{"say": "One."}, {"say": "Two."}, {"error": {"message": "Out of luck", "status": 500}}]),
    ));
    let result = scratch.run("Do it.");
    assert_has(
        &result,
        json!({"verdict": "no_answer", "reason": "agent_error", "partialAnswer": "One.\n\nTwo."}),
    );
    assert_says(&result["screenExcerpt"], "Out of luck");
    let listed = fs::read_to_string(scratch.path("plugin/errors.jsonl")).unwrap();
    assert_has(
        &serde_json::from_str(&listed).unwrap(),
        json!({"taskId": id(&result), "line": "Agent run error: Out of luck"}),
    );
}

#[cfg(unix)]
#[test]
fn a_crash_leaves_what_it_printed() {
    let scratch = Scratch::new(steps(json!([{"crash": "panic: out of memory"}])));
    let result = scratch.run("Do it.");
    assert_has(&result, json!({"verdict": "crashed", "reason": "exited"}));
    let printed = fs::read_to_string(
        scratch
            .path("plugin/tasks")
            .join(id(&result))
            .join("stderr.log"),
    )
    .unwrap();
    assert_eq!(printed, "panic: out of memory\n");
    assert!(
        scratch
            .text(&["show"])
            .contains("It says: \"panic: out of memory\"")
    );
}

#[test]
fn settings_open_the_gates() {
    for (script, settings, enters, warning) in [
        (json!({"start": "trust"}), json!({}), 2, Some("trustAgents")),
        (
            json!({"start": "trust"}),
            json!({"trustAgents": true}),
            1,
            None,
        ),
        (json!({"start": "continue"}), json!({}), 2, None),
        (
            json!({"afterSubmit": "cost"}),
            json!({"confirmCost": true}),
            2,
            Some("balance"),
        ),
        (json!({"afterSubmit": "strandDraft"}), json!({}), 2, None),
    ] {
        let scratch = Scratch::new(script).with(settings);
        let result = scratch.run("Do it.");
        assert_has(&result, json!({"phase": "done"}));
        warning.map_or_else(
            || assert_has(&result, json!({"warnings": null})),
            |words| assert_says(&result["warnings"][0], words),
        );
        assert_eq!(
            scratch.keys().iter().filter(|&&key| key == Enter).count(),
            enters
        );
    }
}

/// That a command holds off the freeze is a story in `machine`.
#[cfg(unix)]
#[test]
fn a_running_command_is_noticed() {
    let scratch = Scratch::new(steps(json!([{"commandUntil": "go"}, {"answer": "Ran."}])));
    let owner = scratch.start_working("Run it.");
    scratch.until_shown("a command is running");
    scratch.release();
    assert_has(&finish(owner), json!({"answer": "Ran."}));
}

#[test]
fn a_policy_refusal_halts_until_a_person_resumes() {
    let scratch = Scratch::new(json!({"turns": [{"when": "Again", "steps": ["policyRefusal"]}]}));
    let refused = scratch.run("Again.");
    assert_has(&refused, json!({"reason": "policy_refused"}));
    assert_has(&scratch.run("Hello."), json!({"code": "halted", "exit": 2}));
    assert_has(&scratch.json(&["log", "rebuild"]), json!({"exit": 0}));
    assert_has(
        &scratch.json(&["status"]),
        json!({"halted": {"taskId": id(&refused)}}),
    );
    assert_eq!(scratch.started().len(), 1);

    assert_has(
        &scratch.json(&["resume"]),
        json!({"code": "unconfirmed", "exit": 2}),
    );
    assert_has(&scratch.run("Hello."), json!({"code": "halted"}));
    scratch.resume();
    assert_has(&scratch.run("Hello."), json!({"phase": "done"}));
}

#[cfg(unix)]
#[test]
fn signals_cancel_even_in_a_flood() {
    use rustix::process::Signal;
    use stand_in::KeyKind::{CtrlC, Esc};

    for (script, sent, keys) in [
        (
            steps(json!([{"flood": 1_u64 << 40}])),
            Signal::INT,
            &[Paste, Enter, Esc][..],
        ),
        (
            steps(json!([{"bulk": {"lines": 100_000, "bytes": 100}}])),
            Signal::INT,
            &[Paste, Enter, Esc],
        ),
        (
            json!({"ignoreInterrupts": true, "turns": [{"steps": ["hang"]}]}),
            Signal::INT,
            &[Paste, Enter, Esc, CtrlC],
        ),
        (steps(json!(["hang"])), Signal::TERM, &[Paste, Enter]),
    ] {
        let scratch = Scratch::new(script);
        let child = scratch.start_working("Go on.");
        signal(&child, sent);
        assert_has(&finish(child), json!({"verdict": "cancelled", "exit": 1}));
        assert!(scratch.keys().starts_with(keys), "{:?}", scratch.keys());
        scratch.assert_clean();
    }
}

#[cfg(unix)]
#[test]
fn changed_files_leave_out_earlier_edits() {
    let write = |path: &str, text: &str| json!({"write": {"path": path, "text": text}});
    let scratch = Scratch::new(steps(json!([
        write("new ü.txt", "new"), write("again.txt", "more"), write("same.txt", "edited"), write("reverted.txt", "first"),
        write("ignored.txt", "x"), {"waitFor": ".git/go"}, {"error": {"message": "Oops"}},
    ])));
    let edit = |name: &str, text: &str| fs::write(scratch.target().join(name), text).unwrap();
    let tracked = ["earlier.txt", "again.txt", "same.txt", "reverted.txt"];
    scratch.git(&["init"]);
    edit(".gitignore", "ignored.txt");
    tracked.iter().for_each(|name| edit(name, "first"));
    scratch.git(&["add", "."]);
    scratch.git(&["commit", "-m", "First"]);
    tracked.iter().for_each(|name| edit(name, "edited"));

    // From a subdirectory, the Target is still the root.
    fs::create_dir(scratch.target().join("src")).unwrap();
    let child = scratch
        .command(&["run", "--json", "Edit."])
        .current_dir(scratch.target().join("src"))
        .spawn()
        .unwrap();
    until("the edits", || {
        scratch.target().join("ignored.txt").exists()
    });
    scratch.git(&["rm", "README.md"]);
    scratch.git(&[
        "commit",
        "-m",
        "The agent commits",
        "README.md",
        "earlier.txt",
    ]);
    edit(".git/go", "");
    assert_has(
        &finish(child),
        json!({"phase": "failed", "changedFiles": ["README.md", "again.txt", "new ü.txt", "reverted.txt"]}),
    );
}

#[cfg(unix)]
#[test]
fn the_workspace_link_is_only_ever_unlinked() {
    let scratch = Scratch::new(steps(
        json!([{"write": {"path": "repo/new.txt", "text": ""}}, {"answer": "{prompt}"}]),
    ))
    .with(json!({"runIn": "workspace"}));
    assert_says(
        &scratch.run("Write.")["answer"],
        "The project is the folder repo/",
    );
    assert!(scratch.target().join("new.txt").exists());

    let link = scratch.path("plugin/freebuff-ws/repo");
    fs::remove_file(&link).unwrap();
    fs::create_dir(&link).unwrap();
    fs::write(link.join("precious.txt"), "").unwrap();
    let result = scratch.run("Write.");
    assert_has(&result, json!({"reason": "spawn_failed"}));
    assert_says(&result["message"], "is not a link");
    assert!(link.join("precious.txt").exists());
}

#[cfg(unix)]
#[test]
fn the_plugin_directory_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = Scratch::new(json!({}));
    fs::create_dir(scratch.path("plugin")).unwrap();
    scratch.run("Hello.");
    assert_eq!(
        fs::metadata(scratch.path("plugin"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
}

#[cfg(windows)]
#[test]
fn npms_shim_is_found_on_the_callers_path() {
    let scratch =
        Scratch::new(json!({})).with(json!({"command": {"application": "freebuff", "args": []}}));
    let dir = scratch.path("npm bin");
    fs::create_dir(&dir).unwrap();
    fs::write(dir.join("freebuff"), "#!/bin/sh\n").unwrap();
    fs::write(
        dir.join("freebuff.cmd"),
        format!("@\"{BINARY}\" stand-in %*\r\n"),
    )
    .unwrap();
    let run = |scratch: &Scratch| {
        finish(
            scratch
                .command(&["run", "--json", "Hello."])
                .env("PATH", &dir)
                .spawn()
                .unwrap(),
        )
    };
    assert_has(&run(&scratch), json!({"phase": "done"}));

    let scratch = scratch.with(json!({"command": {"application": "freebuff", "args": ["a&calc"]}}));
    assert_says(&run(&scratch)["message"], "as a command");
    assert_eq!(scratch.running(), []);
}

#[cfg(windows)]
#[test]
fn npms_launcher_is_run_by_node_wherever_it_is() {
    let scratch = Scratch::new(json!({}))
        .with(json!({"command": {"application": "freebuff", "args": ["a&b"]}}));
    let dir = scratch.path("Tom & Jerry (x86) ^");
    fs::create_dir_all(dir.join("node_modules/freebuff")).unwrap();
    fs::write(dir.join("node_modules/freebuff/index.js"), "").unwrap();
    fs::write(dir.join("freebuff.cmd"), "@echo The batch file ran.\r\n").unwrap();
    // Our own binary plays Node, and takes the script for a usage error.
    fs::copy(BINARY, dir.join("node.exe")).unwrap();

    let result = finish(
        scratch
            .command(&["run", "--json", "Hello."])
            .env("PATH", &dir)
            .spawn()
            .unwrap(),
    );
    assert_has(&result, json!({"verdict": "crashed"}));
    assert_says(&result["message"], "status 2");
}

#[test]
fn the_demo_needs_nothing_and_leaves_nothing() {
    let scratch = Scratch::new(json!({}));
    let demo = scratch.json(&["demo"]);
    assert_has(&demo, json!({"standIn": true, "exit": 0}));
    assert_eq!(
        [0, 1].map(|index| demo["tasks"][index]["replay"]["replayed"]["phase"].clone()),
        ["done", "failed"]
    );
    assert!(!scratch.path("plugin").exists());
}
