//! Reads a Task's history from its stream.

use std::mem;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use machine::files::{Occasion, Snapshot, SnapshotId};
use machine::task::{Action, Input, Release, Start, Step, TaskId};
use machine::{Event, Key, Millis, RunIn};
use store::{Log, PluginDir};

use super::{History, Interval};

pub(super) fn read(log: &Log, task: &TaskId) -> store::Result<History> {
    let mut reader = Reader::new(task, log.dir());
    let mut start = None;
    for event in log.events(task) {
        let event = event?;
        match (event.value, &start) {
            (Event::Start(_, started), _) => start = Some(started),
            (Event::Input(input), _) => reader.on_input(event.at, input),
            (Event::Decision(decision), Some(start)) => reader.on_action(decision.action, start),
            _ => {}
        }
    }
    Ok(History {
        copy: start.and_then(|start| start.copy),
        ..reader.finish()
    })
}

struct Reader<'a> {
    history: History,
    dir: &'a PluginDir,
    /// Each snapshot after a step, with the steps that may have changed files since the one before.
    step_snapshots: Vec<(RangeInclusive<usize>, SnapshotId)>,
    /// How many steps had ended when the latest snapshot was begun.
    steps_before_snapshot: usize,
    /// For each step of the main agent that has ended, whether it may have run a command.
    may_have_run_commands: Vec<bool>,
    /// The same for the step that has not ended.
    may_be_running_command: bool,
    /// The commands that were seen running in that step.
    seen_commands: Vec<String>,
    /// Whether freebuff may be in the middle of a step.
    is_in_turn: bool,
}

impl<'a> Reader<'a> {
    fn new(task: &TaskId, dir: &'a PluginDir) -> Self {
        Self {
            history: History::empty(task.clone().into()),
            dir,
            step_snapshots: Vec::new(),
            steps_before_snapshot: 0,
            may_have_run_commands: Vec::new(),
            may_be_running_command: false,
            seen_commands: Vec::new(),
            is_in_turn: false,
        }
    }

    fn on_input(&mut self, at: Millis, input: Input) {
        match input {
            Input::Snapshot(snapshot) => self.on_snapshot(at, *snapshot),
            // A shell that has become its last command must not hide its whole line.
            Input::Running(lines) if self.seen_commands.is_empty() => self.seen_commands = lines,
            Input::Released(released) => {
                let last = released.work.map(|work| (at, work.last));
                self.history.snapshots.extend(last);
            }
            Input::Command(true) | Input::LongLine => self.may_be_running_command = true,
            _ => {}
        }
    }

    fn on_snapshot(&mut self, at: Millis, snapshot: Snapshot) {
        let steps = self.steps_since_snapshot();
        self.steps_before_snapshot = snapshot.steps as usize;
        // The wall clock may have jumped since the Task's start, so the latest reading counts.
        self.history.clock_origin = snapshot.begun_at - at;
        if snapshot.occasion != Occasion::Launch {
            self.history.snapshots.push((at, snapshot.id.clone()));
        }
        match snapshot.occasion {
            Occasion::Launch => self.history.first = None,
            Occasion::Paste => self.history.first = Some(snapshot),
            Occasion::Step => self.step_snapshots.push((steps, snapshot.id)),
        }
    }

    fn on_action(&mut self, action: Action, start: &Start) {
        match action {
            Action::Step(step) => self.on_step(&step, start),
            Action::Send(Key::Enter) if self.history.first.is_some() => self.is_in_turn = true,
            Action::Release(Release::Keep) => self.is_in_turn = false,
            _ => {}
        }
    }

    fn on_step(&mut self, step: &Step, start: &Start) {
        let may_run_commands = |tool: &String| start.policy.signatures.may_run_commands(tool);
        self.may_be_running_command |= step.tool_calls.iter().any(may_run_commands);
        if step.main {
            let may_have_run = mem::take(&mut self.may_be_running_command);
            self.may_have_run_commands.push(may_have_run);
        }

        // The chat log's word on the commands replaces what was seen. If it has none, that stands.
        if !step.commands.is_empty() {
            self.seen_commands.clear();
            self.history.commands.extend_from_slice(&step.commands);
        } else if step.main {
            self.history.commands.append(&mut self.seen_commands);
        }

        for path in &step.paths {
            self.history.tool_paths.push(self.locate(path, start));
        }
    }

    /// Where a path that a file tool was given led.
    fn locate(&self, path: &str, start: &Start) -> PathBuf {
        let root = start.copy.as_ref().unwrap_or(&start.target);
        let workspace = self.dir.workspace();
        let path = if start.policy.run_in == RunIn::Workspace {
            workspace.join(path)
        } else {
            root.join(path)
        };
        // The Workspace's link may lead to another Target by now.
        match path.strip_prefix(workspace.join("repo")) {
            Ok(inside) => root.join(inside),
            Err(_) => path,
        }
    }

    fn steps_since_snapshot(&self) -> RangeInclusive<usize> {
        self.steps_before_snapshot..=self.may_have_run_commands.len()
    }

    fn finish(mut self) -> History {
        let open_steps = self.steps_since_snapshot();
        // A step that was cut short was never logged, and may have run anything.
        self.may_have_run_commands
            .push(self.may_be_running_command || self.is_in_turn);
        self.history.commands.append(&mut self.seen_commands);

        let interval = |steps: RangeInclusive<usize>| Interval {
            may_have_run_commands: self
                .may_have_run_commands
                .get(steps.clone())
                .is_none_or(|steps| steps.contains(&true)),
            steps,
        };
        let snapshots = self.step_snapshots.into_iter();
        History {
            intervals: snapshots
                .map(|(steps, end)| (interval(steps), end))
                .collect(),
            open_interval: interval(open_steps),
            ..self.history
        }
    }
}
