//! Tells a machine what happens, and writes down what it decides.

use std::fmt::Write;

use machine::chat::ChatLine;
use machine::files::{Occasion, Snapshot, SnapshotId};
use machine::task::{Action, Attached, Ending, Input, Released, Start, Task};
use machine::{
    Keyframe, Machine, Millis, Outcome, Phase, PhaseSource, Pid, Policy, Prompt, Stimulus, Terminal,
};
use serde_json::{Value, json};

use crate::screens::{draft, frame, ready};

pub(crate) struct Story<M: Machine> {
    pub(crate) machine: M,
    pub(crate) actions: Vec<M::Action>,
    pub(crate) text: String,
    /// The reply to a request to catch up, while the host gives it at once.
    pub(crate) prompt_host: Option<M::Input>,
    pub(crate) now: Millis,
}

impl<M: Machine> Story<M> {
    pub(crate) fn new(start: &M::Start, caught_up: M::Input) -> Self {
        Self {
            machine: M::new(start),
            actions: Vec::new(),
            text: String::new(),
            prompt_host: Some(caught_up),
            now: Millis(0),
        }
    }

    fn step(&mut self, stimulus: Stimulus<'_, M::Input>) {
        let mut catch_up = false;
        for decision in self.machine.step(self.now, stimulus) {
            let action = decision.value.action;
            let rule = decision.value.rule;
            catch_up |= rule == "key.needs_current_screen";
            if rule != "key.needs_current_screen" || self.prompt_host.is_none() {
                writeln!(self.text, "{:>8}    {action}  [{rule}]", decision.at.0).unwrap();
            }
            self.actions.push(action);
        }
        if let Some(caught_up) = self.prompt_host.clone()
            && catch_up
        {
            self.step(Stimulus::Input(&caught_up));
        }
    }

    fn tell(&mut self, what: &str, stimulus: Stimulus<'_, M::Input>) -> &mut Self {
        writeln!(self.text, "{:>8}  > {what}", self.now.0).unwrap();
        self.step(stimulus);
        self
    }

    pub(crate) fn input(&mut self, what: &str, input: M::Input) -> &mut Self {
        self.tell(what, Stimulus::Input(&input))
    }

    pub(crate) fn prints(&mut self, what: &str, output: &str) -> &mut Self {
        self.tell(what, Stimulus::Output(output))
    }

    /// Draws a screen, and gives the machine 600 ms to look at it.
    pub(crate) fn shows(&mut self, what: &str, screen: &str) -> &mut Self {
        self.prints(what, &frame(screen)).wait(600)
    }

    pub(crate) fn wait(&mut self, millis: u64) -> &mut Self {
        let end = self.now + Millis(millis);
        while let Some(due) = self.machine.next_timer().filter(|&due| due <= end) {
            self.now = due;
            self.step(Stimulus::Tick);
        }
        self.now = end;
        self
    }

    /// Leaves what has happened so far out of the text.
    pub(crate) fn skip_so_far(&mut self) -> &mut Self {
        self.text.clear();
        self
    }
}

pub(crate) fn start(policy: Policy) -> Start {
    Start {
        id: "task-1".parse().unwrap(),
        prompt: Prompt::new("Fix the bug.").unwrap(),
        target: "/project".into(),
        folder: String::new(),
        check: None,
        copy: None,
        setup: None,
        read_only: false,
        writable: None,
        follow_up: None,
        captured: false,
        session: None,
        by_person: false,
        freebuff_version: None,
        policy,
    }
}

pub(crate) fn keyframe(screen: &str) -> Keyframe {
    let mut terminal = Terminal::default();
    terminal.feed(&frame(screen));
    terminal.keyframe()
}

pub(crate) fn attached(keyframe: Option<Keyframe>) -> Input {
    Input::Attached(Attached {
        instance: "instance-1".parse().unwrap(),
        pid: Pid(10),
        keyframe,
        rival: Some(Pid(99)),
        saved_model: None,
    })
}

pub(crate) fn snapshot(occasion: Occasion) -> Input {
    let id = SnapshotId("id".to_owned());
    Input::Snapshot(Box::new(Snapshot {
        id,
        occasion,
        begun_at: Millis(0),
        refs: None,
        repositories: Vec::new(),
    }))
}

pub(crate) fn line(pid: u32, level: &str, msg: &str, data: Value) -> Input {
    let raw = json!({"level": level, "pid": pid, "msg": msg, "data": data}).to_string();
    Input::Chat(
        "chat-1".parse().unwrap(),
        Box::new(ChatLine::reduce(raw.as_bytes(), &mut Default::default()).unwrap()),
    )
}

pub(crate) const SENDING: &str = "[send-message] Sending message with sdk run config";

impl Story<Task> {
    pub(crate) fn queued(start: &Start) -> Self {
        Self::new(start, Input::CaughtUp)
    }

