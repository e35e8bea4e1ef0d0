//! Hosts an Instance: its process, its chat logs and its own stream.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, SystemTime};

use machine::chat::Account;
use machine::instance::{
    Action, Input, Instance, InstanceId, Memory, Purpose, Request, Start, Why,
};
use machine::screen::Screen;
use machine::task::{Attached, TaskId};
use machine::{COLUMNS, ChatId, Key, Keyframe, Machine, Pid, Process, ROWS, Stimulus};
use store::Log;

use super::dumps::Dumps;
use super::hour::Hour;
use crate::Error;
use crate::config::Config;
use crate::freebuff::{COMMAND_BROKER, ChatDir, ChatTail, Launch, LaunchError, Logged, modified};
use crate::system::console::{Console, Typed};
use crate::system::processes::Mark;
use crate::system::pty::{Arrival, Pty, PtyEvent};
use crate::system::recorder::Recorder;
use crate::system::{platform, processes};
use crate::trace::OrTrace;

/// How often the chat logs are read unprompted: with a watcher that reports in time, and without.
const POLL_WATCHED: Duration = Duration::from_millis(if cfg!(windows) { 20 } else { 250 });
const POLL_UNWATCHED: Duration = Duration::from_millis(10);
const POLL_IDLE: Duration = Duration::from_secs(1);
/// How long a launcher gets for the few renames that install an update.
const INSTALLING: Duration = Duration::from_secs(1);

/// What every process that an Instance starts has in its environment.
pub(super) fn mark(id: &InstanceId) -> Mark {
    Mark {
        name: "PI_FREEBUFF_INSTANCE",
        value: id.to_string(),
    }
}

/// What an Instance did next.
#[derive(Debug)]
pub(crate) enum Happening {
    Pty(Arrival),
    Logged(Logged),
    /// Nothing, but time has passed or one of its files has changed.
    Nothing,
}

/// Who an Instance is started for.
pub(crate) enum User<'a> {
    Task {
        id: &'a TaskId,
        /// The chat that it goes on in.
        continues: Option<&'a ChatId>,
        is_isolated: bool,
    },
    Probe,
    Person(Console),
}

impl User<'_> {
    fn start(&self, config: &Config, launch: &Launch) -> Start {
        let for_purpose = |purpose| Start {
            target: launch.target.clone(),
            is_in_copy: false,
            purpose,
            continues: None,
            policy: config.policy.clone(),
        };
        match *self {
            Self::Task {
                continues,
                is_isolated,
                ..
            } => Start {
                is_in_copy: is_isolated,
                continues: continues.cloned(),
                ..for_purpose(Purpose::Tasks)
            },
            Self::Probe => for_purpose(Purpose::Probe),
            Self::Person(_) => for_purpose(Purpose::Capture),
        }
    }

    fn first_input(&self) -> Input {
        match *self {
            Self::Task { id, .. } => Input::Wanted(id.clone(), Memory::Blank),
            Self::Probe | Self::Person(_) => Input::Opened,
        }
    }

    fn into_console(self) -> Option<Console> {
        match self {
            Self::Person(console) => Some(console),
            Self::Task { .. } | Self::Probe => None,
        }
    }
}

/// Why there is no Instance.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoInstance {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Log(#[from] store::Error),
}

impl From<NoInstance> for Error {
    fn from(error: NoInstance) -> Self {
        match error {
            NoInstance::Launch(cause) => cause.into(),
            NoInstance::Log(cause) => cause.into(),
        }
    }
}

/// One running freebuff. Dropping it kills the process.
pub(crate) struct HostedInstance {
    pub(crate) launch: Launch,
    /// The chat of its last turn.
    chat: Option<ChatId>,
    pub(super) dumps: Dumps,
    recorder: Recorder<Instance>,
    /// Gone once the machine has had it killed.
    pty: Option<Pty>,
    /// The pids that its tree had, once it has been killed.
    killed: BTreeSet<Pid>,
    console: Option<Console>,
    tail: ChatTail,
    /// The rest of the current wake-up's output.
    backlog: VecDeque<Arrival>,
    /// Whether that wake-up is still being served.
    is_awake: bool,
    /// When the chat logs were last found to have nothing more.
    drained_at: Option<Duration>,
    /// The chat log's time at the end of the last turn.
    turn_ended: Option<SystemTime>,
    /// The details for the Task that it has just been lent to.
    loan: Option<Attached>,
    hour: Hour,
    /// What it has seen while it was watched, for a probe or a capture to take.
    pub(crate) observed: Vec<Action>,
}

