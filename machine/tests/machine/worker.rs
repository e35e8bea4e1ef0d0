//! A Worker, from its launch to its exit.

use insta::assert_snapshot;
use machine::Millis;
use machine::files::{Occasion, Snapshot, SnapshotId};
use machine::worker::{
    Action, Activity, Body, Disposition, Files, Heartbeats, Input, LONGEST_TEXT, Letter, Lifecycle,
    Model, Notice, Order, Report, Role, Sending, Start, Status, TaskState, Test, Topic, Window,
    Worker, WorkerState,
};
use machine::{Code, Machine};
use proptest::prelude::*;

use crate::story::Story;

mod evidence;

fn start() -> Start {
    Start {
        id: "w1".parse().unwrap(),
        role: Role::Worker,
        title: "Fix".into(),
        cwd: "/project".into(),
        task: "!Fix the bug.".into(),
        allowed_paths: vec!["./src".into()],
        scope: vec!["src".into()],
        spelling: machine::Spelling::default(),
        model: Model::default(),
        window: Window::None,
        lead: None,
        controller: None,
        files: None,
        check: None,
    }
}

fn model(id: &str) -> Model {
    Model {
        provider: Some("p".into()),
        model_id: Some(id.into()),
        thinking_level: Some("low".into()),
    }
}

fn report(status: Status) -> Report {
    Report {
        status,
        summary: "So it is.".into(),
        tests: Vec::new(),
        open_problems: Vec::new(),
    }
}

fn letter(id: impl ToString, body: Body) -> Input {
    Input::Letter(Letter {
        event_id: id.to_string(),
        body,
    })
}

impl Story<Worker> {
    fn launching(start: &Start) -> Self {
        // It never asks its host to catch up.
        Self::new(start, Input::Killed)
    }

    fn running() -> Self {
        let mut story = Self::launching(&start());
        story
            .gets("ready", Body::Ready(model("m")))
            .begins()
            .skip_so_far();
        story
    }

    fn in_review() -> Self {
        let mut story = Self::running();
        story.reports(Status::Completed).settles().skip_so_far();
        story
    }

    fn gets(&mut self, what: &str, body: Body) -> &mut Self {
        self.input(what, letter(fastrand::u64(..), body))
    }

    fn order(&self) -> (u32, &Order) {
        let mut actions = self.actions.iter().rev();
        actions
            .find_map(|action| {
                if let Action::Order(n, order) = action {
                    Some((*n, order))
                } else {
                    None
                }
            })
            .unwrap()
    }

    fn prompt(&self) -> &str {
        let (_, Order::Prompt(text)) = self.order() else {
            panic!("{}", self.text)
        };
        text
    }

    fn takes(&mut self) -> &mut Self {
        self.gets("the agent takes the order", Body::Took(self.order().0))
    }

    fn turns(&mut self) -> &mut Self {
        self.gets("a turn begins", Body::Activity(Activity::Busy))
    }

    fn begins(&mut self) -> &mut Self {
        self.takes().turns()
    }

    fn reports(&mut self, status: Status) -> &mut Self {
        self.gets(
            &format!("a report: {status:?}"),
            Body::Report(report(status)),
        )
    }

    fn settles(&mut self) -> &mut Self {
        self.gets("the turn settles", Body::Activity(Activity::Idle));
        if self.actions.last() == Some(&Action::ListChanges) {
            self.input(
                "the changes",
                Input::Changes(Some(vec!["src/a.rs".into(), "README.md".into()])),
            );
        }
        self
    }

    fn sends(&mut self, kind: Sending, text: &str) -> &mut Self {
        self.gets(&format!("{kind:?}: {text}"), Body::Send(kind, text.into()))
    }

    fn accepts(&mut self) -> &mut Self {
        self.gets("accept", Body::Close(Disposition::Accepted))
    }

    fn state(&self) -> WorkerState {
        let mut actions = self.actions.iter().rev();
        actions
            .find_map(|action| {
                if let Action::State(state) = action {
                    Some(*state)
                } else {
                    None
                }
            })
            .unwrap_or_default()
    }

    fn pushes(&self) -> Vec<&Notice> {
        let notices = self.actions.iter().filter_map(|action| {
            if let Action::Notify(notice) = action {
                Some(notice)
            } else {
                None
            }
        });
        notices.filter(|notice| notice.wakes).collect()
    }

