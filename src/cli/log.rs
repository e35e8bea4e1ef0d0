//! `log verify`, `log rebuild` and `log prune`.

use indicatif::HumanBytes;
use machine::Millis;
use serde::Serialize;
use store::{Problem, Verified};

use super::Reply;
use crate::Error;
use crate::ops::Context;
use crate::text::count;

const DAY_IN_SECONDS: u64 = 86_400;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check that nothing stored was changed or lost
    Verify,
    /// Make the Tasks' states, archives and search index again from the record
    Rebuild,
    /// Drop the screens and saved files of old Tasks. They keep their answers, but have no replay
    /// or undo
    Prune {
        /// Only of Tasks that ended more than this many days ago
        #[arg(long, value_name = "DAYS", default_value_t = 30)]
        older_than: u32,
    },
}

pub(super) fn log(command: &Command, context: &Context) -> Result<Reply, Error> {
    // Nothing reads a projection first, since that may be what is broken.
    let ops = context.open_as_it_is(None)?;
    Ok(match *command {
        Command::Verify => checked(&ops.verify()?, ""),
        Command::Rebuild => {
            let then = " Rebuilt the projections of the intact ones.";
            checked(&ops.rebuild()?, then)
        }
        Command::Prune { older_than } => {
            let freed = ops.prune(Millis::secs(u64::from(older_than) * DAY_IN_SECONDS))?;
            let text = format!(
                "Dropped {} of frames from {} older than {}, and {} of snapshots.",
                HumanBytes(freed.frames.bytes),
                count(freed.frames.streams, "stream"),
                count(older_than, "day"),
                HumanBytes(freed.snapshot_bytes),
            );
            Reply::new(freed, text)
        }
    })
}

fn checked(verified: &Verified, then: &str) -> Reply {
    #[derive(Serialize)]
    struct Checked<'a> {
        #[serde(flatten)]
        verified: &'a Verified,
        ok: bool,
    }

    let line = |found: &Problem| {
        format!(
            "Event {} of {} {}.\n",
            found.seq, found.stream, found.problem
        )
    };
    let problems: String = verified.problems.iter().map(line).collect();
    let ok = verified.problems.is_empty();
    let found = match verified.problems.len() {
        0 => "all intact".to_owned(),
        number => count(number, "problem"),
    };
    let events = count(verified.events, "event");
    let streams = count(verified.streams, "stream");
    let text = format!("{problems}Checked {events} in {streams}: {found}.{then}");
    Reply::new(Checked { verified, ok }, text).passed(ok)
}
