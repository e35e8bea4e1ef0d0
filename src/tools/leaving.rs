//! OMP's exit ends the Tasks that run in its process. The person is told so, before and after.

use std::sync::PoisonError;

use machine::files::list;

use super::Extension;
use crate::tasks::Handle;
use crate::view::TaskResult;

impl Extension {
    /// What a person should know before they leave, if anything.
    pub fn before_leaving(&self) -> Option<String> {
        let tasks = Vec::from_iter(self.runner.in_flight().iter().map(Handle::result));
        listed("Leaving cancels what freebuff has not finished", &tasks)
    }

    /// Ends this process's Tasks and its Instance, and returns in time for OMP's exit.
    pub fn shutdown(&self) {
        let in_flight = self.runner.in_flight();
        self.runner.shutdown();
        let mut cut_short = self
            .cut_short
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let results = in_flight.iter().map(Handle::result);
        cut_short.extend(results.filter(|result| result.answer.is_none()));
    }

    /// What the shutdowns so far have ended, once.
    pub fn farewell(&self) -> Option<String> {
        let mut cut_short = self
            .cut_short
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let tasks = std::mem::take(&mut *cut_short);
        let mut text = listed(
            "Leaving has cancelled what freebuff had not finished",
            &tasks,
        )?;
        let begun = tasks.iter().find(|task| task.acked);
        if let Some(id) = begun.and_then(|task| task.task_id.as_ref()) {
            text += &format!(
                "\nIts edits so far stay. To see them: /freebuff diff {id}\n\
                 To go on: /freebuff run --follow-up {id} Continue."
            );
        }
        Some(text)
    }
}

fn listed(heading: &str, tasks: &[TaskResult]) -> Option<String> {
    let line = |task: &TaskResult| Some(format!("Task {}  {}", task.task_id.as_ref()?, task.title));
    let lines = Vec::from_iter(tasks.iter().filter_map(line));
    (!lines.is_empty()).then(|| list(heading, &lines))
}
