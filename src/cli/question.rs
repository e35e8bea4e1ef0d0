//! `reply`.

use super::{Front, Reply, run};
use crate::Error;

pub(super) fn reply(name: Option<&str>, front: &Front) -> Result<Reply, Error> {
    let ops = front.context.open()?;
    let task = match name {
        Some(_) => ops.find_task(name)?,
        None => ops.task_to_continue()?,
    };
    run::run(ops.ask_for_reply(&task)?.into(), front)
}
