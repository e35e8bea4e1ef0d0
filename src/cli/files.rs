//! `diff`, `undo`, `apply`, `discard` and `restore`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use bstr::ByteSlice;
use crossterm::style::Stylize;
use machine::Millis;
use machine::files::list;
use serde_json::json;
use store::{Direction, Job, Log};

use super::{Context, Reply, show};
use crate::jobs::{self, ApplyOptions, PatchStyle, Paths, copies};
use crate::system::processes;
use crate::tasks::{self, find_task};
use crate::text::{self, count};
use crate::{Error, workers};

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
    fn open(&self, context: &Context) -> anyhow::Result<(Log, Job, Paths)> {
        let log = context.log()?;
        let job = find(&log, self.task.as_deref(), context)?;
        let paths = Paths {
            given: self.paths.clone(),
            directory: context.directory.clone(),
        };
        Ok((log, job, paths))
    }
}

fn find(log: &Log, name: Option<&str>, context: &Context) -> Result<Job, Error> {
    Ok(match name {
        Some(name) if name.starts_with(workers::ID_PREFIX) => {
            log.job_of(workers::find(log, name)?)?
        }
        Some(name) => log.job_of(find_task(log, Some(name))?)?,
        None => log.job_of(tasks::newest_in(log, &context.directory)?)?,
    })
}

pub(super) fn diff(
    DiffArguments { subject, stat }: &DiffArguments,
    is_json: bool,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (log, job, paths) = subject.open(context)?;
    let mut diff = jobs::diff(&log, &job, &paths, &context.environment)?;
    let mut json = json!({"taskId": job.id(), "changes": diff.changes()});
    let mut aside = Vec::new();
    if !diff.unshown().is_empty() {
        aside.push(list(
            "Not shown, as git ignores them or no snapshot holds them",
            &diff.unshown(),
        ));
    }
    if !diff.left_alone().is_empty() {
        aside.push(list(
            "Left out, as someone else changed them. Name one to see it",
            diff.left_alone(),
        ));
    }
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
    let (log, job, paths) = arguments.subject.open(context)?;
    let carry = ApplyOptions {
        direction,
        paths,
        is_dry_run: arguments.dry_run,
        asker: processes::this(),
        marks_conflicts: false,
    };
    if !carry.is_dry_run && job.has_ended() {
        tasks::end_orphans_in(&log, job.root())?;
    }
    let carried = jobs::apply(&log, &job, &carry, &context.environment)?;
    Ok(Reply::new(&carried, &carried))
}

pub(super) fn discard(name: Option<&str>, context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    let job = match (
        find(&log, name, context),
        name.and_then(|name| name.parse().ok()),
    ) {
        // A Worker's copy is made before its host, which may never have come.
        (Err(Error::Refused(_)), Some(id)) if copies::close(&log, &id)? => {
            return Ok(Reply::new(
                json!({"taskId": id, "discarded": [id]}),
                "Deleted the copy, which was never used.",
            ));
        }
        (job, _) => job?,
    };
    let ids = jobs::discard(&log, &job, &context.environment)?;
    let text = format!(
        "Gave up {}, and deleted the copy. Until it is pruned, `pi-freebuff apply {}` can still fetch its files.",
        Vec::from_iter(ids.iter().map(|id| id.as_str())).join(" and "),
        job.id()
    );
    Ok(Reply::new(
        json!({"taskId": job.id(), "discarded": ids}),
        text,
    ))
}

pub(super) fn restore(
    RestoreArguments { subject, to, at }: &RestoreArguments,
    context: &Context,
) -> anyhow::Result<Reply> {
    let (log, job, paths) = subject.open(context)?;
    let written = jobs::restore(&log, &job, *at, &paths, &context.directory.join(to))?;
    let when = at.map_or("before".to_owned(), |at| format!("at {at} in"));
    let text = format!(
        "Wrote {} into {}, from {when} {job}.",
        count(written, "file"),
        to.display()
    );
    Ok(Reply::new(
        json!({"taskId": job.id(), "to": to.to_string_lossy(), "count": written}),
        text,
    ))
}
