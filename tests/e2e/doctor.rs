//! `doctor`, and repairing an update with it.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn check(report: &Value, name: &str) -> Value {
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .cloned()
        .unwrap_or_default()
}

fn install(scratch: &Scratch, version: &str) {
    fs::create_dir_all(scratch.path("freebuff")).unwrap();
    fs::write(
        scratch.path("freebuff/freebuff-metadata.json"),
        json!({"version": version}).to_string(),
    )
    .unwrap();
}

#[test]
fn a_version_passes_once_the_corpus_or_a_task_covers_it() {
    let scratch = Scratch::new(json!({"version": "9.9.9"}));
    install(&scratch, "0.0.142");
    let report = scratch.json(&["doctor"]);
    assert_has(&report, json!({"level": "pass", "exit": 0}));
    assert_eq!(scratch.text(&["doctor"]).trim_end(), report["text"]);

    install(&scratch, "9.9.9");
    assert_has(
        &check(&scratch.json(&["doctor"]), "version"),
        json!({"status": "degraded"}),
    );
    assert_says(&scratch.run("First.")["warnings"][0], "freebuff 9.9.9");
    assert_has(
        &scratch.run("Second."),
        json!({"phase": "done", "warnings": null}),
    );
    assert_has(&scratch.json(&["doctor"]), json!({"level": "pass"}));
}

#[test]
fn an_update_is_repaired_without_a_release() {
    let old = "Enter: confirm and send";
    let new = "Enter: pay and go";
    let script =
        json!({"version": "9.9.9", "afterSubmit": "cost", "wording": {old: new, "costs": "takes"}});
    // Only a timeout ends a Task on an unknown screen, which must have been dumped by then.
    let scratch = Scratch::new(script).with(json!({"timings": {"ackMs": 4000}}));
    let broken = scratch.run("Hello.");
    assert_has(&broken, json!({"verdict": "ack_missing"}));
    assert_has(&scratch.json(&["status"]), json!({"screenDrift": true}));

    let dumps = check(&scratch.json(&["doctor"]), "dumps");
    let dump = dumps["detail"]
        .as_str()
        .unwrap()
        .strip_suffix(" reads as unknown")
        .unwrap();
    assert!(dumps["status"] == "fail" && dump.contains("9.9.9"));
    assert_has(
        &scratch.json(&["doctor", "--screen", dump]),
        json!({"screen": "unknown", "level": "fail", "exit": 1}),
    );

    let repair = format!(
        "[markers]\nconfirm = {{ in = ['dialog'], any = ['*{old}*', '*{new}*'] }}\nprice = {{ in = ['dialog'], any = ['*Freebucks*'] }}"
    );
    fs::write(scratch.target().join("new.toml"), &repair).unwrap();
    let tried = scratch.json(&["replay", "--all", "--signatures", "new.toml"]);
    assert_has(
        &tried["tasks"][0],
        json!({"recorded": {"verdict": "ack_missing"}, "replayed": {"reason": "cost_confirmation"}}),
    );

    fs::write(scratch.path("plugin/signatures.toml"), repair).unwrap();
    assert_has(
        &scratch.json(&["doctor", "--screen", dump]),
        json!({"screen": "cost", "level": "pass", "missing": []}),
    );
    assert_has(&scratch.json(&["status"]), json!({"screenDrift": false}));
    assert_has(
        &scratch.run("Hello."),
        json!({"reason": "cost_confirmation"}),
    );

    // Each Task replays with the signatures that it ran under.
    fs::remove_file(scratch.path("plugin/signatures.toml")).unwrap();
    scratch.assert_clean();
}

