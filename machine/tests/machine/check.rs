//! A check runs only on an answer, and never costs that answer.

use insta::assert_snapshot;
use machine::Millis;
use machine::evidence::{Check, CheckExit, CheckPlan};
use machine::task::{Action, Input, Released, Start, Task};

use crate::story::{Story, plain};

pub(crate) fn plan() -> CheckPlan {
    CheckPlan::new("npm test", String::new(), Millis::secs(60)).unwrap()
}

pub(crate) fn exit(exit_code: Option<i32>) -> CheckExit {
    CheckExit {
        exit_code,
        output: "16 failing".to_owned(),
    }
}

fn working() -> Story<Task> {
    Story::working(&Start {
        check: Some(plan()),
        ..plain()
    })
}

fn checking() -> Story<Task> {
    let mut story = working();
    story
        .says("All tests pass.", true)
        .finishes("lastMessage")
        .skip_so_far()
        .input("the last snapshot", Input::Released(Released::default()));
    story
}

#[track_caller]
fn checked(story: &mut Story<Task>) -> Check {
    let ending = story.ending();
    assert_eq!(ending.outcome.to_string(), "done");
    ending.check.unwrap()
}

#[test]
fn its_exit_code_decides() {
    for (code, passed) in [(0, true), (16, false)] {
        let check = checked(checking().input("its exit", Input::Checked(exit(Some(code)))));
        assert_eq!((check.passed, check.exit_code), (passed, Some(code)));
    }
}

#[test]
fn it_is_ended_at_its_limit_which_a_pause_puts_off() {
    let mut story = checking();
    story
        .input("a pause of 30 s", Input::Paused(Millis::secs(30)))
        .wait(90_000)
        .input("it is gone", Input::Checked(exit(None)));
    assert!(checked(&mut story).timed_out);
    assert_snapshot!(story.text);
}

#[test]
fn a_cancel_ends_it_once() {
    let mut story = checking();
    story
        .input("cancel", Input::Cancel)
        .input("shut down", Input::Shutdown)
        .input("it is gone", Input::Checked(exit(None)));
    let check = checked(&mut story);
    assert!(!check.passed && !check.has_failed_by_itself());
    assert_snapshot!(story.text);
}

#[test]
fn its_owners_death_is_no_pass() {
    assert!(!checked(checking().input("the owner dies", Input::OwnerDied)).passed);
}

#[test]
fn none_is_run_after_a_failure_or_a_cancel() {
    let mut failed = working();
    failed.says("", true).finishes("lastMessage");
    assert_eq!(failed.ending().check, None);

    let mut cancelled = working();
    cancelled
        .input("cancel", Input::Cancel)
        .says("Just in time.", true)
        .finishes("lastMessage");
    assert!(!checked(&mut cancelled).passed);
    for story in [failed, cancelled] {
        assert!(!story.actions.contains(&Action::Check));
    }
}
