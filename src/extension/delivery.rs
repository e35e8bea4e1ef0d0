//! Gets each result to its Owner session: once if all goes well, twice rather than never.
//!
//! The host doesn't confirm a message. So a result is only *handed over*, which this process
//! remembers, until the session's own history shows it. Then it is *delivered*, which the log does.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use machine::task::TaskId;
use serde::Serialize;
use store::{Log, Note};

use super::Caller;
use super::hub::HUB;
use super::wording::{self, Message};
use crate::host::Error;
use crate::report::Report;
use crate::status::Status;

/// For each session, the Tasks whose results have been handed over.
static HANDED: Mutex<BTreeMap<String, Vec<TaskId>>> = Mutex::new(BTreeMap::new());

fn handed() -> MutexGuard<'static, BTreeMap<String, Vec<TaskId>>> {
    HANDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a session should show now.
#[derive(Serialize)]
pub(super) struct News {
    status: Option<String>,
    pushes: Vec<Message>,
}

/// Notes that `report` is going to `session`, and says whether that is the first time.
pub(super) fn hand_over(session: &str, report: &Report) -> bool {
    let mut handed = handed();
    let ids = handed.entry(session.to_owned()).or_default();
    let id = report.task_id.as_ref().filter(|id| !ids.contains(id));
    ids.extend(id.cloned());
    id.is_some()
}

/// The host drops its waiting messages when it leaves a session, so they are owed again.
pub(super) fn forget(session: &str) {
    handed().remove(session);
}

/// The results that `session` hasn't been handed, oldest first.
pub(super) fn owed(log: &Log, session: &str) -> store::Result<Vec<Report>> {
    let handed = handed().get(session).cloned().unwrap_or_default();
    let mut reports = Vec::new();
    for id in log.undelivered(session)?.iter().filter(|id| !handed.contains(id)) {
        reports.extend(log.view(id)?.map(|task| Report::new(&task, log.dir())));
    }
    Ok(reports)
}

/// `seen` are the Tasks whose results the session's history holds. Pushes are only taken when the
/// session is `receptive`: in mid-turn, the model may be about to ask for the same result.
pub(super) fn poll(caller: &Caller, seen: &[TaskId], receptive: bool) -> News {
    let from_log = || -> Result<_, Error> {
        let (config, log) = caller.open()?;
        for id in log.undelivered(&caller.session)?.into_iter().filter(|id| seen.contains(id)) {
            log.note(&Note::Delivered(id))?;
        }
        Ok((Status::gather(&config, &log)?, owed(&log, &caller.session)?))
    };
    let (status, owed) = from_log().ok().unzip();

    let unlogged = HUB
        .unlogged(&caller.session)
        .into_iter()
        .filter(|it| it.task_id.as_ref().is_some_and(|id| !seen.contains(id)));
    let owed = owed.into_iter().flatten().chain(unlogged);
    let pushes = owed
        .filter(|report| receptive && hand_over(&caller.session, report))
        .map(|report| wording::push(&report));
    News { pushes: pushes.collect(), status: status.as_ref().and_then(wording::status_bar) }
}
