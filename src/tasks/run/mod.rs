//! One Task on one driver: gets it an Instance, tells it what happens, and does what it decides.
//!
//! This file has the loop. The others have what comes before it, and what it asks for.

mod check;
mod commands;
mod drift;
mod files;
mod look;
mod start;

use std::time::{Duration, SystemTime};

use machine::files::Occasion;
use machine::instance::Why;
use machine::task::{Action, Input, Release, Released};
use machine::{HasTerminal, Key, Machine, Millis, Stimulus};
use tokio::task::JoinHandle;

use self::commands::Commands;
use self::drift::StrangeScreens;
use super::instance::{Happening, HostedInstance};
use super::snapshots::Snapshots;
use super::stop_requests::Stop;
use super::{Driver, HostedTask};
use crate::Error;
use crate::files::{Baseline, SecretFiles};
use crate::freebuff::Logged;
use crate::jobs::check::RunningCheck;
use crate::system::pty::PtyEvent;

/// How long a Task that ends early may wait for its Instance to resume the hour. A cancel has 5 s
/// in all.
const REGAINING: Duration = Duration::from_secs(3);

/// One Task on one driver.
pub(super) struct Run<'a> {
    driver: &'a mut Driver,
    task: &'a mut HostedTask,
    snapshots: Snapshots,
    /// The search of the Target for secrets, until the Instance has its result.
    secret_search: Option<JoinHandle<SecretFiles>>,
    /// What git said of the files at the start, for a Task that takes no snapshots.
    baseline: Option<Baseline>,
    /// When the Instance's tree was last searched for commands.
    searched_at: Millis,
    /// Those that were running then.
    commands: Commands,
    check: Option<RunningCheck>,
    /// The model that the user had saved before this Instance could change that.
    saved_model: Option<String>,
    /// The time of the last save of the chat that was read.
    save_read: Option<SystemTime>,
    strange_screens: StrangeScreens,
}

impl<'a> Run<'a> {
    pub(super) fn new(driver: &'a mut Driver, task: &'a mut HostedTask) -> Self {
        let snapshots = Snapshots::new(task);
        Self {
            driver,
            task,
            snapshots,
            secret_search: None,
            baseline: None,
            searched_at: Millis(0),
            commands: Commands::default(),
            check: None,
            saved_model: None,
            save_read: None,
            strange_screens: StrangeScreens::default(),
        }
    }

    pub(super) async fn drive(mut self) -> store::Result<()> {
        match self.claim().await {
            Ok(Input::Claimed) => {
                self.input(Input::Claimed)?;
                self.task.publish();
                self.secret_search = Some(self.search_for_secrets());
                self.record_files().await?;
                if !self.task.recorder.machine().is_finished() {
                    self.attach().await?;
                }
            }
            Ok(stop) => self.input(stop)?,
            // Its waiter has given up, and the Task has ended itself.
            Err(Error::Refused(_)) if self.task.recorder.machine().is_finished() => {}
            Err(Error::Refused(refusal)) => self.input(Input::Dropped(refusal))?,
            Err(Error::Log(error)) => return Err(error),
            Err(error) => self.input(Input::LogFailed(error.to_string()))?,
        }
        self.finish().await
    }

    /// Records the turn that a person has started on the driver's Instance.
    pub(super) async fn observe(mut self) -> store::Result<()> {
        self.input(Input::Claimed)?;
        if let Some(instance) = &mut self.driver.instance {
            instance.hand_to_capture(self.task.recorder.journal.id())?;
            if let Some(loan) = instance.take_loan() {
                self.lend(loan)?;
            }
        }
        self.finish().await
    }

    async fn finish(mut self) -> store::Result<()> {
        while !self.task.recorder.machine().is_finished() {
            match self.task.recorder.actions.pop_front() {
                Some(action) => self.perform(action).await?,
                None if self.check.is_some() => self.listen_to_check().await?,
                None => self.listen().await?,
            }
        }
        self.dump_signs_of_drift();
        Ok(())
    }

    fn input(&mut self, input: Input) -> store::Result<()> {
        self.task.recorder.input(input)
    }

    fn obey_stop(&mut self) -> store::Result<()> {
        let stop = self.task.stop_requests.take();
        self.input(stop)
    }

    /// Waits for one thing to happen, and tells the machine.
    async fn listen(&mut self) -> store::Result<()> {
        let Some(instance) = &mut self.driver.instance else {
            return self.input(Input::Shutdown);
        };
        // During a turn, no key depends on the screen.
        let in_turn = self.task.recorder.machine().quiet_since().is_some();
        let patience = self.task.recorder.patience();
        tokio::select! {
            biased;
            () = self.task.stop_requests.arrived() => {
                // freebuff logs a command only when its step ends, which this one may never do.
                if in_turn {
                    self.look_for_commands(Vec::new())?;
                }
                self.obey_stop()
            }
            taken = self.snapshots.taken() => self.on_snapshot(taken),
            happening = instance.next(patience, in_turn) => self.take(happening?),
        }
    }

