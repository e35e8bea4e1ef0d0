//! An event as it is stored, and the way to and from a machine's own types.

use std::fmt::Display;

use machine::{Event, Machine, Millis, Origin, Stamped};
use serde::de::IntoDeserializer;
use serde::de::value::Error as NameError;
use serde::{Deserialize, Serialize};

use crate::Hash;
use crate::formats::current_start;

/// What an event's payload is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The origin of a stream, and its machine's start.
    Start,
    /// Up to a second of terminal output.
    Frames,
    /// A timer's wake-up.
    Tick,
    /// Any other input.
    Input,
    /// A decision.
    Decision,
    /// An entry in the machine-wide stream, or in a mailbox.
    Note,
}

impl Kind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Frames => "frames",
            Self::Tick => "tick",
            Self::Input => "input",
            Self::Decision => "decision",
            Self::Note => "note",
        }
    }

    pub(crate) fn parse(name: &str) -> Result<Self, NameError> {
        Self::deserialize(name.into_deserializer())
    }
}

/// One link of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its place, from 0.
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
    /// The kind and payload that `event` is stored with. The payload is only spelled out as it is written.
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

    /// The event, or the end of a sentence that begins with its number.
    pub fn decode<M: Machine>(&self) -> Result<Stamped<Event<M>>, String> {
        use serde_json::{from_str, from_value};

        let payload = self.payload.as_deref().ok_or("has no payload")?;
        let event = match self.kind {
            Kind::Start => from_str(payload)
                .and_then(|stored| from_value(current_start::<M>(stored)))
                .map(|it: Opening<Origin, M::Start>| Event::Start(it.origin, it.start)),
            Kind::Frames => from_str(payload).map(Event::Frames),
            Kind::Tick => Ok(Event::Tick),
            Kind::Input => from_str(payload).map(Event::Input),
            Kind::Decision => from_str(payload).map(Event::Decision),
            Kind::Note => return Err("is a note, which no machine takes".to_owned()),
        };
        let value =
            event.map_err(|error| format!("is not one that this version knows ({error})"))?;
        Ok(Stamped { at: self.at, value })
    }
}
