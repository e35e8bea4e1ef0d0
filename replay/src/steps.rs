//! A Task's steps as a person reads them.

use machine::evidence::Run;
use machine::task::Step;
use machine::{Millis, text};

/// The most bytes of a step's text that are kept.
const LONGEST_TEXT: usize = 2000;

/// One step of the main agent, with what its subagents did meanwhile.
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
    /// The files that changed. Without the snapshots, these are the paths that its file tools were
    /// given.
    pub files: Vec<ChangedFile>,
}

/// What one step did to one file.
#[derive(Debug, Default)]
pub struct ChangedFile {
    /// As the snapshots name it, or else as a tool was given it.
    pub path: String,
    /// One line that says how it changed.
    pub caption: String,
    /// Its diff, if that may be shown.
    pub patch: String,
    /// Whether that is only the start of its diff.
    pub is_cut: bool,
}

/// Adds a logged step to the one of `steps` that has not ended.
pub(crate) fn add_step(steps: &mut Vec<StepSummary>, at: Millis, step: &Step) {
    let mut summary = steps.pop_if(|last| last.at.is_none()).unwrap_or_default();
    summary.runs.extend_from_slice(&step.runs);
    summary.missed.extend_from_slice(&step.missed);
    summary
        .files
        .extend(step.paths.iter().map(|path| ChangedFile {
            path: path.clone(),
            caption: format!("wrote {path}"),
            ..ChangedFile::default()
        }));
    // A subagent's step belongs to the main agent's that is still running.
    if step.main {
        summary.at = Some(at);
        summary.text = text::excerpt(&step.text, LONGEST_TEXT);
        summary.tools.clone_from(&step.tool_calls);
    }
    steps.push(summary);
}
