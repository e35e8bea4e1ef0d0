//! What the chart's states share: the screen, the turn, the timers and the outbox.

use std::path::PathBuf;
use std::sync::Arc;

use super::events::{Action, Attached, Input, Start};
use super::failure::Failure;
use super::turn::Turn;
use crate::chat::{Cause, ChatLine, Drift, Meaning, Output, Reader};
use crate::evidence::{CheckPlan, Interruption};
use crate::queue::{self, Claimant, Waiter};
use crate::screen::{Offer, Screen};
use crate::time::Timers;
use crate::watcher::{CLOSELY, NOW_AND_THEN, Watcher};
use crate::wording::halt_message;
use crate::{ChatId, Key, Millis, Outbox, Paste, Phase, PhaseSource, Pid, Policy, Refusal, text};

/// How long a screen must be idle to end a turn that has no last line: with an error or a notice
/// that explains it, and without.
const IDLE_EXPLAINED: Millis = Millis::secs(5);
const IDLE: Millis = Millis::secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// One of the waiter's timers is due.
    Queue,
    /// No screen took the paste.
    Ready,
    /// The screen that starts an hour has stayed shut.
    Gate,
    /// The draft may have outlasted our Enter.
    Stranded,
    /// Nothing showed that freebuff took the prompt.
    Ack,
    /// The screen has shown no work, and no step has arrived.
    Idle,
    /// The turn has run too long.
    Deadline,
    /// Nothing has moved.
    Freeze,
    /// freebuff has had its time to save a question.
    Save,
    /// An error has had its time to show.
    Explain,
    /// The last key of a cancel has had its time.
    Rung,
    /// A cancel has had its time.
    Ladder,
    /// The check has had its time.
    Check,
}

/// How far the snapshot before the paste has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protection {
    Needed,
    Asked,
    /// It is taken, or the policy wants none.
    Settled,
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
    pub(super) policy: Policy,
    pub(super) paste: Paste,
    pub(super) now: Millis,
    pub(super) outbox: Outbox<Action>,
    pub(super) timers: Timers<Timer>,
    pub(super) waiter: Waiter,
    pub(super) watcher: Watcher,
    pub(super) reader: Reader,
    pub(super) turn: Turn,
    /// The words of a refusal, once the product is halted for it.
    pub(super) refusal: Option<String>,
    /// The question as the screen last showed it.
    question_shown: String,
    /// What the composer held before the paste.
    pub(super) placeholder: Option<String>,
    /// The model that the user last chose in freebuff.
    pub(super) saved_model: Option<String>,
    pub(super) phase: Phase,
    /// Another freebuff that had an hour running when the Instance was attached.
    pub(super) rival: Option<Pid>,
    pub(super) command_running: bool,
    /// The cost box on the screen has had its Enter. The chat log may move on before the box is
    /// painted over.
    pub(super) cost_answered: bool,
    /// The last change that the freeze watchdog goes by.
    pub(super) progress_at: Millis,
    /// The last sign of work that the idle timer goes by.
    pub(super) worked_at: Millis,
    pub(super) chat: Option<ChatId>,
    follows_up: bool,
    /// Whether a person typed the turn, so that it is only watched.
    pub(super) captured: bool,
    pub(super) protection: Protection,
    pub(super) target: PathBuf,
    /// The copy of the Target that an isolated Task works in.
    copy: Option<PathBuf>,
    pub(super) check: Option<CheckPlan>,
    /// Why the check is not to run to its end.
    pub(super) check_interruption: Option<Interruption>,
}

impl Context {
    pub(super) fn new(start: &Start) -> Self {
        let paste = start.paste();
        Self {
            policy: start.policy.clone(),
            reader: Reader::new(
                start.policy.signatures.clone(),
                (!start.captured).then(|| paste.as_str()),
            ),
            paste,
            now: Millis(0),
            outbox: Outbox::new(),
            timers: Timers::new(),
            waiter: Waiter::new(Claimant::Task, start.policy.timings.claim_ms),
            watcher: Watcher::new(&start.policy),
            turn: Turn::default(),
            refusal: None,
            cost_answered: false,
            question_shown: String::new(),
            placeholder: None,
            saved_model: None,
            phase: Phase::Queued,
            rival: None,
            command_running: false,
            progress_at: Millis(0),
            worked_at: Millis(0),
            chat: None,
            follows_up: start.follow_up.is_some(),
            captured: start.captured,
            target: start.target.clone(),
            copy: start.copy.clone(),
            check: start.check.clone(),
            check_interruption: None,
            protection: if start.policy.snapshots {
                Protection::Needed
            } else {
                Protection::Settled
            },
        }
    }

    pub(super) fn decide(&mut self, action: Action, rule: &'static str, evidence: &str) {
        self.outbox.push(self.now, action, rule, evidence);
    }

