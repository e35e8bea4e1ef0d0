//! Finds all that must go with a job, because it has that job's text, and all that can't.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use machine::files::list;
use machine::instance::{self, Instance, InstanceId, Purpose};
use machine::task::{Action, Input, Task, TaskId};
use machine::worker::{Role, Worker};
use machine::{ChatId, Code, Event, Id, Machine, Millis, RunIn, Terminal};
use store::{Log, StreamName, TaskView, WaitingCopy, WorkerView};

use crate::config::Config;
use crate::files::date;
use crate::freebuff::{Freebuff, modified};
use crate::{Error, tasks, workers};

/// A capture writes its last dumps just after its last event.
const AFTERGLOW: Millis = Millis::secs(2);

/// What one `forget` covers.
#[derive(Default)]
pub(crate) struct Reach {
    tasks: Vec<TaskView>,
    pub(super) workers: Vec<WorkerView>,
    /// Those that showed any of the Tasks. A capture is one.
    pub(super) instances: Vec<InstanceId>,
    /// A Task of the TypeScript extension, which has only its archive.
    old_archive: Option<TaskId>,
    /// The names of the Tasks' dumps, and the time in which a capture wrote its own.
    dumps: BTreeSet<String>,
    captured: Option<RangeInclusive<SystemTime>>,
    /// The copies whose work has not been applied.
    waiting: Vec<WaitingCopy>,
    /// Where its text may stay.
    pub(crate) beyond: Vec<String>,
}

impl Reach {
    /// `name` is the id of a Task, a Worker or a capture, or a unique part of one.
    pub(crate) fn of(name: &str, config: &Config, log: &Log) -> Result<Self, Error> {
        let mut reach = Self::default();
        if name.starts_with(workers::ID_PREFIX) {
            reach.add_worker(workers::find(log, name)?, log)?;
        } else if let Some(archive) = log
            .old_archives()?
            .into_iter()
            .find(|it| it.id.as_str() == name)
        {
            reach.old_archive = Some(archive.id);
        } else if let Some(capture) = name.parse().ok().filter(|id| is_capture(log, id)) {
            reach.add_capture(capture, config, log)?;
        } else {
            let task = tasks::find_task(log, Some(name))?;
            match task
                .instance
                .clone()
                .map(|(id, _)| id)
                .filter(|id| is_capture(log, id))
            {
                Some(capture) => reach.add_capture(capture, config, log)?,
                None => reach.add_chat(task, config, log)?,
            }
        }
        reach.check_ended(log)?;

        let copies = log.facts()?.copies;
        let (own, others): (Vec<_>, Vec<_>) = copies
            .into_iter()
            .partition(|it| reach.jobs().contains(&it.task_id));
        for shared in others
            .iter()
            .filter(|other| own.iter().any(|it| it.path == other.path))
        {
            reach.beyond.push(format!(
                "The copy that it shares with Task {}, until that is applied or discarded",
                shared.task_id
            ));
        }
        reach.waiting = own;
        reach.beyond.extend(
            [
                "Your own files, and what the snapshots of other Tasks hold of them",
                "OMP's history of any session that started it or was shown it",
                "Exports that you have made, backups, and the disk's free blocks",
                "What the model's provider has received. Replace any key that was sent",
            ]
            .map(str::to_owned),
        );
        Ok(reach)
    }

    /// The ids of the Tasks and Workers.
    pub(crate) fn jobs(&self) -> Vec<machine::JobId> {
        let tasks = self
            .tasks
            .iter()
            .map(|task| &task.id)
            .chain(&self.old_archive)
            .map(|id| id.clone().into());
        tasks
            .chain(self.workers.iter().map(|worker| worker.id.clone().into()))
            .collect()
    }

    pub(super) fn streams(&self) -> Vec<StreamName> {
        let tasks = self.tasks.iter().map(|task| StreamName::of(&task.id));
        let workers = self.workers.iter().map(|worker| StreamName::of(&worker.id));
        tasks
            .chain(workers)
            .chain(self.instances.iter().map(StreamName::of))
            .collect()
    }

