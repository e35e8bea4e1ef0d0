//! Reads what a process has used, and prints rows.

use std::fs;
use std::ops::RangeBounds;
use std::process::Child;
use std::time::{Duration, Instant};

/// Prints a figure that is only there to compare with.
pub(crate) fn note(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<62} {figure}");
}

/// Prints a figure and whether it meets its target.
pub(crate) fn judge(what: &str, figure: f64, target: impl RangeBounds<f64> + std::fmt::Debug) {
    let verdict = if target.contains(&figure) {
        "met"
    } else {
        "MISSED"
    };
    note(
        what,
        format_args!("{figure:<10.3} target {target:.3?}: {verdict}"),
    );
}

pub(crate) fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100).max(1) - 1]
}

/// How many milliseconds `work` takes.
pub(crate) fn time(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// The median times of `a` and `b` in milliseconds. They take turns, so that load falls on both.
pub(crate) fn race(runs: usize, mut a: impl FnMut(), mut b: impl FnMut()) -> (f64, f64) {
    let (a, b) = (0..runs).map(|_| (time(&mut a), time(&mut b))).unzip();
    (percentile(a, 50), percentile(b, 50))
}

/// User and system time of all of a process's threads, without its children's, in seconds.
pub(crate) fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let ticks = stat
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}

/// The most memory that a living process has had.
pub(crate) fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = line.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}

/// What a process used by itself.
pub(crate) struct Usage {
    pub(crate) cpu_seconds: f64,
    pub(crate) peak_megabytes: f64,
    pub(crate) seconds: f64,
}

/// Watches a command that must succeed. A dead process shows its time, but no longer its memory.
pub(crate) fn usage(mut child: Child) -> Usage {
    // A full pipe would stop it.
    if let Some(mut printed) = child.stdout.take() {
        std::thread::spawn(move || std::io::copy(&mut printed, &mut std::io::sink()));
    }
    let (started, mut peak) = (Instant::now(), 0.0);
    while let Some(megabytes) = peak_megabytes(child.id()) {
        peak = megabytes;
        std::thread::sleep(Duration::from_millis(1));
    }
    let usage = Usage {
        cpu_seconds: cpu_seconds(child.id()),
        peak_megabytes: peak,
        seconds: started.elapsed().as_secs_f64(),
    };
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    usage
}
