//! The last steps of a Task: it lets go of its Instance, has an answer checked, and then it ends.

use super::context::{Context, Timer};
use super::events::{Action, Ending, Release};
use super::explain;
use crate::evidence::{CheckExit, Interruption};
use crate::{NoAnswer, Outcome, Phase, PhaseSource, Verdict};

impl Context {
    /// Keeps or kills the Instance, and returns the ending that waits for the host to do so.
    pub(super) fn release(
        &mut self,
        outcome: Outcome,
        rule: &'static str,
        evidence: &str,
    ) -> Box<Ending> {
        self.last_look();
        let release = match outcome {
            // freebuff has yet to save a turn that has only just ended, and a follow-up needs that.
            Outcome::Done { .. }
            | Outcome::Failed {
                verdict: Verdict::NoAnswer(NoAnswer::Unfinished | NoAnswer::Empty),
                ..
            } => Release::Keep,
            _ if self.captured => Release::Keep,
            _ => Release::Kill,
        };
        // A crash leaves its own text on the screen, which says nothing about freebuff's wording.
        if !matches!(
            outcome.verdict(),
            Some(Verdict::Crashed(_) | Verdict::Cancelled)
        ) {
            self.dump();
        }
        self.decide(Action::Release(release), rule, evidence);
        self.ending(outcome)
    }

    /// The outcome, with whatever else helps to understand it.
    pub(super) fn ending(&self, outcome: Outcome) -> Box<Ending> {
        let non_empty = |text: String| (!text.is_empty()).then_some(text);
        let mut ending = Box::new(Ending {
            outcome,
            partial_answer: None,
            question: None,
            chat: self.chat.clone(),
            model: self.turn.model.clone(),
            screen: self.watcher.reading.text.clone(),
            error_shown: None,
            printed: None,
            check: None,
        });
        if !matches!(ending.outcome, Outcome::Done { .. }) {
            ending.partial_answer = non_empty(self.turn.partial().to_owned());
            ending.error_shown = self.error_shown();
        }
        match ending.outcome.verdict() {
            Some(Verdict::NoAnswer(NoAnswer::AskedQuestion)) => {
                ending.question = Some(self.question())
            }
            Some(Verdict::Crashed(_)) => {
                ending.printed = non_empty(self.watcher.terminal.printed())
            }
            _ => {}
        }
        ending
    }

    /// Starts the check, if there is one to run on this ending, and says whether there was.
    pub(super) fn start_check(&mut self, ending: &Ending) -> bool {
        let is_answered = matches!(ending.outcome, Outcome::Done { .. });
        let Some(plan) = &self.check else {
            return false;
        };
        if !is_answered || self.check_interruption.is_some() {
            return false;
        }
        self.start(Timer::Check, plan.limit_ms);
        self.decide(Action::Check, "check.answered", "");
        true
    }

    /// Has the running check ended, once.
    pub(super) fn interrupt_check(&mut self, why: Interruption, rule: &'static str) {
        self.timers.stop(Timer::Check);
        if self.check_interruption.is_none() {
            self.check_interruption = Some(why);
            self.decide(Action::EndCheck, rule, "");
        }
    }

    /// Ends the Task with what its host saw of the check. One that has no exit was cut short.
    pub(super) fn end_checked(
        &mut self,
        mut ending: Box<Ending>,
        exit: Option<&CheckExit>,
        rule: &'static str,
    ) {
        self.timers.stop_all();
        if let Some(plan) = &self.check
            && matches!(ending.outcome, Outcome::Done { .. })
        {
            ending.check = Some(match exit {
                Some(exit) => plan.judge(exit.clone(), self.check_interruption),
                None => plan.judge(CheckExit::default(), Some(Interruption::Cancel)),
            });
        }
        self.end(ending, rule);
    }

    pub(super) fn end(&mut self, ending: Box<Ending>, rule: &'static str) {
        for warning in explain::warnings(self, &ending.outcome) {
            self.warn(&warning, rule);
        }
        match ending.outcome {
            Outcome::Done { .. } => self.enter(Phase::Done, PhaseSource::Verdict, rule, ""),
            Outcome::Failed { .. } | Outcome::Dropped(_) => {
                self.enter(Phase::Failed, PhaseSource::Verdict, rule, "");
            }
            // It keeps the last Phase that was reported.
            Outcome::Abandoned => {}
        }
        self.decide(Action::Ended(ending), rule, "");
    }
}
