//! What a file tool was asked to do, and the text that this calls for.
//!
//! These hold whole files, so no machine is given one and none is logged. A host works out a digest
//! from them.
//!
//! Tools differ in how they treat line endings and indentation, and change that between versions.
//! So texts are compared [without their white space](squeeze).

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// One call of a file tool that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileCall {
    /// As the tool was given it.
    pub path: String,
    /// What it did there.
    pub effect: Effect,
}

/// What a tool does to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// The file gets this text.
    Write(String),
    /// These are made one after another.
    Replace(Vec<Replacement>),
    /// The file is removed.
    Delete,
    /// The tool's arguments don't say.
    Unknown,
}

/// One text for another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    /// What is looked for.
    pub old: String,
    /// What takes its place.
    pub new: String,
    /// Whether it is replaced everywhere. Otherwise it is only replaced if it occurs once.
    #[serde(default)]
    pub is_everywhere: bool,
}

/// There is no telling what a tool made of a file.
#[derive(Debug, PartialEq)]
pub struct Unpredictable;

impl Effect {
    /// The file's text afterwards. No text means no file.
    pub fn apply(&self, before: Option<String>) -> Result<Option<String>, Unpredictable> {
        match self {
            Self::Write(text) => Ok(Some(text.clone())),
            Self::Replace(replacements) => {
                let text = with_lf(&before.ok_or(Unpredictable)?);
                let replaced = replacements.iter().fold(text, |text, one| one.apply(text));
                Ok(Some(replaced))
            }
            Self::Delete => Ok(None),
            Self::Unknown => Err(Unpredictable),
        }
    }
}

impl Replacement {
    /// One that doesn't fit is skipped, as the tools skip it.
    fn apply(&self, mut text: String) -> String {
        let old = with_lf(&self.old);
        match text.matches(&old).count() {
            0 => {
                if let Some(place) = find_loosely(&text, &old) {
                    text.replace_range(place, &self.new);
                }
                text
            }
            count if !old.is_empty() && (count == 1 || self.is_everywhere) => {
                text.replace(&old, &with_lf(&self.new))
            }
            _ => text,
        }
    }
}

/// The first place where `wanted` stands in `text`, whatever white space is in either.
fn find_loosely(text: &str, wanted: &str) -> Option<Range<usize>> {
    let wanted = squeeze(wanted);
    let squeezed = squeeze(text);
    let skipped = squeezed[..squeezed.find(&wanted)?].chars().count();
    let marks = text.char_indices().filter(|&(_, c)| !is_blank(c));
    let mut marks = marks.skip(skipped).take(wanted.chars().count());
    let first = marks.next()?;
    let (last_at, last) = marks.last().unwrap_or(first);
    Some(first.0..last_at + last.len_utf8())
}

/// A text without its white space, and without a byte order mark.
pub fn squeeze(text: &str) -> String {
    text.chars().filter(|&c| !is_blank(c)).collect()
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(text: &str, old: &str, new: &str, is_everywhere: bool) -> String {
        let effect = Effect::Replace(vec![Replacement {
            old: old.to_owned(),
            new: new.to_owned(),
            is_everywhere,
        }]);
        effect.apply(Some(text.to_owned())).unwrap().unwrap()
    }

    #[test]
    fn a_replacement_needs_one_place_unless_it_is_for_all() {
        assert_eq!(replaced("a b a", "b", "c", false), "a c a");
        assert_eq!(replaced("a b a", "a", "c", false), "a b a");
        assert_eq!(replaced("a b a", "a", "c", true), "c b c");
        assert_eq!(replaced("a b a", "", "c", true), "a b a");
        assert_eq!(replaced("a b a", "d", "c", false), "a b a");
    }

    #[test]
    fn line_endings_and_indentation_do_not_keep_a_text_from_being_found() {
        assert_eq!(replaced("1\r\n2\r\n3", "1\n2", "é", false), "é\n3");
        assert_eq!(
            replaced("é {\n\tb(é);\n}", "  b( é )", "c", false),
            "é {\n\tc;\n}"
        );
    }

    #[test]
    fn nothing_can_be_replaced_in_a_file_that_is_not_there() {
        assert_eq!(Effect::Replace(Vec::new()).apply(None), Err(Unpredictable));
    }
}
