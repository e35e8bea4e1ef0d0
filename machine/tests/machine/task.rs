//! A Task, one story for each way that it can go. The snapshots give times in milliseconds.

use insta::assert_snapshot;
use machine::task::{Action, FollowUp, Input, Start, Task};
use machine::{Code, Key, Machine, Millis, Phase, PhaseSource, Policy};
use serde_json::json;

use crate::screens::*;
use crate::story::{SENDING, Story, attached, keyframe, line, start};

pub(crate) fn plain() -> Start {
    start(Policy::default())
}

fn follow_up() -> Start {
    let earlier =
        FollowUp { task: "task-0".parse().unwrap(), chat: "chat-1".parse().unwrap(), question: None };
    Start { follow_up: Some(earlier), ..plain() }
}

pub(crate) fn keys(story: &Story<Task>) -> Vec<String> {
    let key = |action: &Action| if let Action::Send(key) = action { Some(key.to_string()) } else { None };
    story.actions.iter().filter_map(key).collect()
}

fn source_of(phase: Phase, story: &Story<Task>) -> Option<PhaseSource> {
    story.actions.iter().find_map(|action| match action {
        Action::Phase(entered, source) if *entered == phase => Some(*source),
        _ => None,
    })
}

#[test]
fn answer() {
    let mut story = Story::queued(&plain());
    story.input("the Lock", Input::Claimed).input("a new Instance", attached(None));
    story.input("a warning", Input::Warning("This version is new.".to_owned()));
    story.prints("a query", "\x1b[6n").shows("connecting", &page("Connecting…")).shows("welcome", &welcome());
    story
        .shows("the echo", &draft("Task: Fix the bug."))
        .logs(SENDING, json!({}))
        .shows("working", &working());
    story.logs("End agent main", json!({"agentId": "main-agent", "fullResponse": "Reading.", "shouldEndTurn": false, "toolCalls": [{"toolName": "read_files"}]}));
    story
        .says("Fixed.", true)
        .logs("End agent main", json!({"agentId": "other", "fullResponse": "Fine.", "shouldEndTurn": true}));
    story.says("Verified.", true).finishes("lastMessage");
    assert_snapshot!(story.ends("done"));

    let ending = story.ending();
    assert_eq!((ending.chat.unwrap().as_str(), ending.model.as_deref()), ("chat-1", Some("m")));
    assert_eq!((ending.printed, ending.question, ending.error_shown), (None, None, None));
    assert!(ending.screen.contains("thinking..."));
    let paste = story
        .actions
        .iter()
        .find_map(|it| if let Action::Send(key @ Key::Paste(_)) = it { Some(key.text()) } else { None });
    assert_eq!(paste.unwrap(), "\x1b[200~Task: Fix the bug. \x1b[201~");
}

#[test]
fn each_gate_before_the_paste_gets_one_enter() {
    let mut story = Story::opening(&plain());
    story
        .shows("trust", &trust())
        .shows("trust still", &trust())
        .shows("landing", &landing())
        .shows("landing still", &landing());
    story.shows("session ended", &session_ended()).shows("lapsed", &lapsed());
    story.shows("session ended again", &session_ended()).wait(40_000);
    assert_snapshot!(story.ends("ack_missing"));
}

#[test]
fn a_restart_before_the_paste_is_waited_out() {
    let mut story = Story::opening(&plain());
    story.logs("started", json!({})).shows("landing", &landing()).shows("an update", &update(2));
    story.input("another pid logs", line(12, "INFO", "started", json!({})));
    story.shows("landing", &landing()).shows("ready", &ready());
    story.shows("a crash bares the old notice", &update(2)).input("exit", Input::Exited(1));
    assert_snapshot!(story.ends("crashed (exited)"));
}

#[test]
fn no_key_goes_to_a_screen_that_is_not_ready() {
    let mut story = Story::opening(&plain());
    story.shows("a picker", &page("Select project directory...")).shows("in line", &waiting());
    story
        .shows("an old draft", &draft("left over"))
        .shows("a failure", &page("⚠ freebuff session GET failed: 503"))
        .wait(60_000);
    assert_snapshot!(story.ends("driver_error (not_ready)"));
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
        for mut story in [Story::opening(&plain()), Story::entered(&plain()), Story::working(&plain())] {
            let before = keys(&story);
            let text = story.shows("it", &screen).wait(5000).ends(outcome).to_owned();
            assert_eq!(
                (keys(&story), source_of(Phase::Settling, &story)),
                (before, Some(PhaseSource::Screen))
            );
            if story.actions.iter().all(|action| !matches!(action, Action::Send(_))) {
                messages += &text;
            }
        }
    }
    assert_snapshot!(messages);
}

