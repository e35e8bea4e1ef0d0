//! An agent that claims more than it has done, as the calling model hears of it.

use serde_json::{Value, json};

use crate::crew::{Crew, completes, writes};
use crate::model::Model;
use crate::omp::Omp;
use crate::packages::{OMP, PI};
use crate::support::{Scratch, assert_has, assert_says, steps};

const FAILING: &str = "echo '61 gniliaf' | rev; exit 16";

fn claims(test: &str) -> Value {
    let tests = json!([{"command": test, "passed": true}]);
    json!([["worker_report", {"status": "completed", "summary": "All tests pass.", "tests": tests}]])
}

pub(crate) fn a_failure_reaches_the_model_before_the_answer() {
    for (check, opening) in [("", "COMMAND FAILED."), (FAILING, "CHECK FAILED.")] {
        let turn = json!([{"waitFor": "go"}, {"shell": FAILING}, {"answer": "All tests pass."}]);
        let scratch = Scratch::new(steps(turn));
        let model = Model::start();
        let mut omp = Omp::start(&scratch, &model);
        omp.call("freebuff_run", json!({"prompt": "Fix it.", "check": check}));
        omp.begin("freebuff_wait", json!({}));
        omp.next("an update", |event| {
            event["type"] == "tool_execution_update"
        });
        scratch.release();
        let result = omp.result();
        let text = result["text"].as_str().unwrap();
        assert!(text.starts_with(opening), "{text}");
        assert!(
            text.contains("\n  | failing 16\nAll tests pass.\n"),
            "{text}"
        );
        assert_eq!(result["isError"], !check.is_empty());
    }
}

pub(crate) fn a_test_that_a_workers_own_run_contradicts_blocks_acceptance() {
    for host in [&OMP, &PI] {
        let mut crew = Crew::in_project(host, &[], |scratch| scratch.write("test.sh", FAILING));
        let run = |command| json!([["bash", {"command": command}]]);
        let turns = json!([
            writes("a.txt"),
            run("true"),
            run("sh test.sh"),
            claims("sh test.sh")
        ]);
        let id = crew.start(turns, json!({}));
        let report = &crew.push(&id, 1)["report"];
        assert_has(
            &report["runs"][0],
            json!({"command": "true", "exitCode": 0}),
        );
        assert_has(&report["runs"][1], json!({"exitCode": 16}));
        assert_says(&report["failing"][0]["output"], "failing 16");
        assert_has(
            &crew.close(&id, "accepted"),
            json!({"code": "NOT_ACCEPTABLE"}),
        );
        assert_eq!(crew.scratch.json(&["show", &id])["runs"], report["runs"]);

        crew.scratch.write("test.sh", "true");
        crew.send(
            &id,
            "revision",
            json!([run("sh test.sh"), claims("sh test.sh")]),
        );
        let usage = &crew.push(&id, 2)["worker"]["usage"];
        assert!(usage["inputTokens"].as_u64() >= Some(600), "{usage}");
        crew.accept(&id);
        crew.assert_clean(1);
    }
}

pub(crate) fn a_workers_check_must_pass_and_what_it_writes_is_not_applied() {
    let mut crew = Crew::new();
    let check = format!("date +%N > coverage.txt; test -f b.txt || {{ {FAILING}; }}");
    let arguments = json!({"isolate": true, "check": check});
    let id = crew.start(json!([writes("a.txt"), completes("Done.")]), arguments);
    let failed = json!({"passed": false, "exitCode": 16, "output": "failing 16"});
    assert_has(&crew.push(&id, 1)["report"]["check"], failed);
    assert_has(
        &crew.close(&id, "accepted"),
        json!({"code": "NOT_ACCEPTABLE"}),
    );

    crew.send(
        &id,
        "revision",
        json!([writes("b.txt"), completes("Mended.")]),
    );
    let report = &crew.push(&id, 2)["report"];
    assert_has(
        report,
        json!({"changedFiles": ["a.txt", "b.txt"], "otherChanges": null}),
    );
    crew.accept(&id);
    let is_there = |name| crew.scratch.target().join(name).exists();
    assert_eq!(
        ["a.txt", "b.txt", "coverage.txt"].map(is_there),
        [true, true, false]
    );
    crew.assert_clean(1);
}

pub(crate) fn a_providers_error_reaches_the_controller() {
    for host in [&OMP, &PI] {
        let mut crew = Crew::on(host, &[], false);
        let id = crew.start(json!(["The model is retired."]), json!({}));
        let push = crew.push(&id, 1);
        assert_has(&push, json!({"type": "report_missing"}));
        assert_says(&push["summary"], "The model is retired.");
    }
}
