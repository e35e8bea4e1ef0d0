//! The screen of a recording at any moment.

use machine::{Event, Machine, Millis, Stamped, Terminal};

use crate::{Error, Recording};

/// Plays a recording through its machine, whose terminal then shows what the live one showed.
pub struct Player<M: Machine> {
    recording: Recording,
    machine: M,
    /// The event being played, and how many of its inputs are done.
    current: Option<(Stamped<Event<M>>, usize)>,
    now: Millis,
}

impl<M: Machine> Player<M> {
    /// The player at the start, and that start.
    pub fn new(mut recording: Recording) -> Result<(Self, machine::Origin, M::Start), Error> {
        let (origin, start) = recording.start::<M>()?;
        Ok((
            Self {
                recording,
                machine: M::new(&start),
                current: None,
                now: Millis(0),
            },
            origin,
            start,
        ))
    }

    /// Plays up to `end`, and shows each whole event to `played`. It returns the time of the next
    /// input, if there is one yet.
    pub fn play(
        &mut self,
        end: Millis,
        mut played: impl FnMut(&Stamped<Event<M>>),
    ) -> Result<Option<Millis>, Error> {
        loop {
            if let Some((event, done)) = &mut self.current {
                for (at, stimulus) in event.stimuli().skip(*done) {
                    if at > end {
                        return Ok(Some(at));
                    }
                    self.machine.step(at, stimulus);
                    (*done, self.now) = (*done + 1, at);
                }
                played(event);
            }
            self.current = None;
            match self.recording.next_event()? {
                Some(event) => self.current = Some((event, 0)),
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
