//! A list of Tasks, a line for each.

use std::path::PathBuf;

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use machine::task::TaskId;
use serde::Serialize;
use store::{Job, PluginDir};

use super::{OldResult, TaskResult};
use crate::text::label;

/// A narrower terminal gets only the end of each id, which names a Task just as well.
const WIDE: usize = 130;
const ID_END: usize = 8;
/// The room that the other columns leave for the prompt, as long as any of them can shrink.
const SHORTEST_PROMPT: usize = 24;
const GAP: &str = "  ";

/// A Task's id, and then when and where it ran, how it ended, how much changed, and what was asked.
type Row = [String; 6];

const PROJECT: usize = 2;
const ENDING: usize = 3;
const CHANGES: usize = 4;
const PROMPT: usize = 5;
/// The columns that give up room for the prompt, in that order, each down to a width.
const SHRINKING: [(usize, usize); 4] = [(PROJECT, 16), (ENDING, 12), (PROJECT, 8), (CHANGES, 12)];

/// One row of the list.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Listed {
    Task(Box<ListedTask>),
    Old(Box<OldResult>),
}

/// A Task's result without its long texts, and with what tells it from the others.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListedTask {
    #[serde(skip)]
    id: TaskId,
    #[serde(flatten)]
    pub(crate) result: TaskResult,
    pub(crate) title: String,
    /// The Task that it follows up.
    #[serde(skip_serializing_if = "Option::is_none")]
    follows: Option<TaskId>,
    pub(crate) target: PathBuf,
    pub(crate) started_at: Timestamp,
    replayable: bool,
}

impl Listed {
    /// `job` is a Task.
    pub(crate) fn of(job: &Job, dir: &PluginDir, is_orphan: bool) -> Option<Self> {
        let task = job.task()?;
        let mut result = TaskResult {
            answer: None,
            partial_answer: None,
            screen_excerpt: None,
            commands: None,
            runs: None,
            ..TaskResult::new(task, Some(dir)).with_state_of(job)
        };
        if is_orphan {
            result.abandon();
        }
        Some(Self::Task(Box::new(ListedTask {
            id: task.id.clone(),
            result,
            title: task.title.clone(),
            follows: task.follows.clone(),
            target: task.target.clone(),
            started_at: store::timestamp(task.started_at),
            replayable: true,
        })))
    }

    pub(crate) fn id(&self) -> &TaskId {
        match self {
            Self::Task(task) => &task.id,
            Self::Old(archive) => &archive.task_id,
        }
    }
}

/// With a width, no line is wider.
pub(crate) fn listing(tasks: &[Listed], width: Option<usize>) -> String {
    let zone = TimeZone::system();
    table(
        &Vec::from_iter(tasks.iter().map(|task| row(task, &zone))),
        width,
    )
}

fn row(listed: &Listed, zone: &TimeZone) -> Row {
    let id = listed.id().to_string();
    let none = || "-".to_owned();
    match listed {
        Listed::Task(task) => [
            id,
            when(task.started_at, zone),
            label(task.target.file_name().unwrap_or_default().display()),
            match &task.result.check {
                Some(check) if check.passed => "check passed".to_owned(),
                _ => task.result.state(),
            },
            task.result.change_totals().unwrap_or_else(none),
            match &task.follows {
                Some(earlier) => format!("(follows {}) {}", end_of(earlier.as_str()), task.title),
                None => task.title.clone(),
            },
        ],
        Listed::Old(task) => [
            id,
            none(),
            task.project().unwrap_or_else(none),
            task.state(),
            none(),
            task.title.clone(),
        ],
    }
}

fn end_of(id: &str) -> &str {
    &id[id.len().saturating_sub(ID_END)..]
}

/// In the user's own time, with the year only if it is another.
fn when(at: Timestamp, zone: &TimeZone) -> String {
    let then = at.to_zoned_datetime(zone.clone());
    let now = Timestamp::now().to_zoned_datetime(zone.clone());
    let form = if then.year() == now.year() {
        "%b %d %H:%M"
    } else {
        "%Y-%m-%d"
    };
    then.strftime(form).to_string()
}

fn table(rows: &[Row], width: Option<usize>) -> String {
    let width = width.unwrap_or(usize::MAX);
    let mut rows = rows.to_vec();
    if width < WIDE {
        for [id, ..] in &mut rows {
            *id = end_of(id).to_owned();
        }
    }

    let widths = column_widths(&rows, width);
    let line = |row: &Row| {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            let cell = truncate_str(cell, width, "…");
            line.extend([&pad_str(&cell, width, Alignment::Left, None), GAP]);
        }
        // Some consoles wrap as soon as the last column is written.
        truncate_str(&(line + &row[PROMPT]), width - 1, "…").into_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Of all columns but the prompt, which takes the rest of the line.
fn column_widths(rows: &[Row], line: usize) -> [usize; PROMPT] {
    let mut widths = std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| measure_text_width(&row[column]));
        cells.max().unwrap_or(0)
    });
    for (column, narrowest) in SHRINKING {
        let needed = widths.iter().sum::<usize>() + PROMPT * GAP.len() + SHORTEST_PROMPT;
        let spare = widths[column].saturating_sub(narrowest);
        widths[column] -= spare.min(needed.saturating_sub(line));
    }
    widths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_fits_any_width_and_keeps_a_part_of_each_cell() {
        let cells = [
            "20261018T010000123-ab12",
            "Oct 18 09:30",
            "日本語の長いプロジェクトの名前",
            "driver_error (cost_confirmation)",
            "12 files +1200 -300",
            "Fix 解析器 and its tests, then tidy up",
        ];
        let rows = [cells.map(str::to_owned)];
        for width in 2..200 {
            assert!(
                measure_text_width(&table(&rows, Some(width))) < width,
                "{width}"
            );
        }
        assert_eq!(
            table(&rows, Some(80)),
            "123-ab12  Oct 18 09:30  日本語…   driver_erro…  12 files +1…  Fix 解析器 and i…"
        );
        assert_eq!(table(&rows, None), cells.join("  "));
    }
}
