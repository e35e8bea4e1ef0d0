//! The one queue of all processes. It is nothing but the log's open Tasks, in the order of their starts.

use machine::Phase;
use machine::task::{Task, TaskId};
use store::{Log, OpenStream};

use super::{LockState, Place, orders};
use crate::system::orphans::is_orphan;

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
    /// A waiting Task that is to be cancelled has left the queue, even if its process can't say so yet.
    pub(crate) fn read(log: &Log) -> store::Result<Self> {
        let mut queue = Self::default();
        for task in log
            .open_streams::<Task>()?
            .into_iter()
            .filter(|task| task.view.ending.is_none())
        {
            if is_orphan(log, &task)? {
                queue.orphans.push(task.id);
            } else if task.view.phase.phase != Phase::Queued {
                queue.active = Some(task);
            } else if !orders::is_cancel_asked(log.dir(), &task.id) {
                queue.waiting.push(task);
            }
        }
        Ok(queue)
    }

    /// The waiting Tasks that come before `task`. Whoever has no Task comes last.
    pub(super) fn ahead_of(
        &self,
        task: Option<&TaskId>,
    ) -> impl Iterator<Item = &OpenStream<Task>> {
        self.waiting
            .iter()
            .take_while(move |it| Some(&it.id) != task)
    }

    /// Where `task` waits, unless nothing is in its way.
    pub(super) fn place(&self, task: &TaskId, lock: &LockState) -> Option<Place> {
        let index = self.waiting.iter().position(|it| it.id == *task)?;
        let waiting_for = match (&self.active, lock) {
            (Some(active), _) => format!("Task {}", active.id),
            // Its own process has just taken the Lock for it, or is about to.
            (None, LockState::Held(record))
                if index == 0 && record.owner_pid == self.waiting[0].owner.pid =>
            {
                return None;
            }
            (None, LockState::Held(_)) => format!("the Lock, which is {lock}"),
            (None, _) if index > 0 => format!("Task {}", self.waiting[0].id),
            (None, _) => return None,
        };
        Some(Place {
            position: index + usize::from(self.active.is_some()),
            waiting_for,
        })
    }
}
