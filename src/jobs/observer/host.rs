//! Hosts a running job's files machine on a thread of its own, so that a snapshot delays no key, no
//! watchdog and no window.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use machine::JobId;
use machine::files::{Input, Occasion, Original, Snapshot, Start, Work};
use store::Log;
use tokio::sync::oneshot;

use super::Observer;
use crate::Error;
use crate::files::{SecretFiles, SecretsByFile, Snapshotter};
use crate::jobs::agent_steps::AgentStep;
use crate::jobs::record::{Record, no_snapshots};
use crate::jobs::snapshot::take_snapshot;
use crate::jobs::work::lease_record;
use crate::system::Environment;
use crate::system::recorder::Clock;
use crate::trace::OrTrace;

/// The pause between two looks at the git directories is at least this long, and so many times as
/// long as a look.
const SHORTEST_PAUSE: Duration = Duration::from_millis(400);
const PAUSE_PER_LOOK: u32 = 50;

type Reply<T> = oneshot::Sender<Result<T, Error>>;

enum Message {
    /// Take a snapshot that the job's own stream records.
    Early(Occasion, Reply<Snapshot>),
    /// Start the files stream from this one.
    Begin(Snapshot),
    Tell(Input),
    Step(AgentStep),
    Conclude(Reply<Concluded>),
    Stop,
}

struct Concluded {
    work: Box<Work>,
    may_have_run_commands: bool,
}

/// The way to that thread. Dropping it gives up the snapshot that is being taken, and ends it.
pub(crate) struct FilesHost {
    sender: Sender<Message>,
    is_unwanted: Arc<AtomicBool>,
    searched: Arc<OnceLock<SecretsByFile>>,
    /// The host for the Target of a job in a copy, which is told all that this one is.
    original: Option<Box<Self>>,
}

/// Whose files are hosted.
#[derive(Clone)]
pub(crate) struct Hosted {
    pub(crate) log: Log,
    pub(crate) job: JobId,
    pub(crate) root: PathBuf,
    pub(crate) is_copy: bool,
    pub(crate) is_original: bool,
    pub(crate) environment: Environment,
    /// That of the job's own stream.
    pub(crate) clock: Clock,
}

impl Hosted {
    /// The same job in the `target` that its copy is of.
    pub(crate) fn in_original(&self, target: &Path) -> Self {
        Self {
            root: target.to_owned(),
            is_copy: false,
            is_original: true,
            ..self.clone()
        }
    }
}

impl FilesHost {
    pub(crate) fn spawn(hosted: Hosted) -> Self {
        let (sender, receiver) = mpsc::channel();
        let host = Self {
            sender: sender.clone(),
            is_unwanted: Arc::default(),
            searched: Arc::default(),
            original: None,
        };
        let is_unwanted = Arc::clone(&host.is_unwanted);
        let searched = Arc::clone(&host.searched);
        let serve = move || {
            let thread = Thread {
                hosted,
                sender,
                receiver,
                is_unwanted,
                searched,
            };
            thread.serve();
        };
        // With no thread, every request fails.
        let spawned = std::thread::Builder::new()
            .name("files".to_owned())
            .spawn(serve);
        spawned.or_trace("start the thread for files");
        host
    }

    /// Takes a snapshot before the agent has its task.
    pub(crate) fn early_snapshot(
        &self,
        occasion: Occasion,
    ) -> impl Future<Output = Result<Snapshot, Error>> + use<> {
        self.ask(move |reply| Message::Early(occasion, reply))
    }

    /// From now on, edits are recorded. Anything that it is told before this is dropped.
    pub(crate) fn begin(&self, first: Snapshot) {
        self.send(Message::Begin(first));
    }

    /// From now on, `original` records the Target that this one's copy is of.
    pub(crate) fn add_original(&mut self, original: Self) {
        self.original = Some(Box::new(original));
    }

    /// Spares it a search of its own.
    pub(crate) fn tell_secrets(&self, files: &SecretFiles) {
        if let Some(original) = &self.original {
            original.tell_secrets(files);
        }
        self.searched.get_or_init(|| files.by_file());
    }

