//! `forget`.

use machine::files::list;

use super::{Reply, block_on};
use crate::Error;
use crate::ops::Context;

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
            let elsewhere = list("Its text may still be in", &result.unreachable);
            format!("Forgot {}.\n{elsewhere}", ids.join(", "))
        }
    };
    Ok(Reply::new(result, text))
}
