//! The SHA-256 chain through a stream's events.

use std::fmt;

use machine::Millis;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Kind, Record, StreamName};

/// A SHA-256 value, which JSON shows in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] pub(crate) [u8; 32]);

impl Hash {
    /// The hash of a payload.
    pub fn of(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }

    /// The hash and the length of a payload that is never all in memory.
    pub(crate) fn measure(payload: &dyn fmt::Display) -> (Self, usize) {
        #[derive(Default)]
        struct Meter {
            hasher: Sha256,
            length: usize,
        }

        impl fmt::Write for Meter {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.hasher.update(text);
                self.length += text.len();
                Ok(())
            }
        }

        let mut meter = Meter::default();
        // Neither the meter nor a payload, which is JSON in memory, can fail.
        let _ = fmt::write(&mut meter, format_args!("{payload}"));
        (Self(meter.hasher.finalize().into()), meter.length)
    }
}

/// The end of a chain. A link covers its payload's digest, so a payload can be pruned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    /// How many events it has.
    pub events: u64,
    /// The last one's hash.
    pub hash: Hash,
}

/// How an event fails to fit its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// The events from this one up to the one that was checked are not there.
    #[error("comes where event {0} should, which is missing or was moved")]
    MissingFrom(u64),
    /// Its payload is not the one that was written.
    #[error("was changed")]
    Changed,
    /// It does not follow from the event before it.
    #[error("was changed, or is out of order")]
    Unlinked,
}

impl Chain {
    /// The chain of a stream with no events.
    pub fn new(stream: &StreamName) -> Self {
        Self {
            events: 0,
            hash: Hash::of(stream.as_str()),
        }
    }

    /// Makes the next event.
    pub fn extend(&mut self, at: Millis, kind: Kind, payload: String) -> Record {
        let link = self.extend_by_digest(at, kind, Hash::of(&payload));
        Record {
            payload: Some(payload),
            ..link
        }
    }

    /// Makes the next event from the digest of its payload, which the event then lacks.
    pub(crate) fn extend_by_digest(&mut self, at: Millis, kind: Kind, digest: Hash) -> Record {
        let record = Record {
            seq: self.events,
            at,
            kind,
            payload: None,
            digest,
            hash: self.link(at, kind, digest),
        };
        *self = Self::ending_in(&record);
        record
    }

    /// Checks the next event. The chain goes on from it either way, so one flaw is reported once.
    pub fn check(&mut self, record: &Record) -> Result<(), Flaw> {
        let before = std::mem::replace(self, Self::ending_in(record));
        if record.seq > before.events {
            Err(Flaw::MissingFrom(before.events))
        } else if record
            .payload
            .as_deref()
            .is_some_and(|payload| Hash::of(payload) != record.digest)
        {
            Err(Flaw::Changed)
        } else if record.seq != before.events
            || record.hash != before.link(record.at, record.kind, record.digest)
        {
            Err(Flaw::Unlinked)
        } else {
            Ok(())
        }
    }

    /// The chain whose last event is `record`.
    pub fn ending_in(record: &Record) -> Self {
        Self {
            events: record.seq.saturating_add(1),
            hash: record.hash,
        }
    }

    fn link(&self, at: Millis, kind: Kind, digest: Hash) -> Hash {
        let link = Sha256::new()
            .chain_update(self.hash.0)
            .chain_update(self.events.to_be_bytes())
            .chain_update(at.0.to_be_bytes())
            .chain_update(digest.0)
            .chain_update(kind.as_ref());
        Hash(link.finalize().into())
    }
}
