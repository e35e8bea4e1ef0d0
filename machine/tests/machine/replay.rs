//! What a replay needs to know of a Task's actions.

use machine::task::{Action, Input, Task};
use machine::{Key, Machine};

use crate::story::{Story, plain};

#[test]
fn only_wording_may_differ_between_agreeing_decisions() {
    use machine::Action as _;

    let ended = |story: &mut Story<Task>| Action::Ended(Box::new(story.ending()));
    let failed = |cause: &str| {
        ended(Story::working(&plain()).input("no log", Input::LogFailed(cause.to_owned())))
    };
    let done = |answer: &str| {
        ended(
            Story::working(&plain())
                .says(answer, true)
                .finishes("lastMessage"),
        )
    };
    let cancelled = |text: &str| {
        ended(
            Story::working(&plain())
                .says(text, false)
                .input("stop", Input::Shutdown),
        )
    };

    assert!(failed("a").agrees_with(&failed("b")) && done("a").agrees_with(&done("a")));
    assert!(Action::Warn("a".to_owned()).agrees_with(&Action::Warn("b".to_owned())));
    for (a, b) in [
        (done("a"), done("b")),
        (failed("a"), cancelled("")),
        (cancelled("a"), cancelled("b")),
    ] {
        assert!(!a.agrees_with(&b));
    }
    let key = Action::Send(Key::Enter);
    let warning = Action::Warn(String::new());
    assert_eq!(
        [&key, &warning, &done("a")].map(|action| (action.steers(), action.concludes())),
        [(true, false), (false, false), (false, true)]
    );
}

#[test]
fn a_replay_can_answer_a_request_to_catch_up() {
    assert_eq!(
        [Action::CatchUp, Action::Snapshot]
            .each_ref()
            .map(Task::reply_to),
        [Some(Input::CaughtUp), None]
    );
}