#[test]
fn an_override_that_breaks_the_corpus_fails() {
    let scratch = Scratch::new(json!({}));
    fs::create_dir(scratch.path("plugin")).unwrap();
    fs::write(
        scratch.path("plugin/signatures.toml"),
        scratch
            .text(&["doctor", "--signatures"])
            .replace("\"landing\", needs", "\"connecting\", needs"),
    )
    .unwrap();
    let report = scratch.json(&["doctor"]);
    assert_has(&report, json!({"level": "fail", "exit": 1}));
    assert_says(
        &check(&report, "screens")["detail"],
        "0.0.142/landing.txt reads as connecting",
    );
    assert_says(
        &check(&report, "tasks")["detail"],
        "tools.jsonl: it would not get ready to send a key",
    );
}

#[test]
fn a_probe_sends_no_key() {
    for (start, status, words) in [
        ("continue", "pass", "opened on continue"),
        ("login", "fail", "login, which takes no prompt"),
    ] {
        let scratch = Scratch::new(json!({"start": start}));
        let probe = check(&scratch.json(&["doctor", "--probe"]), "probe");
        assert_has(&probe, json!({"status": status}));
        assert_says(&probe["detail"], words);
        assert_eq!((scratch.keys(), scratch.started().len()), (vec![], 1));
        scratch.assert_clean();
    }
}

#[test]
fn the_live_screen_is_read_and_a_probe_obeys_the_lock() {
    // The probe is meant to give up on the Lock, so it need not wait long.
    let scratch =
        Scratch::new(steps(json!([{"waitFor": "go"}]))).with(json!({"timings": {"claimMs": 100}}));
    let task = scratch.start_working("Hello.");
    until("the live screen", || {
        check(&scratch.json(&["doctor"]), "live")["detail"] == "the running freebuff shows working"
    });
    assert_has(
        &scratch.json(&["doctor", "--probe"]),
        json!({"code": "lock_busy"}),
    );
    fs::write(scratch.target().join("go"), "").unwrap();
    finish(task);
}

/// Wine fails most of these, so Windows has its own step for them in the workflow.
#[cfg(unix)]
#[test]
fn this_platform_passes() {
    let scratch = Scratch::new(json!({}));
    assert_has(
        &scratch.json(&["doctor", "--platform"]),
        json!({"level": "pass"}),
    );
    assert!(!scratch.path("plugin").exists());
}

#[cfg(windows)]
#[test]
fn what_must_outlive_us_on_windows_does() {
    let scratch = Scratch::new(json!({}));
    let report = scratch.json(&["doctor", "--platform"]);
    for name in ["detach", "pid"] {
        assert_has(&check(&report, name), json!({"status": "pass"}));
    }
}

#[test]
fn a_reworded_chat_log_is_named_and_repaired() {
    let mut scratch =
        Scratch::new(json!({"logWording": {"End agent": "Did", "main-agent": "root"}}));
    let chat_log = |scratch: &Scratch| check(&scratch.json(&["doctor"]), "chat_log");
    let answered = scratch.run("Hello.");
    assert!(
        answered["phase"] == "done" && answered["warnings"].to_string().contains("new wording")
    );
    let found = chat_log(&scratch);
    assert_has(&found, json!({"status": "degraded"}));
    assert_says(
        &found["detail"],
        "\"root\" belongs in main_agent under [log]",
    );

    scratch.script["logWording"] =
        json!({"Main prompt finished": "Turn over", "outputType": "how"});
    let lost = scratch.run("Hello.");
    assert_has(
        &lost,
        json!({"reason": "unreadable", "partialAnswer": "The stand-in received: Task: Hello."}),
    );
    let found = chat_log(&scratch);
    assert_has(&found, json!({"status": "fail"}));
    assert_says(&found["detail"], "Turn over");

    let repair = "[log]\nturn_ended = ['Main prompt finished', 'Turn over']";
    fs::write(scratch.path("plugin/signatures.toml"), repair).unwrap();
    assert_has(&chat_log(&scratch), json!({"status": "pass"}));
    assert_has(&scratch.run("Hello."), json!({"phase": "done"}));

    fs::write(
        scratch.path("plugin/signatures.toml"),
        "[log]\nstep_ended = ['Did *']",
    )
    .unwrap();
    assert_says(&chat_log(&scratch)["detail"], ".jsonl: \"End agent");
}
