//! Puts what an agent has done into the words of the files machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::chat::ToolUse;
use machine::file_call::{Effect, FileCall};
use machine::files::{Input, Reach, Step, ToolWrite};
use machine::screen::Signatures;
use machine::task;
use machine::{Millis, RunIn};
use store::PluginDir;

use crate::files::{TreePathBuf, canonical};

/// A step whose files have yet to be looked up.
#[derive(Clone)]
pub(crate) struct AgentStep {
    pub(crate) step: Step,
    /// The calls of its file tools, with absolute paths.
    pub(crate) calls: Vec<FileCall>,
}

impl AgentStep {
    /// The step with its files, and what was to become of those in `root`.
    pub(super) fn locate(self, root: &Path) -> (Step, Vec<(TreePathBuf, Effect)>) {
        let Self { mut step, calls } = self;
        let mut effects = Vec::new();
        for FileCall { path, effect } in calls {
            // A tool writes through links.
            let place = canonical(Path::new(&path));
            let Some(path) = TreePathBuf::relative(root, &place) else {
                step.outside.push(place);
                continue;
            };
            step.writes.push(ToolWrite {
                path: path.to_string(),
                is_targeted: matches!(effect, Effect::Replace(_)),
            });
            effects.push((path, effect));
        }
        (step, effects)
    }
}

/// Follows one Task's steps.
pub(crate) struct TaskSteps {
    signatures: Arc<Signatures>,
    root: PathBuf,
    workspace: PathBuf,
    runs_in: RunIn,
    /// The earliest time at which the main agent's present step may have begun.
    began: Millis,
}

impl TaskSteps {
    pub(crate) fn new(start: &task::Start, dir: &PluginDir) -> Self {
        Self {
            signatures: Arc::clone(&start.policy.signatures),
            root: start.copy.as_ref().unwrap_or(&start.target).clone(),
            workspace: dir.workspace(),
            runs_in: start.policy.run_in,
            began: Millis(0),
        }
    }

    /// For an Enter that may send the prompt.
    pub(crate) fn begin_turn(&mut self, at: Millis) -> Input {
        if self.began == Millis(0) {
            self.began = at;
        }
        Input::TurnBegan(at)
    }

    /// A step that had not been logged yet at the time `unlogged_at`. It takes the calls in `used`.
    pub(crate) fn logged(
        &mut self,
        step: &task::Step,
        used: &mut ToolUse,
        unlogged_at: Millis,
    ) -> AgentStep {
        let calls = used.calls.drain(..);
        let calls = calls.filter(|(tool, _)| self.signatures.is_file_tool(tool));
        let calls = calls.map(|(_, call)| call).collect();
        let mut logged = self.step(step, calls, unlogged_at);
        if !used.jobs.is_empty() {
            logged.step.reach = logged.step.reach.max(Reach::Background);
        }
        logged
    }

    /// A step as a Task's own stream has it, which is without its tools' arguments.
    pub(super) fn recorded(&mut self, step: &task::Step, at: Millis) -> AgentStep {
        let call = |path: &String| FileCall {
            path: path.clone(),
            effect: Effect::Unknown,
        };
        self.step(step, step.paths.iter().map(call).collect(), at)
    }

    /// A line that was too long to read, and may have been any step.
    pub(crate) fn unreadable(&self) -> AgentStep {
        let step = Step {
            began: self.began,
            reach: Reach::Step,
            ..Step::default()
        };
        AgentStep {
            step,
            calls: Vec::new(),
        }
    }

    fn step(
        &mut self,
        step: &task::Step,
        mut calls: Vec<FileCall>,
        unlogged_at: Millis,
    ) -> AgentStep {
        let began = self.began;
        if step.main {
            self.began = began.max(unlogged_at);
        }
        for call in &mut calls {
            call.path = self.place_of(&call.path).to_string_lossy().into_owned();
        }
        let reaches = step
            .tool_calls
            .iter()
            .map(|tool| self.signatures.reach_of(tool));
        let step = Step {
            is_main: step.main,
            began,
            next_began: self.began,
            reach: reaches.max().unwrap_or_default(),
            commands: step.runs.iter().map(|run| run.command.clone()).collect(),
            ..Step::default()
        };
        AgentStep { step, calls }
    }

    /// Where a path that a file tool was given led.
    fn place_of(&self, path: &str) -> PathBuf {
        let path = match self.runs_in {
            RunIn::Workspace => self.workspace.join(path),
            _ => self.root.join(path),
        };
        // The Workspace's link may lead to another Target by now.
        match path.strip_prefix(self.workspace.join("repo")) {
            Ok(inside) => self.root.join(inside),
            Err(_) => path,
        }
    }
}
