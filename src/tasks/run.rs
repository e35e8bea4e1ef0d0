//! One Task on one driver: gets it an Instance, tells it what happens, and does what it decides.

use std::time::{Duration, SystemTime};

use machine::files::{Occasion, Snapshot};
use machine::instance::Why;
use machine::task::{Action, Attached, Input, Release, Released};
use machine::{ChatId, Key, Machine, Millis, Stimulus};

use super::instance::{Happening, HostedInstance, NoInstance, User};
use super::request::{cannot_follow, check_halt};
use super::snapshots::{self, Snapshots};
use super::stop_requests::Stop;
use super::{Driver, HostedTask};
use crate::Error;
use crate::files::Baseline;
use crate::freebuff::{ChatDir, Logged};
use crate::jobs::History;
use crate::system::pty::PtyEvent;
use crate::system::wait::Wait;
use crate::trace::{Cause, OrTrace};

/// How often a quiet turn's process tree is searched for a command, at the most.
const COMMAND_CHECK: Millis = Millis::secs(1);
/// How long init may take to reap a killed launcher's child. A container's can be slow.
const REAPING: Duration = Duration::from_secs(3);
/// How long the last snapshot may hold up a process that is exiting. After that, whoever looks next
/// takes it.
const HURRIED_SNAPSHOT: Duration = Duration::from_millis(700);
/// How long a Task that ends early may wait for its Instance to resume the hour. A cancel has 5 s
/// in all.
const REGAINING: Duration = Duration::from_secs(3);
/// How long git may hold up a Task that is being stopped.
const HURRIED_GIT: Duration = Duration::from_millis(300);

/// One Task on one driver.
pub(super) struct Run<'a> {
    driver: &'a mut Driver,
    task: &'a mut HostedTask,
    snapshots: Snapshots,
    /// What git said of the files at the start, for a Task that takes no snapshots.
    baseline: Option<Baseline>,
    /// When the Instance's tree was last searched for commands.
    searched_at: Millis,
    /// Whether commands were running then, with those of their lines that could be read.
    running_commands: Option<Vec<String>>,
    /// The model that the user had saved before this Instance could change that.
    saved_model: Option<String>,
    /// The time of the last save of the chat that was read.
    save_read: Option<SystemTime>,
}

impl<'a> Run<'a> {
    pub(super) fn new(driver: &'a mut Driver, task: &'a mut HostedTask) -> Self {
        let snapshots = Snapshots::new(task.log(), task.recorder.journal.view(), &task.config);
        Self {
            driver,
            task,
            snapshots,
            baseline: None,
            searched_at: Millis(0),
            running_commands: None,
            saved_model: None,
            save_read: None,
        }
    }

