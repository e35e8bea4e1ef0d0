//! What a model is sent. It sees only the text, never the details.

use machine::files::MOST_KEPT;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::Error;
use crate::view::{Card, Failure, Form};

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
            details: details_of(details),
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

    /// Adds a line that is of no use to the person.
    pub(super) fn and_for_model(self, line: &str) -> Self {
        let card = Card::of(Form::Text, &self.text.join("\n"));
        self.shown_as(&card).and(line)
    }

    /// Adds what the person sees in its place.
    pub(super) fn shown_as(mut self, card: &Card) -> Self {
        self.details["card"] = json!(card);
        self
    }
}

/// OMP keeps a result's details in memory and in the session's file, so a long list has only its start.
/// Beside it, `omitted` says how many items it lacks.
pub(super) fn details_of(result: impl Serialize) -> Value {
    let mut details = json!(result);
    cut_lists(&mut details);
    details
}

fn cut_lists(value: &mut Value) {
    let mut omitted = Vec::new();
    match value {
        Value::Array(items) => items.iter_mut().for_each(cut_lists),
        Value::Object(fields) => {
            for (name, field) in fields {
                if let Some(items) = field.as_array_mut().filter(|items| items.len() > MOST_KEPT) {
                    omitted.push((name.clone(), items.drain(MOST_KEPT..).len()));
                }
                cut_lists(field);
            }
        }
        _ => {}
    }
    for (name, count) in omitted {
        value["omitted"][name] = json!(count);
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
    fn details_have_the_start_of_each_long_list_and_a_count_of_the_rest() {
        let list = |length| Vec::from_iter(0..length);
        let result = json!({"files": list(1000), "tasks": [{"lostWork": list(1002)}]});
        let cut = json!({"lostWork": list(1000), "omitted": {"lostWork": 2}});
        assert_eq!(
            details_of(result),
            json!({"files": list(1000), "tasks": [cut]})
        );
    }
}
