//! The same for what a job has committed, stashed or staged, and for the history that it has lost.

use machine::JobId;
use machine::files::{Author, GitEdit, GitRun, ObjectId, Presence};

use super::Traces;
use crate::Error;
use crate::files::{GitDirs, Transaction};
use crate::jobs::record::Record;

impl Traces {
    /// Adds one job's repositories. It is `forgotten` together with some others.
    pub(super) fn follow_repositories(
        &mut self,
        record: &Record,
        forgotten: &[JobId],
        git_dirs: &GitDirs,
        transaction: &Transaction<'_>,
    ) -> Result<(), Error> {
        let history = record.history();
        let by_repository = history.git_runs_by_repository(|_, run, _| run.by != Author::Other);
        let not_undone = history.git_runs_by_repository(|_, run, _| {
            run.by != Author::Other && run.edits.iter().any(|edit| edit.presence != Presence::Out)
        });

        let losses = &record.work()?.lost_from_git;
        for (index, runs) in &by_repository {
            let edits = || runs.iter().map(|run| &run.edit);
            let new = || edits().flat_map(GitEdit::new_objects);
            let all = new().chain(edits().flat_map(GitEdit::old_objects));
            let found = git_dirs.whereabouts(transaction, runs[0].repository, all)?;
            let others = |id: &ObjectId| {
                let jobs = found.get(id).into_iter().flat_map(|found| &found.jobs);
                Vec::from_iter(jobs.filter(|job| !forgotten.contains(job)).cloned())
            };

            let written = new().filter(|id| found.get(id).is_some_and(|found| !found.is_old));
            self.held_by.extend(written.flat_map(others));
            for (name, _) in losses {
                let holders = Vec::from_iter(lost_objects(runs, name).map(others));
                let mut standing = not_undone.get(index).into_iter().flatten();
                if standing.any(|run| run.name() == *name) {
                    let is_held = !holders.is_empty() && !holders.iter().any(Vec::is_empty);
                    self.add_loss(name, is_held);
                }
                self.held_by.extend(holders.into_iter().flatten());
            }
        }
        Ok(())
    }
}

/// The objects that the loss with this `name` stands for. For a whole repository, that is all.
fn lost_objects<'a>(runs: &'a [GitRun<'_>], name: &'a str) -> impl Iterator<Item = &'a ObjectId> {
    let lost = (runs.iter()).filter(move |run| run.name() == name || run.repository.path() == name);
    lost.flat_map(|run| run.edit.old_objects())
}
