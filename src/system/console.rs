//! A person's own terminal, connected to a child's.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crossterm::terminal;
use machine::{COLUMNS, ROWS};
use tokio::sync::mpsc;
use tokio::time::{Interval, MissedTickBehavior};

use super::platform::{self, EscapeModes};
use super::pty::{Pty, PtyEvent};
use crate::trace::{Cause, OrTrace};

/// Windows has no signal for a resize.
const MEASURE_EVERY: Duration = Duration::from_millis(300);
/// Undoes the modes of a child that was killed before it could. Windows Terminal knows only
/// `?1049l` for the main screen. That also restores the cursor that `?1049h` saved, so `?1049h`
/// comes first, in case the child has left already.
const RESET: &str = concat!(
    "\x1b[?2026l",                                             // synchronized output
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l", // the mouse and the focus
    "\x1b[?2004l\x1b[?2031l",                                  // bracketed paste, theme reports
    "\x1b[>4m\x1b[<u\x1b[?9001l",                              // three encodings of keys
    "\x1b[?1049h\x1b[?1049l",                                  // the alternate screen
    "\x1b[?25h\x1b[m",                                         // the cursor and the colours
);

/// Why this process's terminal can't be taken over. The message follows the word "and".
#[derive(Debug, thiserror::Error)]
pub enum ConsoleError {
    /// A program, or a pipe, is where the person should be.
    #[error("its input and output are not a terminal")]
    NotATerminal,
    /// The system refused raw mode, or a thread.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Cause for ConsoleError {
    fn kind(&self) -> String {
        match self {
            Self::NotATerminal => "not_a_terminal".to_owned(),
            Self::Io(cause) => Cause::kind(cause),
        }
    }
}

/// What the person did.
pub(crate) enum Typed {
    Keys(Vec<u8>),
    Resized((u16, u16)),
}

impl Typed {
    pub(crate) fn pass_to(self, pty: &Pty) {
        match self {
            Self::Keys(keys) => pty.pass(keys),
            Self::Resized(size) => pty.resize(size),
        }
    }
}

/// This process's terminal in raw mode, until this is dropped.
pub(crate) struct Console {
    keys: mpsc::Receiver<Vec<u8>>,
    size: (u16, u16),
    measure: Interval,
    /// The sequence that sets the title which the window keeps.
    title: Option<String>,
    _modes: EscapeModes,
}

impl Console {
    pub(crate) fn open() -> Result<Self, ConsoleError> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(ConsoleError::NotATerminal);
        }
        let (typing, keys) = mpsc::channel(16);
        let mut measure = tokio::time::interval(MEASURE_EVERY);
        measure.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let console = Self {
            keys,
            size: measured(),
            measure,
            title: None,
            _modes: EscapeModes::enable(),
        };
        terminal::enable_raw_mode()?;

        std::thread::Builder::new()
            .name("console".to_owned())
            .spawn(move || read_keys(&typing))?;
        Ok(console)
    }

    /// Gives the window a title, and gives it again whenever the child has set its own.
    pub(crate) fn titled(mut self, title: &str) -> Self {
        write(self.title.insert(format!("\x1b]0;{title}\x07")));
        self
    }

    /// The size for the child, in columns and rows.
    pub(crate) fn size(&self) -> (u16, u16) {
        self.size
    }

    /// There is nothing more once the terminal has closed. Nothing is lost if this is cancelled.
    pub(crate) async fn next(&mut self) -> Option<Typed> {
        loop {
            tokio::select! {
                keys = self.keys.recv() => return keys.map(Typed::Keys),
                _ = self.measure.tick() => {}
            }
            let size = measured();
            if size != self.size {
                self.size = size;
                return Some(Typed::Resized(size));
            }
        }
    }

    pub(crate) fn echo(&self, event: &PtyEvent) {
        let PtyEvent::Output(output) = event else {
            return;
        };
        // Our title goes right behind the child's, since the output may end inside a sequence.
        if let Some(title) = &self.title
            && let Some(end) = end_of_last_title(output)
        {
            write(&format!("{}{title}{}", &output[..end], &output[end..]));
        } else {
            write(output);
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        write(RESET);
        // This fails if the terminal has closed, and then its mode no longer matters.
        terminal::disable_raw_mode().or_trace("leave raw mode");
    }
}

/// Passes on what is typed, until the terminal closes or nobody listens.
fn read_keys(typing: &mpsc::Sender<Vec<u8>>) {
    for keys in platform::typed_keys() {
        if typing.blocking_send(keys).is_err() {
            return;
        }
    }
}

/// Where the last sequence that sets the window's title ends.
fn end_of_last_title(output: &str) -> Option<usize> {
    let start = output.rfind("\x1b]0;").max(output.rfind("\x1b]2;"))?;
    Some(start + output[start..].find('\x07')? + 1)
}

/// The terminal's size, but no more than the emulator's, so that a recording shows all of it.
fn measured() -> (u16, u16) {
    match terminal::size() {
        Ok((columns @ 1.., rows @ 1..)) => (columns.min(COLUMNS), rows.min(ROWS)),
        _ => (COLUMNS, ROWS),
    }
}

fn write(output: &str) {
    let mut out = io::stdout().lock();
    // A terminal that has closed is noticed by its input, which ends.
    let _ = out.write_all(output.as_bytes()).and_then(|()| out.flush());
}
