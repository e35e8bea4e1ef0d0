//! A cancel sends as few keys as will stop the turn, and always ends in time.

use insta::assert_snapshot;
use machine::task::Input;

use crate::screens::*;
use crate::story::{Story, keys, plain};

#[test]
fn esc_is_usually_enough() {
    let mut story = Story::working(&plain());
    story
        .input("cancel", Input::Cancel)
        .input("cancel again", Input::Cancel)
        .wait(160)
        .says("So far.", false)
        .finishes("error");
    assert_snapshot!(story.ends("cancelled"));
}

#[test]
fn the_whole_ladder() {
    assert_snapshot!(
        Story::working(&plain())
            .input("cancel", Input::Cancel)
            .wait(5000)
            .ends("cancelled")
    );
}

#[test]
fn ctrl_c_goes_only_to_a_working_screen() {
    let mut story = Story::working(&plain());
    story
        .input("cancel", Input::Cancel)
        .shows("working", &working())
        .wait(1450)
        .shows("ready", &ready())
        .wait(5000);
    assert_snapshot!(story.ends("cancelled"));
}

#[test]
fn a_cancel_ends_in_time_even_if_the_screen_is_never_current() {
    let mut story = Story::working(&plain());
    story.prompt_host = None;
    assert_snapshot!(
        story
            .input("cancel", Input::Cancel)
            .wait(5000)
            .ends("cancelled")
    );
}

#[test]
fn an_answer_that_lands_during_a_cancel_is_done() {
    Story::working(&plain())
        .input("cancel", Input::Cancel)
        .says("Done.", true)
        .finishes("lastMessage")
        .ends("done");
    Story::working(&plain())
        .input("cancel", Input::Cancel)
        .input("exit", Input::Exited(0))
        .ends("cancelled");
}

#[test]
fn before_our_enter_and_at_shutdown_a_cancel_sends_no_key() {
    for (mut story, input) in [
        (Story::queued(&plain()), Input::Cancel),
        (Story::opening(&plain()), Input::Cancel),
        (Story::working(&plain()), Input::Shutdown),
    ] {
        let before = keys(&story);
        story.input("stop", input).ends("cancelled");
        assert_eq!(keys(&story), before);
    }
}
