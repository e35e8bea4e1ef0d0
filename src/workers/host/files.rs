//! What a Worker's host does with its files. None of it runs on the thread that serves the window.

use std::path::PathBuf;
use std::pin::Pin;

use machine::evidence::CheckPlan;
use machine::files::{self, Author, Direction, Work};
use machine::worker::Input;
use machine::{Code, JobId, Millis, Process, Refusal};
use store::Log;
use tokio::task::spawn_blocking;

use super::Assignment;
use crate::Error;
use crate::files::{Baseline, git_root};
use crate::jobs::check::{RunningCheck, Workplace};
use crate::jobs::{self, AgentStep, ApplyOptions, FilesHost, Hosted, OnConflict};
use crate::system::recorder::Clock;
use crate::system::{Environment, processes};
use crate::trace::OrTrace;

const REVISE: &str = "The Worker stays open. Where a text conflicts, its copy now has both sides \
                      between conflict markers. Send it a revision to resolve them, and then \
                      accept again.";
/// A turn has been running for up to about this long when the host hears of it.
const TURN_LAG: Millis = Millis::secs(1);

/// Slow work on the files, which ends in inputs for the Worker's machine.
pub(super) type FileWork = Pin<Box<dyn Future<Output = Vec<Input>>>>;

pub(super) struct HostedFiles {
    log: Log,
    job: JobId,
    target: PathBuf,
    /// The Target, or its copy.
    root: PathBuf,
    /// With the variables that it gets.
    check: Option<(CheckPlan, Environment)>,
    /// Whoever counts as asking for an apply.
    asker: Process,
    environment: Environment,
    clock: Clock,
    /// There is none for a Worker with no snapshots.
    host: Option<FilesHost>,
    /// What git said at the start of such a Worker.
    baseline: Option<Baseline>,
}

impl HostedFiles {
    pub(super) fn new(log: &Log, assignment: &Assignment, clock: Clock) -> Self {
        let start = &assignment.start;
        let target = git_root(&start.cwd);
        let root = start.isolation().map_or(target, |(copy, _)| copy);
        let mut hosted = Self {
            target: target.to_owned(),
            root: root.to_owned(),
            check: (start.check.clone()).map(|plan| (plan, assignment.agents_environment())),
            log: log.clone(),
            job: start.id.clone().into(),
            asker: start.lead.clone().unwrap_or_else(processes::this),
            environment: assignment.environment(),
            clock,
            host: None,
            baseline: None,
        };
        let Some(files) = &start.files else {
            hosted.baseline = Baseline::take(target, &hosted.environment);
            return hosted;
        };
        let own = Hosted {
            log: log.clone(),
            job: hosted.job.clone(),
            root: hosted.root.clone(),
            is_copy: files.copy.is_some(),
            is_original: false,
            environment: hosted.environment.clone(),
            clock,
        };
        let mut host = FilesHost::spawn(own.clone());
        host.begin(files.first.clone());
        if let Some(first) = &assignment.original {
            let original = FilesHost::spawn(own.in_original(&files.target));
            original.begin(first.clone());
            host.add_original(original);
        }
        hosted.host = Some(host);
        hosted
    }

    pub(super) fn begin_turn(&self) {
        if let Some(host) = &self.host {
            host.tell(files::Input::TurnBegan(self.clock.now() - TURN_LAG));
        }
    }

    pub(super) fn tell_step(&self, step: AgentStep) {
        if let Some(host) = &self.host {
            host.tell_step(step);
        }
    }

    /// Gives the work of the turn that has ended, and then `next`.
    pub(super) fn end_turn(&self, next: Input) -> FileWork {
        if let Some(host) = &self.host {
            host.tell(files::Input::TurnEnded);
        }
        self.work_and(next)
    }

    /// From now on, what changes is not the agent's work.
    pub(super) fn start_check(&self) -> Option<RunningCheck> {
        if let Some(host) = &self.host {
            host.tell(files::Input::Checking(true));
        }
        let (plan, environment) = self.check.as_ref()?;
        let place = Workplace {
            job: self.job.clone(),
            target: &self.target,
            root: &self.root,
            environment: environment.clone(),
            writable: None,
        };
        Some(RunningCheck::start(plan, &place))
    }

    /// Gives the work with all that an ended check wrote, and then `next`.
    pub(super) fn end_check(&self, next: Input) -> FileWork {
        let work = self.work_and(next);
        if let Some(host) = &self.host {
            host.tell(files::Input::Checking(false));
        }
        work
    }

    /// Gives the work so far, and then `next`.
    pub(super) fn work_and(&self, next: Input) -> FileWork {
        let work = self.work();
        let original = self.host.as_ref().map(FilesHost::compare);
        Box::pin(async {
            let mut inputs = Vec::from_iter(work.await.map(Input::Work));
            if let Some(original) = original {
                inputs.extend(original.await.map(Input::Original));
            }
            inputs.push(next);
            inputs
        })
    }

    /// Gives the inputs that say which files the Worker has changed.
    pub(super) fn changes(&self) -> FileWork {
        let work = self.work();
        let baseline = self.baseline.clone();
        Box::pin(async {
            let Some(work) = work.await else {
                let by_git = spawn_blocking(|| baseline?.changes()).await;
                return vec![Input::Changes(by_git.ok().flatten())];
            };
            let own = work
                .changes
                .iter()
                .filter(|change| change.by != Author::Other);
            let paths = own.map(|change| change.path.clone()).collect();
            vec![Input::Work(work), Input::Changes(Some(paths))]
        })
    }

    fn work(&self) -> impl Future<Output = Option<Box<Work>>> + use<> {
        let work = self.host.as_ref().map(FilesHost::conclude);
        // If this fails, whoever next asks for the Worker's changes takes the snapshot.
        async { work?.await.or_trace("take a Worker's snapshot") }
    }

    /// Puts the copy's changes into the Target, and gives the reason if it has not.
    pub(super) fn apply(&self) -> FileWork {
        let options = ApplyOptions {
            on_conflict: OnConflict::MarkInCopy,
            ..ApplyOptions::new(Direction::Apply, self.asker.clone())
        };
        let log = self.log.clone();
        let job = self.job.clone();
        let environment = self.environment.clone();
        let apply = move || jobs::apply(&log, &jobs::read(&log, &job)?, &options, &environment);
        Box::pin(async {
            let applied = spawn_blocking(apply).await;
            let refusal = match applied.unwrap_or_else(|panic| Err(panic.into())) {
                Ok(applied) if !applied.is_worth_repeating() => None,
                Ok(applied) => Some(Code::NotAcceptable.because(format!(
                    "Not all of its changes could be applied, and it stays open. {}",
                    applied.text(crate::view::Reader::Model)
                ))),
                Err(error) => Some(refusal(error)),
            };
            vec![Input::Applied(refusal)]
        })
    }
}

fn refusal(error: Error) -> Refusal {
    match error {
        Error::Refused(refusal) if refusal.code == Code::Conflict => {
            Code::Conflict.because(format!("{refusal} {REVISE}"))
        }
        Error::Refused(refusal) => refusal,
        error => Code::NotAcceptable.because(format!(
            "Its changes could not be applied, and it stays open. {error}"
        )),
    }
}
