//! What a person can do with the Workers of any session, and a session with its own.

use std::time::Duration;

use machine::Code;
use machine::worker::{Body, Worker, WorkerId};
use store::WorkerView;

use super::Ops;
use crate::Error;
use crate::system::processes;
use crate::workers::host::ROLE_VAR;
use crate::workers::{self, Controller, adopt_orphaned_workers};

/// How long a host that has agreed to end its Worker may take.
const ENDING: Duration = Duration::from_secs(5);

impl Ops {
    /// The caller's hold on the Workers that it has started.
    pub(crate) fn controller(&self) -> Controller<'_> {
        Controller {
            log: &self.log,
            session: self.context.who.agent().unwrap_or_default(),
            is_lead: self.context.environment.get(ROLE_VAR).is_some(),
        }
    }

    pub(crate) fn worker(&self, id: &WorkerId) -> Result<WorkerView, Error> {
        workers::view(&self.log, id)
    }

    /// The Workers of every session that have not ended, oldest first.
    pub(crate) fn running_workers(&self) -> Result<Vec<WorkerView>, Error> {
        let open = self.log.open_streams::<Worker>()?;
        Ok(open.into_iter().map(|worker| worker.view).collect())
    }

    /// All that there were, oldest first.
    pub(crate) fn all_workers(&self) -> Result<Vec<WorkerView>, Error> {
        let mut workers = Vec::new();
        for id in self.log.ids::<Worker>("", usize::MAX)?.iter().rev() {
            workers.extend(self.log.view(id)?);
        }
        Ok(workers)
    }

    /// Kills a Worker, and its host too if that doesn't answer.
    pub(crate) async fn end_worker(&self, id: &WorkerId) -> Result<(), Error> {
        workers::post(&self.log, id, Body::Kill)?;
        let worker = workers::until(&self.log, id, ENDING, |_| false).await?;
        if !worker.has_ended() {
            processes::kill_tree(std::slice::from_ref(&worker.host));
            adopt_orphaned_workers(&self.log)?;
        }
        if self.worker(id)?.has_ended() {
            return Ok(());
        }
        let why = format!("Its host, pid {}, can't be ended.", worker.host.pid);
        Err(Code::ExitUnconfirmed.because(why).into())
    }
}
