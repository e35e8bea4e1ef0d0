//! Which words may stay where only freebuff writes.

use std::collections::{BTreeMap, BTreeSet};

use crate::text::{is_structure, span};

const LONGEST_WORD: usize = 16;
/// Such as `DeepSeek`. A longer mix of cases or digits may be a key.
const LONGEST_NAME: usize = 8;
const LONGEST_NUMBER: usize = 3;
/// A shorter word is part of nearly any text, so it only counts as a part where a row may have cut
/// it off.
const SHORTEST_PART: usize = 4;

/// The words that may stay.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Words {
    /// Those of an English sentence, and small numbers.
    Ordinary,
    /// Also headings in capitals, and the names of models.
    WithNames,
}

/// The words that the user or the model has used, in lower case.
#[derive(Default)]
pub(super) struct PrivateWords {
    words: BTreeSet<String>,
    symbols: BTreeSet<char>,
    exempt: BTreeSet<String>,
    /// Whether a text is part of any of them. Each frame asks about the same few.
    parts: BTreeMap<String, bool>,
}

impl PrivateWords {
    pub(super) fn add(&mut self, text: &str) {
        // No word in another script is ever kept.
        self.words.extend(
            text.split(|c: char| !c.is_ascii_alphanumeric())
                .map(str::to_ascii_lowercase),
        );
        self.symbols.extend(text.chars().filter(|c| !c.is_ascii()));
        self.parts.clear();
    }

    pub(super) fn exempt(&mut self, text: &str) {
        self.exempt
            .extend(words_of(text).map(str::to_ascii_lowercase));
    }

    /// Marks in `kept` the tokens of `rows` that are nobody's but freebuff's. The rows are slices
    /// of `text`.
    pub(super) fn keep_others(
        &mut self,
        text: &str,
        rows: &[&str],
        words: Words,
        kept: &mut [bool],
    ) {
        let mut is_wrapped_path = false;
        for row in rows.iter().flat_map(|row| row.lines()) {
            let row = row.trim_matches(is_structure);
            // A path can hold spaces, so it is taken to run to the next wide gap, or into the next
            // row.
            for (column, cell) in row.split("  ").enumerate() {
                let mut is_in_path = false;
                for (number, token) in cell
                    .split(is_structure)
                    .filter(|token| !token.is_empty())
                    .enumerate()
                {
                    let goes_on =
                        std::mem::take(&mut is_wrapped_path) && (column, number) == (0, 0);
                    is_in_path |= is_path(token);
                    is_wrapped_path = is_in_path || goes_on;
                    let place = span(row, token);
                    let is_at_edge = place.start == 0 || place.end == row.len();
                    if !is_wrapped_path && self.is_harmless(token, words, is_at_edge) {
                        kept[span(text, token)].fill(true);
                    }
                }
            }
        }
    }

    fn is_harmless(&mut self, token: &str, words: Words, is_at_edge: bool) -> bool {
        !token.contains(|c: char| c.is_control() || self.symbols.contains(&c))
            && words_of(token).all(|word| words.allow(word) && !self.has(word, is_at_edge))
    }

    fn has(&mut self, word: &str, is_at_edge: bool) -> bool {
        let word = word.to_ascii_lowercase();
        if self.exempt.contains(&word) || word.len() < LONGEST_NUMBER && word.parse::<u8>().is_ok()
        {
            false
        } else if word.len() < SHORTEST_PART && !is_at_edge {
            self.words.contains(&word)
        } else {
            let is_part = |word: &String| self.words.iter().any(|private| private.contains(word));
            *self.parts.entry(word).or_insert_with_key(is_part)
        }
    }
}

impl Words {
    fn allow(self, word: &str) -> bool {
        let all = |is: fn(&u8) -> bool| word.bytes().all(|byte| is(&byte));
        if all(u8::is_ascii_digit) {
            return word.len() <= LONGEST_NUMBER;
        }
        let is_word = all(u8::is_ascii_alphabetic) && word.len() <= LONGEST_WORD;
        let is_ordinary = is_word && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        let is_name =
            is_word && all(u8::is_ascii_uppercase) || word.is_ascii() && word.len() <= LONGEST_NAME;
        is_ordinary || self == Self::WithNames && is_name
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// A path, a file's name, a link or an address. `[y/N]`, `07/31` and `5.6` are none.
fn is_path(token: &str) -> bool {
    let has_extension = token
        .split('.')
        .skip(1)
        .any(|rest| rest.starts_with(char::is_alphabetic));
    has_extension
        || token.contains(['/', '\\', '~', '@']) && words_of(token).any(|word| word.len() > 2)
}
