//! What an ignored folder adds to snapshots: a large one that is held, and one past the budget.

use std::fs;

use machine::files::Scope;

use crate::measure::{judge, note, race};
use crate::snapshots::{one_line_task, retaking, settle, snapshotter, taking_first};
use crate::support::Scratch;

/// A Target whose folder `data` has so many subfolders, each with so many files of `size` bytes.
fn project(rules: &str, subfolders: usize, files: usize, size: usize) -> Scratch {
    let scratch = one_line_task();
    scratch.write(".gitignore", rules);
    scratch.commit_all();
    scratch.write("data/labels.csv", "precious\n");
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = vec![0; size];
    for number in 0..subfolders * files {
        random.fill(&mut bytes);
        scratch.write(&format!("data/{}/{number}", number % subfolders), &bytes);
    }
    settle(&scratch);
    scratch
}

/// The bytes that this process has read so far.
fn bytes_read() -> f64 {
    let counters = fs::read_to_string("/proc/self/io").unwrap();
    let read = counters
        .lines()
        .find_map(|line| line.strip_prefix("rchar: "));
    read.unwrap().parse().unwrap()
}

/// Changes one file of `data` and takes a snapshot in mid-Task, at each call.
fn stepping(scratch: &Scratch) -> impl FnMut() {
    let mut watched = snapshotter(scratch, "later");
    watched.watch(|| {});
    let mut last = watched.take().unwrap();
    watched.follow(&last).unwrap();
    let mut edits = 0..;
    move || {
        scratch.write("data/labels.csv", format!("{:?}", edits.next()));
        let taken = watched.take_within(Scope::Reported, &[]).unwrap();
        assert!(!taken.is_whole && taken.id != last);
        last = taken.id;
    }
}

pub(crate) fn ignored() {
    let [held, plain] = ["/data/\n", ""].map(|rules| project(rules, 180, 100, 10_000));
    let mut retake = retaking(&held, true);
    let before = bytes_read();
    retake();
    judge(
        "MB read by a later Task's first snapshot, with 180 MB held",
        (bytes_read() - before) / 1e6,
        ..5.0,
    );
    let (ours, unignored) = race(21, retake, retaking(&plain, true));
    note(
        "that snapshot of 18,000 files, ignored and not, ms",
        format_args!("{:.1?}", (ours, unignored)),
    );
    judge("the one over the other", ours / unignored, ..=1.5);

    let huge = project("/data/\n", 200, 1000, 0);
    let (first, later) = race(5, taking_first(&huge, "first"), retaking(&huge, true));
    note(
        "with 200,000 files past the budget: first, and later, ms",
        format_args!("{:.1?}", (first, later)),
    );
    judge(
        "the later one, over that of those held",
        later / ours,
        ..1.0,
    );

    let (ours, unignored) = race(21, stepping(&held), stepping(&plain));
    note(
        "a snapshot in mid-Task, ignored and not, ms",
        format_args!("{:.1?}", (ours, unignored)),
    );
    judge("the one over the other", ours / unignored, ..=1.5);
}
