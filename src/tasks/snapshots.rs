//! Takes a running Task's snapshots on another thread, so that they delay no key and no watchdog.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use machine::files::{Occasion, Snapshot, Work};
use machine::task::TaskId;
use machine::{Code, JobId, Refusal};
use store::{Leased, Log, TaskView};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::Error;
use crate::config::Config;
use crate::files::Snapshotter;
use crate::jobs::{self, History, copies};
use crate::system::wait::Wait;

/// The longest wait for another process's undo.
const UNDOING: Duration = Duration::from_secs(60);

/// One Task's snapshots. Dropping it gives up the one that is being taken.
pub(super) struct Snapshots {
    shared: Arc<Shared>,
    running: Option<(Occasion, JoinHandle<Result<Snapshot, Error>>)>,
    /// Whether steps have ended since that one began.
    is_due: bool,
}

/// What the thread that takes a snapshot needs.
struct Shared {
    log: Log,
    job: JobId,
    target: PathBuf,
    copy: Option<PathBuf>,
    config: Config,
    /// It is made on that thread, since opening the contents may wait for another process.
    snapshotter: Mutex<Option<Snapshotter>>,
    is_unwanted: Arc<AtomicBool>,
}

impl Snapshots {
    pub(super) fn new(log: &Log, task: &TaskView, config: &Config) -> Self {
        let shared = Shared {
            log: log.clone(),
            job: task.id.clone().into(),
            target: task.target.clone(),
            copy: task.copy.clone(),
            config: config.clone(),
            snapshotter: Mutex::default(),
            is_unwanted: Arc::default(),
        };
        Self {
            shared: Arc::new(shared),
            running: None,
            is_due: false,
        }
    }

    /// Gets the files ready for the first snapshot, and returns any warning about them.
    /// `earlier` is the Task that this one follows up.
    pub(super) async fn prepare(&self, earlier: Option<TaskId>) -> Result<Option<String>, Error> {
        let shared = Arc::clone(&self.shared);
        spawn_blocking(move || shared.prepare(earlier)).await?
    }

    /// Begins a snapshot, or one after that which is running. `steps` is how many have ended.
    pub(super) fn begin(&mut self, occasion: Occasion, steps: u32) {
        self.is_due = self.is_running();
        if self.is_due {
            return;
        }
        let shared = Arc::clone(&self.shared);
        let thread = spawn_blocking(move || {
            shared.with_snapshotter(|snapshotter| jobs::take_snapshot(snapshotter, occasion, steps))
        });
        self.running = Some((occasion, thread));
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn is_due(&self) -> bool {
        self.is_due
    }

    /// Waits for the running snapshot, and for ever if there is none. It is safe to cancel.
    pub(super) async fn taken(&mut self) -> (Occasion, Result<Snapshot, Error>) {
        let Some((occasion, thread)) = &mut self.running else {
            return std::future::pending().await;
        };
        let occasion = *occasion;
        let snapshot = thread.await.unwrap_or_else(|panic| Err(panic.into()));
        self.running = None;
        self.shared.is_unwanted.store(false, Relaxed);
        (occasion, snapshot)
    }

    /// Makes the running snapshot fail at once, if no step has ended since it began. Once the turn
    /// is over, the last snapshot sees all that this one could.
    pub(super) fn supersede(&self) {
        if matches!(self.running, Some((Occasion::Step, _))) && !self.is_due {
            self.shared.is_unwanted.store(true, Relaxed);
        }
    }

    /// Takes the last snapshot, and works out what became of the files.
    pub(super) async fn conclude(&self, history: History) -> Result<Work, Error> {
        let shared = Arc::clone(&self.shared);
        spawn_blocking(move || {
            shared.with_snapshotter(|snapshotter| jobs::conclude(&history, snapshotter, None))
        })
        .await?
    }
}

impl Drop for Snapshots {
    fn drop(&mut self) {
        self.shared.is_unwanted.store(true, Relaxed);
    }
}

impl Shared {
    /// The folder that is recorded.
    fn root(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.target)
    }

    fn prepare(&self, earlier: Option<TaskId>) -> Result<Option<String>, Error> {
        let Self { log, config, .. } = self;
        self.wait_for_undo()?;
        jobs::complete_all_in(log, self.root(), &config.environment)?;
        let Some(copy) = &self.copy else {
            return Ok(None);
        };
        let snapshot = match earlier {
            Some(earlier) => {
                let earlier = jobs::read(log, &earlier.into())?;
                copies::snapshot_to_follow(log, &earlier, copy, &config.environment)?
            }
            None => None,
        };
        copies::open(
            log,
            config,
            &self.job,
            &self.target,
            copy,
            snapshot.as_ref(),
        )
    }

    /// An undo that begins from now on sees that this Task is active, and is refused.
    fn wait_for_undo(&self) -> Result<(), Error> {
        let wait = Wait::up_to(UNDOING);
        while self.log.is_leased(Leased::Writing)? && !self.is_unwanted.load(Relaxed) {
            if !wait.again_blocking() {
                let why = "An undo or an apply doesn't end. Its process may be stopped.";
                return Err(Code::TargetBusy.because(why).into());
            }
        }
        Ok(())
    }

    fn with_snapshotter<T>(
        &self,
        work: impl FnOnce(&mut Snapshotter) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut kept = self
            .snapshotter
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let environment = &self.config.environment;
        let mut snapshotter = match kept.take() {
            Some(snapshotter) => snapshotter,
            None => Snapshotter::new(self.log.dir(), self.root(), &self.job, environment)?,
        };
        snapshotter.give_up_at(Arc::clone(&self.is_unwanted));
        work(kept.insert(snapshotter))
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
