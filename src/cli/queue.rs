//! `wait` and `cancel`, for any process's Task.

use std::time::Duration;

use machine::{Code, Millis};

use super::progress::Progress;
use super::{Context, Reply, block_on, run};
use crate::tasks::{self, Queue, find_task};

/// The exit status of a `wait` whose time is up.
const STILL_RUNNING: u8 = 3;

pub(super) fn wait(
    task: Option<&str>,
    timeout: Option<Millis>,
    context: &Context,
) -> anyhow::Result<Reply> {
    let log = context.log()?;
    let (id, mut progress) = (find_task(&log, task)?.id, Progress::new(context));
    let report = block_on(tasks::wait(
        &log,
        &id,
        timeout.map_or(Duration::MAX, Duration::from),
        |report| {
            progress.show(report);
            false
        },
    ))??;

    if report.is_over() {
        return run::ending(&report);
    }
    Ok(Reply {
        aside: run::summary(&report),
        status: STILL_RUNNING,
        ..Reply::new(&report, "")
    })
}

pub(super) fn cancel(task: Option<&str>, context: &Context) -> anyhow::Result<Reply> {
    let log = crate::log::open(&context.config()?.plugin_dir)?;
    // A cancel needs no write, and must not wait behind one that only tidies up.
    log.hurry(Duration::from_millis(200));
    let id = match task {
        Some(_) => find_task(&log, task)?.id,
        None => {
            let none = || {
                Code::NoActiveTask
                    .because("No Task is running. To cancel one that waits, give its id.")
            };
            Queue::read(&log)?.active.ok_or_else(none)?.id
        }
    };

    let report = block_on(tasks::cancel(&log, &id))??;
    let headline = match report.verdict {
        Some(machine::Verdict::Cancelled) => format!("Task {id} is cancelled."),
        _ if report.is_over() => format!("Task {id} had ended already: {}.", report.state()),
        _ => report.headline(),
    };
    let lines = report
        .loss(run::way_back)
        .into_iter()
        .chain([headline])
        .chain(report.remarks());
    Ok(Reply::new(&report, lines.collect::<Vec<_>>().join("\n")))
}
