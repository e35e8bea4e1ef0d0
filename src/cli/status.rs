//! `status`, `stop` and `resume`.

use serde_json::json;

use super::{Reply, block_on};
use crate::Error;
use crate::ops::Context;

pub(super) fn status(context: &Context) -> Result<Reply, Error> {
    let status = context.open()?.full_status()?;
    Ok(Reply::new(&status, &status))
}

pub(super) fn stop(context: &Context) -> Result<Reply, Error> {
    let pid = block_on(context.open()?.stop())?;
    let text = match pid {
        Some(pid) => format!("Ended the idle freebuff, pid {pid}."),
        None => "No freebuff of ours was running.".to_owned(),
    };
    let json = json!({"stopped": pid.is_some(), "instancePid": pid});
    Ok(Reply::new(json, text))
}

pub(super) fn resume(context: &Context) -> Result<Reply, Error> {
    let Some(halt) = context.open()?.resume()? else {
        let text = "pi-freebuff is not halted.";
        return Ok(Reply::new(json!({"resumed": false}), text));
    };
    let task = halt.task_id;
    let text = format!(
        "Tasks will run again. The halt came from Task {task}; another refusal may cost the account."
    );
    Ok(Reply::new(json!({"resumed": true, "taskId": task}), text))
}
