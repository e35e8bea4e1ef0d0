//! `errors.jsonl`: one line for each Task that ended with an error on freebuff's screen.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};

use serde_json::{Value, json};

use super::TaskView;
use crate::error::At;
use crate::{PluginDir, Result, timestamp};

/// The format that gave a line its shape. The field also tells our lines from another program's.
const FORMAT: u32 = 1;

fn line(task: &TaskView) -> Option<String> {
    let ending = task.ending.as_ref()?;
    let mut line = json!(ending.value.outcome.verdict()?);
    line["line"] = json!(ending.value.error_shown.as_ref()?);
    line["at"] = json!(timestamp(task.started_at + ending.at));
    line["taskId"] = json!(task.id);
    line["format"] = json!(FORMAT);
    Some(format!("{line}\n"))
}

pub(super) fn append(dir: &PluginDir, task: &TaskView) -> Result<()> {
    let Some(line) = line(task) else {
        return Ok(());
    };
    let path = dir.errors();
    let mut file = File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(&path)
        .at(&path)?;
    let mut last = [b'\n'];
    // The seek fails in an empty file, which needs no newline.
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last).at(&path)?;
    }
    file.write_all([missing_newline(&last), &line].concat().as_bytes())
        .at(&path)
}

/// Another program's last line may be unfinished.
fn missing_newline(before: &[u8]) -> &'static str {
    if before.last().is_some_and(|&last| last != b'\n') {
        "\n"
    } else {
        ""
    }
}

/// Makes our lines again from `tasks`. Lines that another program wrote stay in front of them.
pub(crate) fn rewrite(
    dir: &PluginDir,
    tasks: impl Iterator<Item = Result<TaskView>>,
) -> Result<()> {
    let path = dir.errors();
    let old = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.at(&path)?,
    };
    let is_ours = |line: &[u8]| {
        serde_json::from_slice::<Value>(line).is_ok_and(|line| line.get("format").is_some())
    };

    let mut new: Vec<u8> = old
        .split_inclusive(|&byte| byte == b'\n')
        .filter(|line| !is_ours(line))
        .flatten()
        .copied()
        .collect();
    for task in tasks {
        if let Some(line) = line(&task?) {
            new.extend([missing_newline(&new), &line].concat().bytes());
        }
    }
    if new == old {
        return Ok(());
    }
    let draft = path.with_extension("tmp");
    fs::write(&draft, new)
        .and_then(|()| fs::rename(&draft, &path))
        .at(&path)
}
