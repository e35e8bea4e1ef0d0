//! What a large three-way merge costs, beside `git merge-file`.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use pi_freebuff::files::merge_text;

use crate::measure::{judge, note, race};
use crate::support::{commanded, id};

const SIDES: [&str; 3] = ["base", "ours", "theirs"];

/// A text of `count` lines. Its last line is set apart, for the other side to change.
fn text(count: usize, line: impl FnMut(usize) -> String) -> String {
    String::from_iter((0..count).map(line)) + "apart\nlast\n"
}

fn with_later_edit(text: &str) -> String {
    text.replace("last\n", "mine\n")
}

fn old(number: usize) -> String {
    format!("the old line {number}\n")
}

fn new(number: usize) -> String {
    format!("the new line {number}\n")
}

/// Each case's name, its base, and what one side has made of that.
fn cases() -> [(&'static str, String, String); 6] {
    let alternate = |number: usize| [old, new][number % 2](number);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut repeated = |_| format!("{}\n", rng.u8(..10));
    let zero = |_| "0\n".to_owned();
    let mostly_zero = |number| format!("{}\n", u8::from(number % 10_000 == 0));
    let reversed = |number| old(149_999 - number);
    [
        (
            "150,000 lines, all changed",
            text(150_000, old),
            text(150_000, new),
        ),
        (
            "300,000 lines, every other changed",
            text(300_000, old),
            text(300_000, alternate),
        ),
        ("8 MiB, all changed", text(420_000, old), text(420_000, new)),
        (
            "150,000 lines, reversed",
            text(150_000, old),
            text(150_000, reversed),
        ),
        (
            "150,000 lines of ten kinds, shuffled",
            text(150_000, &mut repeated),
            text(150_000, &mut repeated),
        ),
        (
            "8 MiB of one line, 400 changed",
            text(4_000_000, zero),
            text(4_000_000, mostly_zero),
        ),
    ]
}

pub(crate) fn merge() {
    for (name, base, theirs) in cases() {
        let scratch = commanded();
        let ours = with_later_edit(&base);
        for (side, text) in SIDES.into_iter().zip([&base, &ours, &theirs]) {
            fs::write(scratch.path(side), text).unwrap();
        }
        let expected = with_later_edit(&theirs);

        let (our_time, gits_time) = race(
            5,
            || {
                let [base, ours, theirs] = SIDES.map(|side| fs::read(scratch.path(side)).unwrap());
                assert!(merge_text(&base, &ours, &theirs).bytes == expected.as_bytes());
            },
            || {
                let status = Command::new("git")
                    .args(["merge-file", "--stdout", "ours", "base", "theirs"])
                    .current_dir(scratch.path(""))
                    .stdout(Stdio::null())
                    .status();
                assert!(status.unwrap().success());
            },
        );
        note(
            &format!("{name}: ms, and git's"),
            format_args!("{our_time:.0} and {gits_time:.0}"),
        );
        judge("  as a multiple of git's", our_time / gits_time, ..=2.0);
    }
    whole_undo();
}

/// The command, with its start, its snapshot and its write.
fn whole_undo() {
    let [before, after] = [old, new].map(|line| text(150_000, line));
    let scratch = commanded();
    scratch.write("large.txt", &before);
    let task = scratch.run_command(|| scratch.write("large.txt", &after));
    scratch.write("large.txt", with_later_edit(&after));

    let started = Instant::now();
    scratch.json(&["undo", id(&task), "--", "large.txt"]);
    let time = started.elapsed().as_millis();
    note("a whole undo of 150,000 changed lines, ms", time);
    assert!(scratch.read("large.txt") == with_later_edit(&before));
}
