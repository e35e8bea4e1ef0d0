//! `show` and `screen`.

use jiff::SignedDuration;
use machine::task::Task;
use machine::text::one_line;
use machine::worker::Worker;
use machine::{Event, Millis};
use replay::{Narrated, Player, Recording, Summary, Timeline, ToldStep};
use serde_json::json;

use super::{Context, Reply, old_archive, subject};
use crate::tasks::{self, Report};
use crate::text;
use crate::workers::Row;

/// The most bytes that are shown of a prompt or a list, of a step's text, and of an answer.
const LONGEST_FACT: usize = 1200;
const LONGEST_STEP: usize = 200;
const LONGEST_ANSWER: usize = 20_000;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A Task, or an exported one. Default: the newest
    task: Option<String>,
    /// Also show each key, screen and decision, with the rule behind it
    #[arg(long)]
    timeline: bool,
}

pub(super) fn show(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let task = arguments.task.as_deref();
    if !task.is_some_and(|name| subject::is_file(name, context)) {
        let log = context.log()?;
        if let Some(archive) = old_archive::find(&log, task)? {
            return Ok(old_archive::show(&log, &archive));
        }
    }
    let recording = subject::open(task, context)?;
    if subject::is_worker(&recording) {
        let mut timeline = replay::timeline::<Worker>(recording)?;
        let mut json = json!(Row::from(&timeline.view));
        (json["task"], json["allowedPaths"]) = (
            json!(timeline.start.task),
            json!(timeline.start.allowed_paths),
        );
        if let Some(work) = &timeline.view.work {
            (json["changes"], json["lostWork"]) =
                (work.changes_as_promised(), json!(work.lost_work));
        }
        // A Worker has no steps, so what it was told and what it reported stand in for them.
        json["timeline"] = json!(timeline.entries);
        timeline
            .entries
            .retain(|entry| arguments.timeline || entry.rule.is_none());
        return told(&timeline, json);
    }

    let log = if recording.is_from_log() {
        Some(context.log()?)
    } else {
        None
    };
    let mut timeline = replay::timeline::<Task>(recording)?;
    let own_entries = timeline.entries.len();
    if let Some(log) = &log {
        crate::jobs::steps::complete(log, &mut timeline, false)?;
    }
    let mut json = json!(Report::new(
        &timeline.view,
        log.as_ref().map(store::Log::dir)
    ));
    (json["prompt"], json["target"]) = (json!(timeline.start.prompt), json!(timeline.start.target));
    json["timeline"] = json!(timeline.entries);
    // Its undos and applies are always shown.
    timeline
        .entries
        .drain(..if arguments.timeline { 0 } else { own_entries });
    told(&timeline, json)
}

fn told<M: Narrated>(timeline: &Timeline<M>, mut json: serde_json::Value) -> anyhow::Result<Reply> {
    let Summary {
        name,
        asked,
        state,
        cause,
        alarms,
        answer,
        facts,
    } = M::summary(&timeline.start, &timeline.view);
    let labelled =
        |label: &str, value: &str| format!("{label:<9} {}\n", value.replace('\n', "\n          "));
    let listed = |facts: &[(&str, String)]| -> String {
        facts
            .iter()
            .map(|(label, value)| labelled(label, &text::excerpt(value, LONGEST_FACT)))
            .collect()
    };

    let head = listed(&[("Prompt", asked), ("State", state)]);
    let mut parts =
        vec![head + &cause.map(|it| labelled("Cause", &it)).unwrap_or_default() + &listed(&alarms)];
    let steps = timeline.steps.iter().zip(1..);
    parts.push(
        steps
            .map(|(step, number)| labelled(&format!("Step {number}"), &describe(step)))
            .collect(),
    );
    if let Some(answer) = answer {
        let rest = if answer.len() > LONGEST_ANSWER {
            "\n`pi-freebuff wait` prints all of it."
        } else {
            ""
        };
        parts.push(labelled(
            "Answer",
            &(text::excerpt(&answer, LONGEST_ANSWER) + rest),
        ));
    }
    let (noun, id) = name.split_once(' ').unwrap_or_default();
    parts.push(labelled(noun, id) + &listed(&facts));
    parts.push(
        timeline
            .entries
            .iter()
            .map(|entry| format!("{entry}\n"))
            .collect(),
    );

    parts.retain(|part| !part.is_empty());
    json["replayable"] = json!(true);
    Ok(Reply::new(json, parts.join("\n")))
}

fn describe(step: &ToldStep) -> String {
    let said = match step.at {
        None => "This step did not end.".to_owned(),
        Some(_) if step.text.is_empty() => {
            format!("({})", one_line(&step.tools.join(", "), LONGEST_STEP))
        }
        Some(_) => one_line(&step.text, LONGEST_STEP),
    };
    let commands = step
        .commands
        .iter()
        .map(|command| format!("$ {}", one_line(command, LONGEST_FACT)));
    let lines = [said]
        .into_iter()
        .filter(|said| said != "()")
        .chain(commands);
    lines
        .chain(step.files.iter().map(|file| text::label(&file.line)))
        .collect::<Vec<_>>()
        .join("\n")
}

/// How a Task stands, in one line.
pub(super) fn brief(log: &store::Log, id: &machine::task::TaskId) -> anyhow::Result<Reply> {
    let report = tasks::look(log, id)?;
    Ok(Reply::new(&report, report.headline()))
}

pub(super) fn screen(
    task: Option<&str>,
    at: Option<Millis>,
    context: &Context,
) -> anyhow::Result<Reply> {
    let recording = subject::open(task, context)?;
    if subject::is_worker(&recording) {
        let id = recording.id::<Worker>()?;
        let (at, text) = played::<Worker>(recording, at)?;
        let json = json!({"workerId": id, "atMs": at, "text": text});
        return Ok(Reply {
            aside: format!("At {at}."),
            ..Reply::new(json, text)
        });
    }

    // A Task's final screen is an event, so it outlasts the frames.
    let mut decisions = recording.without_frames();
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
        None => played::<Task>(subject::open(task, context)?, at)?,
    };
    let reading = start.policy.signatures.read(text);
    let json = json!({"taskId": id, "atMs": at, "screen": reading.screen, "level": reading.level, "text": reading.text});
    Ok(Reply {
        aside: format!("At {at}: {}.", reading.screen),
        ..Reply::new(json, reading.text)
    })
}

/// The screen at a time, or else at the end, with that time.
fn played<M: Narrated>(
    recording: Recording,
    at: Option<Millis>,
) -> anyhow::Result<(Millis, String)> {
    let (mut player, ..) = Player::<M>::new(recording)?;
    player.play(at.unwrap_or(Millis(u64::MAX)), |_| {})?;
    Ok((at.unwrap_or(player.now()), player.terminal().text()))
}

/// Seconds, or a duration such as `1m30s` or `250ms`.
pub(super) fn parse_time(text: &str) -> Result<Millis, String> {
    let duration = text
        .parse::<SignedDuration>()
        .or_else(|_| format!("{text}s").parse());
    let duration = duration
        .ok()
        .and_then(|duration| std::time::Duration::try_from(duration).ok());
    duration
        .map(Millis::from)
        .ok_or_else(|| "give the time since the Task's start, such as 12.5 or 1m30s".to_owned())
}