    pub(super) async fn drive(mut self) -> store::Result<()> {
        match self.claim().await {
            Ok(Input::Claimed) => {
                self.input(Input::Claimed)?;
                self.task.publish();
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

    /// Does the slow part of knowing the files, before freebuff is started.
    async fn record_files(&mut self) -> store::Result<()> {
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

    fn begin_snapshot(&mut self, occasion: Occasion) {
        self.snapshots
            .begin(occasion, self.task.recorder.journal.view().steps);
    }

    fn on_snapshot(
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

    async fn finish(mut self) -> store::Result<()> {
        while !self.task.recorder.machine().is_finished() {
            match self.task.recorder.actions.pop_front() {
                Some(action) => self.perform(action).await?,
                None => self.listen().await?,
            }
        }
        Ok(())
    }

    fn input(&mut self, input: Input) -> store::Result<()> {
        self.task.recorder.input(input)
    }

    fn obey_stop(&mut self) -> store::Result<()> {
        let stop = self.task.stop_requests.take();
        self.input(stop)
    }

    /// Waits for the Task's turn and clears the machine, unless it is stopped first.
    async fn claim(&mut self) -> Result<Input, Error> {
        let log = self.task.log().clone();
        let stop_requests = self.task.stop_requests.clone();
        tokio::select! {
            biased;
            () = stop_requests.arrived() => return Ok(self.task.stop_requests.take()),
            turn = self.driver.take_turn(self.task) => turn?,
        }
        if self.task.stop_requests.check() {
            return Ok(self.task.stop_requests.take());
        }
        check_halt(&log)?;
        if let Some(earlier) = &self.task.follow_up {
            let chats = self.task.launch.freebuff.chats(&self.task.launch.cwd);
            if !ChatDir(chats.join(earlier.chat.as_str())).can_continue() {
                return Err(
                    cannot_follow(&earlier.task, "has no chat that freebuff could load").into(),
                );
            }
        }
        self.driver.clear_machine(&log)?;
        Ok(Input::Claimed)
    }

    /// Gives the Task the idle Instance if that can serve it, or else a new one.
    async fn attach(&mut self) -> store::Result<()> {
        self.saved_model = self.task.launch.freebuff.saved_model();
        let chat = self
            .task
            .follow_up
            .as_ref()
            .map(|earlier| earlier.chat.clone());
        if let Some(loan) = self.borrow_idle_instance(chat.as_ref()).await? {
            return self.lend(loan);
        }
        // It has ended itself, unless the Task was stopped in the middle of a `/new`.
        self.driver.end_instance(Why::Unsuitable);

        // freebuff takes a killed but unreaped process for a running rival.
        let reaping = Wait::up_to(REAPING);
        while self.task.launch.freebuff.has_unreaped_instance()
            && !self.task.stop_requests.check()
            && reaping.again().await
        {}
        if self.task.stop_requests.check() {
            return self.obey_stop();
        }
        self.spawn(chat.as_ref())
    }

    /// Asks for the idle Instance, and waits until that has lent or ended itself.
    async fn borrow_idle_instance(
        &mut self,
        continues: Option<&ChatId>,
    ) -> store::Result<Option<Attached>> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(None);
        };
        instance.request(
            self.task.recorder.journal.id(),
            &self.task.launch,
            continues,
        )?;
        while !instance.has_ended() {
            if let Some(loan) = instance.take_loan() {
                return Ok(Some(loan));
            }
            tokio::select! {
                biased;
                () = self.task.stop_requests.arrived() => break,
                result = instance.idle() => result?,
            }
        }
        Ok(None)
    }

    fn spawn(&mut self, continues: Option<&ChatId>) -> store::Result<()> {
        let view = self.task.recorder.journal.view();
        let user = User::Task {
            id: &view.id,
            continues,
            is_isolated: view.copy.is_some(),
        };
        let launch = self.task.launch.clone();
        match HostedInstance::spawn(self.task.log(), &self.task.config, launch, user) {
            Ok(instance) => match self.driver.instance.insert(instance).take_loan() {
                Some(loan) => self.lend(loan),
                None => Ok(()),
            },
            Err(NoInstance::Launch(cause)) => self.input(Input::SpawnFailed(cause.to_string())),
            Err(NoInstance::Log(error)) => Err(error),
        }
    }

    fn lend(&mut self, loan: Attached) -> store::Result<()> {
        if let Some(lock) = &mut self.driver.lock {
            lock.show_instance(loan.pid)?;
        }
        let records = self.task.launch.freebuff.live_records();
        let is_ours = |pid| {
            self.driver
                .instance
                .as_ref()
                .is_some_and(|instance| instance.knows(pid))
        };
        let rival = records
            .into_iter()
            .map(|record| record.pid)
            .find(|&pid| !is_ours(pid));
        self.input(Input::Attached(Attached {
            rival,
            saved_model: self.saved_model.clone(),
            ..loan
        }))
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
                        // freebuff logs a command only when its step ends, which this one may never
                        // do.
                if in_turn {
                            self.look_for_commands()?;
                        }
        self.obey_stop()
                    }
                    (occasion, taken) = self.snapshots.taken() => {
                        self.on_snapshot(occasion, taken)?;
                        if self.snapshots.is_due() {
                            self.begin_snapshot(Occasion::Step);
                        }
                        Ok(())
                    }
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
            Happening::Logged(Logged::Line(chat, line)) => self.input(Input::Chat(chat, line)),
            Happening::Logged(Logged::TooLong) => self.input(Input::LongLine),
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

    /// Finds out the things that don't announce themselves, when they could matter.
    fn look_around(&mut self) -> store::Result<()> {
        // A command must be found well before the turn would count as frozen.
        let interval = COMMAND_CHECK.min(Millis(self.task.config.policy.watchdog.freeze_ms.0 / 3));
        if let Some(quiet_since) = self.task.recorder.machine().quiet_since()
            && self.task.recorder.now() >= quiet_since.max(self.searched_at) + interval
        {
            self.look_for_commands()?;
        }
        self.read_saved_chat()
    }

    /// Reads freebuff's save of the chat, while that could say why the turn has stopped.
    fn read_saved_chat(&mut self) -> store::Result<()> {
        let Some(instance) = &self.driver.instance else {
            return Ok(());
        };
        let recorder = &mut self.task.recorder;
        // On Windows a reader makes a save fail, so each is opened once, after it has landed.
        if let Some(chat) = recorder.machine().unexplained_chat()
            && let chat = instance.chat_dir(chat)
            && let Some(saved_at) = chat.saved_at()
            && self.save_read.replace(saved_at) != Some(saved_at)
            && let Some(message) = chat.last_message()
        {
            let redact = |text| instance.account().remove_from(text);
            if let Some(questions) = message.questions() {
                let redacted = questions.into_iter().map(|question| question.map(redact));
                recorder.input(Input::Questions(redacted.collect()))?;
            }
            if let Some(error) = message.user_error {
                recorder.input(Input::UserError(redact(error)))?;
            }
        }
        Ok(())
    }

    /// Tells the machine what has changed about the commands that the Instance is running.
    fn look_for_commands(&mut self) -> store::Result<()> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(());
        };
        let running = instance.running_commands()?;
        self.searched_at = self.task.recorder.now();
        let before = std::mem::replace(&mut self.running_commands, running.clone());
        if before.is_some() != running.is_some() {
            self.input(Input::Command(running.is_some()))?;
        }
        match running {
            Some(lines) if !lines.is_empty() && before.as_ref() != Some(&lines) => {
                self.input(Input::Running(lines))
            }
            _ => Ok(()),
        }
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
                if let Some(instance) = &mut self.driver.instance {
                    if let Key::Paste(paste) = &key {
                        instance.dumps.hide(paste.as_str());
                    }
                    instance.send(&key);
                }
            }
            // The log has the screen too, so a dump that can't be written loses nothing.
            Action::Dump(_, screen) => {
                let is_in_turn = self.task.recorder.journal.view().was_acked();
                if let Some(instance) = &mut self.driver.instance {
                    instance
                        .dumps
                        .write(&screen, is_in_turn)
                        .or_trace("write a dump");
                }
            }
            Action::Replace => {
                self.driver.end_instance(Why::Unsuitable);
                self.attach().await?;
            }
            Action::Release(release) => self.release(release).await?,
            Action::Snapshot => self.begin_snapshot(Occasion::Paste),
            Action::Step(_) => {
                self.task.publish();
                if self.task.config.policy.snapshots {
                    self.begin_snapshot(Occasion::Step);
                }
            }
            Action::Phase(..) | Action::Warn(_) => self.task.publish(),
            Action::Queue(_) | Action::Saw(..) | Action::Halt(_) | Action::Ended(_) => {}
        }
        Ok(())
    }

    async fn release(&mut self, release: Release) -> store::Result<()> {
        // The kill may install another.
        let freebuff_version = self.task.launch.freebuff.version();
        let machine = self.task.recorder.machine();
        match (release, &mut self.driver.instance) {
            (Release::Keep, Some(instance)) => {
                self.snapshots.supersede();
                instance.take_back(machine.chat().cloned(), machine.terminal().keyframe())?
            }
            _ => self.kill().await?,
        }
        let released = self.survey_files().await?;
        self.input(Input::Released(Released {
            freebuff_version,
            ..released
        }))
    }

    /// What became of the files.
    async fn survey_files(&mut self) -> store::Result<Released> {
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
