//! How a turn ends when its signs are missing or disagree.

use insta::assert_snapshot;
use machine::task::{Action, Input, Release, Start};
use machine::{Machine, Millis, Outcome};
use serde_json::json;

use crate::screens::*;
use crate::story::{Story, keys, line, plain};

#[test]
fn a_turn_that_is_cut_off_is_unfinished() {
    let mut story = Story::working(&plain());
    story
        .calls("One is done.", "str_replace")
        .calls("Two is done.", "str_replace");
    story.logs(
        "End agent sub",
        json!({"agentId": "sub", "fullResponse": "Fine.", "shouldEndTurn": true}),
    );
    assert_snapshot!(story.finishes("lastMessage").ends("no_answer (unfinished)"));
    assert!(
        story.actions.contains(&Action::Release(Release::Keep)),
        "its follow-up needs the save"
    );

    let mut cancelled = Story::working(&plain());
    cancelled
        .input("cancel", Input::Cancel)
        .calls("Half.", "glob")
        .finishes("lastMessage")
        .ends("cancelled");
}

#[test]
fn an_answer_before_a_reminder_or_the_last_todo_is_kept() {
    for (tool, answer) in [
        ("suggest_followups", "The review.\n\nDone."),
        ("write_todos", "The review.\n\nDone."),
        ("read_files", "Done."),
    ] {
        let mut story = Story::working(&plain());
        story
            .calls("Looking.", "glob")
            .calls("The review.", tool)
            .says("Done.", true)
            .finishes("lastMessage");
        assert_eq!(
            story.ending().outcome,
            Outcome::Done {
                answer: answer.to_owned().into()
            }
        );
    }
}

#[test]
fn an_error_with_no_last_line_ends_an_idle_turn() {
    let mut story = Story::working(&plain());
    story
        .is_told(402, "credits", "No credits.")
        .shows("the error", &error("It needs a refill."));
    for _ in 0..3 {
        story.wait(2000).input(
            "noise",
            line(11, "ERROR", "Ads failed", json!({"error": "No ad"})),
        );
    }
    assert_snapshot!(story.ends("no_answer (agent_error)"));
}

#[test]
fn an_error_that_a_step_follows_explains_nothing() {
    let mut story = Story::working(&plain());
    story
        .is_told(410, "session_expired", "Over.")
        .calls("On we go.", "glob")
        .finishes("error")
        .wait(1000);
    assert!(
        !story
            .skip_so_far()
            .ends("no_answer (agent_error)")
            .contains("Over.")
    );
}

#[test]
fn a_log_with_no_readable_end_is_named() {
    let mut story = Story::working(&plain());
    story.logs(
        "Did a step",
        json!({"agentId": "main-agent", "text": "Yes.", "shouldEndTurn": true}),
    );
    story
        .logs("Over", json!({"how": "well"}))
        .shows("ready", &ready())
        .wait(10_000);
    assert_snapshot!(story.ends("no_answer (unreadable)"));

    for step in [
        json!({"agentId": "main-agent", "text": "Yes.", "shouldEndTurn": true}),
        json!({"agentId": "main-agent", "fullResponse": "Yes.", "isLast": true}),
        json!({"agent": "main-agent", "fullResponse": "Yes.", "shouldEndTurn": true}),
        json!({"agentId": "root", "fullResponse": "Yes.", "shouldEndTurn": true}),
    ] {
        Story::working(&plain())
            .logs("End agent main", step)
            .finishes("lastMessage")
            .ends("no_answer (unreadable)");
    }
}

#[test]
fn a_new_word_for_a_failure_is_no_answer() {
    let mut story = Story::working(&plain());
    story
        .says("Yes.", true)
        .is_told(500, "oops", "Oops.")
        .finishes("failure")
        .wait(1000);
    story.ends("no_answer (agent_error)");
}

#[test]
fn a_subagent_with_our_prompt_is_not_the_main_agent() {
    let prompt = "Task: Fix the bug.";
    let step = |id, text| json!({"agentId": id, "prompt": prompt, "fullResponse": text, "shouldEndTurn": true});
    let mut story = Story::working(&plain());
    story
        .logs("Start agent main", json!({"prompt": prompt}))
        .logs("Start agent sub", json!({"prompt": prompt}));
    story
        .logs("End agent sub", step("sub", "Theirs."))
        .logs("End agent main", step("root", "Ours."));
    assert_eq!(
        story.finishes("lastMessage").ending().outcome,
        Outcome::Done {
            answer: "Ours.".to_owned().into()
        }
    );
}

