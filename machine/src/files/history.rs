//! What a files stream's events add up to. Nothing here decides.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use super::{
    Action, Activity, Attribution, Author, Choice, Digest, Direction, Expectation, GitRun, Input,
    LoggedStep, RepositoryHistory, SnapshotId, Source, Start, Taken, Work, Writing,
};
use crate::{JobId, Millis, Stamped};

/// A job's snapshots, its edits with their authors, and what was done about them.
pub struct History {
    start: Start,
    activity: Activity,
    /// Each one's place here is its number.
    snapshots: Vec<Moment>,
    edits: BTreeMap<String, Vec<Edit>>,
    repositories: RepositoryHistory,
    /// For each file, the calls of file tools that named it.
    calls: BTreeMap<String, Vec<Call>>,
    /// The work that was concluded last, and the number of its last snapshot.
    work: Option<(Box<Work>, u32)>,
    /// The work that was measured, until it is concluded.
    draft: Option<Box<Work>>,
    has_worked_since: bool,
    is_checking: bool,
    is_late: bool,
    choice: Choice,
    undertakings: Vec<Stamped<Undertaking>>,
    applied_at: BTreeMap<String, Millis>,
}

/// One snapshot.
pub struct Moment {
    /// The name under which the contents keep it.
    pub id: SnapshotId,
    /// From when until when it was taken.
    pub time: RangeInclusive<Millis>,
    is_whole: bool,
}

/// One path's change between two snapshots.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The number of the snapshot that first showed it.
    pub snapshot: u32,
    /// It was made at some moment in this.
    pub time: RangeInclusive<Millis>,
    /// Who made it. That is not known until its turn is over.
    pub by: Option<Author>,
    /// The main agent's step in which it was made.
    pub step: u32,
    /// Whether it is in the Target.
    pub presence: Presence,
    /// The tool calls that would have made exactly this edit, and its digest.
    pub explained_by: Option<(Source, Digest)>,
    pub(super) is_after_end: bool,
    /// Whether the caller's check was at work.
    pub(super) is_during_check: bool,
}

/// Where an edit stands. A kill can leave it on its way, and then the file may be either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Presence {
    In,
    OnItsWay,
    Out,
}

/// A file's consecutive edits by one author.
pub struct Run<'a> {
    /// That author.
    pub by: Author,
    /// There is at least one.
    pub edits: &'a [Edit],
}

/// What was done about a job's work once that was known.
pub enum Undertaking {
    /// An undo or an apply was begun.
    Writing(Writing),
    /// Conflicts with the Target's files in this snapshot were marked in these files of the copy.
    Conflicted(SnapshotId, Vec<String>),
}

pub(super) struct Call {
    /// Its place among the steps.
    step: usize,
    pub(super) is_targeted: bool,
}

impl Edit {
    /// Whether the caller's check has made it.
    pub fn is_by_check(&self) -> bool {
        self.is_during_check && self.by == Some(Author::Other)
    }
}

impl Run<'_> {
    /// The numbers of the snapshots that showed its edits.
    pub fn snapshots(&self) -> RangeInclusive<u32> {
        self.edits[0].snapshot..=self.edits[self.edits.len() - 1].snapshot
    }
}

impl History {
    pub(super) fn new(start: &Start) -> Self {
        let first = Moment {
            id: start.first.id.clone(),
            time: Millis(0)..=Millis(0),
            is_whole: true,
        };
        Self {
            start: start.clone(),
            activity: Activity::default(),
            snapshots: vec![first],
            edits: BTreeMap::new(),
            repositories: RepositoryHistory::new(&start.first.repositories),
            calls: BTreeMap::new(),
            work: None,
            draft: None,
            has_worked_since: false,
            is_checking: false,
            is_late: false,
            choice: Choice::default(),
            undertakings: Vec::new(),
            applied_at: BTreeMap::new(),
        }
    }

    /// Whose files these are.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// What its agent did.
    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    /// What became of the repositories that it began with.
    pub fn repositories(&self) -> &RepositoryHistory {
        &self.repositories
    }

    /// By their numbers.
    pub fn snapshots(&self) -> &[Moment] {
        &self.snapshots
    }

