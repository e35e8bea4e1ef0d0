//! An export that can be posted in public.
//!
//! No event is copied. The stream is played once more, and a twin of its machine is given each input masked. The
//! export is the twin's stream, so none of its decisions can hold what the twin was never told.

mod files;
mod screen;
mod task;
mod worker;

use std::io::Cursor;

use machine::mask::{Mask, Stage};
use machine::worker::Worker;
use machine::{Event, Frame, Key, Machine, Millis, Origin, Process, Stamped, Terminal};
use store::Projected;

use self::screen::MaskedScreen;
use self::task::TaskRedactor;
use self::worker::WorkerRedactor;
use crate::rerun::rerun;
use crate::rewrite::Rewrite;
use crate::{Comparison, Error, Narrated, Recording, compare};

/// Masks what one kind of machine is told.
trait Redactor: Sized {
    type Machine: Narrated;

    /// Reads a stream without its frames for what must be hidden, and returns its masked start.
    fn survey(recording: Recording) -> Result<(Self, <Self::Machine as Machine>::Start), Error>;

    /// The mask for the screen at this time, and how far the stream is by then.
    fn screen_at(&mut self, at: Millis) -> (&mut Mask, &mut Stage);

    /// `screen` is the masked terminal after the input.
    fn input(
        &mut self,
        input: <Self::Machine as Machine>::Input,
        screen: &MaskedScreen,
    ) -> <Self::Machine as Machine>::Input;

    /// How a stream ended, without any of its text.
    fn ending(view: &<Self::Machine as Projected>::View) -> String;
}

/// The redacted export of a Task or a Worker, once it has replayed to the same ending. `open` is called twice.
pub fn redact<E: From<Error>>(open: impl Fn() -> Result<Recording, E>) -> Result<Vec<u8>, E> {
    let (first, second) = (open()?.without_frames(), open()?);
    Ok(match first.name().id::<Worker>() {
        Some(_) => redact_with::<WorkerRedactor>(first, second)?,
        None => redact_with::<TaskRedactor>(first, second)?,
    })
}

fn redact_with<R: Redactor>(survey: Recording, mut recording: Recording) -> Result<Vec<u8>, Error> {
    let (redactor, masked_start) = R::survey(survey)?;
    let (name, (origin, start)) = (recording.name().clone(), recording.start::<R::Machine>()?);
    let comparison = Comparison::at_start(&recording.id()?, &origin, &start);
    let mut twin = Twin {
        machine: R::Machine::new(&masked_start),
        stream: Rewrite::new(
            Origin {
                owner: anonymous(origin.owner),
                ..origin
            },
            masked_start,
        ),
        screen: MaskedScreen::default(),
        now: Millis(0),
        redactor,
    };
    let original = R::Machine::new(&start);
    let recorded = rerun(recording, original, comparison, |event, it| {
        twin.follow(event, it.terminal())
    })?
    .recorded;

    let export = twin.stream.export(&name)?;
    let check = compare::<R::Machine>(
        Recording::from_export(name.to_string(), Cursor::new(export.clone()))?,
        |_| {},
    )?;
    match [&recorded, &check.replayed].map(R::ending) {
        [was, is] if was == is && check.reproduced => Ok(export),
        [was, is] => Err(Error::Unredactable(name, was, is)),
    }
}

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
            Event::Input(input) if R::Machine::redraw(&input).is_some() => {
                self.screen = MaskedScreen::default();
                self.screen.follow(terminal, mask, stage);
                let input = self.redactor.input(input, &self.screen);
                self.step(Event::Input(input));
            }
            Event::Decision(decision) => {
                if let Some(Key::Reply(replies)) = R::Machine::key(&decision.action) {
                    self.draw(Terminal::frame(
                        Some(&Terminal::queries_for(replies)),
                        terminal.is_mid_frame(),
                    ));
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
        let event = Stamped {
            at: self.now,
            value,
        };
        let decisions: Vec<_> = event
            .stimuli()
            .flat_map(|(at, it)| self.machine.step(at, it))
            .collect();
        self.stream.push(event);
        for Stamped { at, value } in decisions {
            self.stream.push(Stamped {
                at,
                value: Event::Decision(value),
            });
        }
    }
}

/// Without the boot, which would link one report to another.
fn anonymous(process: Process) -> Process {
    Process {
        boot: None,
        ..process
    }
}
