//! What a Task did to the files: from its stream and a last snapshot, which may have to be taken late.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use machine::files::{Author, Occasion, Snapshot, SnapshotId, Work};
use machine::instance::Instance;
use machine::task::{Action, Input, Release, Start, TaskId};
use machine::{Event, Key, Millis, RunIn};
use store::{FileEvent, Log, OpenStream, TaskView};

use super::{find_task, job, running_instance};
use crate::Error;
use crate::files::{Blame, Interval, Snapshotter, Trail, date, target};
use crate::system::Environment;

/// How long after a stream's last event a write may still be that of its Task.
const AFTERGLOW: Millis = Millis::secs(10);

/// What a Task's stream says about its files.
#[derive(Default)]
pub(super) struct Story {
    /// Each snapshot from the paste on, with its time in the Task.
    pub(super) snapshots: Vec<(Millis, SnapshotId)>,
    pub(super) commands: Vec<String>,
    /// The commands that were seen running in the step that has not ended.
    unlogged: Vec<String>,
    first: Option<Snapshot>,
    /// The snapshots after the first, each with the steps that may have changed the files since the one before.
    pub(super) intervals: Vec<(SnapshotId, RangeInclusive<usize>)>,
    /// How many steps had ended when the latest snapshot was begun, and how far the wall clock is ahead of the Task's.
    pub(super) latest: (usize, Millis),
    /// For each step of the main agent that has ended, whether it may have run a command.
    steps: Vec<bool>,
    /// The same for the step after those.
    current_step: bool,
    /// Whether freebuff may be in the middle of a step.
    is_in_turn: bool,
    named: Vec<PathBuf>,
    copy: Option<PathBuf>,
}

impl Story {
    pub(super) fn read(log: &Log, task: &TaskId) -> store::Result<Self> {
        let (mut story, mut start) = (Self::default(), None);
        for event in log.events(task) {
            let event = event?;
            match (event.value, &start) {
                (Event::Start(_, first), _) => story.copy.clone_from(&start.insert(first).copy),
                (Event::Input(input), _) => story.take(event.at, input),
                (Event::Decision(decision), Some(start)) => {
                    story.follow(decision.action, start, log)
                }
                _ => continue,
            }
        }
        story.commands.append(&mut story.unlogged);
        Ok(story)
    }

    fn take(&mut self, at: Millis, input: Input) {
        match input {
            Input::Snapshot(snapshot) => {
                if snapshot.occasion != Occasion::Launch {
                    self.snapshots.push((at, snapshot.id.clone()));
                }
                let latest = (snapshot.steps as usize, snapshot.begun_at - at);
                let (from, _) = std::mem::replace(&mut self.latest, latest);
                match snapshot.occasion {
                    Occasion::Step => self.intervals.push((snapshot.id, from..=self.steps.len())),
                    Occasion::Paste => self.first = Some(*snapshot),
                    Occasion::Launch => self.first = None,
                }
            }
            // A shell that has become its last command must not hide its whole line.
            Input::Running(lines) if self.unlogged.is_empty() => self.unlogged = lines,
            Input::Released(released) => self
                .snapshots
                .extend(released.work.map(|work| (at, work.last))),
            input => self.current_step |= matches!(input, Input::Command(true) | Input::LongLine),
        }
    }

    fn follow(&mut self, action: Action, start: &Start, log: &Log) {
        match action {
            Action::Step(step) => {
                let may_run = |tool: &String| start.policy.signatures.may_run_commands(tool);
                self.current_step |= step.tool_calls.iter().any(may_run);
                if step.main {
                    self.steps.push(std::mem::take(&mut self.current_step));
                    // If the log had no line for what was seen, what was seen stands.
                    if step.commands.is_empty() {
                        self.commands.append(&mut self.unlogged);
                    }
                }
                let root = start.copy.as_ref().unwrap_or(&start.target);
                let cwd = if start.policy.run_in == RunIn::Workspace {
                    log.dir().workspace()
                } else {
                    root.clone()
                };
                // The Workspace's link may lead to another Target by now.
                let resolve =
                    |path: PathBuf| match path.strip_prefix(log.dir().workspace().join("repo")) {
                        Ok(inside) => root.join(inside),
                        Err(_) => path,
                    };
                self.named
                    .extend(step.paths.iter().map(|path| resolve(cwd.join(path))));
                if !step.commands.is_empty() {
                    self.unlogged.clear();
                }
                self.commands.extend(step.commands);
            }
            Action::Release(Release::Keep) => self.is_in_turn = false,
            action => self.is_in_turn |= self.first.is_some() && action == Action::Send(Key::Enter),
        }
    }

