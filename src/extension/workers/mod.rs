//! The Workers extension, which `extension/workers.ts` forwards to.

mod agent;
mod commands;
mod delivery;
mod schema;
mod tools;
mod wording;

use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};
use store::Log;
use tokio::sync::watch;

pub use self::schema::worker_tools_json;
use super::Caller;
use super::tools::Abort;
use crate::config::Config;
use crate::host::Error;
use crate::workers::Controller;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Operation {
    /// The tool is read later, so that bad arguments get a refusal. `agent` starts another agent.
    Tool {
        tool: Value,
        agent: Vec<String>,
    },
    Command(commands::Command),
    /// What a controller's session should show.
    Poll {
        seen: Vec<String>,
        receptive: bool,
    },
    /// The host has left the session, and with it the messages that were waiting there.
    Suspend {},
    /// How a Worker's own agent is, in return for its next order.
    Pulse(agent::Pulse),
}

pub(super) async fn run(
    caller: &Caller,
    operation: Operation,
    aborts: watch::Receiver<Option<Abort>>,
) -> Value {
    let controller = open(caller);
    let result = match operation {
        Operation::Tool { tool, agent } => {
            let result = async { tools::execute(caller, &controller?, tool, &agent, aborts).await }.await;
            return json!(result.unwrap_or_else(|error| wording::failed(&error)));
        }
        Operation::Command(command) => {
            let result = async { commands::execute(caller, &controller?, command).await }.await;
            return json!(result.unwrap_or_else(|error| wording::failed(&error).text.concat().into()));
        }
        Operation::Poll { seen, receptive } => {
            controller.and_then(|it| delivery::poll(&it, &seen, receptive)).map(|news| json!(news))
        }
        Operation::Suspend {} => Ok(json!(delivery::forget(&caller.session))),
        Operation::Pulse(pulse) => {
            controller.and_then(|it| agent::pulse(caller, &it, pulse)).map(|it| json!(it))
        }
    };
    // These come again in a moment.
    result.unwrap_or_default()
}

/// Polls are frequent, so the process keeps one connection.
fn open(caller: &Caller) -> Result<Controller<'_>, Error> {
    static LOG: Mutex<Option<Log>> = Mutex::new(None);

    let dir = Config::load(&caller.environment())?.plugin_dir;
    let mut kept = LOG.lock().unwrap_or_else(PoisonError::into_inner);
    let log = match kept.take().filter(|log| *log.dir() == dir) {
        Some(log) => log,
        None => Log::open(&dir)?,
    };
    Ok(Controller { log: kept.insert(log).clone(), session: &caller.session })
}
