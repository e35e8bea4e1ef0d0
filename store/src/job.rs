//! One view of a Task or a Worker, which folds all of its streams.
//!
//! A job's own stream ends when its agent does. What becomes of its files is in `files/<id>`, and
//! whether its copy still waits is in the machine-wide stream. Readers take a [`Job`], so that none
//! of them has to join the three.

use std::fmt;
use std::path::Path;

use machine::files::{Direction, FilesId, Landing, Work};
use machine::{Id, JobId, Millis, Stamped};

use crate::projection::fold_view;
use crate::work_state::has_own_changes;
use crate::{
    FileEvent, FileNote, FilesView, Log, Projected, Result, StreamName, TaskView, WorkerView,
};

/// All that the log says of one job, short of replaying it.
#[derive(Clone, Debug)]
pub struct Job {
    /// The state of its own stream, with the work that a late snapshot has shown.
    pub agent: Agent,
    /// What format 2 noted of its files, oldest first.
    pub file_notes: Vec<FileNote>,
    /// Whether its files stream has all that its agent has done so far.
    pub is_work_known: bool,
    /// Whether an apply has ever begun to write its work into the Target.
    pub was_applied: bool,
    /// Whether its agent has changed a ref, the index, the stash or the settings of a repository.
    pub has_edited_repository: bool,
    /// Whether it is isolated, and its copy has not been let go of.
    pub has_open_copy: bool,
    /// Where all of its work last went.
    pub landing: Option<Landing>,
    /// Whether this is an isolated job as its Target has seen it. See [`Log::in_original`].
    pub is_original: bool,
    pub(crate) written: Option<Stamped<Direction>>,
    pub(crate) concluded_at: Millis,
    /// Whether its files stream has changes, which may have been made in its copy since its end.
    pub(crate) has_later_changes: bool,
}

/// Who does a job: freebuff in a Task, or another agent as a Worker.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Agent {
    Task(Box<TaskView>),
    Worker(Box<WorkerView>),
}

impl From<TaskView> for Agent {
    fn from(task: TaskView) -> Self {
        Self::Task(Box::new(task))
    }
}

impl From<WorkerView> for Agent {
    fn from(worker: WorkerView) -> Self {
        Self::Worker(Box::new(worker))
    }
}

impl StreamName {
    /// A job's own stream.
    pub fn of_job(job: &JobId) -> Self {
        match job {
            JobId::Task(task) => Self::of(task),
            JobId::Worker(worker) => Self::of(worker),
        }
    }
}

impl Log {
    /// The job with exactly this id.
    pub fn job(&self, id: &JobId) -> Result<Option<Job>> {
        let agent = match id {
            JobId::Task(id) => self.view(id)?.map(Agent::from),
            JobId::Worker(id) => self.view(id)?.map(Agent::from),
        };
        agent.map(|agent| self.job_of(agent)).transpose()
    }

    /// The job whose own stream has been read already.
    pub fn job_of(&self, agent: impl Into<Agent>) -> Result<Job> {
        let job = Job::from_stream(agent);
        let files = self.view(&job.files())?;
        self.joined(job, files)
    }

    /// The same job, read from its events if its stored views lack anything: the rest of a long
    /// answer, some runs or their output, or some of many changes.
    pub fn uncut(&self, job: Job) -> Result<Job> {
        let is_cut = job.is_abridged() || job.task().is_some_and(|task| task.is_cut);
        if !is_cut || job.is_original {
            return Ok(job);
        }
        let agent = match job.id() {
            JobId::Task(id) => Agent::from(self.folded(&id)?),
            JobId::Worker(id) => Agent::from(self.folded(&id)?),
        };
        let whole = Job::from_stream(agent);
        let mut files = self.view(&whole.files())?;
        // A Task mostly has its work in its own stream.
        if files.is_some() && !whole.is_work_known {
            files = Some(self.folded(&whole.files())?);
        }
        self.joined(whole, files)
    }

    fn folded<M: Projected>(&self, id: &Id<M>) -> Result<M::View> {
        Ok(self.read(|connection| fold_view(connection, id))?.1)
    }

