//! The result of a Task that the TypeScript extension ran. It has an archive, and no events.

use std::fmt;
use std::path::PathBuf;

use machine::Phase;
use machine::task::TaskId;
use machine::text::{excerpt, one_line};
use serde::Serialize;
use serde_json::Value;
use store::{Log, OldArchive};

use crate::text;

/// Its `meta.json` is another program's, so that is passed on as it is.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OldResult {
    pub(crate) task_id: TaskId,
    phase: Option<Phase>,
    verdict: Option<String>,
    abandoned: Option<bool>,
    pub(crate) title: String,
    target: Value,
    archive_path: PathBuf,
    replayable: bool,
    #[serde(flatten)]
    texts: Option<Texts>,
}

/// What a list leaves out.
#[derive(Serialize)]
struct Texts {
    prompt: Value,
    answer: Option<String>,
    meta: Value,
}

impl OldResult {
    pub(crate) fn read(log: &Log, archive: &OldArchive) -> Self {
        let meta = log.old_meta(&archive.id);
        let archive_path = log.dir().archive(&archive.id);
        let (phase, verdict) = match archive.verdict.as_deref() {
            Some("done") => (Some(Phase::Done), None),
            Some(verdict) => (Some(Phase::Failed), Some(verdict.to_owned())),
            None => (None, None),
        };
        // An answer that can't be read is shown as none, beside the path of its archive.
        let answer = text::read_optional(&archive_path.join("answer.md"));
        Self {
            task_id: archive.id.clone(),
            phase,
            verdict,
            abandoned: phase.is_none().then_some(true),
            title: one_line(meta["prompt"].as_str().unwrap_or_default(), 80),
            target: meta["target"].clone(),
            archive_path,
            replayable: false,
            texts: Some(Texts {
                prompt: meta["prompt"].clone(),
                answer: answer.ok().flatten(),
                meta,
            }),
        }
    }

    /// The same, for a list.
    pub(crate) fn listed(log: &Log, archive: &OldArchive) -> Self {
        Self {
            texts: None,
            ..Self::read(log, archive)
        }
    }

    pub(crate) fn state(&self) -> String {
        let ending = match (&self.verdict, self.phase) {
            (Some(verdict), _) => verdict,
            (None, Some(_)) => "done",
            (None, None) => "abandoned",
        };
        format!("{}, not replayable", one_line(ending, 20))
    }

    /// The name of its Target, which may be a path of another system.
    pub(crate) fn project(&self) -> Option<String> {
        let name = self.target.as_str()?.rsplit(['/', '\\']).next()?;
        Some(one_line(name, 80))
    }
}

/// What `show` prints.
impl fmt::Display for OldResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = &self.task_id;
        writeln!(
            f,
            "Task {id} was run by the TypeScript extension, and is not replayable."
        )?;
        writeln!(f, "{:<12} {}", "archive", self.archive_path.display())?;
        let Some(Texts { answer, meta, .. }) = &self.texts else {
            return Ok(());
        };
        for (key, value) in meta.as_object().into_iter().flatten() {
            let value = value.as_str().map_or(value.to_string(), str::to_owned);
            writeln!(f, "{key:<12} {}", excerpt(&value, 1200))?;
        }
        answer.iter().try_for_each(|answer| write!(f, "\n{answer}"))
    }
}
