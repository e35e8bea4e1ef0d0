//! What freebuff 0.2.36 does differently. These screens follow its source, and were never seen.

use machine::screen::{Level, Screen, Signatures};
use machine::task::Action;
use machine::{Outcome, Policy};
use serde_json::json;

use crate::screens::*;
use crate::story::{Story, line, plain, start};

fn message(story: &mut Story<machine::task::Task>) -> String {
    let Outcome::Failed { message, .. } = story.ending().outcome else {
        panic!("{}", story.text)
    };
    message
}

#[test]
fn its_screens_are_recognised_fully() {
    let cost = |text| {
        dialog(&format!(
            "{text}\nEnter: confirm and send  Esc: back to draft"
        ))
    };
    for (text, screen) in [
        (
            cost("Big Model takes 3 hours from your balance. Uses 1 hour from your wallet."),
            Screen::Cost,
        ),
        (
            cost("Big Model takes 1 hour from your balance."),
            Screen::Cost,
        ),
        (cost("Big Model may spend wallet hours."), Screen::Cost),
        (
            cost("Big Model starts a new session. This ends your current model session; your"),
            Screen::Cost,
        ),
        (
            dialog(
                "Not enough hours for X: an hour on it takes 1 hour.\nEnter: choose another model",
            ),
            Screen::Blocked,
        ),
        (
            status("", "BYOK · OpenRouter · openai/some-model"),
            Screen::Ready,
        ),
    ] {
        let reading = Signatures::default().read(text.clone());
        assert_eq!(
            (reading.screen, reading.level),
            (screen, Level::Pass),
            "\n{text}"
        );
    }
}

#[test]
fn an_ad_is_no_progress() {
    for heading in [
        "Sponsored · Brand",
        "Keep going       Ad [Report 1]",
        "Brand            SPONSORED",
        "B  Brand         Sponsored",
        "quick question 1/3  □□□",
        "sponsored by Brand 1/3",
    ] {
        let mut story = Story::working(&plain());
        for turn in 0..11 {
            let ad = boxed(
                1,
                ROUND,
                "",
                &format!("{heading}\nBuy {}", "more ".repeat(turn)),
            );
            story
                .shows("an ad", &working_below(ad.trim_end()))
                .wait(60_000);
        }
        story.ends("frozen");
    }
}

#[test]
fn on_the_users_own_key_no_hour_lapses() {
    let mut story = Story::working(&start(Policy {
        own_key: true,
        ..Policy::default()
    }));
    story
        .shows("no usage row", &lapsed())
        .wait(11_000)
        .ends("no_answer (unreadable)");
    Story::working(&plain())
        .shows("no usage row", &lapsed())
        .wait(11_000)
        .ends("displaced");
}

#[test]
fn a_prompt_that_is_never_sent_fails_with_its_cause() {
    let mut story = Story::entered(&plain());
    story.input(
        "its error",
        line(
            11,
            "ERROR",
            "[send-message] Failed to create Codebuff client",
            json!({}),
        ),
    );
    story
        .shows(
            "why",
            &ready_below("   ⚠️ Unable to load the selected BYOK connection: KEY is not set"),
        )
        .wait(40_000)
        .ends("ack_missing");
    assert!(
        message(&mut story).contains("KEY is not set"),
        "{}",
        story.text
    );
}

#[test]
fn a_models_handle_is_neither_stored_nor_compared() {
    let mut story = Story::opening_with_model("a/saved");
    story
        .shows("ready", &ready())
        .shows("the echo", &draft("Task: Fix the bug."))
        .shows("working", &working());
    let step = json!({"agentId": "main-agent", "model": "fbm1.secret", "fullResponse": "Yes.", "shouldEndTurn": true});
    let ending = story
        .logs("End agent main", step)
        .finishes("lastMessage")
        .ending();
    assert_eq!(ending.model.as_deref(), Some("undisclosed"));
    assert!(
        !story
            .actions
            .iter()
            .any(|action| matches!(action, Action::Warn(_))),
        "{}",
        story.text
    );
}
