//! Hosts a Worker: its agent's process, its mailbox and its stream. This is a process of its own.
//!
//! Work on the files can take seconds. Meanwhile the window is served, and all else that happens
//! waits in a backlog, so the machine hears of it in the order that it would have without the wait.

mod assignment;
mod files;
mod window;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use machine::worker::{Action, Activity, Body, Heartbeats, Input, Letter, Window, Worker};
use machine::{COLUMNS, Machine, Millis, Process, ROWS, Stimulus};
use store::{Job, Mailbox, PluginDir};
use tokio::time::{MissedTickBehavior, interval, sleep};

pub(crate) use self::assignment::{Assignment, ID_VAR, ROLE_VAR};
use self::files::{FileWork, HostedFiles};
pub(crate) use self::window::{Opener, SUBCOMMAND, in_background};
use super::Spool;
use crate::Error;
use crate::jobs::Censorship;
use crate::jobs::check::RunningCheck;
use crate::jobs::ticket::Ticket;
use crate::system::ConsoleError;
use crate::system::console::{Console, Typed};
use crate::system::pty::{Pty, PtyEvent, SpawnError};
use crate::system::recorder::Recorder;
use crate::system::typing::Typing;
use crate::system::{platform, processes};

const READ_MAIL: Duration = Duration::from_millis(50);
const CHECK_OTHERS: Duration = Duration::from_secs(1);
/// How long after a key from `attach` its answer is waited for.
const ECHO: Millis = Millis::secs(3);

/// Runs the Worker of a ticket to its end.
pub(crate) async fn host(ticket: &Ticket) -> Result<(), Error> {
    let hung_up = platform::terminated().map_err(Error::failed("Signals can't be heard"))?;
    let assignment: Assignment = ticket.redeem()?;
    let start = &assignment.start;
    let log = crate::log::open(&PluginDir(assignment.plugin_dir.clone()))?;
    let spool = Spool::of(log.dir(), &start.id);
    spool.create()?;
    let recorder = Recorder::open_as(&log, start.id.clone(), start.clone())?;
    let job = Job::from_stream(recorder.journal.view().clone());
    let mut host = Host {
        mailbox: log.mailbox(&start.id),
        files: HostedFiles::new(&log, &assignment, recorder.clock),
        censorship: Censorship::of(job.target(), job.copy(), &assignment.environment()),
        recorder,
        file_work: None,
        check: None,
        backlog: VecDeque::new(),
        is_hung_up: false,
        spool,
        heartbeats: Heartbeats::default(),
        has_had_mail: false,
        attached_until: Millis(0),
        lead: start.lead.clone(),
        pty: None,
        console: None,
        typing: Typing::default(),
    };
    let spawned = match host.spawn(&assignment) {
        Ok(agent) => Input::Spawned(agent),
        Err(cause) => Input::SpawnFailed(format!("The agent could not be started: {cause}.")),
    };
    host.recorder.input(spawned)?;
    let served = host.serve(hung_up).await;
    host.spool.remove();
    Ok(served?)
}

/// With no check, it waits for ever.
async fn exit_of(check: Option<&mut RunningCheck>) {
    match check {
        Some(check) => check.exited().await,
        None => std::future::pending().await,
    }
}

