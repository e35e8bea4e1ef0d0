//! What a Task's host finds out about the files: snapshots, or else what git says.

use std::time::Duration;

use machine::files::{Occasion, Snapshot};
use machine::task::{Input, Released};

use super::Run;
use crate::Error;
use crate::files::Baseline;
use crate::jobs::History;
use crate::tasks::snapshots;
use crate::tasks::stop_requests::Stop;
use crate::trace::{Cause, OrTrace};

/// How long the last snapshot may hold up a process that is exiting. After that, whoever looks next
/// takes it.
const HURRIED_SNAPSHOT: Duration = Duration::from_millis(700);
/// How long git may hold up a Task that is being stopped.
const HURRIED_GIT: Duration = Duration::from_millis(300);

impl Run<'_> {
    /// Does the slow part of knowing the files, before freebuff is started.
    pub(super) async fn record_files(&mut self) -> store::Result<()> {
        if !self.task.config.policy.snapshots {
            let target = self.task.launch.target.clone();
            let environment = self.task.config.environment.clone();
            self.baseline = self
                .ask_git(move || Baseline::take(&target, &environment))
                .await;
            return Ok(());
        }
        let earlier = self
            .task
            .follow_up
            .as_ref()
            .map(|earlier| earlier.task.clone());
        let prepared = tokio::select! {
            biased;
            () = self.task.stop_requests.arrived() => return Ok(()),
            prepared = self.snapshots.prepare(earlier) => prepared,
        };
        match prepared {
            Ok(warning) => {
                if let Some(warning) = warning {
                    self.input(Input::Warning(warning))?;
                }
                self.begin_snapshot(Occasion::Launch);
            }
            Err(error) => return self.input(Input::Dropped(snapshots::refusal(error))),
        }
        tokio::select! {
            biased;
            () = self.task.stop_requests.arrived() => Ok(()),
            (occasion, taken) = self.snapshots.taken() => self.on_snapshot(occasion, taken),
        }
    }

    pub(super) fn begin_snapshot(&mut self, occasion: Occasion) {
        self.snapshots
            .begin(occasion, self.task.recorder.journal.view().steps);
    }

    pub(super) fn on_snapshot(
        &mut self,
        occasion: Occasion,
        taken: Result<Snapshot, Error>,
    ) -> store::Result<()> {
        // The steps that it may show must come before it in the stream.
        if occasion == Occasion::Step {
            self.read_lines()?;
        }
        match taken {
            // The next one covers the same changes.
            Err(error) if occasion == Occasion::Step => {
                tracing::warn!(cause = error.kind(), "could not take a step's snapshot");
                Ok(())
            }
            Ok(snapshot) => self.input(Input::Snapshot(Box::new(snapshot))),
            Err(error) => self.input(Input::Dropped(snapshots::refusal(error))),
        }
    }

    /// What became of the files.
    pub(super) async fn survey_files(&mut self) -> store::Result<Released> {
        let stop_requests = self.task.stop_requests.clone();
        let mut out_of_time = std::pin::pin!(async move {
            stop_requests.reached(Stop::Shutdown).await;
            tokio::time::sleep(HURRIED_SNAPSHOT).await;
        });
        let has_first = self.task.recorder.journal.view().first_snapshot.is_some();
        if has_first && self.snapshots.is_running() {
            tokio::select! {
                (occasion, taken) = self.snapshots.taken() => self.on_snapshot(occasion, taken)?,
                () = &mut out_of_time => return Ok(Released::default()),
            }
        }

        let id = self.task.recorder.journal.id().clone();
        let history = History::read(self.task.log(), &id.into())?;
        let mut released = Released {
            commands: history.commands.clone(),
            ..Released::default()
        };
        if has_first {
            released.work = tokio::select! {
                // Without it the Task is unsettled, and whoever looks next takes it.
                work = self.snapshots.conclude(history) => {
                    work.or_trace("take the last snapshot").map(Box::new)
                }
                () = out_of_time => None,
            };
        } else if let Some(baseline) = self.baseline.take() {
            released.changed_files = self.ask_git(move || baseline.changes()).await;
        } else if self.task.config.policy.snapshots {
            // freebuff never had the prompt.
            released.changed_files = Some(Vec::new());
        }
        Ok(released)
    }

    /// git can take seconds in a large repository, which a cancel or a shutdown doesn't have.
    async fn ask_git<T: Send + 'static>(
        &mut self,
        question: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let give_up = async {
            self.task.stop_requests.reached(Stop::Cancel).await;
            tokio::time::sleep(HURRIED_GIT).await;
        };
        tokio::select! {
            answer = tokio::task::spawn_blocking(question) => answer.ok()?,
            () = give_up => None,
        }
    }
}
