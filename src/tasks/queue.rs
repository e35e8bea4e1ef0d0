//! The one queue of all processes. It is nothing but the log's open Tasks, in the order of their
//! starts.

use std::time::Duration;

use machine::Phase;
use machine::queue::{ActiveTask, Sight};
use machine::task::{Task, TaskId};
use store::{Log, OpenStream};

use super::lock_state::LockState;
use super::stop_requests::is_cancel_asked;
use crate::system::orphans::is_orphan;
use crate::system::processes::is_stopped;

/// How often to look at what has no lease, such as a cancel or another program's hold on the Lock.
pub(super) const LOOK: Duration = Duration::from_millis(250);

/// The Tasks that have not ended, at one moment.
#[derive(Default)]
pub(crate) struct Queue {
    /// The one that has the Lock.
    pub(crate) active: Option<OpenStream<Task>>,
    /// Those that wait for it, in their order.
    pub(crate) waiting: Vec<OpenStream<Task>>,
    /// Those whose processes are gone, and whose ends are not in the log yet.
    pub(crate) orphans: Vec<TaskId>,
}

impl Queue {
    /// A waiting Task that is to be cancelled has left the queue, even if its process can't say so
    /// yet.
    pub(crate) fn read(log: &Log) -> store::Result<Self> {
        Self::read_for(log, None)
    }

    /// The queue as `own` sees it, which keeps its place until it has heard of its cancel.
    fn read_for(log: &Log, own: Option<&TaskId>) -> store::Result<Self> {
        let mut queue = Self::default();
        for task in log.open_streams::<Task>()? {
            if task.view.ending.is_some() {
                continue;
            }
            if is_orphan(log, &task)? {
                queue.orphans.push(task.id);
            } else if task.view.phase.phase != Phase::Queued {
                queue.active = Some(task);
            } else if own == Some(&task.id) || !is_cancel_asked(log.dir(), &task.id) {
                queue.waiting.push(task);
            }
        }
        Ok(queue)
    }

    /// What the waiter for `task` sees now. Whoever has no Task comes last.
    pub(super) fn look(log: &Log, task: Option<&TaskId>) -> store::Result<Sight> {
        let (lock, is_leased) = LockState::read_with_lease(log)?;
        let queue = Self::read_for(log, task)?;
        let mut sight = Sight {
            is_leased,
            ..queue.outline(task, &lock)
        };
        // Asking after a process is the dearest part of a look, so it is done only where it counts.
        if let Some((seen, active)) = sight.active.as_mut().zip(queue.active.as_ref()) {
            seen.is_stopped = is_stopped(&active.owner);
        }
        if sight.is_free() {
            let ahead = &queue.waiting[..sight.ahead];
            sight.stopped_ahead = ahead.iter().filter(|task| is_stopped(&task.owner)).count();
        }
        Ok(sight)
    }

    /// As much of a sight as a place needs.
    fn outline(&self, task: Option<&TaskId>, lock: &LockState) -> Sight {
        let position = task.and_then(|task| self.position_of(task));
        let own_pid = position.map(|position| self.waiting[position].owner.pid);
        let ahead = &self.waiting[..position.unwrap_or(self.waiting.len())];
        Sight {
            active: self.active.as_ref().map(|active| ActiveTask {
                id: active.id.clone(),
                pid: active.owner.pid,
                is_stopped: false,
            }),
            holder: match lock {
                LockState::Held(record) => Some(record.seen_by(own_pid)),
                LockState::Free | LockState::Stale(_) | LockState::Malformed => None,
            },
            ahead: ahead.len(),
            first: ahead.first().map(|first| first.id.clone()),
            ..Sight::default()
        }
    }

    fn position_of(&self, task: &TaskId) -> Option<usize> {
        self.waiting.iter().position(|waiting| waiting.id == *task)
    }
}
