//! Which job a call means: the one that it names, or else the one that its command takes by
//! default.

use std::collections::BTreeSet;

use machine::task::{Task, TaskId};
use machine::worker::{Worker, WorkerId};
use machine::{Code, JobId, Outcome, Refusal};
use store::{Job, TaskView, WorkState};

use super::Ops;
use crate::Error;
use crate::jobs::{self, Lookup};
use crate::tasks::Queue;

/// How far back the newest Task of a folder or of a session is looked for.
const RECENT: usize = 1000;

/// What a job's work is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Apply,
    Branch,
    Discard,
}

impl Purpose {
    fn suits(self, job: &Job) -> bool {
        match (self, job.work_state()) {
            (_, Some(WorkState::Waiting)) | (Self::Apply, Some(WorkState::Undone)) => true,
            (Self::Branch, Some(WorkState::Undone)) => job.branch().is_none(),
            (Self::Branch, Some(WorkState::Applied)) => {
                job.branch().is_none() && job.copy().is_none()
            }
            _ => false,
        }
    }

    fn nothing_suits(self) -> Refusal {
        let advice = "Give an id: `pi-freebuff tasks` lists them.";
        match self {
            Self::Discard => {
                Code::NoCopy.because(format!("No work waits in this project. {advice}"))
            }
            Self::Apply | Self::Branch => Code::UnknownTask.because(format!(
                "No work in this project waits, or was undone. {advice}"
            )),
        }
    }
}

