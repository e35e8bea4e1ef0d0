//! Workers that can be left alone: in copies of their own, and with a person at hand for approvals.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::crew::{Crew, completes};
use crate::model::Model;
use crate::omp::{Omp, bun};
use crate::packages::OMP;
use crate::support::{BINARY, Scratch, Seat, assert_has, assert_says, eventually, files, until};

fn runs(command: &str) -> Value {
    json!([["bash", {"command": command}]])
}

pub(crate) fn three_isolated_workers_merge_around_the_controllers_edit() {
    let mut crew = Crew::new();
    let lines = |text: &str| text.replace(' ', "\n") + "\n";
    crew.scratch.write("a.txt", lines("1 2 3 4 5 6 7 8 9"));
    crew.scratch.commit_all();
    crew.scratch.write("a.txt", lines("1 2 3 4 5 6 7 8 mine"));
    let before = files(&crew.scratch.target());

    let edits = ["s/^1$/one/", "s/^5$/five/", "s/^1$/uno/"];
    let ids = edits.map(|edit| {
        let turns = json!([
            runs(&format!(
                "grep mine a.txt && perl -pi -e '{edit}' a.txt && git commit -qam x --no-gpg-sign; true"
            )),
            completes("Done.")
        ]);
        let id = crew.start(turns, json!({"isolate": true}));
        assert_has(
            &crew.push(&id, 1),
            json!({"report": {"changedFiles": ["a.txt"], "otherChanges": null}}),
        );
        id
    });
    assert!(files(&crew.scratch.target()) == before);
    assert_says(
        &crew.omp.call("worker_diff", json!({"workerId": ids[1]}))["text"],
        "-5\n+five\n",
    );
    assert_says(
        &crew.omp.call("worker_list", json!({}))["text"],
        "A Worker: done, and waiting for your review. On mock/m, in a copy of ",
    );

    crew.accept(&ids[0]);
    crew.accept(&ids[1]);
    for _ in 0..2 {
        let refusal = crew.close(&ids[2], "accepted");
        assert_has(&refusal, json!({"code": "conflict"}));
        assert_says(&refusal["text"], "a.txt");
        assert_eq!(
            crew.scratch.read("a.txt"),
            lines("one 2 3 4 five 6 7 8 mine")
        );
    }
    let resolves = runs("grep -x one a.txt && perl -0pi -e 's/^<{7}.*^>{7}.*?$/one-uno/ms' a.txt");
    crew.send(
        &ids[2],
        "revision",
        json!([resolves, completes("Resolved.")]),
    );
    assert_has(
        &crew.push(&ids[2], 2),
        json!({"type": "report_committed", "revision": 2}),
    );
    crew.accept(&ids[2]);
    assert_eq!(
        crew.scratch.read("a.txt"),
        lines("one-uno 2 3 4 five 6 7 8 mine")
    );

    crew.scratch.json(&["undo", &ids[2]]);
    assert_eq!(
        crew.scratch.read("a.txt"),
        lines("one 2 3 4 five 6 7 8 mine")
    );
    assert_has(&crew.scratch.json(&["status"]), json!({"copies": []}));
    crew.assert_clean(3);
}

pub(crate) fn abandoned_work_can_be_fetched_and_shared_work_undone() {
    let mut crew = Crew::new();
    let writes = |path| json!([["write", {"path": path, "content": "old\n"}]]);
    let isolated = crew.start(
        json!([writes("isolated.txt"), completes("Done.")]),
        json!({"isolate": true}),
    );
    crew.push(&isolated, 1);
    assert_says(
        &crew.close(&isolated, "abandoned")["text"],
        "Nothing was applied",
    );
    assert_eq!(crew.scratch.read("isolated.txt"), "(missing)");
    assert_has(
        &crew.scratch.json(&["apply", &isolated]),
        json!({"files": ["isolated.txt"]}),
    );

    let shared = crew.start(
        json!([
            writes("shared.txt"),
            runs("echo x > by-command.txt"),
            completes("Done.")
        ]),
        json!({}),
    );
    assert_has(
        &crew.push(&shared, 1),
        json!({"report": {"changedFiles": ["by-command.txt", "shared.txt"], "otherChanges": null}}),
    );
    crew.scratch
        .write("shared.txt", "old\nThe controller's later edit.\n");
    crew.close(&shared, "abandoned");
    assert_has(
        &crew.scratch.json(&["undo", &shared]),
        json!({"code": "conflict"}),
    );
    crew.scratch.write("shared.txt", "old\n");
    assert_has(
        &crew.scratch.json(&["show", &shared])["changes"][1],
        json!({"path": "shared.txt", "by": "worker"}),
    );
    assert_has(
        &crew.scratch.json(&["undo", &shared]),
        json!({"files": ["shared.txt"], "unsure": ["by-command.txt"]}),
    );
    crew.assert_clean(2);
}

