//! A Task from its start to its Verdict. The snapshots give times in milliseconds.

use insta::assert_snapshot;
use machine::task::{Action, Input, Start, Task};
use machine::{Code, Key, Machine, Phase, PhaseSource};
use serde_json::json;

use crate::screens::*;
use crate::story::{SENDING, Story, attached, keyframe, keys, plain, source_of};

#[test]
fn answer() {
    let mut story = Story::queued(&plain());
    story
        .input("the Lock", Input::Claimed)
        .input("a new Instance", attached(None));
    story.input(
        "a warning",
        Input::Warning("This version is new.".to_owned()),
    );
    story
        .prints("a query", "\x1b[6n")
        .shows("connecting", &page("Connecting…"))
        .shows("welcome", &welcome());
    story
        .shows("the echo", &draft("Task: Fix the bug."))
        .logs(SENDING, json!({}))
        .shows("working", &working());
    story.logs("End agent main", json!({"agentId": "main-agent", "fullResponse": "Reading.", "shouldEndTurn": false, "toolCalls": [{"toolName": "read_files"}]}));
    story.says("Fixed.", true).logs(
        "End agent main",
        json!({"agentId": "other", "fullResponse": "Fine.", "shouldEndTurn": true}),
    );
    story.says("Verified.", true).finishes("lastMessage");
    assert_snapshot!(story.ends("done"));

    let ending = story.ending();
    assert_eq!(
        (ending.chat.unwrap().as_str(), ending.model.as_deref()),
        ("chat-1", Some("m"))
    );
    assert_eq!(
        (ending.printed, ending.question, ending.error_shown),
        (None, None, None)
    );
    assert!(ending.screen.contains("thinking..."));
    let paste = story.actions.iter().find_map(|action| {
        if let Action::Send(key @ Key::Paste(_)) = action {
            Some(key.text())
        } else {
            None
        }
    });
    assert_eq!(paste.unwrap(), "\x1b[200~Task: Fix the bug. \x1b[201~");
}

#[test]
fn screens_that_end_a_task_do_so_in_every_state_with_no_key() {
    let mut messages = String::new();
    for (screen, outcome) in [
        (take_over(), "slot_held"),
        (superseded(), "displaced"),
        (cost(), "driver_error (cost_confirmation)"),
        (login(), "driver_error (login_required)"),
        (blocked(), "driver_error (blocked)"),
    ] {
        for mut story in [
            Story::opening(&plain()),
            Story::entered(&plain()),
            Story::working(&plain()),
        ] {
            let before = keys(&story);
            let text = story
                .shows("it", &screen)
                .wait(5000)
                .ends(outcome)
                .to_owned();
            assert_eq!(
                (keys(&story), source_of(Phase::Settling, &story)),
                (before, Some(PhaseSource::Screen))
            );
            if story
                .actions
                .iter()
                .all(|action| !matches!(action, Action::Send(_)))
            {
                messages += &text;
            }
        }
    }
    assert_snapshot!(messages);
}

#[test]
fn question() {
    let mut story = Story::working(&plain());
    assert_snapshot!(
        story
            .shows("a question", &crate::screens::question())
            .wait(6000)
            .ends("no_answer (asked_question)")
    );
    assert_eq!(
        story.ending().question.unwrap(),
        "▼ Which database?\n○ SQLite\n○ Postgres"
    );
}

#[test]
fn empty() {
    let mut story = Story::working(&plain());
    assert_snapshot!(
        story
            .says("<think>Hm.</think>", true)
            .finishes("lastMessage")
            .ends("no_answer (empty)")
    );
    assert_eq!(
        source_of(Phase::Settling, &story),
        Some(PhaseSource::ChatLog)
    );
}

#[test]
fn what_the_host_could_not_do() {
    let mut dropped = Story::queued(&plain());
    dropped
        .input("no Lock", Input::Dropped(Code::LockBusy.because("Held.")))
        .ends("dropped (lock_busy)");
    let mut unspawned = Story::queued(&plain());
    unspawned
        .input("the Lock", Input::Claimed)
        .input("no program", Input::SpawnFailed("Install it.".to_owned()));
    unspawned.ends("driver_error (spawn_failed)");
    let mut unlogged = Story::working(&plain());
    unlogged
        .input("no log", Input::LogFailed("The disk is full.".to_owned()))
        .ends("driver_error (log_failed)");
    assert_snapshot!([dropped.text, unspawned.text, unlogged.text].join("\n"));
}

#[test]
fn a_dead_owner_abandons_a_task_unless_its_outcome_was_fixed() {
    assert_snapshot!(
        Story::working(&plain())
            .says("Half.", false)
            .input("the owner died", Task::owner_died())
            .ends("abandoned")
    );
    let mut answered = Story::working(&plain());
    answered
        .says("Whole.", true)
        .finishes("lastMessage")
        .input("the owner died", Task::owner_died())
        .ends("done");
}

#[test]
fn a_line_too_long_to_read_never_makes_a_wrong_answer() {
    let mut lost = Story::working(&plain());
    lost.says("Reading.", false)
        .input("a long line", Input::LongLine)
        .input("another", Input::LongLine);
    assert_snapshot!(lost.finishes("lastMessage").ends("no_answer (agent_error)"));
    Story::working(&plain())
        .input("a long line", Input::LongLine)
        .says("Yes.", true)
        .finishes("lastMessage")
        .ends("done");
}

#[test]
fn a_captured_turn_is_only_watched() {
    let observing = || {
        let mut story = Story::queued(&Start {
            captured: true,
            ..plain()
        });
        story
            .input("the Lock", Input::Claimed)
            .input("the Instance", attached(Some(keyframe(&working()))));
        story
    };
    let mut story = observing();
    story
        .wait(600)
        .prints("a query", "\x1b[6n")
        .shows("a question", &crate::screens::question())
        .wait(5_000_000);
    story
        .shows("a box", &cost())
        .shows("ready", &ready())
        .errs(json!({"message": "Oops"}))
        .finishes("error")
        .wait(1000);
    assert_snapshot!(story.ends("no_answer (agent_error)"));

    let mut cancelled = observing();
    cancelled.input("cancel", Input::Cancel).ends("cancelled");
    assert_eq!(keys(&cancelled), [""; 0]);
}