    fn refusal(&self) -> Option<Code> {
        let Some(Action::Reply(_, refusal)) = self.actions.last() else {
            panic!("no reply:\n{}", self.text)
        };
        refusal.as_ref().map(|refusal| refusal.code)
    }

    /// The whole story, in which the controller must have been woken by just these events.
    #[track_caller]
    fn woke(&self, topics: &[Topic]) -> &str {
        assert_eq!(
            self.pushes()
                .iter()
                .map(|notice| notice.topic)
                .collect::<Vec<_>>(),
            topics,
            "\n{}",
            self.text
        );
        &self.text
    }
}

#[test]
fn a_whole_life() {
    let mut story = Story::launching(&start());
    story
        .prints("a query", "\x1b[6n")
        .sends(Sending::Note, "Early.")
        .wait(3000);
    story.gets("ready", Body::Ready(model("m")));
    assert!(
        story.prompt().starts_with("Task from")
            && story
                .prompt()
                .contains("bug.\n\nChange only these paths:\n- ./src")
    );
    story
        .begins()
        .reports(Status::Progress)
        .gets("another model", Body::Model(model("n")))
        .settles();
    assert!(story.prompt().contains("Early."));
    story
        .begins()
        .reports(Status::Completed)
        .accepts()
        .settles()
        .sends(Sending::Revision, "Again.");
    story
        .begins()
        .reports(Status::Completed)
        .settles()
        .accepts()
        .takes()
        .input("exit 0", Input::Exited(0));

    assert!(story.machine.is_finished() && story.machine.next_timer().is_none());
    let last = story.pushes()[1];
    assert_eq!((last.revision, last.run_id), (2, 3));
    assert_eq!(
        last.report.as_ref().unwrap().outside_allowed_paths,
        ["README.md"]
    );
    assert_snapshot!(story.woke(&[Topic::ReportCommitted; 2]));
}

#[test]
fn each_kind_of_report_has_its_task_state() {
    for (status, state) in [
        (Status::Question, TaskState::WaitingAnswer),
        (Status::Blocked, TaskState::Blocked),
        (Status::Failed, TaskState::Failed),
        (Status::Progress, TaskState::ReportMissing),
    ] {
        let mut story = Story::running();
        story.reports(status).settles().accepts();
        assert_eq!(
            (story.state().task_state, story.refusal()),
            (state, Some(Code::NotAcceptable))
        );
        assert_eq!(story.pushes().len(), 1);
        assert_eq!(
            story.sends(Sending::Answer, "Go on.").state().task_state,
            TaskState::Running
        );
    }
}

#[test]
fn failed_tests_and_open_problems_block_acceptance() {
    let failed = vec![Test {
        command: "make".into(),
        passed: false,
    }];
    let done = report(Status::Completed);
    let mut story = Story::running();
    story
        .gets(
            "a failed test",
            Body::Report(Report {
                tests: failed,
                ..done.clone()
            }),
        )
        .settles()
        .accepts();
    story.sends(Sending::Revision, "Fix it.").begins();
    story.gets(
        "an open problem",
        Body::Report(Report {
            open_problems: vec!["It leaks.".into()],
            ..done
        }),
    );
    assert_eq!(
        story.settles().accepts().refusal(),
        Some(Code::NotAcceptable)
    );
    story
        .gets("abandon", Body::Close(Disposition::Abandoned))
        .input("exit 1", Input::Exited(1));
    assert_snapshot!(story.woke(&[
        Topic::ReportCommitted,
        Topic::ReportCommitted,
        Topic::ChildExit
    ]));
}

#[test]
fn a_report_goes_missing() {
    let mut story = Story::running();
    story
        .gets(
            "a blank report",
            Body::Report(Report {
                summary: " ".into(),
                ..report(Status::Completed)
            }),
        )
        .settles();
    story.turns().settles();
    story
        .sends(Sending::Note, "Report.")
        .takes()
        .wait(20_000)
        .gets("a heartbeat", Body::Heartbeat)
        .wait(20_000);
    assert_snapshot!(story.woke(&[
        Topic::ReportRejected,
        Topic::ReportMissing,
        Topic::ReportMissing
    ]));
}