    /// Takes the last snapshot. If that is late, `last_event` is the time of the stream's last event.
    pub(super) fn conclude(
        mut self,
        snapshotter: &mut Snapshotter,
        last_event: Option<Millis>,
    ) -> Result<Work, Error> {
        let first = self
            .first
            .ok_or_else(|| Error::Setup("The Task has no first snapshot.".to_owned()))?;
        let (from, clock_ahead) = self.latest;
        // A copy that somebody has removed doesn't mean that the Task deleted every file.
        let is_copy_gone = self.copy.as_ref().is_some_and(|copy| !copy.is_dir());
        let last = self
            .snapshots
            .pop()
            .filter(|_| is_copy_gone)
            .map_or_else(|| snapshotter.take(), |(_, id)| Ok(id))?;
        self.intervals.push((last, from..=self.steps.len()));
        self.steps.push(self.current_step || self.is_in_turn);

        let interval = |(end, steps): (SnapshotId, RangeInclusive<usize>)| Interval {
            end,
            may_have_run_commands: self
                .steps
                .get(steps)
                .is_none_or(|steps| steps.contains(&true)),
        };
        let trail = Trail {
            first: first.id,
            // A file that was written just before must not count as newer, in the same millisecond.
            begun: date(first.begun_at + Millis(1)),
            refs: first.refs,
            intervals: self.intervals.into_iter().map(interval).collect(),
            blame: match self.copy {
                Some(_) => Blame::All(Author::Freebuff, Author::Command),
                None => Blame::Guess(Author::Freebuff),
            },
            named: self.named,
            over_at: last_event.map(|at| date(at + clock_ahead + AFTERGLOW)),
        };
        trail.work(snapshotter)
    }
}

/// Fills in the work of a Task that has no last snapshot, by taking one now. That is kept as its last
/// one, unless the files may yet change: its freebuff still runs, or its Target is out of sight.
pub(super) fn settle(
    log: &Log,
    task: &mut TaskView,
    environment: &Environment,
) -> Result<(), Error> {
    let Some(first) = task.first_snapshot.clone().filter(|_| task.is_unsettled()) else {
        return Ok(());
    };
    let job = job::of(log, task)?;
    let (work, commands) = match job.settled(log)? {
        Some(settled) => settled,
        None => {
            let story = Story::read(log, &task.id)?;
            let mut snapshotter = Snapshotter::new(log.dir(), task.root(), &job.id, environment)?;
            snapshotter.follow(&first)?;
            let commands = story.commands.clone();
            let work = Box::new(
                story.conclude(&mut snapshotter, job.has_ended.then_some(job.last_event_at))?,
            );

            let is_lent_to_it = |instance: OpenStream<Instance>| {
                instance.view.lent && instance.view.task.as_ref() == Some(&task.id)
            };
            if job.has_ended && running_instance::find(log)?.is_some_and(is_lent_to_it) {
                task.warnings.push(
                    "Its freebuff still runs, and may change more. `pi-freebuff stop` ends it."
                        .to_owned(),
                );
            } else if job.has_ended && task.root().is_dir() {
                job.record(
                    log,
                    FileEvent::LateSnapshot {
                        work: work.clone(),
                        commands: commands.clone(),
                    },
                )?;
            }
            (work, commands)
        }
    };
    task.commands = commands;
    task.settle(work);
    Ok(())
}

/// Fills in the work of a Task whose last snapshot was taken late. It takes none.
pub(crate) fn recall_settlement(log: &Log, task: &mut TaskView) {
    if task.is_unsettled()
        && let Ok(Some((work, commands))) = job::of(log, task)
            .map_err(Error::from)
            .and_then(|job| Ok(job.settled(log)?))
    {
        task.commands = commands;
        task.settle(work);
    }
}

/// Settles an ended Task for a mere look at it, and says why if that can't be done.
pub(crate) fn settle_or_warn(log: &Log, task: &mut TaskView) {
    if task.ending.is_none() || !task.is_unsettled() {
        return;
    }
    let is_recorded = log
        .facts()
        .is_ok_and(|facts| !facts.unsettled.contains(&task.id));
    let result = match is_recorded || task.target.is_dir() {
        true => settle(log, task, &Environment::current()),
        false => Err(Error::Setup(
            "Its Target is gone, or can't be seen from here.".to_owned(),
        )),
    };
    if let Err(error) = result {
        task.warnings
            .push(format!("What it did to the files is not known. {error}"));
    }
}

/// Takes the last snapshots that earlier Tasks in `target` lack, before another Task changes the files.
pub(super) fn settle_all_in(
    log: &Log,
    target: &Path,
    environment: &Environment,
) -> Result<(), Error> {
    for id in log.facts()?.unsettled {
        if let Ok(mut task) = find_task(log, Some(id.as_str()))
            && target::overlap(task.root(), target)
        {
            // One whose contents were pruned must not stop every later Task.
            let _ = settle(log, &mut task, environment);
        }
    }
    Ok(())
}
