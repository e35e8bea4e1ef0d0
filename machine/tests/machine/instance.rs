//! An Instance between its Tasks.

use insta::assert_snapshot;
use machine::instance::{Action, Input, Instance, Memory, Purpose, Request, Start, Why};
use machine::{Decision, HasTerminal, Machine, Millis, Pid, Policy, Process, Stamped, Terminal};

use crate::screens::*;
use crate::story::{SENDING, Story, keyframe, line};

pub(crate) fn start() -> Start {
    Start {
        target: "/project".into(),
        is_in_copy: false,
        purpose: Purpose::Tasks,
        continues: None,
        policy: Policy::default(),
    }
}

pub(crate) fn wanted(memory: Memory) -> Input {
    Input::Wanted("task-2".parse().unwrap(), memory)
}

/// A Task that the Instance suits.
fn request() -> Request {
    Request {
        task: "task-2".parse().unwrap(),
        continues: None,
        open_chat: Some("chat-1".parse().unwrap()),
        is_running: true,
        has_same_launch: true,
    }
}

fn requested() -> Input {
    Input::Requested(request())
}

fn follow_up_in(chat: &str) -> Input {
    Input::Requested(Request {
        continues: Some(chat.parse().unwrap()),
        ..request()
    })
}

pub(crate) fn spawned() -> Input {
    Input::Spawned(Process {
        pid: Pid(10),
        started: 1,
        boot: None,
    })
}

fn lent() -> Story<Instance> {
    let mut story = Story::new(&start(), Input::CaughtUp);
    story
        .input("a Task", wanted(Memory::Blank))
        .input("its process", spawned());
    story
}

fn opened(purpose: Purpose) -> Story<Instance> {
    let mut story = Story::new(&Start { purpose, ..start() }, Input::CaughtUp);
    story
        .input("opened", Input::Opened)
        .input("its process", spawned());
    story
}

fn idle(screen: &str) -> Story<Instance> {
    let mut story = lent();
    story
        .input("returned", Input::Returned(keyframe(screen)))
        .input("saved", Input::Saved)
        .skip_so_far();
    story
}

#[test]
fn a_whole_life() {
    let mut story = lent();
    story
        .wait(5_000_000)
        .input("returned", Input::Returned(keyframe(&working())));
    assert!(story.machine.is_saving());
    story
        .wait(2000)
        .prints("a query", "\x1b[6n")
        .input("a Task", requested())
        .shows("ready", &ready());
    assert!(
        !story.machine.is_saving() && !story.machine.is_idle() && idle(&ready()).machine.is_idle()
    );
    story
        .shows("ready still", &ready())
        .shows("the echo", &draft("/new"))
        .shows("the echo still", &draft("/new"));
    story
        .shows("half a screen", &page("Loading"))
        .shows("an empty chat", &welcome())
        .wait(5_000_000);

    let Some(Action::Lend(_, Some(lent))) = story.actions.last() else {
        panic!("{}", story.text)
    };
    assert_eq!(Terminal::from(lent).text(), story.machine.terminal().text());

    story
        .input("returned", Input::Returned(keyframe(&ready())))
        .wait(100)
        .input("saved", Input::Saved)
        .wait(700_000);
    assert!(!story.machine.is_finished());
    story
        .input("a late stop", Input::Stop(Why::Stopped))
        .input("killed", Input::Killed);
    assert!(story.machine.is_finished());
    assert_snapshot!(story.text);
}

#[test]
fn a_follow_up_gets_no_new() {
    assert_snapshot!(
        idle(&ready())
            .input("a follow-up", follow_up_in("chat-1"))
            .text
    );
}

#[test]
fn one_that_does_not_suit_the_task_ends_itself() {
    let dead = Request {
        is_running: false,
        ..request()
    };
    let elsewhere = Request {
        has_same_launch: false,
        ..request()
    };
    let with_no_chat = Request {
        continues: request().open_chat,
        open_chat: None,
        ..request()
    };
    let stories = [
        ("a Task, and its process is dead", Input::Requested(dead)),
        ("a Task with another launch", Input::Requested(elsewhere)),
        ("a follow-up in another chat", follow_up_in("chat-2")),
        (
            "a follow-up, and it has no chat",
            Input::Requested(with_no_chat),
        ),
    ]
    .map(|(what, request)| idle(&ready()).input(what, request).text.clone());
    assert_snapshot!(stories.join("\n"));
}

#[test]
fn one_in_a_copy_ends_itself_once_its_chat_is_saved() {
    let returned = || {
        let in_copy = Start {
            is_in_copy: true,
            ..start()
        };
        let mut story = Story::<Instance>::new(&in_copy, Input::CaughtUp);
        story
            .input("a Task", wanted(Memory::Blank))
            .input("its process", spawned())
            .skip_so_far()
            .input("returned", Input::Returned(keyframe(&ready())));
        story
    };
    let saved = returned()
        .wait(200)
        .input("saved", Input::Saved)
        .text
        .clone();
    let never_saved = returned().wait(2000).text.clone();
    assert_snapshot!([saved, never_saved].join("\n"));
}

#[test]
fn an_older_streams_input_lends_it_as_a_request_does() {
    for (older, request) in [
        (wanted(Memory::Blank), requested()),
        (wanted(Memory::Kept), follow_up_in("chat-1")),
    ] {
        assert_eq!(
            idle(&ready()).input("a Task", older).text,
            idle(&ready()).input("a Task", request).text
        );
    }
}

