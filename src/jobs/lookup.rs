//! The one way from a name that a caller gave to a job. A name is an id, or a unique start or end
//! of one.

use std::path::Path;

use machine::task::{Task, TaskId};
use machine::text::one_line;
use machine::worker::{Worker, WorkerId};
use machine::{Code, Id, JobId, Machine, Refusal};
use store::{Log, OldArchive, TaskView};

use crate::Error;
use crate::files::{canonical, git_root};

/// How many of the jobs that an ambiguous name fits are listed.
const MOST_LISTED: usize = 10;

/// The jobs that one caller can name.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub(crate) log: &'a Log,
    /// A session can name its own jobs, and its project's Tasks that have ended. A person has none,
    /// and can name any.
    pub(crate) session: Option<&'a str>,
    /// The folder that the caller is in.
    pub(crate) directory: &'a Path,
}

/// What a name is meant to be.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Task,
    Worker,
    Either,
}

impl Lookup<'_> {
    pub(crate) fn job(&self, name: &str) -> Result<JobId, Error> {
        let mut candidates: Vec<JobId> = Vec::new();
        candidates.extend(self.candidates::<Task>(name)?.into_iter().map(JobId::Task));
        candidates.extend(self.workers(name)?.into_iter().map(JobId::Worker));
        let id = self.only(name, candidates, Wanted::Either)?;
        if let JobId::Task(task) = &id {
            self.check_access(task)?;
        }
        Ok(id)
    }

    pub(crate) fn task(&self, name: &str) -> Result<TaskId, Error> {
        let id = self.only(name, self.candidates::<Task>(name)?, Wanted::Task)?;
        self.check_access(&id)?;
        Ok(id)
    }

    pub(crate) fn worker(&self, name: &str) -> Result<WorkerId, Error> {
        self.only(name, self.workers(name)?, Wanted::Worker)
    }

    /// The archive of the TypeScript extension that `name` stands for, unless it fits a Task too.
    pub(crate) fn old_archive(&self, name: &str) -> store::Result<Option<OldArchive>> {
        if !self.candidates::<Task>(name)?.is_empty() {
            return Ok(None);
        }
        let mut archives = meant(name, self.log.old_archives()?, |archive| {
            archive.id.to_string()
        });
        Ok(archives.pop().take_if(|_| archives.is_empty()))
    }

    fn check_access(&self, id: &TaskId) -> Result<(), Error> {
        let is_open_to_all = |task: TaskView| {
            task.ending.is_some() && task.target == git_root(&canonical(self.directory))
        };
        if self.session.is_none() || self.log.view(id)?.is_some_and(is_open_to_all) {
            return Ok(());
        }
        self.check_owner(id)
    }

    /// Refuses a session that did not submit the Task.
    pub(crate) fn check_owner(&self, id: &TaskId) -> Result<(), Error> {
        let Some(session) = self.session else {
            return Ok(());
        };
        let owner = self.log.view(id)?.and_then(|task| task.session);
        if owner.as_deref() == Some(session) {
            return Ok(());
        }
        let why = format!(
            "Task {id} belongs to another session. Once it has ended, any session in its project can \
             review it. freebuff_status is open to all."
        );
        Err(Code::NotOwner.because(why).into())
    }

    /// Enough of the ids that `name` fits to tell whether it is unique, newest first.
    fn candidates<M: Machine>(&self, name: &str) -> store::Result<Vec<Id<M>>> {
        let name = name.trim();
        let mut ids = self.log.ids(name, MOST_LISTED + 1)?;
        // A whole id is the usual name, and its end takes a search through all of them.
        if !ids.iter().any(|id: &Id<M>| id.as_str() == name) {
            ids.extend(self.log.ids_ending_in(name, MOST_LISTED + 1)?);
            ids.sort_by(|a, b| b.as_str().cmp(a.as_str()));
            ids.dedup();
        }
        Ok(ids)
    }

    fn workers(&self, name: &str) -> store::Result<Vec<WorkerId>> {
        let Some(session) = self.session else {
            return self.candidates::<Worker>(name);
        };
        let supervised = self.log.supervised(session)?.into_iter();
        Ok(supervised.map(|supervision| supervision.worker).collect())
    }

    fn only<T>(&self, name: &str, candidates: Vec<T>, wanted: Wanted) -> Result<T, Error>
    where
        T: Into<JobId> + ToString,
    {
        let mut ids = meant(name, candidates, T::to_string);
        if ids.len() > 1 {
            let ids: Vec<JobId> = ids.into_iter().map(T::into).collect();
            return Err(self.ambiguous(name, &ids, wanted)?.into());
        }
        Ok(ids.pop().ok_or_else(|| self.unknown(name, wanted))?)
    }

    fn unknown(&self, name: &str, wanted: Wanted) -> Refusal {
        let code = wanted.code(name);
        let name = one_line(name, 60);
        code.because(match (code, self.session) {
            (Code::UnknownTask, _) => {
                format!("No Task has the id {name:?}. `pi-freebuff tasks` lists them.")
            }
            (_, None) => {
                format!("No Worker has the id {name:?}. `pi-freebuff workers` lists them.")
            }
            (_, Some(_)) => {
                format!("This session has no Worker {name:?}. worker_list gives their ids.")
            }
        })
    }

    fn ambiguous(&self, name: &str, ids: &[JobId], wanted: Wanted) -> store::Result<Refusal> {
        let mut why = format!("More than one id starts or ends with {name:?}. Give more of it");
        if self.session.is_some() {
            // The candidates' prompts may be other sessions'.
            return Ok(wanted.code(name).because(why + "."));
        }
        why += ":";
        for id in ids.iter().take(MOST_LISTED) {
            let job = self.log.job(id)?;
            why += &format!("\n  {id}  {}", job.as_ref().map_or("", |job| job.title()));
        }
        if ids.len() > MOST_LISTED {
            why += "\n  and older ones";
        }
        Ok(wanted.code(name).because(why))
    }
}

impl Wanted {
    /// Tasks and Workers each keep the code of the extension that their users came from.
    fn code(self, name: &str) -> Code {
        match self {
            Self::Worker => Code::NotFound,
            Self::Either if name.starts_with(JobId::WORKER_PREFIX) => Code::NotFound,
            Self::Task | Self::Either => Code::UnknownTask,
        }
    }
}

/// The one candidate whose id `name` starts, or else all whose ids it starts or ends.
fn meant<T>(name: &str, mut candidates: Vec<T>, id: impl Fn(&T) -> String) -> Vec<T> {
    let name = name.trim();
    let is_started = |candidate: &T| id(candidate).starts_with(name);
    if name.is_empty() {
        candidates.clear();
    } else if candidates
        .iter()
        .filter(|candidate| is_started(candidate))
        .count()
        == 1
    {
        candidates.retain(is_started);
    } else {
        candidates.retain(|candidate| is_started(candidate) || id(candidate).ends_with(name));
    }
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unique_start_wins_and_a_blank_name_fits_nothing() {
        let ids = ["2026-ab12", "2027-2026", "w2027-cd12"];
        let found = |name| meant(name, ids.to_vec(), ToString::to_string);
        assert_eq!(found("2026"), ["2026-ab12"]);
        assert_eq!(found(" cd12 "), ["w2027-cd12"]);
        assert_eq!(found("12"), ["2026-ab12", "w2027-cd12"]);
        assert_eq!(found("202"), ["2026-ab12", "2027-2026"]);
        assert!(found(" ").is_empty() && found("ab").is_empty());
    }
}
