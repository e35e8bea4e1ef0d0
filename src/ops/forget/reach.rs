//! Finds all that must go with a job, because it has that job's text, and all that can't.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use machine::files::list;
use machine::instance::{Instance, InstanceId, Purpose};
use machine::task::{Action, Input, Task, TaskId};
use machine::worker::{Role, WorkerId};
use machine::{ChatId, Code, Event, Id, JobId, Machine, Millis, Origin, RunIn, Terminal};
use store::{Job, Log, StreamName, TaskView};

use crate::files::date;
use crate::freebuff::{Freebuff, modified};
use crate::jobs::Traces;
use crate::ops::Ops;
use crate::{Error, jobs, view};

/// A capture writes its last dumps this long after its last event, at the most.
const LAST_DUMPS: Millis = Millis::secs(2);
/// A screen shows a text if it has this much of its start. A shorter text could be there by chance.
const TELLING_LENGTH: RangeInclusive<usize> = 9..=40;

const HELD_ELSEWHERE: &str =
    "This lost work is then only in the snapshots of other jobs, until those are thinned";

/// Where any job's text may stay.
const ALWAYS_BEYOND: [&str; 4] = [
    "Your own files and repository, and what the snapshots of other Tasks hold of them",
    "OMP's history of any session that started it or was shown it",
    "Exports that you have made, backups, and the disk's free blocks",
    "What the model's provider has received. Replace any key that was sent",
];

/// What one `forget` covers.
#[derive(Default)]
pub(super) struct Reach {
    jobs: Vec<Job>,
    /// Those that showed any of the Tasks. A capture is one.
    pub(super) instances: Vec<InstanceId>,
    /// A Task of the TypeScript extension, which has only its archive.
    old_archive: Option<TaskId>,
    /// The names of the Tasks' dumps.
    dumps: BTreeSet<String>,
    /// The time in which a capture wrote its dumps, whose names are not in the log.
    captured: Option<RangeInclusive<SystemTime>>,
    /// Where its text may stay.
    pub(super) beyond: Vec<String>,
    pub(super) traces: Traces,
}

impl Reach {
    /// `name` is that of a job, or the id of a capture.
    pub(super) fn of(name: &str, ops: &Ops) -> Result<Self, Error> {
        let log = &ops.log;
        let mut reach = Self::default();
        if let Some(archive) = ops.lookup().old_archive(name)? {
            reach.old_archive = Some(archive.id);
        } else if let Some(capture) = name.parse().ok().filter(|id| is_capture(log, id)) {
            reach.add_capture(capture, ops)?;
        } else {
            match ops.lookup().job(name)? {
                JobId::Task(task) => reach.add_named_task(&task, ops)?,
                JobId::Worker(worker) => reach.add_worker(&worker, ops)?,
            }
        }

        let ids = reach.jobs();
        if let Some(id) = jobs::running(log)?.iter().find(|id| ids.contains(id)) {
            let why = format!("{id} is still running, so nothing was removed. End it first.");
            return Err(Code::TargetBusy.because(why).into());
        }
        reach.note_shared_copies(log)?;
        reach.traces = Traces::of(log, &reach.jobs, &ops.context.environment)?;
        reach.beyond.extend(ALWAYS_BEYOND.map(str::to_owned));
        Ok(reach)
    }

