//! Many repositories, and a git that fails.

use std::fs;
use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::json;

use crate::support::*;

#[test]
fn a_task_in_150_nested_clones_needs_few_descriptors() {
    let scratch = commanded();
    scratch.commit_all();
    scratch.write("../origin/.gitignore", "*.txt\n");
    scratch.write("../origin/kept.txt", "committed\n");
    scratch.git(&["-C", "../origin", "init", "-q", "--template="]);
    scratch.git(&["-C", "../origin", "add", "-f", "."]);
    scratch.git(&["-C", "../origin", "commit", "-qm", "Commit."]);
    let clones = Vec::from_iter((100..250).map(|number| format!("clone{number}")));
    for clone in &clones {
        scratch.git(&["clone", "-q", "--template=", "../origin", clone]);
    }
    // This one shows that git is asked, and not just found to fail.
    scratch.write("clone249/notes.md", "The only copy.\n");

    let mut command = scratch.command(&["--json", "run", "Work."]);
    let limit = Rlimit {
        current: Some(256),
        maximum: Some(256),
    };
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, limit)?)) };
    let owner = command.spawn().unwrap();
    until("the Ack", || {
        scratch.json(&["status"])["activeTask"]["phase"] == "working"
    });
    let mut changed = Vec::from_iter(clones.iter().map(|clone| format!("{clone}/kept.txt")));
    changed.push("clone249/notes.md".to_owned());
    for path in &changed {
        fs::remove_file(scratch.target().join(path)).unwrap();
    }
    scratch.open("commanded");

    // A rule ignores these files, so only git's word that it tracks them makes them changed files.
    let result = finish(owner);
    assert_eq!(result["changedFiles"], json!(changed));
    assert_eq!(result["lostWork"], json!(["clone249/notes.md"]));
}

#[test]
fn doctor_says_why_git_fails_and_the_trace_does_not() {
    let scratch = Scratch::new(json!({}));
    scratch.commit_all();
    let check = || {
        let mut doctor = scratch.command(&["--json", "doctor"]);
        doctor.env("PI_FREEBUFF_TRACE", scratch.path("trace"));
        let report = parse(&doctor.output().unwrap());
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks.find(|check| check["name"] == "git").unwrap().clone()
    };
    assert_has(&check(), json!({"status": "pass"}));

    scratch.write(".git/private-name", "[broken\n");
    scratch.git(&["config", "include.path", "private-name"]);
    let broken = check();
    assert_has(&broken, json!({"status": "degraded"}));
    assert_says(&broken["detail"], "private-name");
    let trace = fs::read_to_string(scratch.path("trace")).unwrap();
    assert!(!trace.contains("private-name"));
}
