//! `diff`, `undo`, `apply`, `discard` and `restore`, for Tasks and Workers alike.

use std::path::Path;

use machine::files::Direction;
use machine::{Code, JobId, Millis};
use store::Job;

use super::{Ops, Selection};
use crate::jobs::{
    self, Applied, ApplyOptions, BranchOptions, Branched, Diff, OnConflict, Paths, Restored, copies,
};
use crate::system::person::Question;
use crate::system::processes;
use crate::view::{self};
use crate::{Error, tasks};

/// An undo or an apply of a [`Selection`].
pub(crate) struct Wanted {
    pub(crate) direction: Direction,
    /// Whether an undo takes the edits too that may be the user's.
    pub(crate) takes_all: bool,
    /// Whether an apply writes its conflicts with markers.
    pub(crate) marks_conflicts: bool,
    pub(crate) is_dry_run: bool,
}

impl Ops {
    /// The changes so far.
    pub(crate) fn diff(&self, selection: &Selection) -> Result<Diff, Error> {
        let job = self.selected(selection)?;
        let paths = self.paths(selection);
        jobs::diff(
            &self.log,
            &job,
            selection.is_chain,
            &paths,
            &self.context.environment,
        )
    }

    /// Takes a job's edits out of its Target, or puts them in. If an undo is unsure of some, the
    /// person is asked about those, unless `takes_all`.
    pub(crate) fn apply(&self, selection: &Selection, wanted: &Wanted) -> Result<Applied, Error> {
        let job = self.at_rest(selection, wanted.is_dry_run)?;
        let apply = |options: &ApplyOptions| {
            let advice = || view::after_conflict(&job, wanted.direction, self.context.reader());
            let applied = jobs::apply(&self.log, &job, options, &self.context.environment);
            applied.map_err(|error| with_advice(error, &advice()))
        };
        let mut options = ApplyOptions {
            paths: self.paths(selection),
            is_chain: selection.is_chain,
            takes_all: wanted.takes_all,
            is_dry_run: true,
            ..ApplyOptions::new(wanted.direction, processes::this())
        };
        if wanted.marks_conflicts {
            options.on_conflict = OnConflict::MarkInTarget;
        }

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

    /// Commits a job's work on a new branch.
    pub(crate) fn apply_to_branch(
        &self,
        selection: &Selection,
        name: &str,
        is_dry_run: bool,
    ) -> Result<Branched, Error> {
        let job = self.at_rest(selection, is_dry_run)?;
        let options = BranchOptions {
            name: name.trim().to_owned(),
            paths: self.paths(selection),
            is_chain: selection.is_chain,
            is_dry_run,
            asker: processes::this(),
        };
        let branched = jobs::apply_to_branch(&self.log, &job, &options, &self.context.environment);
        branched.map_err(|error| with_advice(error, view::after_branch_conflict()))
    }

    /// The selected job. The freebuff of an Abandoned Task may still be changing files, and is ended.
    fn at_rest(&self, selection: &Selection, is_dry_run: bool) -> Result<Job, Error> {
        if let job = self.job(&selection.job)?
            && job.has_ended()
            && !is_dry_run
        {
            tasks::end_orphans_in(&self.log, job.root())?;
        }
        self.selected(selection)
    }

    fn selected(&self, selection: &Selection) -> Result<Job, Error> {
        let job = self.job(&selection.job)?;
        if !selection.is_original {
            return Ok(job);
        }
        let unrecorded = || {
            Code::NoSnapshot.because(format!(
                "{job} has no snapshots of an original: it had no copy, or could not write outside that."
            ))
        };
        Ok(self.log.in_original(&job)?.ok_or_else(unrecorded)?)
    }

    fn confirm_unsure(&self, planned: &Applied) -> bool {
        let question = Question {
            facts: &planned.question_facts(),
            question: "Undo these too? The rest is undone either way.",
            if_unanswered: Some("these stay"),
        };
        self.context.person.ask(&question) == Some(true)
    }

    /// Gives up the copies of these jobs, or none if one has none. Returns the ids of all jobs in them.
    pub(crate) fn discard(&self, ids: &[JobId]) -> Result<Vec<JobId>, Error> {
        let jobs = ids
            .iter()
            .map(|id| self.job(id))
            .collect::<Result<Vec<_>, _>>()?;
        for job in &jobs {
            copies::check_discardable(&self.log, job)?;
        }
        let mut discarded = Vec::new();
        for job in &jobs {
            if !discarded.contains(&job.id()) {
                tasks::end_orphans_in(&self.log, job.root())?;
                let asker = processes::this();
                discarded.extend(jobs::discard(
                    &self.log,
                    job,
                    &asker,
                    &self.context.environment,
                )?);
            }
        }
        Ok(discarded)
    }

    /// Deletes the copy of a Worker whose host never came, and so left no stream to find it by.
    pub(crate) fn discard_unused(&self, id: &JobId) -> Result<bool, Error> {
        Ok(self.log.job(id)?.is_none() && copies::close(&self.log, id)?)
    }

    /// Writes the files as they were before a job, or `at` a time in it.
    pub(crate) fn restore(
        &self,
        selection: &Selection,
        at: Option<Millis>,
        to: &Path,
    ) -> Result<Restored, Error> {
        let to = self.context.directory.join(to);
        jobs::restore(
            &self.log,
            &self.selected(selection)?,
            at,
            &self.paths(selection),
            &to,
        )
    }

    fn paths(&self, selection: &Selection) -> Paths {
        Paths {
            given: selection.paths.clone(),
            directory: self.context.directory.clone(),
        }
    }
}

/// A conflict with what to do about it. Any other error stays as it is.
fn with_advice(error: Error, advice: &str) -> Error {
    match error {
        Error::Refused(refusal) if refusal.code == Code::Conflict => Code::Conflict
            .because(format!("{refusal}\n{advice}"))
            .into(),
        error => error,
    }
}
