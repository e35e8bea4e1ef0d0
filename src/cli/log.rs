//! `log verify`, `log rebuild` and `log prune`.

use indicatif::HumanBytes;
use machine::Millis;
use machine::task::Task;
use machine::worker::Worker;
use serde_json::json;
use store::{Log, Problem, StreamName, Verified};

use super::{Context, Reply};
use crate::jobs::{self, copies};
use crate::text::count;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check that nothing stored was changed or lost
    Verify,
    /// Make the Tasks' states, archives and search index again from the record
    Rebuild,
    /// Drop the screens and saved files of old Tasks. They keep their answers, but have no replay or undo
    Prune {
        /// Only of Tasks that ended more than this many days ago
        #[arg(long, value_name = "DAYS", default_value_t = 30)]
        older_than: u32,
    },
}

/// These never read a projection first, since it may be what is broken.
pub(super) fn log(command: &Command, context: &Context) -> anyhow::Result<Reply> {
    let log = crate::log::open(&context.config()?.plugin_dir)?;
    Ok(match *command {
        Command::Verify => {
            let mut verified = log.verify()?;
            verified.problems.extend(damaged_snapshots(&log)?);
            report(&verified, "")
        }
        Command::Rebuild => {
            let verified = log.rebuild()?;
            jobs::contents::drop_damaged(&log)?;
            report(&verified, " Rebuilt the projections of the intact ones.")
        }
        Command::Prune { older_than } => {
            let cutoff = store::now() - Millis::secs(u64::from(older_than) * 86_400);
            let pruned = log.prune(cutoff)?;
            copies::sweep(&log)?;
            let freed = jobs::contents::prune(&log, cutoff)?;

            let (streams, days) = (count(pruned.streams, "stream"), count(older_than, "day"));
            let (frames, contents) = (HumanBytes(pruned.bytes), HumanBytes(freed));
            let mut json = json!(pruned);
            json["snapshotBytes"] = json!(freed);
            Reply::new(
                json,
                format!(
                    "Dropped {frames} of frames from {streams} older than {days}, and {contents} of snapshots."
                ),
            )
        }
    })
}

/// The Tasks and Workers whose snapshots can't be read whole, and were not pruned.
fn damaged_snapshots(log: &Log) -> anyhow::Result<Vec<Problem>> {
    // The Tasks are read first, since a snapshot is stored before it is logged.
    let tasks = log
        .ids::<Task>("", usize::MAX)
        .unwrap_or_default()
        .into_iter();
    let tasks: Vec<_> = tasks
        .filter(|id| {
            log.view(id)
                .is_ok_and(|task| task.is_some_and(|it| it.first_snapshot.is_some()))
        })
        .collect();
    let holders = jobs::contents::verify(log)?;
    let problem = "has snapshots whose contents are damaged or missing. Run `pi-freebuff log rebuild`, so that later Tasks store those files again";
    let damaged = tasks
        .iter()
        .filter(|id| holders.get(&(*id).clone().into()) != Some(&true))
        .map(StreamName::of);
    let workers = log.ids::<Worker>("", usize::MAX).unwrap_or_default();
    let damaged = damaged.chain(
        workers
            .iter()
            .filter(|id| holders.get(&(*id).clone().into()) == Some(&false))
            .map(StreamName::of),
    );
    Ok(damaged
        .map(|stream| Problem {
            stream,
            seq: 0,
            problem: problem.to_owned(),
        })
        .collect())
}

fn report(verified: &Verified, then: &str) -> Reply {
    let ok = verified.problems.is_empty();
    let problems = verified
        .problems
        .iter()
        .map(|it| format!("Event {} of {} {}.\n", it.seq, it.stream, it.problem));
    let (events, streams) = (
        count(verified.events, "event"),
        count(verified.streams, "stream"),
    );
    let found = if ok {
        "all intact".to_owned()
    } else {
        count(verified.problems.len(), "problem")
    };

    let mut json = json!(verified);
    json["ok"] = json!(ok);
    Reply::new(
        json,
        format!(
            "{}Checked {events} in {streams}: {found}.{then}",
            problems.collect::<String>()
        ),
    )
    .passed(ok)
}
