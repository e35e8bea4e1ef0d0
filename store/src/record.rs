//! An event as it is stored, and the way to and from a machine's own types.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::Deref;

use machine::{Event, Machine, Millis, Stamped};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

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
pub fn canonical(mut payload: Value) -> String {
    payload.sort_all_objects();
    payload.to_string()
}

/// The same spelling of what we have serialized, with no tree of values: that takes ten times the
/// memory of a long list's text.
struct Sorted<J>(J);

impl<J: Deref<Target = RawValue>> Display for Sorted<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn parts<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, fmt::Error> {
            serde_json::from_str(json).map_err(|_| fmt::Error)
        }
        let comma = |place| if place == 0 { "" } else { "," };

        let json = self.0.get();
        if json.starts_with('[') {
            f.write_str("[")?;
            for (place, item) in parts::<Vec<&RawValue>>(json)?.into_iter().enumerate() {
                write!(f, "{}{}", comma(place), Sorted(item))?;
            }
            f.write_str("]")
        } else if json.starts_with('{') {
            f.write_str("{")?;
            let fields = parts::<BTreeMap<String, &RawValue>>(json)?;
            for (place, (key, value)) in fields.into_iter().enumerate() {
                write!(f, "{}{}:{}", comma(place), Value::from(key), Sorted(value))?;
            }
            f.write_str("}")
        } else {
            f.write_str(json)
        }
    }
}

impl Record {
    /// The kind and payload that `event` is stored with. The payload can be megabytes long, so its
    /// keys are only sorted as it is written.
    pub fn encode<M: Machine>(event: &Event<M>) -> serde_json::Result<(Kind, Box<dyn Display>)> {
        let (kind, payload) = match event {
            // They have no keys to sort.
            Event::Frames(frames) => {
                return Ok((Kind::Frames, Box::new(serde_json::to_string(frames)?)));
            }
            Event::Tick => return Ok((Kind::Tick, Box::new("{}"))),
            Event::Start(origin, start) => (Kind::Start, to_raw_value(&Opening { origin, start })?),
            Event::Input(input) => (Kind::Input, to_raw_value(input)?),
            Event::Decision(decision) => (Kind::Decision, to_raw_value(decision)?),
        };
        Ok((kind, Box::new(Sorted(payload))))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_payload_is_written_as_a_reader_of_its_export_spells_it() {
        let payload = json!({
            "é": [{"z": 1.5, "a": [[], {}, null]}, "{\"b\":0,\"a\":0}"],
            "a\"\n": {"y": -1, "Y": true},
            "a#": u64::MAX,
            "": "\u{1b}",
        });
        let written = Sorted(to_raw_value(&payload).unwrap()).to_string();
        assert_eq!(written, canonical(payload));
    }
}
