//! An event as it is stored, and the way to and from a machine's own types.

use std::fmt::Display;

use machine::{Event, Machine, Millis, Stamped};
use serde::{Deserialize, Serialize};

use crate::formats::current_start;
use crate::{Defect, Hash};

/// What an event's payload is. Its name is stored, and the chain's hash covers it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::AsRefStr, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The origin of a stream, and its machine's start.
    Start,
    /// Up to a second of terminal output.
    Frames,
    /// A timer's wake-up.
    Tick,
    /// Any other input.
    Input,
    /// What the machine made of the inputs before it.
    Decision,
    /// An entry in the machine-wide stream, or in a mailbox.
    Note,
}

/// One link of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its place in the stream, from 0.
    pub seq: u64,
    /// Time since the stream's start; for frames, that of the last. A note's counts from the epoch.
    pub at: Millis,
    /// What the payload is.
    pub kind: Kind,
    /// JSON, unless it was pruned.
    pub payload: Option<String>,
    /// The payload's hash.
    pub digest: Hash,
    /// The chain's hash up to here.
    pub hash: Hash,
}

/// The payload of a start.
#[derive(Serialize, Deserialize)]
struct Opening<O, S> {
    origin: O,
    start: S,
}

/// The one spelling of a payload that its digest covers: compact, with its keys sorted.
pub fn canonical(mut payload: serde_json::Value) -> String {
    payload.sort_all_objects();
    payload.to_string()
}

impl Record {
    /// The kind and payload that `event` is stored with. The payload can be megabytes long, so it
    /// is only spelled out as it is written.
    pub fn encode<M: Machine>(event: &Event<M>) -> serde_json::Result<(Kind, Box<dyn Display>)> {
        use serde_json::to_value;

        let (kind, mut payload) = match event {
            // They have no keys to sort.
            Event::Frames(frames) => {
                return Ok((Kind::Frames, Box::new(serde_json::to_string(frames)?)));
            }
            Event::Start(origin, start) => (Kind::Start, to_value(Opening { origin, start })?),
            Event::Tick => (Kind::Tick, serde_json::json!({})),
            Event::Input(input) => (Kind::Input, to_value(input)?),
            Event::Decision(decision) => (Kind::Decision, to_value(decision)?),
        };
        payload.sort_all_objects();
        Ok((kind, Box::new(payload)))
    }

    /// The event in today's types, whatever format it was written in.
    pub fn decode<M: Machine>(&self) -> Result<Stamped<Event<M>>, Defect> {
        use serde_json::{from_str, from_value};

        let payload = self.payload.as_deref().ok_or(Defect::NoPayload)?;
        let value = match self.kind {
            Kind::Start => {
                let Opening { origin, start } = from_value(current_start::<M>(from_str(payload)?))?;
                Event::Start(origin, start)
            }
            Kind::Frames => Event::Frames(from_str(payload)?),
            Kind::Tick => Event::Tick,
            Kind::Input => Event::Input(from_str(payload)?),
            Kind::Decision => Event::Decision(from_str(payload)?),
            Kind::Note => return Err(Defect::IsNote),
        };
        Ok(Stamped { at: self.at, value })
    }
}
