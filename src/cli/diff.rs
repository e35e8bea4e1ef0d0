//! `diff`.

use std::io::{self, BufWriter, IsTerminal, Write};

use bstr::ByteSlice;
use crossterm::style::Stylize;
use machine::JobId;
use machine::files::Change;
use machine::text::{inert, one_line};
use serde::Serialize;

use super::files::Chained;
use super::spooled::Spooled;
use super::{Front, Reply, pager};
use crate::jobs::{Diff, PatchStyle};
use crate::ops::Usual;
use crate::view::{Card, Form};
use crate::{Error, view};

/// The most bytes of a patch that `/freebuff diff` shows. OMP keeps them in the session's file.
const LONGEST_IN_OMP: usize = 1 << 20;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    chained: Chained,
    /// Only list the files, with their counts of lines
    #[arg(long)]
    stat: bool,
    /// Print it all at once, even on a terminal
    #[arg(long)]
    no_pager: bool,
}

/// docs/files.md describes the fields.
#[serde_with::apply(
    &[JobId] => #[serde(skip_serializing_if = "<[_]>::is_empty")],
)]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Json<'a> {
    task_id: &'a JobId,
    changes: Vec<&'a Change>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    renames: Vec<view::Rename<'a>>,
    chain: &'a [JobId],
    follow_ups: &'a [JobId],
}

pub(super) fn diff(arguments: &Arguments, front: &Front) -> Result<Reply, Error> {
    let (ops, selection) = arguments
        .chained
        .open(&front.context, Usual::NewestWithChanges)?;
    let job = &selection.job;
    let mut diff = ops.diff(&selection)?;
    if front.is_json {
        return as_json(job, &mut diff, arguments.stat);
    }

    let mut aside = view::omissions(&diff);
    if diff.files.is_empty() {
        aside.insert(0, view::no_files(&ops.job(job)?));
    }
    if let Some(newest) = ops.passed_over(&selection)? {
        let shown = ops.job(job)?;
        let title = shown.title();
        aside.insert(
            0,
            format!("This is {shown}, {title:?}. The newest, {newest}, changed nothing."),
        );
    }
    if !front.owns_terminal {
        return in_omp(&mut diff, arguments.stat, aside, front);
    }

    // A pipe gets the bytes that `git apply` needs, and a terminal what a person can read.
    let is_terminal = io::stdout().is_terminal();
    let is_paged = is_terminal && !arguments.no_pager && !diff.files.is_empty();
    let mut write = |out: &mut dyn Write| match arguments.stat {
        true => (out.write_all(stat(&diff).as_bytes()))
            .and_then(|()| out.flush())
            .map_err(Error::Output),
        false if is_terminal => diff.write(PatchStyle::Readable, &mut Painter::new(out)),
        false => diff.write(PatchStyle::Whole, out),
    };
    let written = match is_paged {
        true => pager::page(&front.context.environment, write),
        false => write(&mut BufWriter::with_capacity(1 << 16, io::stdout().lock())),
    };
    match written {
        // A person who has left the pager early must still learn what the patch lacks.
        Err(Error::Output(cause)) if is_paged && cause.kind() == io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    Ok(Reply::printed().with_aside(aside.join("\n")))
}

fn as_json(job: &JobId, diff: &mut Diff, is_stat: bool) -> Result<Reply, Error> {
    let patch = (!is_stat).then(|| Spooled::of(|out| diff.write(PatchStyle::Whole, out)));
    let patch = patch.transpose()?;
    let json = Json {
        task_id: job,
        changes: diff.changes(),
        renames: view::renames(diff),
        chain: &diff.chain,
        follow_ups: &diff.follow_ups,
    };
    Ok(Reply {
        patch,
        ..Reply::new(json, "")
    })
}

fn in_omp(
    diff: &mut Diff,
    is_stat: bool,
    mut aside: Vec<String>,
    front: &Front,
) -> Result<Reply, Error> {
    let (form, mut text) = match is_stat {
        true => (Form::Text, stat(diff)),
        false => (Form::Patch, diff.start_of_patch(LONGEST_IN_OMP)?),
    };
    if text.len() > LONGEST_IN_OMP {
        let end = text.as_bytes()[..LONGEST_IN_OMP].rfind_byte(b'\n');
        text.truncate(end.unwrap_or_default());
        aside.insert(
            0,
            "It is cut here. Name fewer files to see the rest.".to_owned(),
        );
    }
    let aside = aside.join("\n");
    Ok(Reply {
        card: front.card(|| Card::of(form, &text).and(&aside)),
        text,
        ..Reply::printed().with_aside(aside)
    })
}

fn stat(diff: &Diff) -> String {
    let lines = diff.files.iter().map(ToString::to_string);
    lines
        .map(|line| one_line(&line, usize::MAX) + "\n")
        .collect()
}

/// Passes a patch on in colour, and with nothing else that a terminal would act on.
struct Painter<'a> {
    out: &'a mut dyn Write,
    has_colour: bool,
    is_in_header: bool,
    /// The start of a line whose end is still to come.
    line: Vec<u8>,
}

impl<'a> Painter<'a> {
    fn new(out: &'a mut dyn Write) -> Self {
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        #[cfg(windows)]
        let has_colour = has_colour && crossterm::ansi_support::supports_ansi();
        Self {
            out,
            has_colour,
            is_in_header: true,
            line: Vec::new(),
        }
    }

    fn paint_line(&mut self) -> io::Result<()> {
        let text = inert(&std::mem::take(&mut self.line).to_str_lossy());
        let line = text.trim_end_matches('\n');
        // Each line of a hunk starts with its sign, so none can pass for these.
        self.is_in_header =
            line.starts_with("diff ") || (self.is_in_header && !line.starts_with("@@"));
        let painted = match line.bytes().next() {
            _ if !self.has_colour => line.stylize(),
            _ if self.is_in_header => line.bold(),
            Some(b'@') => line.dark_cyan(),
            Some(b'+') => line.dark_green(),
            Some(b'-') => line.dark_red(),
            _ => line.stylize(),
        };
        writeln!(self.out, "{painted}")
    }
}

impl Write for Painter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.lines_with_terminator() {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.paint_line()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
