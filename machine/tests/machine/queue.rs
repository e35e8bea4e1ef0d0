//! A wait for the Lock, by a waiter alone and inside a Task.

use std::fmt::Write;

use insta::assert_snapshot;
use machine::queue::{Action, ActiveTask, Claimant, Holder, Input, Lookout, Sight, Waiter};
use machine::task::{self, Task};
use machine::{Code, Machine, Millis, Outcome, Pid, Timings};
use serde_json::json;

use crate::story::{Story, plain};

const BETWEEN_LOOKS: Millis = Millis(500);

/// A host that looks twice a second, and whose every try at the Lock fails. Its text has only the
/// looks that were news.
struct Host {
    waiter: Waiter,
    lookout: Lookout,
    now: Millis,
    text: String,
}

impl Host {
    fn of(claimant: Claimant) -> Self {
        Self {
            waiter: Waiter::new(claimant, Timings::default().claim_ms),
            lookout: Lookout::default(),
            now: Millis(0),
            text: String::new(),
        }
    }

    /// It sees the same for so many seconds, while the Lock's holder touches the heartbeat.
    fn sees(&mut self, seconds: u64, sight: &Sight) -> &mut Self {
        self.looks(seconds, sight, Some)
    }

    fn sees_no_heartbeat(&mut self, seconds: u64, sight: &Sight) -> &mut Self {
        self.looks(seconds, sight, |_| None)
    }

    fn is_stopped(&mut self, seconds: u64) -> &mut Self {
        self.write(&format!("(it is stopped for {seconds} s)"));
        self.now = self.now + Millis::secs(seconds);
        self
    }

    fn looks(
        &mut self,
        seconds: u64,
        sight: &Sight,
        heartbeat: fn(Millis) -> Option<Millis>,
    ) -> &mut Self {
        let end = self.now + Millis::secs(seconds);
        while self.now < end {
            let news = self
                .lookout
                .saw(self.now, sight.clone(), heartbeat(self.now));
            self.tell(news);
            if self.waiter.is_claiming() {
                let news = self.lookout.missed();
                self.tell(news);
            }
            if !self.lookout.is_look_wanted() {
                self.now = self.now + BETWEEN_LOOKS;
            }
        }
        self
    }

    fn tell(&mut self, news: Option<Input>) {
        if let Some(news) = &news {
            self.write(&format!("> {news}"));
        }
        for decision in self.waiter.step(self.lookout.running_time(), news.as_ref()) {
            let decision = decision.value;
            self.write(&format!(
                "  {}  [{}] {}",
                decision.action, decision.rule, decision.evidence
            ));
            match decision.action {
                Action::Look => self.lookout.forget(),
                Action::GiveUp(refusal) => self.write(&format!("{}: {refusal}", refusal.code)),
                Action::Claim | Action::Wait => {}
            }
        }
    }

    fn write(&mut self, line: &str) {
        writeln!(self.text, "{:>8}  {}", self.now.0, line.trim_end()).unwrap();
    }
}

fn holder(kind: Option<&str>) -> Holder {
    Holder {
        pid: Pid(7),
        kind: kind.map(str::to_owned),
        is_watching: false,
        is_own_process: false,
    }
}

fn free() -> Sight {
    Sight::default()
}

fn running(task: &str) -> Sight {
    Sight {
        active: Some(ActiveTask {
            id: task.parse().unwrap(),
            pid: Pid(7),
            is_stopped: false,
        }),
        holder: Some(holder(Some("cli"))),
        is_leased: true,
        ..free()
    }
}

fn stopped(task: &str) -> Sight {
    let mut sight = running(task);
    sight.active.as_mut().unwrap().is_stopped = true;
    sight
}

fn another_program() -> Sight {
    Sight {
        holder: Some(holder(None)),
        ..free()
    }
}

/// The same sight with these Tasks waiting ahead.
fn behind(ahead: &[&str], sight: Sight) -> Sight {
    Sight {
        ahead: ahead.len(),
        first: ahead.first().map(|first| first.parse().unwrap()),
        ..sight
    }
}

#[test]
fn a_waiter_with_nothing_in_its_way_claims_with_no_input() {
    assert_eq!(
        Lookout::default().saw(Millis(0), free(), Some(Millis(5))),
        None
    );
    let story = Story::queued(&plain());
    assert!(story.machine.is_claiming());
    assert_eq!(story.machine.next_timer(), None);
}

#[test]
fn a_task_waits_its_turn_for_as_long_as_the_others_take() {
    let mut host = Host::of(Claimant::Task);
    host.sees(3600, &behind(&["b", "c"], running("a")))
        .sees(1, &behind(&["b", "c"], free()))
        .sees(3600, &behind(&["c"], running("b")))
        .sees(3600, &running("c"));
    assert!(!host.waiter.is_claiming());
    assert_snapshot!(host.sees(1, &free()).text);
}

#[test]
fn each_task_ahead_has_its_grace_before_it_is_passed_over() {
    let mut host = Host::of(Claimant::Task);
    host.sees(5, &behind(&["a", "b"], free()))
        .sees(2, &behind(&["b"], free()))
        .sees(10, &behind(&["b"], running("c")));
    assert!(!host.waiter.is_claiming());
    assert_snapshot!(host.sees(7, &behind(&["b", "d"], free())).text);
}

#[test]
fn a_stopped_task_ahead_gets_no_grace() {
    let with_stopped = |stopped_ahead| Sight {
        stopped_ahead,
        ..behind(&["a", "b"], free())
    };
    let mut host = Host::of(Claimant::Task);
    assert_snapshot!(
        host.sees(4, &with_stopped(1))
            .sees(1, &with_stopped(2))
            .text
    );
}