#[test]
fn a_box_in_pending_output_stops_the_enter() {
    let mut story = Story::opening(&plain());
    story.shows("ready", &ready()).skip_so_far().prompt_host = None;
    story.shows("the echo", &draft("Task: Fix the bug."));
    let next = frame(&take_over());
    story.prints("half of the next frame", &next[..20]).input("caught up", Input::CaughtUp);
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
    let mut story = Story::entered(&start(Policy { confirm_cost: true, ..Policy::default() }));
    story.shows("cost", &cost()).shows("cost still", &cost()).shows("working", &working());
    story.says("Done.", true).finishes("lastMessage");
    assert_snapshot!(story.ends("done"));
    assert_eq!(source_of(Phase::Working, &story), Some(PhaseSource::Screen));
}

#[test]
fn a_confirmed_cost_box_may_linger_but_a_second_one_is_refused() {
    let confirmed = || {
        let mut story = Story::entered(&start(Policy { confirm_cost: true, ..Policy::default() }));
        story.shows("cost", &cost());
        story.logs("Start agent main", json!({"prompt": "Task: Fix the bug."}));
        story.shows("cost still", &cost()).wait(1000).shows("working", &working());
        story
    };
    confirmed().says("Done.", true).finishes("lastMessage").ends("done");
    confirmed().shows("another cost", &cost()).ends("driver_error (cost_confirmation)");
}

#[test]
fn only_our_own_prompt_after_our_enter_is_an_ack() {
    let mut story = Story::opening(&plain());
    story.shows("ready", &ready()).logs(SENDING, json!({})).shows("working", &working()).finishes("error");
    story.shows("the echo", &draft("Task: Fix the bug.")).shows("in line", &waiting());
    story.logs("Start agent main", json!({"prompt": "Another prompt"})).logs("Start agent main", json!({}));
    story.logs("Start agent main", json!({"prompt": "[Pasted Text]\nTask: Fix the bug. "}));
    assert_snapshot!(story.text);
}

#[test]
fn a_lapsed_instance_is_replaced_once() {
    let mut story = Story::queued(&plain());
    story
        .input("the Lock", Input::Claimed)
        .input("a used Instance", attached(Some(keyframe(&lapsed()))))
        .wait(100_000);
    story.input("a new Instance", attached(None)).shows("lapsed", &lapsed());
    assert_snapshot!(story.text);
}

#[test]
fn timers_spinners_and_ads_are_not_progress() {
    let screen = |spinner: &str, seconds: u32, ad: &str| {
        let ad = boxed(1, ROUND, "", &format!("{ad:<138}Ad\n{}", ad.replace(' ', "\n")));
        status(
            &format!("  {spinner} Searching {seconds}s 0:{seconds}\n{ad}"),
            &format!("working...   {seconds}s  ■ Esc"),
        )
    };
    let mut story = Story::working(&plain());
    story.says("Looking.", false).wait(590_000).shows("new text", &screen("⠋", 10, "Buy"));
    story.wait(400_000).shows("only animation", &screen("⠙", 11, "Buy more things")).wait(400_000);
    assert_snapshot!(story.ends("frozen"));
    assert_eq!(source_of(Phase::Settling, &story), Some(PhaseSource::Machine));
}

#[test]
fn a_line_a_command_or_a_queue_holds_off_the_freeze() {
    let mut story = Story::working(&plain());
    story.wait(590_000).logs("anything", json!({})).wait(590_000);
    assert_eq!(story.machine.quiet_since(), Some(Millis(591_800)));
    story
        .input("a command starts", Input::Command(true))
        .wait(700_000)
        .input("it ends", Input::Command(false));
    story.wait(170_000).shows("in line", &waiting()).wait(700_000).shows("working", &working()).wait(610_000);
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
    story.shows("lapsed", &lapsed()).wait(8000).shows("working", &working()).shows("lapsed", &lapsed());
    story.wait(5000).shows("lapsed still", &lapsed()).wait(5000);
    assert_snapshot!(story.ends("displaced"));
}

