//! What a job's own stream says about its files, in one shape for Tasks and Workers.

mod task;
mod worker;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use machine::files::{Author, Snapshot, SnapshotId, Work};
use machine::{JobId, Millis};
use store::Log;

pub(super) use self::worker::work_since_last_turn;
use super::work::no_snapshots;
use crate::Error;
use crate::files::{self, Blame, Snapshotter, Trail, date};

/// How long after a stream's last event a write may still be its agent's.
const LATEST_WRITE: Millis = Millis::secs(10);

/// A job's snapshots, and what its agent did between them.
pub(crate) struct History {
    job: JobId,
    copy: Option<PathBuf>,
    /// The snapshot from which changes count.
    first: Option<Snapshot>,
    /// Each snapshot from that one on, with its time in the stream.
    pub(super) snapshots: Vec<(Millis, SnapshotId)>,
    /// Each later snapshot that was taken as the agent worked, with the interval that it ends.
    pub(super) intervals: Vec<(Interval, SnapshotId)>,
    /// The time since the latest of those.
    pub(super) open_interval: Interval,
    /// The files that the agent's own tools wrote.
    tool_paths: Vec<PathBuf>,
    /// The command lines that it ran.
    pub(crate) commands: Vec<String>,
    /// When the stream's clock read zero, since the Unix epoch.
    clock_origin: Millis,
}

/// The time from one snapshot to the next.
#[derive(Clone)]
pub(super) struct Interval {
    /// The steps that may have changed files in it. The last of them had not ended.
    pub(super) steps: RangeInclusive<usize>,
    may_have_run_commands: bool,
}

impl History {
    pub(crate) fn read(log: &Log, job: &JobId) -> store::Result<Self> {
        match job {
            JobId::Task(id) => task::read(log, id),
            JobId::Worker(id) => worker::read(log, id),
        }
    }

    fn empty(job: JobId) -> Self {
        Self {
            job,
            copy: None,
            first: None,
            snapshots: Vec::new(),
            intervals: Vec::new(),
            open_interval: Interval {
                steps: 0..=0,
                may_have_run_commands: false,
            },
            tool_paths: Vec::new(),
            commands: Vec::new(),
            clock_origin: Millis(0),
        }
    }

    /// The snapshot from which changes count.
    pub(super) fn first(&self) -> Result<&Snapshot, Error> {
        Ok(self.first.as_ref().ok_or_else(|| no_snapshots(&self.job))?)
    }

    /// Takes one more snapshot, and works out what became of the files. If the job is over,
    /// `last_event_at` is the time of its stream's last event.
    pub(crate) fn conclude(
        &self,
        snapshotter: &mut Snapshotter,
        last_event_at: Option<Millis>,
    ) -> Result<Work, Error> {
        let first = self.first()?;
        // A copy that somebody has removed doesn't mean that the agent deleted every file.
        let is_copy_gone = self.copy.as_ref().is_some_and(|copy| !copy.is_dir());
        let last = match self.snapshots.last() {
            Some((_, latest)) if is_copy_gone => latest.clone(),
            _ => snapshotter.take()?,
        };
        let closed = (self.open_interval.clone(), last);
        let intervals = self.intervals.iter().chain([&closed]);
        let trail = Trail {
            first: first.id.clone(),
            // A file that was written just before must not count as newer, in the same millisecond.
            begun: date(first.begun_at + Millis(1)),
            refs: first.refs.clone(),
            intervals: intervals
                .map(|(interval, end)| files::Interval {
                    end: end.clone(),
                    may_have_run_commands: interval.may_have_run_commands,
                })
                .collect(),
            blame: match (&self.job, &self.copy) {
                (JobId::Task(_), Some(_)) => Blame::All(Author::Freebuff, Author::Command),
                (JobId::Task(_), None) => Blame::Guess(Author::Freebuff),
                (JobId::Worker(_), Some(_)) => Blame::All(Author::Worker, Author::Worker),
                (JobId::Worker(_), None) => Blame::Guess(Author::Worker),
            },
            named: self.tool_paths.clone(),
            over_at: last_event_at.map(|at| date(self.clock_origin + at + LATEST_WRITE)),
        };
        trail.work(snapshotter)
    }
}
