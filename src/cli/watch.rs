//! `watch`: another process's screen, read from the log as it is written.

use std::io::{self, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use crossterm::style::{Color, Print, PrintStyledContent, Stylize};
use crossterm::terminal::{Clear, ClearType};
use crossterm::{cursor, queue};
use machine::{Code, Id, Millis, Terminal, vt100};
use replay::{Entry, Narrated, Player, Recording, paint};
use store::{Log, StreamName};

use super::{Context, Reply};
use crate::tasks::{self, Queue, find_task};
use crate::workers::{self, Row};

const REFRESH: Duration = Duration::from_millis(200);

pub(super) fn watch(task: Option<&str>, context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    if let Some(worker) = task.filter(|name| name.starts_with(workers::ID_PREFIX)) {
        let id = workers::find(&log, worker)?.id;
        follow(&log, &id)?;
        let row = Row::from(&workers::view(&log, &id)?);
        return Ok(Reply::new(&row, &row));
    }
    let id = match task {
        Some(_) => find_task(&log, task)?.id,
        None => {
            let Queue {
                active, waiting, ..
            } = Queue::read(&log)?;
            let none =
                || Code::NoActiveTask.because("No Task is running. `screen` shows the last one's.");
            active
                .into_iter()
                .chain(waiting)
                .next()
                .ok_or_else(none)?
                .id
        }
    };
    follow(&log, &id)?;
    super::show::brief(&log, &id)
}

/// Shows the stream's screen until it ends. There is no mode to restore, so Ctrl-C needs no care.
fn follow<M: Narrated>(log: &Log, id: &Id<M>) -> anyhow::Result<()> {
    let (mut player, origin, start) =
        Player::<M>::new(Recording::from_log(log, StreamName::of(id)))?;
    let (mut view, mut caption, mut shown) =
        (M::view(id, &origin, &start), String::new(), String::new());
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    loop {
        player.play(Millis(u64::MAX), |event| {
            M::apply(&mut view, event);
            if let machine::Event::Decision(decision) = &event.value {
                caption = Entry::decided(event.at, decision).to_string();
            }
        })?;

        if out.get_ref().is_terminal() {
            draw(
                &mut out,
                player.terminal(),
                &format!("{id} {}", caption.trim_start()),
            )?;
        } else if std::mem::replace(&mut shown, player.terminal().text()) != shown {
            writeln!(out, "{}\n", crate::text::inert(&shown))?;
        }
        out.flush()?;

        if M::has_ended(&view) {
            return Ok(writeln!(out)?);
        }
        thread::sleep(REFRESH);
        tasks::abandon_orphaned_tasks(log)?;
        workers::adopt_orphaned_workers(log)?;
    }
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
    )
}

fn colour(colour: vt100::Color) -> Color {
    match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::AnsiValue(index),
        vt100::Color::Rgb(r, g, b) => Color::Rgb { r, g, b },
    }
}
