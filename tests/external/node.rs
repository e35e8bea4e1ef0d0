//! The extension in Pi on Node. Unlike Bun, that runs under Wine, so these also try it as a Windows
//! program.

use std::path::PathBuf;
use std::process::Command;

use pi_freebuff::system::Environment;
use serde_json::json;

use crate::model::Model;
use crate::omp::{Omp, runtime};
use crate::packages::PI;
use crate::support::{Scratch, assert_has, assert_says, files, id, steps};

const OLDEST_FOR_PI: u32 = 22;

/// Wine 8 lacks the socket option for this, and so no connection to the model would open.
const NO_KEEP_ALIVE: &str = "--import=data:text/javascript,import { Socket } from 'node:net';\
    Socket.prototype.setKeepAlive = function () { return this; };";

/// The Node on PATH, if Pi runs on it.
pub(crate) fn find() -> Option<PathBuf> {
    let node = Environment::current().find("node")?;
    let version = Command::new(&node).arg("--version").output().ok()?.stdout;
    let (major, _) = str::from_utf8(&version)
        .ok()?
        .strip_prefix('v')?
        .split_once('.')?;
    (major.parse::<u32>().ok()? >= OLDEST_FOR_PI).then_some(node)
}

fn start_pi(scratch: &Scratch, model: &Model, variables: &[(&str, PathBuf)]) -> Omp {
    scratch.accept_terms();
    let mut node = runtime(&find().expect("Node is on PATH"), scratch, model);
    node.arg(NO_KEEP_ALIVE);
    let args = ["--offline", "--provider", "mock", "--model", "m"];
    Omp::launch(node.envs(variables.iter().cloned()), &PI, &args)
}

pub(crate) fn pi_runs_a_task_shows_its_diff_and_undoes_it() {
    let scratch = Scratch::new(steps(json!([
        {"write": {"path": "src/new é.txt", "text": "By the Task.\n"}},
        {"delete": "my notes.txt"},
        {"answer": "Tidied."},
    ])));
    scratch.write("my notes.txt", "Mine.\r\n");
    let before = files(&scratch.target());
    let model = Model::start();
    let mut pi = start_pi(&scratch, &model, &[]);

    let task = pi.call("freebuff_run", json!({"prompt": "Tidy up."}));
    let changed = ["my notes.txt", "src/new é.txt"];
    assert_has(
        &pi.call("freebuff_wait", json!({"taskId": id(&task)})),
        json!({"phase": "done", "answer": "Tidied.", "changedFiles": changed, "lostWork": ["my notes.txt"]}),
    );
    let diff = pi.call("freebuff_diff", json!({}));
    assert_says(&diff["text"], "+By the Task.");
    assert_says(&diff["text"], "-Mine.");
    assert_has(
        &pi.call("freebuff_undo", json!({})),
        json!({"files": changed}),
    );
    assert!(files(&scratch.target()) == before);

    // Windows can't replace a library that is loaded, so there it is loaded from a copy.
    assert_eq!(scratch.path("home/pi-freebuff").exists(), cfg!(windows));
    pi.quit();
    scratch.assert_clean();
}

#[cfg(windows)]
pub(crate) fn each_opener_of_a_window_is_tried_and_says_why_it_failed() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let openers = [
        // It is no terminal, so it refuses a terminal's arguments.
        ("PI_TERMINAL_WORKER_WT_PATH", crate::support::BINARY.into()),
        // This has no PowerShell.
        ("PATH", scratch.target()),
        ("COMSPEC", scratch.path("missing.exe")),
    ];
    let mut pi = start_pi(&scratch, &model, &openers);

    let refused = pi.call("worker_start", json!({"task": "Work."}));
    for words in [
        "unexpected argument '-w'",
        "missing.exe could not be started",
        "Nothing is running.",
    ] {
        assert_says(&refused["text"], words);
    }
    pi.quit();
}
