//! Wording to look for.

use serde::{Deserialize, Serialize};

/// Alternatives, each of which must match a whole text. `*` stands for any characters, or none.
/// A `?` at the start stands for one symbol, such as a cursor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Patterns(Vec<String>);

impl Patterns {
    pub(crate) fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, text))
    }

    /// The text that the earliest alternative matches.
    pub(crate) fn best<'a>(&self, texts: &[&'a str]) -> Option<&'a str> {
        self.0
            .iter()
            .find_map(|pattern| texts.iter().copied().find(|text| matches(pattern, text)))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    if let Some(pattern) = pattern.strip_prefix('?') {
        return text
            .strip_prefix(|c: char| !c.is_alphanumeric())
            .is_some_and(|text| matches(pattern, text));
    }
    let Some((head, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text
        .strip_prefix(head)
        .and_then(|text| text.strip_suffix(tail))
    else {
        return false;
    };
    middle
        .split('*')
        .try_fold(between, |text, part| Some(text.split_once(part)?.1))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_spans_the_whole_text() {
        for (pattern, text) in [
            ("a", "a"),
            ("a*", "a"),
            ("*b", "ab"),
            ("a*b*c*d", "a.b.c.d"),
            ("*", ""),
            ("?a", "▌a"),
        ] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [
            ("a", "ab"),
            ("b*", "ab"),
            ("a*a", "a"),
            ("a*c*b*d", "a.b.c.d"),
            ("?a", "a"),
            ("?a", "ba"),
        ] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
