//! `run`: one Task, to its end.

use std::io::{self, Read};
use std::time::Duration;

use machine::task::TaskId;
use machine::{Code, Phase, Prompt};
use store::{HolderKind, Log};
use tokio::runtime::Runtime;

use super::progress::Progress;
use super::signals::{self, Forwarding};
use super::{Context, Reply, detach, runtime, say};
use crate::config::Config;
use crate::tasks::{self, Driver, Handle, Report, Request, terms};
use crate::{Error, text};

const MOST_NAMED: usize = 10;
const REDRAW: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// What freebuff should do, or - to read that from standard input
    prompt: String,
    /// Go on from this earlier Task, so that freebuff remembers it
    #[arg(long, value_name = "TASK")]
    follow_up: Option<String>,
    /// Work in a private copy, and change nothing here until `apply`
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    isolate: Option<bool>,
    /// Return once the Task is queued or has begun, and leave it running in the background
    #[arg(long)]
    detach: bool,
}

pub(super) fn run(
    Arguments {
        prompt,
        follow_up,
        isolate,
        detach,
    }: Arguments,
    context: &Context,
) -> anyhow::Result<Reply> {
    let config = context.config()?;
    let prompt = if prompt == "-" {
        read_prompt()?
    } else {
        prompt
    };
    let request = Request {
        prompt,
        directory: context.directory.clone(),
        follow_up,
        isolate,
        session: None,
    };
    terms::ask_once(&config, &context.person)?;
    if detach {
        return detach::start(&request, context);
    }
    let (report, closing) = drive(config, request, context, |log, _| {
        // If the log can't take this, the Task is about to say so.
        let _ = terms::show_once(log, say);
    })?;
    Ok(Reply {
        _closing: Some(closing),
        ..ending(&report)?
    })
}

/// What `run` gives for a Task that has ended.
pub(super) fn ending(report: &Report) -> anyhow::Result<Reply> {
    if let Some(refusal) = report.refusal() {
        return Err(refusal.into());
    }
    let reply = Reply::new(
        Report {
            answer: None,
            ..report.clone()
        },
        "",
    );
    Ok(Reply {
        answer: report.answer.clone(),
        aside: summary(report),
        ..reply
    }
    .passed(report.phase == Phase::Done))
}

/// An endless input is refused as soon as it is too long in any encoding.
fn read_prompt() -> Result<String, machine::Refusal> {
    let mut input = io::stdin().lock().take(8 * Prompt::LIMIT as u64);
    let prompt = text::read(&mut input);
    if input.limit() == 0 {
        return Err(Prompt::too_long());
    }
    prompt.map_err(|error| {
        Code::BadPrompt.because(format!(
            "The prompt can't be read: {error}. Save it as UTF-8."
        ))
    })
}

/// A driver whose Task is over. Dropping it lets freebuff save its chat and then ends it, which the
/// caller needn't wait for to have the answer.
pub(super) struct Closing(Option<(Runtime, Driver, Forwarding)>);

impl Drop for Closing {
    fn drop(&mut self) {
        if let Some((runtime, driver, _signals)) = self.0.take() {
            runtime.block_on(driver.close());
            // A git command that was given up on is not waited for.
            runtime.shutdown_background();
        }
    }
}

/// Runs one Task, and shows its progress. `queued` is called once the Task is in the queue.
pub(super) fn drive(
    config: Config,
    request: Request,
    context: &Context,
    queued: impl FnOnce(&Log, &Handle),
) -> anyhow::Result<(Report, Closing)> {
    let (runtime, mut driver) = (runtime()?, Driver::new(HolderKind::Cli));
    let (task, handle) = match tasks::submit(config, request) {
        Err(Error::Log(error)) => return Ok((Report::log_failed(&error), Closing(None))),
        submitted => submitted?,
    };
    let signals = signals::forward_to(handle.clone())?;
    queued(task.log(), &handle);

    let report = runtime.block_on(async {
        tokio::select! {
            report = driver.run(task) => report,
            never = show_progress(&handle, Progress::new(context)) => never,
        }
    });
    Ok((report, Closing(Some((runtime, driver, signals)))))
}

async fn show_progress<Never>(handle: &Handle, mut progress: Progress) -> Never {
    loop {
        tokio::time::sleep(REDRAW).await;
        progress.show(&handle.report());
    }
}

/// What a person should know besides the answer.
pub(super) fn summary(report: &Report) -> String {
    let partial = report
        .partial_answer
        .as_ref()
        .map(|text| format!("What freebuff had written:\n{text}"));
    let next = report
        .task_id
        .as_ref()
        .filter(|_| report.verdict.is_some() && report.archive_path.is_some());
    let next = next.map(|id| format!("See what happened: pi-freebuff show {id}"));
    let review = report.task_id.as_ref().filter(|_| report.has_changes());
    let review =
        review.map(|id| match report.copy {
        Some(_) => format!("Review it: pi-freebuff diff {id}\nNothing is applied until: pi-freebuff apply {id}\nGive it up: pi-freebuff discard {id}"),
        None => format!("Review it: pi-freebuff diff {id}\nTake it back: pi-freebuff undo {id}"),
    });
    let lines = report
        .loss(way_back)
        .into_iter()
        .chain(partial)
        .chain([report.headline()])
        .chain(report.message.clone());
    lines
        .chain(report.remarks())
        .chain(review)
        .chain(next)
        .chain(report.way_to_report())
        .collect::<Vec<_>>()
        .join("\n")
}

/// The command that brings back these files. Names that a shell could misread are left out, with all others.
pub(super) fn way_back(task: &TaskId, files: &[String]) -> String {
    match files
        .iter()
        .map(|file| text::shell_word(file))
        .collect::<Option<Vec<_>>>()
    {
        Some(words) if words.len() <= MOST_NAMED => {
            format!("pi-freebuff undo {task} -- {}", words.join(" "))
        }
        _ => format!("pi-freebuff undo {task}"),
    }
}
