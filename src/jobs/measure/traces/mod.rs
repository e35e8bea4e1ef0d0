//! What forgetting some jobs comes to for their files: where their text stays, and what lost work
//! goes for good.
//!
//! Of the other jobs it reads no stream, and only the parts of their snapshots that have the files.

mod repository;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use machine::JobId;
use machine::files::Presence;
use store::{Job, Log};

use super::words::Pieces;
use crate::Error;
use crate::files::{
    self, Content, Contents, GitDirs, Holder, Probe, Transaction, Tree, TreePath, lines,
};
use crate::jobs::record::{Record, Version};
use crate::jobs::work;
use crate::system::Environment;
use crate::trace::OrTrace;

/// What is left of some jobs' files once those jobs are forgotten.
#[derive(Default)]
pub(crate) struct Traces {
    /// The other jobs whose snapshots hold text that these wrote, or work that these lost.
    pub(crate) held_by: BTreeSet<JobId>,
    /// Those of their `lostWork` of which they have the last copy.
    pub(crate) last_copies: BTreeSet<String>,
    /// The rest of their `lostWork` that is not back. Other jobs hold it, until they are thinned.
    pub(crate) held_elsewhere: BTreeSet<String>,
}

impl Traces {
    pub(crate) fn of(log: &Log, jobs: &[Job], environment: &Environment) -> Result<Self, Error> {
        let mut traces = Self::default();
        let Some(mut contents) = Contents::open_if_present(log.dir())? else {
            return Ok(traces);
        };
        let ids = Vec::from_iter(jobs.iter().map(Job::id));
        let holders = contents.holders()?.into_iter();
        let (own, others): (Vec<_>, Vec<_>) = holders.partition(|holder| ids.contains(&holder.job));
        // One that can't be read is not known to hold anything.
        let target_of = |holder: &Holder| {
            let job = log
                .job(&holder.job)
                .or_trace("read a job that has snapshots")??;
            Some(job.target().to_owned())
        };
        let targets = LazyCell::new(|| Vec::from_iter(others.iter().map(target_of)));

        for job in jobs {
            let Some(work) = job.work() else {
                continue;
            };
            let neighbours = others.iter().zip(&*targets);
            let neighbours =
                neighbours.filter(|(_, target)| target.as_deref() == Some(job.target()));
            let neighbours = neighbours.map(|(holder, _)| holder);
            let followed = traces.follow(log, job, &ids, neighbours, environment, &mut contents);
            // A job that was pruned has nothing left to lose. One that is damaged may have.
            let is_pruned = own.iter().all(|holder| holder.job != job.id());
            if followed.or_trace("follow a job's text").is_none() && !is_pruned {
                traces.last_copies.extend(work.lost_work.iter().cloned());
            }
        }
        traces.held_elsewhere = &traces.held_elsewhere - &traces.last_copies;
        Ok(traces)
    }

    fn add_loss(&mut self, name: &str, is_held_elsewhere: bool) {
        if is_held_elsewhere {
            self.held_elsewhere.insert(name.to_owned());
        } else {
            self.last_copies.insert(name.to_owned());
        }
    }

    /// Adds one job, whose `neighbours` have worked on the same Target.
    fn follow<'a>(
        &mut self,
        log: &Log,
        job: &Job,
        forgotten: &[JobId],
        neighbours: impl Iterator<Item = &'a Holder>,
        environment: &Environment,
        contents: &mut Contents,
    ) -> Result<(), Error> {
        let record = work::read(log, job, environment, contents)?;
        let transaction = contents.reading()?;
        let last = Tree::load(&transaction, &record.work()?.last)?;
        let mut text = Text::of(&record, &last, &transaction)?;
        let mut probe = Probe::new(text.paths());
        let mut kept = BTreeSet::new();
        for holder in neighbours {
            let is_later = holder.held_at >= job.started_at();
            let files = files_of(&holder.job, &mut probe, &transaction);
            for file in files.or_trace("read a job's snapshots").unwrap_or_default() {
                let is_lost = text.lost.contains_key(&file);
                if is_lost {
                    kept.insert(file);
                }
                if is_lost || (is_later && text.has_written(file, &transaction)) {
                    self.held_by.insert(holder.job.clone());
                }
            }
        }

        for (file, &name) in &text.lost {
            let (path, content) = *file;
            let is_back = || {
                let bytes = fs::read(path.under(job.target()));
                bytes.is_ok_and(|bytes| Content::of(&bytes) == content)
            };
            if !is_undone(&record, path) && !is_back() {
                self.add_loss(name, kept.contains(file));
            }
        }
        let git_dirs = GitDirs::new(log.dir(), job.target(), &job.id(), environment);
        self.follow_repositories(&record, forgotten, &git_dirs, &transaction)
    }
}

