//! `watch`: another process's screen, read from the log as it is written.

use std::io::{self, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use crossterm::style::{Color, Print, PrintStyledContent, Stylize};
use crossterm::terminal::{Clear, ClearType};
use crossterm::{cursor, queue};
use machine::text::inert;
use machine::{Code, Event, Id, JobId, Millis, Terminal, vt100};
use replay::{Entry, Narrated, Player, Recording, paint};
use store::StreamName;

use super::Reply;
use crate::Error;
use crate::ops::{Context, Ops};
use crate::view::WorkerResult;

const REFRESH: Duration = Duration::from_millis(200);

pub(super) fn watch(name: Option<&str>, context: &Context) -> Result<Reply, Error> {
    let ops = context.open()?;
    let none = || Code::NoActiveTask.because("No Task is running. `screen` shows the last one's.");
    let job = match name {
        Some(_) => ops.find_job(name)?,
        None => ops.task_in_flight()?.ok_or_else(none)?.into(),
    };
    match job {
        JobId::Task(id) => {
            follow(&ops, &id)?;
            let result = ops.watch(id).look()?;
            Ok(Reply::new(&result, result.headline()))
        }
        JobId::Worker(id) => {
            follow(&ops, &id)?;
            let result = WorkerResult::from(&ops.worker(&id)?);
            Ok(Reply::new(&result, &result))
        }
    }
}

/// Shows the stream's screen until it ends. There is no mode to restore, so Ctrl-C needs no care.
fn follow<M: Narrated>(ops: &Ops, id: &Id<M>) -> Result<(), Error> {
    let recording = Recording::from_log(&ops.log, StreamName::of(id));
    let (mut player, origin, start) = Player::<M>::new(recording)?;
    let mut view = M::view(id, &origin, &start);
    let mut latest_decision = String::new();
    let mut printed = String::new();
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    loop {
        player.play(Millis(u64::MAX), |event| {
            M::apply(&mut view, event);
            if let Event::Decision(decision) = &event.value {
                latest_decision = Entry::decided(event.at, decision).to_string();
            }
        })?;

        let shown = if out.get_ref().is_terminal() {
            let caption = format!("{id} {}", latest_decision.trim_start());
            draw(&mut out, player.terminal(), &caption)
        } else {
            print_if_new(&mut out, player.terminal(), &mut printed)
        };
        shown.map_err(Error::Output)?;

        if M::has_ended(&view) {
            return writeln!(out).map_err(Error::Output);
        }
        thread::sleep(REFRESH);
        // Nothing else would end the stream of a process that has died.
        ops.end_orphans()?;
    }
}

/// A pipe gets each new screen whole.
fn print_if_new(out: &mut impl Write, terminal: &Terminal, printed: &mut String) -> io::Result<()> {
    let screen = terminal.text();
    if screen != *printed {
        writeln!(out, "{}\n", inert(&screen))?;
        *printed = screen;
    }
    out.flush()
}

/// A small window gets the bottom left of the screen, where freebuff's state is.
pub(super) fn draw(out: &mut impl Write, terminal: &Terminal, caption: &str) -> io::Result<()> {
    let (columns, height) = crossterm::terminal::size()?;
    let mut rows = paint(terminal);
    // A Worker's window may have had fewer rows.
    rows.retain(|row| !row.is_empty());
    queue!(
        out,
        crossterm::terminal::DisableLineWrap,
        cursor::MoveTo(0, 0)
    )?;
    for row in &rows[rows
        .len()
        .saturating_sub(usize::from(height.saturating_sub(1)))..]
    {
        queue!(out, Clear(ClearType::CurrentLine))?;
        for span in row {
            let styled = span
                .text
                .as_str()
                .with(colour(span.foreground))
                .on(colour(span.background));
            let styled = if span.bold { styled.bold() } else { styled };
            queue!(
                out,
                PrintStyledContent(if span.inverse {
                    styled.reverse()
                } else {
                    styled
                })
            )?;
        }
        queue!(out, Print("\r\n"))?;
    }
    let caption = machine::text::one_line(caption, usize::from(columns.saturating_sub(1)));
    queue!(
        out,
        Clear(ClearType::FromCursorDown),
        PrintStyledContent(caption.reverse()),
        crossterm::terminal::EnableLineWrap
    )?;
    out.flush()
}

fn colour(colour: vt100::Color) -> Color {
    match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::AnsiValue(index),
        vt100::Color::Rgb(r, g, b) => Color::Rgb { r, g, b },
    }
}