impl HostedInstance {
    /// Starts freebuff for `user`.
    pub(crate) fn spawn(
        log: &Log,
        config: &Config,
        launch: Launch,
        user: User<'_>,
    ) -> Result<Self, NoInstance> {
        let start = user.start(config, &launch);
        let continues = start.continues.clone();
        let command = launch.prepare(&config.environment, continues.as_ref())?;
        let first_input = user.first_input();
        let console = user.into_console();
        let size = console.as_ref().map_or((COLUMNS, ROWS), Console::size);
        let mut instance = Self {
            recorder: Recorder::open(log, |_| start)?,
            tail: ChatTail::new(launch.freebuff.chats(&launch.cwd), continues.as_ref()),
            dumps: Dumps::new(config, &launch),
            hour: Hour::before_start(config),
            launch,
            chat: None,
            pty: None,
            killed: BTreeSet::new(),
            console,
            backlog: VecDeque::new(),
            is_awake: false,
            drained_at: None,
            turn_ended: None,
            loan: None,
            observed: Vec::new(),
        };

        if continues.is_some() {
            instance.dumps.note_use();
        }
        instance.tell(first_input)?;
        match Pty::spawn(command, size, Some(mark(instance.id()))) {
            Ok(pty) => {
                let process = pty.known[0].clone();
                instance.pty = Some(pty);
                instance.tell(Input::Spawned(process))?;
                Ok(instance)
            }
            Err(error) => {
                instance.tell(Input::Stop(Why::Exited))?;
                Err(LaunchError::from(error).into())
            }
        }
    }

    /// Writes through a Task's connection from now on, so that stopping that Task hurries both.
    pub(crate) fn share_log(&mut self, log: &Log) {
        if log.dir() == self.recorder.journal.log().dir() {
            self.recorder.journal.reconnect(log.clone());
        }
    }

    pub(crate) fn pid(&self) -> Option<Pid> {
        self.pty.as_ref().map(Pty::pid)
    }

    /// Its screen, while no Task has it.
    pub(crate) fn screen(&self) -> String {
        self.recorder.machine().terminal().text()
    }

    pub(crate) fn id(&self) -> &InstanceId {
        self.recorder.journal.id()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.pty
            .as_ref()
            .is_some_and(|pty| processes::is_alive(&pty.known[0]))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.recorder.machine().is_finished()
    }

    pub(crate) fn is_saving(&self) -> bool {
        self.recorder.machine().is_saving()
    }

    /// Asks for the idle Instance, with the facts that its machine decides by. It is then either
    /// lent or ended, after some [`Self::idle`].
    pub(crate) fn request(
        &mut self,
        task: &TaskId,
        launch: &Launch,
        continues: Option<&ChatId>,
    ) -> store::Result<()> {
        if continues.is_none() {
            self.tail.retire();
        }
        self.tell(Input::Requested(Request {
            task: task.clone(),
            continues: continues.cloned(),
            open_chat: self.chat.clone(),
            is_running: self.is_running(),
            has_same_launch: self.launch == *launch,
        }))
    }

    /// Has it lent to the Task that records a person's turn.
    pub(crate) fn hand_to_capture(&mut self, task: &TaskId) -> store::Result<()> {
        self.tell(Input::Wanted(task.clone(), Memory::Kept))
    }

    /// The Instance's details, once, when it has been lent.
    pub(crate) fn take_loan(&mut self) -> Option<Attached> {
        self.loan.take()
    }

    /// Takes the Instance back from a Task that is done.
    pub(crate) fn take_back(
        &mut self,
        chat: Option<ChatId>,
        keyframe: Keyframe,
    ) -> store::Result<()> {
        self.turn_ended = chat
            .as_ref()
            .and_then(|chat| modified(&self.chat_dir(chat).log()));
        self.chat = chat;
        if let Some(pty) = &self.pty {
            self.hour.secure(pty);
        }
        self.dumps.note_use();
        self.tell(Input::Returned(keyframe))?;
        self.check_saved()
    }

    /// Kills it. If the log can't say so, the process still dies when this is dropped.
    pub(crate) fn end(&mut self, why: Why) {
        self.tell(Input::Stop(why))
            .or_trace("record an Instance's end");
    }

