//! `PI_FREEBUFF_TRACE`.

use std::fs;

use machine::task::Task;
use serde_json::json;

use crate::support::*;

const PLANTED: &str = "zanzibar";

/// Runs a command with a trace, and returns all of the trace so far.
fn traced(scratch: &Scratch, args: &[&str]) -> String {
    let mut command = scratch.command(args);
    command.env(pi_freebuff::trace::VARIABLE, scratch.path("trace.log"));
    command.output().unwrap();
    fs::read_to_string(scratch.path("trace.log")).unwrap()
}

/// The scratch Target's `.git` is no repository, so git fails, and names the folder as it does.
#[cfg(unix)]
#[test]
fn a_failed_git_call_is_traced_without_the_users_text() {
    let write = json!({"write": {"path": format!("{PLANTED}.txt"), "text": PLANTED}});
    let scratch = Scratch::new(steps(json!([write, {"answer": PLANTED}])));
    scratch.write(".git/HEAD", PLANTED);

    let trace = traced(&scratch, &["run", PLANTED]);
    assert_eq!(scratch.read(&format!("{PLANTED}.txt")), PLANTED);
    assert!(trace.contains("git failed"), "{trace}");
    let folder = scratch.path("").display().to_string();
    let folder = folder.trim_end_matches('/');
    assert!(
        !trace.contains(PLANTED) && !trace.contains(folder),
        "{trace}"
    );
}

#[test]
fn a_failed_adoption_is_traced_and_stops_nothing() {
    let scratch = Scratch::new(json!({}));
    let (task, handle) =
        pi_freebuff::tasks::submit(scratch.config(), scratch.request(PLANTED)).unwrap();
    let log = task.log().clone();
    drop(task);
    let id = &handle.id;
    scratch.sql(&format!(
        "UPDATE events SET at = 1 WHERE stream = 'task/{id}' AND seq = 0"
    ));

    let trace = traced(&scratch, &["status"]);
    assert!(
        trace.contains("could not adopt an orphaned stream"),
        "{trace}"
    );
    assert!(!trace.contains(PLANTED), "{trace}");
    assert_eq!(log.open_streams::<Task>().unwrap().len(), 1);
    assert_has(&scratch.run("Hello."), json!({"phase": "done"}));
}
