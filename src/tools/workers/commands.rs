//! The slash commands, for the person at a controller or in a Worker's window.

use machine::Code;
use machine::worker::{Body, Disposition};
use serde::{Deserialize, Serialize};
use store::WorkerView;

use super::wording;
use crate::Error;
use crate::tools::Caller;
use crate::workers::host::ROLE_VAR;
use crate::workers::{self, Controller, Row, agent};

/// One use of a slash command.
#[derive(Deserialize)]
pub struct Command {
    name: Name,
    line: String,
    /// Whether the person has agreed to what the command asked.
    confirmed: bool,
}

#[derive(Deserialize)]
enum Name {
    #[serde(rename = "worker-status")]
    Status,
    #[serde(rename = "worker-stop")]
    Stop,
    #[serde(rename = "worker-close")]
    Close,
    #[serde(rename = "worker-forget")]
    Forget,
    #[serde(rename = "worker-detach")]
    Detach,
    #[serde(rename = "lead-status")]
    LeadStatus,
}

/// What the person is shown.
#[derive(Serialize)]
pub(super) struct Output {
    text: String,
    /// If they agree to `text`, the command is run again with this line, as confirmed.
    confirm: Option<String>,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self {
            text,
            confirm: None,
        }
    }
}

pub(super) async fn execute(
    caller: &Caller,
    controller: &Controller<'_>,
    command: Command,
) -> Result<Output, Error> {
    let (log, line) = (&controller.log, command.line.trim());
    let own = || {
        Ok::<_, Error>(format!(
            "This agent is Worker {}",
            Row::from(&agent::own(&caller.environment(), log)?)
        ))
    };
    let message = match command.name {
        Name::LeadStatus => return Ok(own()?.into()),
        Name::Status
            if caller
                .env
                .get(ROLE_VAR)
                .is_some_and(|role| role == "worker") =>
        {
            return Ok(own()?.into());
        }
        Name::Status if line.is_empty() => wording::list(&controller.live()?),
        Name::Status => {
            let worker = controller.get(line)?.worker;
            wording::status(&worker, &log.inbox(&worker.id)?)
        }
        Name::Stop => wording::describe(
            "Stopping",
            &controller
                .stop(chosen(controller, line)?.id.as_str())
                .await?,
        ),
        Name::Close => {
            let (id, disposition) = match line.strip_suffix("accepted") {
                Some(id) => (id, Disposition::Accepted),
                None => (line.trim_end_matches("abandoned"), Disposition::Abandoned),
            };
            let worker = chosen(controller, id.trim())?;
            wording::closed(
                &controller.close(worker.id.as_str(), disposition).await?,
                &log.inbox(&worker.id)?,
            )
        }
        Name::Forget => {
            return forget(
                caller,
                controller,
                &chosen(controller, line)?,
                command.confirmed,
            );
        }
        Name::Detach => {
            workers::post(
                log,
                &agent::own(&caller.environment(), log)?.id,
                Body::Detach,
            )?;
            return Ok(
                "Detached. This agent takes no more orders, and its screen is still recorded."
                    .to_owned()
                    .into(),
            );
        }
    };
    Ok(message.text.concat().into())
}

fn forget(
    caller: &Caller,
    controller: &Controller<'_>,
    worker: &WorkerView,
    confirmed: bool,
) -> Result<Output, Error> {
    let WorkerView { id, title, .. } = worker;
    if !caller.attended {
        Err(Code::Forbidden
            .because("/worker-forget needs a person to confirm it.")
            .into())
    } else if confirmed {
        controller.release(worker)?;
        Ok(format!(
            "Forgot Worker {id}. If it is still running, `pi-freebuff workers end {id}` ends it."
        )
        .into())
    } else {
        let text = format!(
            "Forget Worker {id} ({title})? It is not ended, and this session hears no more of it."
        );
        Ok(Output {
            text,
            confirm: Some(id.to_string()),
        })
    }
}

/// The Worker with this id. With none given, the only one that is running.
fn chosen(controller: &Controller<'_>, id: &str) -> Result<WorkerView, Error> {
    if !id.is_empty() {
        return Ok(controller.get(id)?.worker);
    }
    match controller.live()?.as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Code::NotFound.because(wording::NO_WORKERS).into()),
        many => {
            let why = format!(
                "Put one of these ids after the command.\n{}",
                wording::list(many).text.concat()
            );
            Err(Code::InvalidArgument.because(why).into())
        }
    }
}
