//! A child process in a terminal of its own.
//!
//! All of a PTY's calls block, and a large write only ends if somebody keeps reading. So reading,
//! writing and waiting each have a thread, and killing needs none of them.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use machine::{Decoder, Key, Pid, Process};
use portable_pty::{Child, CommandBuilder, MasterPty, PtyPair, PtySize};
use tokio::sync::Notify;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::platform::{self, ProcessGroup};
use super::processes::{self, Mark, Tree};
use crate::trace::{Cause, OrTrace};

/// How many reads may wait. Past that, a flood slows the child down and fills no memory.
const BACKLOG: usize = 64;
/// How long the last output of a child may trail its exit. ConPTY never signals the end.
const LAST_WORDS: Duration = Duration::from_millis(150);

/// Why a program was not started in a terminal.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// The PTY library failed. Its errors have no type of their own.
    #[error("{}", with_causes(.0.as_ref()))]
    Library(#[source] Box<dyn Error + Send + Sync>),
    /// The child could not be told from other processes.
    #[error("the child has no pid")]
    NoPid,
    /// The kernel did not take the rules.
    #[error("it could not be confined: {0}")]
    Confinement(#[source] io::Error),
    /// The system gave no thread, or no Job Object.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Cause for SpawnError {
    fn kind(&self) -> String {
        match self {
            Self::Library(_) => "pty_library".to_owned(),
            Self::NoPid => "no_pid".to_owned(),
            Self::Confinement(_) => "confinement".to_owned(),
            Self::Io(cause) => Cause::kind(cause),
        }
    }
}

fn with_causes(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}

/// What a terminal's child did.
#[derive(Debug)]
pub(crate) enum PtyEvent {
    Output(String),
    Exited(u32),
}

/// An event, and when it happened by [`platform::awake_time`].
pub(crate) type Arrival = (Duration, PtyEvent);

/// Rings for the one who takes the events.
#[derive(Default)]
struct Bell {
    rung: Notify,
    /// Whether it is enough to ring once the backlog is half full.
    muffled: AtomicBool,
}

/// The threads' end of the events.
#[derive(Clone)]
struct EventSender {
    events: Sender<Arrival>,
    bell: Arc<Bell>,
}

impl EventSender {
    fn send(&self, event: PtyEvent) {
        let has_room = self.events.capacity() > BACKLOG / 2;
        let can_wait = has_room && matches!(event, PtyEvent::Output(_));
        // This fails once the `Pty` has been dropped, and then nobody wants the event.
        let _ = self.events.blocking_send((platform::awake_time(), event));
        if !(can_wait && self.bell.muffled.load(Ordering::SeqCst)) {
            self.bell.rung.notify_one();
        }
    }
}

/// Dropping it kills the child's tree, and only then closes the terminal: closing it first would
/// hang up on the child, and on Unix would type a newline into it.
pub(crate) struct Pty {
    /// The child, then the descendants that the last survey found.
    pub(crate) known: Vec<Process>,
    /// Their pids, and those of all that earlier surveys found.
    pub(crate) ever_known: BTreeSet<Pid>,
    mark: Option<Mark>,
    group: ProcessGroup,
    // Dropped before the master, whose closing blocks on Windows unless the output is drained.
    events: Receiver<Arrival>,
    bell: Arc<Bell>,
    keys: mpsc::Sender<Vec<u8>>,
    master: Box<dyn MasterPty + Send>,
}

impl Pty {
    /// The size is in columns and rows. With a `mark`, even descendants that leave the child's tree
    /// end with it. With `writable` paths, none of them can write anywhere else.
    pub(crate) fn spawn(
        mut command: CommandBuilder,
        size: (u16, u16),
        mark: Option<Mark>,
        writable: Option<&[PathBuf]>,
    ) -> Result<Self, SpawnError> {
        if let Some(Mark { name, value }) = &mark {
            command.env(name, value);
        }
        let open = || Terminal::open(command, pty_size(size)).map_err(SpawnError::Library);
        let (group, child, terminal) = ProcessGroup::around(mark.is_some(), || match writable {
            Some(paths) => platform::confined(paths, open).map_err(SpawnError::Confinement)?,
            None => open(),
        })?;
        let Terminal {
            master,
            reader,
            writer,
        } = terminal;
        let pid = child.process_id().ok_or(SpawnError::NoPid)?;
        let process = processes::identify_or_guess(Pid(pid));

        let (sender, events) = channel(BACKLOG);
        let bell = Arc::<Bell>::default();
        let happened = EventSender {
            events: sender,
            bell: Arc::clone(&bell),
        };
        let (keys, typed) = mpsc::channel();
        // Nothing is sent on this one. It closes when the reader has come to the end.
        let (reading, read_to_end) = mpsc::channel();
        let pty = Self {
            ever_known: [process.pid].into(),
            known: vec![process],
            mark,
            group,
            events,
            bell,
            keys,
            master,
        };

        let output = happened.clone();
        start("pty-read", move || read(reader, &output, reading))?;
        start("pty-write", move || write(writer, typed))?;
        start("pty-wait", move || wait(child, &happened, &read_to_end))?;
        Ok(pty)
    }

    pub(crate) fn pid(&self) -> Pid {
        self.known[0].pid
    }

    pub(crate) fn knows(&self, pid: Pid) -> bool {
        self.ever_known.contains(&pid)
    }

    /// Searches the child's tree, and brings the known processes up to date.
    pub(crate) fn survey(&mut self) -> Tree {
        let tree = Tree::of(&self.known);
        // The child stays first, even once it has exited.
        let child = self.pid();
        self.known.truncate(1);
        let descendants = tree.members.iter().filter(|member| member.pid != child);
        self.known.extend(descendants.cloned());
        self.ever_known
            .extend(self.known.iter().map(|process| process.pid));
        tree
    }

    /// Queues a key. If the child is gone, its exit is reported instead.
    pub(crate) fn send(&self, key: &Key) {
        self.pass(key.text().into_owned().into_bytes());
    }

    /// Queues what a person typed.
    pub(crate) fn pass(&self, typed: Vec<u8>) {
        // The writer listens for as long as this value lives.
        let _ = self.keys.send(typed);
    }

    /// On Ctrl-Z an agent waits for a shell's `fg`, and this terminal has no shell.
    pub(crate) fn resume_if_suspended(&self) {
        platform::resume_if_suspended(&*self.master, self.pid());
    }

    pub(crate) fn resize(&self, size: (u16, u16)) {
        // This fails only once the child is gone, and then its exit is reported.
        let _ = self.master.resize(pty_size(size));
    }

    /// The next event. After the exit there may be none, and then this never returns.
    pub(crate) async fn next(&mut self) -> PtyEvent {
        match self.events.recv().await {
            Some((_, event)) => event,
            None => std::future::pending().await,
        }
    }

    /// Returns when events are waiting. A `patient` caller comes by itself now and then, and is
    /// woken only for a flood or an exit: waking up for every frame costs more than drawing it.
    pub(crate) async fn arrived(&self, patient: bool) {
        self.bell.muffled.store(patient, Ordering::SeqCst);
        if patient || self.events.is_empty() {
            self.bell.rung.notified().await;
        }
    }

    /// The events that are waiting now.
    pub(crate) fn pending(&mut self) -> Vec<Arrival> {
        (0..self.events.len())
            .map_while(|_| self.events.try_recv().ok())
            .collect()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        processes::kill_marked_tree(&self.known, self.mark.as_ref(), self.group.session());
        self.group.kill();
    }
}

/// Our end of a child's terminal.
struct Terminal {
    master: Box<dyn MasterPty + Send>,
    reader: Box<dyn Read + Send>,
    writer: Box<dyn Write + Send>,
}

impl Terminal {
    /// Opens a terminal, and starts `command` in it.
    fn open(
        command: CommandBuilder,
        size: PtySize,
    ) -> Result<(Box<dyn Child + Send + Sync>, Self), Box<dyn Error + Send + Sync>> {
        let PtyPair { master, slave } = portable_pty::native_pty_system().openpty(size)?;
        let terminal = Self {
            reader: master.try_clone_reader()?,
            writer: master.take_writer()?,
            master,
        };
        Ok((slave.spawn_command(command)?, terminal))
    }
}

fn pty_size((cols, rows): (u16, u16)) -> PtySize {
    PtySize {
        rows,
        cols,
        ..PtySize::default()
    }
}

fn start(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(work)
        .map(drop)
}

/// Reads to the end even when nobody listens any more, and then drops `_reading`.
fn read(mut reader: impl Read, events: &EventSender, _reading: mpsc::Sender<()>) {
    let mut decoder = Decoder::default();
    let mut buffer = [0; 32 << 10];
    loop {
        match reader.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            Ok(length) => events.send(PtyEvent::Output(decoder.decode(&buffer[..length]))),
        }
    }
}

/// Keeps the writer until the [`Pty`] is dropped, whatever becomes of the writes.
fn write(mut writer: impl Write, keys: mpsc::Receiver<Vec<u8>>) {
    for key in keys {
        // A write fails once the child is gone, and then its exit is reported.
        let written = writer.write_all(&key).and_then(|()| writer.flush());
        written.or_trace("write to a terminal");
    }
}

fn wait(
    mut child: Box<dyn Child + Send + Sync>,
    events: &EventSender,
    read_to_end: &mpsc::Receiver<()>,
) {
    let status = platform::wait_for_exit(&mut *child).unwrap_or(1);
    // The exit is reported after the last output, or else after a moment. Either will do.
    let _ = read_to_end.recv_timeout(LAST_WORDS);
    events.send(PtyEvent::Exited(status));
}
