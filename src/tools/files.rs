//! A Task's or a Worker's patch, a page at a time.

use std::io;
use std::path::PathBuf;

use bstr::ByteSlice;
use machine::Code;
use machine::files::list;
use serde_json::json;
use store::{Job, Log};

use super::message::LONGEST_RESULT;
use super::{Caller, Message};
use crate::Error;
use crate::jobs::{self, PatchStyle, Paths};

pub(super) fn diff(
    log: &Log,
    job: &Job,
    caller: &Caller,
    (named, offset): (Option<Vec<String>>, Option<usize>),
) -> Result<Message, Error> {
    let (given, offset) = (paths(named), offset.unwrap_or_default());
    let paths = Paths {
        given,
        directory: caller.cwd.clone(),
    };
    let mut diff = jobs::diff(log, job, &paths, &caller.environment())?;

    // Only as much of the patch is made as this page needs.
    let mut patch = String::new();
    let _is_whole = diff.write(PatchStyle::Readable, |part| {
        patch += &part.to_str_lossy();
        if patch.len().saturating_sub(offset) > LONGEST_RESULT {
            Err(io::ErrorKind::WriteZero.into())
        } else {
            Ok(())
        }
    })?;
    if offset > patch.len() {
        return Err(Code::BadPath
            .because(format!("offset is past the patch's end, {}.", patch.len()))
            .into());
    }
    let start = patch.floor_char_boundary(offset);
    let mut end = patch.floor_char_boundary(start + LONGEST_RESULT);
    if end < patch.len() {
        end = patch[start..end]
            .rfind('\n')
            .map_or(end, |last| start + last + 1);
    }

    let mut notes = Vec::new();
    if !diff.unshown().is_empty() {
        notes.push(list(
            "Not shown, as git ignores them or no snapshot holds them",
            &diff.unshown(),
        ));
    }
    if !diff.left_alone().is_empty() {
        notes.push(list(
            "Left out, as someone else changed them. Name one to see it",
            diff.left_alone(),
        ));
    }
    let next = (end < patch.len()).then_some(end);
    notes.push(match next {
        Some(next) => format!(
            "The patch is cut here. For the rest, call again with offset {next}, or name fewer paths."
        ),
        None if patch.is_empty() => format!("{job} has no changes to show."),
        None => format!("That is the end of {job}'s patch."),
    });
    let text = [patch[start..end].to_owned(), notes.join("\n")]
        .into_iter()
        .filter(|it| !it.is_empty())
        .collect();
    Ok(Message {
        text,
        details: json!({"taskId": job.id(), "changes": diff.changes(), "nextOffset": next}),
        is_error: false,
    })
}

/// Models fill an optional argument with an empty string.
pub(super) fn paths(given: Option<Vec<String>>) -> Vec<PathBuf> {
    given
        .into_iter()
        .flatten()
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .collect()
}
