//! Tasks on the stand-in, which plays real output through a real PTY.

use std::process::Command;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use pi_freebuff::tasks::{self, Driver};
use serde_json::{Value, json};
use stand_in::Note;
use store::{HolderKind, Log};

use crate::measure::{cpu_seconds, judge, note, percentile, usage};
use crate::omp::PACKAGE;
use crate::packages::{BUN, OMP, XTERM};
use crate::snapshots::repository;
use crate::stored::record;
use crate::support::{Scratch, files, parse, size, steps};
use crate::traffic::{RATE, recorded, write_cast};

/// A stand-in that plays `seconds` of output at `speed`, takes `more` steps, and answers.
pub(crate) fn streaming(seconds: u64, speed: f64, more: &[Value]) -> Scratch {
    let mut scratch = Scratch::new(json!({}));
    write_cast(&scratch.path("output.cast"), seconds);
    let play = json!({"play": {"cast": scratch.path("output.cast"), "speed": speed}});
    scratch.script["turns"] = steps(
        [&[play], more, &[json!({"answer": "Done."})]]
            .concat()
            .into(),
    )["turns"]
        .take();
    scratch
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
}

fn microseconds_now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as f64
}

/// Runs a Task. Gives the microsecond at which its turn ended, and the milliseconds from then to
/// its answer.
fn answer_delay(
    scratch: &Scratch,
    runtime: &tokio::runtime::Runtime,
    driver: &mut Driver,
) -> (f64, f64) {
    let report = runtime.block_on(
        driver.run(
            tasks::submit(scratch.config(), scratch.request("Go."))
                .unwrap()
                .0,
        ),
    );
    let answered = microseconds_now();
    assert_eq!(files(&report.archive_path.unwrap()).len(), 4);
    runtime.block_on(driver.rest());

    let ended = scratch
        .notes()
        .into_iter()
        .rev()
        .find_map(|note| {
            if let Note::TurnEnded(at) = note {
                Some(at as f64)
            } else {
                None
            }
        })
        .unwrap();
    (ended, (answered - ended) / 1000.0)
}

pub(crate) fn latency() {
    let (scratch, runtime, mut driver) = (
        streaming(1, 3.0, &[]),
        runtime(),
        Driver::new(HolderKind::Extension),
    );
    let (mut ours, mut theirs, mut rng) = (Vec::new(), Vec::new(), fastrand::Rng::with_seed(1));
    for task in 0..200 {
        let chats = scratch.path("freebuff/projects/my project/chats");
        let offset = Duration::from_millis(rng.u64(..250));
        // It rereads the newest chat's log, as the TypeScript extension does.
        let poller = thread::spawn(move || {
            thread::sleep(offset);
            loop {
                let newest = fs::read_dir(&chats)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|chat| chat.path())
                    .collect::<Vec<_>>();
                let log = newest
                    .iter()
                    .max()
                    .filter(|_| newest.len() > task)
                    .and_then(|chat| fs::read_to_string(chat.join("log.jsonl")).ok());
                if log.is_some_and(|log| log.contains("Main prompt finished")) {
                    return microseconds_now();
                }
                thread::sleep(Duration::from_millis(250));
            }
        });
        let (ended, delay) = answer_delay(&scratch, &runtime, &mut driver);
        ours.push(delay);
        theirs.push((poller.join().unwrap() - ended) / 1000.0);
    }
    let baseline = percentile(theirs, 50);
    note(
        "a 250 ms poller's median, ms",
        format_args!("{baseline:.1}"),
    );
    judge(
        "turn's end to answer and archive, median, ms",
        percentile(ours.clone(), 50),
        ..=baseline / 10.0,
    );
    judge("the same, p99, ms", percentile(ours, 99), ..baseline);
}

/// What a large Target adds to the latency of a Task that changes one file.
pub(crate) fn large_latency() {
    let runtime = runtime();
    let turn = json!([{"write": {"path": "README.md", "text": "One line.\n"}}, {"wait": 500}, {"answer": "Done."}]);
    let [(small, _), (large, git)] = [10_000, 1].map(|nth| {
        let (mut scratch, mut driver) = (repository(nth), Driver::new(HolderKind::Extension));
        scratch.script["turns"] = steps(turn.clone())["turns"].take();
        let (delays, statuses) = (0..41)
            .map(|task| {
                scratch.write("README.md", task.to_string());
                (
                    answer_delay(&scratch, &runtime, &mut driver).1,
                    git_status_ms(&scratch),
                )
            })
            .unzip();
        (percentile(delays, 50), percentile(statuses, 50))
    });
    note(
        "turn's end to answer, on a small Target and a large, ms",
        format_args!("{small:.1}, {large:.1}"),
    );
    judge(
        "what the large one adds, ms; the limit is git status",
        large - small,
        ..=git,
    );
}

fn git_status_ms(scratch: &Scratch) -> f64 {
    let started = Instant::now();
    let output = Command::new("git")
        .args(["status", "--porcelain"])
        .current_dir(scratch.target())
        .output();
    assert!(output.unwrap().status.success());
    started.elapsed().as_secs_f64() * 1000.0
}