    fn joined(&self, mut job: Job, files: Option<FilesView>) -> Result<Job> {
        let id = job.id();
        if job.copy().is_some() {
            let copies = self.facts()?.copies;
            job.has_open_copy = copies.iter().any(|copy| copy.task_id == id);
        }
        job.add_file_notes(self.file_notes(&id)?);
        if let Some(files) = files {
            job.add_files(files);
        }
        Ok(job)
    }

    /// An isolated job as if it had worked in place, with the edits that its Target got meanwhile.
    /// There is none unless that was recorded.
    pub fn in_original(&self, job: &Job) -> Result<Option<Job>> {
        let Some(files) = self.view(&job.id().original_files())? else {
            return Ok(None);
        };
        let mut agent = job.agent.clone();
        let work = files.work.clone();
        match &mut agent {
            Agent::Task(task) => {
                task.copy = None;
                task.work = work;
            }
            Agent::Worker(worker) => {
                worker.copy = None;
                worker.work = work;
            }
        }
        let mut original = Job::from_stream(agent);
        original.is_original = true;
        original.is_work_known = files.is_up_to_date;
        original.add_files(files);
        Ok(Some(original))
    }

    /// The same job, with what has since been added to its files stream.
    pub fn refreshed(&self, job: &Job) -> Result<Job> {
        if job.is_original {
            return Ok(self.in_original(job)?.unwrap_or_else(|| job.clone()));
        }
        self.job_of(job.agent.clone())
    }

    /// When a job was last at work, undone or applied, since the Unix epoch.
    pub fn last_used(&self, job: &Job) -> Result<Millis> {
        let mut latest = self.last_event_at(&job.stream())?;
        for files in [job.id().files(), job.id().original_files()] {
            if self.view(&files)?.is_some() {
                latest = latest.max(self.last_event_at(&StreamName::of(&files))?);
            }
        }
        let noted = job.file_notes.iter().map(|note| note.at);
        Ok(job.started_at() + noted.fold(latest, Millis::max))
    }
}

impl Job {
    /// A job of which only its own stream is known, such as an exported one.
    pub fn from_stream(agent: impl Into<Agent>) -> Self {
        let mut job = Self {
            agent: agent.into(),
            file_notes: Vec::new(),
            is_work_known: false,
            was_applied: false,
            has_edited_repository: false,
            has_open_copy: false,
            landing: None,
            is_original: false,
            written: None,
            concluded_at: Millis(0),
            has_later_changes: false,
        };
        job.has_open_copy = job.copy().is_some();
        job.is_work_known = job.task().is_some_and(|task| task.work.is_some());
        job
    }

    fn add_file_notes(&mut self, notes: Vec<FileNote>) {
        for note in &notes {
            if let FileEvent::Writing(writing) = &note.event {
                self.was_applied |= writing.direction == Direction::Apply;
                self.written = Some(Stamped {
                    at: note.at,
                    value: writing.direction,
                });
            }
            if let FileEvent::LateSnapshot { work, commands } = &note.event
                && !self.is_work_known
            {
                self.settle(work.clone(), commands.clone());
                self.is_work_known = true;
            }
        }
        self.file_notes = notes;
    }

    /// Folds in its files stream.
    pub fn add_files(&mut self, files: FilesView) {
        self.was_applied |= files.was_applied;
        self.written = files.written.or(self.written.take());
        self.landing = files.landing;
        self.has_edited_repository = files.has_edited_repository;
        self.concluded_at = files.concluded_at;
        self.has_later_changes = files.work.as_deref().is_some_and(has_own_changes);
        // A Task's own stream gets its work with its commands, unless its host has died.
        let commands = files.late_commands;
        if let Some(work) = files.work
            && (commands.is_some() || self.worker().is_some())
        {
            self.settle(work, commands.unwrap_or_default());
            self.is_work_known = files.is_up_to_date;
        }
    }