#[test]
fn a_screen_that_is_idle_for_a_moment_ends_no_turn() {
    let mut story = Story::working(&plain());
    story.shows("ready", &ready()).shows("session ended", &session_ended()).wait(9000);
    story.logs("Completion stream ended early; forcing a retry step", json!({})).says("It was", false);
    story.says("cut.", true).finishes("lastMessage");
    assert_snapshot!(story.ends("done"));
}

#[test]
fn question() {
    let mut story = Story::working(&plain());
    assert_snapshot!(
        story.shows("a question", &crate::screens::question()).wait(6000).ends("no_answer (asked_question)")
    );
    assert_eq!(story.ending().question.unwrap(), "▼ Which database?\n○ SQLite\n○ Postgres");
}

#[test]
fn empty() {
    let mut story = Story::working(&plain());
    assert_snapshot!(
        story.says("<think>Hm.</think>", true).finishes("lastMessage").ends("no_answer (empty)")
    );
    assert_eq!(source_of(Phase::Settling, &story), Some(PhaseSource::ChatLog));
}

#[test]
fn an_error_waits_for_its_words() {
    let mut story = Story::working(&plain());
    assert_eq!(story.machine.unexplained_chat(), None);
    story.says("Started.", false).errs(json!({"message": "Too Many Requests"})).finishes("error");
    assert_eq!(story.machine.unexplained_chat(), story.machine.chat());
    story.input("cancel", Input::Cancel).shows("the error", &error("Try again in 5 minutes.")).wait(1000);
    assert_snapshot!(story.ends("no_answer (agent_error)"));
    assert_eq!(story.ending().error_shown.unwrap(), "Try again in 5 minutes.");
}

#[test]
fn the_sdk_can_fail_with_no_turn() {
    let mut story = Story::working(&plain());
    story.input(
        "log: it threw",
        line(11, "ERROR", "SDK client.run() failed", json!({"error": {"message": "cyclic"}})),
    );
    assert_snapshot!(story.input("exit", Input::Exited(1)).ends("no_answer (agent_error)"));
}

#[test]
fn a_cause_is_read_from_the_log_the_chat_or_the_screen() {
    const REFUSED: &str = "Freebuff did not send this message to the model. It counts as strike 1.";
    const ENDED: &str = "Your free session ended, so the agent stopped here.";
    let body = json!({"error": "prompt_policy_refused", "message": "Strike 1."}).to_string();

    let mut messages = String::new();
    for (logged, user_error, screen, outcome) in [
        (json!({"message": "Forbidden", "responseBody": body}), None, ready(), "no_answer (policy_refused)"),
        (json!({"message": "Forbidden"}), Some(REFUSED), ready(), "no_answer (policy_refused)"),
        (
            json!(null),
            None,
            ready_below(&format!("  Earlier.\n\n  {REFUSED}\n")),
            "no_answer (policy_refused)",
        ),
        (json!({"message": "Gone", "statusCode": 410}), None, ready(), "no_answer (session_ended)"),
        (json!({"message": "Wait", "statusCode": 428}), None, ready(), "no_answer (session_ended)"),
        (json!({"message": ENDED}), Some(ENDED), error("session ended"), "no_answer (session_ended)"),
        (json!(null), None, session_ended(), "no_answer (session_ended)"),
        (json!({"message": "Conflict", "statusCode": 409}), None, superseded(), "displaced"),
        (
            json!({"message": "Oops", "statusCode": 500}),
            None,
            ready_below("  Plain text."),
            "no_answer (agent_error)",
        ),
    ] {
        let mut story = Story::working(&plain());
        story.errs(logged).finishes("error");
        if let Some(text) = user_error {
            story.input("userError", Input::UserError(text.to_owned()));
        }
        messages += story.shows("it", &screen).wait(1000).skip_so_far().ends(outcome).lines().last().unwrap();
        messages += "\n";
    }
    assert_snapshot!(messages);
}

#[test]
fn a_quoted_refusal_halts_nothing() {
    let quote = "Freebuff did not send this message to the model.";
    let mut answered = Story::working(&plain());
    answered
        .shows("a quote", &ready_below(&format!("  {quote}")))
        .says(quote, true)
        .finishes("lastMessage")
        .ends("done");

    let mut failed = Story::working(&plain());
    failed
        .says(quote, false)
        .finishes("error")
        .shows("a quote", &ready_below(&format!("  {quote}")))
        .wait(1000);
    failed.ends("no_answer (agent_error)");
}

