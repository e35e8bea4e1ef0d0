//! Text on its way in from a user's file, and out to a terminal.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::SignedDuration;
use machine::Millis;
pub(crate) use machine::text::{inert, label};
use serde::{Deserialize, Deserializer};

/// Reads UTF-8, or whatever a byte order mark announces.
pub(crate) fn read(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes))
}

/// The same for a file that is only searched. What is not text in that encoding is replaced.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Reads a file that need not exist.
pub(crate) fn read_optional(path: &Path) -> io::Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};

    match File::open(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        file => read(file?).map(Some),
    }
}

/// Such as `1 Task` or `2 Tasks`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// `text` as one word for a command line, if every shell would read that in the same way.
pub(crate) fn shell_word(text: &str) -> Option<String> {
    let is_plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || "._-/ ".contains(c));
    is_plain.then(|| {
        if text.contains(' ') {
            format!("\"{text}\"")
        } else {
            text.to_owned()
        }
    })
}

/// The end of `text`, behind an ellipsis if there is more than `limit` bytes of it.
pub(crate) fn last_part(text: &str, limit: usize) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(limit)) {
        0 => text.to_owned(),
        start => format!("…{}", &text[start..]),
    }
}

/// `text` without the space around it, unless it is blank. Models fill an optional argument with an
/// empty string.
pub(crate) fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Reads an optional argument by [`given`].
pub(crate) fn blank_as_none<'de, D: Deserializer<'de>>(
    argument: D,
) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(argument)?.and_then(|text| given(&text)))
}

/// Seconds, or a duration such as `1m30s` or `250ms`.
pub(crate) fn parse_time(text: &str) -> Result<Millis, &'static str> {
    let parse = |text: &str| Duration::try_from(text.parse::<SignedDuration>()?);
    let duration = parse(text).or_else(|_| parse(&format!("{text}s")));
    let usage = "give seconds or a duration, such as 12.5 or 1m30s";
    duration.map(Millis::from).map_err(|_| usage)
}

/// The same, for a time in which something must be able to happen.
pub(crate) fn parse_limit(text: &str) -> Result<Millis, &'static str> {
    match parse_time(text)? {
        Millis(0) => Err("that leaves no time"),
        limit => Ok(limit),
    }
}

/// The first word of a line that a person typed in OMP, and the rest of it.
pub(crate) fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word, rest.trim_start())
}

/// The same, where quotes keep a word with spaces together. A backslash is text, as in a Windows path.
pub(crate) fn first_argument(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    let between = |quote| line.strip_prefix(quote)?.split_once(quote);
    let quoted = between('"').or_else(|| between('\''));
    quoted.map_or_else(
        || first_word(line),
        |(word, rest)| (word, rest.trim_start()),
    )
}

/// All of a line's arguments.
pub(crate) fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if line.trim().is_empty() {
            return None;
        }
        let (word, rest) = first_argument(line);
        line = rest;
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_hold_a_word_together() {
        let found: Vec<_> = words(r#" replay  "C:\my files\a.jsonl" "" it's "open "#).collect();
        assert_eq!(
            found,
            ["replay", r"C:\my files\a.jsonl", "", "it's", "\"open"]
        );
    }
}
