//! `diff`, `undo`, `apply`, `discard` and `restore`, for Tasks and Workers alike.

use std::path::{Path, PathBuf};

use machine::files::Direction;
use machine::{JobId, Millis};

use super::Ops;
use crate::jobs::{self, Applied, ApplyOptions, Diff, Paths, Restored, copies};
use crate::system::person::Question;
use crate::system::processes;
use crate::{Error, tasks};

/// An undo or an apply, as a front has read it.
pub(crate) struct Wanted {
    pub(crate) direction: Direction,
    /// With none, it is for all files.
    pub(crate) paths: Vec<PathBuf>,
    /// Whether an undo takes the edits too that may be the user's.
    pub(crate) takes_all: bool,
    pub(crate) is_dry_run: bool,
}

impl Ops {
    /// A job's changes so far, in all files or only in `paths`.
    pub(crate) fn diff(&self, id: &JobId, paths: &[PathBuf]) -> Result<Diff, Error> {
        let environment = &self.context.environment;
        jobs::diff(&self.log, &self.job(id)?, &self.paths(paths), environment)
    }

    /// Takes a job's edits out of its Target, or puts them in. If an undo is unsure of some, the
    /// person is asked about those, unless `takes_all`.
    pub(crate) fn apply(&self, id: &JobId, wanted: &Wanted) -> Result<Applied, Error> {
        let job = self.job(id)?;
        if job.has_ended() && !wanted.is_dry_run {
            // The freebuff of an Abandoned Task may still be changing files.
            tasks::end_orphans_in(&self.log, job.root())?;
        }
        let apply = |options: &ApplyOptions| {
            jobs::apply(&self.log, &job, options, &self.context.environment)
        };
        let mut options = ApplyOptions {
            paths: self.paths(&wanted.paths),
            takes_all: wanted.takes_all,
            is_dry_run: true,
            ..ApplyOptions::new(wanted.direction, processes::this())
        };

        // A dry run comes first, so that nothing is held while the person thinks.
        let may_ask =
            wanted.direction == Direction::Undo && !wanted.takes_all && !wanted.is_dry_run;
        if may_ask && self.context.person.is_present() {
            let planned = apply(&options)?;
            if !planned.unsure.is_empty() && self.confirm_unsure(&planned) {
                options.confirmed = planned.unsure.into_iter().collect();
            }
        }
        options.is_dry_run = wanted.is_dry_run;
        apply(&options)
    }

    fn confirm_unsure(&self, planned: &Applied) -> bool {
        let question = Question {
            facts: &planned.question_facts(),
            question: "Undo these too? The rest is undone either way.",
            if_unanswered: Some("these stay"),
        };
        self.context.person.ask(&question) == Some(true)
    }

    /// Gives up a job's work, with that of the other jobs in its copy, and returns their ids.
    pub(crate) fn discard(&self, id: &JobId) -> Result<Vec<JobId>, Error> {
        jobs::discard(&self.log, &self.job(id)?, &self.context.environment)
    }

    /// Deletes the copy of a Worker whose host never came, and so left no stream to find it by.
    pub(crate) fn discard_unused(&self, id: &JobId) -> Result<bool, Error> {
        Ok(self.log.job(id)?.is_none() && copies::close(&self.log, id)?)
    }

    /// Writes the files as they were before a job, or `at` a time in it.
    pub(crate) fn restore(
        &self,
        id: &JobId,
        at: Option<Millis>,
        paths: &[PathBuf],
        to: &Path,
    ) -> Result<Restored, Error> {
        let to = self.context.directory.join(to);
        jobs::restore(&self.log, &self.job(id)?, at, &self.paths(paths), &to)
    }

    fn paths(&self, given: &[PathBuf]) -> Paths {
        Paths {
            given: given.to_vec(),
            directory: self.context.directory.clone(),
        }
    }
}
