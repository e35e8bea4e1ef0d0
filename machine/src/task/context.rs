//! What the chart's states share: the screen, the turn, the timers and the outbox.

use super::turn::Turn;
use super::{Action, Attached, Ending, Input, Release, Start, TaskId};
use crate::chat::{ChatLine, Meaning};
use crate::screen::Screen;
use crate::time::Timers;
use crate::watcher::{CLOSELY, NOW_AND_THEN, Watcher};
use crate::{
    ChatId, Key, Millis, NoAnswer, Outbox, Outcome, Paste, Phase, PhaseSource, Pid, Policy, Verdict,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// No screen took the paste.
    Ready,
    /// The draft may have outlasted our Enter.
    Stranded,
    /// Nothing showed that freebuff took the prompt.
    Ack,
    /// The usage row has stayed away.
    Lapse,
    /// The turn has run too long.
    Deadline,
    /// Nothing has moved.
    Freeze,
    /// An error has had its time to show.
    Explain,
    /// The last key of a cancel has had its time.
    Rung,
    /// A cancel has had its time.
    Ladder,
}

/// An input, once the context has made sense of it.
#[derive(Debug)]
pub(super) enum Signal<'a> {
    Input(&'a Input),
    Timer(Timer),
    /// The screen was read.
    Screen(Screen),
    Line(Meaning, &'a ChatLine),
    /// Something changed that the freeze watchdog goes by.
    Progress,
    /// The launcher printed a new update notice.
    UpdateShown,
    /// Another process in the Instance's tree has started logging.
    NewProcess,
}

#[derive(Debug)]
pub(super) struct Context {
    pub(super) id: TaskId,
    pub(super) policy: Policy,
    pub(super) paste: Paste,
    pub(super) now: Millis,
    pub(super) outbox: Outbox<Action>,
    pub(super) timers: Timers<Timer>,
    pub(super) watcher: Watcher,
    pub(super) turn: Turn,
    pub(super) phase: Phase,
    pub(super) rival: Option<Pid>,
    pub(super) command_running: bool,
    pub(super) progress_at: Millis,
    pub(super) chat: Option<ChatId>,
    follows_up: bool,
    pub(super) captured: bool,
}

impl Context {
    pub(super) fn new(start: &Start) -> Self {
        let question = start.follow_up.as_ref().and_then(|earlier| earlier.question.as_deref());
        Self {
            id: start.id.clone(),
            policy: start.policy.clone(),
            paste: start.prompt.paste(start.policy.run_in, question),
            now: Millis(0),
            outbox: Outbox::new(),
            timers: Timers::new(),
            watcher: Watcher::new(start.policy.signatures.clone()),
            turn: Turn::default(),
            phase: Phase::Queued,
            rival: None,
            command_running: false,
            progress_at: Millis(0),
            chat: None,
            follows_up: start.follow_up.is_some(),
            captured: start.captured,
        }
    }

    pub(super) fn decide(&mut self, action: Action, rule: &'static str, evidence: &str) {
        self.outbox.push(self.now, action, rule, evidence);
    }

    /// A decision whose evidence is the screen.
    pub(super) fn decide_on_screen(&mut self, action: Action, rule: &'static str) {
        self.outbox.push(self.now, action, rule, &self.watcher.reading.evidence);
    }

    pub(super) fn warn(&mut self, warning: &str, rule: &'static str) {
        self.decide(Action::Warn(warning.to_owned()), rule, "");
    }

    pub(super) fn start(&mut self, timer: Timer, after: Millis) {
        self.timers.set(timer, self.now + after);
    }

    pub(super) fn enter(&mut self, phase: Phase, source: PhaseSource, rule: &'static str, evidence: &str) {
        if std::mem::replace(&mut self.phase, phase) != phase {
            self.decide(Action::Phase(phase, source), rule, evidence);
        }
    }

    pub(super) fn attach(&mut self, attached: &Attached) {
        self.rival = attached.rival;
        self.watcher.pace = Some(CLOSELY);
        self.watcher.restart(self.now, attached.keyframe.as_ref());
        self.start(Timer::Ready, self.policy.timings.ready_ms);
    }

    /// A person's turn has had its Ack already, and has no watchdog.
    pub(super) fn observe(&mut self, attached: &Attached) {
        self.watcher.pace = Some(NOW_AND_THEN);
        self.watcher.restart(self.now, attached.keyframe.as_ref());
        self.enter(Phase::Working, PhaseSource::ChatLog, "capture.turn", "");
    }

    pub(super) fn detach(&mut self) {
        self.decide_on_screen(Action::Replace, "open.replace_lapsed");
        self.watcher.rest();
        self.timers.stop_all();
    }

    /// Sends `key` if the screen that calls for it is current. Otherwise it asks the host to catch
    /// up, after which the screen is signalled again.
    pub(super) fn press(&mut self, key: Key, rule: &'static str) -> bool {
        let current = self.watcher.is_current();
        if current {
            self.dump();
            self.decide_on_screen(Action::Send(key), rule);
        } else {
            self.catch_up();
        }
        current
    }

    pub(super) fn catch_up(&mut self) {
        if self.watcher.start_catching_up() {
            self.decide(Action::CatchUp, "key.needs_current_screen", "");
        }
    }

    pub(super) fn dump(&mut self) {
        if let Some((key, screen)) = self.watcher.dump() {
            self.decide(
                Action::Dump(key, screen),
                "screen.strange",
                &self.watcher.reading.missing.join(", "),
            );
        }
    }

    pub(super) fn is_our_prompt(&self, line: &ChatLine) -> bool {
        line.prompt.as_ref().is_some_and(|prompt| prompt.trim_end().ends_with(self.paste.as_str().trim_end()))
    }

    /// Whether a follow-up's send line shows that the earlier chat was not loaded.
    pub(super) fn forgot(&self, line: &ChatLine) -> bool {
        self.follows_up && line.previous_message_count == Some(0)
    }

    pub(super) fn start_watchdog(&mut self) {
        self.timers.stop(Timer::Stranded);
        self.timers.stop(Timer::Ack);
        self.watcher.pace = Some(NOW_AND_THEN);
        self.start(Timer::Deadline, self.policy.watchdog.deadline_ms);
        self.restart_freeze();
    }

    pub(super) fn restart_freeze(&mut self) {
        self.progress_at = self.now;
        if self.command_running || self.watcher.reading.screen == Screen::Waiting {
            self.timers.stop(Timer::Freeze);
        } else {
            self.start(Timer::Freeze, self.policy.watchdog.freeze_ms);
        }
    }

    /// Adds a line to the turn.
    pub(super) fn record(&mut self, meaning: Meaning, line: &ChatLine) {
        match meaning {
            Meaning::StepEnded { main } => {
                let step = self.turn.step(line, main);
                self.decide(Action::Step(step), "turn.step", &line.msg);
            }
            Meaning::Retrying => self.turn.retry(),
            Meaning::Error | Meaning::TurnEnded { .. } => {
                self.turn.error(line, &self.policy.signatures.causes)
            }
            Meaning::Sending | Meaning::StepStarted | Meaning::Nothing => {}
        }
    }

    /// The answer, unless it is blank or its step may have been in a line too long to read.
    pub(super) fn answer(&self) -> Option<String> {
        let whole = !self.turn.incomplete || self.turn.checking;
        Some(self.turn.answer().to_owned()).filter(|answer| whole && !answer.is_empty())
    }

    /// Whether the turn's error is that freebuff was told to exit.
    pub(super) fn is_exiting(&self) -> bool {
        let causes = &self.policy.signatures.causes;
        self.turn.last_error.as_ref().is_some_and(|error| causes.process_exit.matches(&error.message))
    }

    /// The last error on screen, unless it only repeats the prompt or the model's own words.
    pub(super) fn error_shown(&self) -> Option<String> {
        let shown = self.policy.signatures.last_error(&self.watcher.reading.text)?;
        let squeeze = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        let words = squeeze(&shown);
        let quoted =
            [self.paste.as_str(), self.turn.partial()].iter().any(|text| squeeze(text).ends_with(&words));
        (!quoted).then_some(shown)
    }

    /// Stops the watchdog, because the turn is over or is being stopped.
    pub(super) fn settle(&mut self, source: PhaseSource, rule: &'static str, evidence: &str) {
        self.enter(Phase::Settling, source, rule, evidence);
        self.timers.stop_all();
    }

    /// Reads the screen for the record, and stops watching it.
    pub(super) fn last_look(&mut self) {
        self.watcher.look();
        self.watcher.rest();
        self.timers.stop_all();
    }

    pub(super) fn release(&mut self, outcome: Outcome, rule: &'static str, evidence: &str) -> Box<Ending> {
        self.last_look();
        let release = match outcome {
            Outcome::Done { .. } => Release::Keep,
            _ if self.captured => Release::Keep,
            _ => Release::Kill,
        };
        // A crash leaves its own text on the screen, which says nothing about freebuff's wording.
        if !matches!(outcome.verdict(), Some(Verdict::Crashed(_) | Verdict::Cancelled)) {
            self.dump();
        }
        self.decide(Action::Release(release), rule, evidence);
        self.ending(outcome)
    }

    pub(super) fn ending(&self, outcome: Outcome) -> Box<Ending> {
        let non_empty = |text: String| Some(text).filter(|text| !text.is_empty());
        let (verdict, screen) = (outcome.verdict(), &self.watcher.reading.text);
        let answered = matches!(outcome, Outcome::Done { .. });
        let asked = verdict == Some(Verdict::NoAnswer(NoAnswer::AskedQuestion));
        Box::new(Ending {
            outcome,
            partial_answer: non_empty(self.turn.partial().to_owned()).filter(|_| !answered),
            question: asked.then(|| self.policy.signatures.notice(screen).join("\n")),
            chat: self.chat.clone(),
            model: self.turn.model.clone(),
            screen: screen.clone(),
            error_shown: self.error_shown().filter(|_| !answered),
            printed: matches!(verdict, Some(Verdict::Crashed(_)))
                .then(|| self.watcher.terminal.printed())
                .and_then(non_empty),
        })
    }

    pub(super) fn end(&mut self, ending: Box<Ending>, rule: &'static str) {
        match ending.outcome {
            Outcome::Done { .. } => self.enter(Phase::Done, PhaseSource::Verdict, rule, ""),
            Outcome::Failed { .. } | Outcome::Dropped(_) => {
                self.enter(Phase::Failed, PhaseSource::Verdict, rule, "")
            }
            // It keeps the last Phase that was reported.
            Outcome::Abandoned => {}
        }
        self.decide(Action::Ended(ending), rule, "");
    }
}
