//! `show` and `screen`.

use std::fmt::Write;

use jiff::SignedDuration;
use machine::task::Task;
use machine::{Event, Millis};
use replay::{Narrated, Player};
use serde_json::json;

use super::{Context, Reply, old_archive, subject};
use crate::report::Report;
use crate::text;

pub(super) fn show(task: Option<&str>, context: &Context) -> anyhow::Result<Reply> {
    if !task.is_some_and(|name| subject::is_file(name, context)) {
        let log = context.log()?;
        if let Some(archive) = old_archive::find(&log, task)? {
            return Ok(old_archive::show(&log, &archive));
        }
    }
    let recording = subject::open(task, context)?;
    let from_log = recording.is_from_log();
    let timeline = replay::timeline::<Task>(recording)?;

    let mut text = String::new();
    for (label, value) in Task::summary(&timeline.start, &timeline.view) {
        writeln!(text, "{label:<9} {}", text::excerpt(&value, 1200).replace('\n', "\n          "))?;
    }
    timeline.entries.iter().try_for_each(|entry| write!(text, "\n{entry}"))?;

    let dir = if from_log { Some(context.config()?.plugin_dir) } else { None };
    let mut json = json!(Report::new(&timeline.view, dir.as_ref()));
    (json["prompt"], json["target"]) = (json!(timeline.start.prompt), json!(timeline.start.target));
    (json["replayable"], json["timeline"]) = (json!(true), json!(timeline.entries));
    Ok(Reply::new(json, text))
}

/// How a Task stands, in one line.
pub(super) fn brief(log: &store::Log, id: &machine::task::TaskId) -> anyhow::Result<Reply> {
    let report = Report::new(&crate::host::find_task(log, Some(id.as_str()))?, log.dir());
    Ok(Reply::new(&report, report.headline()))
}

pub(super) fn screen(task: Option<&str>, at: Option<Millis>, context: &Context) -> anyhow::Result<Reply> {
    // The final screen is an event, so it outlasts the frames.
    let mut decisions = subject::open(task, context)?.without_frames();
    let (id, (_, start)) = (decisions.id::<Task>()?, decisions.start::<Task>()?);
    let mut last = None;
    while let Some(event) = decisions.next_event::<Task>()? {
        if let Event::Decision(decision) = event.value
            && let machine::task::Action::Ended(ending) = decision.action
        {
            last = Some((event.at, ending.screen));
        }
    }

    let (at, text) = match last.filter(|(end, _)| at.is_none_or(|at| at >= *end)) {
        Some(last) => last,
        None => {
            let (mut player, ..) = Player::<Task>::new(subject::open(task, context)?)?;
            player.play(at.unwrap_or(Millis(u64::MAX)), |_| {})?;
            (at.unwrap_or(player.now()), player.terminal().text())
        }
    };
    let reading = start.policy.signatures.read(text);
    let json = json!({"taskId": id, "atMs": at, "screen": reading.screen, "level": reading.level, "text": reading.text});
    Ok(Reply { aside: format!("At {at}: {}.", reading.screen), ..Reply::new(json, reading.text) })
}

/// Seconds, or a duration such as `1m30s` or `250ms`.
pub(super) fn parse_time(text: &str) -> Result<Millis, String> {
    let duration = text.parse::<SignedDuration>().or_else(|_| format!("{text}s").parse());
    let duration = duration.ok().and_then(|duration| std::time::Duration::try_from(duration).ok());
    duration
        .map(Millis::from)
        .ok_or_else(|| "give the time since the Task's start, such as 12.5 or 1m30s".to_owned())
}
