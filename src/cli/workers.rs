//! `workers`, and the hidden command that hosts one.

use serde_json::json;

use super::{Reply, attach, block_on};
use crate::Error;
use crate::jobs::ticket::Ticket;
use crate::ops::{Context, Ops};
use crate::view::WorkerResult;
use crate::workers::host;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Arguments {
    /// Also those that have ended
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Type in a Worker's terminal, such as to answer an approval. Ctrl-] leaves
    Attach {
        /// Its id, or a unique start or end of it
        worker: String,
    },
    /// Kill a Worker. A lead takes its Workers with it
    End {
        /// Its id, or a unique start or end of it
        worker: String,
    },
}

#[derive(clap::Args)]
pub(super) struct HostArguments {
    ticket: Ticket,
    /// Leave the host running, and return
    #[arg(long)]
    background: bool,
}

pub(super) fn workers(arguments: &Arguments, context: &Context) -> Result<Reply, Error> {
    let ops = context.open()?;
    match &arguments.command {
        Some(Command::Attach { worker }) => attach::attach(&ops, &ops.find_worker(worker)?),
        Some(Command::End { worker }) => end(&ops, worker),
        None => list(&ops, arguments.all),
    }
}

fn list(ops: &Ops, with_ended: bool) -> Result<Reply, Error> {
    let (workers, none) = if with_ended {
        (ops.all_workers()?, "No Worker has run yet.")
    } else {
        let none = "No Worker is running. `workers --all` lists those that have ended.";
        (ops.running_workers()?, none)
    };
    let results: Vec<_> = workers.iter().map(WorkerResult::from).collect();
    let text = match results.as_slice() {
        [] => none.to_owned(),
        results => results.iter().map(|result| format!("{result}\n")).collect(),
    };
    Ok(Reply::new(json!({"workers": results}), text))
}

fn end(ops: &Ops, name: &str) -> Result<Reply, Error> {
    let id = ops.find_worker(name)?;
    let worker = ops.worker(&id)?;
    let text = if worker.has_ended() {
        "That Worker had ended already.".to_owned()
    } else {
        block_on(ops.end_worker(&id))?;
        format!("Ended Worker {id} ({}).", worker.title)
    };
    let json = json!({"workerId": id, "ended": !worker.has_ended()});
    Ok(Reply::new(json, text))
}

pub(super) fn host(arguments: &HostArguments, context: &Context) -> Result<Reply, Error> {
    if arguments.background {
        let started = host::in_background(&context.program, &arguments.ticket);
        started.map_err(Error::failed("The Worker's host could not be started"))?;
    } else {
        block_on(host::host(&arguments.ticket))?;
    }
    Ok(Reply::printed())
}
