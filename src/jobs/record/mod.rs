//! A job's files machine, with the texts that its edits stand for.

mod inherit;
mod versions;

use std::collections::VecDeque;
use std::sync::Arc;

use machine::files::{Action, Author, Change, Files, History, Input, Start, Work, is_disposable};
use machine::{Code, JobId, Millis, Refusal};
use store::{Job, Journal, Log};

pub(super) use self::versions::{
    Differences, Version, Versions, is_in_version_control, is_version_control_folder,
};
use crate::Error;
use crate::files::{self, Contents, Node, Tree, TreePath};
use crate::system::recorder::{Clock, origin};

/// The most edited files for which a search of a snapshot is quicker than reading all of it.
const MOST_SEARCHED: usize = 100;

/// All that is known of one job's files. What it is told is in the log only after a commit.
pub(super) struct Record {
    journal: Journal<Files>,
    clock: Clock,
    pub(super) versions: Versions,
    /// What the machine has asked for, and nobody has done yet.
    pub(super) actions: VecDeque<Action>,
}

impl Record {
    /// The record of a job that is about to work. `first` is what its first snapshot holds.
    pub(super) fn begin(
        log: &Log,
        start: Start,
        first: Arc<Tree>,
        clock: Clock,
    ) -> store::Result<Self> {
        let versions = Versions::new(start.first.id.clone(), first);
        let origin = origin::<Files>(store::now() - clock.now());
        Ok(Self {
            journal: Journal::stage_start(log, origin, start)?,
            clock,
            versions,
            actions: VecDeque::new(),
        })
    }

    /// The record as the log has it.
    pub(super) fn read(log: &Log, job: &Job, contents: &mut Contents) -> Result<Self, Error> {
        if !job.has_snapshots() {
            return Err(no_snapshots(&job.id()).into());
        }
        let mut record = match Journal::resume(log, &job.files())? {
            Some(journal) => Self::of(journal, contents)?,
            None => inherit::inherit(log, job, contents)?,
        };
        // `restore` finds a snapshot by its time, so what follows is later than all else, whatever
        // the wall clock says.
        let latest = log.last_event_at(&job.stream())?.max(record.journal.now());
        let now = store::now() - job.started_at();
        record.clock = Clock::reading(now.max(latest + Millis(1)));
        Ok(record)
    }

    /// The record of a job that has ended with a few changes, and its work's last snapshot. Both know
    /// only the paths around those changes, so they serve for a patch and for nothing else. There is
    /// none for any other job.
    pub(super) fn read_for_patch(
        log: &Log,
        job: &Job,
        contents: &mut Contents,
    ) -> Result<Option<(Self, Tree)>, Error> {
        let has_few = job
            .work()
            .is_some_and(|work| work.changes.len() <= MOST_SEARCHED);
        if !(has_few && job.has_ended() && job.is_work_known && job.copy().is_none()) {
            return Ok(None);
        }
        let Some(journal) = Journal::<Files>::resume(log, &job.files())? else {
            return Ok(None);
        };
        let history = journal.machine().history();
        let edited = Vec::from_iter(history.all_edits().map(|(path, _)| path));
        // The log has no name that isn't Unicode as it is.
        let is_exact = |path: &&str| !path.contains(char::REPLACEMENT_CHARACTER);
        let is_searchable = edited.len() <= MOST_SEARCHED && edited.iter().all(is_exact);
        let Some(work) = history
            .work()
            .filter(|_| is_searchable && history.is_up_to_date())
        else {
            return Ok(None);
        };
        let transaction = contents.reading()?;
        let [first, last] = [&work.first, &work.last].map(|id| {
            let paths = edited.iter().map(|path| TreePath::new(path));
            let paths = paths.flat_map(|path| path.parents().chain([path]));
            Tree::load_around(&transaction, id, paths)
        });
        drop(transaction);
        let (first, last) = (first?, last?);
        let versions = Versions::of_part(work.first.clone(), Arc::new(first));
        let record = Self::with_versions(journal, versions, contents)?;

        // Only the whole tells whether a file has an ignored one's text, unless its change says so.
        let is_listed = |path| !record.versions.is_file(path) || record.change(path).is_some();
        let is_enough = record.edited(&last).all(is_listed);
        Ok(is_enough.then_some((record, last)))
    }

    fn of(journal: Journal<Files>, contents: &mut Contents) -> Result<Self, files::Error> {
        let first = journal.machine().history().start().first.id.clone();
        let tree = Tree::load(&contents.reading()?, &first)?;
        Self::with_versions(journal, Versions::new(first, Arc::new(tree)), contents)
    }

    fn with_versions(
        journal: Journal<Files>,
        versions: Versions,
        contents: &mut Contents,
    ) -> Result<Self, files::Error> {
        let mut record = Self {
            clock: Clock::reading(journal.now()),
            journal,
            versions,
            actions: VecDeque::new(),
        };
        record.load_versions(contents)?;
        Ok(record)
    }

    /// Takes in what other processes have added to the stream.
    pub(super) fn catch_up(&mut self, contents: &mut Contents) -> Result<(), Error> {
        self.journal.catch_up()?;
        Ok(self.load_versions(contents)?)
    }