pub(crate) fn work_in_a_copy_outlives_a_dead_host() {
    let mut crew = Crew::new();
    let id = crew.start(
        json!([runs("echo half > half.txt; sleep 100")]),
        json!({"isolate": true}),
    );
    let worker = crew.running().remove(0);
    until("the write", || {
        Path::new(worker["copy"].as_str().unwrap())
            .join("half.txt")
            .exists()
    });
    assert!(
        Command::new("kill")
            .args(["-9", &worker["hostPid"].to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_has(&crew.push(&id, 1), json!({"type": "child_exit"}));

    assert_has(&crew.close(&id, "abandoned"), json!({"isError": false}));
    assert_has(&crew.scratch.json(&["status"]), json!({"copies": []}));
    assert_has(
        &crew.scratch.json(&["apply", &id]),
        json!({"files": ["half.txt"]}),
    );
}

pub(crate) fn an_approval_wakes_the_controller_and_a_person_answers_it() {
    let overlay = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &overlay,
        json!({"tools": {"approval": {"worker_start": "allow", "worker_close": "allow"}}})
            .to_string(),
    )
    .unwrap();
    let mut crew = Crew::on(
        &OMP,
        &[
            "--approval-mode=write",
            "--config",
            overlay.path().to_str().unwrap(),
        ],
        false,
    );
    let id = crew.start(
        json!([runs("echo approved > ran"), completes("Done.")]),
        json!({}),
    );
    let push = crew.push(&id, 1);
    assert_has(
        &push,
        json!({"type": "approval_needed", "worker": {"doing": "waiting for a person's approval"}}),
    );
    assert_says(&push["summary"], "echo approved > ran");
    let shows = |event: &Value| {
        event["statusText"]
            .as_str()
            .is_some_and(|text| text.ends_with("waiting for approval 1"))
    };
    until("the status bar", || crew.omp.events().iter().any(shows));

    let arguments = ["workers", "attach", &id];
    let as_agent = crew.scratch.env().with("OMPCODE", "an agent");
    assert_eq!(
        Seat::new(BINARY, &arguments, &crew.scratch.target(), &as_agent).status(),
        2,
        "an agent could attach"
    );

    let mut person = crew.scratch.seat(&arguments);
    person.sees("Approve");
    assert_eq!(crew.scratch.read("ran"), "(missing)");
    person.types("\r");
    assert_has(
        &crew.push(&id, 2),
        json!({"type": "report_committed", "worker": {"paused": false}}),
    );
    assert_eq!(crew.scratch.read("ran"), "approved\n");

    person.types("\x1d");
    assert_eq!(person.status(), 0);
    crew.accept(&id);
    crew.assert_clean(1);
}

pub(crate) fn a_half_that_is_turned_off_costs_no_tokens() {
    for (only, present, absent) in [
        ("tasks", "freebuff_run", "worker_"),
        ("workers", "worker_start", "freebuff_"),
    ] {
        let scratch = Scratch::new(json!({}));
        let model = Model::start();
        let mut omp = Omp::launch(
            bun(&scratch, &model).env("PI_FREEBUFF_ONLY", only),
            &OMP,
            &[],
        );
        omp.prompt("Hello.");
        let request = eventually("a request", || model.requests().pop()).to_string();
        assert!(
            request.contains(present) && !request.contains(absent),
            "{only}"
        );
        omp.quit();
    }
}
