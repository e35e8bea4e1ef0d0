//! How any process looks at a Task, waits for it and cancels it, whichever process runs it.

use std::time::Duration;

use machine::Phase;
use machine::task::{Task, TaskId};
use store::{Leased, Log, StreamName};

use super::{Handle, Queue, abandon_orphaned_tasks, recovery, stop_requests};
use crate::system::Environment;
use crate::system::wait::Wait;
use crate::view::TaskResult;
use crate::{Error, jobs};

/// How long a Task's process may take to write the archive, once the ending is in the log.
const ARCHIVING: Duration = Duration::from_secs(2);
/// How long a Task's process may take to carry out a cancel.
const CANCELLING: Duration = Duration::from_secs(5);

/// One Task, as a caller follows it.
#[derive(Clone)]
pub struct Watch {
    log: Log,
    id: TaskId,
    /// If this process runs the Task, it hears of each change at once. It also has an ending that
    /// the log could not take.
    handle: Option<Handle>,
    wants_all_files: bool,
}

impl Watch {
    /// `handle` is the Task's, if this process runs it.
    pub fn new(log: Log, id: TaskId, handle: Option<Handle>) -> Self {
        Self {
            log,
            id,
            handle,
            wants_all_files: false,
        }
    }

    /// Whether its result lists every change, however many there are. That takes longer.
    pub(crate) fn with_all_files(self, wants_all_files: bool) -> Self {
        Self {
            wants_all_files,
            ..self
        }
    }

    /// The Task that it follows.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// Whether this process is running the Task now.
    pub fn is_run_here(&self) -> bool {
        self.handle.as_ref().is_some_and(Handle::is_running)
    }

    /// The Task as it stands, with its place if it waits.
    pub fn look(&self) -> Result<TaskResult, Error> {
        match self.handle.as_ref().map(Handle::result) {
            Some(result) if result.is_over() => Ok(match self.log.job(&self.id.clone().into()) {
                Ok(Some(job)) if job.has_ended() => result.with_state_of(&job),
                _ => result,
            }),
            own => Ok(TaskResult {
                preparing: own.and_then(|own| own.preparing),
                ..self.read()?
            }),
        }
    }

    /// Waits until the Task has ended, or `enough` holds, or `patience` is up. `enough` sees every
    /// look.
    pub async fn until(
        &self,
        patience: Duration,
        mut enough: impl FnMut(&TaskResult) -> bool,
    ) -> Result<TaskResult, Error> {
        let mut handle = self.handle.clone();
        let wait = Wait::up_to(patience);
        loop {
            let result = self.look()?;
            if result.is_over() && !self.is_being_written()? {
                return Ok(result);
            } else if result.is_over() {
                break;
            } else if enough(&result) || !next_look(&wait, &mut handle).await {
                return Ok(result);
            }
        }

        // Whoever has the result may open its archive at once.
        let wait = Wait::up_to(ARCHIVING);
        while self.is_being_written()? && next_look(&wait, &mut handle).await {}
        self.look()
    }

    /// Cancels a Task that waits or is active, and returns it as it then stands. If its process
    /// doesn't answer, this one ends the Task's Instance, and the Task is cancelled when that
    /// process goes on.
    pub async fn cancel(&self) -> Result<TaskResult, Error> {
        let asked = match &self.handle {
            Some(handle) => {
                handle.cancel();
                Ok(())
            }
            None => stop_requests::ask_cancel(self.log.dir(), &self.id),
        };
        let patience = asked.as_ref().map_or(Duration::ZERO, |()| CANCELLING);
        let mut result = self.until(patience, |_| false).await?;
        if result.is_over() {
            stop_requests::forget_cancel(self.log.dir(), &self.id);
            return Ok(result);
        }

        let fate = if recovery::end_instance_of(&self.log, &self.id)? {
            "Its freebuff was ended. The Task ends when that process goes on."
        } else {
            asked?;
            "The Task is cancelled when that process goes on."
        };
        let warning = format!("Its process did not answer. {fate}");
        result.warnings.push(warning);
        Ok(result)
    }

    fn read(&self) -> Result<TaskResult, Error> {
        let Self { log, id, .. } = self;
        abandon_orphaned_tasks(log)?;
        // Read before the Task, so that one which ends in between is not taken for an orphan.
        let is_orphan = Queue::read(log)?.orphans.contains(id);
        let is_sealed = !self.is_being_written()?;
        let mut job = jobs::read(log, &id.clone().into())?;
        let is_cut = job.task().is_some_and(|task| task.is_cut);
        if job.has_ended() && (is_cut || self.wants_all_files) {
            job = log.uncut(job)?;
        }
        if is_sealed {
            job = jobs::complete(log, job, &Environment::current());
        }
        let task = job.task().expect("it was read by a Task's id");

        let mut result = TaskResult::new(task, Some(log.dir())).with_state_of(&job);
        if !result.is_over() {
            if is_orphan {
                result.abandon();
            } else if result.phase == Phase::Queued {
                let sight = Queue::look(log, Some(id))?;
                // It may have got the Lock since it was read, and doesn't wait for itself.
                if sight.active.as_ref().is_none_or(|active| active.id != *id) {
                    result.place = sight.place();
                }
            }
        } else if is_sealed {
            let is_missing =
                |archive: &mut std::path::PathBuf| !archive.join("meta.json").is_file();
            if result.archive_path.take_if(is_missing).is_some() {
                let warning = "Its archive is missing. `pi-freebuff log rebuild` writes it.";
                result.warnings.push(warning.to_owned());
            }
        }
        Ok(result)
    }

    /// Whether a process is still at work on the Task's stream.
    fn is_being_written(&self) -> store::Result<bool> {
        if let Some(handle) = &self.handle {
            return Ok(handle.is_running());
        }
        let stream = StreamName::of(&self.id);
        if !self.log.is_leased(Leased::Stream(&stream))? {
            return Ok(false);
        }
        let open = self.log.open_streams::<Task>()?;
        Ok(open.iter().any(|task| task.id == self.id))
    }
}

/// Waits until the Task may have changed, and says whether that was in time.
async fn next_look(wait: &Wait, handle: &mut Option<Handle>) -> bool {
    match handle {
        Some(handle) if handle.is_running() => wait.until(handle.changed()).await,
        _ => wait.again().await,
    }
}
