//! Reads a Worker's history from its stream, which tells of turns, and of no step or command.

use machine::Event;
use machine::files::Work;
use machine::worker::{Activity, Body, Input, Letter, WorkerId};
use store::Log;

use super::History;

pub(super) fn read(log: &Log, worker: &WorkerId) -> store::Result<History> {
    let mut history = History::empty(worker.clone().into());
    for event in log.events(worker) {
        let event = event?;
        match event.value {
            Event::Start(origin, start) => {
                history.clock_origin = origin.started_at;
                if let Some(files) = start.files {
                    history.snapshots.push((event.at, files.first.id.clone()));
                    history.first = Some(files.first);
                    history.copy = files.copy;
                }
            }
            Event::Input(Input::Work(work)) => {
                history.snapshots.push((event.at, work.last.clone()));
                let interval = history.open_interval.clone();
                history.intervals.push((interval, work.last));
            }
            Event::Input(Input::Letter(Letter {
                body: Body::Wrote(paths),
                ..
            })) => history.tool_paths.extend(paths),
            _ => {}
        }
    }
    Ok(history)
}

/// What the Worker's latest snapshot showed, unless a turn has begun since.
pub(in crate::jobs) fn work_since_last_turn(
    log: &Log,
    worker: &WorkerId,
) -> store::Result<Option<Box<Work>>> {
    let mut latest = None;
    for event in log.events(worker) {
        match event?.value {
            Event::Input(Input::Work(work)) => latest = Some(work),
            Event::Input(Input::Letter(Letter {
                body: Body::Activity(Activity::Busy),
                ..
            })) => latest = None,
            _ => {}
        }
    }
    Ok(latest)
}
