//! A refusal halts the product when it is seen, however the Task ends.

use insta::assert_snapshot;
use machine::instance::{self, Instance, Memory};
use machine::task::{Action, Input, Task};
use machine::{Machine, Outcome};
use serde_json::json;

use crate::screens::*;
use crate::story::{Story, keyframe, line, plain};

const REFUSED: &str = "Freebuff did not send this message to the model. Strike 1.";

fn halts(actions: &[Action]) -> usize {
    actions
        .iter()
        .filter(|action| matches!(action, Action::Halt(_)))
        .count()
}

fn refused() -> Story<Task> {
    let mut story = Story::working(&plain());
    story.is_told(403, "new_kind_of_strike", "Last warning.");
    assert_eq!(halts(&story.actions), 1);
    story.is_told(403, "new_kind_of_strike", "Last warning.");
    story
}

#[test]
fn the_turn_may_still_answer() {
    assert_snapshot!(
        refused()
            .says("Anyway.", true)
            .finishes("lastMessage")
            .ends("done")
    );
}

#[test]
fn every_ending_tells_of_it_once() {
    type Then = fn(&mut Story<Task>) -> &mut Story<Task>;
    let endings: [(Then, &str); 7] = [
        (
            |story| story.finishes("error"),
            "no_answer (policy_refused)",
        ),
        (
            |story| story.finishes("lastMessage"),
            "no_answer (policy_refused)",
        ),
        (
            |story| story.shows("ready", &ready()).wait(5000),
            "no_answer (policy_refused)",
        ),
        (
            |story| story.input("exit", Input::Exited(1)),
            "crashed (exited)",
        ),
        (|story| story.input("stop", Input::Shutdown), "cancelled"),
        (|story| story.wait(600_000), "frozen"),
        (
            |story| story.input("the owner died", Input::OwnerDied),
            "abandoned",
        ),
    ];
    for (then, outcome) in endings {
        let mut story = refused();
        let told = then(&mut story)
            .ends(outcome)
            .matches("refused a request")
            .count();
        assert_eq!((halts(&story.actions), told), (1, 1), "{}", story.text);
    }
}

#[test]
fn it_is_seen_wherever_it_shows() {
    let error = json!({"error": {"message": "No", "statusCode": 403}});
    let mut stories = [(); 4].map(|()| Story::working(&plain()));
    stories[0].input(
        "at another level",
        line(11, "WARN", "A subagent failed", error.clone()),
    );
    stories[1]
        .input("stop", Input::Shutdown)
        .input("after the kill", line(11, "ERROR", "Failed", error));
    stories[2]
        .shows("only on screen", &ready_below(&format!("  {REFUSED}")))
        .wait(10_000);
    stories[3].input("only in the save", Input::UserError(REFUSED.to_owned()));
    assert_eq!(stories.map(|story| halts(&story.actions)), [1; 4]);

    let mut unsent = Story::entered(&plain());
    unsent
        .shows("a box", &dialog(&format!("{REFUSED}\nEnter: retry")))
        .ends("no_answer (policy_refused)");
    assert_eq!(halts(&unsent.actions), 1);
}

#[test]
fn an_idle_instance_sees_a_late_one() {
    let mut story = Story::<Instance>::new(&crate::instance::start(), instance::Input::CaughtUp);
    story
        .input("a Task", crate::instance::wanted(Memory::Blank))
        .input("its process", crate::instance::spawned());
    let Input::Chat(chat, late) = line(11, "ERROR", "Failed", json!({"error": REFUSED})) else {
        unreachable!()
    };
    story.input("returned", instance::Input::Returned(keyframe(&ready())));
    story.input("a late line", instance::Input::Chat(chat, late));
    assert!(matches!(
        story.actions.last(),
        Some(instance::Action::Halt(_))
    ));
}

#[test]
fn an_orphan_of_older_rules_keeps_its_own_steps_and_still_halts() {
    let mut story = refused();
    story.says("Recorded.", false);
    let recorded: Vec<_> = story
        .actions
        .iter()
        .filter(|action| !matches!(action, Action::Halt(_)))
        .cloned()
        .collect();
    story.says("Never recorded.", true).finishes("lastMessage");

    let [Action::Halt(_), Action::Ended(ending)] = &story.machine.abandon(&recorded)[..] else {
        panic!()
    };
    assert_eq!(
        (&ending.outcome, ending.partial_answer.as_deref()),
        (&Outcome::Abandoned, Some("Recorded."))
    );
    assert!(ending.screen.contains("thinking..."), "{}", ending.screen);
    assert_eq!(halts(&story.machine.abandon(&story.actions)), 0);
}
