//! The names of files' bytes. They are in snapshots and in the log, so they never change, however
//! the bytes are stored.

use std::io::{self, Read};

/// A longer content is named by the list of the hashes of its blocks of this size.
pub(super) const BLOCK: u64 = 1 << 20;

/// A BLAKE3 hash.
pub(in crate::files) type Hash = [u8; 32];

pub(in crate::files) fn hash(bytes: &[u8]) -> Hash {
    blake3::hash(bytes).into()
}

/// A file's bytes, by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Content {
    pub(in crate::files) hash: Hash,
    pub(crate) size: u64,
}

impl Content {
    /// The name that `bytes` would be stored under.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let hashes = Vec::from_iter(bytes.chunks(BLOCK as usize).map(hash));
        Self::of_blocks(&hashes, bytes.len() as u64)
    }

    /// The same for all that `source` gives.
    pub(in crate::files) fn of_reader(mut source: impl Read) -> io::Result<Self> {
        let mut hashes = Vec::new();
        let mut size = 0;
        loop {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(source.by_ref().take(BLOCK))?;
            if hasher.count() == 0 {
                return Ok(Self::of_blocks(&hashes, size));
            }
            hashes.push(hasher.finalize().into());
            size += hasher.count();
        }
    }

    pub(super) fn of_blocks(hashes: &[Hash], size: u64) -> Self {
        let hash = match hashes {
            [only] => *only,
            // The empty list has the hash of an empty file.
            _ => hash(hashes.as_flattened()),
        };
        Self { hash, size }
    }

    /// Whether it is stored in several pieces. Any other is the one piece with its hash.
    pub(super) fn is_large(self) -> bool {
        self.size > BLOCK
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_and_its_bytes_have_one_name() {
        for size in [0, 1, BLOCK, BLOCK + 1, 2 * BLOCK] {
            let bytes = vec![7; size as usize];
            assert_eq!(Content::of_reader(&*bytes).unwrap(), Content::of(&bytes));
        }
    }
}
