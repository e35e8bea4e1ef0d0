//! Who made an edit. In the Target the user works too, so an edit is the agent's only if there is a
//! sign of that, and surely the agent's only if a file tool would have made exactly this edit.

use std::collections::BTreeMap;

use super::{Action, Attribution, Author, Change, Edit, History, LoggedStep, Ruled, Source};
use crate::{JobId, Millis};

/// No model reads a file and writes it again in less time than this.
const QUICKEST_MODEL: Millis = Millis::secs(1);

/// Gives every edit that lacks one its author. A file among the `recorded` changes keeps the author
/// that an earlier release gave it.
pub(super) fn judge(history: &History, recorded: &[Change]) -> Vec<Ruled> {
    let recorded = recorded.iter().map(|change| (&*change.path, change.by));
    let recorded: BTreeMap<_, _> = recorded.collect();

    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for (path, edits) in history.all_edits() {
        for edit in edits.iter().filter(|edit| edit.by.is_none()) {
            let case = Case {
                history,
                path,
                edit,
            };
            let (by, rule) = match recorded.get(path) {
                Some(&by) => (by, "author.recorded"),
                None => case.author(),
            };
            let group = (edit.snapshot, case.step(by), by, rule);
            groups.entry(group).or_default().push(path.to_owned());
        }
    }

    let decide = |((snapshot, step, by, rule), paths)| {
        let attribution = Attribution {
            snapshot,
            by,
            step,
            paths,
        };
        (Action::Attribute(attribution), rule)
    };
    groups.into_iter().map(decide).collect()
}

/// One edit, with all that bears on it.
struct Case<'a> {
    history: &'a History,
    path: &'a str,
    edit: &'a Edit,
}

impl Case<'_> {
    fn author(&self) -> (Author, &'static str) {
        let Self { history, edit, .. } = self;
        let source = edit.explained_by.as_ref().map(|(source, _)| source);
        let start = history.start();
        match source {
            Some(Source::Calls(_)) if start.is_copy || !self.may_hide_a_save() => {
                (history.agent(), "author.tool")
            }
            None if edit.is_during_check && !self.has_unexplained_call() => {
                (Author::Other, "author.check")
            }
            // Only of a Task is it said which edits its commands made.
            _ if start.is_copy && matches!(start.job, JobId::Worker(_)) => {
                (Author::Worker, "author.copy")
            }
            _ if start.is_copy => (Author::Command, "author.copy"),
            Some(Source::Calls(_)) => (Author::Command, "author.overwrite_unseen"),
            Some(Source::OtherJob) => (Author::Other, "author.other_job"),
            None if edit.is_after_end => (Author::Other, "author.after_end"),
            None if self.has_unexplained_call() => (Author::Command, "author.tool_unclear"),
            None if history.has_call_inside(self.path, &edit.time) => {
                (Author::Command, "author.tool_folder")
            }
            None if history.activity().may_run_in(&edit.time) => {
                (Author::Command, "author.command")
            }
            None => (Author::Other, "author.no_sign"),
        }
    }

    /// Whether a tool has written the whole file after a step that no snapshot followed in time. The
    /// model may then have read a save of the user's, and written it out again as its own.
    fn may_hide_a_save(&self) -> bool {
        let time = &self.edit.time;
        let is_unfollowed = |step: &LoggedStep| {
            step.ended > *time.start() && step.ended + QUICKEST_MODEL < *time.end()
        };
        let written_at = self.step_that_wrote().map(|step| step.ended);
        let steps = self.history.activity().steps().iter();
        let mut earlier = steps.filter(|step| Some(step.ended) < written_at);
        !self.history.is_targeted(self.path, self.edit) && earlier.any(is_unfollowed)
    }

    /// Whether a tool has written the file in the edit's time, and no edit is known to be that one.
    fn has_unexplained_call(&self) -> bool {
        let explains = |edit: &Edit, call: usize| match &edit.explained_by {
            Some((Source::Calls(calls), _)) => calls.contains(&call),
            _ => false,
        };
        let edits = self.history.edits(self.path);
        let mut calls = self.history.calls_in(self.path, &self.edit.time);
        calls.any(|call| !edits.iter().any(|edit| explains(edit, call)))
    }

    /// The step that it is shown under. Quick steps share a snapshot, and then the likeliest counts.
    fn step(&self, by: Author) -> u32 {
        let step = match by {
            Author::Other => None,
            _ => self.step_that_wrote().or_else(|| self.step_that_ran()),
        };
        let under_way = || self.history.activity().step_at(*self.edit.time.start());
        step.map_or_else(under_way, |step| step.number)
    }

    fn step_that_wrote(&self) -> Option<&LoggedStep> {
        let calls = match &self.edit.explained_by {
            Some((Source::Calls(calls), _)) => calls.clone(),
            _ if self.has_unexplained_call() => self.history.calls_in(self.path, &self.edit.time),
            _ => return None,
        };
        let last = self.history.calls(self.path).get(calls)?.last()?;
        Some(self.history.step_of(last))
    }

    fn step_that_ran(&self) -> Option<&LoggedStep> {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let time = &self.edit.time;
        let steps = self.history.activity().steps().iter();
        let running = Vec::from_iter(steps.filter(|step| step.may_run_in(time)));

        // A step begins with a call of its model. So just after one step, the next has run nothing yet.
        let has_ended = |step: &LoggedStep| *time.start() < step.ended && step.ended <= *time.end();
        let is_too_soon = |step: &LoggedStep| {
            running.iter().any(|earlier| {
                earlier.number < step.number
                    && has_ended(earlier)
                    && *time.end() < earlier.ended + QUICKEST_MODEL
            })
        };
        let was_under_way =
            |step: &LoggedStep| has_ended(step) || (*time.end() < step.ended && !is_too_soon(step));
        // Of equals the last counts, and one that had ended beats one that had only just begun.
        running.iter().copied().max_by_key(|step| {
            let names_it = step.step.commands.iter().any(|line| line.contains(name));
            (was_under_way(step), names_it, has_ended(step))
        })
    }
}
