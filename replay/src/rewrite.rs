//! A stream that is recorded anew under today's rules, with a chain of its own.

use std::io;

use machine::{Event, Machine, Millis, Origin, Stamped};
use store::{Chain, FORMAT, Record, StreamName};

use crate::Error;
use crate::export::write_export;

pub(crate) struct Rewrite<M: Machine>(Vec<Stamped<Event<M>>>);

impl<M: Machine> Rewrite<M> {
    pub(crate) fn new(origin: Origin, start: M::Start) -> Self {
        let origin = Origin {
            format: FORMAT,
            rules: M::RULES,
            ..origin
        };
        Self(vec![Stamped {
            at: Millis(0),
            value: Event::Start(origin, start),
        }])
    }

    /// Frames go in groups of a second, as in the log.
    pub(crate) fn push(&mut self, mut event: Stamped<Event<M>>) {
        if let Event::Frames(more) = &mut event.value
            && let Some(last) = self.0.last_mut()
            && let Event::Frames(group) = &mut last.value
            && event.at < group[0].0 + Millis::secs(1)
        {
            last.at = event.at;
            group.append(more);
        } else {
            self.0.push(event);
        }
    }

    /// Gives `machine` an event, and records that with the decisions which it leads to.
    pub(crate) fn push_step(&mut self, machine: &mut M, at: Millis, value: Event<M>) {
        let event = Stamped { at, value };
        let decisions: Vec<_> = event
            .stimuli()
            .flat_map(|(at, stimulus)| machine.step(at, stimulus))
            .collect();
        self.push(event);
        for Stamped { at, value } in decisions {
            self.push(Stamped {
                at,
                value: Event::Decision(value),
            });
        }
    }

    pub(crate) fn export(self, name: &StreamName) -> Result<Vec<u8>, Error> {
        let mut chain = Chain::new(name);
        let mut export = Vec::new();
        let records = self.0.into_iter().map(|event| {
            let (kind, payload) = Record::encode(&event.value).map_err(io::Error::from)?;
            Ok(chain.extend(event.at, kind, payload.to_string()))
        });
        write_export(name, records, &mut export)?;
        Ok(export)
    }
}