#[test]
fn no_sign_of_work_is_taken_for_a_lost_slot() {
    type Sign = fn(&mut Story<machine::task::Task>, u32);
    let signs: [(String, Sign); 6] = [
        (over_an_ad("working...   ■ Esc"), |_, _| {}),
        (lapsed(), |story, _| _ = story.calls("", "glob")),
        (superseded(), |story, _| {
            _ = story.logs("Start agent main", json!({}))
        }),
        (lapsed(), |story, _| {
            _ = story.input("a command", Input::Command(true)).wait(20_000)
        }),
        (lapsed(), |story, round| {
            _ = story.shows("text", &chat(&format!("  Line {round}"), "▍Type here"))
        }),
        (lapsed(), |story, round| {
            _ = story.shows(
                "a timer",
                &chat(&format!("     busy {round}s"), "▍Type here"),
            )
        }),
    ];
    for (screen, sign) in signs {
        let mut story = Story::working(&plain());
        story.shows("it", &screen);
        for round in 0..10 {
            sign(story.wait(4000), round);
        }
        story
            .says("Done.", true)
            .finishes("lastMessage")
            .ends("done");
    }
}

#[test]
fn a_notice_above_the_composer_is_read() {
    let above = |notice: &str| {
        chat(
            &format!("  Earlier.\n{notice}"),
            "▍Enter a coding task or / for commands",
        )
    };
    let mut taken = Story::working(&plain());
    taken
        .shows(
            "a notice",
            &above("This session was taken over elsewhere. Send again."),
        )
        .wait(5000);
    let mut suspended = Story::opening(&plain());
    suspended.shows(
        "a notice",
        &above("This account is suspended. To appeal, write to us."),
    );
    assert_snapshot!(
        [
            taken.ends("displaced"),
            suspended.ends("driver_error (blocked)")
        ]
        .join("\n")
    );
}