    fn take(&mut self, happening: Happening) -> store::Result<()> {
        match happening {
            Happening::Pty((at, PtyEvent::Output(output))) => {
                self.task.recorder.output(at, &output)
            }
            Happening::Pty((_, PtyEvent::Exited(status))) => {
                self.read_lines()?;
                // A canceller that got no answer has ended the Instance itself.
                if self.task.stop_requests.check() {
                    self.obey_stop()?;
                }
                self.input(Input::Exited(status))
            }
            Happening::Logged(Logged::Line(chat, line, used)) => {
                self.pass_on_refusals(&used.denied)?;
                let earlier = self.task.recorder.actions.len();
                self.input(Input::Chat(chat, line))?;
                self.pass_on_step(earlier, used)
            }
            Happening::Logged(Logged::TooLong) => {
                self.snapshots.host.tell_step(self.task.steps.unreadable());
                self.input(Input::LongLine)
            }
            Happening::Nothing => self
                .look_around()
                .and_then(|()| self.task.recorder.feed(Stimulus::Tick)),
        }
    }

    /// Passes on every chat-log line that is on disk now.
    fn read_lines(&mut self) -> store::Result<()> {
        while let Some(instance) = &mut self.driver.instance
            && let Some(logged) = instance.read_line()?
        {
            self.take(Happening::Logged(logged))?;
            // Steps can pile up here, and nothing that is left to do for one needs its text.
            for action in &mut self.task.recorder.actions {
                if let Action::Step(step) = action {
                    step.text = String::new();
                }
            }
        }
        Ok(())
    }

    async fn perform(&mut self, action: Action) -> store::Result<()> {
        match action {
            Action::CatchUp => {
                self.read_lines()?;
                let pending = self
                    .driver
                    .instance
                    .as_mut()
                    .map(HostedInstance::pending)
                    .unwrap_or_default();
                for event in pending {
                    self.take(Happening::Pty(event))?;
                }
                self.input(Input::CaughtUp)?;
            }
            Action::Send(key) => {
                if key == Key::Enter {
                    self.pass_on_enter();
                }
                if let Some(instance) = &mut self.driver.instance {
                    instance.send(&key);
                }
            }
            Action::Saw(screen, level) => self.strange_screens.note(screen, level),
            Action::Dump(_, screen) => self.dump(screen),
            Action::Replace => {
                self.driver.end_instance(Why::Unsuitable);
                self.attach().await?;
            }
            Action::Release(release) => self.release(release).await?,
            Action::Check => self.start_check(),
            Action::EndCheck => self.end_check().await?,
            Action::Snapshot => self.snapshots.begin(Occasion::Paste),
            Action::Step(_) | Action::Phase(..) | Action::Warn(_) => self.task.publish(),
            Action::Queue(_) | Action::Halt(_) | Action::Ended(_) => {}
        }
        Ok(())
    }

    async fn release(&mut self, release: Release) -> store::Result<()> {
        // The kill may install another.
        let freebuff_version = self.task.launch.freebuff.version();
        let killed_jobs = self.kill_jobs()?;
        let machine = self.task.recorder.machine();
        match (release, &mut self.driver.instance) {
            (Release::Keep, Some(instance)) => {
                self.snapshots.host.tell(machine::files::Input::TurnEnded);
                instance.take_back(machine.chat().cloned(), machine.terminal().keyframe())?
            }
            _ => self.kill().await?,
        }
        let released = self.survey_files().await?;
        self.input(Input::Released(Released {
            killed_jobs,
            freebuff_version,
            ..released
        }))
    }

    async fn kill(&mut self) -> store::Result<()> {
        let Some(mut instance) = self.driver.instance.take() else {
            return Ok(());
        };
        // A freebuff that is still starting may have taken the hour's record, and not yet written
        // its own.
        if !self.task.recorder.journal.view().was_acked() {
            tokio::select! {
                biased;
                () = self.task.stop_requests.reached(Stop::Shutdown) => {}
                _ = tokio::time::timeout(REGAINING, instance.regain_hour()) => {}
            }
        }
        instance.end(Why::TaskFailed);
        // A refusal counts even if it was logged in the last moment.
        for line in instance.unread_errors() {
            self.take(Happening::Logged(line))?;
        }
        Ok(())
    }
}