    /// The ids of the Tasks and Workers.
    pub(super) fn jobs(&self) -> Vec<JobId> {
        let old = self.old_archive.clone().map(JobId::Task);
        self.jobs.iter().map(Job::id).chain(old).collect()
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = &Path> {
        self.jobs.iter().map(Job::target)
    }

    pub(super) fn streams(&self) -> Vec<StreamName> {
        let instances = self.instances.iter().map(StreamName::of);
        self.jobs.iter().map(Job::stream).chain(instances).collect()
    }

    pub(super) fn has_dumped(&self, dump: &Path) -> bool {
        let name = dump.file_stem().unwrap_or_default().to_string_lossy();
        let is_from =
            |capture: &RangeInclusive<_>| modified(dump).is_some_and(|at| capture.contains(&at));
        self.dumps.contains(&*name) || self.captured.as_ref().is_some_and(is_from)
    }

    /// The person must hear of work that is lost for good, even if nobody has looked for it yet.
    fn add_job(&mut self, job: Job, ops: &Ops) {
        let environment = &ops.context.environment;
        self.jobs.push(jobs::complete(&ops.log, job, environment));
    }

    /// A lead's Workers have its words as their tasks.
    fn add_worker(&mut self, id: &WorkerId, ops: &Ops) -> Result<(), Error> {
        let lead_of = |worker: &WorkerId| start(&ops.log, worker).and_then(|(_, start)| start.lead);
        if lead_of(id).is_some() {
            let place = "The record of its lead. `pi-freebuff workers --all` lists that";
            self.beyond.push(place.to_owned());
        }
        let worker = ops.worker(id)?;
        self.add_job(ops.log.job_of(worker.clone())?, ops);
        if worker.role == Role::Lead && worker.agent.is_some() {
            for other in ops.all_workers()? {
                if start(&ops.log, &other.id).is_some_and(|(_, start)| start.lead == worker.agent) {
                    self.add_job(ops.log.job_of(other)?, ops);
                }
            }
        }
        Ok(())
    }

    /// One turn of a capture takes the whole capture with it.
    fn add_named_task(&mut self, id: &TaskId, ops: &Ops) -> store::Result<()> {
        let instance = ops.log.view(id)?.and_then(|task| task.instance);
        match instance {
            Some((capture, _)) if is_capture(&ops.log, &capture) => self.add_capture(capture, ops),
            _ => self.add_chat(id, ops),
        }
    }

    /// Each turn of a capture shows the others, or their drafts.
    fn add_capture(&mut self, capture: InstanceId, ops: &Ops) -> store::Result<()> {
        let log = &ops.log;
        if let Some((origin, _)) = start(log, &capture) {
            let length = log.last_event_at(&StreamName::of(&capture))? + LAST_DUMPS;
            self.captured = Some(date(origin.started_at)..=date(origin.started_at + length));
        }
        self.instances.push(capture.clone());
        for task in all_tasks(log)? {
            if instance_of(&task) == Some(&capture) {
                self.add_chat(&task.id, ops)?;
            }
        }
        Ok(())
    }

    /// The Task, and every later one that goes on in its chat and so shows it.
    fn add_chat(&mut self, first: &TaskId, ops: &Ops) -> store::Result<()> {
        let mut chats = Vec::<ChatId>::new();
        let all = all_tasks(&ops.log)?.into_iter();
        for task in all.skip_while(|task| task.id != *first) {
            let continues = task.continues.as_ref();
            if self.tasks().any(|known| known.id == task.id) {
                continue;
            } else if task.id == *first || continues.is_some_and(|chat| chats.contains(chat)) {
                chats.extend(chat_of(&task).cloned());
                self.add_task(task, ops)?;
            } else if instance_of(&task).is_some_and(|id| self.instances.contains(id)) {
                self.check_first_screen(&task.id, &ops.log);
            }
        }
        Ok(())
    }

    fn add_task(&mut self, task: TaskView, ops: &Ops) -> store::Result<()> {
        let log = &ops.log;
        let mut cwd = task.root().to_owned();
        // A damaged stream is forgotten too, so events that can't be read are passed over.
        for event in log.events(&task.id).flatten() {
            match event.value {
                Event::Start(_, start) if start.policy.run_in == RunIn::Workspace => {
                    cwd = log.dir().workspace();
                }
                Event::Input(Input::Attached(attached))
                    if !self.instances.contains(&attached.instance) =>
                {
                    self.instances.push(attached.instance);
                }
                Event::Decision(decision) => {
                    if let Action::Dump(key, _) = decision.action {
                        self.dumps.insert(key.to_string());
                    }
                }
                _ => {}
            }
        }
        if let Some(chat) = chat_of(&task) {
            let folder = Freebuff::of(&ops.config).chats(&cwd).join(chat.as_str());
            let folder = folder.display();
            let place = format!("freebuff's history of prompts, and its chat folder {folder}");
            if !self.beyond.contains(&place) {
                self.beyond.push(place);
            }
        }
        self.add_job(log.job_of(task)?, ops);
        Ok(())
    }

    /// `/new` empties the screen before an Instance is lent again, unless freebuff was slow to draw
    /// that.
    fn check_first_screen(&mut self, later: &TaskId, log: &Log) {
        let mut events = log.events(later).flatten();
        let keyframe = events.find_map(|event| match event.value {
            Event::Input(Input::Attached(attached)) => attached.keyframe,
            _ => None,
        });
        let Some(screen) = keyframe.map(|keyframe| Terminal::from(&keyframe).text()) else {
            return;
        };
        let shows = |text: &str| {
            let start: String = text.chars().take(*TELLING_LENGTH.end()).collect();
            start.len() >= *TELLING_LENGTH.start() && screen.contains(&start)
        };
        let is_shown = |task: &TaskView| {
            let last_line = task.answer().and_then(|answer| answer.lines().last());
            shows(&format!("Task: {}", task.title)) || last_line.is_some_and(shows)
        };
        if self.tasks().any(is_shown) {
            self.beyond.push(format!(
                "The first screen of Task {later}, which still shows it. Forget that too"
            ));
        }
    }

    /// A copy stays for as long as a Task that is not forgotten waits in it.
    fn note_shared_copies(&mut self, log: &Log) -> store::Result<()> {
        let ids = self.jobs();
        for other in log.facts()?.copies {
            let is_shared = |job: &Job| job.has_open_copy && job.copy() == Some(&other.path);
            if !ids.contains(&other.task_id) && self.jobs.iter().any(is_shared) {
                self.beyond.push(format!(
                    "The copy that it shares with Task {}, until that is applied or discarded",
                    other.task_id
                ));
            }
        }
        Ok(())
    }

    fn tasks(&self) -> impl Iterator<Item = &TaskView> {
        self.jobs.iter().filter_map(Job::task)
    }
}

/// What will be removed.
impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titled = |job: &Job| format!("{job}: {}", job.title());
        let mut removed: Vec<_> = self.jobs.iter().map(titled).collect();
        removed.extend(self.old_archive.iter().map(|id| format!("Task {id}")));
        if let (Some(capture), Some(_)) = (self.instances.first(), &self.captured) {
            removed.push(format!("The capture {capture}"));
        }
        let heading = "This removes the prompts, answers, screens, archives and snapshots of";
        writeln!(f, "{}", list(heading, &removed))?;
        write!(f, "None of them can then be shown, replayed or undone.")?;

