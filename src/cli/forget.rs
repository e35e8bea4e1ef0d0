//! `forget`.

use machine::Code;
use machine::files::list;
use serde_json::json;

use super::{Context, Reply, block_on};
use crate::forget::{self, Reach};
use crate::system::person::Question;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A Task, a Worker or a capture
    task: String,
    /// Don't ask first
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn forget(
    Arguments { task, yes }: &Arguments,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (config, log) = (context.config()?, context.log()?);
    if log.has_forgotten(task) {
        log.wipe()?;
        return Ok(Reply::new(
            json!({"forgotten": [], "unreachable": []}),
            format!("{task} is forgotten already."),
        ));
    }

    let mut reach = Reach::of(task, &config, &log)?;
    if !yes {
        let facts = reach.to_string();
        match context.person.ask(&Question {
            facts: &facts,
            question: "Forget that?",
            is_optional: false,
        }) {
            Some(true) => reach = Reach::of(task, &config, &log)?,
            Some(false) => return Err(Code::Declined.because("Nothing was removed.").into()),
            None => {
                return Err(Code::Unconfirmed
                    .because(format!(
                        "{facts}\nNothing was removed. To go ahead, add --yes."
                    ))
                    .into());
            }
        }
        if reach.to_string() != facts {
            return Err(Code::Unconfirmed
                .because("That has changed meanwhile, so nothing was removed. Try again.")
                .into());
        }
    }

    let damaged = block_on(forget::forget(&reach, &config, &log))??;
    reach.beyond.extend(damaged.map(str::to_owned));
    let forgotten = if reach.jobs().is_empty() {
        vec![task.to_string()]
    } else {
        reach.jobs().iter().map(ToString::to_string).collect()
    };
    let text = format!(
        "Forgot {}.\n{}",
        forgotten.join(", "),
        list("Its text may still be in", &reach.beyond)
    );
    Ok(Reply::new(
        json!({"forgotten": forgotten, "unreachable": reach.beyond}),
        text,
    ))
}
