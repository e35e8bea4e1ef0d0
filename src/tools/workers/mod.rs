//! The `worker_*` tools and their slash commands, and the key events that a controller is owed.

mod calls;
mod commands;
mod messages;
mod tool;

use std::sync::PoisonError;

use machine::Millis;
use machine::worker::{Notice, Order};
use store::Note;

pub use self::calls::ToolCall;
pub use self::tool::tools_json;
use super::delivery::Owed;
use super::{Caller, Extension};
use crate::Error;
use crate::ops::Ops;
use crate::system::person::Person;
use crate::trace::OrTrace;
use crate::workers::{SupervisedWorker, agent};

/// How often a controller looks for the events of its Workers.
const POLL: Millis = Millis(500);

impl Extension {
    /// Tells a Worker's host how its agent is, and returns the agent's next order.
    pub fn pulse(&self, caller: &Caller, pulse: agent::Pulse) -> Option<Order> {
        let context = caller.as_session(Person::default());
        let mut posted = self.posted.lock().unwrap_or_else(PoisonError::into_inner);
        let order = self.open_kept(&context).and_then(|ops| {
            agent::pulse(&context.environment, &ops.controller(), &mut posted, pulse)
        });
        // The next pulse comes in a moment.
        order.or_trace("tell a Worker's host of its agent")?
    }
}

/// `seen` are the events that the session's history holds.
pub(super) fn owed(ops: &Ops, seen: &[String]) -> Result<Owed, Error> {
    let controller = ops.controller();
    let workers = controller.supervised()?;
    let mut owed = Owed::default();
    for SupervisedWorker { worker, cursors } in workers.iter().filter(|worker| worker.has_news()) {
        let mut news = controller.log.inbox(&worker.id)?;
        news.retain(|notice| notice.topic.is_key() && notice.cursor > cursors.delivered);
        let id = |notice: &Notice| messages::event_id(worker, notice);
        let is_owed = |notice: &&Notice| {
            notice.wakes && controller.is_told(notice) && !seen.contains(&id(notice))
        };

        // The log keeps one cursor, which can't pass an event that is still owed.
        if let Some(last) = news.iter().take_while(|notice| !is_owed(notice)).last() {
            let delivered = Note::WorkerDelivered(worker.id.clone(), last.cursor);
            controller.log.note(&delivered)?;
        }
        let push = |notice| (id(notice), messages::push(worker, notice));
        owed.messages.extend(news.iter().filter(is_owed).map(push));
    }

    let all = workers.iter().map(|supervised| &supervised.worker);
    let live: Vec<_> = all.filter(|worker| !worker.has_ended()).collect();
    let awaiting = controller.awaiting_approval(&live)?;
    owed.status = messages::status_bar(&live, awaiting.len());
    owed.alert = messages::approvals(&awaiting, &ops.context);
    if !live.is_empty() || workers.iter().any(SupervisedWorker::has_news) {
        owed.again_in = Some(POLL);
    }
    Ok(owed)
}
