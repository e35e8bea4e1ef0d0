//! Takes a running Task's snapshots on another thread, so that they delay no key and no watchdog.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use machine::files::{Occasion, Snapshot, Work};
use machine::task::TaskId;
use machine::{Code, Refusal};
use store::{Direction, FileEvent, FileNote, Leased, Log, TaskView};
use tokio::task::JoinHandle;

use super::work::{self, Story};
use super::{find_task, job};
use crate::Error;
use crate::config::Config;
use crate::files::{Git, Snapshotter, copies};

/// The longest wait for another process's undo.
const UNDOING: Duration = Duration::from_secs(60);

/// One Task's snapshots. Dropping it gives up the one that is being taken.
pub(super) struct Snapshots {
    shared: Arc<Shared>,
    running: Option<(Occasion, JoinHandle<Result<Snapshot, Error>>)>,
    /// Whether steps have ended since that one began.
    is_due: bool,
}

struct Shared {
    log: Log,
    task: TaskId,
    /// The folder that is recorded: the Target, or its copy.
    root: PathBuf,
    config: Config,
    snapshotter: Mutex<Option<Snapshotter>>,
    is_unwanted: Arc<AtomicBool>,
}

impl Snapshots {
    pub(super) fn new(log: &Log, task: &TaskView, config: &Config) -> Self {
        let shared = Shared {
            log: log.clone(),
            task: task.id.clone(),
            root: task.root().to_owned(),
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

    /// Gets the files ready for the first snapshot, and returns what the caller should know of them.
    /// `earlier` is the Task that this one follows up.
    pub(super) async fn prepare(&self, earlier: Option<TaskId>) -> Result<Option<String>, Error> {
        let shared = Arc::clone(&self.shared);
        let prepared = tokio::task::spawn_blocking(move || shared.prepare(earlier.as_ref()));
        prepared
            .await
            .unwrap_or_else(|panic| Err(Error::Setup(panic.to_string())))
    }

    /// Begins a snapshot, or one after that which is running. `steps` is how many have ended.
    pub(super) fn begin(&mut self, occasion: Occasion, steps: u32) {
        self.is_due = self.running.is_some();
        if !self.is_due {
            let shared = Arc::clone(&self.shared);
            self.running = Some((
                occasion,
                tokio::task::spawn_blocking(move || shared.take(occasion, steps)),
            ));
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn is_due(&self) -> bool {
        self.is_due
    }

    /// Waits for the running snapshot, and for ever if there is none. Nothing is lost if it is cancelled.
    pub(super) async fn taken(&mut self) -> (Occasion, Result<Snapshot, Error>) {
        let Some((occasion, thread)) = &mut self.running else {
            return std::future::pending().await;
        };
        let taken = (
            *occasion,
            thread
                .await
                .unwrap_or_else(|panic| Err(Error::Setup(panic.to_string()))),
        );
        self.running = None;
        self.shared.is_unwanted.store(false, Relaxed);
        taken
    }

    /// Makes the running snapshot fail at once, if no step has ended since it began. Once the turn is over, the last
    /// snapshot sees all that this one could.
    pub(super) fn supersede(&self) {
        if matches!(self.running, Some((Occasion::Step, _))) && !self.is_due {
            self.shared.is_unwanted.store(true, Relaxed);
        }
    }

    /// Takes the last snapshot, and works out what became of the files.
    pub(super) async fn conclude(&self, story: Story) -> Result<Work, Error> {
        let shared = Arc::clone(&self.shared);
        let work = tokio::task::spawn_blocking(move || {
            shared.with(|snapshotter| story.conclude(snapshotter, None))
        });
        work.await
            .unwrap_or_else(|panic| Err(Error::Setup(panic.to_string())))
    }
}

impl Drop for Snapshots {
    fn drop(&mut self) {
        self.shared.is_unwanted.store(true, Relaxed);
    }
}

impl Shared {
    fn prepare(&self, earlier: Option<&TaskId>) -> Result<Option<String>, Error> {
        let Self { log, config, .. } = self;
        self.wait_for_undo()?;
        work::settle_all_in(log, &self.root, &config.environment)?;
        let task = find_task(log, Some(self.task.as_str()))?;
        let Some(copy) = &task.copy else {
            return Ok(None);
        };

        // A follow-up goes on from the Target only if the earlier work is in there.
        let is_apply = |it: &FileNote| {
            matches!(
                it.event,
                FileEvent::Writing {
                    direction: Direction::Apply,
                    ..
                }
            )
        };
        let mut again = None;
        if let Some(earlier) = earlier {
            let is_waiting = log.facts()?.copies.iter().any(|it| it.path == *copy);
            if is_waiting || !log.file_notes(earlier.as_str())?.iter().any(is_apply) {
                let work = job::work(
                    log,
                    find_task(log, Some(earlier.as_str()))?,
                    &config.environment,
                )?;
                again = (is_waiting || !work.changes.is_empty()).then_some(work.last);
            }
        }
        copies::open(
            log,
            config,
            task.id.as_str(),
            [&task.target, copy],
            again.as_ref(),
        )
    }

    fn take(&self, occasion: Occasion, steps: u32) -> Result<Snapshot, Error> {
        let begun_at = store::now();
        self.with(|snapshotter| {
            let (id, mut refs) = (snapshotter.take()?, None);
            if occasion == Occasion::Paste {
                snapshotter.follow(&id)?;
                refs = Git::at(&self.root, &self.config.environment).and_then(|git| git.refs());
            }
            Ok(Snapshot {
                id,
                occasion,
                begun_at,
                steps,
                refs,
            })
        })
    }

    /// An undo that begins from now on sees that this Task is active, and is refused.
    fn wait_for_undo(&self) -> Result<(), Error> {
        let started = Instant::now();
        while self.log.is_leased(Leased::Writing)? && !self.is_unwanted.load(Relaxed) {
            if started.elapsed() > UNDOING {
                return Err(Code::TargetBusy
                    .because("An undo or an apply doesn't end. Its process may be stopped.")
                    .into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    fn with<T>(&self, work: impl FnOnce(&mut Snapshotter) -> Result<T, Error>) -> Result<T, Error> {
        let mut kept = self
            .snapshotter
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut snapshotter = match kept.take() {
            Some(snapshotter) => snapshotter,
            None => Snapshotter::new(
                self.log.dir(),
                &self.root,
                self.task.as_str(),
                &self.config.environment,
            )?,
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
