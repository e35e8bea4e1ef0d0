//! The last two steps of every Task: it lets go of its Instance, and then it ends.

use super::context::Context;
use super::events::{Action, Ending, Release};
use super::explain;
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
