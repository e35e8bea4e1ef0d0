//! Which of a Task's strange screens are signs of drift, and so are dumped.
//!
//! A dump raises an alarm in `status` and `doctor`, so it must mean that the signatures need repair.
//! Once a model has been called, freebuff's runtime may print warnings, which stay on top of its
//! screen. From then on a strange screen counts only with more evidence, which the Task's end brings.

use std::collections::BTreeSet;

use machine::screen::{FreezeKey, Level, Reading, Screen};
use machine::{DriverError, Machine, Outcome, Verdict};

use super::Run;
use crate::tasks::dumps::Dump;
use crate::trace::OrTrace;

/// The screens of one Task that may only have been printed over.
#[derive(Default)]
pub(super) struct StrangeScreens {
    held: Vec<(Reading, Dump)>,
    seen_whole: BTreeSet<Screen>,
}

impl StrangeScreens {
    pub(super) fn note(&mut self, screen: Screen, level: Level) {
        if level == Level::Pass {
            self.seen_whole.insert(screen);
        }
    }

    /// Whether a screen has always lacked its wording. What is left of any screen can read as one with
    /// a composer, and the paste has shown that a real one is known.
    fn is_reworded(&self, reading: &Reading) -> bool {
        use Screen::{Draft, Lapsed, Ready, Unknown, Welcome};

        !matches!(reading.screen, Unknown | Welcome | Ready | Lapsed | Draft)
            && !self.seen_whole.contains(&reading.screen)
    }
}

impl Run<'_> {
    /// The log has the screen too, so a dump that can't be written loses nothing.
    pub(super) fn dump(&mut self, screen: String) {
        let is_in_turn = self.task.recorder.journal.view().was_acked();
        let Some(instance) = &mut self.driver.instance else {
            return;
        };
        let dump = instance.dumps.mask(&screen, is_in_turn);
        if instance.may_be_overprinted() || (is_in_turn && !instance.has_person()) {
            let reading = self.task.config.policy.signatures.read(screen);
            self.strange_screens.held.push((reading, dump));
        } else {
            dump.write().or_trace("write a dump");
        }
    }

    /// For a Task that has ended.
    pub(super) fn dump_signs_of_drift(&self) {
        let screens = &self.strange_screens;
        let fatal = self.screen_that_it_failed_on();
        for (reading, dump) in &screens.held {
            if screens.is_reworded(reading) || fatal == Some(reading.freeze_key) {
                dump.write().or_trace("write a dump");
            }
        }
    }

    /// Its last screen, if it failed in a way that a misread screen could explain.
    fn screen_that_it_failed_on(&self) -> Option<FreezeKey> {
        use Verdict::{AckMissing, Displaced, Frozen};

        let machine = self.task.recorder.machine();
        let verdict = machine.outcome().and_then(Outcome::verdict)?;
        matches!(
            verdict,
            AckMissing | Displaced | Frozen | Verdict::DriverError(DriverError::NotReady)
        )
        .then(|| (self.task.config.policy.signatures).freeze_key(&machine.screen()))
    }
}