    pub(crate) fn tell(&self, input: Input) {
        // The check runs in the copy.
        if let Some(original) = &self.original
            && !matches!(input, Input::Checking(_))
        {
            original.tell(input.clone());
        }
        self.send(Message::Tell(input));
    }

    pub(crate) fn tell_step(&self, step: AgentStep) {
        if let Some(original) = &self.original {
            original.tell_step(step.clone());
        }
        self.send(Message::Step(step));
    }

    /// The job's work, with all that it has been told.
    pub(crate) fn conclude(&self) -> impl Future<Output = Result<Box<Work>, Error>> + use<> {
        let concluded = self.ask(Message::Conclude);
        async { Ok(concluded.await?.work) }
    }

    /// The same for the original, if that is recorded and can be read.
    pub(crate) fn compare(&self) -> impl Future<Output = Option<Original>> + use<> {
        let concluded = (self.original.as_ref()).map(|original| original.ask(Message::Conclude));
        async {
            let concluded = concluded?.await.or_trace("compare the original")?;
            Some(Original::of(
                &concluded.work,
                concluded.may_have_run_commands,
            ))
        }
    }

    fn ask<T, M>(&self, message: M) -> impl Future<Output = Result<T, Error>> + use<T, M>
    where
        M: FnOnce(Reply<T>) -> Message,
    {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply));
        async { (answer.await).map_err(Error::failed("The files could not be recorded"))? }
    }

    fn send(&self, message: Message) {
        // If the thread is gone, a reply's sender is dropped with the message, which says so.
        let _ = self.sender.send(message);
    }
}

impl Drop for FilesHost {
    fn drop(&mut self) {
        self.is_unwanted.store(true, Relaxed);
        self.send(Message::Stop);
    }
}

struct Thread {
    hosted: Hosted,
    /// For the watcher.
    sender: Sender<Message>,
    receiver: Receiver<Message>,
    is_unwanted: Arc<AtomicBool>,
    searched: Arc<OnceLock<SecretsByFile>>,
}

impl Thread {
    /// If the stream can't be started, whoever next looks at the job makes do with its own.
    fn serve(self) {
        if let Some(Some(mut observer)) = self.prepare().or_trace("begin a job's files stream") {
            while self.serve_once(&mut observer) {}
        }
    }

    /// Serves the messages up to the first snapshot. There is no observer if the job ends first.
    fn prepare(&self) -> Result<Option<Observer>, Error> {
        let mut kept = None;
        let mut is_saved = false;
        loop {
            match self.receiver.recv() {
                Ok(Message::Early(occasion, reply)) => {
                    let snapshotter = self.snapshotter(kept.take());
                    let is_copy = self.hosted.is_copy;
                    let snapshot = snapshotter
                        .and_then(|new| take_snapshot(kept.insert(new), occasion, is_copy));
                    let _ = reply.send(snapshot);
                }
                Ok(Message::Begin(first)) => {
                    let mut observer = self.observer(first, kept)?;
                    // The watcher tells of no other save until the next snapshot.
                    if is_saved {
                        observer.record.tell(Input::Saved);
                    }
                    return Ok(Some(observer));
                }
                Ok(Message::Conclude(reply)) => {
                    let _ = reply.send(Err(no_snapshots(&self.hosted.job).into()));
                }
                Ok(Message::Tell(input)) => is_saved |= input == Input::Saved,
                Ok(Message::Step(_)) => {}
                Ok(Message::Stop) | Err(_) => return Ok(None),
            }
        }
    }

    fn snapshotter(&self, kept: Option<Snapshotter>) -> Result<Snapshotter, Error> {
        if let Some(kept) = kept {
            return Ok(kept);
        }
        let Hosted {
            log,
            job,
            root,
            environment,
            ..
        } = &self.hosted;
        let mut snapshotter = Snapshotter::new(log.dir(), root, job, environment)?;
        if self.hosted.is_copy {
            snapshotter.leave_out_ignored_folders();
        }
        snapshotter.give_up_at(Arc::clone(&self.is_unwanted));
        let sender = self.sender.clone();
        snapshotter.watch(move || drop(sender.send(Message::Tell(Input::Saved))));
        Ok(snapshotter)
    }