#[test]
fn a_person_voids_the_report_and_pauses_the_queue() {
    let mut story = Story::running();
    story
        .sends(Sending::Note, "One.")
        .reports(Status::Completed);
    story
        .input("a key", Input::Typed(1))
        .input("another", Input::Typed(1))
        .settles()
        .accepts();
    story.sends(Sending::Note, "Two.");
    assert!(
        story
            .prompt()
            .contains("One.\n\nNote from your controller:\n\nTwo.")
    );
    story
        .begins()
        .input("a key", Input::Typed(1))
        .reports(Status::Completed)
        .settles();
    assert_snapshot!(story.woke(&[Topic::ReportMissing, Topic::ReportCommitted]));
}

#[test]
fn a_committed_report_outlasts_a_key_but_not_a_turn() {
    assert_eq!(
        Story::in_review()
            .input("a key", Input::Typed(1))
            .accepts()
            .state()
            .task_state,
        TaskState::Accepted
    );
    let mut story = Story::in_review();
    story
        .input("a key", Input::Typed(1))
        .turns()
        .accepts()
        .settles();
    assert_snapshot!(story.woke(&[Topic::ReportCommitted, Topic::ReportMissing]));
}

#[test]
fn a_report_that_crosses_a_message_does_not_count() {
    let mut story = Story::running();
    story
        .reports(Status::Completed)
        .sends(Sending::Revision, "Also this.")
        .settles();
    assert!(story.prompt().contains("crossed your last report"));
    story
        .turns()
        .reports(Status::Completed)
        .settles()
        .begins()
        .reports(Status::Completed)
        .turns()
        .settles();
    assert_snapshot!(story.woke(&[Topic::ReportRejected, Topic::ReportMissing]));
}

#[test]
fn a_stop_drops_the_report_and_the_queue() {
    let mut story = Story::running();
    story
        .reports(Status::Completed)
        .sends(Sending::Note, "Dropped.")
        .gets("stop", Body::Stop)
        .takes();
    story
        .reports(Status::Completed)
        .settles()
        .gets("stop when idle", Body::Stop)
        .sends(Sending::Note, "Kept.")
        .takes();
    assert!(story.prompt().contains("Kept.") && !story.prompt().contains("Dropped."));
    assert_snapshot!(story.woke(&[Topic::ReportRejected, Topic::Stopped, Topic::Stopped]));
}

#[test]
fn a_letter_counts_once_and_the_queue_has_limits() {
    let note = |length| Body::Send(Sending::Note, "x".repeat(length));
    let mut story = Story::running();
    assert_eq!(
        story
            .input("", letter("a", note(1)))
            .input("", letter("a", note(1)))
            .state()
            .queued,
        1
    );
    assert!((1..128).all(|_| story.gets("", note(1)).refusal().is_none()));
    assert_eq!(story.gets("", note(1)).refusal(), Some(Code::InboxFull));

    let mut story = Story::running();
    assert!((0..8).all(|_| story.gets("", note(1 << 20)).refusal().is_none()));
    story.gets("", note(1)).woke(&[Topic::InboxRejected]);
}

#[test]
fn silence_is_told_once_and_can_end() {
    let mut story = Story::running();
    story
        .wait(600_000)
        .input("no heartbeat", Input::Silent)
        .sends(Sending::Note, "Hello?")
        .wait(600_000);
    story
        .input("a heartbeat", Input::Heard)
        .input("none again", Input::Silent);
    story.gets("abandon", Body::Close(Disposition::Abandoned));
    story
        .wait(600_000)
        .sends(Sending::Note, "Late.")
        .input("exit 0", Input::Exited(0));
    let topics = [
        Topic::Unresponsive,
        Topic::Unresponsive,
        Topic::ChildExitUnconfirmed,
        Topic::ChildExit,
    ];
    assert_snapshot!(story.woke(&topics));
}

#[test]
fn only_the_agents_own_letter_ends_a_silence() {
    let mut story = Story::running();
    story
        .input("no heartbeat", Input::Silent)
        .sends(Sending::Note, "Hello?");
    assert_eq!(story.state().lifecycle_state, Lifecycle::Unresponsive);
    assert_eq!(
        story.settles().state().lifecycle_state,
        Lifecycle::Connected
    );
}

#[test]
fn a_report_may_be_as_long_as_the_limit() {
    for (length, is_refused) in [(LONGEST_TEXT, false), (LONGEST_TEXT + 1, true)] {
        let report = Report {
            summary: "a".repeat(length),
            ..report(Status::Completed)
        };
        let mut story = Story::running();
        story.gets("a report", Body::Report(report)).settles();
        assert_eq!(
            story.state().task_state != TaskState::ReadyForReview,
            is_refused
        );
    }
}