    pub(super) fn has_dumped(&self, dump: &Path) -> bool {
        dump.file_stem()
            .is_some_and(|name| self.dumps.contains(&*name.to_string_lossy()))
            || self
                .captured
                .as_ref()
                .zip(modified(dump))
                .is_some_and(|(during, at)| during.contains(&at))
    }

    /// A lead's Workers have its words as their tasks.
    fn add_worker(&mut self, worker: WorkerView, log: &Log) -> store::Result<()> {
        if start(log, &worker.id).is_some_and(|start| start.lead.is_some()) {
            self.beyond
                .push("The record of its lead. `pi-freebuff workers --all` lists that".to_owned());
        }
        if worker.role == Role::Lead && worker.agent.is_some() {
            for id in log.ids::<Worker>("", usize::MAX)? {
                if start(log, &id).is_some_and(|start| start.lead == worker.agent) {
                    self.workers.extend(log.view(&id)?);
                }
            }
        }
        self.workers.insert(0, worker);
        Ok(())
    }

    /// Each turn of a capture shows the others, or their drafts.
    fn add_capture(
        &mut self,
        capture: InstanceId,
        config: &Config,
        log: &Log,
    ) -> store::Result<()> {
        if let Some(Ok(machine::Stamped {
            value: Event::Start(origin, _),
            ..
        })) = log.events(&capture).next()
        {
            let end = origin.started_at + log.last_event_at(&StreamName::of(&capture))? + AFTERGLOW;
            self.captured = Some(date(origin.started_at)..=date(end));
        }
        self.instances.push(capture.clone());
        for task in all_tasks(log)? {
            if task
                .instance
                .as_ref()
                .is_some_and(|(instance, _)| *instance == capture)
            {
                self.add_chat(task, config, log)?;
            }
        }
        Ok(())
    }

    /// The Task, and every later one that goes on in its chat and so shows it.
    fn add_chat(&mut self, first: TaskView, config: &Config, log: &Log) -> store::Result<()> {
        let mut chats = Vec::<ChatId>::new();
        for task in all_tasks(log)?
            .into_iter()
            .skip_while(|task| task.id != first.id)
        {
            let is_known = self.tasks.iter().any(|known| known.id == task.id);
            if !is_known
                && (task.id == first.id
                    || task.continues.as_ref().is_some_and(|it| chats.contains(it)))
            {
                chats.extend(
                    task.ending
                        .as_ref()
                        .and_then(|ending| ending.value.chat.clone()),
                );
                self.add_task(task, config, log)?;
            } else if task
                .instance
                .as_ref()
                .is_some_and(|(instance, _)| self.instances.contains(instance))
            {
                self.check_first_screen(&task, log)?;
            }
        }
        Ok(())
    }

    fn add_task(&mut self, task: TaskView, config: &Config, log: &Log) -> store::Result<()> {
        let mut cwd = task.root().to_owned();
        // A damaged stream is forgotten too.
        for event in log.events(&task.id).flatten() {
            match event.value {
                Event::Start(_, start) if start.policy.run_in == RunIn::Workspace => {
                    cwd = log.dir().workspace()
                }
                Event::Input(Input::Attached(it)) if !self.instances.contains(&it.instance) => {
                    self.instances.push(it.instance)
                }
                Event::Decision(machine::Decision {
                    action: Action::Dump(key, _),
                    ..
                }) => {
                    self.dumps.insert(key.to_string());
                }
                _ => continue,
            }
        }
        if let Some(chat) = task
            .ending
            .as_ref()
            .and_then(|ending| ending.value.chat.as_ref())
        {
            let folder = Freebuff::of(config).chats(&cwd).join(chat.as_str());
            let place = format!(
                "freebuff's history of prompts, and its chat folder {}",
                folder.display()
            );
            if !self.beyond.contains(&place) {
                self.beyond.push(place);
            }
        }
        self.tasks.push(task);
        Ok(())
    }

