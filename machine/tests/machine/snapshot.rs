//! The paste waits for a snapshot of the files, and nothing else does.

use insta::assert_snapshot;
use machine::files::Occasion;
use machine::task::{Input, Start};
use machine::{Code, Policy};

use crate::screens::*;
use crate::story::{Story, attached, snapshot, start};

fn protected() -> Start {
    start(Policy {
        snapshots: true,
        ..Policy::default()
    })
}

fn failure() -> Input {
    Input::Dropped(Code::SnapshotFailed.because("The disk is full."))
}

#[test]
fn the_paste_waits_for_its_own_snapshot() {
    let mut story = Story::queued(&protected());
    story
        .input("the Lock", Input::Claimed)
        .input("the launch's snapshot", snapshot(Occasion::Launch));
    story
        .input("a new Instance", attached(None))
        .shows("welcome", &welcome())
        .wait(2000)
        .shows("ready", &ready());
    story
        .input("the snapshot", snapshot(Occasion::Paste))
        .shows("the echo", &draft("Task: Fix the bug."));
    story
        .shows("working", &working())
        .calls("Writing.", "write_file")
        .input("a step's snapshot", snapshot(Occasion::Step));
    assert_snapshot!(
        story
            .says("Done.", true)
            .finishes("lastMessage")
            .ends("done")
    );
}

#[test]
fn a_snapshot_that_fails_drops_the_task_with_nothing_sent() {
    let mut early = Story::queued(&protected());
    early
        .input("the Lock", Input::Claimed)
        .input("no snapshot", failure())
        .ends("dropped (snapshot_failed)");

    let mut late = Story::opening(&protected());
    assert_snapshot!(
        late.shows("ready", &ready())
            .input("no snapshot", failure())
            .ends("dropped (snapshot_failed)")
    );
}
