//! `diff`, `undo`, `apply`, `discard` and `restore`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use bstr::ByteSlice;
use crossterm::style::Stylize;
use machine::files::Direction;
use machine::text::{inert, one_line};
use machine::{JobId, Millis};
use serde_json::json;

use super::reply::Exit;
use super::{Front, Reply};
use crate::jobs::{Diff, PatchStyle};
use crate::ops::{Context, Ops, Wanted};
use crate::text::count;
use crate::view::Reader;
use crate::{Error, view};

/// Which job, and which of its files.
#[derive(clap::Args)]
struct Selection {
    /// Default: the newest Task in this folder
    task: Option<String>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct DiffArguments {
    #[command(flatten)]
    selection: Selection,
    /// Only list the files, with their counts of lines
    #[arg(long)]
    stat: bool,
}

#[derive(clap::Args)]
pub(super) struct ApplyArguments {
    #[command(flatten)]
    selection: Selection,
    /// Only say what would be written
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct UndoArguments {
    #[command(flatten)]
    common: ApplyArguments,
    /// Also take new text from the time of a command, which may be yours
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub(super) struct RestoreArguments {
    #[command(flatten)]
    selection: Selection,
    /// The folder to write to, which must be new or empty
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// As they were at this time since the Task's start, such as 12.5 or 1m30s
    #[arg(long, value_name = "TIME", value_parser = crate::text::parse_time)]
    at: Option<Millis>,
}

impl Selection {
    fn open(&self, context: &Context) -> Result<(Ops, JobId), Error> {
        let ops = context.open()?;
        let job = ops.find_job_here(self.task.as_deref())?;
        Ok((ops, job))
    }
}

pub(super) fn diff(arguments: &DiffArguments, front: &Front) -> Result<Reply, Error> {
    let (ops, job) = arguments.selection.open(&front.context)?;
    let mut diff = ops.diff(&job, &arguments.selection.paths)?;
    let mut json = json!({"taskId": job, "changes": diff.changes()});
    let mut aside = view::omissions(&diff);
    if diff.changes().is_empty() {
        aside.insert(0, format!("{} changed no files.", job.with_noun()));
    }

    let mut text = String::new();
    if arguments.stat {
        for change in diff.changes() {
            text += &(one_line(&change.to_string(), usize::MAX) + "\n");
        }
    } else if front.is_json {
        json["patch"] = whole_patch(&mut diff, PatchStyle::Whole)?.into();
    } else if !front.owns_terminal {
        text = whole_patch(&mut diff, PatchStyle::Readable)?;
    } else {
        print_patch(&mut diff)?;
    }
    Ok(Reply::new(json, text).with_aside(aside.join("\n")))
}

fn whole_patch(diff: &mut Diff, style: PatchStyle) -> Result<String, Error> {
    let mut patch = Vec::new();
    let written = diff.write(style, |part| patch.write_all(part))?;
    written.map_err(Error::Output)?;
    Ok(patch.to_str_lossy().into_owned())
}

/// A pipe gets the bytes that `git apply` needs, and a terminal what a person can read.
fn print_patch(diff: &mut Diff) -> Result<(), Error> {
    let written = if io::stdout().is_terminal() {
        diff.write(PatchStyle::Readable, paint)?
    } else {
        diff.write(PatchStyle::Whole, |part| io::stdout().write_all(part))?
    };
    written.map_err(Error::Output)
}

/// Shows one file's patch in colour.
fn paint(patch: &[u8]) -> io::Result<()> {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    #[cfg(windows)]
    let has_colour = has_colour && crossterm::ansi_support::supports_ansi();

    let mut out = io::BufWriter::new(io::stdout().lock());
    let mut is_in_hunk = false;
    for line in inert(&patch.to_str_lossy()).lines() {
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

pub(super) fn undo(arguments: &UndoArguments, context: &Context) -> Result<Reply, Error> {
    write(Direction::Undo, &arguments.common, arguments.all, context)
}

pub(super) fn apply(arguments: &ApplyArguments, context: &Context) -> Result<Reply, Error> {
    write(Direction::Apply, arguments, false, context)
}

fn write(
    direction: Direction,
    arguments: &ApplyArguments,
    takes_all: bool,
    context: &Context,
) -> Result<Reply, Error> {
    let (ops, job) = arguments.selection.open(context)?;
    let wanted = Wanted {
        direction,
        paths: arguments.selection.paths.clone(),
        takes_all,
        is_dry_run: arguments.dry_run,
    };
    let applied = ops.apply(&job, &wanted)?;
    let status = if applied.unsure.is_empty() {
        Exit::Done
    } else {
        Exit::Unfinished
    };
    Ok(Reply {
        status,
        ..Reply::new(&applied, applied.text(Reader::Person))
    })
}

pub(super) fn discard(name: Option<&str>, context: &Context) -> Result<Reply, Error> {
    let ops = context.open()?;
    if let Some(Ok(job)) = name.map(str::parse::<JobId>)
        && ops.discard_unused(&job)?
    {
        let json = json!({"taskId": job, "discarded": [job]});
        return Ok(Reply::new(json, "Deleted the copy, which was never used."));
    }

    let job = ops.find_job_here(name)?;
    let discarded = ops.discard(&job)?;
    let ids: Vec<_> = discarded.iter().map(JobId::as_str).collect();
    let text = format!(
        "Gave up {}, and deleted the copy. Until it is pruned, `pi-freebuff apply {job}` can still \
         fetch its files.",
        ids.join(" and ")
    );
    let json = json!({"taskId": job, "discarded": discarded});
    Ok(Reply::new(json, text))
}

pub(super) fn restore(arguments: &RestoreArguments, context: &Context) -> Result<Reply, Error> {
    let RestoreArguments { selection, to, at } = arguments;
    let (ops, job) = selection.open(context)?;
    let restored = ops.restore(&job, *at, &selection.paths, to)?;
    let mut text = format!(
        "Wrote {} into {}, from {} {}.",
        count(restored.files, "file"),
        to.display(),
        at.map_or("before".to_owned(), |at| format!("at {at} in")),
        job.with_noun()
    );
    if restored.is_thinned {
        text += " These are only the files that changed in it: its snapshots were thinned to save \
                 space. The setting `keep` says when that happens.";
    }
    let json = json!({
        "taskId": job,
        "to": to.to_string_lossy(),
        "count": restored.files,
        "thinned": restored.is_thinned,
    });
    Ok(Reply::new(json, text))
}
