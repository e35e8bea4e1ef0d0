//! A recording's screens as pictures, packed for the page.
//!
//! The page has no emulator. It gets each distinct row once, as styled text, and each picture as a
//! list of rows. The film is a JSON array of both, in which a row comes before the first picture
//! that has it.

mod cause;

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use machine::vt100::Color;
use machine::{Millis, Stimulus, Terminal};
use serde_json::{Value, json};

use self::cause::Cause;
use crate::{Entry, Error, Narrated, Recording, Span, paint};

/// The time between two pictures, unless a row of the timeline needs one sooner.
const SAMPLE: Millis = Millis(100);

/// All that a terminal showed, as the page's script plays it.
pub struct Film {
    /// The JSON, deflated.
    pub packed: Vec<u8>,
    /// For each entry of the timeline, the picture of the screen that it was made on.
    pub pictures_of_entries: Vec<usize>,
    /// The screen at the time of the last event.
    pub last: Moment,
    /// The last of the screens that show the most of a failure's message, if any shows a part of it.
    pub cause: Option<Moment>,
}

/// One picture.
#[derive(Clone)]
pub struct Moment {
    /// A time at which it was on the screen.
    pub at: Millis,
    /// Its number.
    pub picture: usize,
    /// The first of the rows that matter.
    pub row: Option<usize>,
    /// All of its rows, for a page with scripts off.
    pub text: String,
}

impl Film {
    /// `answer` goes along exactly as it is, for the button that copies it. `message` says why there is
    /// none.
    pub fn of<M: Narrated>(
        mut recording: Recording,
        answer: Option<&str>,
        message: Option<&str>,
    ) -> Result<Self, Error> {
        let mut machine = M::new(&recording.start::<M>()?.1);
        let mut camera = Camera::new(answer, Cause::new(message.unwrap_or_default()))?;
        let mut pictures_of_entries = Vec::new();
        let mut picture = 0;
        let mut now = Millis(0);
        camera.shoot(now, machine.terminal())?;

        while let Some(event) = recording.next_event::<M>()? {
            let mut stimuli = event.stimuli().peekable();
            while let Some((at, stimulus)) = stimuli.next() {
                let is_last = stimuli.peek().is_none();
                machine.step(at, Stimulus::Tick);
                // A timer that is due by a frame's time has fired on the screen before that frame.
                if is_last || at - now >= SAMPLE || now - camera.latest >= SAMPLE {
                    picture = camera.shoot(now, machine.terminal())?;
                }
                machine.step(at, stimulus);
                now = at;
                if !matches!(stimulus, Stimulus::Output(_)) {
                    camera.draws = None;
                    picture = camera.shoot(now, machine.terminal())?;
                }
            }
            if Entry::of(&event).is_some() {
                pictures_of_entries.push(picture);
            }
        }
        let last = Moment {
            at: now,
            picture: camera.shoot(now, machine.terminal())?,
            row: None,
            text: machine.terminal().text(),
        };
        Ok(Self {
            cause: camera.best.take().map(|(_, moment)| moment),
            packed: camera.finish()?,
            pictures_of_entries,
            last,
        })
    }
}

struct Camera {
    out: BufWriter<DeflateEncoder<Vec<u8>>>,
    /// The rows so far, by their JSON.
    numbers: HashMap<String, usize>,
    /// The rows of the latest picture, each with its number.
    shown: Vec<(Vec<Span>, usize)>,
    /// How many pictures there are.
    pictures: usize,
    /// When the latest was taken.
    latest: Millis,
    /// How often the terminal had been drawn on then, unless it may have been replaced since.
    draws: Option<u64>,
    cause: Cause,
    /// For each row by its number, how much of the cause it has.
    shares: Vec<usize>,
    /// The picture that has the most of it, with how much that is.
    best: Option<(usize, Moment)>,
}

impl Camera {
    fn new(answer: Option<&str>, cause: Cause) -> io::Result<Self> {
        let mut out = BufWriter::new(DeflateEncoder::new(Vec::new(), Compression::default()));
        out.write_all(b"[")?;
        serde_json::to_writer(&mut out, &answer)?;
        Ok(Self {
            out,
            numbers: HashMap::new(),
            shown: Vec::new(),
            pictures: 0,
            latest: Millis(0),
            draws: None,
            cause,
            shares: Vec::new(),
            best: None,
        })
    }

    /// Returns the number of the picture that shows `terminal`, which is a new one only if it has
    /// changed.
    fn shoot(&mut self, at: Millis, terminal: &Terminal) -> io::Result<usize> {
        if self.draws != Some(terminal.draws()) {
            self.draws = Some(terminal.draws());
            let mut rows = Vec::new();
            for (place, spans) in paint(terminal).into_iter().enumerate() {
                let number = match self.shown.get(place) {
                    Some((before, number)) if *before == spans => *number,
                    _ => self.number(&spans)?,
                };
                rows.push((spans, number));
            }
            if self.shown != rows {
                self.shown = rows;
                let numbers: Vec<_> = self.shown.iter().map(|(_, number)| number).collect();
                write!(self.out, ",{}", json!({"at": at, "rows": numbers}))?;
                self.latest = at;
                self.look_for_cause(terminal);
                self.pictures += 1;
            }
        }
        Ok(self.pictures - 1)
    }

    fn look_for_cause(&mut self, terminal: &Terminal) {
        let mut shares = self.shown.iter().map(|&(_, number)| self.shares[number]);
        let share = shares.clone().sum();
        if share >= self.best.as_ref().map_or(1, |&(best, _)| best) {
            let moment = Moment {
                at: self.latest,
                picture: self.pictures,
                row: shares.position(|share| share > 0),
                text: terminal.text(),
            };
            self.best = Some((share, moment));
        }
    }

    fn number(&mut self, spans: &[Span]) -> io::Result<usize> {
        let row = spans.iter().map(styled).collect::<Value>().to_string();
        let next = self.numbers.len();
        if !self.numbers.contains_key(&row) {
            write!(self.out, ",{row}")?;
            let text = String::from_iter(spans.iter().map(|span| span.text.as_str()));
            self.shares.push(self.cause.runs_in(&text));
        }
        Ok(*self.numbers.entry(row).or_insert(next))
    }

    fn finish(mut self) -> io::Result<Vec<u8>> {
        self.out.write_all(b"]")?;
        self.out.into_inner()?.finish()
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
