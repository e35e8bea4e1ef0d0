//! A Task and its follow-ups. Those that have worked in one copy are one piece of work.

use std::collections::BTreeSet;

use machine::JobId;
use machine::task::TaskId;
use store::{Job, Log, TaskView};

/// The jobs of a chain that have snapshots, split by what a call is about. Each list has the oldest
/// first.
pub(crate) struct Chain {
    /// It always has the job that was named.
    pub(crate) meant: Vec<Job>,
    pub(crate) earlier: Vec<Job>,
    pub(crate) later: Vec<Job>,
}

impl Chain {
    /// With `is_whole`, all of the chain is meant. Otherwise only the jobs in `job`'s copy are.
    pub(crate) fn around(log: &Log, job: &Job, is_whole: bool) -> store::Result<Self> {
        let mut chain = Self {
            meant: vec![job.clone()],
            earlier: Vec::new(),
            later: Vec::new(),
        };
        let Some(task) = job.task().filter(|_| !job.is_original) else {
            return Ok(chain);
        };
        for relative in relatives(log, task)? {
            let relative = log.job_of(relative)?;
            if (is_whole && relative.copy() == job.copy()) || relative.shares_copy_with(job) {
                chain.meant.push(relative);
            } else if relative.id() < job.id() {
                chain.earlier.push(relative);
            } else {
                chain.later.push(relative);
            }
        }
        chain.meant.sort_by_key(Job::id);
        // One that never got its prompt only stands for the others.
        if chain.meant.len() > 1 {
            chain.meant.retain(Job::has_snapshots);
        }
        Ok(chain)
    }

    /// The newest of the jobs that are meant.
    pub(crate) fn newest(&self) -> &Job {
        &self.meant[self.meant.len() - 1]
    }

    /// What a path is not among, if it is refused. It may well be one of an earlier Task's.
    pub(super) fn changed_files(&self) -> String {
        let files = format!("the files that {} changed", self.newest());
        match self.earlier.last() {
            Some(earlier) => format!("{files}. That is a follow-up, and {earlier} has its own"),
            None => files,
        }
    }

    /// The ids of those jobs, if there are several.
    pub(crate) fn several(&self) -> Vec<JobId> {
        let ids = Vec::from_iter(self.meant.iter().map(Job::id));
        if ids.len() > 1 { ids } else { Vec::new() }
    }
}

/// The other Tasks with snapshots that go back to the same first Task, oldest first.
fn relatives(log: &Log, task: &TaskView) -> store::Result<Vec<TaskView>> {
    let first = ancestors(log, task)?
        .pop()
        .map_or(task.id.clone(), |first| first.id);
    let mut members = BTreeSet::from([first.to_string()]);
    let mut relatives = Vec::new();
    for id in log.ids_since(&first)?.into_iter().rev() {
        // A Task that can't be read is no reason to refuse another's diff.
        let Ok(Some(other)) = log.view(&id) else {
            continue;
        };
        let follows_member = |earlier: &TaskId| members.contains(earlier.as_str());
        if id == first || other.follows.as_ref().is_some_and(follows_member) {
            members.insert(id.to_string());
            if id != task.id && other.first_snapshot.is_some() {
                relatives.push(other);
            }
        }
    }
    Ok(relatives)
}

/// The Task that this one follows up, the one that that follows up, and so on.
pub(super) fn ancestors(log: &Log, task: &TaskView) -> store::Result<Vec<TaskView>> {
    let mut ancestors = Vec::new();
    let mut next = task.follows.clone();
    while let Some(earlier) = next.map(|id| log.view(&id)).transpose()?.flatten() {
        next = earlier.follows.clone();
        ancestors.push(earlier);
    }
    Ok(ancestors)
}

/// The latest Task that was not read-only, among `task` and those that it follows up.
pub(crate) fn last_writer(log: &Log, task: &TaskId) -> store::Result<Option<TaskView>> {
    let Some(task) = log.view(task)? else {
        return Ok(None);
    };
    let earlier = ancestors(log, &task)?;
    Ok([task]
        .into_iter()
        .chain(earlier)
        .find(|task| !task.read_only))
}
