//! `tasks`: the newest Tasks, or those that match a query.

use machine::JobId;
use machine::task::{Task, TaskId};
use store::{Query, WorkState};

use super::Ops;
use crate::Error;
use crate::tasks::Queue;
use crate::view::{Listed, OldResult};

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
        rows.extend(self.listed(ids)?);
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

    /// The newest Tasks that match and whose work waits, newest first.
    pub(crate) fn pending_tasks(&self, query: &Query, limit: usize) -> Result<Vec<Listed>, Error> {
        let mut ids = Vec::new();
        for copy in self.log.facts()?.copies.into_iter().rev() {
            if let JobId::Task(id) = &copy.task_id
                && let Some(job) = self.log.job(&copy.task_id)?
                && job.work_state() == Some(WorkState::Waiting)
                && job
                    .task()
                    .is_some_and(|task| self.log.is_wanted(query, task))
            {
                ids.push(id.clone());
            }
        }
        ids.truncate(limit);
        self.listed(ids)
    }

    /// These Tasks, in the same order.
    pub(crate) fn listed(&self, ids: Vec<TaskId>) -> Result<Vec<Listed>, Error> {
        let orphans = Queue::read(&self.log)?.orphans;
        let mut rows = Vec::new();
        for id in ids {
            let job = self.log.job(&id.clone().into())?;
            rows.extend(
                job.and_then(|job| Listed::of(&job, self.log.dir(), orphans.contains(&id))),
            );
        }
        Ok(rows)
    }
}
