//! `tasks`.

use std::io::{self, IsTerminal};

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use jiff::tz::TimeZone;
use machine::Millis;
use machine::task::{Task, TaskId};
use serde_json::{Value, json};
use store::{Log, TaskView};

use super::filter::Filter;
use super::{Context, Reply, old_archive};
use crate::tasks::{Queue, Report};
use crate::text::{count, label};

/// A narrower terminal gets only the end of each id, which names a Task just as well.
const WIDE: usize = 130;
const ID_END: usize = 8;
/// The room that the other columns leave for the prompt, as long as any of them can shrink.
const SHORTEST_PROMPT: usize = 24;
const GAP: &str = "  ";

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// How many
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
}

/// One Task in the list.
pub(super) struct Row {
    pub(super) id: TaskId,
    /// When, where, how it ended, how much changed, and what was asked.
    pub(super) cells: [String; 5],
    pub(super) json: Value,
}

pub(super) fn tasks(
    Arguments { filter, limit }: &Arguments,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (log, mut rows) = (context.log()?, Vec::new());
    let ids = if filter.is_empty() {
        rows.extend(
            log.old_archives()?
                .iter()
                .take(*limit)
                .map(|archive| old_archive::row(&log, archive)),
        );
        log.ids::<Task>("", *limit)?
    } else {
        // In this order, a Task that ends in between is found in one or the other.
        let (query, open) = (
            filter.query(&context.directory)?,
            log.open_streams::<Task>()?,
        );
        let open = open
            .into_iter()
            .filter(|task| log.is_wanted(&query, &task.view))
            .map(|task| task.id);
        open.chain(log.search(&query, *limit)?.into_iter().map(|task| task.id))
            .collect()
    };
    let (orphans, zone) = (Queue::read(&log)?.orphans, TimeZone::system());
    for id in ids {
        rows.extend(
            log.view(&id)?
                .map(|task| row(&log, task, orphans.contains(&id), &zone)),
        );
    }
    // An id starts with its date.
    rows.sort_by(|a, b| b.id.as_str().cmp(a.id.as_str()));
    rows.dedup_by(|a, b| a.id == b.id);
    rows.truncate(*limit);

    let is_terminal = context.owns_terminal && io::stdout().is_terminal();
    let width = is_terminal
        .then(crossterm::terminal::size)
        .and_then(Result::ok)
        .map(|(columns, _)| columns.into());
    let text = match rows.as_slice() {
        [] if filter.is_empty() => "No Task has run yet.".to_owned(),
        [] => "No Task matches.".to_owned(),
        rows => table(rows, width.filter(|&columns| columns > 0)),
    };
    Ok(Reply::new(
        json!({"tasks": Vec::from_iter(rows.into_iter().map(|row| row.json))}),
        text,
    ))
}

fn row(log: &Log, mut task: TaskView, is_orphan: bool, zone: &TimeZone) -> Row {
    if task.is_unsettled()
        && let Ok(store::Agent::Task(settled)) = log.job_of(task.clone()).map(|job| job.agent)
    {
        task = *settled;
    }
    let mut report = Report {
        answer: None,
        partial_answer: None,
        screen_excerpt: None,
        commands: None,
        ..Report::new(&task, log.dir())
    };
    if is_orphan {
        report.abandon();
    }
    let project = label(task.target.file_name().unwrap_or_default().display());
    let cells = [
        when(task.started_at, zone),
        project,
        report.state(),
        changes(&task),
        task.title.clone(),
    ];

    let mut json = json!(report);
    (json["title"], json["target"]) = (json!(task.title), json!(task.target));
    (json["startedAt"], json["replayable"]) =
        (json!(store::timestamp(task.started_at)), json!(true));
    Row {
        id: task.id,
        cells,
        json,
    }
}

/// In the user's own time, with the year only if it is another.
fn when(at: Millis, zone: &TimeZone) -> String {
    let [then, now] =
        [at, store::now()].map(|it| store::timestamp(it).to_zoned_datetime(zone.clone()));
    then.strftime(if then.year() == now.year() {
        "%b %d %H:%M"
    } else {
        "%Y-%m-%d"
    })
    .to_string()
}

fn changes(task: &TaskView) -> String {
    match (&task.work, &task.changed_files) {
        (Some(work), _) if !work.changes.is_empty() => {
            let lines = work.changes.iter().filter_map(|change| change.lines);
            let (added, removed) = lines.fold((0, 0), |sum, (a, r)| {
                (sum.0 + u64::from(a), sum.1 + u64::from(r))
            });
            let lost = if work.lost_work.is_empty() {
                ""
            } else {
                "LOST "
            };
            format!(
                "{lost}{} +{added} -{removed}",
                count(work.changes.len(), "file")
            )
        }
        (_, Some(files)) if !files.is_empty() => count(files.len(), "file"),
        _ => "-".to_owned(),
    }
}

/// With a width, no line is wider.
fn table(rows: &[Row], width: Option<usize>) -> String {
    let lines: Vec<Vec<&str>> = (rows.iter())
        .map(|Row { id, cells, .. }| {
            let start = if width.is_some_and(|it| it < WIDE) {
                id.as_str().len().saturating_sub(ID_END)
            } else {
                0
            };
            [&id.as_str()[start..]]
                .into_iter()
                .chain(cells.iter().map(String::as_str))
                .collect()
        })
        .collect();
    let mut widths: [usize; 5] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| measure_text_width(line[column]))
            .max()
            .unwrap_or(0)
    });

    let [project, ending, changes] = [2, 3, 4];
    for (column, narrowest) in [(project, 16), (ending, 12), (project, 8), (changes, 12)] {
        let needed = widths.iter().map(|it| it + GAP.len()).sum::<usize>() + SHORTEST_PROMPT;
        let excess = needed.saturating_sub(width.unwrap_or(usize::MAX));
        widths[column] = widths[column]
            .saturating_sub(excess)
            .max(narrowest)
            .min(widths[column]);
    }
    let line = |cells: &Vec<&str>| {
        let padded = cells.iter().zip(widths).map(|(cell, width)| {
            pad_str(
                &truncate_str(cell, width, "…"),
                width,
                Alignment::Left,
                None,
            )
            .into_owned()
        });
        let line = padded
            .chain([cells[5].to_owned()])
            .collect::<Vec<_>>()
            .join(GAP);
        // Some consoles wrap as soon as the last column is written.
        truncate_str(&line, width.map_or(usize::MAX, |width| width - 1), "…").into_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_fits_any_width_and_keeps_a_part_of_each_cell() {
        let cells = [
            "Oct 18 09:30",
            "日本語の長いプロジェクトの名前",
            "driver_error (cost_confirmation)",
            "12 files +1200 -300",
            "Fix 解析器 and its tests, then tidy up",
        ];
        let rows = [Row {
            id: "20261018T010000123-ab12".parse().unwrap(),
            cells: cells.map(str::to_owned),
            json: Value::Null,
        }];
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
        assert_eq!(
            table(&rows, None),
            format!("20261018T010000123-ab12  {}", cells.join("  "))
        );
    }
}
