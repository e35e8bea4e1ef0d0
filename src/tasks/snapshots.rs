//! A running Task's way to its files: what must be done before the first snapshot, and then the
//! host of its files machine.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use machine::files::{Occasion, Snapshot};
use machine::{Code, Refusal};
use store::{Leased, TaskView};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use super::HostedTask;
use crate::Error;
use crate::config::Config;
use crate::jobs::copies::{self, Opened, Tally, Wanted};
use crate::jobs::{self, FilesHost, Hosted};
use crate::system::wait::Wait;

/// The longest wait for another process's undo.
const UNDOING: Duration = Duration::from_secs(60);
/// A cancel has 5 s in all.
const GIVING_UP: Duration = Duration::from_secs(3);

type Taking = Pin<Box<dyn Future<Output = Result<Snapshot, Error>> + Send>>;

/// One Task's snapshots. Dropping it gives up the one that is being taken.
pub(super) struct Snapshots {
    pub(super) host: FilesHost,
    place: Arc<Place>,
    preparing: Option<JoinHandle<Result<Opened, Error>>>,
    /// The snapshot before the launch or the paste, while that is being taken.
    running: Option<Taking>,
}

/// Where the Task works.
struct Place {
    hosted: Hosted,
    task: TaskView,
    config: Config,
    tally: Tally,
}

impl Snapshots {
    pub(super) fn new(task: &HostedTask) -> Self {
        let view = task.recorder.journal.view();
        let hosted = Hosted {
            log: task.log().clone(),
            job: view.id.clone().into(),
            root: view.root().to_owned(),
            is_copy: view.copy.is_some(),
            is_original: false,
            environment: task.config.environment.clone(),
            clock: task.recorder.clock,
        };
        Self {
            host: FilesHost::spawn(hosted.clone()),
            place: Arc::new(Place {
                hosted,
                task: view.clone(),
                config: task.config.clone(),
                tally: Tally::default(),
            }),
            preparing: None,
            running: None,
        }
    }

    /// Gets the files ready for the first snapshot. `publish` hears how far a copy has come.
    pub(super) async fn prepare(&mut self, publish: &impl Fn(String)) -> Result<Opened, Error> {
        self.place.wait_for_undo().await?;
        let place = Arc::clone(&self.place);
        let preparing = self
            .preparing
            .insert(spawn_blocking(move || place.prepare()));
        let prepared = copies::with_progress(preparing, &self.place.tally, publish).await;
        self.preparing = None;
        prepared
    }

    /// Stops the making of a copy, and waits a while until what there is of it has been removed.
    pub(super) fn give_up_copy(&mut self) -> impl Future<Output = ()> + use<> {
        self.place.tally.give_up();
        let preparing = self
            .preparing
            .take()
            .filter(|_| self.place.task.copy.is_some());
        async {
            if let Some(preparing) = preparing {
                // The next copy's making removes what is left.
                let _ = timeout(GIVING_UP, preparing).await;
            }
        }
    }

    /// From now on, the Target of the Task's copy is recorded too.
    pub(super) async fn record_original(&mut self) -> Result<(), Error> {
        let original = FilesHost::spawn(self.place.hosted.in_original(&self.place.task.target));
        original.begin(original.early_snapshot(Occasion::Paste).await?);
        self.host.add_original(original);
        Ok(())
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
    fn prepare(&self) -> Result<Opened, Error> {
        let Self {
            hosted,
            task,
            config,
            tally,
        } = self;
        let log = &hosted.log;
        jobs::complete_all_in(log, task.root(), &config.environment)?;
        let Some(path) = &task.copy else {
            return Ok(Opened::default());
        };
        let writer = (task.follows.as_ref()).map(|earlier| jobs::last_writer(log, earlier));
        let writer = writer.transpose()?.flatten();
        let writer = writer.map(|writer| log.job_of(writer)).transpose()?;
        let wanted = Wanted {
            job: &hosted.job,
            target: &task.target,
            path,
            follows: writer.as_ref(),
            is_for_question: task.read_only,
            has_setup: task.setup.is_some(),
            tally,
        };
        copies::open(log, config, &wanted)
    }

    /// Waits for an undo in the Target or around it. One that begins from now on sees that this Task
    /// is active, and is refused.
    async fn wait_for_undo(&self) -> Result<(), Error> {
        let wait = Wait::up_to(UNDOING);
        for folder in self.task.target.ancestors() {
            while self.hosted.log.is_leased(Leased::Writing(folder))? {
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
            "The project's files could not be recorded, so nothing was sent. {error}"
        )),
    }
}
