//! Finds the key events that a controller's session is owed.

use machine::worker::Notice;
use store::Note;

use super::wording::{self, event_id};
use crate::Error;
use crate::tools::{Deliveries, News};
use crate::workers::{Controller, SupervisedWorker};

/// `seen` are the events that the session's history holds. Pushes are only taken when the session is
/// `receptive`: in mid-turn, the model may be waiting for the same event.
pub(super) fn poll(
    deliveries: &Deliveries,
    controller: &Controller<'_>,
    seen: &[String],
    receptive: bool,
) -> Result<News, Error> {
    let (workers, mut pushes) = (controller.supervised()?, Vec::new());
    for SupervisedWorker { worker, cursors } in workers.iter().filter(|it| it.has_news()) {
        let inbox = controller.log.inbox(&worker.id)?;
        let news: Vec<_> = inbox
            .iter()
            .filter(|it| it.topic.is_key() && it.cursor > cursors.delivered)
            .collect();
        let is_owed = |notice: &Notice| notice.wakes && !seen.contains(&event_id(worker, notice));

        if let Some(last) = news.iter().take_while(|notice| !is_owed(notice)).last() {
            controller
                .log
                .note(&Note::WorkerDelivered(worker.id.clone(), last.cursor))?;
        }
        for notice in news.iter().filter(|notice| receptive && is_owed(notice)) {
            if deliveries.hand_over(controller.session, &event_id(worker, notice)) {
                pushes.push(wording::push(worker, notice));
            }
        }
    }
    let live: Vec<_> = workers
        .iter()
        .map(|it| &it.worker)
        .filter(|worker| !worker.has_ended())
        .collect();
    let expecting = !live.is_empty() || workers.iter().any(SupervisedWorker::has_news);
    Ok(News {
        status: wording::status_bar(&live),
        pushes,
        expecting,
    })
}