    /// A decision whose evidence is the screen.
    pub(super) fn decide_on_screen(&mut self, action: Action, rule: &'static str) {
        self.outbox
            .push(self.now, action, rule, &self.watcher.reading.evidence);
    }

    pub(super) fn warn(&mut self, warning: &str, rule: &'static str) {
        self.decide(Action::Warn(warning.to_owned()), rule, "");
    }

    pub(super) fn start(&mut self, timer: Timer, after: Millis) {
        self.timers.set(timer, self.now + after);
    }

    pub(super) fn enter(
        &mut self,
        phase: Phase,
        source: PhaseSource,
        rule: &'static str,
        evidence: &str,
    ) {
        if std::mem::replace(&mut self.phase, phase) != phase {
            self.decide(Action::Phase(phase, source), rule, evidence);
        }
    }

    /// Steps the waiter, and makes its decisions ours. Returns its refusal if it gives up.
    pub(super) fn wait(&mut self, news: Option<&queue::Input>) -> Option<Refusal> {
        let mut refusal = None;
        for decision in self.waiter.step(self.now, news) {
            if let queue::Action::GiveUp(busy) = &decision.value.action {
                refusal = Some(busy.clone());
            }
            self.outbox.pass_on(decision, Action::Queue);
        }
        match self.waiter.next_timer() {
            Some(due) => self.timers.set(Timer::Queue, due),
            None => self.timers.stop(Timer::Queue),
        }
        refusal
    }

    pub(super) fn attach(&mut self, attached: &Attached) {
        self.rival = attached.rival;
        self.saved_model.clone_from(&attached.saved_model);
        self.watcher.pace = Some(CLOSELY);
        self.watcher.restart(self.now, attached.keyframe.as_ref());
        self.start(Timer::Ready, self.policy.timings.ready_ms);
    }

