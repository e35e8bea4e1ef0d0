//! Takes the snapshots that a job's own stream records, which are those before its agent works.

use machine::files::{Occasion, Scope, Snapshot};

use crate::Error;
use crate::files::Snapshotter;

pub(super) fn take_snapshot(
    snapshotter: &mut Snapshotter,
    occasion: Occasion,
    is_copy: bool,
) -> Result<Snapshot, Error> {
    let begun_at = store::now();
    // Since the snapshot before the launch, the files have been watched.
    let id = snapshotter.take_within(Scope::Reported, &[])?.id;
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
