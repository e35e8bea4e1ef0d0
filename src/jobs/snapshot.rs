//! Takes the snapshots that a job's own stream records, which are those before its agent works.

use std::path::Path;

use machine::JobId;
use machine::files::{Occasion, Snapshot};
use machine::worker::{Files, WorkerId};
use store::Log;

use super::{copies, target};
use crate::Error;
use crate::config::Config;
use crate::files::Snapshotter;

pub(super) fn take_snapshot(
    snapshotter: &mut Snapshotter,
    occasion: Occasion,
    is_copy: bool,
) -> Result<Snapshot, Error> {
    let begun_at = store::now();
    let id = snapshotter.take()?;
    let mut repositories = Vec::new();
    if !is_copy {
        repositories = snapshotter.keep_repositories()?;
    }
    let mut refs = None;
    // Changes count from here, so later snapshots and refs are compared with these.
    if occasion == Occasion::Paste {
        snapshotter.follow(&id)?;
        refs = snapshotter.refs();
    } else {
        repositories.clear();
    }
    Ok(Snapshot {
        id,
        occasion,
        begun_at,
        refs,
        repositories,
    })
}

/// Takes a new Worker's first snapshot, in a copy if it is isolated, and returns a warning about
/// that copy. Where no Task may run, such as in the home directory, a Worker has no snapshots.
pub(crate) fn prepare_worker(
    log: &Log,
    config: &Config,
    worker: &WorkerId,
    cwd: &Path,
    isolate: Option<bool>,
) -> Result<(Option<Files>, Option<String>), Error> {
    let is_isolated = config.isolates(isolate)?;
    let target = match target::resolve(cwd, config) {
        Ok(target) if config.policy.snapshots => target,
        Err(refusal) if is_isolated => return Err(refusal.into()),
        _ => return Ok((None, None)),
    };
    let job = JobId::from(worker.clone());
    let copy = is_isolated.then(|| copies::place(log.dir(), &job, &target));
    let warning = match &copy {
        Some(copy) => copies::open(log, config, &job, &target, copy, None)?,
        None => None,
    };

    let root = copy.as_ref().unwrap_or(&target);
    let mut snapshotter = Snapshotter::new(log.dir(), root, &job, &config.environment)?;
    if is_isolated {
        snapshotter.leave_out_ignored_folders();
    }
    let files = Files {
        first: take_snapshot(&mut snapshotter, Occasion::Paste, is_isolated)?,
        target,
        copy,
    };
    Ok((Some(files), warning))
}