#[test]
fn a_refusal_is_not_hidden_by_a_later_error_or_a_cancel() {
    let mut story = Story::working(&plain());
    story.input("cancel", Input::Cancel).errs(json!({"message": "prompt_policy_refused"}));
    story.errs(json!({"message": "user-interrupt"})).finishes("error").ends("no_answer (policy_refused)");
}

#[test]
fn a_crash_keeps_what_it_printed() {
    let mut story = Story::working(&plain());
    story
        .says("Half.", false)
        .prints("a trace in an open frame", "\x1b[?2026h\x1b[2J\x1b[Hpanic: out of memory");
    assert_snapshot!(story.input("exit", Input::Exited(134)).ends("crashed (exited)"));
    assert_eq!(story.ending().printed.unwrap(), "panic: out of memory");
}

#[test]
fn a_signal_is_an_update_only_if_something_says_so() {
    let signalled = || {
        let mut story = Story::working(&plain());
        story.errs(json!({"message": "process-exit"})).finishes("error").wait(2000);
        story
    };
    assert_snapshot!(signalled().shows("an update", &update(2)).ends("crashed (restarted)"));
    signalled().input("another pid logs", line(12, "INFO", "started", json!({}))).ends("crashed (restarted)");
    signalled().wait(3000).ends("crashed (exited)");

    // During a command it logs nothing, and it can be stopped in the middle of a frame.
    let mut story = Story::working(&plain());
    story.prints("an update", frame(&update(2)).trim_end_matches("\x1b[?2026l")).wait(999);
    assert!(story.machine.outcome().is_none());
    story.wait(1).ends("crashed (restarted)");
}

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
    assert_snapshot!(Story::working(&plain()).input("cancel", Input::Cancel).wait(5000).ends("cancelled"));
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
    assert_snapshot!(story.input("cancel", Input::Cancel).wait(5000).ends("cancelled"));
}

