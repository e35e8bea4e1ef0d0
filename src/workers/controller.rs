//! What one session can do with the Workers that it started.

use std::time::Duration;

use machine::Code;
use machine::worker::{Body, Disposition, Lifecycle, Notice, Sending, TaskState, Topic};
use store::{Log, Note, Supervision, WorkerView};

use super::launch::checked_text;
use super::{ask, not_found, until, view};
use crate::Error;
use crate::jobs::{self, copies};
use crate::system::Environment;

/// The host says after 15 s that an exit is unconfirmed. This is for a host that says nothing.
const EXIT: Duration = Duration::from_secs(20);

/// A session, as the controller of its Workers. It keeps nothing that isn't in the log.
pub(crate) struct Controller<'a> {
    pub(crate) log: Log,
    pub(crate) session: &'a str,
}

/// A Worker that its controller has not released.
pub(crate) struct SupervisedWorker {
    pub(crate) worker: WorkerView,
    pub(crate) cursors: Supervision,
}

impl SupervisedWorker {
    /// Whether it has key events that the session hasn't got.
    pub(crate) fn has_news(&self) -> bool {
        self.worker.last_key > self.cursors.delivered
    }
}

impl Controller<'_> {
    /// Its Workers, oldest first. Those that exited by themselves stay until they are closed.
    pub(crate) fn supervised(&self) -> Result<Vec<SupervisedWorker>, Error> {
        let mut workers = Vec::new();
        for cursors in self
            .log
            .facts()?
            .workers
            .into_iter()
            .filter(|it| it.session == self.session)
        {
            match view(&self.log, &cursors.worker) {
                Ok(worker) => workers.push(SupervisedWorker { worker, cursors }),
                // Its host has not started yet.
                Err(Error::Refused(_)) => continue,
                Err(error) => return Err(error),
            }
        }
        Ok(workers)
    }

    /// Its Workers that have not exited.
    pub(crate) fn live(&self) -> Result<Vec<WorkerView>, Error> {
        Ok(self
            .supervised()?
            .into_iter()
            .map(|it| it.worker)
            .filter(|worker| !worker.has_ended())
            .collect())
    }

    /// The one with exactly this id.
    pub(crate) fn get(&self, id: &str) -> Result<SupervisedWorker, Error> {
        let mut all = self.log.facts()?.workers.into_iter();
        let cursors = all.find(|it| it.session == self.session && it.worker.as_str() == id.trim());
        let cursors = cursors.ok_or_else(|| not_found(id))?;
        Ok(SupervisedWorker {
            worker: view(&self.log, &cursors.worker)?,
            cursors,
        })
    }

    pub(crate) async fn send(
        &self,
        id: &str,
        kind: Sending,
        message: &str,
    ) -> Result<WorkerView, Error> {
        let SupervisedWorker { worker, cursors } = self.get(id)?;
        let worker = ask(
            &self.log,
            &worker.id,
            Body::Send(kind, checked_text("message", message)?),
        )
        .await?;
        // A wait from now on is for what comes of the message, not for what led to it.
        if cursors.delivered > cursors.consumed {
            self.log
                .note(&Note::WorkerConsumed(cursors.worker, cursors.delivered))?;
        }
        Ok(worker)
    }

    pub(crate) async fn stop(&self, id: &str) -> Result<WorkerView, Error> {
        ask(&self.log, &self.get(id)?.worker.id, Body::Stop).await
    }

    /// The first key event after the cursor, if there is one in time and the Worker can still have one.
    pub(crate) async fn wait(
        &self,
        id: &str,
        after: Option<u32>,
        patience: Duration,
    ) -> Result<(WorkerView, Option<Notice>), Error> {
        let SupervisedWorker { worker, cursors } = self.get(id)?;
        let after = after.unwrap_or(cursors.consumed);
        let worker = until(&self.log, &worker.id, patience, |worker| {
            worker.last_key > after
        })
        .await?;
        let notice = self
            .log
            .inbox(&worker.id)?
            .into_iter()
            .find(|it| it.cursor > after && it.topic.is_key());
        if let Some(notice) = &notice {
            self.log
                .note(&Note::WorkerConsumed(worker.id.clone(), notice.cursor))?;
        }
        Ok((view(&self.log, &worker.id)?, notice))
    }

    /// Settles the task, waits for the agent to exit, and only then releases the Worker.
    pub(crate) async fn close(
        &self,
        id: &str,
        disposition: Disposition,
    ) -> Result<WorkerView, Error> {
        let mut worker = self.get(id)?.worker;
        let id = worker.id.clone();
        if !matches!(
            worker.state.lifecycle_state,
            Lifecycle::Closing | Lifecycle::Closed
        ) {
            worker = ask(&self.log, &id, Body::Close(disposition)).await?;
        } else if disposition == Disposition::Accepted
            && worker.state.task_state != TaskState::Accepted
        {
            let edits = if worker.copy.is_some() {
                format!("`pi-freebuff apply {id}` can still fetch its edits")
            } else {
                "its edits stay".to_owned()
            };
            let why = format!(
                "Worker {id} ended before its work was accepted. Close it as abandoned; {edits}."
            );
            return Err(Code::NotAcceptable.because(why).into());
        }

        let worker = until(&self.log, &id, EXIT, |now| now.last_key > worker.last_key).await?;
        if worker.has_ended() {
            if worker.copy.is_some() {
                // If its host died, the copy has work that no snapshot holds yet.
                let job = self.log.job_of(worker.clone())?;
                jobs::work(&self.log, &job, &Environment::current())?;
                copies::close(&self.log, &job.id())?;
            }
            self.release(&worker)?;
            return Ok(worker);
        }
        let overdue = self
            .log
            .inbox(&id)?
            .into_iter()
            .rfind(|it| it.topic == Topic::ChildExitUnconfirmed);
        let why = overdue.map_or_else(
            || format!("Worker {id} has not exited yet."),
            |notice| notice.summary,
        );
        Err(Code::ExitUnconfirmed.because(why).into())
    }

    /// Lets go of a Worker, which is left as it is.
    pub(crate) fn release(&self, worker: &WorkerView) -> store::Result<()> {
        self.log.note(&Note::WorkerReleased(worker.id.clone()))
    }
}
