//! The calls that a result recommends, in the form in which its reader can make them.

use machine::JobId;
use serde_json::json;

use crate::text::shell_word;

/// A command with more paths than this is hard to check by eye, so it names none.
const MOST_PATHS_TYPED: usize = 10;
const MOST_PATHS_CALLED: usize = 20;

/// Who reads a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// A person, who has commands.
    Person,
    /// A model, which has tools and little room.
    Model,
}

/// The call that undoes a job in these files.
pub(super) fn undo(job: &JobId, paths: &[String], reader: Reader) -> String {
    match (reader, job) {
        (Reader::Model, JobId::Task(_)) => undo_tool(job, paths),
        // No tool undoes a Worker.
        (Reader::Person, _) | (_, JobId::Worker(_)) => undo_command(job, paths),
    }
}

fn undo_tool(job: &JobId, paths: &[String]) -> String {
    let mut arguments = json!({"taskId": job});
    if paths.len() <= MOST_PATHS_CALLED {
        arguments["paths"] = json!(paths);
    }
    format!("call freebuff_undo with {arguments}. Tell the user, unless they asked for this.")
}

/// If a shell could misread one of the names, the command names none.
fn undo_command(job: &JobId, paths: &[String]) -> String {
    let words: Option<Vec<_>> = paths.iter().map(|path| shell_word(path)).collect();
    match words {
        Some(words) if words.len() <= MOST_PATHS_TYPED => {
            format!("pi-freebuff undo {job} -- {}", words.join(" "))
        }
        _ => format!("pi-freebuff undo {job}"),
    }
}

/// How to read a Task's changes, and then keep them or not.
pub(super) fn review(task: &JobId, is_isolated: bool, reader: Reader) -> String {
    match (reader, is_isolated) {
        (Reader::Person, false) => {
            format!("Review it: pi-freebuff diff {task}\nTake it back: pi-freebuff undo {task}")
        }
        (Reader::Person, true) => format!(
            "Review it: pi-freebuff diff {task}\n\
             Nothing is applied until: pi-freebuff apply {task}\n\
             Give it up: pi-freebuff discard {task}"
        ),
        (Reader::Model, false) => {
            "Review the changes with freebuff_diff. freebuff_undo takes them back.".to_owned()
        }
        (Reader::Model, true) => "Nothing is applied yet. Review the changes with freebuff_diff. \
                                  freebuff_apply puts them into the user's files."
            .to_owned(),
    }
}

pub(super) fn show(task: &JobId) -> String {
    format!("See what happened: pi-freebuff show {task}")
}

pub(super) fn report_bug(task: &JobId) -> String {
    format!(
        "If that looks wrong, `pi-freebuff export --redact {task}` gives a record that can be \
         posted in a bug report."
    )
}