    /// Adds work that its own stream lacks, and the commands that were found with it.
    pub fn settle(&mut self, work: Box<Work>, commands: Vec<String>) {
        match &mut self.agent {
            Agent::Task(task) if task.is_unsettled() => {
                task.commands = commands;
                task.settle(work);
            }
            Agent::Task(_) => {}
            Agent::Worker(worker) => worker.work = Some(work),
        }
    }

    /// Adds a warning for this reader alone. A Worker's state has no place for one.
    pub fn warn(&mut self, warning: String) {
        if let Agent::Task(task) = &mut self.agent {
            task.warnings.push(warning);
        }
    }

    /// The name by which callers know it.
    pub fn id(&self) -> JobId {
        match &self.agent {
            Agent::Task(task) => task.id.clone().into(),
            Agent::Worker(worker) => worker.id.clone().into(),
        }
    }

    /// Its state, if it is a Task.
    pub fn task(&self) -> Option<&TaskView> {
        match &self.agent {
            Agent::Task(task) => Some(task),
            Agent::Worker(_) => None,
        }
    }

    /// Its state, if it is a Worker.
    pub fn worker(&self) -> Option<&WorkerView> {
        match &self.agent {
            Agent::Task(_) => None,
            Agent::Worker(worker) => Some(worker),
        }
    }

    /// The name of its own stream.
    pub fn stream(&self) -> StreamName {
        StreamName::of_job(&self.id())
    }

    /// The id of the stream of its files.
    pub fn files(&self) -> FilesId {
        match self.is_original {
            true => self.id().original_files(),
            false => self.id().files(),
        }
    }

    /// One short line by which a person recognises it.
    pub fn title(&self) -> &str {
        match &self.agent {
            Agent::Task(task) => &task.title,
            Agent::Worker(worker) => &worker.title,
        }
    }

    /// When it started, since the Unix epoch.
    pub fn started_at(&self) -> Millis {
        match &self.agent {
            Agent::Task(task) => task.started_at,
            Agent::Worker(worker) => worker.started_at,
        }
    }

    /// Whether its own stream has its last decision.
    pub fn has_ended(&self) -> bool {
        match &self.agent {
            Agent::Task(task) => task.ending.is_some(),
            Agent::Worker(worker) => worker.has_ended(),
        }
    }

    /// The user's folder that its work is for.
    pub fn target(&self) -> &Path {
        match &self.agent {
            Agent::Task(task) => &task.target,
            Agent::Worker(worker) => worker.target.as_ref().unwrap_or(&worker.cwd),
        }
    }

    /// The private copy that it works in, if it is isolated.
    pub fn copy(&self) -> Option<&Path> {
        match &self.agent {
            Agent::Task(task) => task.copy.as_deref(),
            Agent::Worker(worker) => worker.copy.as_deref(),
        }
    }

    /// Whether the two have worked in one copy, so that the later has built on the earlier.
    pub fn shares_copy_with(&self, other: &Self) -> bool {
        let first = |job: &Self| {
            let task = job.task()?;
            Some(task.builds_on.as_ref().unwrap_or(&task.id).clone())
        };
        // Format 2 recorded no `builds_on`.
        let is_open = self.has_open_copy && other.has_open_copy;
        self.copy().is_some()
            && self.copy() == other.copy()
            && (is_open || first(self) == first(other))
    }

    /// The folder whose files it changes: its copy, or else its Target.
    pub fn root(&self) -> &Path {
        self.copy().unwrap_or(self.target())
    }

    /// Whether it has the snapshot from which its changes count.
    pub fn has_snapshots(&self) -> bool {
        match &self.agent {
            Agent::Task(task) => task.first_snapshot.is_some() || self.is_original,
            Agent::Worker(worker) => worker.target.is_some(),
        }
    }

    /// Whether its work lists only some of its changes.
    pub fn is_abridged(&self) -> bool {
        self.work().is_some_and(|work| work.unlisted.is_some())
    }

    /// What became of the files, as of its latest recorded comparison. It may be abridged.
    pub fn work(&self) -> Option<&Work> {
        match &self.agent {
            Agent::Task(task) => task.work.as_deref(),
            Agent::Worker(worker) => worker.work.as_deref(),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.id().with_noun())
    }
}
