//! `diff`, `undo`, `apply`, `discard` and `restore`, for Tasks and Workers alike.

use std::path::{Path, PathBuf};

use machine::{JobId, Millis};
use store::Direction;

use super::Ops;
use crate::jobs::{self, Applied, ApplyOptions, Diff, Paths, copies};
use crate::system::processes;
use crate::{Error, tasks};

impl Ops {
    /// A job's changes so far, in all files or only in `paths`.
    pub(crate) fn diff(&self, id: &JobId, paths: &[PathBuf]) -> Result<Diff, Error> {
        let environment = &self.context.environment;
        jobs::diff(&self.log, &self.job(id)?, &self.paths(paths), environment)
    }

    /// Takes a job's changes out of its Target, or puts them in.
    pub(crate) fn apply(
        &self,
        id: &JobId,
        direction: Direction,
        paths: &[PathBuf],
        is_dry_run: bool,
    ) -> Result<Applied, Error> {
        let job = self.job(id)?;
        if job.has_ended() && !is_dry_run {
            // The freebuff of an Abandoned Task may still be changing files.
            tasks::end_orphans_in(&self.log, job.root())?;
        }
        let options = ApplyOptions {
            direction,
            paths: self.paths(paths),
            is_dry_run,
            asker: processes::this(),
            marks_conflicts: false,
        };
        jobs::apply(&self.log, &job, &options, &self.context.environment)
    }

    /// Gives up a job's work, with that of the other jobs in its copy, and returns their ids.
    pub(crate) fn discard(&self, id: &JobId) -> Result<Vec<JobId>, Error> {
        jobs::discard(&self.log, &self.job(id)?, &self.context.environment)
    }

    /// Deletes the copy of a Worker whose host never came, and so left no stream to find it by.
    pub(crate) fn discard_unused(&self, id: &JobId) -> Result<bool, Error> {
        Ok(self.log.job(id)?.is_none() && copies::close(&self.log, id)?)
    }

    /// Writes the files as they were before a job, or `at` a time in it, and returns how many there
    /// are.
    pub(crate) fn restore(
        &self,
        id: &JobId,
        at: Option<Millis>,
        paths: &[PathBuf],
        to: &Path,
    ) -> Result<usize, Error> {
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
