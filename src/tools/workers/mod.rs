//! The `worker_*` tools, their slash commands and their pushes, which `extension/workers.ts` forwards to.

mod calls;
mod commands;
mod pushes;
mod tool;
mod wording;

use std::sync::PoisonError;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

pub use self::commands::Command;
pub use self::tool::tools_json;
use super::{Abort, Caller, Extension};
use crate::workers::{Controller, agent};

/// What the binding asks for.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// A call of a tool.
    Tool {
        /// It is read later, so that bad arguments get a refusal.
        tool: Value,
        /// The program and arguments that start another agent.
        agent: Vec<String>,
    },
    /// A slash command.
    Command(Command),
    /// What a controller's session should show.
    Poll {
        /// The events that its history holds.
        seen: Vec<String>,
        /// Whether it takes pushes now.
        receptive: bool,
    },
    /// OMP has left the session, and with it the messages that were waiting there.
    Suspend {},
    /// How a Worker's own agent is, in return for its next order.
    Pulse(agent::Pulse),
}

/// Carries `operation` out. A poll or a pulse that fails gives null, since it comes again in a moment.
pub async fn run(
    extension: &Extension,
    caller: &Caller,
    operation: Operation,
    aborts: watch::Receiver<Option<Abort>>,
) -> Value {
    let controller = extension.open(caller).map(|(_, log)| Controller {
        log,
        session: &caller.session,
    });
    match operation {
        Operation::Tool { tool, agent } => {
            let result =
                async { calls::execute(caller, &controller?, tool, &agent, aborts).await }.await;
            json!(result.unwrap_or_else(|error| wording::failed(&error)))
        }
        Operation::Command(command) => {
            let result = async { commands::execute(caller, &controller?, command).await }.await;
            json!(result.unwrap_or_else(|error| wording::failed(&error).text.concat().into()))
        }
        Operation::Poll { seen, receptive } => {
            json!(
                controller
                    .and_then(|it| pushes::poll(&extension.events, &it, &seen, receptive))
                    .ok()
            )
        }
        Operation::Suspend {} => {
            extension.events.forget(&caller.session);
            Value::Null
        }
        Operation::Pulse(pulse) => {
            let mut posted = extension
                .posted
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            json!(
                controller
                    .and_then(|it| agent::pulse(&caller.environment(), &it, &mut posted, pulse))
                    .ok()
            )
        }
    }
}
