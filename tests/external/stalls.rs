//! What must not leave a Worker waiting with nobody told.

use std::fs;

use serde_json::{Value, json};

use crate::crew::{Crew, completes, waits_for};
use crate::model::calls;
use crate::packages::{OMP, PI};
use crate::support::{assert_has, assert_says, eventually, until};

pub(crate) fn the_person_at_the_top_is_told_of_an_approval_below_a_lead() {
    let waits = json!([["worker_wait", {"workerId": "w"}]]);
    for then in [None, Some(waits)] {
        approve_below_a_lead(then);
    }
}

/// The lead starts a Worker, and `then` takes this turn or else ends its own.
fn approve_below_a_lead(then: Option<Value>) {
    let allowed = json!({"worker_start": "allow", "worker_close": "allow"});
    let rules = json!({"tools": {"approvalMode": "write", "approval": allowed}});
    let mut crew = Crew::in_project(&OMP, &[], |scratch| {
        scratch.write(".omp/config.yml", rules.to_string());
    });
    let task = calls(&json!([[["bash", {"command": "touch approved"}]], completes("Touched.")]));
    let hires = json!([["worker_start", {"title": "Hand", "task": task}]]);
    let lead = crew.start(
        [hires].into_iter().chain(then).collect(),
        json!({"role": "lead"}),
    );

    let is_alert = |event: &Value| event["widgetLines"].is_array();
    let alert = eventually("the alert", || crew.omp.events().into_iter().find(is_alert));
    let hand = crew.running()[1]["workerId"].as_str().unwrap().to_owned();
    assert_says(
        &alert["widgetLines"][0],
        r#"Worker "Hand" waits for your approval"#,
    );
    assert_says(&alert["widgetLines"][0], "touch approved");
    assert_says(&alert["widgetLines"][2], &format!("workers attach {hand}"));
    assert!(
        crew.omp
            .status_bars()
            .pop()
            .unwrap()
            .ends_with("waiting for approval 1")
    );

    let waited = crew
        .omp
        .call("worker_wait", json!({"workerId": lead, "timeoutMs": 1000}));
    assert_says(
        &waited["text"],
        &format!("Worker {hand} waits for a person"),
    );

    let mut person = crew.scratch.seat(&["workers", "attach", &hand]);
    person.sees("Approve");
    person.types("\r");
    let heard = |words: &str| {
        let requests = crew.model.requests();
        requests
            .iter()
            .any(|request| request.to_string().contains(words))
    };
    until("the lead to be woken", || heard("completed: Touched."));
    assert!(!heard("approval_needed from"), "a model was told");
    assert_eq!(crew.pushed(&lead), [] as [Value; 0]);
    until("the alert to go", || {
        let mut events = crew.omp.events().into_iter();
        !is_alert(
            &events
                .rfind(|event| event["method"] == "setWidget" && event["widgetKey"] == "workers")
                .unwrap(),
        )
    });
}

pub(crate) fn a_worker_goes_on_after_ctrl_z() {
    for host in [&*OMP, &*PI] {
        let mut crew = Crew::on(host, &["--provider", "mock", "--model", "m"], false);
        let id = crew.start(json!([completes("Done.")]), json!({"model": "mock/m"}));
        crew.push(&id, 1);
        let mut person = crew.scratch.seat(&["workers", "attach", &id]);
        person.sees("Done.");
        person.types("\x1a");
        // It gives its terminal up, and turns bracketed paste on again when it is back.
        let modes = || crew.scratch.text(&["export", "--cast", &id]);
        until("it to come back", || {
            (modes().split_once("[?2004l")).is_some_and(|(_, since)| since.contains("[?2004h"))
        });
        person.types("\x1b[200~/worker-status\x1b[201~\r");
        person.sees("This agent is Worker");
        crew.accept(&id);
    }
}

pub(crate) fn a_typo_in_the_settings_silences_no_worker() {
    for (file, typo) in [
        ("config.json", r#"{"isolate": tru"#),
        ("signatures.toml", "[markers]\nlogin = 3"),
    ] {
        let mut crew = Crew::new();
        let id = crew.start(json!([waits_for("go"), completes("Done.")]), json!({}));
        fs::write(crew.scratch.path("plugin").join(file), typo).unwrap();
        crew.open("go");
        assert_has(&crew.push(&id, 1), json!({"type": "report_committed"}));

        let refused = crew.omp.call("worker_start", json!({"task": "Never."}));
        assert_has(&refused, json!({"code": "bad_config"}));
        assert_says(&refused["message"], file);
        crew.accept(&id);
    }
}
