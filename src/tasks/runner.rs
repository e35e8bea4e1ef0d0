//! Runs an OMP process's Tasks on a thread of their own, each when its turn comes.
//!
//! Every session of the process shares it. The thread exists from the first Task to shutdown. Only the
//! process's oldest Task waits for the Lock, since the others are behind that one in the queue.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use machine::task::TaskId;
use machine::{Code, Refusal};
use store::{HolderKind, Log};
use tokio::sync::Notify;

use super::waiter::LOOK;
use super::{Driver, Handle, HostedTask, Report, Request, check_halt};
use crate::Error;
use crate::config::Config;

pub(crate) const MOST_WAITING: usize = 4;
/// OMP gives a shutdown 2 s.
const SHUTDOWN: Duration = Duration::from_millis(1800);
/// How often sessions are nudged while an Instance lives, so that its minutes count down.
const CLOCK_NUDGE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct TaskRunner {
    state: Mutex<State>,
    /// Keeps our order the same as the log's. The state is never locked during a wait for the log.
    submitting: Mutex<()>,
    stopped: Condvar,
    work: Notify,
    listener: Mutex<Option<Box<dyn Fn() + Send>>>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(Entry, HostedTask)>,
    /// The Task that the driver has, or had last.
    driven: Option<Entry>,
    /// The results, with their sessions, of Tasks whose ends the log could not take.
    unlogged: Vec<(String, Report)>,
    serving: bool,
    closing: bool,
}

/// A Task that has not ended.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) handle: Handle,
    pub(crate) session: String,
}

impl State {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        let driven = self
            .driven
            .iter()
            .filter(|entry| entry.handle.is_running() && !entry.handle.report().is_over());
        driven.chain(self.queue.iter().map(|(entry, _)| entry))
    }
}

