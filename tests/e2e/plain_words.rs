//! Results say what matters, and an alarm means that something needs repair.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn asking() -> Scratch {
    Scratch::new(json!({"turns": [
        {"when": "My reply", "steps": [{"answer": "Painted."}]},
        {"steps": [{"ask": {"question": "Which colour?", "options": ["Red", "Blue"]}}]},
    ]}))
}

fn check(scratch: &Scratch, name: &str) -> Value {
    let checks = scratch.json(&["doctor"])["checks"].take();
    let mut checks = checks.as_array().unwrap().iter();
    checks.find(|check| check["name"] == name).unwrap().clone()
}

#[test]
fn a_question_is_worded_as_one_and_keeps_its_verdict() {
    let scratch = asking();
    let output = scratch.command(&["run", "Paint it."]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("has a question (") && said.contains("\nWhich colour?\n- Red\n- Blue\n"));
    assert!(
        said.contains("Choose a reply: pi-freebuff reply "),
        "{said}"
    );
    assert!(!said.contains("failed") && !said.contains('{'), "{said}");
    assert_has(
        &scratch.json(&["wait"]),
        json!({"verdict": "no_answer", "reason": "asked_question", "screenExcerpt": null, "exit": 1}),
    );
    assert_has(
        &scratch.json(&["wait"])["questions"][0],
        json!({"question": "Which colour?"}),
    );

    let unattended = scratch.json(&["reply"]);
    assert_has(&unattended, json!({"code": "unconfirmed", "exit": 2}));
    assert_says(&unattended["message"], "run --follow-up");
}

#[test]
#[cfg(unix)]
fn a_reply_on_a_terminal_is_a_number_or_other_words_and_is_given_once() {
    for (typed, sent) in [
        ("2", "Blue"),
        ("2 coats of red", "2 coats of red"),
        ("7", "7"),
    ] {
        let scratch = asking();
        scratch.accept_terms();
        let asked = scratch.run("Paint it.");
        let mut person = scratch.seat(&["reply"]);
        person.sees("2. Blue");
        person.types(&format!("{typed}\r"));
        assert_eq!(person.status(), 0);
        assert!(scratch.submitted()[1].ends_with(&format!("\n\n{sent}")));

        let again = scratch.json(&["reply", id(&asked)]);
        assert_has(&again, json!({"code": "bad_follow_up"}));
        assert_says(&again["message"], "has had its reply");
    }
}

#[test]
fn a_new_hour_is_a_note() {
    let scratch = Scratch::new(json!({"start": "continue"}));
    let notes = ["A new freebuff hour was started for this Task."];
    assert_has(
        &scratch.run("Hello."),
        json!({"notes": notes, "warnings": null}),
    );
}

#[test]
fn only_a_failure_that_its_screen_may_explain_has_an_excerpt() {
    let scratch = gated(json!({"error": {"message": "It broke."}}));
    let cancelled = scratch.start_working("Be slow.");
    scratch.json(&["cancel"]);
    assert_has(
        &finish(cancelled),
        json!({"verdict": "cancelled", "screenExcerpt": null}),
    );

    scratch.release();
    let excerpt = scratch.run("Be slow.")["screenExcerpt"].take();
    assert_says(&excerpt, "It broke.");
    let is_noise = |c| ('\u{2500}'..='\u{259f}').contains(&c);
    assert!(!excerpt.as_str().unwrap().contains(is_noise), "{excerpt}");
    assert!(
        !excerpt.to_string().contains("Enter a coding task"),
        "{excerpt}"
    );
}

#[test]
#[cfg(unix)]
fn a_warning_that_was_printed_over_the_screen_is_no_drift() {
    let warn = r"printf '\033[40;1H'; yes '(node:7) Warning: this is deprecated.' | head -n 8";
    let turn = |last| json!([{"wait": 700}, {"shell": format!("({warn}) >/dev/tty")}, {"wait": 1500}, last]);
    let script = json!({"turns": [
        {"when": "Fail", "steps": turn(json!({"error": {"message": "It broke."}}))},
        {"steps": turn(json!({"answer": "Done."}))},
    ]});
    let scratch = Scratch::new(script).with(json!({"env": {"STAND_IN_PAINTS_CELLS": "1"}}));
    for (prompt, phase) in [("Work.", "done"), ("Fail.", "failed")] {
        assert_has(&scratch.run(prompt), json!({"phase": phase}));
        assert_says(
            &scratch.json(&["show"])["timeline"].to_string().into(),
            "dump screen",
        );
        assert_has(&scratch.json(&["status"]), json!({"screenDrift": false}));
    }
    assert_has(&scratch.json(&["doctor"]), json!({"level": "pass"}));
}

#[test]
fn a_turn_that_never_has_its_wording_is_drift_though_it_answers() {
    let wording = json!({"thinking...": "pondering...", "working...": "toiling...", "Add to the current": "Extend the"});
    let turns = json!([{"steps": [{"wait": 2000}, {"answer": "Done."}]}]);
    let scratch = Scratch::new(json!({"wording": wording, "turns": turns}));
    assert_has(&scratch.run("Work."), json!({"phase": "done"}));
    assert_has(&scratch.json(&["status"]), json!({"screenDrift": true}));
    assert_says(
        &check(&scratch, "dumps")["detail"],
        "working, without working",
    );
}

#[test]
fn a_typo_in_the_settings_blocks_only_what_would_start_by_them() {
    let write = json!({"write": {"path": "new.txt", "text": "New."}});
    let scratch = Scratch::new(steps(json!([write, {"answer": "Done."}])));
    scratch.run("Write it.");
    fs::write(scratch.path("plugin/config.json"), r#"{"isolat": true}"#).unwrap();

    assert_says(&scratch.json(&["status"])["settingsFault"], "isolat");
    assert_has(&check(&scratch, "settings"), json!({"status": "fail"}));
    assert_has(&scratch.json(&["undo"]), json!({"files": ["new.txt"]}));
    for command in [&["run", "Never."][..], &["doctor", "--probe"], &["capture"]] {
        assert_has(&scratch.json(command), json!({"code": "bad_config"}));
    }
    assert_eq!(scratch.started().len(), 1);
}

#[test]
fn status_and_the_tools_need_no_glossary() {
    let scratch = slow();
    let running = scratch.start_working("Be slow.");
    let mut texts = vec![scratch.text(&["status"]), scratch.text(&["doctor"])];
    scratch.release();
    finish(running);
    let refusal = scratch.json_outside(&["run", "Never."]);
    assert_has(&refusal, json!({"code": "bad_target"}));
    texts.extend([
        scratch.text(&["status"]),
        refusal["message"].to_string(),
        pi_freebuff::tools::tasks::tools_json(),
        pi_freebuff::tools::workers::tools_json(),
    ]);
    for word in ["Target", "Instance", "Lock", "Ack", "Phase", "Verdict"] {
        assert!(!texts.concat().contains(word), "{word}: {texts:#?}");
    }
}
