//! `undo`, `apply`, `discard` and `restore`.

use std::path::PathBuf;

use machine::files::Direction;
use machine::{Code, JobId, Millis};
use serde_json::json;

use super::Reply;
use super::reply::Exit;
use crate::jobs::Applied;
use crate::ops::{Context, Ops, Purpose, Rival, Selection, Usual, Wanted};
use crate::text::count;
use crate::view::advice::undo_instead;
use crate::{Error, view};

/// Which job, and which of its files.
#[derive(clap::Args)]
struct Named {
    /// A Task, some of its files and folders, or both
    #[arg(value_name = "TASK|PATH")]
    words: Vec<PathBuf>,
    /// Files and folders, whatever their names
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// For an isolated Task: what changed outside its copy while its commands ran
    #[arg(long)]
    original: bool,
}

/// The same, or all of that job's chain.
#[derive(clap::Args)]
pub(super) struct Chained {
    #[command(flatten)]
    named: Named,
    /// Together with its follow-ups, and the Tasks that it follows up
    #[arg(long, conflicts_with = "original")]
    chain: bool,
}

#[derive(clap::Args)]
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
    fn open(&self, context: &Context, usual: Usual) -> Result<(Ops, Selection), Error> {
        let ops = context.open()?;
        let usual = if self.original { Usual::Newest } else { usual };
        let selection = Selection {
            is_original: self.original,
            ..ops.select(&self.words, &self.paths, usual)?
        };
        Ok((ops, selection))
    }
}

impl Chained {
    pub(super) fn open(&self, context: &Context, usual: Usual) -> Result<(Ops, Selection), Error> {
        let (ops, mut selection) = self.named.open(context, usual)?;
        selection.is_chain = self.chain;
        Ok((ops, selection))
    }
}

pub(super) fn undo(arguments: &UndoArguments, context: &Context) -> Result<Reply, Error> {
    let (ops, selection) = arguments.chained.open(context, Usual::Newest)?;
    let wanted = Wanted {
        direction: Direction::Undo,
        takes_all: arguments.all,
        marks_conflicts: false,
        is_dry_run: arguments.dry_run,
    };
    let reader = context.reader();
    let earlier = match ops.rival(&selection)? {
        None => return Ok(written(&ops.apply(&selection, &wanted)?, context)),
        Some(Rival::Earlier(earlier)) => earlier,
        Some(Rival::AppliedSince(applied)) => {
            let why = format!(
                "An older Task was applied after the newest, so either may be meant. Nothing was \
                 written.\n{}\n{}",
                undo_instead(&applied, reader),
                undo_instead(&ops.job(&selection.job)?, reader)
            );
            return Err(Code::UnknownTask.because(why).into());
        }
    };
    // The newest still gets its undo, which has the edits of others if they are named.
    let advice = undo_instead(&earlier, reader);
    let applied = match ops.apply(&selection, &wanted) {
        Err(Error::Refused(refusal)) => Err(refusal.code.because(format!("{refusal}\n{advice}")))?,
        applied => applied?,
    };
    let mut reply = written(&applied, context);
    if applied.files.is_empty() {
        reply.text += &format!("\n{advice}");
        reply.json["earlierTaskId"] = json!(earlier.id());
    }
    Ok(reply)
}

pub(super) fn apply(arguments: &ApplyArguments, context: &Context) -> Result<Reply, Error> {
    if let Some(name) = &arguments.branch {
        let (ops, selection) = arguments
            .chained
            .open(context, Usual::Fit(Purpose::Branch))?;
        let branched = ops.apply_to_branch(&selection, name, arguments.dry_run)?;
        return Ok(Reply::new(&branched, branched.text(context.reader())));
    }
    let (ops, selection) = arguments
        .chained
        .open(context, Usual::Fit(Purpose::Apply))?;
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
    let (ops, selection) = named.open(context, Usual::Newest)?;
    let job = &selection.job;
    let restored = ops.restore(&selection, *at, to)?;
    let time = match at {
        None => "before".to_owned(),
        Some(_) if restored.is_of_undertaking => "what an undo or an apply recorded of".to_owned(),
        Some(at) => format!("at {at} in"),
    };
    let mut text = format!(
        "Wrote {} into {}, from {time} {}.",
        count(restored.files, "file"),
        to.display(),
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
