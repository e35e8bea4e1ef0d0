//! What the host must find out for a Task to end truthfully.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn a_question_comes_from_the_save_and_its_follow_up_has_the_chat() {
    let ask = json!([{"say": "Looking."}, {"ask": {"question": "Which colour?", "options": ["Red", "Blue"]}}]);
    let scratch = Scratch::new(
        json!({"turns": [{"when": "Paint", "steps": ask}, {"steps": [{"answer": "{history}"}]}]}),
    );
    let asked = scratch.run("Paint it.");
    assert_says(&asked["message"], "Which colour?\n- Red\n- Blue");
    assert_has(
        &scratch.json(&["run", "Red.", "--follow-up", id(&asked)]),
        json!({"answer": "Task: Paint it."}),
    );
    scratch.assert_clean();
}

#[test]
fn the_saved_model_is_read_as_an_editor_may_have_left_it() {
    let scratch = Scratch::new(json!({}));
    fs::create_dir(scratch.path("freebuff")).unwrap();
    fs::write(
        scratch.path("freebuff/settings.json"),
        "\u{feff}{\r\n\"freebuffModel\": \"a/private\"}\r\n",
    )
    .unwrap();
    assert!(
        scratch.run("Hello.")["warnings"]
            .to_string()
            .contains("not your saved model, a/private")
    );

    for newer in [
        r#""freebuffModelKey": "m-1""#,
        r#""byokConnection": {"model": "b/own"}"#,
    ] {
        fs::write(
            scratch.path("freebuff/settings.json"),
            format!(r#"{{"freebuffModel": "a/stale", {newer}}}"#),
        )
        .unwrap();
        assert_has(
            &scratch.run("Hello."),
            json!({"phase": "done", "warnings": null}),
        );
    }
    assert!(scratch.text(&["export"]).contains(r#""ownKey":true"#));
}

/// That no timer counts a reported pause is the story `a_pause_of_ours_counts_toward_no_timer`.
#[cfg(unix)]
#[test]
fn a_stop_of_our_process_costs_no_answer() {
    use rustix::process::Signal;

    let scratch = Scratch::new(steps(json!([{"waitFor": "go"}, {"answer": "In time."}])));
    let owner = scratch.start_working("Hello.");
    signal(&owner, Signal::STOP);
    // A host knows that it was stopped only by a gap of over a second on its clock.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    scratch.release();
    signal(&owner, Signal::CONT);
    assert_has(&finish(owner), json!({"answer": "In time."}));
    assert!(
        scratch
            .text(&["show", "--timeline"])
            .contains("which no timer counts")
    );
    scratch.assert_clean();
}

#[test]
fn a_refusal_halts_before_its_task_has_ended_and_outlives_its_owner() {
    let reworded = json!({"Main prompt finished": "Over", "outputType": "how", "prompt_policy_refused": "new_strike"});
    let scratch =
        Scratch::new(json!({"logWording": reworded, "turns": [{"steps": ["policyRefusal"]}]}));
    let mut owner = scratch.start(&["run", "Hello."]);
    until("the halt", || {
        scratch.path("plugin/events.db").exists() && scratch.json(&["status"])["halted"].is_object()
    });
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_has(&scratch.json(&["wait"]), json!({"abandoned": true}));
    assert_has(&scratch.run("Again."), json!({"code": "halted"}));
    assert_eq!(scratch.submitted().len(), 1);
}