impl Ops {
    pub(super) fn lookup(&self) -> Lookup<'_> {
        Lookup {
            log: &self.log,
            session: self.context.who.agent(),
            directory: &self.context.directory,
        }
    }

    /// The Task with this name, or else the caller's newest.
    pub(crate) fn find_task(&self, name: Option<&str>) -> Result<TaskId, Error> {
        if let Some(name) = name {
            return self.lookup().task(name);
        }
        let none = match self.context.who.agent() {
            Some(_) => "This session has run no Task lately.",
            None => "No Task has run yet.",
        };
        let newest = self.newest_task(|task| self.is_callers(task))?;
        Ok(newest.ok_or_else(|| Code::UnknownTask.because(none))?)
    }

    pub(crate) fn find_worker(&self, name: &str) -> Result<WorkerId, Error> {
        self.lookup().worker(name)
    }

    /// The job with this name, or else the caller's newest Task.
    pub(crate) fn find_job(&self, name: Option<&str>) -> Result<JobId, Error> {
        match name {
            Some(name) => self.lookup().job(name),
            None => self.find_task(None).map(JobId::Task),
        }
    }

    /// The newest Task that worked on the caller's folder. The newest of all may be another project's.
    pub(super) fn newest_here(&self) -> Result<JobId, Error> {
        let none =
            "No Task has run in this folder lately. Give its id: `pi-freebuff tasks` lists them.";
        let newest = self.tasks_here()?.next().transpose()?;
        Ok(newest.ok_or_else(|| Code::UnknownTask.because(none))?.id())
    }

    /// The newest of them that has changed anything, or may yet.
    pub(super) fn newest_with_changes(&self) -> store::Result<Option<Job>> {
        let mut tasks = self.tasks_here()?;
        let newest = tasks.find(|job| job.as_ref().map_or(true, Job::has_changed_anything));
        newest.transpose()
    }

    /// The one of them that was applied last, if that was after `job` came into its state.
    pub(super) fn applied_since(&self, job: &Job) -> store::Result<Option<Job>> {
        let mut tasks = self.tasks_here()?.collect::<store::Result<Vec<_>>>()?;
        tasks.retain(|other| {
            other.is_applied_to_files()
                && other.in_state_since() > job.in_state_since()
                && !other.shares_copy_with(job)
        });
        Ok(tasks.into_iter().max_by_key(Job::in_state_since))
    }

    /// Newest first.
    fn tasks_here(&self) -> store::Result<impl Iterator<Item = store::Result<Job>>> {
        let directory = dunce::canonicalize(&self.context.directory).unwrap_or_default();
        let is_here = move |task: &TaskView| {
            let is_dropped = matches!(task.outcome(), Some(Outcome::Dropped(_)));
            task.instance.is_some() && !is_dropped && directory.starts_with(&task.target)
        };
        let read = move |id: TaskId| {
            let task = self.log.view(&id)?.filter(&is_here);
            task.map(|task| self.log.job_of(task)).transpose()
        };
        let ids = self.log.ids::<Task>("", RECENT)?.into_iter();
        Ok(ids.filter_map(move |id| read(id).transpose()))
    }

    /// The job with this name, or else the one whose work in the caller's folder has most recently
    /// become fit for the `purpose`.
    pub(crate) fn find_work(&self, name: Option<&str>, purpose: Purpose) -> Result<JobId, Error> {
        if let Some(name) = name {
            return self.lookup().job(name);
        }
        let mut ids = BTreeSet::from_iter(
            self.log
                .facts()?
                .copies
                .into_iter()
                .map(|copy| copy.task_id),
        );
        if purpose != Purpose::Discard {
            ids.extend(
                self.log
                    .ids::<Task>("", RECENT)?
                    .into_iter()
                    .map(JobId::Task),
            );
            ids.extend(
                self.log
                    .ids::<Worker>("", RECENT)?
                    .into_iter()
                    .map(JobId::Worker),
            );
        }
        let directory = dunce::canonicalize(&self.context.directory).unwrap_or_default();
        let mut fit = Vec::new();
        for id in ids {
            // A Worker's work is its controller's business.
            let is_open = self.context.who.agent().is_none() || matches!(id, JobId::Task(_));
            let job = self
                .log
                .job(&id)?
                .filter(|job| directory.starts_with(job.target()));
            fit.extend(job.filter(|job| is_open && purpose.suits(job)));
        }
        let latest = fit.into_iter().max_by_key(Job::in_state_since);
        self.lookup()
            .job(latest.ok_or_else(|| purpose.nothing_suits())?.id().as_str())
    }

    /// The jobs with these names, or else the one whose work has most recently begun to wait.
    pub(crate) fn find_to_discard(&self, names: &[String]) -> Result<Vec<JobId>, Error> {
        if names.is_empty() {
            return Ok(vec![self.find_work(None, Purpose::Discard)?]);
        }
        names.iter().map(|name| self.lookup().job(name)).collect()
    }

    /// The newest Task of the caller's project, less those that ended before freebuff had them.
    pub(crate) fn task_to_continue(&self) -> Result<TaskId, Error> {
        let target = jobs::target::resolve(&self.context.directory, &self.config)?;
        let has_turn = |task: &TaskView| task.was_acked() || task.ending.is_none();
        let newest = self.newest_task(|task| task.target == target && has_turn(task))?;
        let none = "No Task has run in this project lately, so there is none to go on from.";
        Ok(newest.ok_or_else(|| Code::BadFollowUp.because(none))?)
    }

    /// The Task that has the Lock, whoever's it is.
    pub(crate) fn active_task(&self) -> Result<Option<TaskId>, Error> {
        Ok(Queue::read(&self.log)?.active.map(|task| task.id))
    }

    /// The caller's active Task, or else the one of its Tasks that is next.
    pub(crate) fn task_in_flight(&self) -> Result<Option<TaskId>, Error> {
        Ok(self.tasks_in_flight()?.into_iter().next())
    }

    /// The caller's Tasks that have not ended, in the order of their turns.
    pub(crate) fn tasks_in_flight(&self) -> Result<Vec<TaskId>, Error> {
        let queue = Queue::read(&self.log)?;
        let in_flight = queue.active.into_iter().chain(queue.waiting);
        let own = in_flight.filter(|task| self.is_callers(&task.view));
        Ok(own.map(|task| task.id).collect())
    }

    /// Refuses a session that did not submit the Task.
    pub(crate) fn check_owner(&self, task: &TaskId) -> Result<(), Error> {
        self.lookup().check_owner(task)
    }

    /// For a session with no Task of its own, the refusal that says whose the active one is.
    pub(crate) fn not_callers(&self) -> Option<Error> {
        self.check_owner(&self.active_task().ok()??).err()
    }

    /// All that the log says of a job.
    pub(crate) fn job(&self, id: &JobId) -> Result<Job, Error> {
        jobs::read(&self.log, id)
    }

    fn is_callers(&self, task: &TaskView) -> bool {
        let agent = self.context.who.agent();
        agent.is_none() || task.session.as_deref() == agent
    }

    pub(super) fn newest_task(
        &self,
        is_meant: impl Fn(&TaskView) -> bool,
    ) -> store::Result<Option<TaskId>> {
        for id in self.log.ids::<Task>("", RECENT)? {
            if self.log.view(&id)?.is_some_and(|task| is_meant(&task)) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}
