//! A Task's or a Worker's patch, a page at a time.

use std::ops::Range;
use std::path::PathBuf;

use machine::files::MOST_KEPT;
use machine::{Code, JobId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Message;
use super::message::LONGEST_RESULT;
use crate::ops::{Ops, Selection};
use crate::view::{Card, Form};
use crate::{Error, view};

/// Which part of a patch is wanted.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Page {
    /// Only these files and folders.
    paths: Option<Vec<String>>,
    /// Where to go on in a long patch.
    offset: Option<usize>,
}

impl Page {
    pub(super) fn read(self, ops: &Ops, job: &JobId) -> Result<Message, Error> {
        let offset = self.offset.unwrap_or_default();
        let mut diff = ops.diff(&Selection::new(job.clone(), paths(self.paths)))?;
        let patch = diff.start_of_patch(offset.saturating_add(LONGEST_RESULT))?;
        if offset > patch.len() {
            let why = format!("offset is past the patch's end, {}.", patch.len());
            return Err(Code::BadPath.because(why).into());
        }

        let page = page_from(&patch, offset);
        let next = (page.end < patch.len()).then_some(page.end);
        let mut notes = view::omissions(&diff);
        notes.push(match next {
            Some(next) => format!(
                "The patch is cut here. For the rest, call again with offset {next}, or name fewer \
                 paths."
            ),
            None if patch.is_empty() => format!("{} has no changes to show.", job.with_noun()),
            None => format!("That is the end of {}'s patch.", job.with_noun()),
        });
        let card = Card::of(Form::Patch, &patch[page.clone()]).and(&notes.join("\n"));
        let mut text = vec![patch[page].to_owned(), notes.join("\n")];
        text.retain(|block| !block.is_empty());
        let mut changes = diff.changes();
        let omitted = changes.drain(MOST_KEPT.min(changes.len())..).len();
        let mut details =
            json!({"taskId": job, "changes": changes, "nextOffset": next, "card": card});
        if omitted > 0 {
            details["omitted"] = json!({"changes": omitted});
        }
        Ok(Message {
            text,
            details,
            is_error: false,
        })
    }
}

/// A page ends with a whole line, unless one line is longer than a page.
fn page_from(patch: &str, offset: usize) -> Range<usize> {
    let start = patch.floor_char_boundary(offset);
    let end = patch.floor_char_boundary(start + LONGEST_RESULT);
    match patch[start..end].rfind('\n') {
        Some(last) if end < patch.len() => start..start + last + 1,
        _ => start..end,
    }
}

/// Models fill an optional argument with an empty string.
pub(super) fn paths(given: Option<Vec<String>>) -> Vec<PathBuf> {
    let named = given.into_iter().flatten().filter(|path| !path.is_empty());
    named.map(PathBuf::from).collect()
}
