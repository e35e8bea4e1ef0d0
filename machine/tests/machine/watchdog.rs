//! What counts as progress in a turn, and how long a Task waits for it.

use insta::assert_snapshot;
use machine::task::Input;
use machine::{Millis, Phase, PhaseSource};
use serde_json::json;

use crate::screens::*;
use crate::story::{SENDING, Story, plain, source_of};

#[test]
fn timers_spinners_and_ads_are_not_progress() {
    let screen = |spinner: &str, seconds: u32, ad: &str| {
        let ad = boxed(
            1,
            ROUND,
            "",
            &format!("{ad:<138}Ad\n{}", ad.replace(' ', "\n")),
        );
        status(
            &format!("  {spinner} Searching {seconds}s 0:{seconds}\n{ad}"),
            &format!("working...   {seconds}s  ■ Esc"),
        )
    };
    let mut story = Story::working(&plain());
    story
        .says("Looking.", false)
        .wait(590_000)
        .shows("new text", &screen("⠋", 10, "Buy"));
    story
        .wait(400_000)
        .shows("only animation", &screen("⠙", 11, "Buy more things"))
        .wait(400_000);
    assert_snapshot!(story.ends("frozen"));
    assert_eq!(
        source_of(Phase::Settling, &story),
        Some(PhaseSource::Machine)
    );
}

#[test]
fn a_line_a_command_or_a_queue_holds_off_the_freeze() {
    let mut story = Story::working(&plain());
    story
        .wait(590_000)
        .logs("anything", json!({}))
        .wait(590_000);
    assert_eq!(story.machine.quiet_since(), Some(Millis(591_800)));
    story
        .input("a command starts", Input::Command(true))
        .wait(700_000)
        .input("it ends", Input::Command(false));
    story
        .wait(170_000)
        .shows("in line", &waiting())
        .wait(700_000)
        .shows("working", &working())
        .wait(610_000);
    assert_snapshot!(story.ends("frozen"));
    assert_eq!(story.machine.quiet_since(), None);
}

#[test]
fn the_deadline_counts_from_the_ack() {
    let mut story = Story::entered(&plain());
    story
        .shows("ready", &ready())
        .wait(30_000)
        .logs(SENDING, json!({}))
        .shows("working", &working())
        .input("a command", Input::Command(true))
        .wait(4_000_000);
    assert_snapshot!(story.ends("deadline"));
}

#[test]
fn a_lapse_must_last() {
    let mut story = Story::working(&plain());
    story
        .shows("lapsed", &lapsed())
        .wait(8000)
        .shows("working", &working())
        .shows("lapsed", &lapsed());
    story.wait(5000).shows("lapsed still", &lapsed()).wait(5000);
    assert_snapshot!(story.ends("displaced"));
}

#[test]
fn a_screen_that_is_idle_for_a_moment_ends_no_turn() {
    let mut story = Story::working(&plain());
    story
        .shows("ready", &ready())
        .shows("session ended", &session_ended())
        .wait(9000);
    story
        .logs(
            "Completion stream ended early; forcing a retry step",
            json!({}),
        )
        .says("It was", false);
    story.says("cut.", true).finishes("lastMessage");
    assert_snapshot!(story.ends("done"));
}
