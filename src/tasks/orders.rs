//! How a Task is told to stop: by its own process at once, or by another through a file.
//!
//! A file gets through when the log can't be written. The Task's stream records the cancel as an input.

use std::fs::{self, File};
use std::time::Duration;

use machine::task::{Input, TaskId};
use store::{Log, PluginDir};
use tokio::sync::watch;

/// How far a caller wants a Task stopped. A later order outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Not at all.
    Run,
    /// Within 5 s, by asking freebuff first.
    Cancel,
    /// At once.
    Shutdown,
}

/// The orders for one Task. Clones share them, and each remembers which it has obeyed.
#[derive(Clone)]
pub(super) struct Orders {
    task: TaskId,
    log: Log,
    highest: watch::Sender<Order>,
    obeyed: Order,
}

impl Orders {
    pub(super) fn new(task: TaskId, log: Log) -> Self {
        Self {
            task,
            log,
            highest: watch::Sender::new(Order::Run),
            obeyed: Order::Run,
        }
    }

    /// An order can't be taken back. It also cuts short the Task's waits for the log.
    pub(super) fn give(&self, order: Order) {
        match order {
            Order::Run => return,
            Order::Cancel => self.log.hurry(Duration::from_secs(2)),
            Order::Shutdown => self.log.hurry(Duration::from_millis(300)),
        }
        self.highest
            .send_modify(|highest| *highest = order.max(*highest));
    }

    /// Looks for another process's cancel, and says whether there is an order to obey.
    pub(super) fn check(&self) -> bool {
        if is_cancel_asked(self.log.dir(), &self.task) {
            self.give(Order::Cancel);
        }
        *self.highest.borrow() > self.obeyed
    }

    /// Waits for an order that hasn't been obeyed. Nothing is lost if it is cancelled.
    pub(super) async fn given(&self) {
        self.above(self.obeyed).await;
    }

    /// The input for the order that was given.
    pub(super) fn obey(&mut self) -> Input {
        self.obeyed = *self.highest.borrow();
        if self.obeyed == Order::Shutdown {
            Input::Shutdown
        } else {
            Input::Cancel
        }
    }

    /// Waits until a higher order than `floor` stands, obeyed or not.
    pub(super) async fn above(&self, floor: Order) {
        let _ = self
            .highest
            .subscribe()
            .wait_for(|&order| order > floor)
            .await;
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
    let _ = fs::remove_file(dir.cancels().join(task.as_str()));
}
