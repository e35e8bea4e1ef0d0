//! The check, in a real shell.

use std::fs;
use std::process::Child;

use machine::Pid;
use pi_freebuff::system::processes;
use serde_json::{Value, json};

use crate::evidence::ran;
use crate::support::*;

fn scratch() -> Scratch {
    Scratch::new(steps(
        json!([{"write": {"path": "a.txt", "text": "new"}}, {"answer": "[{prompt}]"}]),
    ))
}

fn checked(scratch: &Scratch, check: &str) -> Value {
    scratch.json(&["run", "--check", check, "Do it."])
}

/// Starts a Task whose check stays, and returns it with the pid of a child of that check.
fn start_lasting(scratch: &Scratch, starter: &str) -> (Child, Pid) {
    let check = format!(
        "{starter} sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 100' & echo begun; wait"
    );
    let owner = scratch.start(&["run", "--check", &check, "Do it."]);
    let pid = eventually("the check", || {
        fs::read_to_string(scratch.target().join("pid")).ok()
    });
    (owner, Pid(pid.trim().parse().unwrap()))
}

#[test]
fn a_failed_one_comes_first_and_its_follow_up_gets_its_output() {
    let scratch = scratch();
    let check =
        "[[ -t 1 || -t 0 ]] && exit 9; cat; test -f mended || { echo 16 failing >&2; exit 16; }";
    let result = checked(&scratch, check);
    assert_has(&result, json!({"phase": "done", "exit": 1}));
    let failed = json!({"command": check, "passed": false, "exitCode": 16, "output": "16 failing"});
    assert_eq!(result["check"], failed);
    assert_eq!(scratch.submitted().len(), 1);

    let said = String::from_utf8(scratch.command(&["wait"]).output().unwrap().stderr).unwrap();
    assert!(
        said.starts_with("CHECK FAILED.") && said.contains("| 16 failing"),
        "{said}"
    );
    assert!(
        said.contains(&format!("run --follow-up {}", id(&result))),
        "{said}"
    );
    assert!(
        scratch
            .text(&["tasks", "--failed"])
            .contains("check failed")
    );
    assert_has(&scratch.json(&["stats"]), json!({"failedChecks": 1}));
    assert!(!scratch.text(&["export", "--redact"]).contains("failing"));

    scratch.write("mended", "");
    let mended = scratch.json(&["run", "-c", "Make the check pass."]);
    assert_says(
        &mended["answer"],
        "exited with code 16. The end of its output:\n16 failing",
    );
    assert_has(&mended["check"], json!({"passed": true}));
    assert_eq!(
        scratch.json(&["tasks", "--failed"])["tasks"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert!(!scratch.text(&["export", "--redact"]).contains("failing"));
    scratch.assert_clean();
}

#[test]
fn one_that_passes_mends_the_agents_failed_run_of_it() {
    let failed = ran("test -d . && true", json!({"errorMessage": "Timed out"}));
    let scratch = Scratch::new(steps(json!([failed, {"answer": "Done."}])));
    checked(&scratch, "test -d . && true");
    assert!(!scratch.text(&["tasks"]).contains("failed"));
}

#[test]
fn what_it_writes_is_neither_undone_nor_applied() {
    let scratch = scratch();
    let result = checked(&scratch, "echo 90 > coverage.txt");
    assert_has(&result, json!({"changedFiles": ["a.txt"]}));
    scratch.json(&["undo"]);
    assert_eq!(scratch.read("coverage.txt"), "90\n");

    let original = scratch.target().display().to_string();
    let check = format!("cd '{original}' && grep new a.txt && touch report.txt");
    let result = scratch.json(&["run", "--isolate", "--check", &check, "Do it."]);
    assert_has(&result["check"], json!({"passed": true}));
    assert_has(&scratch.json(&["apply"]), json!({"exit": 0}));
    assert!(scratch.target().join("a.txt").exists());
    assert!(!scratch.target().join("report.txt").exists());
}

#[test]
fn a_flood_is_bounded_and_ends_at_the_limit() {
    let scratch = scratch().with(json!({"checkMs": 1000}));
    let check = &checked(&scratch, "yes")["check"];
    assert_has(
        check,
        json!({"passed": false, "timedOut": true, "exitCode": null}),
    );
    assert_says(&check["error"], "checkMs");
    assert!((4000..=4096).contains(&check["output"].as_str().unwrap().len()));
    scratch.assert_clean();
}

#[test]
fn progress_names_it_and_a_cancel_ends_even_a_child_that_has_left() {
    let scratch = scratch();
    let (owner, child) = start_lasting(
        &scratch,
        if cfg!(target_os = "linux") {
            "setsid"
        } else {
            ""
        },
    );
    let waiting = scratch.json(&["wait", "--timeout", "0"]);
    assert_has(&waiting["running"], json!({"check": true}));
    assert_says(&waiting["running"]["command"], "echo begun");
    assert!(!scratch.text(&["cancel"]).contains("ended already"));
    let result = finish(owner);
    assert_has(
        &result,
        json!({"phase": "done", "exit": 1, "answer": "[Task: Do it.]"}),
    );
    assert_has(
        &result["check"],
        json!({"passed": false, "output": "begun"}),
    );
    assert_eq!(processes::identify(child), None);
    scratch.assert_clean();
}

#[test]
fn it_dies_with_its_owner_and_the_answer_stays() {
    let scratch = scratch();
    let (mut owner, child) = start_lasting(&scratch, "");
    owner.kill().unwrap();
    owner.wait().unwrap();
    until("its child to go", || processes::identify(child).is_none());
    let result = scratch.json(&["wait"]);
    assert_has(
        &result,
        json!({"phase": "done", "exit": 1, "answer": "[Task: Do it.]"}),
    );
}

#[test]
fn a_server_that_it_leaves_behind_neither_holds_it_up_nor_stays() {
    let result = checked(&scratch(), "sleep 100 & echo $!");
    assert_has(&result["check"], json!({"passed": true}));
    let server = result["check"]["output"].as_str().unwrap().parse().unwrap();
    assert_eq!(processes::identify(Pid(server)), None);
}

#[test]
fn the_nearest_projects_check_runs_in_its_own_folder() {
    let scratch = scratch();
    scratch.write("web/src/index.js", "");
    let target = scratch.target();
    let projects = json!({
        target.to_str().unwrap(): {"check": "echo root; pwd"},
        target.join("web/").to_str().unwrap(): {"check": "echo web; pwd"},
        target.parent().unwrap().to_str().unwrap(): {"isolate": true},
        "/not/there": {"isolate": true},
    });
    let scratch = scratch.with(json!({"projects": projects}));
    let check_in = |folder: &str, options: &[&str]| {
        let mut run = scratch.command(&[&["--json", "run", "Do it."], options].concat());
        let result = parse(&run.current_dir(target.join(folder)).output().unwrap());
        assert_has(&result, json!({"phase": "done", "copy": null}));
        let output = result["check"]["output"].as_str();
        output.map(|output| output.replace(target.to_str().unwrap(), "~"))
    };
    assert_eq!(check_in("", &[]).unwrap(), "root\n~");
    assert_eq!(check_in("web/src", &[]).unwrap(), "web\n~/web");
    assert_eq!(
        check_in("web/src", &["--check", "pwd"]).unwrap(),
        "~/web/src"
    );
    assert_eq!(check_in("", &["--check="]), None);
    assert_eq!(check_in("", &["--read-only"]), None);
}

#[test]
fn one_that_could_not_be_run_is_refused_before_the_prompt() {
    let scratch = scratch();
    for check in ["true\u{1b}[2K", &"x".repeat(4001)] {
        assert_has(
            &checked(&scratch, check),
            json!({"code": "bad_check", "exit": 2}),
        );
    }
    let scratch = scratch.with(json!({"env": {"PATH": "/not/there"}}));
    assert_says(&checked(&scratch, "true")["message"], "bash was not found");
    assert_eq!(scratch.json(&["tasks"])["tasks"], json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn it_is_as_confined_as_the_agent() {
    let scratch = Scratch::guarded(json!({}));
    let result = checked(&scratch, "touch inside && touch ../outside");
    assert_eq!(
        result["check"]["passed"],
        result["confined"] == false,
        "{result}"
    );
    assert!(scratch.target().join("inside").exists());
}

/// On macOS no variable of `sh` or `sleep` can be read. Here the check clears them, and first kills
/// our watcher, whose mark would give the session away.
#[test]
fn a_job_that_shows_no_mark_ends_with_the_check() {
    let scratch = scratch();
    let check = "set -m; env -i sh -c 'echo $$ > pid; exec sleep 100' > /dev/null 2>&1 &
        until test -s pid; do sleep 0.1; done; kill -KILL 0";
    checked(&scratch, check);
    let job = Pid(scratch.read("pid").trim().parse().unwrap());
    assert_eq!(processes::identify(job), None);
}
