//! Keeps secrets out of all that is stored: the account's email, id and token, once a chat-log line
//! has named them, and the values in the project's own files.
//!
//! A host does this before a machine or the log gets a text, so a replay never needs the secrets.
//!
//! | File | Subject |
//! |---|---|
//! | `find.rs` | Which values in a file are secrets |
//! | `mod.rs` | Where they stand in a text, whole or in pieces |
//! | `screen.rs` | Terminal output that draws stars in their place |

mod find;
mod screen;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

pub use self::find::{LARGEST_FILE, may_hold_secrets, secrets_in};
use self::find::{SHORTEST, is_words};
pub use self::screen::Censor;
use crate::text::is_structure;

const REDACTED: &str = "[redacted]";
const STARS: &str = "********";
/// A text is searched for runs of this many characters, and a shorter secret could be anything.
const RUN: usize = 4;
/// A piece of this length counts even if it is only words.
const LONG_PIECE: usize = 12;
const LONGEST: usize = 4096;
/// This bounds the memory. The account's come on top.
const MOST_IN_PROJECT: usize = 20_000;
const MOST_OF_ACCOUNT: usize = 64;
const SIEVE_BITS: u32 = 15;

/// Says whether a value is committed, and so no secret after all. That is slow to find out, so it is
/// only asked once the value has turned up.
pub type IsCommitted = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// The secrets that are known so far. It is never stored.
#[derive(Default)]
pub struct Secrets {
    all: Vec<Secret>,
    values: BTreeSet<String>,
    of_account: usize,
    /// The runs that start at every fourth character of a secret, and its last, in order. Any piece
    /// that counts has one of them.
    runs: Vec<Run>,
    /// Nearly all of a text is ruled out by this alone.
    sieve: Sieve,
}

/// Holds keys, and is now and then wrong in saying that it has one.
struct Sieve(Box<[bool; 1 << SIEVE_BITS]>);

impl Default for Sieve {
    fn default() -> Self {
        Self(Box::new([false; _]))
    }
}

impl Sieve {
    fn slot(key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SIEVE_BITS)) as usize
    }

    fn add(&mut self, key: u64) {
        self.0[Self::slot(key)] = true;
    }

    fn may_have(&self, key: u64) -> bool {
        self.0[Self::slot(key)]
    }
}

struct Secret {
    /// In lower case, and without spaces.
    characters: Vec<char>,
    kind: Kind,
}

enum Kind {
    /// The account's email or id. Its pieces are no secret.
    Name,
    Token,
    Project(String, IsCommitted),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    key: u64,
    secret: u32,
    /// Where in the secret it ends.
    end: u32,
}

/// What a text is. On a screen, a secret may be cut off or still be arriving.
#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Text,
    Screen,
}

impl Secrets {
    pub(crate) fn learn_account(&mut self, value: &str, is_token: bool) {
        for spelling in [value.to_owned(), value.replace('@', "%40")] {
            let kind = if is_token { Kind::Token } else { Kind::Name };
            if self.of_account < MOST_OF_ACCOUNT && self.add(spelling, kind) {
                self.of_account += 1;
                self.runs.sort();
            }
        }
    }

    /// Adds those of some of the project's files.
    pub fn learn(&mut self, files: impl IntoIterator<Item = (Vec<String>, IsCommitted)>) {
        for (values, is_committed) in files {
            let room = MOST_IN_PROJECT.saturating_sub(self.all.len());
            for value in values.into_iter().take(room) {
                self.add(
                    value.clone(),
                    Kind::Project(value, Arc::clone(&is_committed)),
                );
            }
        }
        self.runs.sort();
    }

    /// Says whether it is new.
    fn add(&mut self, value: String, kind: Kind) -> bool {
        let characters = Vec::from_iter(significant(&value).map(|(_, c)| c));
        if !(RUN..=LONGEST).contains(&characters.len()) || !self.values.insert(value) {
            return false;
        }
        let ends = (RUN..characters.len()).step_by(RUN);
        for end in ends.chain([characters.len()]) {
            let key = characters[end - RUN..end].iter().copied().fold(0, roll);
            self.sieve.add(key);
            self.runs.push(Run {
                key,
                secret: self.all.len() as u32,
                end: end as u32,
            });
        }
        self.all.push(Secret { characters, kind });
        true
    }

    /// `text` without any of them.
    pub fn remove_from(&self, text: String) -> String {
        self.without(&text, |_| true).unwrap_or(text)
    }

    /// For a model's text. An email there is the project's, as in a list of authors, and an answer
    /// must stay true.
    pub(crate) fn remove_tokens_from(&self, text: String) -> String {
        let is_token = |kind: &Kind| matches!(kind, Kind::Token);
        self.without(&text, is_token).unwrap_or(text)
    }

    /// `text` without the project's, if it has any.
    pub(crate) fn without_projects(&self, text: &str) -> Option<String> {
        self.without(text, |kind| matches!(kind, Kind::Project(..)))
    }

    fn without(&self, text: &str, is_wanted: fn(&Kind) -> bool) -> Option<String> {
        let mut kept = String::new();
        let mut done = 0;
        for (place, kind) in self.search(text, Medium::Text, is_wanted) {
            let is_projects = matches!(kind, Kind::Project(..));
            kept += &text[done..place.start.max(done)];
            kept += if is_projects { STARS } else { REDACTED };
            done = place.end;
        }
        (done > 0).then(|| kept + &text[done..])
    }