#[test]
fn an_answer_that_lands_during_a_cancel_is_done() {
    Story::working(&plain())
        .input("cancel", Input::Cancel)
        .says("Done.", true)
        .finishes("lastMessage")
        .ends("done");
    Story::working(&plain()).input("cancel", Input::Cancel).input("exit", Input::Exited(0)).ends("cancelled");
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

#[test]
fn what_the_host_could_not_do() {
    let mut dropped = Story::queued(&plain());
    dropped.input("no Lock", Input::Dropped(Code::LockBusy.because("Held."))).ends("dropped (lock_busy)");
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
fn a_follow_up_that_starts_blank_is_stopped() {
    let count = |count: u32| json!({"runConfig": {"previousMessageCount": count}});
    assert_snapshot!(Story::entered(&follow_up()).logs(SENDING, count(0)).ends("driver_error (not_ready)"));
    Story::entered(&follow_up())
        .shows("working", &working())
        .logs(SENDING, count(0))
        .ends("driver_error (not_ready)");
    for (start, count) in [(follow_up(), count(3)), (follow_up(), json!({})), (plain(), count(0))] {
        Story::working(&start).logs(SENDING, count).says("Yes.", true).finishes("lastMessage").ends("done");
    }
}

#[test]
fn a_line_too_long_to_read_never_makes_a_wrong_answer() {
    let mut lost = Story::working(&plain());
    lost.says("Reading.", false).input("a long line", Input::LongLine).input("another", Input::LongLine);
    assert_snapshot!(lost.finishes("lastMessage").ends("no_answer (agent_error)"));
    Story::working(&plain())
        .input("a long line", Input::LongLine)
        .says("Yes.", true)
        .finishes("lastMessage")
        .ends("done");
}

#[test]
fn a_strange_screen_is_dumped_once_if_it_stays_or_gets_a_key() {
    let mut story = Story::opening(&plain());
    story.prints("a passing one", &frame(&page("Loading"))).wait(300).shows("another", &page("Connecting…"));
    story
        .shows("a lasting one", &page("Pick a plan"))
        .wait(1000)
        .shows("the same", &page("Pick a plan"))
        .wait(1000);
    story.shows("a new placeholder", &ready().replace("Enter a coding", "Type in a code")).wait(1000);
    assert_snapshot!(story.text);

    for number in 0..30 {
        story.shows("many", &page(&format!("Page {number}"))).wait(500);
    }
    assert_eq!(story.actions.iter().filter(|action| matches!(action, Action::Dump(..))).count(), 20);
}

#[test]
fn a_turn_is_read_twice_a_second_at_most() {
    let mut story = Story::working(&plain());
    for screen in [waiting(), working(), ready(), lapsed(), draft("x")].iter().cycle().take(32) {
        story.prints("a frame", &frame(screen)).wait(70);
    }
    let looks = story.text.lines().filter(|line| line.contains("screen.signature"));
    assert_eq!(looks.map(|line| line[..8].trim()).collect::<Vec<_>>(), ["2300", "2860", "3420", "3980"]);
}

#[test]
fn only_wording_may_differ_between_agreeing_decisions() {
    use machine::Action as _;

    let ended = |story: &mut Story<Task>| Action::Ended(Box::new(story.ending()));
    let failed =
        |cause: &str| ended(Story::working(&plain()).input("no log", Input::LogFailed(cause.to_owned())));
    let done = |answer: &str| ended(Story::working(&plain()).says(answer, true).finishes("lastMessage"));
    let cancelled =
        |text: &str| ended(Story::working(&plain()).says(text, false).input("stop", Input::Shutdown));

    assert!(failed("a").agrees_with(&failed("b")) && done("a").agrees_with(&done("a")));
    assert!(Action::Warn("a".to_owned()).agrees_with(&Action::Warn("b".to_owned())));
    for (a, b) in [(done("a"), done("b")), (failed("a"), cancelled("")), (cancelled("a"), cancelled("b"))] {
        assert!(!a.agrees_with(&b));
    }
    let (key, warning) = (Action::Send(Key::Enter), Action::Warn(String::new()));
    assert_eq!(
        [&key, &warning, &done("a")].map(|it| (it.steers(), it.concludes())),
        [(true, false), (false, false), (false, true)]
    );
}

#[test]
fn a_captured_turn_is_only_watched() {
    let observing = || {
        let mut story = Story::queued(&Start { captured: true, ..plain() });
        story.input("the Lock", Input::Claimed).input("the Instance", attached(Some(keyframe(&working()))));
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

#[test]
fn conpty_gets_only_the_replies_that_it_consumes() {
    let replies = |conpty| {
        let mut story = Story::opening(&start(Policy { conpty, ..Policy::default() }));
        story.prints("queries", "\x1b]11;?\x07").prints("more", "\x1b[6n\x1b[?2026$p\x1b[c");
        let sent = story
            .actions
            .iter()
            .filter_map(|it| if let Action::Send(key) = it { Some(key.text()) } else { None });
        sent.collect::<Vec<_>>().join("|")
    };
    assert_eq!(replies(true), "\x1b[1;1R\x1b[?62;22c");
    assert_eq!(replies(false), "\x1b]11;rgb:0000/0000/0000\x07|\x1b[1;1R\x1b[?2026;2$y\x1b[?62;22c");
}

#[test]
fn the_last_look_can_still_find_the_slot_taken() {
    let mut story = Story::working(&plain());
    story.finishes("error").wait(900).prints("superseded", &frame(&superseded())).wait(100).ends("displaced");
}

#[test]
fn catching_up_inside_a_frame_never_asks_for_more_of_it() {
    let mut story = Story::opening(&start(Policy::default()));
    story.prompt_host = None;
    story.prints("a screen and a half", &(frame(&landing()) + "\x1b[?2026h"));
    story.input("caught up, unasked", Input::CaughtUp);
    assert!(!story.actions.contains(&Action::CatchUp), "{}", story.text);
}

#[test]
fn a_replay_can_answer_a_request_to_catch_up() {
    assert_eq!(
        [Action::CatchUp, Action::Snapshot].each_ref().map(Task::reply_to),
        [Some(Input::CaughtUp), None]
    );
}

#[test]
fn the_process_that_replaces_a_lapsed_one_is_no_restart() {
    let mut story = Story::queued(&plain());
    story.input("the Lock", Input::Claimed).input("a used Instance", attached(Some(keyframe(&lapsed()))));
    story.input("its last line", line(5, "INFO", "Polled", json!({}))).wait(1000);
    story.input("a new Instance", attached(None)).shows("ready", &ready()).shows("the echo", &draft("Task"));
    story.logs(SENDING, json!({})).says("Yes.", true).finishes("lastMessage").ends("done");
}
