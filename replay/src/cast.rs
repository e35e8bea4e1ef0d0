//! A recording as an asciicast, version 2.

use std::io::Write;

use machine::{COLUMNS, Event, Frame, Millis, ROWS};
use serde_json::json;

use crate::export::write_line;
use crate::{Error, Narrated, Recording};

/// Writes the output and the keys, for asciinema to play.
pub fn export_cast<M: Narrated>(
    mut recording: Recording,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let (origin, _) = recording.start::<M>()?;
    let (timestamp, title) = (origin.started_at.0 / 1000, recording.name());
    write_line(
        out,
        &json!({"version": 2, "width": COLUMNS, "height": ROWS, "timestamp": timestamp, "title": title}),
    )?;

    let mut latest = Millis(0);
    let mut emit = |at: Millis, code: &str, data: &str| {
        latest = latest.max(at);
        write_line(out, &(latest.0 as f64 / 1000.0, code, data))
    };
    while let Some(event) = recording.next_event::<M>()? {
        match &event.value {
            Event::Frames(frames) => {
                for Frame(at, output) in frames {
                    emit(*at, "o", output)?;
                }
            }
            Event::Input(input) => {
                if let Some((columns, rows)) = M::size(input) {
                    emit(event.at, "r", &format!("{columns}x{rows}"))?;
                }
                if let Some(screen) = M::redraw(input) {
                    emit(event.at, "o", &format!("\x1bc{screen}"))?;
                }
            }
            Event::Decision(it) => {
                if let Some(key) = M::key(&it.action) {
                    emit(event.at, "i", &key.text())?;
                }
            }
            Event::Start(..) | Event::Tick => {}
        }
    }
    // A program that was killed or kept never gave the terminal back.
    emit(
        Millis(0),
        "o",
        "\x1b[?2026l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?25h\x1b[m",
    )
}