    /// The work that was concluded last.
    pub fn work(&self) -> Option<&Work> {
        self.work.as_ref().map(|(work, _)| &**work)
    }

    /// Whether there is such work, and the agent has done nothing since.
    pub fn is_up_to_date(&self) -> bool {
        self.work.is_some() && !self.has_worked_since
    }

    /// Whether the job has ended without its work being known.
    pub fn is_late(&self) -> bool {
        self.is_late
    }

    /// Whether a check has begun, and no snapshot is known to have all that it wrote.
    pub fn is_checking(&self) -> bool {
        self.is_checking
    }

    /// When an apply last finished with `path`, unless an undo has begun on it since.
    pub fn applied_at(&self, path: &str) -> Option<Millis> {
        self.applied_at.get(path).copied()
    }

    /// What the latest request to undo or to apply may take.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// Oldest first.
    pub fn undertakings(&self) -> &[Stamped<Undertaking>] {
        &self.undertakings
    }

    /// Each path that has edits, with those, oldest first.
    pub fn all_edits(&self) -> impl Iterator<Item = (&str, &[Edit])> {
        let edits = self.edits.iter();
        edits.map(|(path, edits)| (path.as_str(), edits.as_slice()))
    }

    /// The edits of one path, oldest first.
    pub fn edits(&self, path: &str) -> &[Edit] {
        self.edits.get(path).map_or(&[], Vec::as_slice)
    }

    /// The edit of a path that this snapshot showed.
    pub fn edit(&self, path: &str, snapshot: u32) -> Option<&Edit> {
        let edits = self.edits(path);
        let found = edits.binary_search_by_key(&snapshot, |edit| edit.snapshot);
        found.ok().map(|index| &edits[index])
    }

    /// Whether the present choice takes no more in a file than a write at `time` may have taken.
    pub fn is_repeat(&self, path: &str, time: Millis) -> bool {
        let Some(taken) = self.choice.taken.get(path) else {
            return true;
        };
        let untouched = goal_of(self.choice.direction.reversed());
        let mut edits = self
            .edits(path)
            .iter()
            .filter(|edit| taken.contains(&edit.snapshot));
        edits.all(|edit| edit.presence != untouched && *edit.time.end() <= time)
    }

    /// A path's edits whose authors are known, as runs.
    pub fn runs(&self, path: &str) -> impl Iterator<Item = Run<'_>> + use<'_> {
        let runs = self.edits(path).chunk_by(|a, b| a.by == b.by);
        runs.filter_map(|edits| {
            Some(Run {
                by: edits[0].by?,
                edits,
            })
        })
    }

    /// The runs of one path of a repository, each with its edits as one.
    pub fn git_runs(&self, path: &str) -> impl Iterator<Item = (Run<'_>, GitRun<'_>)> {
        self.runs(path).filter_map(move |run| {
            let joined = self.repositories.joined(path, run.snapshots())?;
            Some((run, joined))
        })
    }

