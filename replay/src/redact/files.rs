//! Masks what a stream says of files. A hash goes too, since it would confirm a guess.

use std::path::{Path, PathBuf};

use machine::files::{Change, Files, Input, Original, Snapshot, SnapshotId, Start, Work};
use machine::mask::Mask;
use machine::{Event, Machine, Millis, Origin, Refusal};
use store::Projected;

use super::redactor::anonymous;
use crate::rewrite::Rewrite;
use crate::{Error, Recording};

pub(super) fn all(mask: &Mask, texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| mask.text(text)).collect()
}

pub(super) fn path(mask: &Mask, path: &Path) -> PathBuf {
    mask.text(&path.to_string_lossy()).into()
}

pub(super) fn paths(mask: &Mask, paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().map(|each| path(mask, each)).collect()
}

pub(super) fn refusal(mask: &Mask, Refusal { code, message }: Refusal) -> Refusal {
    code.because(mask.text(&message))
}

pub(super) fn snapshot(snapshot: Snapshot) -> Snapshot {
    Snapshot {
        id: no_id(),
        occasion: snapshot.occasion,
        begun_at: snapshot.begun_at,
        refs: None,
        repositories: Vec::new(),
    }
}

pub(super) fn work(mask: &Mask, work: &Work) -> Box<Work> {
    let change = |change: &Change| Change {
        path: mask.text(&change.path),
        change: change.change,
        by: change.by,
        lines: change.lines,
        private: change.private,
        secret: change.secret,
    };
    Box::new(Work {
        first: no_id(),
        last: no_id(),
        changes: work.changes.iter().map(change).collect(),
        changed_files: all(mask, &work.changed_files).into(),
        unlisted: work.unlisted,
        lost_work: all(mask, &work.lost_work),
        to_restore: to_restore(mask, &work.to_restore),
        lost_from_git: lost_from_git(mask, &work.lost_from_git),
        with_secrets: all(mask, &work.with_secrets),
        unprotected: all(mask, &work.unprotected),
        head: None,
        warnings: all(mask, &work.warnings),
    })
}

pub(super) fn original(mask: &Mask, original: &Original) -> Original {
    Original {
        changed: all(mask, &original.changed),
        lost_work: all(mask, &original.lost_work),
    }
}

fn to_restore(mask: &Mask, files: &[(String, Millis)]) -> Vec<(String, Millis)> {
    let masked = files.iter().map(|(path, at)| (mask.text(path), *at));
    masked.collect()
}

fn lost_from_git(mask: &Mask, losses: &[(String, String)]) -> Vec<(String, String)> {
    let masked = |(name, words): &(String, String)| (mask.text(name), mask.text(words));
    losses.iter().map(masked).collect()
}

/// A files stream that has nothing but the masked work, if the job's own stream lacks that.
///
/// Masked paths can be alike where the real ones were not, so the edits would not replay.
pub(super) fn late_work(mask: &Mask, mut files: Recording) -> Result<Vec<u8>, Error> {
    let name = files.name().clone();
    let (origin, start) = files.start::<Files>()?;
    let mut view = Files::view(&files.id()?, &origin, &start);
    while let Some(event) = files.next_event::<Files>()? {
        Files::apply(&mut view, &event);
    }
    let Some((late, commands)) = view.work.zip(view.late_commands) else {
        return Ok(Vec::new());
    };

    let start = Start {
        root: path(mask, &start.root),
        first: snapshot(start.first),
        ..start
    };
    let mut twin = Files::new(&start);
    let origin = Origin {
        owner: anonymous(origin.owner),
        ..origin
    };
    let mut stream = Rewrite::<Files>::new(origin, start);
    let recorded = Input::Recorded(work(mask, &late));
    for input in [recorded, Input::Late(all(mask, &commands))] {
        stream.push_step(&mut twin, Millis(0), Event::Input(input));
    }
    stream.export(&name)
}

fn no_id() -> SnapshotId {
    SnapshotId("redacted".to_owned())
}
