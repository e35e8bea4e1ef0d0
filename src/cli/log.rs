//! `log verify`, `log rebuild` and `log prune`.

use std::path::PathBuf;

use indicatif::HumanBytes;
use machine::Millis;
use serde::Serialize;
use store::{PluginDir, Problem, Verified};

use super::Reply;
use crate::Error;
use crate::config::Keeping;
use crate::jobs::thinning;
use crate::ops::Context;
use crate::text::count;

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
        /// Only say how much that would be
        #[arg(long)]
        dry_run: bool,
    },
}

/// The settings come as arguments, so that they are those of the job that has just ended.
#[derive(clap::Args)]
pub(super) struct ThinArguments {
    plugin_dir: PathBuf,
    whole_days: u32,
    bytes: u64,
}

/// The hidden command that thins old snapshots.
pub(super) fn thin(arguments: ThinArguments, context: &Context) -> Result<Reply, Error> {
    let keeping = Keeping {
        whole_days: arguments.whole_days,
        bytes: arguments.bytes,
    };
    let dir = PluginDir(arguments.plugin_dir);
    thinning::serve(&dir, keeping, &context.environment)?;
    Ok(Reply::printed())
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
        Command::Prune {
            older_than,
            dry_run,
        } => {
            let freed = ops.prune(Millis::days(older_than), dry_run)?;
            let text = format!(
                "{} {} of frames from {} older than {}, and {} of snapshots.",
                if dry_run { "Would drop" } else { "Dropped" },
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
