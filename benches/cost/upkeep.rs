//! Upkeep on a store of 3 GiB, and what that does to a Task that starts meanwhile.

use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{judge, note, usage};
use crate::support::{Scratch, id};

const TASKS: usize = 32;
const FILES: usize = 1000;
const FILE_BYTES: usize = 200_000;

/// Each Task finds new files, which compress to about a half.
fn fill(scratch: &Scratch) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = vec![0; FILE_BYTES / 2];
    let mut run = || {
        for number in 0..FILES {
            random.fill(&mut bytes);
            scratch.write(&format!("data/{number}"), hex::encode(&bytes));
        }
        id(&scratch.run("Hello.")).to_owned()
    };
    (0..TASKS).map(|_| run()).collect()
}

fn seconds_of_a_task(scratch: &Scratch) -> f64 {
    let started = Instant::now();
    assert_eq!(scratch.run("Hello.")["phase"], "done");
    started.elapsed().as_secs_f64()
}

/// The slowest of the Tasks that run, a second apart, for as long as `upkeep` does.
fn slowest_task_beside(scratch: &Scratch, mut upkeep: Child) -> f64 {
    let mut slowest = 0.0;
    while upkeep.try_wait().unwrap().is_none() {
        slowest = seconds_of_a_task(scratch).max(slowest);
        std::thread::sleep(Duration::from_secs(1));
    }
    assert!(upkeep.wait().unwrap().success());
    slowest
}

pub(crate) fn upkeep() {
    let scratch = Scratch::new(json!({}));
    let tasks = fill(&scratch);
    // The counting that the Tasks have left to the background ends first.
    scratch.thin(7, u64::MAX);
    let size = scratch.path("plugin/contents.db").metadata().unwrap().len();
    note("the store, GiB", size as f64 / f64::from(1 << 30));
    let alone = seconds_of_a_task(&scratch);
    note("a Task with no upkeep, s", format_args!("{alone:.2}"));

    let timed = |command: &[&str]| {
        let used = usage(scratch.start(command));
        let cores = used.cpu_seconds / used.seconds;
        let what = format!("{}: s, and cores busy", command[..2].join(" "));
        note(&what, format_args!("{:.1}, {cores:.1}", used.seconds));
    };
    let beside = |command: &[&str]| {
        let slowest = slowest_task_beside(&scratch, scratch.start(command));
        judge(
            "  the most that it adds to a Task, s",
            slowest - alone,
            ..1.0,
        );
    };
    timed(&["forget", "--yes", &tasks[0]]);
    beside(&["forget", "--yes", &tasks[1]]);
    for command in [["log", "verify"], ["log", "rebuild"]] {
        timed(&command);
        beside(&command);
    }
    timed(&["log", "prune", "--older-than", "0"]);
    fill(&scratch);
    beside(&["log", "prune", "--older-than", "0"]);
}
