//! A job's steps as a person reads them.

use std::collections::VecDeque;

use machine::evidence::Run;
use machine::task::Step;
use machine::{Millis, Stamped, files, text};

/// The most bytes of a step's text that are kept.
const LONGEST_TEXT: usize = 2000;

/// One step of the main agent, with what its subagents did meanwhile. A Worker's step is one call of
/// a tool.
#[derive(Debug, Default)]
pub struct StepSummary {
    /// When it ended. There is no time if the Task ended first.
    pub at: Option<Millis>,
    /// The start of what the model wrote.
    pub text: String,
    /// The tools that were called.
    pub tools: Vec<String>,
    /// The commands that were run.
    pub runs: Vec<Run>,
    /// The paths that a file tool was given, and failed to change.
    pub missed: Vec<String>,
    /// The paths that its file tools have written.
    pub written: Vec<String>,
}

/// Adds a logged step to the one of `steps` that has not ended.
pub(crate) fn add_step(steps: &mut Vec<StepSummary>, at: Millis, step: &Step) {
    let mut summary = steps.pop_if(|last| last.at.is_none()).unwrap_or_default();
    summary.runs.extend_from_slice(&step.runs);
    summary.missed.extend_from_slice(&step.missed);
    summary.written.extend_from_slice(&step.paths);
    // A subagent's step belongs to the main agent's that is still running.
    if step.main {
        summary.at = Some(at);
        summary.text = text::excerpt(&step.text, LONGEST_TEXT);
        summary.tools.clone_from(&step.tool_calls);
    }
    steps.push(summary);
}

/// A Worker's steps. Its own stream has how each command `ran`, and that of its files has all `calls`.
pub fn worker_steps(ran: Vec<StepSummary>, calls: &[Stamped<files::Step>]) -> Vec<StepSummary> {
    if calls.is_empty() {
        return ran;
    }
    let mut runs = VecDeque::from_iter(ran.into_iter().flat_map(|step| step.runs));
    let mut run_of = |line: &String| {
        let is_it = |run: &Run| text::one_line(&run.command, line.chars().count()) == *line;
        let found = runs
            .iter()
            .position(is_it)
            .and_then(|place| runs.remove(place));
        found.unwrap_or_else(|| Run::unknown(line.clone()))
    };
    let summary = |Stamped { at, value: call }: &Stamped<files::Step>| StepSummary {
        at: Some(*at),
        tools: Vec::from_iter(call.tool.clone()),
        runs: call.commands.iter().map(&mut run_of).collect(),
        written: call.writes.iter().map(|write| write.path.clone()).collect(),
        ..StepSummary::default()
    };
    calls.iter().map(summary).collect()
}