        let lost = Vec::from_iter(self.traces.last_copies.iter().cloned());
        if let Some(loss) = view::lost_for_good(&lost, false) {
            write!(f, "\n{loss}")?;
        }
        let elsewhere = Vec::from_iter(self.traces.held_elsewhere.iter().cloned());
        if !elsewhere.is_empty() {
            write!(f, "\n{}", list(HELD_ELSEWHERE, &elsewhere))?;
        }
        for id in self
            .jobs
            .iter()
            .filter(|job| job.has_open_copy)
            .map(Job::id)
        {
            write!(
                f,
                "\nThe work of {id} has not been applied, and goes with it."
            )?;
        }
        Ok(())
    }
}

/// Oldest first.
fn all_tasks(log: &Log) -> store::Result<Vec<TaskView>> {
    let ids = log.ids::<Task>("", usize::MAX)?;
    let views = ids.iter().rev().map(|id| log.view(id));
    views.filter_map(Result::transpose).collect()
}

fn instance_of(task: &TaskView) -> Option<&InstanceId> {
    task.instance.as_ref().map(|(instance, _)| instance)
}

fn chat_of(task: &TaskView) -> Option<&ChatId> {
    task.ending.as_ref()?.value.chat.as_ref()
}

/// A stream's first event, unless there is no such stream or it is damaged.
fn start<M: Machine>(log: &Log, id: &Id<M>) -> Option<(Origin, M::Start)> {
    match log.events(id).next()?.ok()?.value {
        Event::Start(origin, start) => Some((origin, start)),
        _ => None,
    }
}

fn is_capture(log: &Log, id: &Id<Instance>) -> bool {
    start(log, id).is_some_and(|(_, start)| start.purpose == Purpose::Capture)
}
