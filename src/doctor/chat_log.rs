//! Checks the chat log's wording: in the corpus, and in the latest turn on the installed freebuff.

use machine::chat::{ChatLine, Reader};
use machine::screen::Level;
use machine::task::{Action, Input, Task};
use machine::{Event, Key, NoAnswer, Outcome, Phase, Verdict, text};
use replay::{Recording, WhatIf};
use store::{Log, StreamName, TaskView};

use super::Check;
use crate::config::Config;
use crate::freebuff::{Freebuff, corpus};

/// How far back the latest turn is looked for.
const RECENT: usize = 50;
const UNREADABLE: Verdict = Verdict::NoAnswer(NoAnswer::Unreadable);

pub(super) fn check(config: &Config, log: &Log) -> Result<Check, replay::Error> {
    let mut findings = Vec::new();
    for (name, export) in corpus::tasks() {
        let reader = read(Recording::from_export(name.clone(), export)?, config)?;
        findings.extend(
            reader
                .drift()
                .iter()
                .map(|drift| (drift.level(), format!("{name}: {drift}"))),
        );
        // One override that is wrong for the corpus is wrong for most of it.
        if !findings.is_empty() {
            break;
        }
    }

    let Some(task) = latest_turn(config, log)? else {
        return Ok(Check::of(
            "chat_log",
            "every line of the corpus is recognised".to_owned(),
            findings,
        ));
    };
    let recording = || Recording::from_log(log, StreamName::of(&task.id));
    let reader = read(recording(), config)?;
    findings.extend(
        reader
            .drift()
            .iter()
            .map(|drift| (drift.level(), format!("in the latest turn, {drift}"))),
    );

    if is_unreadable(&task) && !is_repaired(recording(), config) {
        let unknown = reader
            .unknown()
            .iter()
            .map(|msg| format!("\n  {}", text::one_line(msg, 80)));
        let finding = format!(
            "the latest turn has no line that reads as its end, which belongs in turn_ended under [log].\n\
             Its last lines that are not known:{}",
            Some(unknown.collect::<String>())
                .filter(|lines| !lines.is_empty())
                .unwrap_or(" none".to_owned())
        );
        findings.push((Level::Fail, finding));
    }
    Ok(Check::of(
        "chat_log",
        "every line of the corpus and of the latest turn is recognised".to_owned(),
        findings,
    ))
}

/// Reads a Task's lines with the signatures that are in force now.
fn read(recording: Recording, config: &Config) -> Result<Reader, replay::Error> {
    let mut recording = recording.without_frames();
    let (mut paste, mut lines) = (None, Vec::<ChatLine>::new());
    while let Some(event) = recording.next_event::<Task>()? {
        match event.value {
            Event::Input(Input::Chat(_, line)) => lines.push(*line),
            Event::Decision(decision) => {
                if let Action::Send(Key::Paste(text)) = decision.action {
                    paste = Some(text);
                }
            }
            _ => continue,
        }
    }
    Ok(Reader::new(
        config.policy.signatures.clone(),
        paste.as_ref().map(|it| it.as_str()),
    )
    .survey(&lines))
}

/// The newest Task on the installed version whose turn freebuff brought to an end.
fn latest_turn(config: &Config, log: &Log) -> store::Result<Option<TaskView>> {
    let version = Freebuff::of(config).version();
    for id in log.ids::<Task>("", RECENT)? {
        let Some(task) = log
            .view(&id)?
            .filter(|task| task.freebuff_version == version)
        else {
            continue;
        };
        let took_steps = task.steps > 0
            && matches!(
                task.outcome().and_then(Outcome::verdict),
                Some(Verdict::NoAnswer(_))
            );
        if task.phase.phase == Phase::Done || took_steps || is_unreadable(&task) {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

fn is_unreadable(task: &TaskView) -> bool {
    task.outcome().and_then(Outcome::verdict) == Some(UNREADABLE)
}

fn is_repaired(recording: Recording, config: &Config) -> bool {
    let mut today = WhatIf::default();
    today.signatures = Some(config.policy.signatures.clone());
    today
        .replay(recording)
        .is_ok_and(|it| !is_unreadable(&it.replayed))
}
