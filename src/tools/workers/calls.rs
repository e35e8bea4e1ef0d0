//! Carries out a call of one of the Worker tools.

use std::time::Duration;

use machine::Code;
use machine::worker::{Body, Disposition, Status};
use serde_json::Value;
use tokio::sync::watch;

use super::tool::{Tool, WAIT_BOUNDS, WAIT_DEFAULT};
use super::wording;
use crate::Error;
use crate::tools::{Abort, Caller, Message, files};
use crate::workers::{self, Controller, Launcher, agent};

pub(super) async fn execute(
    caller: &Caller,
    controller: &Controller<'_>,
    tool: Value,
    agent: &[String],
    mut aborts: watch::Receiver<Option<Abort>>,
) -> Result<Message, Error> {
    let tool = serde_path_to_error::deserialize(tool)
        .map_err(|why| Code::InvalidArgument.because(format!("{why}.")))?;
    let aborted = async {
        let _ = aborts.wait_for(Option::is_some).await;
    };
    let (log, next_step) = (&controller.log, wording::next_step(caller.attended));

    match tool {
        Tool::Start(_) => caller.permissions.check_delegating("worker_start")?,
        Tool::Send { .. } => caller.permissions.check_delegating("worker_send")?,
        Tool::Close {
            disposition: Disposition::Accepted,
            ..
        } => caller.permissions.check_editing("worker_close")?,
        _ => {}
    }

    Ok(match tool {
        Tool::Start(new) => {
            let launcher = Launcher {
                cwd: &caller.cwd,
                env: &caller.env,
                cli: &caller.cli,
                agent,
            };
            let (id, warning) = controller.launch(&new, &launcher).await?;
            let worker = tokio::select! {
                worker = controller.ready(&id) => worker?,
                () = aborted => workers::view(log, &id)?,
            };
            warning
                .iter()
                .fold(wording::describe("Started", &worker), |message, it| {
                    message.and(it)
                })
                .and(next_step)
        }
        Tool::List {} => wording::list(&controller.live()?),
        Tool::Send {
            worker_id,
            kind,
            message,
        } => {
            let worker = controller
                .send(&worker_id, kind.unwrap_or_default(), &message)
                .await?;
            let done = if worker.state.queued > 0 {
                "Queued until the turn ends for"
            } else {
                "Sent to"
            };
            wording::describe(done, &worker).and(next_step)
        }
        Tool::Wait {
            worker_id,
            after_cursor,
            timeout_ms,
        } => {
            let millis = timeout_ms
                .unwrap_or(WAIT_DEFAULT)
                .clamp(*WAIT_BOUNDS.start(), *WAIT_BOUNDS.end());
            tokio::select! {
                waited = controller.wait(&worker_id, after_cursor, Duration::from_millis(millis as u64)) => {
                    let (worker, notice) = waited?;
                    wording::waited(&worker, notice.as_ref())
                }
                () = aborted => wording::describe("Stopped waiting for", &controller.get(&worker_id)?.worker),
            }
        }
        Tool::Status {
            worker_id,
            event_id,
            offset,
        } => {
            let worker = controller.get(&worker_id)?.worker;
            let inbox = log.inbox(&worker.id)?;
            match event_id
                .as_deref()
                .map(str::trim)
                .filter(|id| !id.is_empty())
            {
                None => wording::status(&worker, &inbox),
                Some(id) => match inbox
                    .iter()
                    .find(|notice| wording::event_id(&worker, notice) == id)
                {
                    Some(notice) => wording::page(&worker, notice, offset.unwrap_or_default())?,
                    None => {
                        let why = format!(
                            "Worker {} has no such event. Leave eventId out to list them.",
                            worker.id
                        );
                        return Err(Code::NotFound.because(why).into());
                    }
                },
            }
        }
        Tool::Diff {
            worker_id,
            paths,
            offset,
        } => {
            let (worker, log, caller) = (
                controller.get(&worker_id)?.worker,
                log.clone(),
                caller.clone(),
            );
            let diff = tokio::task::spawn_blocking(move || {
                files::diff(&log, &log.job_of(worker)?, &caller, (paths, offset))
            });
            diff.await
                .map_err(|panic| Error::Setup(panic.to_string()))??
        }
        Tool::Stop { worker_id } => {
            wording::describe("Stopping", &controller.stop(&worker_id).await?).and(next_step)
        }
        Tool::Close {
            worker_id,
            disposition,
        } => {
            let worker = controller.close(&worker_id, disposition).await?;
            wording::closed(&worker, &log.inbox(&worker.id)?)
        }
        Tool::Report(report) => {
            let is_progress = report.status == Status::Progress;
            let worker = workers::ask(
                log,
                &agent::own(&caller.environment(), log)?.id,
                Body::Report(report),
            )
            .await?;
            wording::reported(&worker, is_progress)
        }
    })
}
