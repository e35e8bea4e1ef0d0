//! Runs an OMP process's Tasks on a thread of their own, each when its turn comes.
//!
//! Every session of the process shares it. The thread exists from the first Task to shutdown. Only
//! the process's oldest Task waits for the Lock, since the others are behind that one in the queue.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use machine::task::TaskId;
use machine::{Code, Refusal};
use store::{HolderKind, Log};
use tokio::sync::Notify;

use super::queue::LOOK;
use super::{Driver, Handle, HostedTask, check_halt};
use crate::Error;
use crate::trace::OrTrace;
use crate::view::TaskResult;

pub(crate) const MOST_WAITING: usize = 4;
/// OMP gives a shutdown 2 s.
const SHUTDOWN: Duration = Duration::from_millis(1800);

#[derive(Default)]
pub(crate) struct TaskRunner {
    state: Mutex<State>,
    /// Keeps our order the same as the log's. The state is never locked during a wait for the log.
    submitting: Mutex<()>,
    stopped: Condvar,
    has_work: Notify,
    listener: Mutex<Option<Box<dyn Fn() + Send>>>,
}

#[derive(Default)]
struct State {
    /// The Task that the driver has, or had last.
    driven: Option<SessionTask>,
    /// Those behind it, in their order.
    waiting: VecDeque<(SessionTask, HostedTask)>,
    /// The Tasks whose ends the log could not take. Their handles have the only results.
    unlogged: Vec<SessionTask>,
    has_thread: bool,
    is_closing: bool,
}

/// A Task, and the session that submitted it.
#[derive(Clone)]
struct SessionTask {
    handle: Handle,
    session: String,
}

impl State {
    /// The Tasks that have not ended, oldest first.
    fn in_flight(&self) -> impl Iterator<Item = &SessionTask> {
        let driven = self.driven.iter().filter(|task| task.handle.is_running());
        driven.chain(self.waiting.iter().map(|(task, _)| task))
    }
}

impl TaskRunner {
    /// `listener` is called, on any thread, whenever a session may have something new to show.
    pub(crate) fn listen(&self, listener: impl Fn() + Send + 'static) {
        *lock(&self.listener) = Some(Box::new(listener));
    }

    /// The handle of a Task that this process runs, or whose result only this process has.
    pub(crate) fn handle(&self, id: &TaskId) -> Option<Handle> {
        let state = lock(&self.state);
        let mut known = state.in_flight().chain(&state.unlogged);
        let task = known.find(|task| task.handle.id == *id)?;
        Some(task.handle.clone())
    }

    /// The Tasks that have not ended, oldest first.
    pub(crate) fn in_flight(&self) -> Vec<Handle> {
        let state = lock(&self.state);
        state.in_flight().map(|task| task.handle.clone()).collect()
    }

    /// The session's oldest Task that has not ended.
    pub(crate) fn oldest_of(&self, session: &str) -> Option<TaskId> {
        let state = lock(&self.state);
        let task = state.in_flight().find(|task| task.session == session)?;
        Some(task.handle.id.clone())
    }

    /// The results of the session's Tasks whose ends the log could not take.
    pub(crate) fn unlogged(&self, session: &str) -> Vec<TaskResult> {
        let state = lock(&self.state);
        let own = state.unlogged.iter().filter(|task| task.session == session);
        own.map(|task| task.handle.result()).collect()
    }

    pub(crate) fn check_open(&self) -> Result<(), Refusal> {
        if lock(&self.state).is_closing {
            return Err(torn_down());
        }
        Ok(())
    }

    /// Has `queue` put a Task into the queue, unless this process has too many, and then runs it.
    pub(crate) fn submit(
        self: &Arc<Self>,
        queue: impl FnOnce() -> Result<(HostedTask, Handle), Error>,
    ) -> Result<Handle, Error> {
        let _submitting = lock(&self.submitting);
        self.check_open()?;
        let in_flight = lock(&self.state).in_flight().count();
        if in_flight > MOST_WAITING {
            let why = format!(
                "This OMP has {in_flight} Tasks in flight. Call freebuff_wait, then try again."
            );
            return Err(Code::Busy.because(why).into());
        }

        let (task, handle) = queue()?;
        let mut state = lock(&self.state);
        if let Err(refusal) = self.start_thread(&mut state) {
            drop(state);
            task.withdraw(Some(refusal.clone()));
            return Err(refusal.into());
        }
        let session = task.recorder.journal.view().session.clone();
        let known = SessionTask {
            handle: handle.clone(),
            session: session.unwrap_or_default(),
        };
        state.waiting.push_back((known, task));
        drop(state);
        self.has_work.notify_one();
        self.nudge();
        Ok(handle)
    }

    /// Ends the Task as cancelled, if it is this process's and the driver doesn't have it yet.
    pub(crate) fn cancel_waiting(&self, id: &TaskId) {
        if let Some(handle) = self.handle(id) {
            // This also keeps the withdrawal from waiting long for the log.
            handle.cancel();
            self.withdraw(|task| task.handle.id == *id, None);
        }
    }

