//! `diff`, `undo`, `apply`, `discard` and `restore`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use bstr::ByteSlice;
use crossterm::style::Stylize;
use machine::Millis;
use machine::files::Work;
use machine::task::Task;
use machine::worker::Worker;
use serde_json::json;
use store::{Direction, Log, TaskView};

use super::{Context, Reply, show};
use crate::Error;
use crate::files::{self, Apply, Diff, Job, PatchStyle, Paths, copies};
use crate::system::processes;
use crate::tasks::{find_task, job};
use crate::text::{self, count};
use crate::workers::{self, job::Story};

/// Which Task, and which of its files.
#[derive(clap::Args)]
struct Subject {
    /// Default: the newest Task in this folder
    task: Option<String>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct DiffArguments {
    #[command(flatten)]
    subject: Subject,
    /// Only list the files, with their counts of lines
    #[arg(long)]
    stat: bool,
}

#[derive(clap::Args)]
pub(super) struct ApplyArguments {
    #[command(flatten)]
    subject: Subject,
    /// Only say what would be written
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct RestoreArguments {
    #[command(flatten)]
    subject: Subject,
    /// The folder to write to, which must be new or empty
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// As they were at this time since the Task's start, such as 12.5 or 1m30s
    #[arg(long, value_name = "TIME", value_parser = show::parse_time)]
    at: Option<Millis>,
}

impl Subject {
    fn open<'a>(&'a self, context: &'a Context) -> anyhow::Result<(Log, Doer, Paths<'a>)> {
        let log = context.log()?;
        let doer = Doer::find(&log, self.task.as_deref(), context)?;
        Ok((
            log,
            doer,
            Paths {
                given: &self.paths,
                directory: &context.directory,
            },
        ))
    }
}

/// The Task or Worker whose changes are meant.
enum Doer {
    Task(Box<TaskView>),
    Worker(Box<Story>),
}

impl Doer {
    fn find(log: &Log, name: Option<&str>, context: &Context) -> Result<Self, Error> {
        Ok(match name {
            Some(name) if name.starts_with(workers::ID_PREFIX) => {
                Self::Worker(Box::new(Story::read(log, &workers::find(log, name)?)?))
            }
            Some(name) => Self::Task(Box::new(find_task(log, Some(name))?)),
            None => Self::Task(Box::new(job::newest_in(log, &context.directory)?)),
        })
    }

    fn job(&self, log: &Log) -> store::Result<Job> {
        match self {
            Self::Task(task) => job::of(log, task),
            Self::Worker(story) => Ok(story.job.clone()),
        }
    }

