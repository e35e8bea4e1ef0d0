//! Compresses payloads.
//!
//! A second of frames mostly redraws the second before, so a group is packed with the one before it
//! as zstd's prefix, which nearly halves it. Every so often one is packed alone, so that damage to
//! a group doesn't spread far. A reader needn't know which: a prefix that isn't used does no harm.

use std::fmt::Display;
use std::io::{self, Read, Write};

use rusqlite::types::Value;

use crate::Kind;

/// A shorter payload stays readable text.
const PACK_FROM: usize = 512;
const LEVEL: i32 = 3;
/// One group in this many is packed alone.
const RUN: usize = 16;

/// Packs or unpacks one stream's payloads, in order.
#[derive(Clone, Default)]
pub(crate) struct Packer {
    last_frames: String,
    groups: usize,
}

impl Packer {
    /// What to store for a payload, which is `length` bytes long.
    pub(crate) fn pack(
        &mut self,
        kind: Kind,
        json: &dyn Display,
        length: usize,
    ) -> io::Result<Value> {
        if self.groups.is_multiple_of(RUN) {
            self.last_frames.clear();
        }
        let packed = if length < PACK_FROM {
            Value::Text(json.to_string())
        } else {
            let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, self.prefix(kind))?;
            encoder.set_pledged_src_size(Some(length as u64))?;
            write!(encoder, "{json}")?;
            Value::Blob(encoder.finish()?)
        };
        if kind == Kind::Frames {
            self.last_frames = json.to_string();
            self.groups += 1;
        }
        Ok(packed)
    }

    /// The payload's JSON, unless it was pruned.
    pub(crate) fn unpack(&mut self, kind: Kind, stored: Value) -> io::Result<Option<String>> {
        let json = match stored {
            Value::Null => return Ok(None),
            Value::Text(json) => json,
            Value::Blob(packed) => {
                let mut json = String::new();
                zstd::Decoder::with_ref_prefix(&packed[..], self.prefix(kind))?
                    .read_to_string(&mut json)?;
                json
            }
            Value::Integer(_) | Value::Real(_) => {
                return Err(io::Error::other("the payload is a number"));
            }
        };
        if kind == Kind::Frames {
            self.last_frames.clone_from(&json);
        }
        Ok(Some(json))
    }

    fn prefix(&self, kind: Kind) -> &[u8] {
        if kind == Kind::Frames {
            self.last_frames.as_bytes()
        } else {
            &[]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_group_costs_only_the_rest_of_its_run() {
        let noise: String = (0..2000_u32)
            .map(|n| char::from(b'a' + (n.wrapping_pow(3) / 7 % 26) as u8))
            .collect();
        let groups: Vec<_> = (0..40).map(|number| format!("{noise}{number}")).collect();
        let mut packer = Packer::default();
        let packed: Vec<_> = groups
            .iter()
            .map(|json| packer.pack(Kind::Frames, json, json.len()).unwrap())
            .collect();

        let intact_from = |first: usize| {
            let mut reader = Packer::default();
            let mut is_intact = |number: &usize| {
                reader
                    .unpack(Kind::Frames, packed[*number].clone())
                    .ok()
                    .flatten()
                    .as_ref()
                    == Some(&groups[*number])
            };
            (first..groups.len())
                .filter(&mut is_intact)
                .collect::<Vec<_>>()
        };
        assert_eq!(intact_from(0), Vec::from_iter(0..40));
        assert_eq!(intact_from(1), Vec::from_iter(16..40));
    }
}