#[test]
fn a_launch_fails_with_no_task_sent() {
    let mut stories = [(); 3].map(|()| {
        Story::launching(&Start {
            window: Window::Tmux,
            ..start()
        })
    });
    let [stuck, exits, missing] = &mut stories;
    stuck
        .prints("a question", "Trust this folder?\x1b[6n")
        .wait(50_000)
        .input("a key", Input::Typed(1));
    stuck
        .gets("stop", Body::Stop)
        .wait(600_000)
        .gets("ready", Body::Ready(model("m")))
        .input("killed", Input::Killed);
    exits
        .prints("an error", "No such model")
        .input("exit 1", Input::Exited(1));
    missing.input("no program", Input::SpawnFailed("It is not there.".into()));
    assert!(
        stories
            .iter()
            .all(|story| story.machine.is_finished() && story.state().run_id == 0)
    );
    assert_snapshot!(
        stories
            .each_ref()
            .map(|story| story.woke(&[Topic::LaunchFailed]))
            .join("\n")
    );
}

#[test]
fn a_lead_owes_no_report_while_it_has_workers() {
    let waits = || Body::Activity(Activity::WaitingChildren);
    let mut story = Story::launching(&Start {
        role: Role::Lead,
        ..start()
    });
    assert!(
        story
            .gets("ready", Body::Ready(model("m")))
            .prompt()
            .contains("You are a lead.")
    );
    story
        .begins()
        .skip_so_far()
        .gets("it waits", waits())
        .gets("a child is forgotten", Body::Activity(Activity::Idle));
    story
        .turns()
        .reports(Status::Completed)
        .gets("it waits", waits())
        .input("no repository", Input::Changes(None));
    story.accepts().turns().settles();
    assert_snapshot!(story.woke(&[Topic::ReportCommitted, Topic::ReportMissing]));
}

#[test]
fn a_detached_agent_takes_no_orders_and_outlives_its_lead() {
    let mut story = Story::running();
    story
        .gets("detach", Body::Detach)
        .wait(600_000)
        .sends(Sending::Note, "Hello?")
        .input("its lead dies", Input::LeadDied);
    story
        .gets("a person's kill", Body::Kill)
        .input("killed", Input::Killed);
    assert_snapshot!(story.woke(&[Topic::Disconnected, Topic::ChildExit]));
}

#[test]
fn every_other_way_out() {
    let ends = [
        ("a crash", Input::Exited(137)),
        ("its host dies", Input::OwnerDied),
    ];
    let kills = [
        ("its window closes", Input::HungUp),
        ("its lead dies", Input::LeadDied),
    ];
    let told = ends.into_iter().chain(kills).map(|(what, input)| {
        let mut story = Story::running();
        story.input(what, input).input("killed", Input::Killed);
        assert!(story.machine.is_finished());
        story.woke(&[Topic::ChildExit]).to_owned()
    });
    assert_snapshot!(told.collect::<Vec<_>>().join("\n"));
}

proptest! {
    #[test]
    fn only_a_settled_clean_report_is_accepted_and_a_dead_host_ends_all(moves in prop::collection::vec(0..12, 0..60)) {
        let mut story = Story::running();
        for step in moves {
            let before = (story.state(), story.pushes().into_iter().rfind(|notice| notice.report.is_some()).cloned());
            match step {
                0 => story.takes(),
                1 => story.turns(),
                2 | 3 => story.settles(),
                4 | 5 => story.reports(Status::Completed),
                6 => story.gets("", Body::Report(Report { open_problems: vec!["No.".into()], ..report(Status::Completed) })),
                7 => story.sends(Sending::Revision, "Again."),
                8 => story.input("a key", Input::Typed(1)),
                9 => story.gets("stop", Body::Stop),
                10 => story.wait(20_000),
                _ => story.accepts(),
            };
            if story.state().task_state == TaskState::Accepted {
                let state = before.0;
                let notice = before.1.unwrap();
                prop_assert_eq!((state.activity, state.run_id), (Activity::Idle, notice.run_id), "{}", story.text);
                prop_assert!(notice.report.unwrap().report.open_problems.is_empty(), "{}", story.text);
                break;
            }
        }
        story.input("its host dies", Worker::owner_died());
        prop_assert_eq!(story.state().lifecycle_state, Lifecycle::Closed);
        prop_assert!(story.machine.is_finished() && story.machine.next_timer().is_none());
    }
}

