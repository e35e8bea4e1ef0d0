//! What one session can do with the Workers that it started.

use std::time::{Duration, Instant};

use machine::worker::{
    Body, Disposition, Lifecycle, Notice, Role, Sending, TaskState, Topic, Worker, WorkerId,
};
use machine::{Code, Refusal};
use store::{Log, Note, Supervision, WorkerView};

use super::new_worker::checked_text;
use super::{ask, until, view};
use crate::Error;
use crate::jobs::copies::{self, Kept};
use crate::system::{Environment, processes};

/// The host says after 15 s that an exit is unconfirmed. This is for a host that says nothing.
const EXIT: Duration = Duration::from_secs(20);

/// A session, as the controller of its Workers. It keeps nothing that isn't in the log.
pub(crate) struct Controller<'a> {
    pub(crate) log: &'a Log,
    pub(crate) session: &'a str,
    /// Whether it is a lead, which has no person to ask.
    pub(crate) is_lead: bool,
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
        for cursors in self.log.supervised(self.session)? {
            match view(self.log, &cursors.worker) {
                Ok(worker) => workers.push(SupervisedWorker { worker, cursors }),
                // Its host has not started yet.
                Err(Error::Refused(_)) => continue,
                Err(error) => return Err(error),
            }
        }
        Ok(workers)
    }

    /// Whether an event is this controller's to act on. An approval is for the person at the top.
    pub(crate) fn is_told(&self, notice: &Notice) -> bool {
        notice.topic.is_key() && !(self.is_lead && notice.topic == Topic::ApprovalNeeded)
    }

    /// Those of its `live` Workers, and of its leads' Workers, that wait for a person's approval.
    pub(crate) fn awaiting_approval(&self, live: &[&WorkerView]) -> store::Result<Vec<WorkerView>> {
        let mut workers = Vec::from_iter(live.iter().copied().cloned());
        if live.iter().any(|worker| worker.role == Role::Lead) {
            let has_our_lead = |worker: &WorkerView| {
                worker.lead.is_some() && live.iter().any(|lead| lead.agent == worker.lead)
            };
            let all = self.log.open_streams::<Worker>()?.into_iter();
            workers.extend(all.map(|open| open.view).filter(has_our_lead));
        }
        workers.retain(|worker| worker.state.needs_approval);
        Ok(workers)
    }

    /// Its Workers that have not exited.
    pub(crate) fn live(&self) -> Result<Vec<WorkerView>, Error> {
        let all = self.supervised()?.into_iter();
        let all = all.map(|supervised| supervised.worker);
        Ok(all.filter(|worker| !worker.has_ended()).collect())
    }

    pub(crate) async fn send(
        &self,
        id: &WorkerId,
        kind: Sending,
        message: &str,
    ) -> Result<WorkerView, Error> {
        let cursors = self.cursors(id)?;
        let body = Body::Send(kind, checked_text("message", message)?);
        let worker = ask(self.log, id, body).await?;
        // A wait from now on is for what comes of the message, not for what led to it.
        if cursors.delivered > cursors.consumed {
            self.consume(id, cursors.delivered)?;
        }
        Ok(worker)
    }

    /// Aborts its turn, and drops the messages that wait for it.
    pub(crate) async fn stop(&self, id: &WorkerId) -> Result<WorkerView, Error> {
        ask(self.log, id, Body::Stop).await
    }

    /// The first key event after the cursor, if there is one in time and the Worker can still have
    /// one.
    pub(crate) async fn wait(
        &self,
        id: &WorkerId,
        after: Option<u32>,
        patience: Duration,
    ) -> Result<(WorkerView, Option<Notice>), Error> {
        let mut after = after.unwrap_or(self.cursors(id)?.consumed);
        let begun = Instant::now();
        loop {
            let left = patience.saturating_sub(begun.elapsed());
            let worker = until(self.log, id, left, |worker| worker.last_key > after).await?;
            let mut inbox = self.log.inbox(id)?.into_iter();
            if let Some(notice) = inbox.find(|notice| notice.cursor > after && self.is_told(notice))
            {
                self.consume(id, notice.cursor)?;
                return Ok((view(self.log, id)?, Some(notice)));
            } else if worker.last_key <= after {
                return Ok((worker, None));
            }
            after = worker.last_key;
        }
    }

    /// Settles the task, waits for the agent to exit, and only then releases the Worker.
    pub(crate) async fn close(
        &self,
        id: &WorkerId,
        disposition: Disposition,
    ) -> Result<(WorkerView, Option<Kept>), Error> {
        let mut worker = view(self.log, id)?;
        let lifecycle = worker.state.lifecycle_state;
        let is_accepted = worker.state.task_state == TaskState::Accepted;
        if !matches!(lifecycle, Lifecycle::Closing | Lifecycle::Closed) {
            worker = ask(self.log, id, Body::Close(disposition)).await?;
        } else if disposition == Disposition::Accepted && !is_accepted {
            return Err(too_late_to_accept(&worker).into());
        }

        // The next key event is the exit, or the host's word that there has been none.
        let last_key = worker.last_key;
        let worker = until(self.log, id, EXIT, |worker| worker.last_key > last_key).await?;
        if !worker.has_ended() {
            return Err(self.exit_unconfirmed(id)?.into());
        }
        let kept = self.let_go_of_copy(&worker).await?;
        self.release(id)?;
        Ok((worker, kept))
    }

    /// To abandon a Worker is to give up its copy. An accepted one's stays if it holds anything more.
    async fn let_go_of_copy(&self, worker: &WorkerView) -> Result<Option<Kept>, Error> {
        let job = self.log.job_of(worker.clone())?;
        let is_accepted = worker.state.task_state == TaskState::Accepted;
        let log = self.log.clone();
        let let_go = move || {
            let environment = Environment::current();
            if is_accepted {
                return copies::let_go(&log, &job, &environment);
            } else if job.has_open_copy {
                copies::discard(&log, &job, &processes::this(), &environment)?;
            }
            Ok(None)
        };
        tokio::task::spawn_blocking(let_go).await?
    }

    /// Lets go of a Worker, which is left as it is.
    pub(crate) fn release(&self, id: &WorkerId) -> store::Result<()> {
        self.log.note(&Note::WorkerReleased(id.clone()))
    }

    fn cursors(&self, id: &WorkerId) -> Result<Supervision, Error> {
        let mut supervised = self.log.supervised(self.session)?.into_iter();
        let released = || Code::NotFound.because(format!("This session has released Worker {id}."));
        let cursors = supervised.find(|cursors| cursors.worker == *id);
        Ok(cursors.ok_or_else(released)?)
    }

    /// The next wait goes on after `cursor`.
    fn consume(&self, id: &WorkerId, cursor: u32) -> store::Result<()> {
        self.log.note(&Note::WorkerConsumed(id.clone(), cursor))
    }

    fn exit_unconfirmed(&self, id: &WorkerId) -> store::Result<Refusal> {
        let mut inbox = self.log.inbox(id)?.into_iter();
        let why = match inbox.rfind(|notice| notice.topic == Topic::ChildExitUnconfirmed) {
            Some(notice) => notice.summary,
            None => format!("Worker {id} has not exited yet."),
        };
        Ok(Code::ExitUnconfirmed.because(why))
    }
}

fn too_late_to_accept(worker: &WorkerView) -> Refusal {
    let id = &worker.id;
    let edits = match worker.copy {
        Some(_) => format!("`pi-freebuff apply {id}` can still fetch its edits"),
        None => "its edits stay".to_owned(),
    };
    Code::NotAcceptable.because(format!(
        "Worker {id} ended before its work was accepted. Close it as abandoned; {edits}."
    ))
}
