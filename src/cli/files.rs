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
use crate::jobs::{Applied, Diff, PatchStyle};
use crate::ops::{Context, Ops, Purpose, Selection, Wanted};
use crate::text::count;
use crate::view::{Card, Form};
use crate::{Error, view};

/// Which job, and which of its files.
#[derive(clap::Args)]
struct Named {
    /// Default: the newest Task in this folder
    task: Option<String>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// For an isolated Task: what changed outside its copy while its commands ran
    #[arg(long)]
    original: bool,
}

/// The same, or all of that job's chain.
#[derive(clap::Args)]
struct Chained {
    #[command(flatten)]
    named: Named,
    /// Together with its follow-ups, and the Tasks that it follows up
    #[arg(long, conflicts_with = "original")]
    chain: bool,
}

#[derive(clap::Args)]
pub(super) struct DiffArguments {
    #[command(flatten)]
    chained: Chained,
    /// Only list the files, with their counts of lines
    #[arg(long)]
    stat: bool,
}

#[derive(clap::Args)]
#[command(mut_arg("task", |task| task.help("Default: the work in this folder that waits, or was undone, most recently")))]
pub(super) struct ApplyArguments {
    #[command(flatten)]
    chained: Chained,
    /// Commit the work on this new branch, and change none of your files
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Write a conflict with markers, and exit with 3
    #[arg(long, conflicts_with = "branch")]
    merge: bool,
    /// Only say what would be written
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct UndoArguments {
    #[command(flatten)]
    chained: Chained,
    /// Only say what would be written
    #[arg(long)]
    dry_run: bool,
    /// Also take new text from the time of a command, which may be yours
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub(super) struct RestoreArguments {
    #[command(flatten)]
    named: Named,
    /// The folder to write to, which must be new or empty
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// As they were at this time since the Task's start, such as 12.5 or 1m30s
    #[arg(long, value_name = "TIME", value_parser = crate::text::parse_time)]
    at: Option<Millis>,
}

impl Named {
    /// With no `purpose`, a job that is not named is the newest in this folder.
    fn open(&self, context: &Context, purpose: Option<Purpose>) -> Result<(Ops, Selection), Error> {
        let ops = context.open()?;
        let name = self.task.as_deref();
        let job = match purpose {
            Some(purpose) if !self.original => ops.find_work(name, purpose)?,
            _ => ops.find_job_here(name)?,
        };
        let selection = Selection {
            is_original: self.original,
            ..Selection::new(job, self.paths.clone())
        };
        Ok((ops, selection))
    }
}

impl Chained {
    fn open(&self, context: &Context, purpose: Option<Purpose>) -> Result<(Ops, Selection), Error> {
        let (ops, mut selection) = self.named.open(context, purpose)?;
        selection.is_chain = self.chain;
        Ok((ops, selection))
    }
}

pub(super) fn diff(arguments: &DiffArguments, front: &Front) -> Result<Reply, Error> {
    let (ops, selection) = arguments.chained.open(&front.context, None)?;
    let job = &selection.job;
    let mut diff = ops.diff(&selection)?;
    let mut json = json!({"taskId": job, "changes": diff.changes()});
    for (name, ids) in [("chain", &diff.chain), ("followUps", &diff.follow_ups)] {
        if !ids.is_empty() {
            json[name] = json!(ids);
        }
    }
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
    let aside = aside.join("\n");
    let form = if arguments.stat {
        Form::Text
    } else {
        Form::Patch
    };
    Ok(Reply {
        card: front.card(|| Card::of(form, &text).and(&aside)),
        ..Reply::new(json, &text).with_aside(&aside)
    })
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
    let (ops, selection) = arguments.chained.open(context, None)?;
    let wanted = Wanted {
        direction: Direction::Undo,
        takes_all: arguments.all,
        marks_conflicts: false,
        is_dry_run: arguments.dry_run,
    };
    Ok(written(&ops.apply(&selection, &wanted)?, context))
}

pub(super) fn apply(arguments: &ApplyArguments, context: &Context) -> Result<Reply, Error> {
    if let Some(name) = &arguments.branch {
        let (ops, selection) = arguments.chained.open(context, Some(Purpose::Branch))?;
        let branched = ops.apply_to_branch(&selection, name, arguments.dry_run)?;
        return Ok(Reply::new(&branched, branched.text(context.reader())));
    }
    let (ops, selection) = arguments.chained.open(context, Some(Purpose::Apply))?;
    let wanted = Wanted {
        direction: Direction::Apply,
        takes_all: false,
        marks_conflicts: arguments.merge,
        is_dry_run: arguments.dry_run,
    };
    Ok(written(&ops.apply(&selection, &wanted)?, context))
}

fn written(applied: &Applied, context: &Context) -> Reply {
    Reply {
        status: if applied.is_unfinished() {
            Exit::Unfinished
        } else {
            Exit::Done
        },
        ..Reply::new(applied, applied.text(context.reader()))
    }
}

pub(super) fn discard(names: &[String], context: &Context) -> Result<Reply, Error> {
    let ops = context.open()?;
    if let [name] = names
        && let Ok(job) = name.parse::<JobId>()
        && ops.discard_unused(&job)?
    {
        let json = json!({"taskId": job, "discarded": [job]});
        return Ok(Reply::new(json, "Deleted the copy, which was never used."));
    }
    let jobs = ops.find_to_discard(names)?;
    let discarded = ops.discard(&jobs)?;
    let json = json!({"taskId": jobs[0], "discarded": discarded});
    Ok(Reply::new(json, view::discarded(&discarded)))
}

pub(super) fn restore(arguments: &RestoreArguments, context: &Context) -> Result<Reply, Error> {
    let RestoreArguments { named, to, at } = arguments;
    let (ops, selection) = named.open(context, None)?;
    let job = &selection.job;
    let restored = ops.restore(&selection, *at, to)?;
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
