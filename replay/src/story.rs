//! What a person wants to know of a Task or a Worker first, for `show` and for the page.

use std::sync::Arc;

use machine::files::Work;
use machine::task::Step;
use machine::{Millis, text};

/// The most bytes of a step's text that are told.
const LONGEST_TEXT: usize = 2000;

/// What was asked, and what came of it.
#[derive(Debug, Default)]
pub struct Summary {
    /// Such as `Task 20261018T010000000-ab12`.
    pub name: String,
    /// The prompt, or a Worker's task.
    pub asked: String,
    /// How it ended, or how it stands.
    pub state: String,
    /// Why it failed.
    pub cause: Option<String>,
    /// What the person must not miss, each with a label.
    pub alarms: Vec<(&'static str, String)>,
    /// Its answer.
    pub answer: Option<Arc<String>>,
    /// All else, each with a label.
    pub facts: Vec<(&'static str, String)>,
}

impl Summary {
    pub(crate) fn add_work(&mut self, work: &Work) {
        let lines = |items: &[String]| {
            (!items.is_empty())
                .then(|| items.iter().map(text::label).collect::<Vec<_>>().join("\n"))
        };
        let changes: Vec<_> = work.changes.iter().map(ToString::to_string).collect();
        self.alarms
            .extend(lines(&work.lost_work).map(|files| ("Lost work", files)));
        self.alarms
            .extend(lines(&work.unprotected).map(|files| ("No undo", files)));
        self.facts
            .extend(lines(&changes).map(|files| ("Changes", files)));
        self.facts.extend(
            work.head
                .as_ref()
                .map(|head| ("HEAD", format!("moved {head}"))),
        );
    }
}

/// One step of the main agent, with what its subagents did meanwhile.
#[derive(Debug, Default)]
pub struct ToldStep {
    /// When it ended. There is no time if the Task ended first.
    pub at: Option<Millis>,
    /// The start of what the model wrote.
    pub text: String,
    /// The tools that were called.
    pub tools: Vec<String>,
    /// The command lines that were run.
    pub commands: Vec<String>,
    /// The files that changed. Without the snapshots, these are the paths that its file tools were given.
    pub files: Vec<ToldFile>,
}

/// What one step did to one file.
#[derive(Debug, Default)]
pub struct ToldFile {
    /// Its path.
    pub path: String,
    /// A line about it.
    pub line: String,
    /// Its diff, if that may be shown.
    pub patch: String,
}

/// Adds a logged step to the one of `steps` that has not ended.
pub(crate) fn add_step(steps: &mut Vec<ToldStep>, at: Millis, step: &Step) {
    let mut told = steps.pop_if(|last| last.at.is_none()).unwrap_or_default();
    told.commands.extend(step.commands.iter().cloned());
    let named = |path: &String| ToldFile {
        path: path.clone(),
        line: format!("wrote {path}"),
        patch: String::new(),
    };
    told.files.extend(step.paths.iter().map(named));
    if step.main {
        (told.at, told.text) = (Some(at), text::excerpt(&step.text, LONGEST_TEXT));
        told.tools.clone_from(&step.tool_calls);
    }
    steps.push(told);
}
