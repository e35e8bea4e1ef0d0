//! Workers as any process can reach them, through the log.
//!
//! A `Controller` is one session's hold on its Workers. `host` runs each of them in a process of its
//! own, and [`agent`] is the part that runs inside a Worker.

pub mod agent;

pub(crate) mod host;

mod controller;
mod launch;
mod spool;

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use machine::text::one_line;
use machine::worker::{Body, Letter, Model, Role, Window, Worker, WorkerId, WorkerState};
use machine::{Code, Pid, Refusal};
use serde::Serialize;
use store::{Log, WorkerView};

pub(crate) use self::controller::{Controller, SupervisedWorker};
pub(crate) use self::launch::{Launcher, NewWorker};
pub(crate) use self::spool::Spool;
use crate::Error;
use crate::system::{orphans, processes};

/// Every Worker's id starts with this, and no Task's does.
pub(crate) const ID_PREFIX: &str = "w";

const REREAD: Duration = Duration::from_millis(25);
/// How long a host may take to reply to a letter.
const REPLY: Duration = Duration::from_secs(15);

/// One Worker in a list. Every text in it is bounded.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Row {
    worker_id: WorkerId,
    /// A Worker has one task, which goes by the same id.
    task_id: WorkerId,
    role: Role,
    title: String,
    cwd: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    copy: Option<PathBuf>,
    /// Its state in plain words.
    doing: &'static str,
    #[serde(flatten)]
    state: WorkerState,
    #[serde(flatten)]
    model: Model,
    created_at: Timestamp,
    window: Window,
    pid: Option<Pid>,
    host_pid: Pid,
}

impl From<&WorkerView> for Row {
    fn from(worker: &WorkerView) -> Self {
        let short = |text: &Option<String>| text.as_ref().map(|text| one_line(text, 100));
        let Model {
            provider,
            model_id,
            thinking_level,
        } = &worker.model;
        Self {
            worker_id: worker.id.clone(),
            task_id: worker.id.clone(),
            role: worker.role,
            title: worker.title.clone(),
            cwd: crate::text::excerpt(&worker.cwd.to_string_lossy(), 300).into(),
            copy: worker.copy.clone(),
            doing: worker.state.in_words(),
            state: worker.state,
            model: Model {
                provider: short(provider),
                model_id: short(model_id),
                thinking_level: short(thinking_level),
            },
            created_at: store::timestamp(worker.started_at),
            window: worker.window,
            pid: worker.agent.as_ref().map(|agent| agent.pid),
            host_pid: worker.host.pid,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            worker_id,
            title,
            doing,
            state,
            model,
            cwd,
            ..
        } = self;
        let copy = if self.copy.is_some() {
            "a copy of "
        } else {
            ""
        };
        let (role, revision) = (self.role.to_string(), state.revision);
        write!(
            f,
            "{worker_id}  {title}: {doing} ({state}; {role}, revision {revision}, {model}, in {copy}{})",
            crate::text::label(cwd.display())
        )
    }
}

/// The Worker whose id starts or ends with `name`.
pub(crate) fn find(log: &Log, name: &str) -> Result<WorkerView, Error> {
    let problem = match log.named::<Worker>(name, 10)?.as_slice() {
        [id] if !name.is_empty() => return view(log, id),
        ids @ [_, _, ..] => machine::files::list(
            &format!("More than one Worker's id starts or ends with {name:?}. Give more of it"),
            ids,
        ),
        _ => format!("No Worker has the id {name:?}. `pi-freebuff workers` lists them."),
    };
    Err(Code::NotFound.because(problem).into())
}

/// A Worker as it stands, after it has been adopted if its host is dead.
pub(crate) fn view(log: &Log, id: &WorkerId) -> Result<WorkerView, Error> {
    let read = || Ok(log.view(id)?.ok_or_else(|| not_found(id.as_str()))?);
    let worker: Result<WorkerView, Error> = read();
    if worker
        .as_ref()
        .is_ok_and(|worker| !worker.has_ended() && !processes::is_alive(&worker.host))
    {
        adopt_orphaned_workers(log)?;
        return read();
    }
    worker
}

/// Ends each Worker whose host is gone. Its agent has lost its terminal, and is killed if it is still there.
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

/// Posts a letter, and returns the Worker as it stands once its host has agreed. It is never repeated.
pub(crate) async fn ask(log: &Log, id: &WorkerId, body: Body) -> Result<WorkerView, Error> {
    let letter = letter(body);
    log.post(id, &letter)?;
    let reply = |worker: &WorkerView| {
        worker
            .replies
            .iter()
            .find(|it| it.0 == letter.event_id)
            .map(|it| it.1.clone())
    };
    let worker = until(log, id, REPLY, |worker| reply(worker).is_some()).await?;
    let refusal = match reply(&worker) {
        Some(None) => return Ok(worker),
        Some(Some(refusal)) => refusal,
        None if worker.has_ended() => Code::InvalidState.because(format!("Worker {id} has exited.")),
        None => Code::DeliveryUnknown.because(format!(
            "The host of Worker {id} has not replied, and may still act on this. Check its status before you repeat it."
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
    let started = Instant::now();
    loop {
        let worker = view(log, id)?;
        if holds(&worker) || worker.has_ended() || started.elapsed() >= patience {
            return Ok(worker);
        }
        tokio::time::sleep((started.elapsed() / 10).clamp(REREAD, 10 * REREAD)).await;
    }
}

fn letter(body: Body) -> Letter {
    Letter {
        event_id: format!("{}-{:016x}", std::process::id(), fastrand::u64(..)),
        body,
    }
}

fn not_found(id: &str) -> Refusal {
    Code::NotFound.because(format!(
        "This session has no Worker {:?}. worker_list gives their ids.",
        one_line(id, 60)
    ))
}