#[test]
fn a_task_gives_up_on_what_does_not_get_on() {
    let mut capture = running("a");
    capture.holder = Some(Holder {
        is_watching: true,
        ..holder(Some("capture"))
    });
    let with_no_lease = Sight {
        holder: None,
        is_leased: false,
        ..running("a")
    };
    let stories = [
        stopped("a"),
        capture,
        another_program(),
        with_no_lease,
        free(),
    ]
    .map(|sight| Host::of(Claimant::Task).sees(60, &sight).text.clone());
    assert_snapshot!(stories.join("\n"));
}

#[test]
fn a_holder_is_silent_after_5_s_with_no_sign_of_life() {
    let mut host = Host::of(Claimant::Task);
    host.sees_no_heartbeat(4, &running("a"))
        .sees_no_heartbeat(30, &running("b"))
        .sees(60, &running("b"))
        .sees_no_heartbeat(2, &behind(&["c"], running("b")))
        .sees_no_heartbeat(60, &running("b"));
    assert_snapshot!(host.text);
}

#[test]
fn the_patience_runs_on_between_obstacles_until_the_queue_moves() {
    let mut host = Host::of(Claimant::Task);
    host.sees(29, &stopped("a"))
        .sees(1, &running("a"))
        .sees(10, &stopped("a"))
        .sees(10, &free())
        .sees(20, &another_program());
    assert_snapshot!(host.text);
}

#[test]
fn relief_at_the_last_look_is_in_time() {
    let stories = [running("a"), behind(&["b"], free())].map(|relief| {
        let mut host = Host::of(Claimant::Task);
        host.sees(30, &stopped("a")).sees(2, &relief).text.clone()
    });
    assert_snapshot!(stories.join("\n"));
}

#[test]
fn a_caller_with_no_task_gives_way_and_all_of_its_wait_counts() {
    let mut behind_tasks = Host::of(Claimant::Other);
    behind_tasks
        .sees(20, &behind(&["b"], running("a")))
        .sees(1, &behind(&["b"], free()))
        .sees(20, &running("b"));
    let mut between_tasks = Host::of(Claimant::Other);
    between_tasks
        .sees(29, &behind(&["b"], running("a")))
        .sees(2, &behind(&["b"], free()));
    assert_snapshot!([behind_tasks.text, between_tasks.text].join("\n"));
}

#[test]
fn time_for_which_the_waiter_was_stopped_counts_for_nothing() {
    let mut host = Host::of(Claimant::Other);
    host.sees_no_heartbeat(2, &running("a"))
        .is_stopped(600)
        .sees_no_heartbeat(40, &running("a"));
    assert_snapshot!(host.text);
}

#[test]
fn a_place_is_told_in_the_same_words_in_json() {
    let own_process = Sight {
        holder: Some(Holder {
            is_own_process: true,
            ..holder(Some("cli"))
        }),
        ..free()
    };
    let sights = [
        free(),
        own_process.clone(),
        behind(&["b"], own_process),
        another_program(),
        behind(&["b", "c"], free()),
        behind(&["b", "c"], running("a")),
    ];
    assert_eq!(
        json!(sights.map(|sight| sight.place())),
        json!([
            null,
            null,
            {"position": 1, "waitingFor": "pid 7 (cli), which is using freebuff"},
            {"position": 0, "waitingFor": "pid 7 (another program), which is using freebuff"},
            {"position": 2, "waitingFor": "Task b"},
            {"position": 3, "waitingFor": "Task a"},
        ])
    );
}

impl Story<Task> {
    fn sees(&mut self, sight: Sight) -> &mut Self {
        self.input(&sight.to_string(), task::Input::Queue(Input::Saw(sight)))
    }
}

#[test]
fn a_task_has_its_waiters_decisions_and_no_timer_of_it_after_the_claim() {
    let mut story = Story::queued(&plain());
    story.sees(stopped("a")).wait(10_000);
    assert!(!story.machine.is_claiming());
    story
        .sees(behind(&["b"], free()))
        .wait(3000)
        .input("a miss", task::Input::Queue(Input::Missed));
    assert!(story.machine.is_claiming());
    story.input("the Lock", task::Input::Claimed);
    assert_eq!(story.machine.next_timer(), None);
    assert_snapshot!(story.text);
}

#[test]
fn a_task_is_dropped_when_its_waiter_gives_up_and_a_pause_puts_that_off() {
    let mut story = Story::queued(&plain());
    story
        .sees(stopped("a"))
        .wait(10_000)
        .input("a pause of 100 s", task::Input::Paused(Millis::secs(100)))
        .wait(120_000)
        .sees(stopped("a"));
    assert_snapshot!(story.ends("dropped (lock_busy)"));
}

#[test]
fn replay_knows_which_actions_matter_and_ignores_a_refusals_wording() {
    use machine::Action as _;

    let gives_up = |message| task::Action::Queue(Action::GiveUp(Code::LockBusy.because(message)));
    assert!(gives_up("One.").agrees_with(&gives_up("Two.")));
    let [claim, wait, look] = [Action::Claim, Action::Wait, Action::Look].map(task::Action::Queue);
    assert!(!claim.agrees_with(&wait));
    assert!(claim.steers() && look.steers() && !wait.steers());

    let dropped = |code: Code, message| Outcome::Dropped(code.because(message));
    assert!(dropped(Code::LockBusy, "One.").agrees_with(&dropped(Code::LockBusy, "Two.")));
    assert!(!dropped(Code::LockBusy, "One.").agrees_with(&dropped(Code::Halted, "One.")));
}
