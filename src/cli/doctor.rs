//! `doctor` and `capture`.

use std::path::{Path, PathBuf};

use machine::screen::{Level, Signatures};
use serde_json::json;

use super::{Reply, block_on, say};
use crate::doctor::{self, Check, Diagnosis};
use crate::ops::{Context, Ops};
use crate::system::platform;
use crate::tasks::{Captured, Sighting};
use crate::text::count;
use crate::{Error, tasks};

const CAPTURE_KEEPS: &str = "\
This capture keeps all that freebuff shows in pi-freebuff's log: your prompts, its answers, and also \
text that you type and never send. The screens that it dumps have that text masked. `pi-freebuff \
forget` removes a capture.";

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

pub(super) fn doctor(arguments: &Arguments, context: &Context) -> Result<Reply, Error> {
    if arguments.signatures {
        return Ok(Reply::new(Signatures::default(), Signatures::BUILT_IN));
    } else if let Some(path) = &arguments.screen {
        return name_screen(path, context);
    }

    let checks = if arguments.platform {
        block_on(async { Ok(doctor::platform(&context.environment, &context.program).await) })?
    } else {
        let ops = context.open()?;
        // The probe comes first, since it may update freebuff and leave dumps to examine.
        let probed = arguments.probe.then(|| probe(&ops)).transpose()?;
        let mut checks = doctor::examine(&ops.config, &ops.log, &context.directory)?;
        checks.extend(probed);
        checks
    };
    let diagnosis = Diagnosis::from_iter(checks);
    Ok(Reply::new(&diagnosis, &diagnosis.text).passed(diagnosis.level != Level::Fail))
}

fn name_screen(path: &Path, context: &Context) -> Result<Reply, Error> {
    let screen = context.read_file(path)?;
    let reading = context.config()?.policy.signatures.read(screen);
    let level = reading.level;
    let json = json!({"screen": reading.screen, "level": level, "missing": reading.missing});
    let text = format!("{level}: {}", doctor::describe(&reading));
    Ok(Reply::new(json, text).passed(level != Level::Fail))
}

fn probe(ops: &Ops) -> Result<Check, Error> {
    match block_on(tasks::probe(&ops.context.config()?, &ops.log)) {
        Err(Error::Launch(cause)) => Ok(Check::probe(Err(cause))),
        reading => Ok(Check::probe(Ok(reading?))),
    }
}

pub(super) fn capture(context: &Context) -> Result<Reply, Error> {
    let config = context.config()?;
    let ops = context.open()?;
    say(CAPTURE_KEEPS);
    let captured = block_on(async {
        let stop = platform::terminated().map_err(Error::failed("Signals can't be heard"))?;
        tasks::capture(&config, &ops.log, &context.directory, stop).await
    })?;
    Ok(Reply::new(&captured, summary(&captured)))
}

fn summary(captured: &Captured) -> String {
    let mut text = format!("\n{:<15} {:<9} Dump\n", "Screen", "Level");
    text.extend(captured.screens.iter().map(row));
    text += &format!("\nRecorded {}.\n", count(captured.tasks.len(), "turn"));
    text.extend(captured.tasks.iter().map(|task| task.headline() + "\n"));
    if let Some(id) = &captured.id {
        text += &format!("To remove this capture: pi-freebuff forget {id}\n");
    }
    text
}

fn row(sighting: &Sighting) -> String {
    let Sighting { screen, level, .. } = sighting;
    let dump = sighting.file.clone().unwrap_or_default();
    let missing = match sighting.missing.as_slice() {
        [] => String::new(),
        markers => format!(" (without {})", markers.join(" and ")),
    };
    format!("{screen:<15} {level:<9} {}{missing}\n", dump.display())
}
