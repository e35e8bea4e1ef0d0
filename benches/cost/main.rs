//! What recording everything costs, each figure beside its baseline. It needs Linux, npm and
//! micromamba.
//!
//! `cargo bench` measures every row, and `cargo bench -- NAME…` some. `docs/performance.md` has the
//! method.

#![allow(dead_code, reason = "it uses a part of the tests' modules")]

#[path = "../../tests/external/browser.rs"]
mod browser;
mod copy;
mod ignored;
mod in_omp;
mod jj;
mod live;
mod measure;
mod merge;
#[path = "../../tests/external/model.rs"]
mod model;
#[path = "../../tests/external/omp.rs"]
mod omp;
#[path = "../../tests/external/packages.rs"]
mod packages;
mod queue;
mod review;
mod sizes;
mod snapshots;
mod stored;
#[path = "../../tests/support/mod.rs"]
mod support;
mod traffic;
mod upkeep;

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let rows: [(&str, fn()); 24] = [
        ("latency", live::latency),
        ("large-latency", live::large_latency),
        ("cpu", live::cpu),
        ("replay", stored::replay_and_size),
        ("queries", stored::queries),
        ("database", stored::database),
        ("memory", live::memory),
        ("page", sizes::page),
        ("answer", sizes::answer),
        ("idle", live::idle),
        ("queue", queue::queue),
        ("writes", live::writes),
        ("snapshots", snapshots::snapshots),
        ("watching", snapshots::watching),
        ("repository", snapshots::unchanged_repository),
        ("daily", review::daily),
        ("large-file", review::large_file),
        ("many-files", review::many_files),
        ("upkeep", upkeep::upkeep),
        ("ignored", ignored::ignored),
        ("copy", copy::copy),
        ("merge", merge::merge),
        ("event-loop", in_omp::event_loop),
        ("start-up", in_omp::start_up),
    ];
    for (name, measure) in rows
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        measure();
    }
}
