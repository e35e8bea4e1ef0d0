//! How a Task stands, in a few words.

use std::fmt;

use machine::queue::Place;
use machine::task::TaskId;
use machine::text::one_line;
use machine::{Phase, Verdict};
use serde::Serialize;

use super::TaskResult;
use crate::text::count;

/// What a caller is told of a Task that it does not wait for.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Started {
    pub(crate) task_id: TaskId,
    pub(crate) phase: Phase,
    #[serde(flatten)]
    place: Option<Place>,
}

impl Started {
    /// Such as `working`, or `queued, at position 2 …`.
    pub(crate) fn state(&self) -> String {
        match &self.place {
            Some(place) => format!("{}, {place}", self.phase),
            None => self.phase.to_string(),
        }
    }
}

impl fmt::Display for Started {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task {} is {}.", self.task_id, self.state())
    }
}

impl TaskResult {
    /// How the Task stands, such as `working` or `no_answer (empty)`.
    pub fn state(&self) -> String {
        match (self.verdict, self.code) {
            _ if self.has_asked() => "asked a question".to_owned(),
            (Some(verdict), _) => verdict.to_string(),
            (_, Some(code)) => format!("dropped ({code})"),
            _ if self.abandoned => "abandoned".to_owned(),
            _ => match self.doubt() {
                Some(failed) => format!("{failed} failed"),
                None => in_plain_words(self.phase),
            },
        }
    }

    /// One sentence with the Task's id and state.
    pub fn headline(&self) -> String {
        let task = self.job_id();
        let task = task.map_or("The Task".to_owned(), |id| id.with_noun());
        let time = self.working_time();
        let steps = count(self.steps, "step");
        let state = self.state();
        match (self.phase, self.doubt()) {
            _ if self.has_asked() => format!("{task} has a question ({time}, {steps})."),
            (Phase::Failed, _) if self.verdict == Some(Verdict::Cancelled) => {
                format!("{task} is cancelled, after {time}.")
            }
            (Phase::Failed, _) => format!("{task} failed after {time}: {state}."),
            (Phase::Queued, _) => format!("{task} is {state}."),
            (_, Some(failed)) => {
                format!("{task} is done ({time}, {steps}), but a {failed} failed.")
            }
            _ => format!("{task} is {state} ({time}, {steps})."),
        }
    }

    /// What a Task that has not ended is doing, from the whole down to the detail.
    pub(crate) fn doing(&self) -> Vec<String> {
        let mut parts = vec![in_plain_words(self.phase)];
        parts.extend(self.place.as_ref().map(Place::to_string));
        parts.extend(self.preparing.clone());
        if self.phase == Phase::Working {
            parts.push(format!("step {}", self.steps + 1));
        }
        parts.extend(
            self.running
                .iter()
                .map(|running| format!("running {running}")),
        );
        parts.extend(self.last_tools().map(|tools| one_line(tools, 60)));
        parts
    }

    /// There is nothing to say but its result if it ended before freebuff had the prompt.
    pub(crate) fn started(&self) -> Option<Started> {
        if self.is_over() && !self.acked {
            return None;
        }
        Some(Started {
            task_id: self.task_id.clone()?,
            phase: self.phase,
            place: self.place.clone(),
        })
    }

    /// What has failed in a Task that has an answer.
    fn doubt(&self) -> Option<&'static str> {
        match self.phase {
            Phase::Done if !self.has_succeeded() => Some("check"),
            Phase::Done if !self.failing.is_empty() => Some("command"),
            _ => None,
        }
    }
}

fn in_plain_words(phase: Phase) -> String {
    match phase {
        Phase::Submitting => "starting".to_owned(),
        Phase::Settling => "finishing".to_owned(),
        _ => phase.to_string(),
    }
}
