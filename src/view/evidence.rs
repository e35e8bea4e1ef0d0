//! What a result says of the agent's commands and of the check, for Tasks and Workers alike.

use std::fmt;

use machine::Millis;
use machine::evidence::{Check, Run};
use machine::text::{label, one_line};
use serde::{Serialize, Serializer};
use store::TaskView;

use super::fact::{Fact, Rank};
use crate::text::last_part;

/// The label of the fact about the check.
pub(super) const CHECK: &str = "Check";

/// How many failures bring their output, and how much of it.
const MOST_QUOTED: usize = 3;
const QUOTED_LINES: usize = 40;
const QUOTED_BYTES: usize = 2000;
/// How many runs are listed. The latest say the most about the work.
const MOST_LISTED: usize = 40;

/// The command, or the check, that a Task waits for.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RunningCommand {
    command: String,
    /// Since the Unix epoch. A result can be kept for minutes before it is shown.
    #[serde(rename = "elapsedMs", serialize_with = "time_since")]
    since: Millis,
    #[serde(rename = "check", skip_serializing_if = "std::ops::Not::not")]
    is_check: bool,
}

impl RunningCommand {
    pub(super) fn of(task: &TaskView) -> Option<Self> {
        let running = task.running.as_ref()?;
        Some(Self {
            command: running.value.clone(),
            since: task.started_at + running.at,
            is_check: task.is_checking,
        })
    }
}

/// The time comes first, since a terminal cuts the line at its width.
impl fmt::Display for RunningCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Millis::secs((store::now() - self.since).0 / 1000);
        let what = if self.is_check { "the check, " } else { "" };
        write!(f, "for {time}, {what}`{}`", one_line(&self.command, 200))
    }
}

fn time_since<S: Serializer>(since: &Millis, serializer: S) -> Result<S::Ok, S::Error> {
    (store::now() - *since).serialize(serializer)
}

/// A check that failed is the first thing to read.
pub(super) fn check(check: &Check) -> Fact {
    let sentence = check.as_run().sentence();
    if check.passed {
        return Fact::new(Rank::Outcome, CHECK, &sentence).in_short(format!("Check: {sentence}"));
    }
    Fact::new(Rank::Failure, CHECK, &sentence)
        .quoting(last_lines(&check.output))
        .in_short(format!("CHECK FAILED. {sentence}"))
}

/// The runs that failed after the last edit.
pub(super) fn failing(runs: &[Run], check: Option<&Check>) -> Vec<Fact> {
    let said = "That was its last run, whatever the agent says";
    with_output(Rank::Failure, "Command", said, runs, check)
}

/// The runs that failed, and were not repeated after the edits that followed.
pub(super) fn not_run_again(runs: &[Run], check: Option<&Check>) -> Vec<Fact> {
    let said = "That was before the last edit, and nothing shows that it passes now";
    with_output(Rank::Activity, "Not run again", said, runs, check)
}

/// A line for each run.
pub(super) fn listed(runs: &[Run]) -> Option<Fact> {
    let (left_out, latest) = runs.split_at(runs.len().saturating_sub(MOST_LISTED));
    let text = match left_out.len() {
        0 => String::new(),
        _ => format!("the last {MOST_LISTED} of {}", runs.len()),
    };
    Fact::new(Rank::Activity, "Commands", text).listing(latest)
}

/// Latest first. The `check` has said all there is about its own command.
fn with_output(
    rank: Rank,
    name: &'static str,
    said: &str,
    runs: &[Run],
    check: Option<&Check>,
) -> Vec<Fact> {
    let is_checked = |run: &Run| check.is_some_and(|check| check.command == run.command);
    let runs = Vec::from_iter(runs.iter().filter(|run| !is_checked(run)));
    let (others, latest) = runs.split_at(runs.len().saturating_sub(MOST_QUOTED));
    let fact = |run: &&Run| {
        let text = format!("{} {said}.", run.sentence());
        let output = last_lines(run.output.as_deref().unwrap_or_default());
        Fact::new(rank, name, text).quoting(output)
    };
    let mut facts = Vec::from_iter(latest.iter().rev().map(fact));
    facts.extend(Fact::new(rank, name, "So did these").listing(others));
    facts
}

/// The line for a file tool's call that failed.
pub(super) fn missed_edit(path: &str) -> String {
    format!("an edit of {} FAILED, and changed nothing", label(path))
}

/// As much of a command's output as text shows. The page and the JSON have all that was kept.
pub(super) fn last_lines(output: &str) -> String {
    let lines = Vec::from_iter(output.lines().filter(|line| !line.trim().is_empty()));
    let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
    last_part(&last.join("\n"), QUOTED_BYTES)
}
