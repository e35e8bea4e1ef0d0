//! `reply`: from the question that a Task has ended on to the follow-up that answers it.

use machine::Code;
use machine::chat::Question;
use machine::task::TaskId;

use super::Ops;
use crate::Error;
use crate::tasks::RunOptions;
use crate::view::advice;

impl Ops {
    /// Offers the person the options of a Task's question, and returns the follow-up for their reply.
    pub(crate) fn ask_for_reply(&self, id: &TaskId) -> Result<RunOptions, Error> {
        let questions = self.open_questions(id)?;
        let person = &self.context.person;
        let Some(replies) = person.choose(&questions) else {
            let (code, why) = match person.is_present() {
                true => (Code::Declined, "No reply was sent."),
                false => (Code::Unconfirmed, "There is no person here to choose."),
            };
            let advice = advice::write_reply(&id.clone().into(), self.context.reader());
            return Err(code.because(format!("{why} {advice}")).into());
        };
        // The agent may have replied while the person was choosing.
        self.open_questions(id)?;
        Ok(RunOptions {
            prompt: prompt(&replies),
            follow_up: Some(id.to_string()),
            ..RunOptions::default()
        })
    }

    fn open_questions(&self, id: &TaskId) -> Result<Vec<Question>, Error> {
        let refuse = |why: String| Code::BadFollowUp.because(format!("Task {id} {why}."));
        let task = self.log.view(id)?.ok_or_else(|| refuse("is gone".into()))?;
        let shown = task.ending.and_then(|ending| ending.value.question);
        let shown = shown.ok_or_else(|| refuse("has asked no question".into()))?;
        // A follow-up that never reached freebuff has told it nothing.
        let replied = self.newest_task(|later| {
            later.follows.as_ref() == Some(id) && (later.was_acked() || later.ending.is_none())
        })?;
        if let Some(later) = replied {
            return Err(refuse(format!("has had its reply, in Task {later}")).into());
        }
        if !task.questions.is_empty() {
            return Ok(task.questions);
        }
        // Without freebuff's save of the chat, there is only what its screen showed.
        Ok(vec![Question {
            question: shown,
            options: Vec::new(),
            multi_select: false,
        }])
    }
}

/// freebuff is reminded of its questions, with these same numbers.
fn prompt(replies: &[String]) -> String {
    let numbered = |(reply, number)| format!("{number}. {reply}");
    match replies {
        [only] => only.clone(),
        _ => Vec::from_iter(replies.iter().zip(1..).map(numbered)).join("\n"),
    }
}
