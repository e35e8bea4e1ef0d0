//! `status`, `stop` and `resume`.

use machine::Code;
use serde_json::json;

use super::{Context, Reply, block_on};
use crate::system::person::Question;
use crate::tasks::{self, Status};

pub(super) fn status(context: &Context) -> anyhow::Result<Reply> {
    let config = context.config()?;
    let status = Status::gather(&config, &crate::log::open(&config.plugin_dir)?)?;
    Ok(Reply::new(&status, &status))
}

pub(super) fn stop(context: &Context) -> anyhow::Result<Reply> {
    let pid = block_on(tasks::stop(&context.log()?))??;
    let text = pid.map_or("No freebuff of ours was running.".to_owned(), |pid| {
        format!("Ended the idle freebuff, pid {pid}.")
    });
    Ok(Reply::new(
        json!({"stopped": pid.is_some(), "instancePid": pid}),
        text,
    ))
}

pub(super) fn resume(context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    let Some(halt) = log.facts()?.halt else {
        return Ok(Reply::new(
            json!({"resumed": false}),
            "pi-freebuff is not halted.",
        ));
    };
    let facts = format!("Task {} halted pi-freebuff. {}", halt.task_id, halt.message);
    match context.person.ask(&Question {
        facts: &facts,
        question: "Let Tasks run again?",
        is_optional: false,
    }) {
        Some(true) => log.resume()?,
        Some(false) => return Err(Code::Declined.because("The halt stays.").into()),
        None => {
            let why = format!(
                "Only a person can end a halt, with `pi-freebuff resume` in a terminal of their own or `/freebuff resume` in OMP. {facts}"
            );
            return Err(Code::Unconfirmed.because(why).into());
        }
    }
    let text = format!(
        "Tasks will run again. The halt came from Task {}; another refusal may cost the account.",
        halt.task_id
    );
    Ok(Reply::new(
        json!({"resumed": true, "taskId": halt.task_id}),
        text,
    ))
}
