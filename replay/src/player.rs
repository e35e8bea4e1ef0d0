//! The screen of a recording at any moment.

use machine::{Event, HasTerminal, Millis, Origin, Stamped, Terminal};

use crate::{Error, Recording};

/// Plays a recording through its machine, whose terminal then shows what the live one showed.
pub struct Player<M: HasTerminal> {
    recording: Recording,
    machine: M,
    /// The event being played, which may hold several frames.
    current: Option<Stamped<Event<M>>>,
    /// How many of that event's inputs the machine has had.
    inputs_played: usize,
    now: Millis,
}

impl<M: HasTerminal> Player<M> {
    /// The player at the start, and that start.
    pub fn new(mut recording: Recording) -> Result<(Self, Origin, M::Start), Error> {
        let (origin, start) = recording.start::<M>()?;
        let player = Self {
            recording,
            machine: M::new(&start),
            current: None,
            inputs_played: 0,
            now: Millis(0),
        };
        Ok((player, origin, start))
    }

    /// Plays up to `end`, and shows each whole event to `played`. It returns the time of the next
    /// input, if there is one yet.
    pub fn play(
        &mut self,
        end: Millis,
        mut played: impl FnMut(&Stamped<Event<M>>),
    ) -> Result<Option<Millis>, Error> {
        loop {
            if let Some(event) = &self.current {
                for (at, stimulus) in event.stimuli().skip(self.inputs_played) {
                    if at > end {
                        return Ok(Some(at));
                    }
                    self.machine.step(at, stimulus);
                    self.inputs_played += 1;
                    self.now = at;
                }
                played(event);
            }
            // After an error, the event that was just played must not be played again.
            self.current = None;
            self.inputs_played = 0;
            match self.recording.next_event()? {
                Some(event) => self.current = Some(event),
                None => return Ok(None),
            }
        }
    }

    /// The time of the last input played.
    pub fn now(&self) -> Millis {
        self.now
    }

    /// The terminal now.
    pub fn terminal(&self) -> &Terminal {
        self.machine.terminal()
    }
}
