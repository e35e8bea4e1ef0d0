//! The mask itself, and what it leaves of any text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::pictures;
use super::words::{PrivateWords, Words};
use crate::evidence::Run;
use crate::screen::{Signatures, is_timer};
use crate::task;
use crate::text::{is_structure, span};

/// What a letter or a digit becomes.
pub(super) const MASKED_LETTER: char = 'x';
const MASKED_SYMBOL: char = '-';
/// Such as `1:59:59`.
const LONGEST_TIMER: usize = 7;

/// Knows freebuff's wording, and the words that are somebody else's.
pub struct Mask {
    pub(super) signatures: Arc<Signatures>,
    /// Each phrase without its spaces, so that it is found across rows.
    wording: AhoCorasick,
    pub(super) private: PrivateWords,
    /// What the empty composer has said.
    pub(super) placeholders: BTreeSet<String>,
    /// Whether it is told all that is typed. Only then is a placeholder known while its cursor is
    /// off, since a draft that starts with a space looks the same.
    pub knows_all_typing: bool,
}

impl Mask {
    /// A mask that keeps the wording of `signatures`.
    pub fn new(signatures: Arc<Signatures>) -> Self {
        let phrases = signatures
            .phrases()
            .into_iter()
            .chain(include_str!("known.txt").lines().map(str::to_owned));
        let phrases = phrases
            .map(|phrase| phrase.replace(is_structure, ""))
            .filter(|phrase| !phrase.is_empty());
        let wording = AhoCorasick::new(phrases).expect("signatures are far below its limits");
        Self {
            signatures,
            wording,
            private: PrivateWords::default(),
            placeholders: BTreeSet::new(),
            knows_all_typing: false,
        }
    }

    /// The signatures whose wording it keeps.
    pub fn signatures(&self) -> &Signatures {
        &self.signatures
    }

    /// From now on the words of `text` are masked even where only freebuff writes.
    pub fn hide(&mut self, text: &str) {
        self.private.add(text);
    }

    /// Hides the words of a Task's prompt and of its folders.
    pub fn hide_task(&mut self, start: &task::Start) {
        self.hide(start.prompt.as_str());
        self.hide(&start.folder);
        for plan in start.check.iter().chain(&start.setup) {
            self.hide(&plan.command);
        }
        if let Some(earlier) = &start.follow_up {
            self.hide(earlier.question.as_deref().unwrap_or_default());
            if let Some(check) = &earlier.failed_check {
                self.hide(&check.command);
                self.hide(&check.output);
            }
        }
        for folder in start.copy.iter().chain([&start.target]) {
            self.hide(&folder.to_string_lossy());
        }
    }

    /// The words of this model's name are freebuff's, whoever else uses them.
    pub fn allow_model(&mut self, id: &str) {
        self.private.exempt(id);
        self.private
            .exempt(self.signatures.model_name(id).unwrap_or_default());
    }

    /// A run with its outcome, and none of its words.
    pub fn run(&self, run: Run) -> Run {
        run.map(|text| self.text(&text))
    }

    /// Somebody's text, with only freebuff's known wording left.
    pub fn text(&self, text: &str) -> String {
        apply(text, &self.known(text), |_| MASKED_LETTER)
    }

    /// A value from a list of freebuff's or of its server's, such as a model's id or an error's
    /// code.
    pub fn identifier(&self, name: String) -> String {
        let is_plain = name.len() <= 64
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-./:".contains(c));
        if is_plain { name } else { self.text(&name) }
    }

    /// A text from before the Ack that only freebuff or the system wrote, less its paths and
    /// private words.
    pub fn notice(&mut self, text: &str) -> String {
        self.own_part(text, text, Words::WithNames)
    }

    /// `part` is the slice of `text` that only freebuff wrote.
    pub(super) fn own_part(&mut self, text: &str, part: &str, words: Words) -> String {
        let mut kept = self.known(text);
        self.private.keep_others(text, &[part], words, &mut kept);
        apply(text, &kept, |_| MASKED_LETTER)
    }

    /// For each byte of `text`, whether it is known to be freebuff's.
    pub(super) fn known(&self, text: &str) -> Vec<bool> {
        let mut kept = vec![false; text.len()];
        // The text without its spaces and boxes, and where each byte of that came from.
        let mut squeezed = String::new();
        let mut places = Vec::new();
        for (place, c) in text.char_indices() {
            if is_structure(c) || self.signatures.is_animation(c) {
                kept[place] = true;
            } else {
                squeezed.push(c);
                places.extend(place..place + c.len_utf8());
            }
        }

        let is_in_a_word = |at: usize| {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at..].starts_with(char::is_alphanumeric)
        };
        for found in self.wording.find_overlapping_iter(&squeezed) {
            let start = places[found.start()];
            let end = places[found.end() - 1] + 1;
            if !is_in_a_word(start) && !is_in_a_word(end) {
                kept[start..end].fill(true);
            }
        }
        kept
    }
}

/// The words of `text` that may be timers, and may as well be somebody's numbers.
pub(super) fn timers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace();
    words.filter(|word| word.len() <= LONGEST_TIMER && is_timer(word))
}

/// One character for each of `text`. `letter` says what a letter at some place becomes.
pub(super) fn apply(text: &str, kept: &[bool], letter: impl Fn(usize) -> char) -> String {
    let mut in_timers = BTreeMap::new();
    for timer in timers(text) {
        in_timers.extend(span(text, timer).zip(zero(timer).chars()));
    }
    let masked = |(place, c): (usize, char)| match in_timers.get(&place) {
        _ if kept[place] => c,
        Some(&zeroed) => zeroed,
        None if c.is_alphanumeric() => letter(place),
        None => MASKED_SYMBOL,
    };
    let mut masked = Vec::from_iter(text.char_indices().map(masked));
    pictures::fill(&Vec::from_iter(text.chars()), &mut masked);
    masked.into_iter().collect()
}

/// The watchdog must still take it for a timer, and see that its seconds tick.
fn zero(timer: &str) -> String {
    match timer.strip_suffix('s').map(str::parse::<u8>) {
        Some(Ok(seconds @ ..60)) => format!("{:01$}s", seconds % 2, timer.len() - 1),
        _ => timer.replace(|c: char| c.is_ascii_digit(), "0"),
    }
}
