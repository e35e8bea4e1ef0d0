//! A Task's archive: plain files for people and other programs, made from its events alone.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use machine::files::Change;
use machine::task::{Action, Ending, Start, Step};
use machine::{Decision, Event, Origin, Outcome, Phase};
use serde::Serialize;
use serde_json::{Value, json};

use super::TaskView;
use crate::error::At;
use crate::{Agent, FIRST_WITH_FILES, Log, Result, timestamp};

/// Writes the archive of a view that was just folded, and returns its size. A long transcript is
/// never all in memory.
pub(super) fn write(log: &Log, task: &TaskView) -> Result<u64> {
    let dir = log.dir().archive(&task.id);
    log.create_archive(&task.id)?;

    let path = dir.join("chat-messages.json");
    let mut transcript = BufWriter::new(File::create(&path).at(&path)?);
    let mut meta = None;
    for event in log.decisions_but_last(&task.id)? {
        match event?.value {
            Event::Start(origin, start) => {
                meta = Some(describe(
                    &*with_late_work(log, task, &origin)?,
                    &start,
                    &origin,
                ));
                let prompt = json!({"variant": "user", "content": start.prompt});
                write!(transcript, "[\n{prompt}").at(&path)?;
            }
            Event::Decision(Decision {
                action: Action::Step(step),
                ..
            }) => {
                write!(transcript, ",\n{}", message(&step)).at(&path)?;
            }
            _ => {}
        }
    }
    transcript
        .write_all(b"\n]\n")
        .and_then(|()| transcript.flush())
        .at(&path)?;

    let mut bytes = fs::metadata(&path).at(&path)?.len();
    let mut save = |name: &str, text: &str| {
        bytes += text.len() as u64;
        let path = dir.join(name);
        fs::write(&path, text).at(&path)
    };
    let ending = task.whole_ending.as_deref();
    let screen = ending.map_or("", |ending| &ending.screen);
    save("screen.txt", &format!("{screen}\n"))?;
    match ending {
        Some(Ending {
            outcome: Outcome::Done { answer },
            ..
        }) => save("answer.md", answer)?,
        Some(Ending {
            printed: Some(printed),
            ..
        }) => save("stderr.log", &format!("{printed}\n"))?,
        _ => {}
    }

    let path = dir.join("meta.json");
    write_pretty(&path, &meta).at(&path)?;
    Ok(bytes + fs::metadata(&path).at(&path)?.len())
}

fn write_pretty(path: &Path, json: &impl Serialize) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    serde_json::to_writer_pretty(&mut file, json)?;
    writeln!(file)?;
    file.flush()
}

/// The archives of earlier formats had nothing from `files/<id>`, and a rebuild gives the same bytes.
fn with_late_work<'a>(log: &Log, task: &'a TaskView, origin: &Origin) -> Result<Cow<'a, TaskView>> {
    if task.is_unsettled()
        && origin.format >= FIRST_WITH_FILES
        && let Agent::Task(settled) = log.uncut(log.job_of(task.clone())?)?.agent
    {
        return Ok(Cow::Owned(*settled));
    }
    Ok(Cow::Borrowed(task))
}

/// A step, in the shape of freebuff's own `chat-messages.json`.
fn message(step: &Step) -> Value {
    let text = (!step.text.is_empty()).then(|| json!({"type": "text", "content": step.text}));
    let tools = step
        .tool_calls
        .iter()
        .map(|name| json!({"type": "tool", "toolName": name}));
    let blocks: Vec<_> = text.into_iter().chain(tools).collect();
    json!({"variant": if step.main { "ai" } else { "agent" }, "blocks": blocks})
}

/// The content of `meta.json`. The two lists can be very long, and so are not copied into values.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    #[serde(flatten)]
    opening: Value,
    changed_files: Option<Arc<[String]>>,
    #[serde(flatten)]
    conditions: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Arc<[Change]>>,
    #[serde(flatten)]
    outcome: Value,
}

/// A rebuild must give the same bytes, so the fields keep this order.
fn describe(task: &TaskView, start: &Start, origin: &Origin) -> Meta {
    let ending = task.ending.as_ref().map(|ending| &ending.value);
    let opening = json!({
        "format": origin.format,
        "id": task.id,
        "prompt": start.prompt,
        "target": task.target,
        "followUp": start.follow_up.as_ref().map(|earlier| &earlier.task),
        "chatId": ending.map(|ending| &ending.chat),
        "model": ending.map(|ending| &ending.model),
        "instancePid": task.instance.as_ref().map(|(_, pid)| pid),
        "freebuffVersion": task.freebuff_version,
        "productVersion": origin.product_version,
        "phase": task.phase.phase,
        "phaseLog": task.phases().collect::<Vec<_>>(),
        "timings": {
            "startedAt": timestamp(task.started_at),
            "submitMs": task.entered(Phase::Submitting),
            "ackMs": task.entered(Phase::Working),
            "totalMs": task.ending.as_ref().map(|ending| ending.at),
        },
        "steps": task.steps,
        "warnings": task.warnings,
    });

    let mut conditions = json!({});
    if !task.notes.is_empty() {
        conditions["notes"] = json!(task.notes);
    }
    if start.read_only {
        conditions["readOnly"] = json!(true);
    }
    if let Some(writable) = &start.writable {
        conditions["writable"] = json!(writable);
    }

    let mut outcome = json!({});
    if let Some(work) = &task.work {
        outcome["lostWork"] = json!(work.lost_work);
        outcome["unprotected"] = json!(work.unprotected);
        outcome["head"] = json!(work.head);
    }
    if !task.commands.is_empty() {
        outcome["commands"] = json!(task.commands);
    }
    if origin.format >= FIRST_WITH_FILES && !task.runs.all().is_empty() {
        outcome["runs"] = json!(task.runs.all());
    }
    if let Some(check) = task.checked() {
        outcome["check"] = json!(check);
    }
    match task.outcome() {
        Some(Outcome::Failed { verdict, message }) => {
            outcome["verdict"] = json!(verdict.name());
            outcome["reason"] = json!(verdict.reason());
            outcome["message"] = json!(message);
        }
        Some(Outcome::Done { .. }) => outcome["verdict"] = json!("done"),
        _ => outcome["abandoned"] = json!(true),
    }
    Meta {
        opening,
        changed_files: task.changed_files.clone(),
        conditions,
        changes: task.work.as_ref().map(|work| work.changes.clone()),
        outcome,
    }
}
