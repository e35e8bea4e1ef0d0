//! Finds the results that a session is owed.

use machine::task::TaskId;
use store::{Log, Note};

use super::{open, wording};
use crate::Error;
use crate::tasks::{self, Report, Status};
use crate::tools::{Caller, Extension, News};

/// `seen` are the Tasks whose results the session's history holds. Pushes are only taken when the
/// session is `receptive`: in mid-turn, the model may be about to ask for the same result.
pub fn poll(extension: &Extension, caller: &Caller, seen: &[String], receptive: bool) -> News {
    let is_seen = |id: &TaskId| seen.iter().any(|seen| seen == id.as_str());
    let from_log = || -> Result<_, Error> {
        let (config, log) = open(caller)?;
        for id in log
            .undelivered(&caller.session)?
            .into_iter()
            .filter(is_seen)
        {
            log.note(&Note::Delivered(id))?;
        }
        Ok((
            Status::gather(&config, &log)?,
            owed(extension, &log, &caller.session)?,
        ))
    };
    let (status, owed) = from_log().ok().unzip();

    let mut news = News {
        status: status.as_ref().and_then(wording::status_bar),
        ..News::default()
    };
    for report in owed
        .into_iter()
        .flatten()
        .chain(extension.runner.unlogged(&caller.session))
    {
        if let Some(id) = report
            .task_id
            .as_ref()
            .filter(|id| receptive && !is_seen(id))
            && extension.results.hand_over(&caller.session, id.as_str())
        {
            news.pushes.push(wording::push(&report));
        }
    }
    news
}

/// OMP has left the session, and with it the results that were waiting there.
pub fn suspend(extension: &Extension, caller: &Caller) {
    extension.results.forget(&caller.session);
}

/// The results that `session` hasn't been handed, oldest first.
pub(super) fn owed(extension: &Extension, log: &Log, session: &str) -> Result<Vec<Report>, Error> {
    let mut reports = Vec::new();
    for id in log.undelivered(session)? {
        if !extension.results.was_handed(session, id.as_str()) {
            reports.push(tasks::look(log, &id)?);
        }
    }
    Ok(reports)
}
