//! Sentences that more than one machine says.

use crate::text;

/// Why the product is halted, given the words of the service's refusal.
pub(crate) fn halt_message(refusal: &str) -> String {
    format!(
        "freebuff's service refused a request under its usage policy, which counts against the \
         account.{} Don't retry. No Task will run until a person has read freebuff's terms and run \
         `pi-freebuff resume`.",
        says(refusal)
    )
}

/// A sentence that quotes freebuff, with a space in front. With no words it is empty.
pub(crate) fn says(words: &str) -> String {
    match text::one_line(words, 1000) {
        words if words.is_empty() => words,
        words => format!(" It says: \"{words}\""),
    }
}