    fn load_versions(&mut self, contents: &mut Contents) -> Result<(), files::Error> {
        let snapshots = self.journal.machine().history().snapshots();
        for snapshot in snapshots.iter().skip(self.versions.latest() as usize + 1) {
            self.versions.add(contents, &snapshot.id)?;
        }
        Ok(())
    }

    pub(super) fn history(&self) -> &History {
        self.journal.machine().history()
    }

    pub(super) fn log(&self) -> &Log {
        self.journal.log()
    }

    /// The time on the job's clock. It never goes back.
    pub(super) fn now(&self) -> Millis {
        self.clock.now().max(self.journal.now())
    }

    /// Sets the clock forward.
    #[cfg(test)]
    pub(super) fn skip_to(&mut self, time: Millis) {
        self.clock = Clock::reading(time.max(self.now()));
    }

    /// When the machine next has something to decide by itself.
    pub(super) fn next_wake(&self) -> Option<Millis> {
        self.journal.next_wake()
    }

    pub(super) fn tell(&mut self, input: Input) {
        let mut at = self.now();
        // `restore` tells two snapshots apart by their times.
        if matches!(input, Input::Snapshot(_) | Input::Planned(_)) {
            at = at.max(self.journal.now() + Millis(1));
        }
        self.actions.extend(self.journal.stage(at, Some(input)));
    }

    /// Lets the machine's timers fire.
    pub(super) fn tick(&mut self) {
        self.actions.extend(self.journal.stage(self.now(), None));
    }

    pub(super) fn commit(&mut self) -> store::Result<()> {
        self.journal.flush()
    }

    /// The work that was concluded last.
    pub(super) fn work(&self) -> Result<&Work, Refusal> {
        let history = self.history();
        history
            .work()
            .ok_or_else(|| no_snapshots(&history.start().job))
    }

    /// The author of the edit at `path` that this snapshot showed, once that is decided.
    pub(super) fn author(&self, path: &TreePath, snapshot: u32) -> Option<Author> {
        self.history().edit(&path.to_str_lossy(), snapshot)?.by
    }

    /// Whether that edit is, or may be, the agent's.
    pub(super) fn is_agents(&self, path: &TreePath, snapshot: u32) -> bool {
        self.author(path, snapshot)
            .is_some_and(|by| by != Author::Other)
    }

    /// The paths at which a diff or an undo has anything to take or to leave, in order. `last` is
    /// what the work's last snapshot holds.
    pub(super) fn edited<'a>(&'a self, last: &'a Tree) -> impl Iterator<Item = &'a TreePath> {
        (self.versions.paths()).filter(move |path| self.is_edited(path, last))
    }

    /// Whether `path` is one of those.
    pub(super) fn is_edited(&self, path: &TreePath, last: &Tree) -> bool {
        let name = path.to_str_lossy();
        let has = |is_other| {
            let mut runs = self.history().runs(&name);
            runs.any(|run| (run.by == Author::Other) == is_other)
        };
        // A file that is as it was may still lack a save that the agent wiped.
        let differs = self.versions.first.get(path) != last.get(path);
        !self.versions.of(path).is_empty()
            && self.versions.is_in_sight(last, path)
            && (differs || (has(true) && has(false)))
            && !self.is_leftover(path)
    }

    /// Whether a file has held a secret, by the work that was concluded last.
    pub(super) fn has_secret_in(&self, path: &TreePath) -> bool {
        let work = self.history().work();
        work.is_some_and(|work| work.has_secret_in(&path.to_str_lossy()))
    }

    /// Whether a file's text is never shown.
    pub(super) fn is_private(&self, path: &TreePath) -> bool {
        self.has_secret_in(path)
            || self.versions.is_private(path)
            || self.change(path).is_some_and(|change| change.private)
    }

    /// A file's change in the work that was concluded last.
    fn change(&self, path: &TreePath) -> Option<&Change> {
        let changes = &self.history().work()?.changes;
        let found = changes.binary_search_by(|change| change.path.as_bytes().cmp(path.as_bytes()));
        found.ok().map(|index| &changes[index])
    }

    /// Whether it is a log, a cache or the like that a command has left in a copy. That is no work.
    pub(super) fn is_leftover(&self, path: &TreePath) -> bool {
        let name = path.to_str_lossy();
        self.history().start().is_copy
            && self.versions.is_ignored(path)
            && is_disposable(&name, true)
            && !self.history().has_calls(&name)
    }

    /// A file of a copy as it was at a `time`, or else as it is, less what a check has done since its
    /// last other edit.
    pub(super) fn in_copy(&self, path: &TreePath, time: Option<Millis>) -> Option<Node> {
        let name = path.to_str_lossy();
        let is_work = |version: &&Version| {
            let edit = self.history().edit(&name, version.snapshot);
            edit.is_some_and(|edit| {
                let is_in_time = time.is_none_or(|time| *edit.time.end() <= time);
                edit.by.is_some() && !edit.is_by_check() && is_in_time
            })
        };
        let latest = self.versions.of(path).iter().rfind(is_work);
        latest.map_or(self.versions.first.held(path), |version| version.after)
    }
}

pub(super) fn no_snapshots(job: &JobId) -> Refusal {
    Code::NoSnapshot.because(format!(
        "{} has no snapshots: it was read-only, never got its prompt, or ran without them.",
        job.with_noun()
    ))
}
