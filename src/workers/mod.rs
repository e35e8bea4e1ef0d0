//! Workers as any process can reach them, through the log.
//!
//! A `Controller` is one session's hold on its Workers. `host` runs each of them in a process of
//! its own, and [`agent`] is the part that runs inside a Worker.

pub mod agent;

pub(crate) mod host;

mod agent_command;
mod controller;
mod launch;
mod new_worker;
mod spool;
mod tool_calls;

use std::time::Duration;

use machine::Code;
use machine::worker::{Body, Letter, Worker, WorkerId};
use store::{Log, WorkerView};

pub(crate) use self::agent_command::AgentCommand;
pub(crate) use self::controller::{Controller, SupervisedWorker};
pub(crate) use self::launch::Launcher;
pub(crate) use self::new_worker::NewWorker;
pub(crate) use self::spool::Spool;
use crate::Error;
use crate::system::wait::Wait;
use crate::system::{orphans, processes};

/// How long a host may take to reply to a letter.
const REPLY: Duration = Duration::from_secs(15);

/// A Worker as it stands, after it has been adopted if its host is dead.
pub(crate) fn view(log: &Log, id: &WorkerId) -> Result<WorkerView, Error> {
    let read = || -> Result<WorkerView, Error> {
        let why = || format!("Worker {id} has not started, or has been forgotten.");
        Ok(log.view(id)?.ok_or_else(|| Code::NotFound.because(why()))?)
    };
    let worker = read()?;
    if worker.has_ended() || processes::is_alive(&worker.host) {
        return Ok(worker);
    }
    adopt_orphaned_workers(log)?;
    read()
}

/// Ends each Worker whose host is gone. Its agent has lost its terminal, and is killed if it is
/// still there.
pub(crate) fn adopt_orphaned_workers(log: &Log) -> store::Result<()> {
    for worker in log.open_streams::<Worker>()? {
        if orphans::is_orphan(log, &worker)? {
            processes::kill_tree(worker.view.agent.as_slice());
            Spool::of(log.dir(), &worker.id).remove();
            orphans::adopt(log, worker.id);
        }
    }
    Ok(())
}

/// Posts a letter that gets no reply, and says whether the Worker is still there.
pub(crate) fn post(log: &Log, id: &WorkerId, body: Body) -> store::Result<bool> {
    log.post(id, &letter(body))
}

/// Posts a letter, and returns the Worker as it stands once its host has agreed. It is never
/// repeated.
pub(crate) async fn ask(log: &Log, id: &WorkerId, body: Body) -> Result<WorkerView, Error> {
    let letter = letter(body);
    log.post(id, &letter)?;
    let reply = |worker: &WorkerView| {
        let mut replies = worker.replies.iter();
        replies.find(|(to, _)| *to == letter.event_id).cloned()
    };
    let worker = until(log, id, REPLY, |worker| reply(worker).is_some()).await?;
    let refusal = match reply(&worker) {
        Some((_, None)) => return Ok(worker),
        Some((_, Some(refusal))) => refusal,
        None if worker.has_ended() => {
            Code::InvalidState.because(format!("Worker {id} has exited."))
        }
        None => Code::DeliveryUnknown.because(format!(
            "The host of Worker {id} has not replied, and may still act on this. Check its status \
             before you repeat it."
        )),
    };
    Err(refusal.into())
}

/// The Worker once `holds`, or once it has ended, or after `patience`.
pub(crate) async fn until(
    log: &Log,
    id: &WorkerId,
    patience: Duration,
    holds: impl Fn(&WorkerView) -> bool,
) -> Result<WorkerView, Error> {
    let wait = Wait::up_to(patience);
    loop {
        let worker = view(log, id)?;
        if holds(&worker) || worker.has_ended() || !wait.again().await {
            return Ok(worker);
        }
    }
}

fn letter(body: Body) -> Letter {
    Letter {
        event_id: format!("{}-{:016x}", std::process::id(), fastrand::u64(..)),
        body,
    }
}