/// One version of a file.
type File<'a> = (&'a TreePath, Content);

/// The text that one job has to answer for.
struct Text<'a> {
    /// What its agent has left in each file, and the new words in that.
    written: BTreeMap<&'a TreePath, (Content, Pieces)>,
    /// The versions that it lost, each with the entry of `lostWork` that stands for it.
    lost: BTreeMap<File<'a>, &'a String>,
    /// Whether each version that was looked at has any of what was written.
    verdicts: BTreeMap<File<'a>, bool>,
}

impl<'a> Text<'a> {
    fn of(record: &'a Record, last: &Tree, transaction: &Transaction<'_>) -> Result<Self, Error> {
        let versions = &record.versions;
        let names = record.work()?.lost_work.iter();
        let names: BTreeMap<_, _> = names.map(|name| (name.as_str(), name)).collect();
        let mut text = Self {
            written: BTreeMap::new(),
            lost: BTreeMap::new(),
            verdicts: BTreeMap::new(),
        };
        for path in versions.paths() {
            let runs = versions.runs(path, |snapshot| record.is_agents(path, snapshot));
            let edits = Vec::from_iter(runs.into_iter().filter_map(Version::joined));

            // A folder among the lost work stands for the files that are gone from it.
            let folders = path.parents().filter(|_| last.get(path).is_none());
            let mut outwards = [path].into_iter().chain(folders);
            if let Some(name) = outwards.find_map(|path| names.get(&*path.to_str_lossy())) {
                let lost = edits.iter().filter_map(|edit| edit.content_before());
                let lost = lost.filter(|content| content.size > 0);
                text.lost
                    .extend(lost.map(|content| ((path, content), *name)));
            }

            let original = versions.first.content(path);
            let written = edits.iter().rev().find_map(|edit| edit.content_after());
            if let Some(written) = written.filter(|&new| new.size > 0 && Some(new) != original) {
                let before = words_of(transaction, original);
                let new = Pieces::of(&words_of(transaction, Some(written))).missing_from(&before);
                text.written.insert(path, (written, new));
            }
        }
        Ok(text)
    }

    fn paths(&self) -> impl Iterator<Item = &'a TreePath> {
        let lost = self.lost.keys().map(|&(path, _)| path);
        self.written.keys().copied().chain(lost)
    }

    /// A later edit gives a file another content, and mostly leaves the words in it.
    fn has_written(&mut self, file: File<'a>, transaction: &Transaction<'_>) -> bool {
        let (path, content) = file;
        let Some((written, words)) = self.written.get(path) else {
            return false;
        };
        let has_some = || {
            let missing = words
                .clone()
                .missing_from(&words_of(transaction, Some(content)));
            missing.len() < words.len()
        };
        content == *written || *self.verdicts.entry(file).or_insert_with(has_some)
    }
}

/// A file that is binary, or can't be read any more, has none.
fn words_of(transaction: &Transaction<'_>, content: Option<Content>) -> Vec<u8> {
    let text = lines::text(transaction, content).or_trace("read a file's version");
    text.flatten().unwrap_or_default()
}

/// The versions of the probe's files that a job still holds.
fn files_of<'a>(
    job: &JobId,
    probe: &mut Probe<'a>,
    transaction: &Transaction<'_>,
) -> Result<BTreeSet<File<'a>>, files::Error> {
    let mut files = BTreeSet::new();
    for snapshot in transaction.snapshots_of(job)? {
        for file in probe.files_in(transaction, &snapshot)? {
            if !files.contains(&file) && transaction.keeps(job, &snapshot, file.1)? {
                files.insert(file);
            }
        }
    }
    Ok(files)
}

/// Whether all of the agent's edits to a file are out of the Target.
fn is_undone(record: &Record, path: &TreePath) -> bool {
    let edits = record.history().edits(&path.to_str_lossy()).iter();
    let mut own = edits.filter(|edit| record.is_agents(path, edit.snapshot));
    own.all(|edit| edit.presence == Presence::Out)
}
