//! What the extension costs the real OMP.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::live::streaming;
use crate::measure::{judge, note, percentile};
use crate::model::Model;
use crate::omp::{Omp, PACKAGE, bun};
use crate::packages::OMP;
use crate::support::{Scratch, assert_has};

const ROUNDS: usize = 10;
const SAMPLE: Duration = Duration::from_secs(10);
/// With a quarter as many, the result varies from run to run by as much as its margin.
const PAIRS: usize = 600;
/// The percentiles of that many pairs between which the true median lies, 19 times in 20.
const CONFIDENCE: [usize; 2] = [46, 54];

pub(crate) fn event_loop() {
    let scratch = streaming(60, 1.0, &[]);
    let model = Model::start();
    scratch.accept_terms();
    let mut omp = Omp::launch(
        &mut bun(&scratch, &model),
        &OMP,
        &["-e", &format!("{PACKAGE}/benches/cost/probe.ts")],
    );
    let sample = |omp: &mut Omp| {
        std::thread::sleep(Duration::from_secs(2));
        omp.prompt(&format!("/delays {}", SAMPLE.as_millis()));
        // OMP is asked nothing meanwhile, since its answers would make the timer late.
        let delays = omp.next("the delays", |event| event["method"] == "notify")["message"].take();
        serde_json::from_str::<Vec<f64>>(delays.as_str().unwrap()).unwrap()
    };

    let (mut quiet, mut busy) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        omp.call("freebuff_status", json!({}));
        quiet.extend(sample(&mut omp));
        assert_has(
            &omp.call("freebuff_run", json!({"prompt": "Go."})),
            json!({"phase": "working"}),
        );
        busy.extend(sample(&mut omp));
        assert_has(
            &omp.call("freebuff_cancel", json!({})),
            json!({"verdict": "cancelled"}),
        );
    }
    let quiet = percentile(quiet, 99);
    let busy = percentile(busy, 99);
    note(
        "p99 lateness of a 5 ms timer, with no Task and with one, ms",
        format_args!("{quiet:.3}, {busy:.3}"),
    );
    judge("the second over the first", busy / quiet, ..=1.2);
}

pub(crate) fn start_up() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let start = |args: &[&str]| time_to_answer(bun(&scratch, &model).arg(&*OMP).args(args));
    let pairs: Vec<_> = (0..PAIRS)
        .map(|pair| {
            // Each kind goes first in half of the pairs.
            let earlier = pair.is_multiple_of(2).then(|| start(&[]));
            (
                start(&["-e", PACKAGE]),
                earlier.unwrap_or_else(|| start(&[])),
            )
        })
        .collect();
    let median = |of: fn(&(f64, f64)) -> f64| percentile(pairs.iter().map(of).collect(), 50);
    let with = median(|pair| pair.0);
    let without = median(|pair| pair.1);
    note(
        "OMP's start with the package, and without, ms",
        format_args!("{with:.0}, {without:.0}"),
    );
    // A machine's speed drifts by more than the target, so each start is compared with its
    // neighbour.
    let added: Vec<_> = pairs
        .iter()
        .map(|(with, without)| (with / without - 1.0) * 100.0)
        .collect();
    let [low, high] = CONFIDENCE.map(|rank| percentile(added.clone(), rank));
    judge("added in the median pair, %", percentile(added, 50), ..2.0);
    note(
        "its 95% confidence interval",
        format_args!("{low:.2} to {high:.2}"),
    );
}

/// The milliseconds until OMP answers its first command. Its exit would be no measure, since that
/// races with its refresh of the models.
fn time_to_answer(omp: &mut Command) -> f64 {
    omp.args(["--mode", "rpc", "--no-session"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let started = Instant::now();
    let mut child = omp.spawn().unwrap();
    writeln!(
        child.stdin.as_mut().unwrap(),
        "{}",
        json!({"type": "get_state"})
    )
    .unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(
        lines.any(
            |line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["type"] == "response"
        )
    );
    let elapsed = started.elapsed();
    assert!(child.wait_with_output().unwrap().status.success());
    elapsed.as_secs_f64() * 1000.0
}
