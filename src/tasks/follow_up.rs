//! What a follow-up goes on from, and when there can be none.

use std::path::Path;

use machine::task::{FollowUp, TaskId};
use machine::{ChatId, Code, Outcome, Refusal};
use store::TaskView;

/// A follow-up to a Task that has not ended gets its chat later. It was written before that Task's
/// question or check, so it is sent with neither.
pub(super) fn follow(earlier: &TaskView, target: &Path) -> Result<FollowUp, Refusal> {
    if earlier.target != target {
        let elsewhere = earlier.target.display();
        let why = format!("ran in {elsewhere}, which is not this project");
        return Err(cannot_follow(&earlier.id, &why));
    }
    let ending = earlier.ending.as_ref().map(|ending| &ending.value);
    Ok(FollowUp {
        task: earlier.id.clone(),
        chat: ending.map(|_| chat_of(earlier)).transpose()?,
        question: ending.and_then(|ending| ending.question.clone()),
        failed_check: earlier
            .checked()
            .filter(|check| check.has_failed_by_itself())
            .cloned(),
    })
}

/// The chat that `earlier` has left for a follow-up.
pub(super) fn chat_of(earlier: &TaskView) -> Result<ChatId, Refusal> {
    let why = match earlier.ending.as_ref().map(|ending| &ending.value) {
        None => "has not ended yet",
        Some(ending) if ending.outcome == Outcome::Abandoned => "was abandoned",
        Some(ending) => match &ending.chat {
            Some(chat) => return Ok(chat.clone()),
            None => "never reached a chat",
        },
    };
    Err(cannot_follow(&earlier.id, why))
}

pub(super) fn cannot_follow(earlier: &TaskId, why: &str) -> Refusal {
    Code::BadFollowUp.because(format!(
        "Task {earlier} {why}, so it can't be followed up. Nothing was sent. A new Task needs all \
         the context in its prompt."
    ))
}
