//! A recording as an asciicast, version 2.

use std::io::Write;

use machine::{COLUMNS, Event, Frame, Millis, ROWS};
use serde_json::json;

use crate::export::write_line;
use crate::{Error, Narrated, Recording};

/// Ends a synchronized frame and the reporting of the mouse, the focus and pastes. Then it shows
/// the cursor, and resets the colours.
const GIVE_BACK_TERMINAL: &str = "\x1b[?2026l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\
                                  \x1b[?1006l\x1b[?2004l\x1b[?25h\x1b[m";

/// Writes the output and the keys, for asciinema to play.
pub fn export_cast<M: Narrated>(
    mut recording: Recording,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let (origin, _) = recording.start::<M>()?;
    let heading = json!({
        "version": 2,
        "width": COLUMNS,
        "height": ROWS,
        "timestamp": origin.started_at.0 / 1000,
        "title": recording.name(),
    });
    write_line(out, &heading)?;

    // A timer's decision is stamped with its deadline, and a cast's times must not go back.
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
            Event::Decision(decision) => {
                if let Some(key) = M::key(&decision.action) {
                    emit(event.at, "i", &key.text())?;
                }
            }
            Event::Start(..) | Event::Tick => {}
        }
    }
    // A program that was killed or kept never gave the terminal back.
    emit(Millis(0), "o", GIVE_BACK_TERMINAL)
}