    /// Drops the Tasks of sessions that are closing, unless they are this process's oldest.
    pub(crate) fn leave(&self, sessions: &[String]) {
        let state = lock(&self.state);
        let oldest = state.in_flight().next().map(|task| task.handle.id.clone());
        drop(state);
        let is_left = |task: &SessionTask| {
            sessions.contains(&task.session) && oldest.as_ref() != Some(&task.handle.id)
        };
        self.withdraw(is_left, Some(dropped()));
    }

    /// Ends every Task and the Instance, and returns in time for OMP. Later calls start afresh.
    pub(crate) fn shutdown(&self) {
        let started = Instant::now();
        let mut state = lock(&self.state);
        state.is_closing = state.has_thread;
        // An idle Instance writes through the connection of the Task that was driven last.
        for task in state.driven.iter().chain(state.in_flight()) {
            task.handle.shut_down();
        }
        drop(state);
        self.has_work.notify_one();
        self.withdraw(|_| true, Some(dropped()));

        let patience = SHUTDOWN.saturating_sub(started.elapsed());
        let state = lock(&self.state);
        // If the thread is late, OMP exits all the same and the Task is Abandoned.
        let _stopped = (self.stopped).wait_timeout_while(state, patience, |state| state.has_thread);
    }

    fn start_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        if state.is_closing {
            return Err(torn_down());
        }
        if !state.has_thread {
            let runner = Arc::clone(self);
            let thread = thread::Builder::new().name("freebuff".to_owned());
            let started = thread.spawn(move || runner.work());
            let why = "This process can't start another thread. Try again later.";
            (started.or_trace("start the runner")).ok_or_else(|| Code::Busy.because(why))?;
            state.has_thread = true;
        }
        Ok(())
    }

    /// Ends Tasks that the driver doesn't have yet: as dropped with `refusal`, or else as
    /// cancelled.
    fn withdraw(&self, is_unwanted: impl Fn(&SessionTask) -> bool, refusal: Option<Refusal>) {
        let mut state = lock(&self.state);
        let waiting = std::mem::take(&mut state.waiting).into_iter();
        let (withdrawn, kept): (VecDeque<_>, _) = waiting.partition(|(task, _)| is_unwanted(task));
        state.waiting = kept;
        drop(state);
        for (_, task) in withdrawn {
            task.withdraw(refusal.clone());
            self.nudge();
        }
    }

    /// A panic costs the driven Task, which loses its lease and so is Abandoned, and nothing else.
    fn work(&self) {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build();
        // Without it, the waiting Tasks stay until the next submit starts a thread again.
        if let Some(runtime) = runtime.or_trace("start the runner's timers") {
            while catch_unwind(AssertUnwindSafe(|| runtime.block_on(self.serve()))).is_err() {
                tracing::error!("the runner panicked");
                self.nudge();
            }
            runtime.shutdown_background();
        }
        let mut state = lock(&self.state);
        state.has_thread = false;
        state.is_closing = false;
        state.driven = None;
        self.stopped.notify_all();
    }

    async fn serve(&self) {
        let mut driver = Driver::new(HolderKind::Extension);
        loop {
            let next = {
                let mut state = lock(&self.state);
                if state.is_closing {
                    break;
                }
                let next = state.waiting.pop_front();
                if next.is_some() || !driver.is_holding() {
                    state.driven = next.as_ref().map(|(known, _)| known.clone());
                }
                next
            };

            match next {
                Some((known, task)) => self.drive(&mut driver, known, task).await,
                None => tokio::select! {
                    () = self.has_work.notified() => {}
                    () = driver.idle(), if driver.is_holding() => {}
                },
            }
            self.nudge();
        }
        driver.close().await;
    }

    async fn drive(&self, driver: &mut Driver, known: SessionTask, task: HostedTask) {
        let log = task.log().clone();
        let result = tokio::select! {
            result = driver.run(task) => result,
            never = self.announce(known.handle.clone()) => never,
            never = self.sweep(&log) => never,
        };
        // A dropped Task never has an archive.
        if result.archive_path.is_none() && result.code.is_none() {
            lock(&self.state).unlogged.push(known);
        }
    }

    /// Ends the Tasks behind the driven one when another process cancels them, or a halt comes.
    async fn sweep<Never>(&self, log: &Log) -> Never {
        loop {
            tokio::time::sleep(LOOK).await;
            self.withdraw(|task| task.handle.stop_requests.check(), None);
            let is_anyone_waiting = !lock(&self.state).waiting.is_empty();
            if is_anyone_waiting && let Err(Error::Refused(halt)) = check_halt(log) {
                self.withdraw(|_| true, Some(halt));
            }
        }
    }

    /// Nudges the sessions at each of a Task's Phases and places.
    async fn announce<Never>(&self, mut handle: Handle) -> Never {
        let mut announced = None;
        while handle.is_running() {
            let TaskResult { phase, place, .. } = handle.result();
            let standing = Some((phase, place));
            if announced != standing {
                announced = standing;
                self.nudge();
            }
            handle.changed().await;
        }
        std::future::pending().await
    }

    fn nudge(&self) {
        if let Some(listener) = &*lock(&self.listener) {
            listener();
        }
    }
}

/// Nothing here is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn torn_down() -> Refusal {
    Code::TornDown.because("The extension is shutting down, and takes no more calls.")
}

fn dropped() -> Refusal {
    let why = "The session closed while this Task was still queued, so it was never sent.";
    Code::TornDown.because(why)
}