    /// A person's turn has had its Ack already, and has no watchdog.
    pub(super) fn observe(&mut self, attached: &Attached) {
        self.watcher.pace = Some(NOW_AND_THEN);
        self.watcher.restart(self.now, attached.keyframe.as_ref());
        self.worked_at = self.now;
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

    /// Whether the paste has no snapshot to wait for. The first call asks for that snapshot.
    pub(super) fn may_paste(&mut self) -> bool {
        if self.protection == Protection::Needed {
            self.protection = Protection::Asked;
            self.decide(Action::Snapshot, "paste.needs_snapshot", "");
        }
        self.protection == Protection::Settled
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

    /// What Enter would do to the model that the user saved.
    pub(super) fn offer(&self) -> Offer {
        let offer = |saved: &String| self.policy.signatures.offer(&self.watcher.reading, saved);
        self.saved_model.as_ref().map_or(Offer::Saved, offer)
    }

    pub(super) fn await_ack(&mut self) {
        self.placeholder.clone_from(&self.watcher.reading.composer);
        self.timers.stop_all();
        self.start(Timer::Ack, self.policy.timings.ack_ms);
    }

    /// Whether a follow-up's send line shows that the earlier chat was not loaded.
    pub(super) fn forgot(&self, line: &ChatLine) -> bool {
        self.follows_up && line.previous_message_count == Some(0)
    }

    pub(super) fn start_watchdog(&mut self) {
        self.timers.stop(Timer::Stranded);
        self.timers.stop(Timer::Ack);
        self.watcher.pace = Some(NOW_AND_THEN);
        self.worked_at = self.now;
        if !self.timers.is_running(Timer::Deadline) {
            self.start(Timer::Deadline, self.policy.watchdog.deadline_ms);
        }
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

    /// Runs the idle timer for as long as nothing shows that a turn is at work.
    pub(super) fn time_idleness(&mut self) {
        let patience = match self.watcher.reading.screen {
            _ if self.phase != Phase::Working => None,
            // A missing row is the only sign of this one, so a command outweighs it.
            Screen::Lapsed if self.command_running => None,
            Screen::Superseded => Some(IDLE_EXPLAINED),
            Screen::Ready | Screen::Welcome | Screen::Lapsed | Screen::Continue => {
                Some(if self.turn.error.is_some() {
                    IDLE_EXPLAINED
                } else {
                    IDLE
                })
            }
            // Stray text, such as a warning of freebuff's runtime, can cover an idle composer.
            Screen::Unknown | Screen::Draft
                if self.turn.error.is_some() && !self.command_running =>
            {
                Some(IDLE)
            }
            _ => None,
        };
        match patience {
            Some(patience) => self
                .timers
                .set(Timer::Idle, self.now.max(self.worked_at + patience)),
            None => self.timers.stop(Timer::Idle),
        }
    }

    /// Our own process was not running for this long, so nothing could be seen to happen.
    pub(super) fn skip(&mut self, pause: Millis) {
        self.timers.postpone_all(pause);
        self.waiter.skip(pause);
        self.watcher.postpone(pause);
        self.worked_at = self.worked_at + pause;
    }

    /// Adds a line to the turn.
    pub(super) fn record(&mut self, meaning: Meaning, line: &ChatLine) {
        match meaning {
            Meaning::StepStarted { has_our_prompt } => {
                self.worked_at = self.now;
                self.turn.error = None;
                if has_our_prompt && self.turn.model.is_none() {
                    self.turn.model.clone_from(&line.model);
                }
            }
            Meaning::StepEnded { main } => {
                self.worked_at = self.now;
                // The caller knows the Target's paths, and not those of a copy.
                let relocated =
                    self.copy
                        .as_ref()
                        .zip(line.full_response.as_ref())
                        .map(|(copy, said)| ChatLine {
                            full_response: Some(text::relocate(said, copy, &self.target)),
                            ..line.clone()
                        });
                let step = self.turn.step(
                    relocated.as_ref().unwrap_or(line),
                    main,
                    &self.policy.signatures.log,
                );
                self.decide(Action::Step(step), "turn.step", &line.msg);
            }
            Meaning::Retrying => {
                self.worked_at = self.now;
                self.turn.retrying = true;
            }
            Meaning::Error => {
                if self.turn.error.is_none() {
                    self.worked_at = self.now;
                }
                self.turn.note_error(line);
            }
            Meaning::TurnEnded(_) if line.error.is_some() => {
                self.turn.error.clone_from(&line.error)
            }
            Meaning::TurnEnded(_) | Meaning::Sending | Meaning::Nothing => {}
        }
    }

    /// Halts the product, once.
    pub(super) fn halt(&mut self, refusal: &str) {
        if self.refusal.is_none() {
            self.refusal = Some(refusal.to_owned());
            self.decide(
                Action::Halt(halt_message(refusal)),
                "service.refused",
                refusal,
            );
        }
    }

    /// What came of a turn whose last line has this output.
    pub(super) fn result(&self, output: Output) -> Result<Arc<String>, Failure<'static>> {
        let turn = &self.turn;
        if output == Output::Error || output == Output::Unknown && turn.error.is_some() {
            return Err(Failure::TurnError);
        }
        match turn.answer() {
            Some(answer) if !answer.is_empty() => Ok(Arc::clone(answer)),
            _ if turn.incomplete => Err(Failure::LongLine),
            _ if self.has_unread_steps() => Err(Failure::Unreadable),
            Some(_) => Err(Failure::NoText),
            None => Err(Failure::Unfinished),
        }
    }

    /// What came of a turn that has gone idle with no last line.
    pub(super) fn idle_failure(&self) -> Failure<'static> {
        let has_error = self.turn.error.is_some()
            || self.turn.user_error.is_some()
            || self.error_shown().is_some();
        match self.watcher.reading.screen {
            Screen::Superseded if self.refusal.is_none() => Failure::Superseded,
            _ if has_error || self.refusal.is_some() => Failure::TurnError,
            Screen::Continue => Failure::TurnError,
            Screen::Lapsed if !self.turn.has_ending_step && !self.has_unread_steps() => {
                Failure::Lapsed
            }
            _ => Failure::Unreadable,
        }
    }

    /// Whether there are signs of steps of the main agent that couldn't be read.
    fn has_unread_steps(&self) -> bool {
        let has_other_lines = self.turn.subagent_steps > 0 || !self.reader.unknown().is_empty();
        self.reader
            .drift()
            .iter()
            .any(|drift| matches!(drift, Drift::Lacks(_)))
            || self.turn.main_steps == 0 && has_other_lines
    }

    pub(super) fn logged_cause(&self) -> Option<Cause> {
        self.policy
            .signatures
            .causes
            .of_error(self.turn.error.as_ref()?)
    }

    pub(super) fn note_question(&mut self) {
        if self.watcher.reading.screen == Screen::Question {
            self.question_shown = self
                .policy
                .signatures
                .notice(&self.watcher.reading.text)
                .join("\n");
        }
    }

    /// Every question with its options, from freebuff's save. The screen has only the first one's.
    pub(super) fn question(&self) -> String {
        match self.turn.questions.as_slice() {
            [] => self.question_shown.clone(),
            [only] => only.to_string(),
            all => all
                .iter()
                .zip(1..)
                .map(|(question, number)| format!("{number}. {question}"))
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }

    /// The last error on screen, unless it only repeats the prompt or the model's own words.
    pub(super) fn error_shown(&self) -> Option<String> {
        let shown = self
            .policy
            .signatures
            .last_error(&self.watcher.reading.text)?;
        let squeeze = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        let words = squeeze(&shown);
        let quoted = [self.paste.as_str(), self.turn.partial()]
            .iter()
            .any(|text| squeeze(text).ends_with(&words));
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
}