pub(crate) fn cpu() {
    let seconds = size("STREAM_SECONDS", 1200) as u64;
    let scratch = streaming(seconds, 1.0, &[]);
    // The baselines run meanwhile, at the same pace, and then once more as fast as they can.
    let emulators = [
        (
            "OMP's vterm",
            OMP.ancestors()
                .nth(3)
                .unwrap()
                .join("pi-utils/src/vterm.ts"),
        ),
        ("@xterm/headless", XTERM.join("@xterm/headless")),
    ];
    let baselines = emulators.map(|(name, module)| {
        let mut bun = Command::new(&*BUN);
        bun.arg(format!("{PACKAGE}/benches/cost/emulator.ts"))
            .arg(module)
            .arg(scratch.path("output.cast"));
        (name, thread::spawn(move || parse(&bun.output().unwrap())))
    });
    let ours = usage(scratch.start(&["run", "Go."])).cpu_seconds;
    let baselines = baselines.map(|(name, baseline)| (name, baseline.join().unwrap()));

    let log = Log::open(&scratch.config().plugin_dir).unwrap();
    let recorded = recorded();
    let before = cpu_seconds(std::process::id());
    record(&log, &recorded, 0, seconds);
    let batch = cpu_seconds(std::process::id()) - before;

    for (pace, field, ours) in [
        ("live, at its real pace", "paced", ours),
        ("in one batch, with no PTY", "batch", batch),
    ] {
        note(
            &format!("{seconds} s at {RATE} B/s, {pace}: ours, CPU s"),
            format_args!("{ours:.2}"),
        );
        let theirs = baselines
            .each_ref()
            .map(|(name, baseline)| (name, baseline[field].as_f64().unwrap()));
        theirs.iter().for_each(|(name, seconds)| {
            note(
                &format!("  {name}, parse and flatten only"),
                format_args!("{seconds:.2}"),
            )
        });
        judge("  ours over vterm's", ours / theirs[0].1, ..=1.0 / 3.0);
    }
}

pub(crate) fn memory() {
    for tenths in [1, 10] {
        let bulk = json!({"bulk": {"lines": 100 * tenths, "bytes": 100_000}});
        let scratch = streaming(20_000_000 * tenths / RATE, 0.0, &[bulk]);
        let size = format!(
            "{} MB of output and a {} MB chat log",
            20 * tenths,
            10 * tenths
        );
        judge(
            &format!("{size}, live, peak MB"),
            usage(scratch.start(&["run", "Go."])).peak_megabytes,
            ..50.0,
        );
        judge(
            &format!("{size}, replayed, peak MB"),
            usage(scratch.start(&["replay"])).peak_megabytes,
            ..50.0,
        );
    }

    let output: String = (0..2000)
        .map(|test| format!("{test:>9}) it does not add\n"))
        .collect();
    let result = json!({"stdout": output, "exitCode": 1});
    let call = json!({"tool": "run_terminal_command", "input": {"command": "npm test"}, "result": result, "times": 100});
    let scratch = Scratch::new(steps(json!([{"call": call}, {"answer": "Done."}])));
    judge(
        "a step with a hundred failed commands of 50 KB each, peak MB",
        usage(scratch.start(&["run", "Go."])).peak_megabytes,
        ..50.0,
    );
}

pub(crate) fn idle() {
    const SECONDS: u64 = 60;

    let (scratch, runtime, mut driver) = (
        Scratch::new(json!({})),
        runtime(),
        Driver::new(HolderKind::Extension),
    );
    runtime.block_on(
        driver.run(
            tasks::submit(scratch.config(), scratch.request("Go."))
                .unwrap()
                .0,
        ),
    );
    let before = cpu_seconds(std::process::id());
    let ended = runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(SECONDS), driver.idle()).await
    });
    assert!(ended.is_err());
    judge(
        "keeping an idle Instance, % of a core",
        (cpu_seconds(std::process::id()) - before) / SECONDS as f64 * 100.0,
        ..0.5,
    );
}

/// The bytes that `run` writes, in a short and a long Task whose every step starts a command.
pub(crate) fn writes() {
    let kilobytes_a_step = |count: usize| {
        let step = [
            json!({"say": "A step. ".repeat(100)}),
            json!({"command": 400}),
        ];
        let turn: Vec<_> = step
            .into_iter()
            .cycle()
            .take(2 * count)
            .chain([json!({"answer": "Done."})])
            .collect();
        let mut scratch = Scratch::long(steps(turn.into()));
        // So short a limit has the process tree searched during every command.
        scratch.settings["watchdog"] = json!({"freezeMs": 750});

        let (mut owner, mut written) = (scratch.start(&["run", "Go."]), 0.0);
        while owner.try_wait().unwrap().is_none() {
            let io = fs::read_to_string(format!("/proc/{}/io", owner.id())).unwrap_or_default();
            written = io
                .lines()
                .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
                .unwrap_or(written);
            thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(
            parse(&owner.wait_with_output().unwrap())["steps"],
            2 * count + 1
        );
        written / 1000.0 / count as f64
    };
    let short = kilobytes_a_step(50);
    let long = kilobytes_a_step(400);
    note(
        "KB written for each command, of 50",
        format_args!("{short:.1}"),
    );
    judge("for each of 400, over that", long / short, ..1.2);
}
