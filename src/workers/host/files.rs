//! What a Worker's host does with its files.

use machine::files::{Author, Work};
use machine::worker::{Input, Start};
use machine::{Code, Refusal};
use store::{Direction, Job, Log, WorkerView};

use crate::Error;
use crate::files::Baseline;
use crate::files::git_root;
use crate::jobs::{self, ApplyOptions, Paths};
use crate::system::{Environment, processes};
use crate::trace::OrTrace;

const REVISE: &str = "The Worker stays open. Where a text conflicts, its copy now has both sides \
                      between conflict markers. Send it a revision to resolve them, and then \
                      accept again.";

pub(super) struct HostedFiles {
    log: Log,
    start: Start,
    environment: Environment,
    /// What git said at the start, for a Worker with no snapshots.
    baseline: Option<Baseline>,
}

impl HostedFiles {
    pub(super) fn new(log: &Log, start: &Start, environment: Environment) -> Self {
        let baseline = match start.files {
            Some(_) => None,
            None => Baseline::take(git_root(&start.cwd), &environment),
        };
        Self {
            log: log.clone(),
            start: start.clone(),
            environment,
            baseline,
        }
    }

    /// The Worker's work as of a new snapshot.
    pub(super) fn work_now(&self, worker: &WorkerView) -> Option<Box<Work>> {
        self.work_by(worker, jobs::work_now)
    }

    /// The Worker's work so far, for which the latest snapshot may do.
    pub(super) fn work(&self, worker: &WorkerView) -> Option<Box<Work>> {
        self.work_by(worker, jobs::work)
    }

    fn work_by(
        &self,
        worker: &WorkerView,
        find: impl FnOnce(&Log, &Job, &Environment) -> Result<Box<Work>, Error>,
    ) -> Option<Box<Work>> {
        let job = self.log.job_of(worker.clone()).or_trace("read a Worker")?;
        if !job.has_snapshots() {
            return None;
        }
        // If this fails, whoever next asks for the Worker's changes takes the snapshot.
        find(&self.log, &job, &self.environment).or_trace("take a Worker's snapshot")
    }

    /// The inputs that say which files the Worker has changed.
    pub(super) fn changes(&self, worker: &WorkerView) -> Vec<Input> {
        let Some(work) = self.work(worker) else {
            let by_git = self.baseline.as_ref().and_then(Baseline::changes);
            return vec![Input::Changes(by_git)];
        };
        let own = work
            .changes
            .iter()
            .filter(|change| change.by == Author::Worker);
        let paths = own.map(|change| change.path.clone()).collect();
        vec![Input::Work(work), Input::Changes(Some(paths))]
    }

    /// Puts the copy's changes into the Target, or says why it has not.
    pub(super) fn apply(&self, worker: &WorkerView) -> Option<Refusal> {
        Some(match self.try_to_apply(worker).err()? {
            Error::Refused(refusal) if refusal.code == Code::Conflict => {
                Code::Conflict.because(format!("{refusal} {REVISE}"))
            }
            Error::Refused(refusal) => refusal,
            error => Code::NotAcceptable.because(format!(
                "Its changes could not be applied, and it stays open. {error}"
            )),
        })
    }

    fn try_to_apply(&self, worker: &WorkerView) -> Result<(), Error> {
        let options = ApplyOptions {
            direction: Direction::Apply,
            paths: Paths::default(),
            is_dry_run: false,
            asker: self.start.lead.clone().unwrap_or_else(processes::this),
            marks_conflicts: true,
        };
        let job = self.log.job_of(worker.clone())?;
        jobs::apply(&self.log, &job, &options, &self.environment).map(drop)
    }
}
