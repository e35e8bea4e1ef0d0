//! Masks what a stream says of files. A hash goes too, since it would confirm a guess.

use std::path::{Path, PathBuf};

use machine::Refusal;
use machine::files::{Change, Snapshot, SnapshotId, Work};
use machine::mask::Mask;

pub(super) fn all(mask: &Mask, texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| mask.text(text)).collect()
}

pub(super) fn path(mask: &Mask, path: &Path) -> PathBuf {
    mask.text(&path.to_string_lossy()).into()
}

pub(super) fn refusal(mask: &Mask, Refusal { code, message }: Refusal) -> Refusal {
    code.because(mask.text(&message))
}

pub(super) fn snapshot(snapshot: Snapshot) -> Snapshot {
    Snapshot {
        id: no_id(),
        occasion: snapshot.occasion,
        begun_at: snapshot.begun_at,
        steps: snapshot.steps,
        refs: None,
    }
}

pub(super) fn work(mask: &Mask, work: &Work) -> Box<Work> {
    let change = |change: &Change| Change {
        path: mask.text(&change.path),
        change: change.change,
        by: change.by,
        lines: change.lines,
        private: change.private,
    };
    Box::new(Work {
        first: no_id(),
        last: no_id(),
        changes: work.changes.iter().map(change).collect(),
        changed_files: all(mask, &work.changed_files),
        lost_work: all(mask, &work.lost_work),
        unprotected: all(mask, &work.unprotected),
        head: None,
        warnings: all(mask, &work.warnings),
    })
}

fn no_id() -> SnapshotId {
    SnapshotId("redacted".to_owned())
}