/// Why a Worker has no agent.
#[derive(Debug, thiserror::Error)]
enum NoAgent {
    #[error("{} no longer exists", .0.display())]
    NoDirectory(PathBuf),
    #[error(transparent)]
    Window(#[from] ConsoleError),
    #[error(transparent)]
    Terminal(#[from] SpawnError),
    #[error(transparent)]
    Log(#[from] store::Error),
}

/// Dropping it kills the agent.
struct Host {
    recorder: Recorder<Worker>,
    mailbox: Mailbox,
    files: HostedFiles,
    censorship: Censorship,
    file_work: Option<FileWork>,
    check: Option<RunningCheck>,
    /// The inputs that the machine has yet to get. They wait only while there is work on the files.
    backlog: VecDeque<Input>,
    is_hung_up: bool,
    spool: Spool,
    heartbeats: Heartbeats,
    /// Whether the agent has written since the heartbeats were last checked.
    has_had_mail: bool,
    /// Until when output is logged at once, for a person who reads it from there as they type.
    attached_until: Millis,
    /// Until it is found dead.
    lead: Option<Process>,
    pty: Option<Pty>,
    console: Option<Console>,
    typing: Typing,
}

impl Host {
    fn spawn(&mut self, assignment: &Assignment) -> Result<Process, NoAgent> {
        let start = &assignment.start;
        let mut size = (COLUMNS, ROWS);
        if start.window != Window::None {
            let console = self.console.insert(Console::open()?.titled(&start.title));
            size = console.size();
            self.resize(size)?;
        }
        // The PTY library would silently use the home directory instead.
        if !start.agent_cwd().is_dir() {
            return Err(NoAgent::NoDirectory(start.agent_cwd()));
        }
        let pty = self
            .pty
            .insert(Pty::spawn(assignment.command(), size, None, None)?);
        Ok(pty.known[0].clone())
    }

    async fn serve(&mut self, hung_up: impl Future<Output = ()>) -> store::Result<()> {
        let mut hung_up = std::pin::pin!(hung_up);
        let [mut mail, mut others] = [READ_MAIL, CHECK_OTHERS].map(interval);
        for timer in [&mut mail, &mut others] {
            timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        }

        self.advance()?;
        while !self.recorder.machine().is_finished() {
            let is_busy_with_files = self.file_work.is_some();
            tokio::select! {
                () = &mut hung_up, if !self.is_hung_up => self.hang_up(),
                Some(typed) = async { Some(self.console.as_mut()?.next().await) }, if !self.is_hung_up => self.on_typed(typed)?,
                Some(event) = async { Some(self.pty.as_mut()?.next().await) } => self.on_event(event)?,
                Some(inputs) = async { Some(self.file_work.as_mut()?.await) } => {
                    self.file_work = None;
                    inputs.into_iter().try_for_each(|input| self.recorder.input(input))?;
                }
                () = exit_of(self.check.as_mut()), if !is_busy_with_files => self.end_check(),
                _ = mail.tick() => {
                    self.read_mail()?;
                    self.read_spool()?;
                    self.pty.iter().for_each(Pty::resume_if_suspended);
                }
                _ = others.tick() => self.check_others(),
                () = sleep(self.recorder.patience()) => self.recorder.feed(Stimulus::Tick)?,
            }
            self.advance()?;
        }
        self.recorder.journal.seal()
    }

    fn resize(&mut self, (columns, rows): (u16, u16)) -> store::Result<()> {
        self.censorship.censor.resize(columns, rows);
        self.recorder.input(Input::Resized(columns, rows))
    }

    fn hang_up(&mut self) {
        self.is_hung_up = true;
        self.backlog.push_back(Input::HungUp);
    }

    fn on_event(&mut self, event: PtyEvent) -> store::Result<()> {
        if let Some(console) = &self.console {
            console.echo(&event);
        }
        for ((), event) in self.censorship.pass(vec![((), event)]) {
            match event {
                PtyEvent::Output(output) => self.recorder.feed(Stimulus::Output(&output))?,
                PtyEvent::Exited(status) => {
                    // Whoever learns of the exit may count on the whole tree being gone.
                    self.pty = None;
                    self.backlog.push_back(Input::Exited(status));
                }
            }
        }
        Ok(())
    }

    /// Finds out whether the lead and the agent still live.
    fn check_others(&mut self) {
        if self
            .lead
            .take_if(|lead| processes::is_known_dead(lead))
            .is_some()
        {
            self.backlog.push_back(Input::LeadDied);
        }
        let was_heard = self.spool.take_beat() | std::mem::take(&mut self.has_had_mail);
        self.backlog
            .extend(self.heartbeats.check(self.recorder.now(), was_heard));
    }

    /// Takes what a person has typed in `attach`. A Worker with a window keeps the size of that.
    fn read_spool(&mut self) -> store::Result<()> {
        for typed in self.spool.take_typed() {
            self.attached_until = self.recorder.now() + ECHO;
            if self.console.is_none() || matches!(typed, Typed::Keys(_)) {
                self.on_typed(Some(typed))?;
            }
        }
        if self.recorder.now() < self.attached_until {
            self.recorder.journal.flush()?;
        }
        Ok(())
    }

    fn read_mail(&mut self) -> store::Result<()> {
        while let Some(letter) = self.mailbox.next().transpose()? {
            self.has_had_mail |= letter.body.is_from_agent();
            self.backlog.push_back(Input::Letter(letter));
        }
        // These are read second, so that no letter gets ahead of the calls that came before it.
        self.pass_on_calls()
    }

    fn pass_on_calls(&mut self) -> store::Result<()> {
        for call in self.spool.take_calls() {
            if let Some(input) = call.evidence(self.censorship.secrets()) {
                self.recorder.input(input)?;
            }
            let step = call.into_step(self.recorder.now(), self.censorship.secrets());
            self.censorship.note_writes(&step.calls);
            self.files.tell_step(step);
        }
        Ok(())
    }

    fn on_typed(&mut self, typed: Option<Typed>) -> store::Result<()> {
        let Some(typed) = typed else {
            self.hang_up();
            return Ok(());
        };
        match &typed {
            Typed::Keys(keys) => {
                if self.typing.read(keys).is_some() {
                    // A turn that settled before the key keeps its report, and one made before it
                    // is voided.
                    self.read_mail()?;
                    self.backlog.push_back(Input::Typed(keys.len()));
                    self.advance()?;
                }
            }
            Typed::Resized(size) => self.resize(*size)?,
        }
        if let Some(pty) = &self.pty {
            typed.pass_to(pty);
        }
        Ok(())
    }

    /// Does what the machine has decided, and tells it what is next, until there is work on the files.
    fn advance(&mut self) -> store::Result<()> {
        loop {
            self.perform()?;
            if self.file_work.is_some() || self.recorder.machine().is_finished() {
                return Ok(());
            }
            let Some(input) = self.backlog.pop_front() else {
                return Ok(());
            };
            self.take(input)?;
        }
    }

    /// The machine hears of the end of a turn, or of the agent, only with the work up to then.
    fn take(&mut self, input: Input) -> store::Result<()> {
        let is_busy = self.recorder.journal.view().state.activity == Activity::Busy;
        match &input {
            Input::Letter(Letter {
                body: Body::Activity(Activity::Busy),
                ..
            }) => self.files.begin_turn(),
            Input::Letter(Letter {
                body: Body::Activity(_),
                ..
            }) if is_busy => {
                self.file_work = Some(self.files.end_turn(input));
                return Ok(());
            }
            Input::Exited(_) => return self.end_agent(input),
            _ => {}
        }
        self.recorder.input(input)
    }

    /// Kills what is left of the agent, and records the files as it has left them.
    fn end_agent(&mut self, end: Input) -> store::Result<()> {
        self.pty = None;
        self.pass_on_calls()?;
        self.file_work = Some(match self.check.take() {
            Some(check) => {
                drop(check);
                self.files.end_check(end)
            }
            None => self.files.work_and(end),
        });
        Ok(())
    }

    /// Kills what is left of the check, and records what it wrote before the machine hears of it.
    fn end_check(&mut self) {
        if let Some(check) = self.check.take() {
            let exit = check.end(self.censorship.secrets());
            self.file_work = Some(self.files.end_check(Input::Checked(exit)));
        }
    }

    fn perform(&mut self) -> store::Result<()> {
        while let Some(action) = self.recorder.actions.pop_front() {
            match action {
                Action::Send(key) => {
                    if let Some(pty) = &self.pty {
                        pty.send(&key);
                    }
                }
                Action::ListChanges
                | Action::Apply
                | Action::Kill
                | Action::Check
                | Action::EndCheck
                    if self.file_work.is_some() =>
                {
                    self.recorder.actions.push_front(action);
                    break;
                }
                Action::Check => self.check = self.files.start_check(),
                Action::EndCheck => self.end_check(),
                Action::ListChanges => self.file_work = Some(self.files.changes()),
                Action::Apply => self.file_work = Some(self.files.apply()),
                Action::Kill => self.end_agent(Input::Killed)?,
                // The agent and the controller read these from the log.
                Action::State(_) | Action::Order(..) | Action::Reply(..) | Action::Notify(_) => {}
            }
        }
        Ok(())
    }
}
