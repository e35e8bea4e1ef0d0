//! Carries out a call of one of the `worker_*` tools.

use std::time::Duration;

use machine::worker::{Body, Disposition, Status, WorkerId};
use machine::{Code, Refusal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::messages;
use super::tool::{Tool, WAIT_BOUNDS, WAIT_DEFAULT};
use crate::Error;
use crate::ops::Ops;
use crate::tools::{Call, Interim, Message, blocking};
use crate::workers::{self, AgentCommand, Launcher, NewWorker, agent};

/// A call as the binding passes it on.
#[derive(Deserialize)]
pub struct ToolCall {
    /// It is read later, so that bad arguments get a refusal.
    tool: Value,
    /// Only `worker_start` has one.
    #[serde(default)]
    agent: AgentCommand,
}

impl Call<'_> {
    /// Carries the call out. A failure is a message too.
    pub async fn worker_tool(&self, call: ToolCall) -> Message {
        let result = self.execute_worker_tool(call).await;
        result.unwrap_or_else(|error| Message::failed(&error))
    }

    async fn execute_worker_tool(&self, call: ToolCall) -> Result<Message, Error> {
        let ops = self.extension.open_kept(&self.context())?;
        let tool = serde_path_to_error::deserialize(call.tool)
            .map_err(|why| Code::InvalidArgument.because(format!("{why}.")))?;
        self.check_permission(&tool)?;
        let controller = ops.controller();
        let next_step = messages::next_step(self.caller.attended);

        Ok(match tool {
            Tool::Start(new) => self
                .start(&ops, &new, &call.agent)
                .await?
                .and_for_model(next_step),
            Tool::List {} => messages::list(&controller.live()?),
            Tool::Send {
                worker_id,
                kind,
                message,
            } => {
                let id = ops.find_worker(&worker_id)?;
                let kind = kind.unwrap_or_default();
                messages::sent(&controller.send(&id, kind, &message).await?)
                    .and_for_model(next_step)
            }
            Tool::Wait {
                worker_id,
                after_cursor,
                timeout_ms,
            } => {
                let id = ops.find_worker(&worker_id)?;
                self.wait_for_event(&ops, &id, after_cursor, timeout_ms)
                    .await?
            }
            Tool::Status {
                worker_id,
                event_id,
                offset,
            } => {
                let worker = ops.worker(&ops.find_worker(&worker_id)?)?;
                let inbox = ops.log.inbox(&worker.id)?;
                match event_id {
                    Some(id) => messages::page(&worker, &inbox, &id, offset.unwrap_or_default())?,
                    None => messages::status(&worker, &inbox),
                }
            }
            Tool::Diff { worker_id, page } => {
                let job = ops.find_worker(&worker_id)?.into();
                let ops = ops.clone();
                blocking(move || page.read(&ops, &job)).await?
            }
            Tool::Stop { worker_id } => stop(&ops, &ops.find_worker(&worker_id)?)
                .await?
                .and_for_model(next_step),
            Tool::Close {
                worker_id,
                disposition,
            } => close(&ops, &ops.find_worker(&worker_id)?, disposition).await?,
            Tool::Report(mut report) => {
                let is_progress = report.status == Status::Progress;
                let own = agent::own(&ops.context.environment, &ops.log)?;
                agent::hide_secrets(&mut report, &own, &ops.context.environment);
                let worker = workers::ask(&ops.log, &own.id, Body::Report(report)).await?;
                messages::reported(&worker, is_progress)
            }
        })
    }

    fn check_permission(&self, tool: &Tool) -> Result<(), Refusal> {
        let permissions = &self.caller.permissions;
        match tool {
            Tool::Start(_) => permissions.check_delegating("worker_start"),
            Tool::Send { .. } => permissions.check_delegating("worker_send"),
            Tool::Close { disposition, .. } if *disposition == Disposition::Accepted => {
                permissions.check_editing("worker_close")
            }
            _ => Ok(()),
        }
    }

    async fn start(
        &self,
        ops: &Ops,
        new: &NewWorker,
        agent: &AgentCommand,
    ) -> Result<Message, Error> {
        let launcher = Launcher {
            cwd: &self.caller.cwd,
            env: &self.caller.env,
            cli: &self.caller.cli,
            agent,
        };
        let controller = ops.controller();
        let publish = |doing| {
            (self.emit)(Interim::Update(Message::new(
                format!("Preparing: {doing}"),
                json!({}),
            )))
        };
        let (id, warnings) = controller.launch(new, &launcher, &publish).await?;
        let worker = tokio::select! {
            worker = controller.ready(&id) => worker?,
            _ = self.aborted() => ops.worker(&id)?,
        };
        let message = messages::describe("Started", &worker);
        Ok(warnings
            .iter()
            .fold(message, |message, warning| message.and(warning)))
    }

    async fn wait_for_event(
        &self,
        ops: &Ops,
        id: &WorkerId,
        after_cursor: Option<u32>,
        timeout_ms: Option<f64>,
    ) -> Result<Message, Error> {
        let millis = timeout_ms.unwrap_or(WAIT_DEFAULT);
        let millis = millis.clamp(*WAIT_BOUNDS.start(), *WAIT_BOUNDS.end());
        let controller = ops.controller();
        tokio::select! {
            waited = controller.wait(id, after_cursor, Duration::from_millis(millis as u64)) => {
                let (worker, notice) = waited?;
                let held_up = controller.awaiting_approval(&[&worker])?;
                Ok(messages::waited(&worker, notice.as_ref(), &held_up))
            }
            _ = self.aborted() => Ok(messages::describe("Stopped waiting for", &ops.worker(id)?)),
        }
    }
}

/// `worker_stop` and `/worker-stop`.
pub(super) async fn stop(ops: &Ops, id: &WorkerId) -> Result<Message, Error> {
    let worker = ops.controller().stop(id).await?;
    Ok(messages::describe("Stopping", &worker))
}

/// `worker_close` and `/worker-close`.
pub(super) async fn close(
    ops: &Ops,
    id: &WorkerId,
    disposition: Disposition,
) -> Result<Message, Error> {
    let (worker, kept) = ops.controller().close(id, disposition).await?;
    Ok(messages::closed(
        &worker,
        kept.as_ref(),
        &ops.log.inbox(id)?,
    ))
}
