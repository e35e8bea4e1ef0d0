//! Gets each key event to its controller's session: once if all goes well, twice rather than never.
//!
//! As with a Task's result, an event is only *handed over* until the session's history shows it.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use store::Note;

use super::wording::{self, event_id};
use crate::extension::wording::Message;
use crate::host::Error;
use crate::workers::{Controller, Held};

/// Sessions, each with the id of an event that it has been handed.
static HANDED: Mutex<BTreeSet<(String, String)>> = Mutex::new(BTreeSet::new());

fn handed() -> MutexGuard<'static, BTreeSet<(String, String)>> {
    HANDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a session should show now.
#[derive(Serialize)]
pub(super) struct News {
    status: Option<String>,
    pushes: Vec<Message>,
    /// Whether there can be more without another call of a tool.
    expecting: bool,
}

/// The host drops its waiting messages when it leaves a session, so they are owed again.
pub(super) fn forget(session: &str) {
    handed().retain(|(owner, _)| owner != session);
}

/// `seen` are the events that the session's history holds. Pushes are only taken when the session is
/// `receptive`: in mid-turn, the model may be waiting for the same event.
pub(super) fn poll(controller: &Controller<'_>, seen: &[String], receptive: bool) -> Result<News, Error> {
    let (held, mut pushes) = (controller.held()?, Vec::new());
    for Held { worker, cursors } in held.iter().filter(|held| held.has_news()) {
        let inbox = controller.log.inbox(&worker.id)?;
        let news: Vec<_> =
            inbox.iter().filter(|it| it.topic.is_key() && it.cursor > cursors.delivered).collect();
        let is_owed =
            |notice: &&&machine::worker::Notice| notice.wakes && !seen.contains(&event_id(worker, notice));

        if let Some(last) = news.iter().take_while(|notice| !is_owed(notice)).last() {
            controller.log.note(&Note::WorkerDelivered(worker.id.clone(), last.cursor))?;
        }
        for notice in news.iter().filter(is_owed) {
            if receptive && handed().insert((controller.session.to_owned(), event_id(worker, notice))) {
                pushes.push(wording::push(worker, notice));
            }
        }
    }
    let live: Vec<_> = held.iter().map(|it| &it.worker).filter(|worker| !worker.has_ended()).collect();
    let expecting = !live.is_empty() || held.iter().any(Held::has_news);
    Ok(News { status: wording::status_bar(&live), pushes, expecting })
}
