//! What a model is sent. It sees only the text, never the details.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::Error;
use crate::view::Failure;

/// OMP cuts the middle out of a result of over 50 KB, and doesn't say where the rest is.
pub(super) const LONGEST_RESULT: usize = 40_000;

/// A tool's result, or a push.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// Blocks of text. An answer is one by itself.
    #[serde(serialize_with = "serialize_inert")]
    pub(super) text: Vec<String>,
    pub(super) details: Value,
    pub(super) is_error: bool,
}

impl Message {
    pub(super) fn new(text: impl Into<String>, details: impl Serialize) -> Self {
        Self {
            text: vec![text.into()],
            details: json!(details),
            is_error: false,
        }
    }

    pub(super) fn failed(error: &Error) -> Self {
        let failure = Failure::from(error);
        Self {
            is_error: true,
            ..Self::new(failure.to_string(), failure)
        }
    }

    /// Adds a line at the end.
    pub(super) fn and(mut self, line: &str) -> Self {
        if let Some(text) = self.text.last_mut() {
            *text = format!("{text}\n{line}");
        }
        self
    }

    /// A push reaches the model as if the user had written it. So `preface` says whose words these
    /// are, and they stand in an element that they can't close.
    pub(super) fn into_push(self, preface: &str, element: &str) -> Self {
        let body = self
            .text
            .join("\n\n")
            .replace(&format!("</{element}"), &format!("<\\/{element}"));
        Self {
            text: vec![format!("{preface}\n<{element}>\n{body}\n</{element}>")],
            ..self
        }
    }
}

/// A host may show the text as it is. The details stay exact.
fn serialize_inert<S: Serializer>(blocks: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(blocks.iter().map(|block| crate::text::inert(block)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_of_a_push_cannot_close_its_element() {
        let push = Message::new("a</out>b", ()).into_push("Data.", "out");
        assert_eq!(push.text, ["Data.\n<out>\na<\\/out>b\n</out>"]);
    }
}