    /// Where they stand in `text`, by their ends. Spaces and boxes don't interrupt one, so it is
    /// found across rows.
    fn search(
        &self,
        text: &str,
        medium: Medium,
        is_wanted: fn(&Kind) -> bool,
    ) -> Vec<(Range<usize>, &Kind)> {
        let mut found: Vec<(Range<usize>, &Kind)> = Vec::new();
        if !self.all.iter().any(|secret| is_wanted(&secret.kind)) {
            return found;
        }
        let mut key = 0;
        for (place, c) in significant(text) {
            key = roll(key, c);
            if !self.sieve.may_have(key) || found.last().is_some_and(|(last, _)| place < last.end) {
                continue;
            }
            let runs = &self.runs[self.runs.partition_point(|run| run.key < key)..];
            let pieces = runs
                .iter()
                .take_while(|run| run.key == key)
                .filter_map(|run| {
                    let secret = &self.all[run.secret as usize];
                    let piece = secret.piece_at(text, place + c.len_utf8(), run.end as usize);
                    let counts =
                        is_wanted(&secret.kind) && secret.is_given_away(&piece, text, medium);
                    counts.then_some((piece.in_text, &secret.kind))
                });
            found.extend(pieces.max_by_key(|(place, _)| place.len()));
        }
        found
    }
}

/// A stretch that a text and a secret have in common.
struct Piece {
    in_text: Range<usize>,
    in_secret: Range<usize>,
}

impl Secret {
    /// The longest piece in which the byte `at` of `text` meets the secret's character `meets`.
    fn piece_at(&self, text: &str, at: usize, meets: usize) -> Piece {
        let (before, after) = self.characters.split_at(meets);
        let is_same = |((_, shown), own): &((usize, char), &char)| shown == *own;
        let mut piece = Piece {
            in_text: at..at,
            in_secret: meets..meets,
        };
        let backwards = significant(&text[..at]).rev().zip(before.iter().rev());
        for ((place, _), _) in backwards.take_while(is_same) {
            piece.in_text.start = place;
            piece.in_secret.start -= 1;
        }
        for ((place, c), _) in significant(&text[at..]).zip(after).take_while(is_same) {
            piece.in_text.end = at + place + c.len_utf8();
            piece.in_secret.end += 1;
        }
        piece
    }

    /// A password can have a word of freebuff's in it, and starring that would cost a signature.
    fn is_given_away(&self, piece: &Piece, text: &str, medium: Medium) -> bool {
        let length = piece.in_secret.len();
        let is_whole = length == self.characters.len();
        let is_an_end = piece.in_secret.start == 0 || piece.in_secret.end == self.characters.len();
        let shortest = match medium {
            Medium::Screen if is_an_end => RUN,
            _ => SHORTEST,
        };
        let is_telling = || {
            length >= LONG_PIECE || length >= shortest && !is_words(&text[piece.in_text.clone()])
        };
        match &self.kind {
            Kind::Name => is_whole && (medium == Medium::Text || length >= SHORTEST),
            Kind::Token if is_whole => medium == Medium::Text || length >= SHORTEST,
            Kind::Token => is_telling(),
            Kind::Project(value, is_committed) => {
                (is_whole || is_telling()) && !is_committed(value)
            }
        }
    }
}

/// The characters of `text` that can be part of a secret, in lower case and with their places.
fn significant(text: &str) -> impl DoubleEndedIterator<Item = (usize, char)> {
    let characters = text.char_indices().filter(|&(_, c)| !is_structure(c));
    characters.map(|(place, c)| (place, c.to_ascii_lowercase()))
}

/// The key of the last [`RUN`] characters, once `c` has been added to them.
fn roll(key: u64, c: char) -> u64 {
    key << 16 | u64::from(c) & 0xffff
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn in_project(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        let is_committed: IsCommitted = Arc::new(|value| value.starts_with("committed"));
        let values = values.iter().map(|&value| value.to_owned()).collect();
        secrets.learn([(values, is_committed)]);
        secrets
    }

    #[test]
    fn the_accounts_go_in_any_case_and_from_a_link() {
        let mut secrets = Secrets::default();
        secrets.learn_account("Me@example.com", false);
        secrets.learn_account("tok-hunter2", true);
        secrets.learn_account("a", false);
        let said = "é ME@EXAMPLE.COM, a ?u=me%40example.com, tok-hunter2 example.com";
        assert_eq!(
            secrets.remove_from(said.to_owned()),
            "é [redacted], a ?u=[redacted], [redacted] example.com"
        );
        assert_eq!(
            secrets.remove_tokens_from(said.to_owned()),
            "é ME@EXAMPLE.COM, a ?u=me%40example.com, [redacted] example.com"
        );
    }

    #[test]
    fn a_piece_goes_unless_it_is_short_or_a_word() {
        let secrets = in_project(&["sk_Qv7Zébra0192Quokka", "freebuff-2024", "committed-2024x"]);
        for (text, kept) in [
            ("a=sk_Qv7Zébra0192Quokka;", "a=********;"),
            ("sk_Qv7Zéb\nra0192Quokka", "********"),
            ("grep Zébra019 .", "grep ******** ."),
            ("freebuff-2024freebuff-2024", "****************"),
            ("bra0192, freebuff", "bra0192, freebuff"),
            ("committed-2024x", "committed-2024x"),
        ] {
            assert_eq!(secrets.remove_from(text.to_owned()), kept);
        }
    }
}
