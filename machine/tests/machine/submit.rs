//! From the Lock to the Ack: which keys a Task sends, and when.

use insta::assert_snapshot;
use machine::task::{FollowUp, Input, Start};
use machine::{Phase, PhaseSource, Policy};
use serde_json::json;

use crate::screens::*;
use crate::story::{SENDING, Story, attached, keyframe, line, plain, source_of, start};

fn follow_up() -> Start {
    let earlier = FollowUp {
        task: "task-0".parse().unwrap(),
        chat: "chat-1".parse().ok(),
        question: None,
        failed_check: None,
    };
    Start {
        follow_up: Some(earlier),
        ..plain()
    }
}

#[test]
fn each_gate_before_the_paste_gets_one_enter() {
    let mut story = Story::opening(&plain());
    story
        .shows("trust", &trust())
        .shows("trust still", &trust())
        .shows("landing", &landing())
        .shows("landing still", &landing());
    story
        .shows("session ended", &session_ended())
        .shows("lapsed", &lapsed());
    story
        .shows("session ended again", &session_ended())
        .wait(40_000);
    assert_snapshot!(story.ends("ack_missing"));
}

#[test]
fn a_restart_before_the_paste_is_waited_out() {
    let mut story = Story::opening(&plain());
    story
        .logs("started", json!({}))
        .shows("landing", &landing())
        .shows("an update", &update(2));
    story.input("another pid logs", line(12, "INFO", "started", json!({})));
    story.shows("landing", &landing()).shows("ready", &ready());
    story
        .shows("a crash bares the old notice", &update(2))
        .input("exit", Input::Exited(1));
    assert_snapshot!(story.ends("crashed (exited)"));
}

#[test]
fn no_key_goes_to_a_screen_that_is_not_ready() {
    let mut story = Story::opening(&plain());
    story
        .shows("a picker", &page("Select project directory..."))
        .shows("in line", &waiting());
    story
        .shows("an old draft", &draft("left over"))
        .shows("a failure", &page("⚠ freebuff session GET failed: 503"))
        .wait(60_000);
    assert_snapshot!(story.ends("driver_error (not_ready)"));
}

#[test]
fn a_box_in_pending_output_stops_the_enter() {
    let mut story = Story::opening(&plain());
    story.shows("ready", &ready()).skip_so_far().prompt_host = None;
    story.shows("the echo", &draft("Task: Fix the bug."));
    let next = frame(&take_over());
    story
        .prints("half of the next frame", &next[..20])
        .input("caught up", Input::CaughtUp);
    story.prints("its other half", &next[20..]).wait(100);
    assert_snapshot!(story.ends("slot_held"));
}

#[test]
fn a_stranded_draft_gets_one_more_enter() {
    let mut story = Story::opening(&plain());
    story
        .shows("ready", &ready())
        .shows("a card", &attachment())
        .wait(5000)
        .shows("the card still", &attachment())
        .wait(40_000);
    assert_snapshot!(story.ends("ack_missing"));
}

#[test]
fn confirm_cost_allows_one_enter() {
    let mut story = Story::entered(&start(Policy {
        confirm_cost: true,
        ..Policy::default()
    }));
    story
        .shows("cost", &cost())
        .shows("cost still", &cost())
        .shows("working", &working());
    story.says("Done.", true).finishes("lastMessage");
    assert_snapshot!(story.ends("done"));
    assert_eq!(source_of(Phase::Working, &story), Some(PhaseSource::Screen));
}

#[test]
fn a_confirmed_cost_box_may_linger_but_a_second_one_is_refused() {
    let confirmed = || {
        let mut story = Story::entered(&start(Policy {
            confirm_cost: true,
            ..Policy::default()
        }));
        story.shows("cost", &cost());
        story.logs("Start agent main", json!({"prompt": "Task: Fix the bug."}));
        story
            .shows("cost still", &cost())
            .wait(1000)
            .shows("working", &working());
        story
    };
    confirmed()
        .says("Done.", true)
        .finishes("lastMessage")
        .ends("done");
    confirmed()
        .shows("another cost", &cost())
        .ends("driver_error (cost_confirmation)");
}

#[test]
fn only_our_own_prompt_after_our_enter_is_an_ack() {
    let mut story = Story::opening(&plain());
    story
        .shows("ready", &ready())
        .logs(SENDING, json!({}))
        .shows("working", &working())
        .finishes("error");
    story
        .shows("the echo", &draft("Task: Fix the bug."))
        .shows("in line", &waiting());
    story
        .logs("Start agent main", json!({"prompt": "Another prompt"}))
        .logs("Start agent main", json!({}));
    story.logs(
        "Start agent main",
        json!({"prompt": "[Pasted Text]\nTask: Fix the bug. "}),
    );
    assert_snapshot!(story.text);
}

#[test]
fn a_lapsed_instance_is_replaced_once() {
    let mut story = Story::queued(&plain());
    story
        .input("the Lock", Input::Claimed)
        .input("a used Instance", attached(Some(keyframe(&lapsed()))))
        .wait(100_000);
    story
        .input("a new Instance", attached(None))
        .shows("lapsed", &lapsed());
    assert_snapshot!(story.text);
}

#[test]
fn the_process_that_replaces_a_lapsed_one_is_no_restart() {
    let mut story = Story::queued(&plain());
    story
        .input("the Lock", Input::Claimed)
        .input("a used Instance", attached(Some(keyframe(&lapsed()))));
    story
        .input("its last line", line(5, "INFO", "Polled", json!({})))
        .wait(1000);
    story
        .input("a new Instance", attached(None))
        .shows("ready", &ready())
        .shows("the echo", &draft("Task"));
    story
        .logs(SENDING, json!({}))
        .says("Yes.", true)
        .finishes("lastMessage")
        .ends("done");
}

#[test]
fn a_follow_up_that_starts_blank_is_stopped() {
    let count = |count: u32| json!({"runConfig": {"previousMessageCount": count}});
    assert_snapshot!(
        Story::entered(&follow_up())
            .logs(SENDING, count(0))
            .ends("driver_error (not_ready)")
    );
    Story::entered(&follow_up())
        .shows("working", &working())
        .logs(SENDING, count(0))
        .ends("driver_error (not_ready)");
    for (start, count) in [
        (follow_up(), count(3)),
        (follow_up(), json!({})),
        (plain(), count(0)),
    ] {
        Story::working(&start)
            .logs(SENDING, count)
            .says("Yes.", true)
            .finishes("lastMessage")
            .ends("done");
    }
}
