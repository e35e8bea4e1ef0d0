//! What is largest: the page of a long Task, and a long answer.

use std::fs::File;

use serde_json::json;
use store::Log;

use crate::browser::Browser;
use crate::measure::{judge, usage};
use crate::stored::record;
use crate::support::Scratch;
use crate::traffic::{prose, recorded};

pub(crate) fn page() {
    let scratch = Scratch::new(json!({}));
    record(
        &Log::open(&scratch.config().plugin_dir).unwrap(),
        &recorded(),
        0,
        3590,
    );
    let page = scratch.path("page.html");
    let making = usage(
        scratch
            .command(&["export", "--html"])
            .stdout(File::create(&page).unwrap())
            .spawn()
            .unwrap(),
    );
    judge(
        "the page of an hour of streaming, MB",
        page.metadata().unwrap().len() as f64 / 1e6,
        ..5.0,
    );
    judge(
        &format!("making it, in {:.1} s, peak MB", making.seconds),
        making.peak_megabytes,
        ..100.0,
    );
    let opening = Browser::chromium().open(&page, json!({}));
    judge("opening it in Chromium, ms", opening, ..2000.0);
}

pub(crate) fn answer() {
    const MEGABYTES: usize = 50;

    let mut random = fastrand::Rng::with_seed(1);
    let steps: Vec<_> = (0..5)
        .map(|_| json!({"answer": prose(&mut random, MEGABYTES * 200_000)}))
        .collect();
    for options in [&[][..], &["--json"]] {
        let scratch = Scratch::long(json!({"turns": [{"steps": steps}]}));

        let (mut run, printed) = (
            scratch.command(&[&["run", "Go."], options].concat()),
            scratch.path("answer"),
        );
        let peak =
            usage(run.stdout(File::create(&printed).unwrap()).spawn().unwrap()).peak_megabytes;
        assert!(printed.metadata().unwrap().len() as usize >= MEGABYTES * 1_000_000);
        judge(
            &format!("a 50 MB answer in five steps, {options:?}, peak MB"),
            peak,
            ..3.0 * MEGABYTES as f64,
        );
    }
}