    fn work(self, log: &Log, context: &Context) -> Result<Box<Work>, Error> {
        match self {
            Self::Task(task) => job::work(log, *task, &context.environment),
            Self::Worker(story) => story.work(log, &context.environment),
        }
    }
}

pub(super) fn diff(
    DiffArguments { subject, stat }: &DiffArguments,
    is_json: bool,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (log, doer, paths) = subject.open(context)?;
    let job = doer.job(&log)?;
    let mut diff = Diff::of(&log, &job, &*doer.work(&log, context)?, &paths)?;
    let mut json = json!({"taskId": job.id, "changes": diff.changes()});
    let mut aside = diff.omissions();
    if diff.changes().is_empty() {
        aside.insert(0, format!("{job} changed no files."));
    }

    let mut patch = Vec::new();
    if *stat {
        for change in diff.changes() {
            writeln!(
                patch,
                "{}",
                machine::text::one_line(&change.to_string(), usize::MAX)
            )?;
        }
    } else if is_json || !context.owns_terminal {
        diff.write(
            if is_json {
                PatchStyle::Whole
            } else {
                PatchStyle::Readable
            },
            |part| patch.write_all(part),
        )??;
        json["patch"] = json!(patch.to_str_lossy());
    } else if io::stdout().is_terminal() {
        diff.write(PatchStyle::Readable, paint)??;
    } else {
        diff.write(PatchStyle::Whole, |part| io::stdout().write_all(part))??;
    }
    Ok(Reply {
        aside: aside.join("\n"),
        ..Reply::new(json, patch.to_str_lossy())
    })
}

/// Shows one file's patch in colour.
fn paint(patch: &[u8]) -> io::Result<()> {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    #[cfg(windows)]
    let has_colour = has_colour && crossterm::ansi_support::supports_ansi();

    let (mut out, mut is_in_hunk) = (io::BufWriter::new(io::stdout().lock()), false);
    for line in text::inert(&patch.to_str_lossy()).lines() {
        is_in_hunk |= line.starts_with("@@");
        let painted = match line.bytes().next() {
            _ if !has_colour => line.stylize(),
            _ if !is_in_hunk => line.bold(),
            Some(b'@') => line.dark_cyan(),
            Some(b'+') => line.dark_green(),
            Some(b'-') => line.dark_red(),
            _ => line.stylize(),
        };
        writeln!(out, "{painted}")?;
    }
    out.flush()
}

pub(super) fn carry(
    direction: Direction,
    arguments: &ApplyArguments,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (log, doer, paths) = arguments.subject.open(context)?;
    let carry = Apply {
        direction,
        paths,
        is_dry_run: arguments.dry_run,
        asker: processes::this(),
        marks_conflicts: false,
    };
    let carried = match doer {
        Doer::Task(task) => job::carry(&log, *task, &carry, &context.environment)?,
        worker => carry.run(
            &log,
            &worker.job(&log)?,
            &*worker.work(&log, context)?,
            &[],
            &context.environment,
        )?,
    };
    Ok(Reply::new(&carried, &carried))
}

pub(super) fn discard(name: Option<&str>, context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    let doer = match (Doer::find(&log, name, context), name) {
        // A Worker's copy is made before its host, which may never have come.
        (Err(Error::Refused(_)), Some(id)) if copies::close(&log, id)? => {
            return Ok(Reply::new(
                json!({"taskId": id, "discarded": [id]}),
                "Deleted the copy, which was never used.",
            ));
        }
        (doer, _) => doer?,
    };
    let (job, running) = (doer.job(&log)?, running_jobs(&log)?);
    if job.has_ended && job.copy.is_some() {
        // Work that has no last snapshot yet gets one, so that `apply` can still fetch it.
        if let Err(error @ (Error::Log(_) | Error::Setup(_))) = doer.work(&log, context) {
            return Err(error.into());
        }
    }
    let ids = copies::discard(&log, &job, |id| running.iter().any(|it| it == id))?;
    let text = format!(
        "Gave up {}, and deleted the copy. Until it is pruned, `pi-freebuff apply {}` can still fetch its files.",
        ids.join(" and "),
        job.id
    );
    Ok(Reply::new(
        json!({"taskId": job.id, "discarded": ids}),
        text,
    ))
}

/// The ids of the Tasks and Workers that have not ended.
pub(super) fn running_jobs(log: &Log) -> store::Result<Vec<String>> {
    let tasks = log
        .open_streams::<Task>()?
        .into_iter()
        .map(|it| it.id.to_string());
    Ok(tasks
        .chain(
            log.open_streams::<Worker>()?
                .into_iter()
                .map(|it| it.id.to_string()),
        )
        .collect())
}

pub(super) fn restore(
    RestoreArguments { subject, to, at }: &RestoreArguments,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (log, doer, paths) = subject.open(context)?;
    let job = doer.job(&log)?;
    let snapshots = match doer {
        Doer::Task(task) => job::snapshots(&log, &task)?,
        Doer::Worker(story) => story.snapshots,
    };
    let written = files::restore(
        &log,
        &job,
        snapshots,
        *at,
        &paths,
        &context.directory.join(to),
    )?;
    let when = at.map_or("before".to_owned(), |at| format!("at {at} in"));
    let text = format!(
        "Wrote {} into {}, from {when} {job}.",
        count(written, "file"),
        to.display()
    );
    Ok(Reply::new(
        json!({"taskId": job.id, "to": to.to_string_lossy(), "count": written}),
        text,
    ))
}
