//! Finds the words of a failure's message on the screen. A message quotes freebuff, whose own rows are
//! wrapped and boxed, so the two are compared by their runs of words.

use std::collections::HashSet;

/// How many words in a row must be the same.
const RUN: usize = 3;

pub(super) struct Cause(HashSet<Vec<String>>);

impl Cause {
    pub(super) fn new(message: &str) -> Self {
        Self(words(message).windows(RUN).map(<[_]>::to_vec).collect())
    }

    /// How many of its runs a row of the screen has.
    pub(super) fn runs_in(&self, row: &str) -> usize {
        if self.0.is_empty() {
            return 0;
        }
        let words = words(row);
        words
            .windows(RUN)
            .filter(|run| self.0.contains(*run))
            .count()
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
