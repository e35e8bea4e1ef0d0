//! What a Worker's agent reads. Each text starts with a plain word, so none is taken for a command.

use super::events::{Role, Start};
use super::letter::Sending;
use crate::text;

const REPORT: &str = "End your turn by calling worker_report: `completed` with the tests that you \
    ran and any open problems, or else `question`, `blocked` or `failed`. Your controller sees \
    only that report.";
const LEAD: &str = "You are a lead. You may hand parts of the task to Workers with worker_start, \
    on paths that don't overlap. While they work, end your turn with no report: their reports wake \
    you. Check each one's work and close it with worker_close before you report.";

const ISOLATED: &str = "You work in a private copy of the repository. If your work is accepted, \
    its files are taken over as they are, and not its commits.";

pub(super) fn task(start: &Start) -> String {
    let mut parts = vec![format!(
        "Task from your controller, another agent:\n\n{}",
        start.task
    )];
    if !start.allowed_paths.is_empty() {
        parts.push(format!(
            "Change only these paths:\n- {}",
            start.allowed_paths.join("\n- ")
        ));
    }
    parts.extend((start.role == Role::Lead).then(|| LEAD.to_owned()));
    parts.extend(start.isolation().map(|_| ISOLATED.to_owned()));
    parts.push(REPORT.to_owned());
    in_its_terms(start, parts.join("\n\n"))
}

/// `crossed` says that the messages voided a report.
pub(super) fn messages(start: &Start, messages: &[(Sending, String)], crossed: bool) -> String {
    let headed = messages.iter().map(|(kind, text)| match kind {
        Sending::Note => format!("Note from your controller:\n\n{text}"),
        Sending::Answer => format!("Answer from your controller:\n\n{text}"),
        Sending::Revision => format!("Revision asked for by your controller:\n\n{text}"),
    });
    let crossed =
        crossed.then_some("This crossed your last report, which your controller has not seen.");
    let parts: Vec<_> = headed
        .chain(crossed.into_iter().chain([REPORT]).map(str::to_owned))
        .collect();
    in_its_terms(start, parts.join("\n\n"))
}

/// A path into the Target would lead an isolated agent out of its copy.
fn in_its_terms(start: &Start, words: String) -> String {
    match start.isolation() {
        Some((copy, target)) => text::relocate(&words, target, copy),
        None => words,
    }
}