    pub(crate) fn opening(start: &Start) -> Self {
        let mut story = Self::queued(start);
        story
            .input("the Lock", Input::Claimed)
            .input("a new Instance", attached(None))
            .skip_so_far();
        story
    }

    pub(crate) fn opening_with_model(saved: &str) -> Self {
        let Input::Attached(instance) = attached(None) else {
            unreachable!()
        };
        let instance = Attached {
            saved_model: Some(saved.to_owned()),
            ..instance
        };
        let mut story = Self::queued(&start(Policy::default()));
        story
            .input("the Lock", Input::Claimed)
            .input("a new Instance", Input::Attached(instance))
            .skip_so_far();
        story
    }

    pub(crate) fn entered(start: &Start) -> Self {
        let mut story = Self::opening(start);
        story
            .shows("ready", &ready())
            .shows("the echo", &draft("Task: Fix the bug."))
            .skip_so_far();
        story
    }

    pub(crate) fn working(start: &Start) -> Self {
        let mut story = Self::entered(start);
        story
            .logs(SENDING, json!({}))
            .shows("working", &crate::screens::working())
            .skip_so_far();
        story
    }

    pub(crate) fn logs(&mut self, msg: &str, data: Value) -> &mut Self {
        self.input(&format!("log: {msg}"), line(11, "INFO", msg, data))
    }

    pub(crate) fn says(&mut self, text: &str, ends_turn: bool) -> &mut Self {
        self.logs(
            "End agent main",
            json!({"agentId": "main-agent", "model": "m", "fullResponse": text, "shouldEndTurn": ends_turn}),
        )
    }

    pub(crate) fn calls(&mut self, text: &str, tool: &str) -> &mut Self {
        let calls = [json!({"toolName": tool})];
        self.logs(
            "End agent main",
            json!({"agentId": "main-agent", "fullResponse": text, "shouldEndTurn": false, "toolCalls": calls}),
        )
    }

    /// The server answers a model call with this status, code and message.
    pub(crate) fn is_told(&mut self, status: u16, code: &str, message: &str) -> &mut Self {
        let body = json!({"error": code, "message": message}).to_string();
        let error =
            json!({"message": "Request failed", "statusCode": status, "responseBody": body});
        self.input(
            &format!("log: {status} {code}"),
            line(
                11,
                "ERROR",
                "Agent execution failed",
                json!({"error": error}),
            ),
        )
    }

    pub(crate) fn finishes(&mut self, output_type: &str) -> &mut Self {
        self.logs("Main prompt finished", json!({"outputType": output_type}))
    }

    pub(crate) fn errs(&mut self, error: Value) -> &mut Self {
        self.input(
            &format!("log: {error}"),
            line(
                11,
                "ERROR",
                "Agent execution failed",
                json!({"error": error}),
            ),
        )
    }

    /// Replies to the release, and adds the ending to the text.
    pub(crate) fn ending(&mut self) -> Ending {
        if !self.machine.is_finished() {
            assert!(
                self.machine.outcome().is_some(),
                "the Task is still going:\n{}",
                self.text
            );
            self.step(Stimulus::Input(&Input::Released(Released::default())));
        }
        assert!(self.machine.is_finished() && self.machine.next_timer().is_none());
        let Some(Action::Ended(ending)) = self.actions.last() else {
            panic!("no ending:\n{}", self.text)
        };
        match &ending.outcome {
            Outcome::Done { answer } => writeln!(self.text, "answer: {answer:?}").unwrap(),
            Outcome::Failed { message, .. } => writeln!(self.text, "message: {message}").unwrap(),
            Outcome::Dropped(_) | Outcome::Abandoned => {}
        }
        ending
            .partial_answer
            .iter()
            .for_each(|text| writeln!(self.text, "partial answer: {text:?}").unwrap());
        (**ending).clone()
    }

    /// The whole story, which must have come to `outcome`.
    #[track_caller]
    pub(crate) fn ends(&mut self, outcome: &str) -> &str {
        assert_eq!(
            self.ending().outcome.to_string(),
            outcome,
            "\n{}",
            self.text
        );
        &self.text
    }
}

pub(crate) fn plain() -> Start {
    start(Policy::default())
}

pub(crate) fn keys(story: &Story<Task>) -> Vec<String> {
    let key = |action: &Action| {
        if let Action::Send(key) = action {
            Some(key.to_string())
        } else {
            None
        }
    };
    story.actions.iter().filter_map(key).collect()
}

pub(crate) fn source_of(phase: Phase, story: &Story<Task>) -> Option<PhaseSource> {
    story.actions.iter().find_map(|action| match action {
        Action::Phase(entered, source) if *entered == phase => Some(*source),
        _ => None,
    })
}