#[test]
fn one_that_is_not_ready_is_replaced_with_no_key() {
    for screen in [
        lapsed(),
        session_ended(),
        take_over(),
        draft("left over"),
        working(),
        page("Loading"),
    ] {
        let mut story = idle(&screen);
        story.input("a Task", requested()).wait(5000);
        assert_eq!(story.actions.last(), Some(&Action::Kill(Why::Unsuitable)));
        assert!(!story.text.contains("send"), "{}", story.text);
    }
}

#[test]
fn a_new_that_goes_wrong_replaces_it() {
    let mut lost = idle(&ready());
    lost.input("a Task", requested())
        .shows("the echo", &draft("/new"))
        .wait(5000);
    let mut boxed = idle(&ready());
    boxed.input("a Task", requested()).shows("a box", &cost());
    assert_snapshot!([lost.text, boxed.text].join("\n"));
}

#[test]
fn keys_wait_for_the_host_to_catch_up() {
    let mut story = idle(&ready());
    story.prompt_host = None;
    story
        .input("a Task", requested())
        .shows("ready", &ready())
        .input("caught up", Input::CaughtUp);
    story
        .shows("the echo", &draft("/new"))
        .input("caught up", Input::CaughtUp);
    assert_snapshot!(story.text);
}

#[test]
fn output_that_arrives_as_the_new_chat_is_seen_reaches_the_task() {
    let mut story = idle(&ready());
    story
        .input("a Task", requested())
        .shows("the echo", &draft("/new"));
    story.prompt_host = None;
    story
        .shows("an empty chat", &ready())
        .prints("an ad", "\x1b[HAn ad")
        .input("caught up", Input::CaughtUp);

    let Some(Action::Lend(_, Some(lent))) = story.actions.last() else {
        panic!("{}", story.text)
    };
    assert!(
        Terminal::from(lent).text().starts_with("An ad"),
        "{}",
        story.text
    );
}

#[test]
fn a_stop_or_a_dead_owner_ends_it_in_any_state() {
    for state in [
        || Story::new(&start(), Input::CaughtUp),
        lent,
        || idle(&ready()),
    ] {
        let mut stopped = state();
        stopped
            .input("stop", Input::Stop(Why::TaskFailed))
            .input("the owner died", Instance::owner_died());
        assert!(stopped.actions.ends_with(&[
            Action::Kill(Why::TaskFailed),
            Action::Ended(Why::TaskFailed)
        ]));
        assert_eq!(
            state()
                .input("the owner died", Instance::owner_died())
                .actions
                .last(),
            Some(&Action::Ended(Why::Orphaned))
        );
        assert_eq!(state().machine.abandon(&[]), [Action::Ended(Why::Orphaned)]);
    }
}

#[test]
fn a_decision_repeats_another_only_with_its_time_rule_and_action() {
    let decision = |at, rule: &'static str, action| Stamped {
        at: Millis(at),
        value: Decision {
            action,
            rule: rule.into(),
            evidence: String::new(),
        },
    };
    let others = [
        (1, "a", Action::Idle),
        (2, "a", Action::Idle),
        (1, "b", Action::Idle),
        (1, "a", Action::Spawn),
    ];
    assert_eq!(
        others.map(|(at, rule, action)| decision(1, "a", Action::Idle)
            .repeats(&decision(at, rule, action))),
        [true, false, false, false]
    );
}

#[test]
fn replay_knows_which_actions_matter() {
    use machine::Action as _;

    let actions = [Action::Spawn, Action::Idle, Action::Kill(Why::Idle)];
    assert_eq!(
        actions
            .each_ref()
            .map(|action| (action.steers(), action.concludes())),
        [(true, false), (false, false), (true, true)]
    );
    assert_eq!(
        actions
            .each_ref()
            .map(|action| action.agrees_with(&Action::Idle)),
        [false, true, false]
    );
    assert_eq!(
        [Action::CatchUp, Action::Spawn]
            .each_ref()
            .map(Instance::reply_to),
        [Some(Input::CaughtUp), None]
    );
}

#[test]
fn a_capture_is_watched_and_gets_no_key() {
    let logged = |msg| match line(11, "INFO", msg, serde_json::json!({})) {
        machine::task::Input::Chat(chat, line) => Input::Chat(chat, line),
        _ => unreachable!(),
    };
    let mut story = opened(Purpose::Capture);
    story.prints("a query", "\x1b[6n");
    story
        .shows("a new page", &page("Pick a plan"))
        .wait(1000)
        .shows("landing", &landing())
        .shows("landing still", &landing());
    story
        .input("a key", Input::Typed(1))
        .input("a line", logged("started"))
        .input("the send line", logged(SENDING));
    story
        .input("its Task", wanted(Memory::Kept))
        .input("returned", Input::Returned(keyframe(&ready())))
        .wait(5_000_000);
    assert_snapshot!(story.text);
}

#[test]
fn a_probe_answers_queries_and_nothing_else() {
    let mut story = opened(Purpose::Probe);
    story.prints("a query", "\x1b[6n");
    assert_snapshot!(story.shows("landing", &landing()).wait(5_000_000).text);
}
