//! A recording as one self-contained web page.
//!
//! The page has no emulator. It gets each distinct row once, as styled text, and a list of which
//! rows change when. Its script puts that text into the document with `textContent` only.

use std::collections::HashMap;
use std::io::Write;

use machine::vt100::Color;
use machine::{Millis, ROWS};
use serde_json::{Value, json};

use crate::{Entry, Error, Narrated, Player, Recording, Span, paint};

/// The time between two pictures, unless a decision comes sooner.
const SAMPLE: Millis = Millis(100);

/// Writes the page.
pub fn export_page<M: Narrated>(recording: Recording, out: &mut dyn Write) -> Result<(), Error> {
    let (id, title) = (recording.id::<M>()?, recording.name().to_string());
    let (mut player, origin, start) = Player::<M>::new(recording)?;
    let mut view = M::view(&id, &origin, &start);

    let (mut film, mut entries) = (Film::default(), Vec::new());
    let (mut next, mut sampled) = (Some(Millis(0)), None);
    while let Some(at) = next {
        let before = entries.len();
        next = player.play(at, |event| {
            M::apply(&mut view, event);
            entries.extend(Entry::of(event));
        })?;
        let stays = next.is_none_or(|next| next - at >= SAMPLE);
        if stays || entries.len() > before || sampled.is_none_or(|sampled| at - sampled >= SAMPLE) {
            film.add(at, paint(player.terminal()));
            sampled = Some(at);
        }
    }

    let data = json!({
        "summary": M::summary(&start, &view), "entries": entries, "endMs": player.now(),
        "rows": film.rows, "changes": film.changes,
    });
    Ok(write!(
        out,
        include_str!("page.html"),
        title = html_escape::encode_text(&title),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        data = crate::export::ascii(&data.to_string()).replace('<', "\\u003c"),
    )?)
}

#[derive(Default)]
struct Film {
    rows: Vec<Value>,
    numbers: HashMap<String, usize>,
    shown: Vec<Vec<Span>>,
    /// A time, then the place and number of each row that changed.
    changes: Vec<(Millis, Vec<(u16, usize)>)>,
}

impl Film {
    fn add(&mut self, at: Millis, screen: Vec<Vec<Span>>) {
        let mut changed = Vec::new();
        for (place, row) in
            (0..ROWS).zip(&screen).filter(|&(place, row)| self.shown.get(usize::from(place)) != Some(row))
        {
            let row: Value = row.iter().map(styled).collect();
            let number = *self.numbers.entry(row.to_string()).or_insert(self.rows.len());
            if number == self.rows.len() {
                self.rows.push(row);
            }
            changed.push((place, number));
        }
        if !changed.is_empty() {
            self.changes.push((at, changed));
        }
        self.shown = screen;
    }
}

fn styled(span: &Span) -> Value {
    let colour = |colour| match colour {
        Color::Default => Value::Null,
        Color::Idx(index) => json!(index),
        Color::Rgb(red, green, blue) => json!(format!("#{red:02x}{green:02x}{blue:02x}")),
    };
    json!([
        span.text.trim_end(),
        span.width,
        colour(span.foreground),
        colour(span.background),
        u8::from(span.bold),
        u8::from(span.inverse)
    ])
}
