//! Checks the chat log's wording: in the corpus, and in the latest turn on the installed freebuff.

use machine::chat::{ChatLine, Reader};
use machine::task::{Action, Input, Task};
use machine::{Event, Key, NoAnswer, Outcome, Phase, Verdict, text};
use replay::{Recording, WhatIf};
use store::{Log, StreamName, TaskView};

use super::{Check, Finding};
use crate::config::Config;
use crate::freebuff::{Freebuff, corpus};

/// How far back the latest turn is looked for.
const RECENT: usize = 50;
const UNREADABLE: Verdict = Verdict::NoAnswer(NoAnswer::Unreadable);

pub(super) fn check(config: &Config, log: &Log) -> Result<Check, replay::Error> {
    let mut findings = Vec::new();
    for (name, export) in corpus::tasks() {
        let reader = read(Recording::from_export(name.clone(), export)?, config)?;
        findings.extend(drift(&reader, &format!("{name}:")));
        // One override that is wrong for the corpus is wrong for most of it.
        if !findings.is_empty() {
            break;
        }
    }

    let Some(task) = latest_turn(config, log)? else {
        let fine = "every line of the corpus is recognised";
        return Ok(Check::of("chat_log", fine, findings));
    };
    let recording = || Recording::from_log(log, StreamName::of(&task.id));
    let reader = read(recording(), config)?;
    findings.extend(drift(&reader, "in the latest turn,"));
    if is_unreadable(&task) && !is_repaired(recording(), config) {
        findings.push(no_last_line(&reader));
    }
    let fine = "every line of the corpus and of the latest turn is recognised";
    Ok(Check::of("chat_log", fine, findings))
}

fn drift(reader: &Reader, place: &str) -> Vec<Finding> {
    reader
        .drift()
        .iter()
        .map(|drift| Finding::new(drift.level(), format!("{place} {drift}")))
        .collect()
}

/// Lists the lines that could be the turn's last, for a person to repair the signatures with.
fn no_last_line(reader: &Reader) -> Finding {
    let mut unknown: String = reader
        .unknown()
        .iter()
        .map(|message| format!("\n  {}", text::one_line(message, 80)))
        .collect();
    if unknown.is_empty() {
        unknown += " none";
    }
    Finding::fail(format!(
        "the latest turn has no line that reads as its end, which belongs in turn_ended under \
         [log].\n\
         Its last lines that are not known:{unknown}"
    ))
}

/// Reads a Task's lines with the signatures that are in force now.
fn read(recording: Recording, config: &Config) -> Result<Reader, replay::Error> {
    let mut recording = recording.without_frames();
    let mut paste = None;
    let mut lines: Vec<ChatLine> = Vec::new();
    while let Some(event) = recording.next_event::<Task>()? {
        match event.value {
            Event::Input(Input::Chat(_, line)) => lines.push(*line),
            Event::Decision(decision) => {
                if let Action::Send(Key::Paste(text)) = decision.action {
                    paste = Some(text);
                }
            }
            _ => {}
        }
    }
    let paste = paste.as_ref().map(|paste| paste.as_str());
    Ok(Reader::new(config.policy.signatures.clone(), paste).survey(&lines))
}

/// The newest Task on the installed version whose turn freebuff brought to an end.
fn latest_turn(config: &Config, log: &Log) -> store::Result<Option<TaskView>> {
    let version = Freebuff::of(config).version();
    for id in log.ids::<Task>("", RECENT)? {
        let Some(task) = log.view(&id)? else { continue };
        let verdict = task.outcome().and_then(Outcome::verdict);
        let ended_with_no_answer = task.steps > 0 && matches!(verdict, Some(Verdict::NoAnswer(_)));
        let has_ended =
            task.phase.phase == Phase::Done || ended_with_no_answer || is_unreadable(&task);
        if has_ended && task.freebuff_version == version {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

fn is_unreadable(task: &TaskView) -> bool {
    task.outcome().and_then(Outcome::verdict) == Some(UNREADABLE)
}

/// Whether the signatures that are in force now would find the turn's end.
fn is_repaired(recording: Recording, config: &Config) -> bool {
    let mut today = WhatIf::default();
    today.signatures = Some(config.policy.signatures.clone());
    today
        .replay(recording)
        .is_ok_and(|comparison| !is_unreadable(&comparison.replayed))
}