    /// `/new` empties the screen before an Instance is lent again, unless freebuff was slow to draw that.
    fn check_first_screen(&mut self, later: &TaskView, log: &Log) -> store::Result<()> {
        let first_screen = log
            .events(&later.id)
            .flatten()
            .find_map(|event| match event.value {
                Event::Input(Input::Attached(attached)) => {
                    Some(Terminal::from(&attached.keyframe?).text())
                }
                _ => None,
            });
        let shows = |task: &TaskView| {
            let answer = task.answer().and_then(|answer| answer.lines().last());
            let texts = [
                Some(format!("Task: {}", task.title)),
                answer.map(str::to_owned),
            ]
            .into_iter()
            .flatten();
            let mut starts = texts
                .map(|text| text.chars().take(40).collect::<String>())
                .filter(|it| it.len() > 8);
            starts.any(|start| {
                first_screen
                    .as_ref()
                    .is_some_and(|screen| screen.contains(&start))
            })
        };
        if !self.tasks.iter().any(|task| task.id == later.id) && self.tasks.iter().any(shows) {
            self.beyond.push(format!(
                "The first screen of Task {}, which still shows it. Forget that too",
                later.id
            ));
        }
        Ok(())
    }

    fn check_ended(&self, log: &Log) -> Result<(), Error> {
        let tasks = log
            .open_streams::<Task>()?
            .into_iter()
            .map(|it| it.id.to_string());
        let mut open = tasks.chain(
            log.open_streams::<Worker>()?
                .into_iter()
                .map(|it| it.id.to_string()),
        );
        match open.find(|id| self.jobs().iter().any(|job| job.as_str() == id.as_str())) {
            Some(id) => Err(Code::TargetBusy
                .because(format!(
                    "{id} is still running, so nothing was removed. End it first."
                ))
                .into()),
            None => Ok(()),
        }
    }
}

/// What will be removed.
impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut jobs: Vec<_> = self
            .tasks
            .iter()
            .map(|task| format!("Task {}: {}", task.id, task.title))
            .collect();
        jobs.extend(self.old_archive.iter().map(|id| format!("Task {id}")));
        jobs.extend(
            self.workers
                .iter()
                .map(|worker| format!("Worker {}: {}", worker.id, worker.title)),
        );
        jobs.extend(
            self.instances
                .first()
                .filter(|_| self.captured.is_some())
                .map(|id| format!("The capture {id}")),
        );
        writeln!(
            f,
            "{}",
            list(
                "This removes the prompts, answers, screens, archives and snapshots of",
                &jobs
            )
        )?;
        write!(f, "None of them can then be shown, replayed or undone.")?;

        let work = self
            .tasks
            .iter()
            .map(|it| &it.work)
            .chain(self.workers.iter().map(|it| &it.work));
        let lost: Vec<_> = work.flatten().flat_map(|work| &work.lost_work).collect();
        if !lost.is_empty() {
            write!(
                f,
                "\n{}",
                list(
                    "Unless it was undone, the lost work in these files is then gone for good",
                    &lost
                )
            )?;
        }
        for copy in &self.waiting {
            write!(
                f,
                "\nThe work of {} has not been applied, and goes with it.",
                copy.task_id
            )?;
        }
        Ok(())
    }
}

/// Oldest first.
fn all_tasks(log: &Log) -> store::Result<Vec<TaskView>> {
    log.ids::<Task>("", usize::MAX)?
        .iter()
        .rev()
        .filter_map(|id| log.view(id).transpose())
        .collect()
}

fn start<M: Machine>(log: &Log, id: &Id<M>) -> Option<M::Start> {
    match log.events(id).next()?.ok()?.value {
        Event::Start(_, start) => Some(start),
        _ => None,
    }
}

fn is_capture(log: &Log, id: &Id<Instance>) -> bool {
    matches!(
        start(log, id),
        Some(instance::Start {
            purpose: Purpose::Capture,
            ..
        })
    )
}
