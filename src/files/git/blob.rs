//! Compares a committed file with a content, neither of which has to fit into memory.

use std::io::{self, Write};
use std::path::Path;

use bstr::ByteSlice;
use hex::FromHex;
use sha2::{Digest, Sha256};

use super::read_if_present;
use crate::files::{Content, Result, Transaction};

/// The longest text that is kept in memory.
pub(super) const LONGEST_TEXT: u64 = 8 << 20;

/// A blob, which is written to this as git sends it.
#[derive(Default)]
pub(crate) struct Blob {
    pub(super) hashes: Hashes,
    size: u64,
    /// All of it, unless it is too long.
    start: Vec<u8>,
    has_zero_or_return: bool,
}

impl Blob {
    /// Whether git, left to decide, converts its line endings.
    pub(super) fn is_plain_text(&self) -> bool {
        !self.has_zero_or_return
    }

    /// Whether it has `content`, apart from line endings, or points to that.
    pub(crate) fn stands_for(
        &self,
        transaction: &Transaction<'_>,
        content: Content,
    ) -> Result<bool> {
        if Hashes::of(transaction, content)?.is_same_but_for_line_endings(&self.hashes) {
            return Ok(true);
        }
        let pointer = self.as_lfs_pointer();
        pointer.map_or(Ok(false), |pointer| pointer.names(transaction, content))
    }

    pub(crate) fn into_text(self) -> Option<Vec<u8>> {
        (self.size <= LONGEST_TEXT).then_some(self.start)
    }

    pub(super) fn as_lfs_pointer(&self) -> Option<LfsPointer> {
        const LONGEST_POINTER: u64 = 1024;

        if self.size > LONGEST_POINTER || !self.start.starts_with(b"version https://git-lfs") {
            return None;
        }
        let text = self.start.to_str().ok()?;
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
        Some(LfsPointer {
            sha256: FromHex::from_hex(field("oid sha256:")?).ok()?,
            size: field("size ")?.parse().ok()?,
        })
    }
}

impl Write for Blob {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hashes.update(bytes);
        self.has_zero_or_return |= bytes.find_byteset(b"\0\r").is_some();
        self.size += bytes.len() as u64;
        if self.size <= LONGEST_TEXT {
            self.start.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hashes of some bytes as they are, and with each CRLF as LF.
#[derive(Default)]
pub(super) struct Hashes {
    exact: blake3::Hasher,
    with_plain_endings: blake3::Hasher,
    /// A return at the end of a piece waits, since the next piece may start with a newline.
    ends_with_return: bool,
}

impl Hashes {
    pub(super) fn of(transaction: &Transaction<'_>, content: Content) -> Result<Self> {
        let mut hashes = Self::default();
        transaction.stream(content, |piece| {
            hashes.update(piece);
            Ok(())
        })?;
        Ok(hashes)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.exact.finalize() == other.exact.finalize()
    }

    pub(super) fn is_same_but_for_line_endings(&self, other: &Self) -> bool {
        self.with_plain_endings.finalize() == other.with_plain_endings.finalize()
            && self.ends_with_return == other.ends_with_return
    }

    fn update(&mut self, piece: &[u8]) {
        let Some(&first) = piece.first() else {
            return;
        };
        self.exact.update(piece);
        if self.ends_with_return && first != b'\n' {
            self.with_plain_endings.update(b"\r");
        }
        self.ends_with_return = piece.ends_with(b"\r");
        let piece = piece.strip_suffix(b"\r").unwrap_or(piece);
        self.with_plain_endings.update(&piece.replace("\r\n", "\n"));
    }
}

/// What git has in place of a file in Large File Storage.
pub(super) struct LfsPointer {
    sha256: [u8; 32],
    size: u64,
}

impl LfsPointer {
    pub(super) fn names(&self, transaction: &Transaction<'_>, content: Content) -> Result<bool> {
        if content.size != self.size {
            return Ok(false);
        }
        let mut hasher = Sha256::new();
        transaction.stream(content, |piece| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(hasher.finalize() == self.sha256)
    }

    /// The file itself, if it is short enough and has been fetched into the usual place.
    pub(super) fn text(&self, git_dir: &Path) -> Option<Vec<u8>> {
        if self.size > LONGEST_TEXT {
            return None;
        }
        let name = hex::encode(self.sha256);
        let mut path = git_dir.to_owned();
        path.extend(["lfs", "objects", &name[..2], &name[2..4], &name]);
        let text = read_if_present(&path).ok()??;
        (Sha256::digest(&text) == self.sha256).then_some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_return_before_a_newline_is_a_line_ending_wherever_a_piece_ends() {
        let hash = |text: &str, cut: usize| {
            let mut hashes = Hashes::default();
            hashes.update(&text.as_bytes()[..cut]);
            hashes.update(&text.as_bytes()[cut..]);
            hashes
        };
        let plain = hash("a\nb\n", 0);
        for (text, is_same) in [
            ("a\r\nb\r\n", true),
            ("a\nb\r\n", true),
            ("a\r\r\nb\n", false),
            ("a\n\rb\n", false),
            ("a\nb\n\r", false),
        ] {
            for cut in 0..=text.len() {
                let found = hash(text, cut).is_same_but_for_line_endings(&plain);
                assert_eq!(found, is_same, "{text:?} at {cut}");
            }
        }
    }
}