    /// Returns once a kill would not cost the hour that it is resuming. Nothing is lost if this is
    /// cancelled.
    pub(crate) async fn regain_hour(&mut self) -> store::Result<()> {
        while self.is_running()
            && self
                .pty
                .as_mut()
                .is_some_and(|pty| self.hour.is_at_risk(pty))
        {
            tokio::time::timeout(POLL_UNWATCHED, self.idle())
                .await
                .unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    /// A launcher installs its update however freebuff has ended, so a kill of freebuff alone keeps
    /// the hour too.
    fn let_launcher_install(&self, pty: &Pty) {
        if let Some(launcher) = pty
            .known
            .iter()
            .find(|process| self.launch.freebuff.has_update_in(process.pid))
        {
            processes::kill_descendants(launcher);
            processes::outwait(std::slice::from_ref(launcher), INSTALLING);
        }
    }

    pub(crate) fn send(&self, key: &Key) {
        if let Some(pty) = &self.pty {
            pty.send(key);
        }
    }

    pub(crate) fn chat_dir(&self, chat: &ChatId) -> ChatDir {
        self.tail.chat_dir(chat)
    }

    /// What its chat logs have given away.
    pub(crate) fn account(&self) -> &Account {
        &self.tail.account
    }

    /// Whether `pid` is in its tree, as far as that has been searched.
    pub(crate) fn knows(&self, pid: Pid) -> bool {
        self.pty.as_ref().is_some_and(|pty| pty.knows(pid))
    }

    /// Looks at the process tree. If commands are running in it, returns those of their lines that
    /// can be read, without the account's secrets.
    pub(crate) fn running_commands(&mut self) -> store::Result<Option<Vec<String>>> {
        let running = self
            .pty
            .as_mut()
            .and_then(|pty| pty.survey().commands_under(COMMAND_BROKER));
        self.log_processes()?;
        let redact = |line| self.account().remove_from(line);
        Ok(running.map(|lines| lines.into_iter().map(redact).collect()))
    }

    /// Serves the Instance's own stream for one happening. Nothing is lost if it is cancelled.
    pub(crate) async fn idle(&mut self) -> store::Result<()> {
        let happening = self
            .next(self.recorder.patience(), self.recorder.machine().is_idle())
            .await?;
        self.take(happening)?;
        self.check_saved()
    }

    /// The next happening, within `patience`. Each wake-up gives the output so far, then the new
    /// lines, then [`Happening::Nothing`]. With `may_batch`, output may pile up first. Nothing is
    /// lost if this is cancelled.
    pub(crate) async fn next(
        &mut self,
        patience: Duration,
        may_batch: bool,
    ) -> store::Result<Happening> {
        // A flood must not keep a cancel from being heard.
        tokio::task::coop::consume_budget().await;

        if !self.is_awake {
            self.sleep(patience, may_batch && self.console.is_none())
                .await?;
            self.backlog = self.pending().into();
            self.is_awake = true;
        }
        if let Some(arrival) = self.backlog.pop_front() {
            return Ok(Happening::Pty(arrival));
        }
        let logged = if self.until_poll().is_zero() {
            self.read_line()?
        } else {
            None
        };
        self.is_awake = logged.is_some();
        Ok(logged.map_or(Happening::Nothing, Happening::Logged))
    }

    async fn sleep(&mut self, patience: Duration, may_batch: bool) -> store::Result<()> {
        let longest = patience.min(self.until_poll());
        let Some(pty) = &self.pty else { return Ok(()) };
        tokio::select! {
            biased;
            () = self.tail.changed() => self.drained_at = None,
            Some(typed) = async { self.console.as_mut()?.next().await } => {
                if let Typed::Keys(keys) = &typed {
                    self.dumps.note_typing(keys);
                    self.recorder.input(Input::Typed(keys.len()))?;
                }
                typed.pass_to(pty);
            }
            () = pty.arrived(may_batch) => {}
            // No timer should decide while a line that it depends on is on disk.
            () = tokio::time::sleep(longest) => self.drained_at = None,
        }
        Ok(())
    }

    fn until_poll(&self) -> Duration {
        let interval = if self.recorder.machine().is_idle() {
            POLL_IDLE
        } else if self.tail.is_watching() {
            POLL_WATCHED
        } else {
            POLL_UNWATCHED
        };
        self.drained_at.map_or(Duration::ZERO, |at| {
            (at + interval).saturating_sub(platform::awake_time())
        })
    }

    /// The output that has arrived and not been taken. A person's terminal gets it now, and as it
    /// is.
    pub(crate) fn pending(&mut self) -> Vec<Arrival> {
        let new = self.pty.as_mut().map(Pty::pending).unwrap_or_default();
        if let Some(console) = &self.console {
            for (_, event) in &new {
                console.echo(event);
            }
        }
        let blotted = new.into_iter().map(|(at, event)| match event {
            PtyEvent::Output(output) => (at, PtyEvent::Output(self.tail.account.blot(output))),
            exit => (at, exit),
        });
        self.backlog.drain(..).chain(blotted).collect()
    }

    /// The next line that is on disk now.
    pub(crate) fn read_line(&mut self) -> store::Result<Option<Logged>> {
        let Some(pty) = &mut self.pty else {
            return Ok(None);
        };
        let logged = self.tail.next(|pid| {
            pty.knows(pid) || pty.survey().members.iter().any(|member| member.pid == pid)
        });
        self.drained_at = logged.is_none().then(platform::awake_time);
        self.log_processes()?;
        Ok(logged)
    }

    /// The errors that it logged last, and that were still unread when it was killed.
    pub(crate) fn unread_errors(&mut self) -> Vec<Logged> {
        let lines = std::iter::from_fn(|| self.tail.next(|pid| self.killed.contains(&pid)));
        lines
            .filter(|logged| matches!(logged, Logged::Line(_, line) if line.error.is_some()))
            .collect()
    }

    /// Logs how the tree has changed, so that another process could kill it.
    fn log_processes(&mut self) -> store::Result<()> {
        let Some(pty) = &self.pty else { return Ok(()) };
        let logged = &self.recorder.journal.view().processes;
        let only_in = |these: &[Process], those: &[Process]| -> Vec<_> {
            these
                .iter()
                .filter(|process| !those.contains(process))
                .cloned()
                .collect()
        };
        let joined = only_in(&pty.known, logged);
        let left = only_in(logged, &pty.known);
        if !joined.is_empty() {
            self.recorder.input(Input::Joined(joined))?;
        }
        if !left.is_empty() {
            self.recorder.input(Input::Left(left))?;
        }
        Ok(())
    }

    fn check_saved(&mut self) -> store::Result<()> {
        let is_saved = |chat| self.chat_dir(chat).is_saved_since(self.turn_ended);
        if self.is_saving() && self.chat.as_ref().is_none_or(is_saved) {
            self.recorder.input(Input::Saved)?;
        }
        self.perform()
    }

    fn take(&mut self, happening: Happening) -> store::Result<()> {
        match happening {
            Happening::Pty((at, PtyEvent::Output(output))) => self.recorder.output(at, &output),
            Happening::Pty((_, PtyEvent::Exited(_))) => {
                self.recorder.input(Input::Stop(Why::Exited))
            }
            Happening::Logged(Logged::Line(chat, line)) => {
                self.recorder.input(Input::Chat(chat, line))
            }
            Happening::Logged(Logged::TooLong) | Happening::Nothing => {
                self.recorder.feed(Stimulus::Tick)
            }
        }
    }

    fn tell(&mut self, input: Input) -> store::Result<()> {
        if !self.has_ended() {
            self.recorder.input(input)?;
        }
        self.perform()
    }

    fn kill(&mut self) -> store::Result<()> {
        // If we die between freezing the tree and killing it, the log must name it all.
        if let Some(pty) = &mut self.pty {
            pty.survey();
            self.killed.clone_from(&pty.ever_known);
        }
        let logged = self.log_processes();
        // Dropping the terminal kills the tree, whether or not the log took that.
        if let Some(pty) = self.pty.take() {
            self.hour.secure(&pty);
            self.let_launcher_install(&pty);
        }
        self.loan = None;
        logged?;
        self.recorder.input(Input::Killed)
    }

    fn perform(&mut self) -> store::Result<()> {
        while let Some(action) = self.recorder.actions.pop_front() {
            match action {
                Action::CatchUp => {
                    for event in self.pending() {
                        self.take(Happening::Pty(event))?;
                    }
                    self.recorder.input(Input::CaughtUp)?;
                }
                Action::Send(key) => self.send(&key),
                Action::Lend(_, keyframe) => {
                    let instance = self.id().clone();
                    self.loan = self.pty.as_ref().map(|pty| Attached {
                        instance,
                        pid: pty.pid(),
                        keyframe,
                        rival: None,
                        saved_model: None,
                    });
                }
                Action::Kill(_) => self.kill()?,
                Action::Ended(_) => self.recorder.journal.seal()?,
                // The log has the screen too, so a dump that can't be written loses nothing.
                Action::Dump(_, ref screen) => {
                    self.dumps.write(screen, false).or_trace("write a dump");
                    self.observed.push(action);
                }
                // From a composer, a person can open their earlier chats.
                Action::Saw(
                    Screen::Welcome | Screen::Ready | Screen::Lapsed | Screen::Draft,
                    _,
                ) if self.console.is_some() => {
                    self.dumps.note_use();
                    self.observed.push(action);
                }
                Action::Saw(..) | Action::TurnBegan => self.observed.push(action),
                // `spawn` does the first, once this returns.
                Action::Spawn | Action::Idle | Action::Halt(_) => {}
            }
        }
        Ok(())
    }
}