#[test]
fn each_cause_has_its_own_advice() {
    let mut messages = Vec::new();
    let mut note = |story: &mut Story<_>, outcome| {
        messages.push(
            story
                .wait(4_000_000)
                .skip_so_far()
                .ends(outcome)
                .lines()
                .last()
                .unwrap()
                .to_owned(),
        );
    };
    for (status, code, message, outcome) in [
        (
            403,
            "account_suspended",
            "It is suspended.",
            "driver_error (blocked)",
        ),
        (
            403,
            "free_mode_unavailable",
            "Not here.",
            "driver_error (blocked)",
        ),
        (
            403,
            "free_mode_invalid_agent_model",
            "Not that model.",
            "no_answer (agent_error)",
        ),
        (
            410,
            "freebuff_update_required",
            "Too old.",
            "no_answer (agent_error)",
        ),
        (409, "session_superseded", "Taken.", "displaced"),
    ] {
        note(
            Story::working(&plain())
                .is_told(status, code, message)
                .finishes("error"),
            outcome,
        );
    }
    let trace = ready_below(
        "  Agent run error: Cannot connect to API\n  Error: Cannot connect to API\n  at f (a.ts:1)",
    );
    let mut traced = Story::working(&plain());
    traced
        .errs(json!({"message": "Cannot connect to API"}))
        .finishes("error");
    note(traced.shows("a trace", &trace), "no_answer (agent_error)");
    let offline = status("", "Can't reach Freebuff's servers. Retrying…     7s");
    note(
        Story::working(&plain()).shows("offline", &offline),
        "deadline",
    );
    note(
        Story::working(&plain()).shows("in line", &waiting()),
        "deadline",
    );
    note(
        Story::opening(&plain()).shows("offline", &offline),
        "driver_error (not_ready)",
    );
    for words in ["fetch failed", "Something went wrong."] {
        let admission = dialog(&format!("{words}\nEnter: retry  Esc: back to draft"));
        note(
            Story::entered(&plain()).shows("a failure", &admission),
            "driver_error (blocked)",
        );
    }
    let mut crashed = Story::opening(&plain());
    note(
        crashed
            .prints("a crash", "Your CPU lacks AVX2.\r\n")
            .input("exit", Input::Exited(1)),
        "crashed (exited)",
    );
    assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_question_waits_for_the_save_that_holds_it() {
    let questions = json!([
        {"question": "Which database?", "options": [{"label": "SQLite", "description": "One file"}, {"label": "Postgres"}]},
        {"question": "Which extras?", "options": ["Tests", "Docs"], "multiSelect": true},
    ]);
    let mut story = Story::working(&plain());
    story.shows("a question", &question()).wait(4000);
    assert!(story.machine.outcome().is_none() && story.machine.unexplained_chat().is_some());
    story.input(
        "the save",
        Input::Questions(serde_json::from_value(questions).unwrap()),
    );
    assert_snapshot!(story.ends("no_answer (asked_question)"));

    let mut cancelled = Story::working(&plain());
    let before = keys(&cancelled);
    cancelled
        .shows("a question", &question())
        .input("cancel", Input::Cancel)
        .ends("no_answer (asked_question)");
    assert_eq!(keys(&cancelled), before);

    let mut withdrawn = Story::working(&plain());
    withdrawn
        .shows("a question", &question())
        .shows("working", &working())
        .wait(60_000);
    withdrawn
        .says("Done.", true)
        .finishes("lastMessage")
        .ends("done");
}

#[test]
fn a_pause_of_ours_counts_toward_no_timer() {
    for screen in [working(), ready(), lapsed()] {
        let mut story = Story::working(&plain());
        story
            .shows("it", &screen)
            .wait(9000)
            .prints("an unread frame", &frame(&format!("  New.\n{screen}")));
        story
            .input("a pause", Input::Paused(Millis::secs(7200)))
            .wait(7_200_000);
        story
            .shows("the same", &screen)
            .says("Done.", true)
            .finishes("lastMessage")
            .ends("done");
    }
    let mut story = Story::working(&plain());
    story
        .input("a pause", Input::Paused(Millis::secs(7200)))
        .wait(7_800_000)
        .ends("frozen");
}

#[test]
fn a_question_with_no_save_is_told_as_it_was_last_drawn() {
    let mut story = Story::working(&plain());
    story.shows(
        "half a question",
        &question().replace("Postgres", "        "),
    );
    story.shows("all of it", &question()).wait(10_000);
    assert!(story.ending().question.unwrap().contains("Postgres"));
}

#[test]
fn an_error_on_the_screen_alone_is_the_cause_unless_the_model_wrote_it() {
    let message = "Agent run error: The moon is down";
    for screen in [error(message), ready_below(&format!("{message}\n\n"))] {
        let mut shown = Story::working(&plain());
        shown.shows("an error", &screen).wait(60_000);
        assert!(
            shown
                .ends("no_answer (agent_error)")
                .contains("The moon is down")
        );

        let mut quoted = Story::working(&plain());
        quoted
            .says(message, false)
            .shows("its words", &screen)
            .wait(60_000);
        assert_eq!(quoted.ending().error_shown, None);
    }
}

#[test]
fn an_error_is_not_taken_for_the_models_words_by_its_punctuation() {
    let mut story = Story::working(&plain());
    story
        .says("Note: all is well", false)
        .shows("an error", &error("Failed: no moon up"))
        .wait(60_000);
    assert_eq!(
        story.ending().error_shown.as_deref(),
        Some("Failed: no moon up")
    );
}

#[test]
fn a_logged_error_alone_is_the_cause_of_an_idle_turn() {
    let mut story = Story::working(&plain());
    story
        .errs(json!({"message": "The moon is down"}))
        .shows("ready", &ready())
        .wait(60_000);
    assert!(
        story
            .ends("no_answer (agent_error)")
            .contains("The moon is down")
    );
}

#[test]
fn an_isolated_tasks_answer_names_the_target() {
    let mut story = Story::working(&Start {
        copy: Some("/copy".into()),
        ..plain()
    });
    story.says("See /copy/a.rs.", true).finishes("lastMessage");
    assert_eq!(
        story.ending().outcome,
        Outcome::Done {
            answer: "See /project/a.rs.".to_owned().into()
        }
    );
}

#[test]
fn a_task_that_is_abandoned_as_it_stands_keeps_its_words_and_its_screen() {
    let mut story = Story::working(&plain());
    story.logs(
        "End agent sub",
        json!({"agentId": "sub", "fullResponse": "Aside.", "shouldEndTurn": true}),
    );
    story
        .calls("One.", "glob")
        .calls("", "glob")
        .says("Two.", true)
        .prints("more", &frame(&working_below("  Unread.")));
    let [Action::Ended(ending)] = &story.machine.abandon(&story.actions)[..] else {
        panic!()
    };
    assert_eq!(
        (&ending.outcome, ending.partial_answer.as_deref()),
        (&Outcome::Abandoned, Some("One.\n\nTwo."))
    );
    assert!(ending.screen.contains("Unread."));
}

#[test]
fn a_turn_that_has_answered_is_not_displaced_by_a_missing_usage_row() {
    let mut story = Story::working(&plain());
    story
        .says("Yes.", true)
        .shows("lapsed", &lapsed())
        .wait(10_000)
        .ends("no_answer (unreadable)");
}
