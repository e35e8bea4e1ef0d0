//! Many Tasks in one process, which has this binary to itself. `FLAT_TASKS` sets how many.

#![cfg(target_os = "linux")]

mod support;

use std::fs;

use pi_freebuff::tasks::{self, Driver};
use serde_json::json;
use store::HolderKind;
use support::{Scratch, size, until};

fn entries(dir: &str) -> usize {
    fs::read_dir(dir).unwrap().count()
}

fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .find_map(|line| {
            line.strip_prefix("RssAnon:")?
                .trim()
                .strip_suffix(" kB")?
                .parse()
                .ok()
        })
        .unwrap()
}

#[tokio::test]
async fn threads_descriptors_and_memory_stay_flat() {
    let scratch = Scratch::new(
        json!({"turns": [{"when": "Fail", "steps": [{"error": {"message": "Internal Server Error", "status": 500}}]}]}),
    );
    let mut driver = Driver::new(HolderKind::Extension);
    // Most Tasks reuse the Instance, and every tenth ends it.
    let mut run = async |tasks: usize| {
        for number in 0..tasks {
            let prompt = if number % 10 == 4 { "Fail." } else { "Hello." };
            let (task, _) = tasks::submit(scratch.config(), scratch.request(prompt)).unwrap();
            assert_eq!(driver.run(task).await.answer.is_some(), prompt == "Hello.");
        }
        driver.rest().await;
    };

    let tasks = size("FLAT_TASKS", 100);
    run(20).await;
    let before = (
        entries("/proc/self/task"),
        entries("/proc/self/fd"),
        resident_kib(),
    );
    run(tasks - 20).await;
    until("threads and descriptors to settle", || {
        entries("/proc/self/task") <= before.0 && entries("/proc/self/fd") <= before.1
    });
    let after = (
        entries("/proc/self/task"),
        entries("/proc/self/fd"),
        resident_kib(),
    );

    println!("threads, descriptors and KiB after 20 Tasks: {before:?}; after {tasks}: {after:?}");
    assert!(after.2 < before.2 + 6 * 1024);
}
