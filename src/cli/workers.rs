//! `workers`, and the hidden command that hosts one.

use std::time::Duration;

use machine::Code;
use machine::worker::{Body, Worker};
use serde_json::json;

use super::{Context, Reply, block_on};
use crate::Error;
use crate::system::processes;
use crate::workers::host::{self, TicketPath};
use crate::workers::{self, Row, adopt_orphaned_workers};

/// How long a host that has agreed to end its Worker may take.
const ENDING: Duration = Duration::from_secs(5);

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
    ticket: TicketPath,
    /// Leave the host running, and return
    #[arg(long)]
    background: bool,
}

pub(super) fn workers(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    if let Some(Command::Attach { worker }) = &arguments.command {
        return super::attach::attach(&log, &workers::find(&log, worker)?, context);
    }
    if let Some(Command::End { worker }) = &arguments.command {
        let worker = workers::find(&log, worker)?;
        if worker.has_ended() {
            return Ok(Reply::new(
                json!({"workerId": worker.id, "ended": false}),
                "That Worker had ended already.",
            ));
        }
        block_on(end(&log, &worker))??;
        let text = format!("Ended Worker {} ({}).", worker.id, worker.title);
        return Ok(Reply::new(
            json!({"workerId": worker.id, "ended": true}),
            text,
        ));
    }

    let views = match arguments.all {
        true => log
            .ids::<Worker>("", usize::MAX)?
            .iter()
            .rev()
            .filter_map(|id| log.view(id).transpose())
            .collect(),
        false => log
            .open_streams::<Worker>()
            .map(|open| open.into_iter().map(|it| it.view).collect::<Vec<_>>()),
    };
    let rows: Vec<_> = views?.iter().map(Row::from).collect();
    let text = match rows.as_slice() {
        [] if arguments.all => "No Worker has run yet.".to_owned(),
        [] => "No Worker is running. `workers --all` lists those that have ended.".to_owned(),
        rows => rows.iter().map(|row| format!("{row}\n")).collect(),
    };
    Ok(Reply::new(json!({"workers": rows}), text))
}

/// A host that doesn't answer is killed too.
async fn end(log: &store::Log, worker: &store::WorkerView) -> Result<(), Error> {
    workers::post(log, &worker.id, Body::Kill)?;
    if !workers::until(log, &worker.id, ENDING, |_| false)
        .await?
        .has_ended()
    {
        processes::kill_tree(std::slice::from_ref(&worker.host));
        adopt_orphaned_workers(log)?;
    }
    match workers::view(log, &worker.id)?.has_ended() {
        true => Ok(()),
        false => Err(Code::ExitUnconfirmed
            .because(format!(
                "Its host, pid {}, can't be ended.",
                worker.host.pid
            ))
            .into()),
    }
}

pub(super) fn host(arguments: &HostArguments, context: &Context) -> anyhow::Result<Reply> {
    if arguments.background {
        host::in_background(&context.program, &arguments.ticket)?;
    } else {
        block_on(host::host(&arguments.ticket))??;
    }
    Ok(Reply::printed())
}
