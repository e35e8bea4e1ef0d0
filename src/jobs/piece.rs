//! The edits of one job or of a chain, less those of others, for whoever only reads them.

use std::collections::BTreeSet;

use machine::files::Author;
use store::{Job, Log};

use super::record::{Record, Version};
use super::sides::Sides;
use super::work;
use crate::Error;
use crate::files::{self, Contents, Transaction, Tree, TreePath};
use crate::system::Environment;

/// One piece of work.
pub(super) struct Piece {
    /// Oldest first. There is at least one.
    pub(super) members: Vec<Member>,
}

/// One job in it.
pub(super) struct Member {
    pub(super) job: Job,
    pub(super) record: Record,
    /// What its work's last snapshot holds.
    pub(super) last: Tree,
}

impl Piece {
    /// For a job that is still running, it has the edits so far.
    pub(super) fn read(
        log: &Log,
        jobs: &[Job],
        environment: &Environment,
        contents: &mut Contents,
    ) -> Result<Self, Error> {
        let mut members = Vec::new();
        for job in jobs {
            let record = work::read(log, job, environment, contents)?;
            members.push(Member {
                last: Tree::load(&contents.reading()?, &record.work()?.last)?,
                job: job.clone(),
                record,
            });
        }
        Ok(Self { members })
    }

    /// The same for one job, where that is quicker. See [`Record::read_for_patch`].
    pub(super) fn read_for_patch(
        log: &Log,
        jobs: &[Job],
        contents: &mut Contents,
    ) -> Result<Option<Self>, Error> {
        let [job] = jobs else {
            return Ok(None);
        };
        Ok(
            Record::read_for_patch(log, job, contents)?.map(|(record, last)| {
                let job = job.clone();
                let members = vec![Member { job, record, last }];
                Self { members }
            }),
        )
    }

    pub(super) fn newest(&self) -> &Member {
        &self.members[self.members.len() - 1]
    }

    /// The files that anybody has edited, in order.
    pub(super) fn edited(&self) -> BTreeSet<&TreePath> {
        self.members.iter().flat_map(Member::edited).collect()
    }

    /// The members in whose time a file was edited, newest first.
    pub(super) fn with_edits<'a>(&'a self, path: &'a TreePath) -> impl Iterator<Item = &'a Member> {
        let members = self.members.iter().rev();
        members.filter(|member| member.record.is_edited(path, &member.last))
    }

    /// The surest of the agent's authors that a file has.
    pub(super) fn author(&self, path: &TreePath) -> Author {
        let author = |member: &Member| member.record.history().author(&path.to_str_lossy());
        let authors = self.with_edits(path).map(author);
        authors.min().unwrap_or(Author::Other)
    }

    /// Whether a file has edits from commands' time that may be the user's.
    pub(super) fn is_doubtful(&self, path: &TreePath) -> bool {
        self.with_edits(path).any(|Member { job, record, .. }| {
            let mut runs = record.history().runs(&path.to_str_lossy());
            job.copy().is_none() && runs.any(|run| run.by == Author::Command)
        })
    }

    /// The agent's edits to a file as one, or else run by run, if another's edit has the same lines.
    /// A file that only others have edited has their edits.
    pub(super) fn edits(
        &self,
        transaction: &Transaction<'_>,
        path: &TreePath,
    ) -> Result<Vec<Sides>, files::Error> {
        let is_others = self.author(path) == Author::Other;
        let mut newest_first = Vec::<Sides>::new();
        let mut later: Option<&Job> = None;
        for member in self.with_edits(path) {
            let mut own = member.edits(transaction, path, is_others)?;
            if let (Some(later), Some(next), Some(&last)) =
                (later, newest_first.last_mut(), own.last())
                && let Some(joined) =
                    next.after(transaction, last, later.shares_copy_with(&member.job))?
            {
                *next = joined;
                own.pop();
            }
            newest_first.extend(own.into_iter().rev());
            later = Some(&member.job);
        }
        newest_first.retain(|edit| edit.without != edit.with);
        newest_first.reverse();
        Ok(newest_first)
    }
}

impl Member {
    fn edited(&self) -> impl Iterator<Item = &TreePath> {
        let edited = self.record.edited(&self.last);
        edited.filter(|path| self.record.versions.is_file(path))
    }

    fn edits(
        &self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        is_others: bool,
    ) -> Result<Vec<Sides>, files::Error> {
        let Self { job, record, last } = self;
        if job.copy().is_some() && !is_others {
            let sides = Sides {
                without: record.versions.first.held(path),
                with: record.in_copy(path, None),
            };
            return Ok(vec![sides.for_target(transaction, job)?]);
        }
        let is_shown = |snapshot| match record.author(path, snapshot) {
            Some(Author::Other) => is_others,
            author => author.is_some(),
        };
        let with = last.held(path);
        if let Some(without) = record.versions.without(transaction, path, last, is_shown)? {
            return Ok(vec![Sides { without, with }]);
        }
        let runs = record.versions.runs(path, is_shown).into_iter();
        let sides = |run: Version| Sides {
            without: run.before,
            with: run.after,
        };
        Ok(runs.filter_map(Version::joined).map(sides).collect())
    }
}
