//! `forget`.

use machine::JobId;
use machine::files::list;

use super::{Reply, block_on};
use crate::ops::Context;
use crate::{Error, view};

const STILL_HELD: &str = "The snapshots of these still hold text that it wrote or removed. \
                          Forget them too, once your files and your repository no longer have it";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A Task, a Worker or a capture
    task: String,
    /// Don't ask first
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn forget(arguments: &Arguments, context: &Context) -> Result<Reply, Error> {
    let name = &arguments.task;
    let result = block_on(context.open()?.forget(name, arguments.yes))?;
    let text = match result.forgotten.as_slice() {
        [] => format!("{name} is forgotten already."),
        ids => {
            let mut parts = vec![format!("Forgot {}.", ids.join(", "))];
            parts.extend(view::lost_for_good(&result.lost_for_good, true));
            if !result.still_held_by.is_empty() {
                let holders = result.still_held_by.iter().map(JobId::with_noun);
                parts.push(list(STILL_HELD, &Vec::from_iter(holders)));
            }
            parts.push(list("Its text may still be in", &result.unreachable));
            parts.join("\n")
        }
    };
    Ok(Reply::new(result, text))
}
