//! How a Task is asked to stop: by its own process at once, or by another through a file.
//!
//! A file gets through when the log can't be written. The Task's stream records the cancel as an
//! input.

use std::fs::{self, File};
use std::io;
use std::time::Duration;

use machine::task::{Input, TaskId};
use store::{Log, PluginDir};
use tokio::sync::watch;

use crate::trace::OrTrace;

/// How soon a caller wants a Task stopped. The later variant outranks the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stop {
    /// Within 5 s, by asking freebuff first.
    Cancel,
    /// At once.
    Shutdown,
}

/// The requests to stop one Task. Clones share them, and each remembers which it has taken.
#[derive(Clone)]
pub(super) struct StopRequests {
    task: TaskId,
    log: Log,
    most_urgent: watch::Sender<Option<Stop>>,
    taken: Option<Stop>,
}

impl StopRequests {
    pub(super) fn new(task: TaskId, log: Log) -> Self {
        Self {
            task,
            log,
            most_urgent: watch::Sender::new(None),
            taken: None,
        }
    }

    /// A request can't be withdrawn. It also cuts short the Task's waits for the log.
    pub(super) fn request(&self, stop: Stop) {
        self.log.hurry(match stop {
            Stop::Cancel => Duration::from_secs(2),
            Stop::Shutdown => Duration::from_millis(300),
        });
        self.most_urgent
            .send_modify(|most_urgent| *most_urgent = Some(stop).max(*most_urgent));
    }

    /// Looks for another process's cancel, and says whether there is a request to take.
    pub(super) fn check(&self) -> bool {
        if is_cancel_asked(self.log.dir(), &self.task) {
            self.request(Stop::Cancel);
        }
        *self.most_urgent.borrow() > self.taken
    }

    /// Waits for a request that hasn't been taken. Nothing is lost if this is cancelled.
    pub(super) async fn arrived(&self) {
        self.until(|most_urgent| most_urgent > self.taken).await;
    }

    /// Waits until `stop` or something more urgent has been requested, taken or not.
    pub(super) async fn reached(&self, stop: Stop) {
        self.until(|most_urgent| most_urgent >= Some(stop)).await;
    }

    /// The input for the request that has arrived.
    pub(super) fn take(&mut self) -> Input {
        self.taken = *self.most_urgent.borrow();
        if self.taken == Some(Stop::Shutdown) {
            Input::Shutdown
        } else {
            Input::Cancel
        }
    }

    async fn until(&self, is_enough: impl Fn(Option<Stop>) -> bool) {
        let mut requests = self.most_urgent.subscribe();
        // It can only fail once every sender is gone, and `self` holds one.
        let _ = requests.wait_for(|&stop| is_enough(stop)).await;
    }
}

/// Asks the process of `task` to cancel it.
pub(super) fn ask_cancel(dir: &PluginDir, task: &TaskId) -> store::Result<()> {
    let path = dir.cancels().join(task.as_str());
    let created = fs::create_dir_all(dir.cancels()).and_then(|()| File::create(&path));
    created
        .map(drop)
        .map_err(|error| store::Error::io(&path, error))
}

pub(super) fn is_cancel_asked(dir: &PluginDir, task: &TaskId) -> bool {
    dir.cancels().join(task.as_str()).exists()
}

/// Removes the request, if there is one, for a Task that has ended.
pub(super) fn forget_cancel(dir: &PluginDir, task: &TaskId) {
    match fs::remove_file(dir.cancels().join(task.as_str())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        // A file that stays names a Task that has ended, and no id is used twice.
        removed => drop(removed.or_trace("remove a cancel's file")),
    }
}
