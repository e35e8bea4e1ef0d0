//! When the agent did what, as far as that could have changed a file.
//!
//! Every time here errs on the side of "may have". A step counts from before its tools ran, since
//! only its end is logged.

use std::ops::RangeInclusive;

use super::{Input, Reach, Step};
use crate::Millis;

/// How long the system may take to report a change. Until then a snapshot can miss it.
pub(super) const REPORT_LAG: Millis = Millis(300);
const NO_END: Millis = Millis(u64::MAX);

/// A step, with its place in the job.
pub struct LoggedStep {
    /// What it did.
    pub step: Step,
    /// When it was told.
    pub ended: Millis,
    /// The main agent's step that it is, or belongs to, from 0.
    pub number: u32,
    /// Until when its commands may have run.
    reaches_until: Millis,
}

impl LoggedStep {
    /// Whether its file tools may have written in `time`.
    pub fn may_write_in(&self, time: &RangeInclusive<Millis>) -> bool {
        // The snapshot after a step reads the files that it named, so no report is waited for.
        overlap(self.step.began, self.ended + Millis(1), time)
    }

    /// Whether a command of its may have been running in `time`.
    pub fn may_run_in(&self, time: &RangeInclusive<Millis>) -> bool {
        self.step.reach != Reach::Nothing
            && overlap(self.step.began, self.reaches_until + REPORT_LAG, time)
    }
}

/// The steps and the commands of a job's agent.
#[derive(Default)]
pub struct Activity {
    steps: Vec<LoggedStep>,
    main_steps: u32,
    /// The times in which commands were seen running, or a step was cut short. The last may have no
    /// end yet.
    unlogged: Vec<(Millis, Millis)>,
    /// Since when the agent has been in a step that is not logged yet.
    in_step_since: Option<Millis>,
}

impl Activity {
    /// In the order in which they ended.
    pub fn steps(&self) -> &[LoggedStep] {
        &self.steps
    }

    /// Whether any command or background job may have been running in `time`.
    pub fn may_run_in(&self, time: &RangeInclusive<Millis>) -> bool {
        let cut_short = self.in_step_since.map(|since| (since, NO_END));
        let mut unlogged = self.unlogged.iter().copied().chain(cut_short);
        self.steps.iter().any(|step| step.may_run_in(time))
            || unlogged.any(|(from, to)| overlap(from, to + REPORT_LAG, time))
    }

    /// Whether the agent is at work.
    pub fn is_in_turn(&self) -> bool {
        self.in_step_since.is_some()
    }

    /// Whether a command may have run at any time.
    pub fn may_have_run_commands(&self) -> bool {
        self.may_run_in(&(Millis(0)..=NO_END))
    }

    /// The main agent's step that was under way at `time`. After the turn, that is its last.
    pub(super) fn step_at(&self, time: Millis) -> u32 {
        match self.steps.iter().find(|step| step.ended > time) {
            Some(step) => step.number,
            None if self.in_step_since.is_some() => self.main_steps,
            None => self.main_steps.saturating_sub(1),
        }
    }

    pub(super) fn note(&mut self, now: Millis, input: &Input) {
        match input {
            Input::TurnBegan(at) => {
                self.in_step_since.get_or_insert(*at);
            }
            Input::TurnEnded => self.in_step_since = None,
            Input::Step(step) => self.add(now, step),
            Input::Running(true) => self.unlogged.push((now, NO_END)),
            Input::Running(false) => self.end_commands(now),
            _ => {}
        }
    }

    fn add(&mut self, now: Millis, step: &Step) {
        self.steps.push(LoggedStep {
            step: step.clone(),
            ended: now,
            number: self.main_steps,
            reaches_until: match step.reach {
                Reach::Nothing | Reach::Step => now,
                Reach::Background | Reach::Job => NO_END,
            },
        });
        if step.is_main {
            self.main_steps += 1;
            self.in_step_since = self.in_step_since.map(|_| step.next_began);
        }
    }

    fn end_commands(&mut self, now: Millis) {
        let steps = self.steps.iter_mut();
        let background = steps.filter(|step| step.step.reach == Reach::Background);
        let ends = background.map(|step| &mut step.reaches_until);
        for end in ends.chain(self.unlogged.iter_mut().map(|(_, end)| end)) {
            *end = now.min(*end);
        }
    }
}

/// Whether something from `from` until just before `until` falls into `time`.
fn overlap(from: Millis, until: Millis, time: &RangeInclusive<Millis>) -> bool {
    from <= *time.end() && *time.start() < until
}
