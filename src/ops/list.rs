//! `tasks`: the newest Tasks, or those that match a query.

use std::path::PathBuf;

use jiff::Timestamp;
use machine::task::{Task, TaskId};
use serde::Serialize;
use store::{Query, TaskView};

use super::Ops;
use crate::Error;
use crate::tasks::Queue;
use crate::view::{OldResult, TaskResult};

/// One row of the list.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Listed {
    Task(Box<ListedTask>),
    Old(Box<OldResult>),
}

/// A Task's result without its long texts, and with what tells it from the others.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListedTask {
    #[serde(skip)]
    id: TaskId,
    #[serde(flatten)]
    pub(crate) result: TaskResult,
    pub(crate) title: String,
    pub(crate) target: PathBuf,
    pub(crate) started_at: Timestamp,
    replayable: bool,
}

impl Listed {
    pub(crate) fn id(&self) -> &TaskId {
        match self {
            Self::Task(task) => &task.id,
            Self::Old(archive) => &archive.task_id,
        }
    }
}

impl Ops {
    /// The newest Tasks that match, newest first. No query finds the TypeScript extension's.
    pub(crate) fn tasks(&self, query: Option<&Query>, limit: usize) -> Result<Vec<Listed>, Error> {
        let log = &self.log;
        let mut rows = Vec::new();
        let ids = match query {
            Some(query) => self.search(query, limit)?,
            None => {
                let archives = log.old_archives()?;
                let archives = archives.iter().take(limit);
                rows.extend(
                    archives.map(|archive| Listed::Old(Box::new(OldResult::listed(log, archive)))),
                );
                log.ids::<Task>("", limit)?
            }
        };
        let orphans = Queue::read(log)?.orphans;
        for id in ids {
            let job = log.job(&id.clone().into())?;
            if let Some(task) = job.as_ref().and_then(store::Job::task) {
                rows.push(self.listed(task, orphans.contains(&id)));
            }
        }
        // An id starts with its date.
        rows.sort_by(|a, b| b.id().as_str().cmp(a.id().as_str()));
        rows.dedup_by(|a, b| a.id() == b.id());
        rows.truncate(limit);
        Ok(rows)
    }

    fn search(&self, query: &Query, limit: usize) -> store::Result<Vec<TaskId>> {
        // The index has only the Tasks that have ended. In this order, one that ends in between is
        // found in one or the other.
        let mut open = self.log.open_streams::<Task>()?;
        open.retain(|task| self.log.is_wanted(query, &task.view));
        let ended = self.log.search(query, limit)?;
        let open = open.into_iter().map(|task| task.id);
        Ok(open.chain(ended.into_iter().map(|task| task.id)).collect())
    }

    fn listed(&self, task: &TaskView, is_orphan: bool) -> Listed {
        let mut result = TaskResult {
            answer: None,
            partial_answer: None,
            screen_excerpt: None,
            commands: None,
            runs: None,
            ..TaskResult::new(task, Some(self.log.dir()))
        };
        if is_orphan {
            result.abandon();
        }
        Listed::Task(Box::new(ListedTask {
            id: task.id.clone(),
            result,
            title: task.title.clone(),
            target: task.target.clone(),
            started_at: store::timestamp(task.started_at),
            replayable: true,
        }))
    }
}
