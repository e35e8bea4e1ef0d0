//! The record of a job that has no files stream, because format 2 had none.
//!
//! Its own stream and its notes are told to a new machine, as a host would have told them. The work
//! that it recorded stands, with its authors.

use std::path::PathBuf;

use machine::file_call::{Effect, FileCall};
use machine::files::{Files, Input, Occasion, Snapshot, SnapshotId, Start, Step, Taken, Work};
use machine::task::{self, Release, TaskId};
use machine::worker::{self, Activity, Body, Letter, WorkerId};
use machine::{Event, JobId, Key, Millis, Stamped};
use store::{FileEvent, Job, Journal, Log};

use super::{Record, no_snapshots};
use crate::Error;
use crate::files::Contents;
use crate::jobs::agent_steps::{AgentStep, TaskSteps};
use crate::system::recorder::origin;

/// What the streams of an earlier release say.
enum Happening {
    Told(Input),
    Step(AgentStep),
    /// With the time at which it was begun.
    Snapshot(SnapshotId, Millis),
    Work(Box<Work>),
}

#[derive(Default)]
struct Past {
    first: Option<Snapshot>,
    happenings: Vec<Stamped<Happening>>,
}

pub(super) fn inherit(log: &Log, job: &Job, contents: &mut Contents) -> Result<Record, Error> {
    let mut past = Past::default();
    match job.id() {
        JobId::Task(task) => past.read_task(log, &task)?,
        JobId::Worker(worker) => past.read_worker(log, &worker)?,
    }
    past.read_notes(job);
    let start = Start {
        job: job.id(),
        root: job.root().to_owned(),
        is_copy: job.copy().is_some(),
        is_original: false,
        first: past.first.ok_or_else(|| no_snapshots(&job.id()))?,
    };
    let journal = Journal::stage_start(log, origin::<Files>(job.started_at()), start)?;
    let mut record = Record::of(journal, contents)?;

    // A Worker's work was worked out anew after each turn, so only the last counts.
    let is_work = |told: &Stamped<Happening>| matches!(told.value, Happening::Work(_));
    let last_work = past.happenings.iter().rposition(is_work);
    for (index, Stamped { at, value }) in past.happenings.into_iter().enumerate() {
        let input = match value {
            Happening::Told(input) => input,
            Happening::Step(step) => Input::Step(step.locate(job.root()).0),
            Happening::Snapshot(id, begun) => {
                let changed = record.versions.add(contents, &id)?.changed;
                Input::Snapshot(Box::new(Taken {
                    changed: changed.iter().map(|path| path.to_string()).collect(),
                    ..Taken::whole(id, begun)
                }))
            }
            Happening::Work(work) if Some(index) == last_work => Input::Recorded(work),
            Happening::Work(_) => continue,
        };
        // What it asks for was done then, or is too late now.
        record.journal.stage(at, Some(input));
    }
    Ok(record)
}

impl Past {
    fn add(&mut self, at: Millis, value: Happening) {
        self.happenings.push(Stamped { at, value });
    }

    fn tell(&mut self, at: Millis, input: Input) {
        self.add(at, Happening::Told(input));
    }

    fn add_work(&mut self, at: Millis, work: Box<Work>) {
        self.add(at, Happening::Snapshot(work.last.clone(), at));
        self.add(at, Happening::Work(work));
    }

    fn read_task(&mut self, log: &Log, id: &TaskId) -> store::Result<()> {
        let mut steps = None;
        let mut started_at = Millis(0);
        for event in log.events(id) {
            let Stamped { at, value } = event?;
            match (value, &mut steps) {
                (Event::Start(origin, start), _) => {
                    started_at = origin.started_at;
                    steps = Some(TaskSteps::new(&start, log.dir()));
                }
                (Event::Input(input), _) => self.on_task_input(at, started_at, input),
                (Event::Decision(decision), Some(steps)) => match decision.action {
                    task::Action::Send(Key::Enter) if self.first.is_some() => {
                        self.tell(at, steps.begin_turn(at));
                    }
                    task::Action::Step(step) => {
                        self.add(at, Happening::Step(steps.recorded(&step, at)));
                    }
                    task::Action::Release(Release::Keep) => self.tell(at, Input::TurnEnded),
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn on_task_input(&mut self, at: Millis, started_at: Millis, input: task::Input) {
        match input {
            task::Input::Snapshot(snapshot) => match snapshot.occasion {
                Occasion::Launch => {}
                Occasion::Paste => self.first = Some(*snapshot),
                Occasion::Step => {
                    let begun = at.min(snapshot.begun_at - started_at);
                    self.add(at, Happening::Snapshot(snapshot.id, begun));
                }
            },
            task::Input::Command(is_running) => self.tell(at, Input::Running(is_running)),
            task::Input::Released(task::Released {
                work: Some(work), ..
            }) => self.add_work(at, work),
            _ => {}
        }
    }

    fn read_worker(&mut self, log: &Log, id: &WorkerId) -> store::Result<()> {
        for event in log.events(id) {
            let Stamped { at, value } = event?;
            match value {
                Event::Start(_, start) => self.first = start.files.map(|files| files.first),
                Event::Input(worker::Input::Work(work)) => self.add_work(at, work),
                Event::Input(worker::Input::Letter(Letter { body, .. })) => {
                    self.on_letter(at, body)
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn on_letter(&mut self, at: Millis, body: Body) {
        match body {
            Body::Activity(Activity::Busy) => self.tell(at, Input::TurnBegan(at)),
            Body::Activity(_) => self.tell(at, Input::TurnEnded),
            Body::Wrote(paths) => {
                let call = |path: &PathBuf| FileCall {
                    path: path.to_string_lossy().into_owned(),
                    effect: Effect::Unknown,
                };
                // It says nothing of commands, so the turn stays one step that was never logged.
                let step = Step {
                    began: at,
                    ..Step::default()
                };
                let calls = paths.iter().map(call).collect();
                self.add(at, Happening::Step(AgentStep { step, calls }));
            }
            _ => {}
        }
    }

    fn read_notes(&mut self, job: &Job) {
        let mut has_late_work = false;
        for note in job.file_notes.iter().cloned() {
            match note.event {
                FileEvent::LateSnapshot { .. } if has_late_work => {}
                FileEvent::LateSnapshot { work, .. } => {
                    has_late_work = true;
                    self.add_work(note.at, work);
                }
                FileEvent::Conflicted { before, paths } => {
                    self.tell(note.at, Input::Conflicted { before, paths });
                }
                FileEvent::Writing(writing) => self.tell(note.at, Input::RecordedWriting(writing)),
            }
        }
    }
}
