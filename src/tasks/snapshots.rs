//! A running Task's way to its files: what must be done before the first snapshot, and then the
//! host of its files machine.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use machine::files::{Occasion, Snapshot};
use machine::task::TaskId;
use machine::{Code, JobId, Refusal};
use store::{Leased, Log};
use tokio::task::spawn_blocking;

use super::HostedTask;
use crate::Error;
use crate::config::Config;
use crate::jobs::{self, FilesHost, Hosted, copies};
use crate::system::wait::Wait;

/// The longest wait for another process's undo.
const UNDOING: Duration = Duration::from_secs(60);

type Taking = Pin<Box<dyn Future<Output = Result<Snapshot, Error>> + Send>>;

/// One Task's snapshots. Dropping it gives up the one that is being taken.
pub(super) struct Snapshots {
    pub(super) host: FilesHost,
    place: Arc<Place>,
    /// The snapshot before the launch or the paste, while that is being taken.
    running: Option<Taking>,
}

/// Where the Task works.
struct Place {
    log: Log,
    job: JobId,
    target: PathBuf,
    copy: Option<PathBuf>,
    config: Config,
}

impl Snapshots {
    pub(super) fn new(task: &HostedTask) -> Self {
        let view = task.recorder.journal.view();
        let mut place = Place {
            log: task.log().clone(),
            job: view.id.clone().into(),
            target: view.target.clone(),
            copy: view.copy.clone(),
            config: task.config.clone(),
        };
        // A question needs no dependencies.
        if view.read_only {
            place.config.copy_ignored.clear();
        }
        let host = FilesHost::spawn(Hosted {
            log: place.log.clone(),
            job: place.job.clone(),
            root: place.root().to_owned(),
            is_copy: place.copy.is_some(),
            environment: place.config.environment.clone(),
            clock: task.recorder.clock,
        });
        Self {
            host,
            place: Arc::new(place),
            running: None,
        }
    }

    /// Gets the files ready for the first snapshot, and returns any warning about them.
    /// `earlier` is the Task that this one follows up.
    pub(super) async fn prepare(&self, earlier: Option<TaskId>) -> Result<Option<String>, Error> {
        self.place.wait_for_undo().await?;
        let place = Arc::clone(&self.place);
        spawn_blocking(move || place.prepare(earlier)).await?
    }

    pub(super) fn begin(&mut self, occasion: Occasion) {
        self.running = Some(Box::pin(self.host.early_snapshot(occasion)));
    }

    /// Waits for the running snapshot, and for ever if there is none. It is safe to cancel.
    pub(super) async fn taken(&mut self) -> Result<Snapshot, Error> {
        let Some(running) = &mut self.running else {
            return std::future::pending().await;
        };
        let snapshot = running.await;
        self.running = None;
        snapshot
    }
}

impl Place {
    /// The folder that is recorded.
    fn root(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.target)
    }

    fn prepare(&self, earlier: Option<TaskId>) -> Result<Option<String>, Error> {
        let Self {
            log,
            config,
            job,
            target,
            ..
        } = self;
        jobs::complete_all_in(log, self.root(), &config.environment)?;
        let Some(copy) = &self.copy else {
            return Ok(None);
        };
        let writer = earlier.map(|earlier| jobs::last_writer(log, &earlier));
        let snapshot = match writer.transpose()?.flatten() {
            Some(writer) => {
                copies::snapshot_to_follow(log, &log.job_of(writer)?, &config.environment)?
            }
            None => None,
        };
        copies::open(log, config, job, target, copy, snapshot.as_ref())
    }

    /// Waits for an undo in the Target or around it. One that begins from now on sees that this Task
    /// is active, and is refused.
    async fn wait_for_undo(&self) -> Result<(), Error> {
        let wait = Wait::up_to(UNDOING);
        for folder in self.target.ancestors() {
            while self.log.is_leased(Leased::Writing(folder))? {
                if !wait.again().await {
                    let why = "An undo or an apply doesn't end. Its process may be stopped.";
                    return Err(Code::TargetBusy.because(why).into());
                }
            }
        }
        Ok(())
    }
}

/// Why a Task is not sent, when a snapshot before its paste has failed.
pub(super) fn refusal(error: Error) -> Refusal {
    match error {
        Error::Refused(refusal) if refusal.code != Code::NoSnapshot => refusal,
        error => Code::SnapshotFailed.because(format!(
            "The Target's files could not be recorded, so nothing was sent. {error}"
        )),
    }
}
