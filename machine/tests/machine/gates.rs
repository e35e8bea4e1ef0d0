//! The screens before the prompt.

use insta::assert_snapshot;
use serde_json::json;

use crate::screens::*;
use crate::story::{SENDING, Story, keys, plain};

const SAVED: &str = "mimo/mimo-v2.5";

#[test]
fn each_trust_question_is_declined_once() {
    let asked = trust().replace('\n', "\r\n");
    let skipped = "\r\nSkipped.\r\n";
    let (heading, question) = asked.split_at(asked.find("Load").unwrap());
    let mut story = Story::opening(&plain());
    for (what, output) in [
        ("one", &*asked),
        ("its echo", "\r\n"),
        ("skipped", skipped),
        ("half of another", heading),
        ("the rest", question),
    ] {
        story.prints(what, output).wait(600);
    }
    assert_snapshot!(story.prints("skipped", skipped).wait(600).text);
}

#[test]
fn a_question_whose_default_is_yes_gets_no_key() {
    let mut story = Story::opening(&plain());
    story
        .shows("it", &trust().replace("[y/N]", "[Y/n]"))
        .wait(60_000)
        .ends("driver_error (not_ready)");
    assert_eq!(keys(&story), [""; 0]);
}

#[test]
fn enter_never_replaces_the_saved_model() {
    let mut messages = String::new();
    let fallback = session_ended().replace("in a new session", "with Big Model  ");
    for screen in [picker(&["MiMo 2.5", "MiMo 2.5 Pro"]), landing(), fallback] {
        let mut story = Story::opening_with_model(SAVED);
        messages += story
            .shows("an offer", &screen)
            .wait(3000)
            .ends("driver_error (model_choice)");
        assert_eq!(keys(&story), [""; 0]);
    }
    assert_snapshot!(messages);
}

#[test]
fn the_saved_model_gets_its_enter() {
    let fallback = session_ended().replace("in a new session", "with MiMo 2.5   ");
    for screen in [
        picker(&["Big Model", "MiMo 2.5"]),
        session_ended(),
        fallback,
    ] {
        let mut story = Story::opening_with_model(SAVED);
        story
            .shows("no focus yet", &landing())
            .shows("an offer", &screen)
            .wait(5000);
        assert_eq!(
            (keys(&story), story.machine.outcome()),
            (vec!["Enter".to_owned()], None)
        );
    }
    let mut listed = Story::opening_with_model("crof/kimi-k3-eco");
    assert_eq!(
        keys(listed.shows("an offer", &picker(&["Kimi K3"]))),
        ["Enter"]
    );
}

#[test]
fn another_model_than_the_saved_one_is_told() {
    let mut story = Story::opening_with_model(SAVED);
    story
        .shows("ready", &ready())
        .shows("the echo", &draft("Task: Fix the bug."))
        .logs(SENDING, json!({}));
    let text = story
        .says("Done.", true)
        .finishes("lastMessage")
        .ends("done");
    assert!(
        text.contains("warn: freebuff used the model m, and not your saved model, mimo/mimo-v2.5."),
        "{text}"
    );
}

#[test]
fn an_enter_that_starts_no_hour_is_blocked() {
    let mut messages = String::new();
    for words in [
        "⚠ freebuff session POST failed: 500",
        "6 of 6 sessions used, resets in\n22h 9m",
        "",
    ] {
        let mut story = Story::opening(&plain());
        story
            .shows("landing", &landing())
            .shows("landing still", &format!("{}\n{}", landing(), page(words)));
        messages += story.wait(60_000).ends("driver_error (blocked)");
    }
    assert_snapshot!(messages);
}
