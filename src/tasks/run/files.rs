//! What a Task's host tells its files machine, and finds out about the files.

use std::time::Duration;

use machine::chat::ToolUse;
use machine::files::{Occasion, Original, Snapshot};
use machine::task::{Action, Input, Released};

use super::Run;
use crate::files::{Baseline, canonical};
use crate::freebuff::Launch;
use crate::jobs::copies::{self, Opened};
use crate::tasks::snapshots;
use crate::tasks::stop_requests::Stop;
use crate::trace::OrTrace;
use crate::{Error, confinement};

/// How long the last snapshot may hold up a process that is exiting. After that, whoever looks next
/// takes it.
const HURRIED_SNAPSHOT: Duration = Duration::from_millis(700);
/// How long git may hold up a Task that is being stopped.
const HURRIED_GIT: Duration = Duration::from_millis(300);

impl Run<'_> {
    /// Does the slow part of knowing the files, before freebuff is started.
    pub(super) async fn record_files(&mut self) -> store::Result<()> {
        let view = self.task.recorder.journal.view();
        let is_read_only = view.read_only;
        if is_read_only && view.copy.is_none() {
            return Ok(());
        }
        if !is_read_only && !self.task.config.policy.snapshots {
            let target = self.task.launch.target.clone();
            let environment = self.task.config.environment.clone();
            self.baseline = self
                .ask_git(move || Baseline::take(&target, &environment))
                .await;
            return Ok(());
        }
        let stop_requests = self.task.stop_requests.clone();
        let prepared = tokio::select! {
            biased;
            () = stop_requests.arrived() => None,
            prepared = self.prepare_files() => Some(prepared),
        };
        let Some(prepared) = prepared else {
            let giving_up = self.snapshots.give_up_copy();
            self.unless_exiting(giving_up).await;
            return Ok(());
        };
        self.task.publish();
        match prepared {
            // Nobody will ask what has changed in its copy.
            Ok(_) if is_read_only => return Ok(()),
            Ok(opened) => {
                let warnings = opened.warnings.into_iter().map(Input::Warning);
                for input in opened
                    .builds_on
                    .map(Input::BuildsOn)
                    .into_iter()
                    .chain(warnings)
                {
                    self.input(input)?;
                }
                self.snapshots.begin(Occasion::Launch);
            }
            Err(error) => return self.input(Input::Dropped(snapshots::refusal(error))),
        }
        tokio::select! {
            biased;
            () = self.task.stop_requests.arrived() => Ok(()),
            taken = self.snapshots.taken() => self.on_snapshot(taken),
        }
    }

    /// Makes the Task's copy and sets it up, if it has one.
    async fn prepare_files(&mut self) -> Result<Opened, Error> {
        let publish = self.task.preparation_publisher();
        let opened = self.snapshots.prepare(&publish).await?;
        let view = self.task.recorder.journal.view();
        if let Some(plan) = view.setup.as_ref().filter(|_| opened.is_new) {
            copies::set_up(self.task.log().dir(), plan, &self.workplace(), &publish).await?;
        }
        if view.copy.is_some() && !self.is_original_guarded() {
            self.snapshots.record_original().await?;
        }
        Ok(opened)
    }

    fn is_original_guarded(&self) -> bool {
        let Launch {
            original, writable, ..
        } = &self.task.launch;
        let both = original.as_ref().zip(writable.as_ref());
        both.is_some_and(|(original, writable)| confinement::guards(writable, original))
    }

    pub(super) fn on_snapshot(&mut self, taken: Result<Snapshot, Error>) -> store::Result<()> {
        let snapshot = match taken {
            Ok(snapshot) => snapshot,
            Err(error) => return self.input(Input::Dropped(snapshots::refusal(error))),
        };
        self.input(Input::Snapshot(Box::new(snapshot.clone())))?;
        if snapshot.occasion == Occasion::Paste {
            self.snapshots.host.begin(snapshot);
        }
        Ok(())
    }

    /// An Enter after the paste may send the prompt.
    pub(super) fn pass_on_enter(&mut self) {
        let view = self.task.recorder.journal.view();
        if view.first_snapshot.is_some() || view.read_only {
            let turn = self.task.steps.begin_turn(self.task.recorder.now());
            self.snapshots.host.tell(turn);
        }
    }

    /// If the line that `used` is from was a step, that is among the actions after the `earlier` ones.
    pub(super) fn pass_on_step(&mut self, earlier: usize, mut used: ToolUse) -> store::Result<()> {
        let recorder = &self.task.recorder;
        let step = recorder
            .actions
            .iter()
            .skip(earlier)
            .find_map(|action| match action {
                Action::Step(step) => Some(step),
                _ => None,
            });
        let (Some(step), Some(instance)) = (step, &mut self.driver.instance) else {
            return Ok(());
        };
        let step =
            self.task
                .steps
                .logged(step, &mut used, recorder.clock.at(instance.caught_up_at));
        instance.censorship.note_writes(&step.calls);
        self.snapshots.host.tell_step(step);
        // Until a command is seen to have ended, any edit may be that command's.
        if !used.jobs.is_empty() || !self.commands.all().is_empty() {
            self.look_for_commands(used.jobs)?;
        }
        Ok(())
    }

    /// Tells the machine of those `denied` paths that the confinement has kept from being written.
    pub(super) fn pass_on_refusals(&mut self, denied: &[String]) -> store::Result<()> {
        let Launch { cwd, writable, .. } = &self.task.launch;
        let Some(writable) = writable else {
            return Ok(());
        };
        let paths = denied.iter().map(|path| canonical(&cwd.join(path)));
        let refused = Vec::from_iter(paths.filter(|path| confinement::forbids(writable, path)));
        if refused.is_empty() {
            return Ok(());
        }
        self.input(Input::WritesRefused(refused))
    }

    /// What became of the files.
    pub(super) async fn survey_files(&mut self) -> store::Result<Released> {
        let compared = self.unless_exiting(self.snapshots.host.compare());
        let journal = &self.task.recorder.journal;
        let mut released = Released {
            commands: journal.view().command_lines(),
            ..Released::default()
        };
        if journal.view().first_snapshot.is_some() {
            let work = self.unless_exiting(self.snapshots.host.conclude());
            let (work, original) = tokio::join!(work, compared);
            // Without it the Task is unsettled, and whoever looks next takes it.
            released.work = work.and_then(|work| work.or_trace("take the last snapshot"));
            released.original = original.flatten();
        } else if let Some(baseline) = self.baseline.take() {
            released.changed_files = self.ask_git(move || baseline.changes()).await;
        } else if self.task.config.policy.snapshots || journal.view().read_only {
            // freebuff never had the prompt, or had no way to the files.
            released.changed_files = Some(Vec::new());
            released.original = compared.await.flatten();
        }
        if self.is_original_guarded() {
            released.original = Some(Original::default());
        }
        Ok(released)
    }

    /// Waits for a snapshot, and not for long once the process is exiting.
    pub(super) fn unless_exiting<T, F: Future<Output = T>>(
        &self,
        snapshot: F,
    ) -> impl Future<Output = Option<T>> + use<T, F> {
        let stop_requests = self.task.stop_requests.clone();
        let out_of_time = async move {
            stop_requests.reached(Stop::Shutdown).await;
            tokio::time::sleep(HURRIED_SNAPSHOT).await;
        };
        async {
            tokio::select! {
                taken = snapshot => Some(taken),
                () = out_of_time => None,
            }
        }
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
