//! An export that can be posted in public.
//!
//! No event is copied. The stream is played once more, and a twin of its machine is given each
//! input masked. The export is the twin's stream, so none of its decisions can hold what the twin
//! was never told.

mod evidence;
mod files;
mod redactor;
mod screen;
mod task;
mod worker;

use std::io::Cursor;

use machine::worker::Worker;
use machine::{Event, Frame, HasTerminal, Key, Machine, Millis, Origin, Stamped, Terminal};

use self::redactor::{Redactor, anonymous};
use self::screen::MaskedScreen;
use self::task::TaskRedactor;
use self::worker::WorkerRedactor;
use crate::rerun::rerun;
use crate::rewrite::Rewrite;
use crate::{Comparison, Error, Narrated, Recording, compare};

/// The redacted export of a Task or a Worker, once it has replayed to the same ending.
///
/// `open` is called thrice: to learn what must be hidden, to play the stream, and for its files.
pub fn redact<E: From<Error>>(open: impl Fn() -> Result<Recording, E>) -> Result<Vec<u8>, E> {
    let survey = open()?.without_frames();
    let recording = open()?;
    let files = open()?.into_files()?;
    Ok(match recording.name().id::<Worker>() {
        Some(_) => redact_with::<WorkerRedactor>(survey, recording, files)?,
        None => redact_with::<TaskRedactor>(survey, recording, files)?,
    })
}

fn redact_with<R: Redactor>(
    survey: Recording,
    mut recording: Recording,
    files: Option<Recording>,
) -> Result<Vec<u8>, Error> {
    let (redactor, masked_start) = R::survey(survey)?;
    let name = recording.name().clone();
    let (origin, start) = recording.start::<R::Machine>()?;
    let comparison = Comparison::at_start(&recording.id()?, &origin, &start);
    let masked_origin = Origin {
        owner: anonymous(origin.owner),
        redacted: true,
        ..origin
    };
    let mut twin = Twin {
        machine: R::Machine::new(&masked_start),
        stream: Rewrite::new(masked_origin, masked_start),
        screen: MaskedScreen::default(),
        now: Millis(0),
        redactor,
    };
    let follow = |event, original: &R::Machine| twin.follow(event, original.terminal());
    let original = rerun(recording, R::Machine::new(&start), comparison, follow)?;

    // The export is read back and replayed, just as whoever gets it will.
    let mut export = twin.stream.export(&name)?;
    if let Some(files) = files {
        let (mask, _) = twin.redactor.screen_at(twin.now);
        export.extend(files::late_work(mask, files)?);
    }
    let read_back = Recording::from_export(name.to_string(), Cursor::new(export.clone()))?;
    let redacted = compare::<R::Machine>(read_back, |_| {})?;
    let was = R::standing(&original.recorded);
    let is = R::standing(&redacted.replayed);
    if redacted.reproduced && was == is {
        Ok(export)
    } else {
        Err(Error::Unredactable(name, was, is))
    }
}

/// A second machine that gets the masked inputs, and the stream that it makes of them.
struct Twin<R: Redactor> {
    machine: R::Machine,
    stream: Rewrite<R::Machine>,
    screen: MaskedScreen,
    now: Millis,
    redactor: R,
}

impl<R: Redactor> Twin<R> {
    /// `terminal` is the original's, after the event.
    fn follow(&mut self, event: Stamped<Event<R::Machine>>, terminal: &Terminal) {
        self.now = self.now.max(event.at);
        let (mask, stage) = self.redactor.screen_at(self.now);
        match event.value {
            // The input brings a screen of its own, which starts the masked one afresh.
            Event::Input(input) if R::Machine::redraw(&input).is_some() => {
                self.screen = MaskedScreen::default();
                self.screen.follow(terminal, mask, stage);
                let input = self.redactor.input(input, &self.screen);
                self.step(Event::Input(input));
            }
            // The twin makes its own decisions, but needs the terminal queries that led to these.
            Event::Decision(decision) => {
                if let Some(Key::Reply(replies)) = R::Machine::key(&decision.action) {
                    let queries = Terminal::queries_for(replies);
                    self.draw(Terminal::frame(Some(&queries), terminal.is_mid_frame()));
                }
            }
            other => {
                // A timer or an exit can draw a frame that was left open.
                let output = self.screen.follow(terminal, mask, stage);
                self.draw(output);
                match other {
                    Event::Input(input) => {
                        let input = self.redactor.input(input, &self.screen);
                        self.step(Event::Input(input));
                    }
                    Event::Tick => self.step(Event::Tick),
                    _ => {}
                }
            }
        }
    }

    fn draw(&mut self, output: String) {
        if !output.is_empty() {
            self.step(Event::Frames(vec![Frame(self.now, output)]));
        }
    }

    fn step(&mut self, value: Event<R::Machine>) {
        if self.machine.is_finished() {
            return;
        }
        self.stream.push_step(&mut self.machine, self.now, value);
    }
}
