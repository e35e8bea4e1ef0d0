//! How `tasks` and `show` give an archive of the TypeScript extension.

use machine::text::one_line;
use serde_json::json;
use store::{Log, OldArchive};

use super::Reply;
use super::list::Row;
use crate::text;

/// An old archive has no events.
#[derive(Debug, thiserror::Error)]
#[error(
    "Task {0} was run by the TypeScript extension, so it is not replayable. `show` gives its archive."
)]
pub(super) struct NotReplayable(pub(super) machine::task::TaskId);

/// The old archive that `name` is the id of, or a unique start or end of one. With no name it is the
/// newest, as long as the log has no Task of its own.
pub(super) fn find(log: &Log, name: Option<&str>) -> store::Result<Option<OldArchive>> {
    let part = name.unwrap_or_default();
    if !log.named::<machine::task::Task>(part, 1)?.is_empty() {
        return Ok(None);
    }
    let mut matches = log
        .old_archives()?
        .into_iter()
        .filter(|it| it.id.as_str().starts_with(part) || it.id.as_str().ends_with(part));
    Ok(matches
        .next()
        .filter(|_| name.is_none() || matches.next().is_none()))
}

pub(super) fn row(log: &Log, archive: &OldArchive) -> Row {
    let (meta, verdict) = (log.old_meta(&archive.id), archive.verdict.as_deref());
    let title = one_line(meta["prompt"].as_str().unwrap_or_default(), 80);
    let mut json = match verdict {
        Some("done") => json!({"taskId": archive.id, "phase": "done"}),
        Some(verdict) => json!({"taskId": archive.id, "phase": "failed", "verdict": verdict}),
        None => json!({"taskId": archive.id, "abandoned": true}),
    };
    let rest = json!({"title": title, "target": meta["target"], "archivePath": log.dir().archive(&archive.id), "replayable": false});
    crate::config::merge(&mut json, rest);
    let state = format!(
        "{}, not replayable",
        one_line(verdict.unwrap_or("abandoned"), 20)
    );
    let project = one_line(
        meta["target"]
            .as_str()
            .and_then(|it| it.rsplit(['/', '\\']).next())
            .unwrap_or("-"),
        80,
    );
    Row {
        id: archive.id.clone(),
        cells: ["-".to_owned(), project, state, "-".to_owned(), title],
        json,
    }
}

pub(super) fn show(log: &Log, archive: &OldArchive) -> Reply {
    let (Row { mut json, .. }, meta, dir) = (
        row(log, archive),
        log.old_meta(&archive.id),
        log.dir().archive(&archive.id),
    );
    let answer = text::read_optional(&dir.join("answer.md")).ok().flatten();
    let mut lines = vec![format!(
        "Task {} was run by the TypeScript extension, and is not replayable.",
        archive.id
    )];
    lines.push(format!("{:<12} {}", "archive", dir.display()));
    for (key, value) in meta.as_object().into_iter().flatten() {
        lines.push(format!(
            "{key:<12} {}",
            text::excerpt(
                &value.as_str().map_or(value.to_string(), str::to_owned),
                1200
            )
        ));
    }
    lines.extend(answer.as_ref().map(|answer| format!("\n{answer}")));
    (json["prompt"], json["answer"], json["meta"]) = (meta["prompt"].clone(), json!(answer), meta);
    Reply::new(json, lines.join("\n"))
}
