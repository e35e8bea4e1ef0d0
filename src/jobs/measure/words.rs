//! Text as pairs of words, by which it is recognised again after it was moved or reformatted.
//!
//! Lines would not survive a formatter, and single words are in any text of the same language. A
//! pair of neighbours is both rare and lasting. Case, white space and punctuation don't count.

use std::hash::Hasher;

use bstr::ByteSlice;
use fnv::{FnvHashSet, FnvHasher};

/// The hashes of some pairs of words, and of some single words.
#[derive(Clone, Default)]
pub(super) struct Pieces(FnvHashSet<u64>);

impl Pieces {
    /// What a text says: the pairs within each line, or the word of a line that has only one.
    pub(super) fn of(text: &[u8]) -> Self {
        let mut pieces = FnvHashSet::default();
        for line in text.lines() {
            let words: Vec<_> = words(line).collect();
            match words[..] {
                [only] => drop(pieces.insert(only)),
                _ => pieces.extend(words.windows(2).map(|two| pair(two[0], two[1]))),
            }
        }
        Self(pieces)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These, less all that can be found in `text`, however that is broken into lines.
    pub(super) fn missing_from(mut self, text: &[u8]) -> Self {
        let mut previous = None;
        for word in words(text) {
            if self.is_empty() {
                break;
            }
            self.0.remove(&word);
            if let Some(previous) = previous.replace(word) {
                self.0.remove(&pair(previous, word));
            }
        }
        self
    }

    pub(super) fn add(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub(super) fn remove(&mut self, these: &Self) {
        self.0.retain(|piece| !these.0.contains(piece));
    }

    pub(super) fn shared_with(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }
}

/// The hash of each word. Any byte outside ASCII is part of one.
fn words(text: &[u8]) -> impl Iterator<Item = u64> {
    let words = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).map(|word| {
        let mut hasher = FnvHasher::default();
        for byte in word {
            hasher.write_u8(byte.to_ascii_lowercase());
        }
        hasher.finish()
    })
}

fn pair(first: u64, second: u64) -> u64 {
    let mut hasher = FnvHasher::with_key(first);
    hasher.write_u64(second);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn missing(before: &str, after: &str) -> (usize, usize) {
        let pieces = Pieces::of(before.as_bytes());
        (pieces.len(), pieces.missing_from(after.as_bytes()).len())
    }

    #[test]
    fn a_formatter_loses_nothing() {
        let before = "call(first, 'second')\nalone\n";
        let after = "CALL(\r\n\tfirst,\r\n\t\"second\",\r\n); alone;";
        assert_eq!(missing(before, after), (3, 0));
    }

    #[test]
    fn the_same_words_in_other_sentences_are_not_the_same_text() {
        assert_eq!(
            missing("let total = price", "price = let + 1; total"),
            (2, 2)
        );
    }
}