#[test]
fn only_wording_may_differ_between_agreeing_decisions() {
    use machine::Action as _;

    let notify = |cursor, summary: &str| {
        let topic = Topic::Progress;
        let summary = summary.to_owned();
        Action::Notify(Notice {
            cursor,
            topic,
            wakes: false,
            revision: 1,
            run_id: 1,
            summary,
            report: None,
        })
    };
    let prompt = |number, text: &str| Action::Order(number, Order::Prompt(text.into()));
    let refuse =
        |id: u32, why: &str| Action::Reply(id.to_string(), Some(Code::InvalidState.because(why)));
    for action in [notify, prompt, refuse] {
        assert!(
            action(1, "a").agrees_with(&action(1, "b"))
                && !action(1, "a").agrees_with(&action(2, "a"))
        );
    }
    let state = Story::running()
        .actions
        .into_iter()
        .find(|action| matches!(action, Action::State(_)));
    assert!(!state.unwrap().steers());
    assert_eq!(
        [Action::Kill, prompt(1, ""), notify(1, "")]
            .map(|action| (action.steers(), action.concludes())),
        [(true, true), (true, false), (false, false)]
    );
}

#[test]
fn a_day_of_idling_adds_no_event_and_a_silence_adds_two() {
    let mut heartbeats = Heartbeats::default();
    let mut news = |seconds: std::ops::Range<u64>, is_beating: bool| -> Vec<_> {
        let check = |at| {
            Some((
                at,
                heartbeats.check(Millis::secs(at), is_beating && at % 5 == 0)?,
            ))
        };
        seconds.filter_map(check).collect()
    };
    assert_eq!(news(0..86_401, true), []);
    assert_eq!(news(86_401..90_000, false), [(86_430, Input::Silent)]);
    assert_eq!(news(90_000..90_001, true), [(90_000, Input::Heard)]);
    // The host itself was stopped.
    assert_eq!(news(99_000..99_010, false), []);

    let mut story = Story::in_review();
    let before = story.actions.len();
    assert_eq!(story.wait(86_400_000).actions.len(), before);
}

#[test]
fn an_approval_wakes_the_controller_and_its_answer_pauses_nothing() {
    let mut story = Story::running();
    story.gets(
        "an approval",
        Body::Approval(Some(r#"bash {"command":"rm -r ."}"#.into())),
    );
    assert_eq!(story.state().in_words(), "waiting for a person's approval");
    story
        .input("a key", Input::Typed(1))
        .gets("it is answered", Body::Approval(None));
    assert_eq!(story.state().in_words(), "working");
    story.reports(Status::Completed).settles();
    assert_eq!(
        story.state().in_words(),
        "done, and waiting for your review"
    );
    assert_snapshot!(story.woke(&[Topic::ApprovalNeeded, Topic::ReportCommitted]));
}

#[test]
fn an_isolated_worker_is_only_accepted_once_its_changes_are_applied() {
    let first = Snapshot {
        id: SnapshotId("id".into()),
        occasion: Occasion::Paste,
        begun_at: Millis(0),
        refs: None,
        repositories: Vec::new(),
    };
    let files = Some(Files {
        target: "/project".into(),
        copy: Some("/copy".into()),
        first,
    });
    let mut story = Story::launching(&Start {
        files,
        task: "Fix /project/a.rs.".into(),
        ..start()
    });
    story.gets("ready", Body::Ready(model("m")));
    assert!(matches!(story.order().1, Order::Prompt(text) if text.contains("Fix /copy/a.rs.")));

    let report = Report {
        summary: "See /copy/a.rs.".into(),
        ..report(Status::Completed)
    };
    story
        .begins()
        .gets("a report", Body::Report(report))
        .settles()
        .skip_so_far();
    story.accepts().input(
        "a conflict",
        Input::Applied(Some(Code::Conflict.because("a.rs"))),
    );
    assert_eq!(
        (story.state().task_state, story.refusal()),
        (TaskState::ReadyForReview, Some(Code::Conflict))
    );
    story
        .accepts()
        .input("applied", Input::Applied(None))
        .input("exit 0", Input::Exited(0));
    assert!(format!("{:?}", story.actions).contains("See /project/a.rs."));
    assert_snapshot!(story.woke(&[Topic::ReportCommitted]));
}
