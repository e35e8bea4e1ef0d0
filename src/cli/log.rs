//! `log verify`, `log rebuild` and `log prune`.

use indicatif::HumanBytes;
use machine::Millis;
use serde_json::json;
use store::{Log, Verified};

use super::{Context, Reply};
use crate::text::count;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check every stream's hash chain
    Verify,
    /// Remake the Tasks' states, the archives and errors.jsonl from the events
    Rebuild,
    /// Drop the frames of old Tasks. They keep their archives, but no longer replay
    Prune {
        /// Only of Tasks that ended more than this many days ago
        #[arg(long, value_name = "DAYS", default_value_t = 30)]
        older_than: u32,
    },
}

/// These never read a projection first, since it may be what is broken.
pub(super) fn log(command: &Command, context: &Context) -> anyhow::Result<Reply> {
    let log = Log::open(&context.config()?.plugin_dir)?;
    Ok(match *command {
        Command::Verify => report(&log.verify()?, ""),
        Command::Rebuild => report(&log.rebuild()?, " Rebuilt the projections of the intact ones."),
        Command::Prune { older_than } => {
            let pruned = log.prune(store::now() - Millis::secs(u64::from(older_than) * 86_400))?;
            let (streams, days) = (count(pruned.streams, "stream"), count(older_than, "day"));
            Reply::new(
                &pruned,
                format!("Dropped {} of frames from {streams} older than {days}.", HumanBytes(pruned.bytes)),
            )
        }
    })
}

fn report(verified: &Verified, then: &str) -> Reply {
    let ok = verified.problems.is_empty();
    let problems =
        verified.problems.iter().map(|it| format!("Event {} of {} {}.\n", it.seq, it.stream, it.problem));
    let (events, streams) = (count(verified.events, "event"), count(verified.streams, "stream"));
    let found = if ok { "all intact".to_owned() } else { count(verified.problems.len(), "problem") };

    let mut json = json!(verified);
    json["ok"] = json!(ok);
    Reply::new(json, format!("{}Checked {events} in {streams}: {found}.{then}", problems.collect::<String>()))
        .passed(ok)
}
