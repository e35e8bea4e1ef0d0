//! What a job's own stream says about its files, in one shape for Tasks and Workers.

mod task;
mod worker;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use machine::files::{Snapshot, SnapshotId};
use machine::{Code, JobId, Millis, Refusal};
use store::Log;

pub(super) use self::worker::work_since_last_turn;

/// A job's snapshots, and what its agent did between them.
pub(crate) struct History {
    pub(super) job: JobId,
    /// The copy that it works in, if it is isolated.
    pub(super) copy: Option<PathBuf>,
    /// The snapshot from which changes count.
    pub(super) first: Option<Snapshot>,
    /// Each snapshot from that one on, with its time in the stream.
    pub(super) snapshots: Vec<(Millis, SnapshotId)>,
    /// Each later snapshot that was taken as the agent worked, with the interval that it ends.
    intervals: Vec<(Interval, SnapshotId)>,
    /// The time since the latest of those.
    pub(super) open_interval: Interval,
    /// The files that the agent's own tools wrote.
    pub(super) tool_paths: Vec<PathBuf>,
    /// The command lines that it ran.
    pub(crate) commands: Vec<String>,
    /// When the stream's clock read zero, since the Unix epoch.
    pub(super) clock_origin: Millis,
}

/// The time from one snapshot to the next.
#[derive(Clone)]
pub(super) struct Interval {
    /// The steps that may have changed files in it. The last of them had not ended.
    pub(super) steps: RangeInclusive<usize>,
    pub(super) may_have_run_commands: bool,
}

impl History {
    pub(crate) fn read(log: &Log, job: &JobId) -> store::Result<Self> {
        match job {
            JobId::Task(id) => task::read(log, id),
            JobId::Worker(id) => worker::read(log, id),
        }
    }

    pub(super) fn empty(job: JobId) -> Self {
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
    pub(super) fn first(&self) -> Result<&Snapshot, Refusal> {
        self.first.as_ref().ok_or_else(|| no_snapshots(&self.job))
    }

    /// Every interval with the snapshot that ends it, if `last` ends the open one.
    pub(super) fn intervals_until<'a>(
        &'a self,
        last: &'a SnapshotId,
    ) -> impl Iterator<Item = (&'a Interval, &'a SnapshotId)> {
        let closed = self.intervals.iter().map(|(interval, end)| (interval, end));
        closed.chain([(&self.open_interval, last)])
    }
}

pub(super) fn no_snapshots(job: &JobId) -> Refusal {
    Code::NoSnapshot.because(format!(
        "{} has no snapshots: it never got its prompt, or it ran without them.",
        job.with_noun()
    ))
}
