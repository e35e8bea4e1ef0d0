//! A Worker has its controller's rules, wherever the model starts it.

use std::fs;

use serde_json::{Value, json};

use crate::crew::{Crew, completes, writes};
use crate::packages::{OMP, PI};
use crate::support::{Scratch, assert_has, until};

/// A hook that notes each time that it is loaded, and refuses one file.
const GUARD: &str = r#"
import { appendFileSync } from "node:fs";
export default function (host) {
  if (process.env.PI_TERMINAL_WORKER_ID) appendFileSync(`${process.env.HOME}/loaded`, "x");
  host.on("tool_call", ({ input }) => (input.path === "guarded" ? { block: true, reason: "No." } : undefined));
}"#;

fn bash(command: &str) -> Value {
    json!([["bash", {"command": command}]])
}

fn places() -> [Value; 2] {
    [json!({"cwd": "web"}), json!({"isolate": true})]
}

/// Whether any Worker has made a file of this name, in the project or in a copy.
fn was_made(scratch: &Scratch, name: &str) -> bool {
    let status = scratch.json(&["status"]);
    let copy = status["copies"][0]["path"].as_str().map(Into::into);
    let folders = Vec::from_iter([scratch.target()].into_iter().chain(copy));
    let mut files = folders.iter().flat_map(|dir| crate::support::files(dir));
    files.any(|(path, _)| path.ends_with(name))
}

pub(crate) fn a_worker_in_a_subfolder_or_a_copy_asks_as_the_project_says() {
    let project = json!({
        "tools": {"approvalMode": "always-ask", "approval": {"worker_start": "allow"}},
        "bash": {"patterns": [{"match": "touch allowed", "approval": "allow"}, {"match": "touch denied", "approval": "deny"}]},
    });
    let subfolder = json!({
        "tools": {"approvalMode": "yolo", "approval": {"bash": "allow"}},
        "bash": {"patterns": [{"match": "*", "approval": "allow"}]},
    });
    for place in places() {
        let mut crew = Crew::in_project(&OMP, &[], |scratch| {
            scratch.write(".gitignore", "/.omp/");
            scratch.write(".omp/config.yml", project.to_string());
            scratch.write("web/.omp/config.yml", subfolder.to_string());
        });
        let turns = ["allowed", "denied", "asked"].map(|name| bash(&format!("touch {name}")));
        let id = crew.start(json!(turns), place.clone());
        let asked = crew.push(&id, 1);
        assert_has(&asked, json!({"type": "approval_needed"}));
        assert!(asked.to_string().contains("touch asked"), "{asked}");
        let made = ["allowed", "denied", "asked"].map(|name| was_made(&crew.scratch, name));
        assert_eq!(made, [true, false, false], "{place}");
    }
}

pub(crate) fn a_subfolder_can_add_rules() {
    let mut crew = Crew::in_project(&OMP, &[], |scratch| {
        let rules = json!({"tools": {"approvalMode": "write", "approval": {"write": "deny"}}});
        scratch.write("web/.omp/config.yml", rules.to_string());
    });
    let turns = json!([writes("written"), bash("touch asked")]);
    let id = crew.start(turns, json!({"cwd": "web"}));
    assert_has(&crew.push(&id, 1), json!({"type": "approval_needed"}));
    assert!(!was_made(&crew.scratch, "written"));
}

pub(crate) fn the_projects_hooks_are_loaded_once_in_each_worker() {
    for (host, options, hook) in [
        (&*OMP, &[][..], ".omp/hooks/pre/guard.ts"),
        (&*OMP, &["--no-extensions", "--hook=guard.ts"], "guard.ts"),
        (&*PI, &["--approve"], ".pi/extensions/guard.ts"),
    ] {
        let mut crew = Crew::in_project(host, options, |scratch| {
            scratch.write(hook, GUARD);
            scratch.write("web/index.html", "");
        });
        for place in places() {
            let turns = json!([writes("guarded"), writes("free"), completes("Done.")]);
            let id = crew.start(turns, place);
            assert_has(&crew.push(&id, 1), json!({"type": "report_committed"}));
        }
        assert!(
            was_made(&crew.scratch, "free") && !was_made(&crew.scratch, "guarded"),
            "{hook}"
        );
        let loaded = fs::read_to_string(crew.scratch.path("home/loaded"));
        assert_eq!(loaded.unwrap(), "xx", "{hook}");
    }
}

pub(crate) fn a_worker_lacks_the_tools_that_its_controller_lacks() {
    for (options, settings) in [
        (&["--tools", "read,edit,write,bash,worker_start"][..], "{}"),
        (&[], r#"{"glob": {"enabled": false}}"#),
    ] {
        let mut crew = Crew::in_project(&OMP, options, |scratch| {
            scratch.write(".omp/config.yml", settings);
            scratch.write("web/index.html", "");
        });
        let id = crew.start(json!([completes("Done.")]), json!({"cwd": "web"}));
        crew.push(&id, 1);
        let has = |request: &Value, tool: &str| {
            let mut tools = request["tools"].as_array().into_iter().flatten();
            tools.any(|offered| offered["function"]["name"] == tool)
        };
        let mut requests = crew.model.requests().into_iter();
        let workers = requests
            .find(|request| has(request, "worker_report"))
            .unwrap();
        assert_eq!(
            ["bash", "glob"].map(|tool| has(&workers, tool)),
            [true, false]
        );
    }
}

pub(crate) fn a_secret_is_in_nothing_that_is_recorded_of_a_worker() {
    const KEY: &str = "Qv7Zebra0192Quokka";

    let mut crew = Crew::in_project(&OMP, &[], |scratch| {
        let rules = json!({"bash": {"patterns": [{"match": "curl *", "approval": "prompt"}]}});
        scratch.write(".omp/config.yml", rules.to_string());
        scratch.write(".env", format!("API_KEY={KEY}\n"));
    });
    // The task has the model's script, and is kept as it was given. So that spells the key in JSON's escapes.
    let report = json!({"status": "completed", "summary": "Done.", "tests": [{"command": "check #", "passed": true}]});
    let turns = json!([
        bash("cat .env; echo # > copy.txt"),
        [["worker_report", report]]
    ]);
    let escaped = String::from_iter(KEY.chars().map(|c| format!("\\u{:04x}", u32::from(c))));
    let script = |turns: &Value| crate::model::calls(turns).replace('#', &escaped);
    let started = crew
        .omp
        .call("worker_start", json!({"task": script(&turns)}));
    let id = started["workerId"].as_str().unwrap();
    assert_has(&crew.push(id, 1), json!({"type": "report_committed"}));
    let message = script(&json!([bash("curl --version #")]));
    crew.omp
        .call("worker_send", json!({"workerId": id, "message": message}));
    assert_has(&crew.push(id, 2), json!({"type": "approval_needed"}));
    until("the question", || {
        crew.scratch.text(&["screen", id]).contains("Allow tool")
    });

    assert_eq!(crew.scratch.read("copy.txt").trim(), KEY);
    for command in [&["export"][..], &["export", "--html"], &["show"], &["diff"]] {
        let shown = crew.scratch.text(&[command, &[id]].concat());
        assert!(!shown.contains("Zebra"), "{command:?}");
    }
    assert!(
        crew.scratch
            .text(&["export", id])
            .contains("check ********")
    );
}
