//! Which work `diff`, `undo`, `apply` and `restore` are about.

use std::path::{Path, PathBuf};

use machine::text::label;
use machine::{Code, JobId};
use store::Job;

use super::{Ops, Purpose};
use crate::Error;
use crate::jobs::Paths;

/// Which work a call is about, as a front has read it.
pub(crate) struct Selection {
    pub(crate) job: JobId,
    /// Whether the caller has named that job.
    pub(crate) is_named: bool,
    /// With none, it is about all files.
    pub(crate) paths: Vec<PathBuf>,
    /// Whether it is about all of the job's chain of follow-ups.
    pub(crate) is_chain: bool,
    /// Whether it is about what an isolated job did outside its copy.
    pub(crate) is_original: bool,
}

/// Which of the jobs in the caller's folder a command takes, if none is named.
#[derive(Clone, Copy)]
pub(crate) enum Usual {
    Newest,
    NewestWithChanges,
    Fit(Purpose),
}

impl Selection {
    pub(crate) fn new(job: JobId, paths: Vec<PathBuf>) -> Self {
        Self {
            job,
            is_named: true,
            paths,
            is_chain: false,
            is_original: false,
        }
    }
}

impl Ops {
    /// The `words` are paths, unless the first names a job. Where `after_dashes` has paths too, it must.
    pub(crate) fn select(
        &self,
        words: &[PathBuf],
        after_dashes: &[PathBuf],
        usual: Usual,
    ) -> Result<Selection, Error> {
        let in_usual_job = || {
            Ok(Selection {
                is_named: false,
                ..Selection::new(self.usual_job(usual)?, [words, after_dashes].concat())
            })
        };
        let Some((first, rest)) = words.split_first() else {
            return in_usual_job();
        };
        let name = first.to_string_lossy();
        let is_path = || after_dashes.is_empty() && self.is_path(first, usual);
        match self.lookup().job(&name) {
            // The end of an id is hexadecimal, as the folder `db` is.
            Ok(job) if job.as_str() != name && is_path() => Err(Code::BadPath
                .because(format!(
                    "{0} is a path, and also a part of the id {job}. Give that id, or `-- {0}`.",
                    label(&name)
                ))
                .into()),
            Ok(job) => Ok(Selection::new(job, [rest, after_dashes].concat())),
            Err(Error::Refused(_)) if is_path() => in_usual_job(),
            Err(error) => Err(error),
        }
    }

    fn usual_job(&self, usual: Usual) -> Result<JobId, Error> {
        match usual {
            Usual::Newest => self.newest_here(),
            Usual::NewestWithChanges => match self.newest_with_changes()? {
                Some(job) => Ok(job.id()),
                None => self.newest_here(),
            },
            Usual::Fit(purpose) => self.find_work(None, purpose),
        }
    }

    /// Whether `word` can only be a path, is there, or was there before the usual job.
    fn is_path(&self, word: &Path, usual: Usual) -> bool {
        let paths = Paths {
            given: vec![word.to_owned()],
            directory: self.context.directory.clone(),
        };
        let usual_job = || self.job(&self.usual_job(usual).ok()?).ok();
        word.to_string_lossy().contains(['.', '/', '\\'])
            || paths.directory.join(word).symlink_metadata().is_ok()
            || usual_job().is_some_and(|job| paths.are_changed_by(&job))
    }

    /// The newest Task in the caller's folder, if a selection has passed over that.
    pub(crate) fn passed_over(&self, selection: &Selection) -> Result<Option<JobId>, Error> {
        if selection.is_named {
            return Ok(None);
        }
        Ok(Some(self.newest_here()?).filter(|newest| *newest != selection.job))
    }

    /// The Task that the caller may have had in mind for an undo, and has not named: an earlier one, if
    /// the newest has changed nothing, or one whose work was applied since the newest was last written.
    pub(crate) fn rival(&self, selection: &Selection) -> Result<Option<Rival>, Error> {
        if selection.is_named || selection.is_original {
            return Ok(None);
        }
        let newest = self.job(&selection.job)?;
        let applied = self.applied_since(&newest)?;
        if newest.has_changed_anything() {
            return Ok(applied.map(Rival::AppliedSince));
        }
        let earlier = match applied {
            Some(applied) => Some(applied),
            None => self.newest_with_changes()?,
        };
        Ok(earlier.map(Rival::Earlier))
    }
}

/// See [`Ops::rival`].
pub(crate) enum Rival {
    Earlier(Job),
    AppliedSince(Job),
}