impl TaskRunner {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `listener` is called, on any thread, whenever a session may have something new to show.
    pub(crate) fn listen(&self, listener: impl Fn() + Send + 'static) {
        *self.listener.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(listener));
    }

    fn nudge(&self) {
        if let Some(listener) = &*self.listener.lock().unwrap_or_else(PoisonError::into_inner) {
            listener();
        }
    }

    /// This process's Tasks that have not ended, oldest first.
    pub(crate) fn entries(&self) -> Vec<Entry> {
        self.state().entries().cloned().collect()
    }

    pub(crate) fn unlogged(&self, session: &str) -> Vec<Report> {
        self.state()
            .unlogged
            .iter()
            .filter(|(owner, _)| owner == session)
            .map(|(_, report)| report.clone())
            .collect()
    }

    pub(crate) fn check_open(&self) -> Result<(), Refusal> {
        match self.state().closing {
            true => Err(torn_down()),
            false => Ok(()),
        }
    }

    /// Queues a Task. `before` runs once it can't be refused.
    pub(crate) fn submit(
        self: &Arc<Self>,
        config: Config,
        request: Request,
        before: impl FnOnce(&Log),
    ) -> Result<Handle, Error> {
        let _submitting = self
            .submitting
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        self.check_open()?;
        if self.entries().len() > MOST_WAITING {
            let message = format!(
                "This OMP has {} Tasks in flight. Call freebuff_wait, then try again.",
                MOST_WAITING + 1
            );
            return Err(Code::Busy.because(message).into());
        }

        let session = request.session.clone().unwrap_or_default();
        let (task, handle) = super::submit(config, request)?;
        before(task.log());

        let mut state = self.state();
        if let Err(refusal) = self.start_serving(&mut state) {
            drop(state);
            task.withdraw(Some(refusal.clone()));
            return Err(refusal.into());
        }
        state.queue.push_back((
            Entry {
                handle: handle.clone(),
                session,
            },
            task,
        ));
        drop(state);
        self.work.notify_one();
        self.nudge();
        Ok(handle)
    }

    fn start_serving(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        if state.closing {
            return Err(torn_down());
        }
        if !state.serving {
            let runner = Arc::clone(self);
            let started = thread::Builder::new()
                .name("freebuff".to_owned())
                .spawn(move || runner.work());
            started.map_err(|_| {
                Code::Busy.because("This process can't start another thread. Try again later.")
            })?;
            state.serving = true;
        }
        Ok(())
    }

    /// Cancels the Task, if it is this process's.
    pub(crate) fn cancel(&self, id: &TaskId) {
        if let Some(entry) = self.entries().iter().find(|entry| entry.handle.id == *id) {
            entry.handle.cancel();
            self.withdraw(|entry| entry.handle.id == *id, None);
        }
    }

    /// Drops the Tasks of sessions that are closing, unless they are this process's oldest.
    pub(crate) fn leave(&self, sessions: &[String]) {
        let oldest = self.entries().first().map(|entry| entry.handle.id.clone());
        self.withdraw(
            |entry| sessions.contains(&entry.session) && oldest.as_ref() != Some(&entry.handle.id),
            Some(dropped()),
        );
    }

    /// Ends every Task and the Instance, and returns in time for OMP. Later calls start afresh.
    pub(crate) fn shutdown(&self) {
        let started = Instant::now();
        {
            let mut state = self.state();
            state.closing = state.serving;
            // An idle Instance writes through the connection of the Task that was driven last.
            for entry in state.driven.iter().chain(state.entries()) {
                entry.handle.shut_down();
            }
        }
        self.work.notify_one();
        self.withdraw(|_| true, Some(dropped()));
        let patience = SHUTDOWN.saturating_sub(started.elapsed());
        let _stopped = self
            .stopped
            .wait_timeout_while(self.state(), patience, |state| state.serving);
    }

    /// Ends Tasks that the driver doesn't have yet: as dropped with `refusal`, or else as cancelled.
    fn withdraw(&self, unwanted: impl Fn(&Entry) -> bool, refusal: Option<Refusal>) {
        let mut state = self.state();
        let (withdrawn, kept): (VecDeque<_>, _) = std::mem::take(&mut state.queue)
            .into_iter()
            .partition(|(entry, _)| unwanted(entry));
        state.queue = kept;
        drop(state);
        for (_, task) in withdrawn {
            task.withdraw(refusal.clone());
            self.nudge();
        }
    }

    /// A panic costs the driven Task, which loses its lease and so is Abandoned, and nothing else.
    fn work(&self) {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
        {
            while catch_unwind(AssertUnwindSafe(|| runtime.block_on(self.serve()))).is_err() {
                self.nudge();
            }
            runtime.shutdown_background();
        }
        let mut state = self.state();
        (state.serving, state.closing, state.driven) = (false, false, None);
        self.stopped.notify_all();
    }

    async fn serve(&self) {
        let mut driver = Driver::new(HolderKind::Extension);
        loop {
            let next = {
                let mut state = self.state();
                if state.closing {
                    break;
                }
                let next = state.queue.pop_front();
                if next.is_some() || !driver.is_holding() {
                    state.driven = next.as_ref().map(|(entry, _)| entry.clone());
                }
                next
            };

            if let Some((entry, task)) = next {
                let log = task.log().clone();
                let report = tokio::select! {
                    report = driver.run(task) => report,
                    never = self.announce(&entry.handle) => never,
                    never = self.sweep(&log) => never,
                };
                if report.archive_path.is_none() && report.code.is_none() {
                    self.state().unlogged.push((entry.session, report));
                }
            } else {
                tokio::select! {
                    () = self.work.notified() => {}
                    () = driver.idle(), if driver.is_holding() => {}
                    () = tokio::time::sleep(CLOCK_NUDGE), if driver.is_holding() => {}
                }
            }
            self.nudge();
        }
        driver.close().await;
    }

    /// Ends the Tasks behind the driven one when another process cancels them, or a halt comes.
    async fn sweep<Never>(&self, log: &Log) -> Never {
        loop {
            tokio::time::sleep(LOOK).await;
            self.withdraw(|entry| entry.handle.stop_requests.check(), None);
            let is_anyone_waiting = !self.state().queue.is_empty();
            if is_anyone_waiting && let Err(Error::Refused(halt)) = check_halt(log) {
                self.withdraw(|_| true, Some(halt));
            }
        }
    }

    /// Nudges the sessions at each of a Task's Phases and places.
    async fn announce<Never>(&self, handle: &Handle) -> Never {
        loop {
            let before = handle.report();
            self.nudge();
            if before.is_over() {
                std::future::pending::<()>().await;
            }
            let _ = tokio::time::timeout(
                CLOCK_NUDGE,
                handle.until(|now| now.phase != before.phase || now.place != before.place),
            )
            .await;
        }
    }
}

fn torn_down() -> Refusal {
    Code::TornDown.because("The extension is shutting down, and takes no more calls.")
}

fn dropped() -> Refusal {
    Code::TornDown
        .because("The session closed while this Task was still queued, so it was never sent.")
}
