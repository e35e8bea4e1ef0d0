//! `doctor` and `capture`.

use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;

use machine::screen::{Level, Signatures};
use serde_json::json;
use store::Log;

use super::{BadFile, Context, Reply, block_on, say};
use crate::config::Config;
use crate::doctor::{self, Check, Diagnosis};
use crate::system::platform;
use crate::text::{self, count};
use crate::{Error, tasks};

const CAPTURE_KEEPS: &str = "\
This capture keeps all that freebuff shows in pi-freebuff's log: your prompts, its answers, and also text that you type \
and never send. The screens that it dumps have that text masked. `pi-freebuff forget` removes a capture.";

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct Arguments {
    /// Also start freebuff, let it update, and read its first screen. No key is sent
    #[arg(long)]
    probe: bool,
    /// Try keys, links, locks and kills on this system, with an imitation of freebuff
    #[arg(long)]
    platform: bool,
    /// Name the screen in this text file
    #[arg(long, value_name = "FILE")]
    screen: Option<PathBuf>,
    /// Print the wording that pi-freebuff knows freebuff by, to start a repair from
    #[arg(long)]
    signatures: bool,
}

pub(super) fn doctor(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    if arguments.signatures {
        return Ok(Reply::new(Signatures::default(), Signatures::BUILT_IN));
    }
    if let Some(path) = &arguments.screen {
        let text = File::open(context.directory.join(path))
            .and_then(text::read)
            .map_err(BadFile::at(path))?;
        let reading = context.config()?.policy.signatures.read(text);
        let json =
            json!({"screen": reading.screen, "level": reading.level, "missing": reading.missing});
        return Ok(Reply::new(
            json,
            format!("{}: {}", reading.level, doctor::describe(&reading)),
        )
        .passed(reading.level != Level::Fail));
    }

    let diagnosis: Diagnosis = if arguments.platform {
        block_on(doctor::platform(&context.environment, &context.program))?
            .into_iter()
            .collect()
    } else {
        let (config, log) = (context.config()?, context.log()?);
        let probed = if arguments.probe {
            Some(probe(&config, &log)?)
        } else {
            None
        };
        doctor::examine(&config, &log)?
            .into_iter()
            .chain(probed)
            .collect()
    };
    Ok(Reply::new(&diagnosis, &diagnosis.text).passed(diagnosis.level != Level::Fail))
}

fn probe(config: &Config, log: &Log) -> anyhow::Result<Check> {
    match block_on(tasks::probe(config, log))? {
        Err(Error::Launch(cause)) => Ok(Check::probe(Err(cause))),
        reading => Ok(Check::probe(Ok(reading?))),
    }
}

pub(super) fn capture(context: &Context) -> anyhow::Result<Reply> {
    let (config, log) = (context.config()?, context.log()?);
    say(CAPTURE_KEEPS);
    let captured = block_on(async {
        anyhow::Ok(
            tasks::capture(&config, &log, &context.directory, platform::terminated()?).await?,
        )
    })??;

    let mut text = format!("\n{:<15} {:<9} Dump\n", "Screen", "Level");
    for it in &captured.screens {
        let missing = if it.missing.is_empty() {
            String::new()
        } else {
            format!(" (without {})", it.missing.join(" and "))
        };
        writeln!(
            text,
            "{:<15} {:<9} {}{missing}",
            it.screen,
            it.level,
            it.file.clone().unwrap_or_default().display()
        )?;
    }
    writeln!(text, "\nRecorded {}.", count(captured.tasks.len(), "turn"))?;
    for task in &captured.tasks {
        writeln!(text, "{}", task.headline())?;
    }
    if let Some(id) = &captured.id {
        writeln!(text, "To remove this capture: pi-freebuff forget {id}")?;
    }
    Ok(Reply::new(&captured, text))
}
