//! How the cause of an error or a crash is found.

use insta::assert_snapshot;
use machine::task::Input;
use serde_json::json;

use crate::screens::*;
use crate::story::{Story, line, plain};

#[test]
fn an_error_waits_for_its_words() {
    let mut story = Story::working(&plain());
    assert_eq!(story.machine.unexplained_chat(), None);
    story
        .says("Started.", false)
        .errs(json!({"message": "Too Many Requests"}))
        .finishes("error");
    assert_eq!(story.machine.unexplained_chat(), story.machine.chat());
    story
        .input("cancel", Input::Cancel)
        .shows("the error", &error("Try again in 5 minutes."))
        .wait(1000);
    assert_snapshot!(story.ends("no_answer (agent_error)"));
    assert_eq!(
        story.ending().error_shown.unwrap(),
        "Try again in 5 minutes."
    );
}

#[test]
fn the_sdk_can_fail_with_no_turn() {
    let mut story = Story::working(&plain());
    story.input(
        "log: it threw",
        line(
            11,
            "ERROR",
            "SDK client.run() failed",
            json!({"error": {"message": "cyclic"}}),
        ),
    );
    assert_snapshot!(
        story
            .input("exit", Input::Exited(1))
            .ends("no_answer (agent_error)")
    );
}

#[test]
fn a_cause_is_read_from_the_log_the_chat_or_the_screen() {
    const REFUSED: &str = "Freebuff did not send this message to the model. It counts as strike 1.";
    const ENDED: &str = "Your free session ended, so the agent stopped here.";
    let body = json!({"error": "prompt_policy_refused", "message": "Strike 1."}).to_string();

    let mut messages = String::new();
    for (logged, user_error, screen, outcome) in [
        (
            json!({"message": "Forbidden", "responseBody": body}),
            None,
            ready(),
            "no_answer (policy_refused)",
        ),
        (
            json!({"message": "Forbidden"}),
            Some(REFUSED),
            ready(),
            "no_answer (policy_refused)",
        ),
        (
            json!(null),
            None,
            ready_below(&format!("  Earlier.\n\n  {REFUSED}\n")),
            "no_answer (policy_refused)",
        ),
        (
            json!({"message": "Gone", "statusCode": 410}),
            None,
            ready(),
            "no_answer (session_ended)",
        ),
        (
            json!({"message": "Wait", "statusCode": 428}),
            None,
            ready(),
            "no_answer (session_ended)",
        ),
        (
            json!({"message": ENDED}),
            Some(ENDED),
            error("session ended"),
            "no_answer (session_ended)",
        ),
        (
            json!(null),
            None,
            session_ended(),
            "no_answer (session_ended)",
        ),
        (
            json!({"message": "Conflict", "statusCode": 409}),
            None,
            superseded(),
            "displaced",
        ),
        (
            json!({"message": "Oops", "statusCode": 500}),
            None,
            ready_below("  Plain text."),
            "no_answer (agent_error)",
        ),
    ] {
        let mut story = Story::working(&plain());
        story.errs(logged).finishes("error");
        if let Some(text) = user_error {
            story.input("userError", Input::UserError(text.to_owned()));
        }
        messages += story
            .shows("it", &screen)
            .wait(1000)
            .skip_so_far()
            .ends(outcome)
            .lines()
            .last()
            .unwrap();
        messages += "\n";
    }
    assert_snapshot!(messages);
}

#[test]
fn a_quoted_refusal_halts_nothing() {
    let quote = "Freebuff did not send this message to the model.";
    let mut answered = Story::working(&plain());
    answered
        .shows("a quote", &ready_below(&format!("  {quote}")))
        .says(quote, true)
        .finishes("lastMessage")
        .ends("done");

    let mut failed = Story::working(&plain());
    failed
        .says(quote, false)
        .finishes("error")
        .shows("a quote", &ready_below(&format!("  {quote}")))
        .wait(1000);
    failed.ends("no_answer (agent_error)");
}

#[test]
fn a_refusal_is_not_hidden_by_a_later_error_or_a_cancel() {
    let mut story = Story::working(&plain());
    story
        .input("cancel", Input::Cancel)
        .errs(json!({"message": "prompt_policy_refused"}));
    story
        .errs(json!({"message": "user-interrupt"}))
        .finishes("error")
        .ends("no_answer (policy_refused)");
}

#[test]
fn a_crash_keeps_what_it_printed() {
    let mut story = Story::working(&plain());
    story.says("Half.", false).prints(
        "a trace in an open frame",
        "\x1b[?2026h\x1b[2J\x1b[Hpanic: out of memory",
    );
    assert_snapshot!(
        story
            .input("exit", Input::Exited(134))
            .ends("crashed (exited)")
    );
    assert_eq!(story.ending().printed.unwrap(), "panic: out of memory");
}

#[test]
fn a_signal_is_an_update_only_if_something_says_so() {
    let signalled = || {
        let mut story = Story::working(&plain());
        story
            .errs(json!({"message": "process-exit"}))
            .finishes("error")
            .wait(2000);
        story
    };
    assert_snapshot!(
        signalled()
            .shows("an update", &update(2))
            .ends("crashed (restarted)")
    );
    signalled()
        .input("another pid logs", line(12, "INFO", "started", json!({})))
        .ends("crashed (restarted)");
    signalled().wait(3000).ends("crashed (exited)");

    // During a command it logs nothing, and it can be stopped in the middle of a frame.
    let mut story = Story::working(&plain());
    story
        .prints(
            "an update",
            frame(&update(2)).trim_end_matches("\x1b[?2026l"),
        )
        .wait(999);
    assert!(story.machine.outcome().is_none());
    story.wait(1).ends("crashed (restarted)");
}

#[test]
fn the_last_look_can_still_find_the_slot_taken() {
    let mut story = Story::working(&plain());
    story
        .finishes("error")
        .wait(900)
        .prints("superseded", &frame(&superseded()))
        .wait(100)
        .ends("displaced");
}