    /// The runs of all such paths that are `wanted`, by their repository's place among the job's.
    pub fn git_runs_by_repository(
        &self,
        wanted: impl Fn(&str, &Run<'_>, &GitRun<'_>) -> bool,
    ) -> BTreeMap<usize, Vec<GitRun<'_>>> {
        let mut by_repository = BTreeMap::<_, Vec<_>>::new();
        for path in self.repositories.paths() {
            for (run, joined) in self.git_runs(path) {
                if wanted(path, &run, &joined) {
                    by_repository.entry(joined.index).or_default().push(joined);
                }
            }
        }
        by_repository
    }

    /// The author that a file's change is listed with: the surest of the agent's that it has.
    pub fn author(&self, path: &str) -> Author {
        let authors = self.runs(path).map(|run| run.by);
        authors.min().unwrap_or(Author::Other)
    }

    /// The author of an edit that one of the agent's file tools has made.
    pub fn agent(&self) -> Author {
        match self.start.job {
            JobId::Task(_) => Author::Freebuff,
            JobId::Worker(_) => Author::Worker,
        }
    }

    /// The calls for a file whose steps may have written in `time`.
    pub fn calls_in(&self, path: &str, time: &RangeInclusive<Millis>) -> Range<usize> {
        let calls = self.calls(path);
        let is_in_time = |call: &Call| self.step_of(call).may_write_in(time);
        match calls.iter().position(is_in_time) {
            Some(first) => first..calls.iter().rposition(is_in_time).unwrap_or(first) + 1,
            None => 0..0,
        }
    }

    /// Whether a file tool may have made `folder` in `time`, for a file that it wrote.
    pub(super) fn has_call_inside(&self, folder: &str, time: &RangeInclusive<Millis>) -> bool {
        // `0` is the character after `/`.
        let inside = self.calls.range(format!("{folder}/")..format!("{folder}0"));
        let mut calls = inside.flat_map(|(_, calls)| calls);
        calls.any(|call| self.step_of(call).may_write_in(time))
    }

    /// Whether a file tool was ever given `path`.
    pub fn has_calls(&self, path: &str) -> bool {
        !self.calls(path).is_empty()
    }

    /// Whether only tools that name the text which they replace have made this edit.
    pub fn is_targeted(&self, path: &str, edit: &Edit) -> bool {
        let Some((Source::Calls(calls), _)) = &edit.explained_by else {
            return false;
        };
        let calls = self.calls(path).get(calls.clone()).unwrap_or_default();
        !calls.is_empty() && calls.iter().all(|call| call.is_targeted)
    }

    /// The time in which an edit was made that a snapshot shows, if that is taken `now`.
    pub fn time_since_snapshot(&self, now: Millis) -> RangeInclusive<Millis> {
        let latest = self.snapshots.last().map(|latest| *latest.time.start());
        latest.unwrap_or_default()..=now
    }

    pub(super) fn calls(&self, path: &str) -> &[Call] {
        self.calls.get(path).map_or(&[], Vec::as_slice)
    }

    pub(super) fn step_of(&self, call: &Call) -> &LoggedStep {
        &self.activity.steps()[call.step]
    }

    pub(super) fn note(&mut self, now: Millis, input: &Input) {
        match input {
            Input::TurnBegan(_) => self.has_worked_since = true,
            Input::Checking(is_checking) => {
                self.has_worked_since |= is_checking;
                self.is_checking = *is_checking;
            }
            Input::Step(step) => {
                self.has_worked_since = true;
                for write in &step.writes {
                    self.calls
                        .entry(write.path.clone())
                        .or_default()
                        .push(Call {
                            step: self.activity.steps().len(),
                            is_targeted: write.is_targeted,
                        });
                }
            }
            Input::Snapshot(taken) => self.add_snapshot(now, taken),
            Input::Late(_) => self.is_late = true,
            Input::Measured(findings) => self.draft = Some(findings.work.clone()),
            Input::Recorded(work) => self.draft = Some(work.clone()),
            Input::RecordedWriting(writing) => self.add_recorded_writing(now, writing),
            Input::Request(request) => self.choice = Choice::new(request.direction),
            Input::Conflicted { before, paths } => {
                self.undertake(now, Undertaking::Conflicted(before.clone(), paths.clone()));
            }
            _ => {}
        }
        self.activity.note(now, input);
    }

    pub(super) fn apply(&mut self, now: Millis, action: &Action) {
        match action {
            Action::Attribute(attribution) => self.attribute(attribution),
            Action::Lost(_) | Action::Warn(_) => {
                if let Some(draft) = &mut self.draft {
                    draft.add(action);
                }
            }
            Action::Concluded { .. } => self.conclude(),
            Action::Take(_) | Action::Withdraw(_) | Action::Spare(..) => self.choice.apply(action),
            Action::Write(writing) => {
                self.undertake(now, Undertaking::Writing(writing.clone()));
                self.move_chosen(now, false);
            }
            Action::Finished => self.move_chosen(now, true),
            Action::Snapshot(_) | Action::Measure => {}
        }
    }

    fn add_snapshot(&mut self, now: Millis, taken: &Taken) {
        let snapshot = self.snapshots.len() as u32;
        let time = self.time_since_snapshot(now);
        let whole = self.snapshots.iter().rfind(|moment| moment.is_whole);
        let since_whole = whole.map_or(Millis(0), |whole| *whole.time.start())..=now;
        let unreported = BTreeSet::from_iter(&taken.unreported);
        let after_end = BTreeSet::from_iter(&taken.after_end);
        let changes = taken.repositories.iter();
        let in_git = Vec::from_iter(changes.flat_map(|git| self.repositories.add(snapshot, git)));
        for path in taken.changed.iter().chain(&in_git) {
            let is_unreported = unreported.contains(path);
            // Most files have one edit, and a job can change a great many.
            let edits = self.edits.entry(path.clone());
            edits.or_insert_with(|| Vec::with_capacity(1)).push(Edit {
                snapshot,
                time: if is_unreported { &since_whole } else { &time }.clone(),
                by: None,
                step: 0,
                presence: Presence::In,
                explained_by: None,
                is_after_end: after_end.contains(path),
                is_during_check: self.is_checking,
            });
        }
        self.snapshots.push(Moment {
            id: taken.id.clone(),
            time: taken.begun..=now,
            is_whole: taken.is_whole,
        });
        for expectation in &taken.expected {
            self.explain(expectation);
        }
    }

    fn explain(&mut self, expectation: &Expectation) {
        if expectation.expected == expectation.found {
            let explanation = (expectation.source.clone(), expectation.found.clone());
            for edit in self.edits_mut(&expectation.path, expectation.snapshot) {
                edit.explained_by = Some(explanation.clone());
            }
        }
    }

    fn attribute(&mut self, attribution: &Attribution) {
        for path in &attribution.paths {
            for edit in self.edits_mut(path, attribution.snapshot) {
                edit.by = Some(attribution.by);
                edit.step = attribution.step;
            }
        }
    }

    /// There is more than one only if two names that are not Unicode read alike.
    fn edits_mut(&mut self, path: &str, snapshot: u32) -> impl Iterator<Item = &mut Edit> {
        let edits = self.edits.get_mut(path).into_iter().flatten();
        edits.filter(move |edit| edit.snapshot == snapshot)
    }

    fn conclude(&mut self) {
        let Some(work) = self.draft.take() else {
            return;
        };
        self.work = Some((work, self.snapshots.len() as u32 - 1));
        self.has_worked_since = false;
        // A Worker has gone on after an undo. In the Target, the snapshots since have lost what that
        // took, so it is no longer the job's to take. A copy still has it.
        for edit in self.edits.values_mut().flatten() {
            if edit.presence != Presence::In && !self.start.is_copy {
                edit.by = Some(Author::Other);
            }
            edit.presence = Presence::In;
        }
    }

    /// The number of the last snapshot of [`Self::work`].
    pub fn last_snapshot(&self) -> u32 {
        self.work.as_ref().map_or(0, |&(_, last)| last)
    }

    fn undertake(&mut self, at: Millis, value: Undertaking) {
        self.undertakings.push(Stamped { at, value });
    }

    fn move_chosen(&mut self, now: Millis, has_arrived: bool) {
        let goal = goal_of(self.choice.direction);
        for (path, snapshots) in &self.choice.taken {
            match goal {
                Presence::In if has_arrived => drop(self.applied_at.insert(path.clone(), now)),
                Presence::Out => drop(self.applied_at.remove(path)),
                _ => {}
            }
            let edits = self.edits.get_mut(path).into_iter().flatten();
            for edit in edits.filter(|edit| snapshots.contains(&edit.snapshot)) {
                if edit.presence != goal {
                    edit.presence = if has_arrived {
                        goal
                    } else {
                        Presence::OnItsWay
                    };
                }
            }
        }
    }

    /// An earlier release took whole files.
    fn add_recorded_writing(&mut self, now: Millis, writing: &Writing) {
        for path in &writing.paths {
            for edit in self.edits.get_mut(path).into_iter().flatten() {
                edit.presence = goal_of(writing.direction);
            }
        }
        self.undertake(now, Undertaking::Writing(writing.clone()));
    }
}

fn goal_of(direction: Direction) -> Presence {
    match direction {
        Direction::Undo => Presence::Out,
        Direction::Apply => Presence::In,
    }
}
