//! The slash commands, for the person at a controller or in a Worker's window.

use clap::Parser;
use machine::Code;
use machine::worker::{Body, Disposition, WorkerId};

use super::calls::{close, stop};
use super::messages;
use crate::Error;
use crate::ops::Ops;
use crate::system::person::Question;
use crate::text::words;
use crate::tools::{Call, blocking};
use crate::view::{Failure, Output, WorkerResult};
use crate::workers::host::ROLE_VAR;
use crate::workers::{self, agent};

#[derive(Debug, PartialEq, Parser)]
#[command(multicall = true)]
enum Command {
    /// Show the Workers, or one
    WorkerStatus { worker: Option<String> },
    /// Abort a Worker's turn
    WorkerStop { worker: Option<String> },
    /// Close a Worker, as abandoned unless you say `accepted`
    #[command(override_usage = "/worker-close [WORKER] [accepted|abandoned]")]
    WorkerClose {
        worker: Option<String>,
        disposition: Option<Disposition>,
    },
    /// Stop supervising a Worker, and leave it running
    WorkerForget { worker: Option<String> },
    /// Take this agent out of its controller's hands
    WorkerDetach,
    /// Show how this agent stands with its controller
    LeadStatus,
}

impl Command {
    fn read(line: &str) -> Result<Self, clap::Error> {
        let mut command = Self::try_parse_from(words(line))?;
        // Either of the two may be left out, and no Worker's id is the name of a disposition.
        if let Self::WorkerClose {
            worker,
            disposition: disposition @ None,
        } = &mut command
            && let Some(Ok(alone)) = worker.as_deref().map(str::parse)
        {
            *worker = None;
            *disposition = Some(alone);
        }
        Ok(command)
    }
}

impl Call<'_> {
    /// Runs the command in `line`, which is all that follows the slash, and returns what to show.
    pub async fn worker_command(&self, line: &str) -> Output {
        let text = match Command::read(line) {
            Ok(command) => (self.execute_command(command).await)
                .unwrap_or_else(|error| Failure::from(&error).to_string()),
            Err(usage) => usage.to_string(),
        };
        Output::new(text, None)
    }

    async fn execute_command(&self, command: Command) -> Result<String, Error> {
        let ops = self.extension.open_kept(&self.context())?;
        let environment = &ops.context.environment;
        let is_plain_worker = environment
            .get(ROLE_VAR)
            .is_some_and(|role| role == "worker");
        let message = match command {
            Command::LeadStatus => return own_status(&ops),
            Command::WorkerStatus { .. } if is_plain_worker => return own_status(&ops),
            Command::WorkerStatus { worker: None } => messages::list(&ops.controller().live()?),
            Command::WorkerStatus { worker } => {
                let id = chosen(&ops, worker)?;
                messages::status(&ops.worker(&id)?, &ops.log.inbox(&id)?)
            }
            Command::WorkerStop { worker } => stop(&ops, &chosen(&ops, worker)?).await?,
            Command::WorkerClose {
                worker,
                disposition,
            } => {
                let disposition = disposition.unwrap_or(Disposition::Abandoned);
                close(&ops, &chosen(&ops, worker)?, disposition).await?
            }
            Command::WorkerForget { worker } => {
                return blocking(move || forget(&ops, &chosen(&ops, worker)?)).await;
            }
            Command::WorkerDetach => {
                let own = agent::own(environment, &ops.log)?;
                workers::post(&ops.log, &own.id, Body::Detach)?;
                let text = "Detached. This agent takes no more orders, and its screen is still \
                            recorded.";
                return Ok(text.to_owned());
            }
        };
        Ok(message.text.concat())
    }
}

fn own_status(ops: &Ops) -> Result<String, Error> {
    let own = WorkerResult::from(&agent::own(&ops.context.environment, &ops.log)?);
    Ok(format!("This agent is Worker {own}"))
}

fn forget(ops: &Ops, id: &WorkerId) -> Result<String, Error> {
    let title = ops.worker(id)?.title;
    let question = Question {
        facts: &format!(
            "Worker {id} ({title}) is not ended, and this session hears no more of it."
        ),
        question: "Forget that Worker?",
        if_unanswered: None,
    };
    let refusal = match ops.context.person.ask(&question) {
        Some(true) => {
            ops.controller().release(id)?;
            return Ok(format!(
                "Forgot Worker {id}. If it is still running, `pi-freebuff workers end {id}` ends it."
            ));
        }
        Some(false) => Code::Declined.because("The Worker stays."),
        None => Code::Forbidden.because("/worker-forget needs a person to confirm it."),
    };
    Err(refusal.into())
}

/// The Worker with this name. With none given, the only one that is running.
fn chosen(ops: &Ops, name: Option<String>) -> Result<WorkerId, Error> {
    if let Some(name) = name {
        return ops.find_worker(&name);
    }
    let refusal = match ops.controller().live()?.as_slice() {
        [only] => return Ok(only.id.clone()),
        [] => Code::NotFound.because(messages::NO_WORKERS),
        many => {
            let list = messages::list(many).text.concat();
            Code::InvalidArgument
                .because(format!("Put one of these ids after the command.\n{list}"))
        }
    };
    Err(refusal.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_close_takes_a_worker_a_disposition_or_both() {
        let close = |worker: Option<&str>, disposition| Command::WorkerClose {
            worker: worker.map(str::to_owned),
            disposition,
        };
        let read = |rest| Command::read(&format!("worker-close {rest}")).ok();
        let accepted = Some(Disposition::Accepted);
        assert_eq!(read(""), Some(close(None, None)));
        assert_eq!(read("accepted"), Some(close(None, accepted)));
        assert_eq!(read(" ab12 "), Some(close(Some("ab12"), None)));
        assert_eq!(read("ab12  accepted"), Some(close(Some("ab12"), accepted)));
        assert_eq!(read("ab12 acepted"), None);
    }
}