    fn observer(&self, first: Snapshot, kept: Option<Snapshotter>) -> Result<Observer, Error> {
        let is_taken_elsewhere = kept.is_none();
        let mut snapshotter = self.snapshotter(kept)?;
        snapshotter.follow(&first.id)?;
        let tree = snapshotter.tree(&first.id)?;
        let start = Start {
            job: self.hosted.job.clone(),
            root: self.hosted.root.clone(),
            is_copy: self.hosted.is_copy,
            is_original: self.hosted.is_original,
            first,
        };
        let mut record = Record::begin(&self.hosted.log, start, tree, self.hosted.clock)?;
        // A Worker's controller took the first snapshot. Watching starts only with one of our own.
        if is_taken_elsewhere {
            record.tell(Input::Saved);
        }
        record.commit()?;
        Ok(Observer {
            searched: Arc::clone(&self.searched),
            ..Observer::new(record, snapshotter)
        })
    }

    /// Waits for messages or for the machine's timer, and deals with them. It says whether to go on.
    fn serve_once(&self, observer: &mut Observer) -> bool {
        let first = match self.next_message(observer) {
            Ok(message) => Some(message),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return false,
        };

        // Between a Worker's turns, another process may undo or apply its work.
        let stream = observer.record.history().start().id();
        let lease = lease_record(&self.hosted.log, &stream).or_trace("lease a record");
        let contents = &mut observer.snapshotter.contents;
        observer
            .record
            .catch_up(contents)
            .or_trace("read a job's files stream");

        let mut reply = None;
        let mut goes_on = true;
        observer.record.tick();
        for message in first.into_iter().chain(self.receiver.try_iter()) {
            match message {
                Message::Tell(input) => observer.record.tell(input),
                Message::Step(step) => observer.tell_step(step),
                Message::Conclude(wanted) => {
                    reply = Some(wanted);
                    break;
                }
                Message::Stop => goes_on = false,
                Message::Early(..) | Message::Begin(_) => {}
            }
        }
        // In a copy, what changes between two turns is the job's work too.
        let is_known = observer.record.history().is_up_to_date() && !self.hosted.is_copy;
        if reply.is_some() && !is_known {
            observer.record.tell(Input::Conclude);
        }
        if !goes_on {
            observer.record.actions.clear();
        }
        let done = observer.work_off(Record::commit);
        drop(lease);

        match reply {
            Some(reply) => {
                let record = &observer.record;
                let _ = reply.send(done.and_then(|()| {
                    Ok(Concluded {
                        work: Box::new(record.work()?.clone()),
                        may_have_run_commands: record.history().activity().may_have_run_commands(),
                    })
                }));
            }
            // The next snapshot covers the same changes.
            None => drop(done.or_trace("take a snapshot")),
        }
        goes_on
    }

    /// It times out when the machine's timer does.
    ///
    /// During a turn it also looks at the git directories, so that a commit of the user's is kept and
    /// dated as a save is. A watch would do less: they can be outside the Target, and on Windows it
    /// would keep them from being deleted.
    fn next_message(&self, observer: &mut Observer) -> Result<Message, RecvTimeoutError> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let record = &observer.record;
            let patience = record.next_wake().map(|wake| wake - record.now());
            let patience = patience.map_or(Duration::MAX, Into::into);
            let repositories = record.history().repositories().all();
            let is_in_turn = record.history().activity().is_in_turn();
            if patience <= pause || repositories.is_empty() || !is_in_turn {
                return self.receiver.recv_timeout(patience);
            }
            match self.receiver.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received,
            }

            let begun = Instant::now();
            let has_changed = observer.snapshotter.git_dirs.look_for_change(repositories);
            if has_changed.or_trace("look at the git directories") == Some(true) {
                return Ok(Message::Tell(Input::Saved));
            }
            pause = SHORTEST_PAUSE.max(begun.elapsed() * PAUSE_PER_LOOK);
        }
    }
}
