//! What a Worker's host does with its files.

use std::path::Path;

use machine::files::{Author, Work};
use machine::worker::{Input, Start};
use machine::{Code, Refusal};
use store::{Direction, Log, WorkerView};

use crate::Error;
use crate::files::target::git_root;
use crate::files::{Apply, Baseline, Paths};
use crate::system::{Environment, processes};
use crate::workers::job::Story;

const REVISE: &str = "The Worker stays open. Where a text conflicts, its copy now has both sides between conflict markers. \
                      Send it a revision to resolve them, and then accept again.";

pub(super) struct HostedFiles {
    log: Log,
    start: Start,
    environment: Environment,
    /// What git said at the start, for a Worker with no snapshots.
    baseline: Option<Baseline>,
}

impl HostedFiles {
    pub(super) fn new(log: &Log, start: &Start, environment: Environment) -> Self {
        let baseline = start
            .files
            .is_none()
            .then(|| Baseline::take(git_root(&start.cwd), &environment))
            .flatten();
        Self {
            log: log.clone(),
            start: start.clone(),
            environment,
            baseline,
        }
    }

    /// Takes a snapshot. If that fails, whoever next looks at the Worker takes one.
    pub(super) fn work_now(&self, worker: &WorkerView) -> Option<Box<Work>> {
        Story::read(&self.log, worker)
            .and_then(|story| story.work_now(&self.log, &self.environment))
            .ok()
    }

    /// The Worker's work so far, for which the latest snapshot may do.
    pub(super) fn work(&self, worker: &WorkerView) -> Option<Box<Work>> {
        Story::read(&self.log, worker)
            .and_then(|story| story.work(&self.log, &self.environment))
            .ok()
    }

    /// The inputs that say which files the Worker has changed.
    pub(super) fn changes(&self, worker: &WorkerView) -> Vec<Input> {
        let Some(work) = self.work(worker) else {
            return vec![Input::Changes(
                self.baseline.as_ref().and_then(Baseline::changes),
            )];
        };
        let own = work
            .changes
            .iter()
            .filter(|change| change.by == Author::Worker)
            .map(|change| change.path.clone());
        let changes = Input::Changes(Some(own.collect()));
        vec![Input::Work(work), changes]
    }

    /// Puts the copy's changes into the Target, or says why it has not.
    pub(super) fn apply(&self, worker: &WorkerView) -> Option<Refusal> {
        let carry = Apply {
            direction: Direction::Apply,
            paths: Paths {
                given: &[],
                directory: Path::new(""),
            },
            is_dry_run: false,
            asker: self.start.lead.clone().unwrap_or_else(processes::this),
            marks_conflicts: true,
        };
        let apply = |story: Story| {
            let work = story.work(&self.log, &self.environment)?;
            carry.run(&self.log, &story.job, &work, &[], &self.environment)
        };
        match Story::read(&self.log, worker).and_then(apply).err()? {
            Error::Refused(it) if it.code == Code::Conflict => {
                Some(it.code.because(format!("{it} {REVISE}")))
            }
            Error::Refused(refusal) => Some(refusal),
            error => Some(Code::NotAcceptable.because(format!(
                "Its changes could not be applied, and it stays open. {error}"
            ))),
        }
    }
}
