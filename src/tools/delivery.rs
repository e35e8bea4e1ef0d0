//! Gets a Task's result, or a Worker's key event, to its session: once if all goes well, and twice
//! rather than never.
//!
//! OMP doesn't confirm a message. So a message is only *handed over*, which this process remembers,
//! until the session's own history shows it. Then it is *delivered*, which the log remembers.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use machine::Millis;
use serde::{Deserialize, Serialize};

use super::{Caller, Extension, Message, tasks, workers};
use crate::system::person::Person;
use crate::trace::OrTrace;

/// Where messages come from. Each half of the package follows its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    /// The results of Tasks, each known by its Task's id.
    Tasks,
    /// The key events of Workers, each known by its `eventId`.
    Workers,
}

/// A session asks what it should show.
#[derive(Deserialize)]
pub struct Poll {
    feed: Feed,
    /// The ids of the messages that its history holds.
    seen: Vec<String>,
    /// Whether it takes pushes now. In mid-turn, the model may be about to ask for the same thing.
    receptive: bool,
}

/// What a session should show now.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct News {
    status: Option<String>,
    /// What waits for the person, for as long as it does. The model is not told.
    alert: Option<String>,
    pushes: Vec<Message>,
    /// When to poll again, if more can come that only a poll would find.
    again_in: Option<Millis>,
}

/// What a feed has for one session, once it has noted what that session has seen.
#[derive(Default)]
pub(super) struct Owed {
    pub(super) status: Option<String>,
    pub(super) alert: Option<String>,
    /// The messages that are not delivered, oldest first, each with its id.
    pub(super) messages: Vec<(String, Message)>,
    pub(super) again_in: Option<Millis>,
}

impl Extension {
    /// There is no news if the log can't be read. Whatever is owed stays so, and polls come again.
    pub fn poll(&self, caller: &Caller, poll: &Poll) -> Option<News> {
        let context = caller.as_session(Person::default());
        let session = &caller.session;
        let owed = match poll.feed {
            Feed::Tasks => tasks::owed(self, &context, session, &poll.seen),
            Feed::Workers => (self.open_kept(&context))
                .and_then(|ops| workers::owed(&ops, &poll.seen))
                .or_trace("look for Workers' events")?,
        };

        let mut pushes = Vec::new();
        for (id, message) in owed.messages {
            let is_wanted = poll.receptive && !poll.seen.contains(&id);
            if is_wanted && self.deliveries.hand_over(session, poll.feed, &id) {
                pushes.push(message);
            }
        }
        Some(News {
            status: owed.status,
            alert: owed.alert,
            pushes,
            again_in: owed.again_in,
        })
    }

    /// OMP drops its waiting messages when it leaves a session, so on its return they are owed
    /// again.
    pub fn reenter(&self, caller: &Caller, feed: Feed) {
        self.deliveries.forget(&caller.session, feed);
    }
}

/// What has been handed over.
#[derive(Default)]
pub(super) struct Deliveries(Mutex<BTreeSet<Delivery>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Delivery {
    session: String,
    feed: Feed,
    id: String,
}

impl Delivery {
    fn new(session: &str, feed: Feed, id: &str) -> Self {
        Self {
            session: session.to_owned(),
            feed,
            id: id.to_owned(),
        }
    }
}

impl Deliveries {
    /// Notes that the message is going to `session`, and says whether that is the first time.
    pub(super) fn hand_over(&self, session: &str, feed: Feed, id: &str) -> bool {
        self.handed().insert(Delivery::new(session, feed, id))
    }

    pub(super) fn was_handed(&self, session: &str, feed: Feed, id: &str) -> bool {
        self.handed().contains(&Delivery::new(session, feed, id))
    }

    fn forget(&self, session: &str, feed: Feed) {
        let is_other = |handed: &Delivery| handed.session != session || handed.feed != feed;
        self.handed().retain(is_other);
    }

    fn handed(&self) -> MutexGuard<'_, BTreeSet<Delivery>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Feed::{Tasks, Workers};
    use super::*;

    #[test]
    fn a_message_is_handed_to_a_session_once_until_omp_leaves_that_session() {
        let deliveries = Deliveries::default();
        for (session, feed) in [("a", Tasks), ("a", Workers), ("b", Tasks)] {
            assert!(deliveries.hand_over(session, feed, "1"));
            assert!(!deliveries.hand_over(session, feed, "1"));
        }

        deliveries.forget("a", Tasks);
        assert!(!deliveries.was_handed("a", Tasks, "1"));
        assert!(deliveries.was_handed("a", Workers, "1") && deliveries.was_handed("b", Tasks, "1"));
    }
}
