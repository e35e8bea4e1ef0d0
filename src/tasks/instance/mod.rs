//! Hosts an Instance: its process, its chat logs and its own stream.

mod lines;
mod listen;
mod tree;
mod user;

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, SystemTime};

use machine::instance::{Action, Input, Instance, InstanceId, Memory, Request, Why};
use machine::screen::Screen;
use machine::task::{Attached, TaskId};
use machine::{COLUMNS, ChatId, Key, Keyframe, Machine, Pid, ROWS, Stimulus};
use store::Log;

use self::lines::Lines;
pub(crate) use self::listen::Happening;
pub(super) use self::tree::mark;
pub(crate) use self::user::User;
use super::dumps::Dumps;
use super::hour::Hour;
use crate::Error;
use crate::config::Config;
use crate::confinement::{self, Identities};
use crate::files::SecretFiles;
use crate::files::copy::Relocation;
use crate::freebuff::{ChatDir, ChatTail, Launch, LaunchError, Logged, modified};
use crate::jobs::Censorship;
use crate::system::Environment;
use crate::system::console::Console;
use crate::system::processes;
use crate::system::pty::{Arrival, Pty, PtyEvent};
use crate::system::recorder::Recorder;
use crate::trace::OrTrace;

/// The variables that an Instance's commands get.
pub(super) fn launch_environment(launch: &Launch, config: &Config) -> Environment {
    let config = &mut config.clone();
    // Those that the settings add stay as they are written.
    if let Some(original) = &launch.original {
        config.environment =
            Relocation::new(original, &launch.target).environment(&config.environment);
    }
    match launch.writable {
        Some(_) => confinement::environment(config, &launch.target),
        None => config.for_freebuff(),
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
    /// The files and folders that its launch's writable paths led to when it started.
    allowed: Option<Identities>,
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
    lines: Lines,
    pub(super) censorship: Censorship,
    /// The rest of the current wake-up's output.
    backlog: VecDeque<Arrival>,
    /// Whether that wake-up is still being served.
    is_awake: bool,
    /// When the chat logs were last found to have nothing more.
    drained_at: Option<Duration>,
    /// Every line that has yet to be read was written after this, by the time awake.
    pub(crate) caught_up_at: Duration,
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
        secret_files: SecretFiles,
    ) -> Result<Self, NoInstance> {
        let start = user.start(config, &launch);
        let continues = start.continues.clone();
        let environment = launch_environment(&launch, config);
        let command = launch.prepare(config, environment, continues.as_ref())?;
        let first_input = user.first_input();
        let console = user.into_console();
        let size = console.as_ref().map_or((COLUMNS, ROWS), Console::size);
        let mut instance = Self {
            recorder: Recorder::open(log, |_| start)?,
            tail: ChatTail::new(launch.freebuff.chats(&launch.cwd), continues.as_ref()),
            lines: Lines {
                signatures: config.policy.signatures.clone(),
                pasted: String::new(),
            },
            censorship: Censorship::default(),
            dumps: Dumps::new(config, &launch),
            hour: Hour::before_start(config),
            allowed: launch.writable.as_deref().map(confinement::identities),
            launch,
            chat: None,
            pty: None,
            killed: BTreeSet::new(),
            console,
            backlog: VecDeque::new(),
            is_awake: false,
            drained_at: None,
            caught_up_at: Duration::ZERO,
            turn_ended: None,
            loan: None,
            observed: Vec::new(),
        };

        instance.censorship.go_by(secret_files);
        if continues.is_some() {
            instance.dumps.note_use();
        }
        instance.tell(first_input)?;
        let writable = instance.launch.writable.as_deref();
        match Pty::spawn(command, size, Some(mark(instance.id())), writable) {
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
        self.recorder.machine().screen()
    }

    pub(crate) fn id(&self) -> &InstanceId {
        self.recorder.journal.id()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.pty
            .as_ref()
            .is_some_and(|pty| processes::is_alive(&pty.known[0]))
    }

    /// Whether a person types in it.
    pub(crate) fn has_person(&self) -> bool {
        self.console.is_some()
    }

    /// Whether a turn of ours may have left its runtime's warnings on top of its screen.
    pub(super) fn may_be_overprinted(&self) -> bool {
        self.chat.is_some() && !self.has_person()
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
        let allowed = launch.writable.as_deref().map(confinement::identities);
        self.tell(Input::Requested(Request {
            task: task.clone(),
            continues: continues.cloned(),
            open_chat: self.chat.clone(),
            is_running: self.is_running(),
            has_same_launch: self.launch == *launch && self.allowed == allowed,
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

    pub(crate) fn send(&mut self, key: &Key) {
        if let Key::Paste(paste) = key {
            self.dumps.hide(paste.as_str());
            paste.as_str().clone_into(&mut self.lines.pasted);
        }
        if let Some(pty) = &self.pty {
            pty.send(key);
        }
    }

    pub(crate) fn chat_dir(&self, chat: &ChatId) -> ChatDir {
        self.tail.chat_dir(chat)
    }

    /// Serves the Instance's own stream for one happening. Nothing is lost if it is cancelled.
    pub(crate) async fn idle(&mut self) -> store::Result<()> {
        let happening = self
            .next(self.recorder.patience(), self.recorder.machine().is_idle())
            .await?;
        self.take(happening)?;
        self.check_saved()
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
            Happening::Logged(Logged::Line(chat, line, _)) => {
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
                    if !self.may_be_overprinted() {
                        let dump = self.dumps.mask(screen, false);
                        dump.write().or_trace("write a dump");
                    }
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
