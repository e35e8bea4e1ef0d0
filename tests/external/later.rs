//! Later OMPs. 18.3.4 is run. The abilities of those after it are only imitated, in `later.ts`.

use std::fs;

use serde_json::{Value, json};

use crate::crew::{Crew, completes};
use crate::model::Model;
use crate::omp::{Omp, PACKAGE, bun};
use crate::packages::{LATER_OMP, OMP};
use crate::support::{Scratch, assert_has, assert_says, eventually, slow};

/// Waits for a note of `later.ts` that has this field, with this number from 0.
fn noted(scratch: &Scratch, field: &str, number: usize) -> Value {
    eventually(field, || {
        let notes = fs::read_to_string(scratch.path("home/later.jsonl")).ok()?;
        let notes = notes
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        notes.filter(|note| note.get(field).is_some()).nth(number)
    })
}

fn with_abilities(scratch: &Scratch, model: &Model) -> Omp {
    scratch.accept_terms();
    let mut host = bun(scratch, model);
    host.env("ZELLIJ", "0");
    Omp::with_extension(
        &mut host,
        &OMP,
        &format!("{PACKAGE}/tests/external/later.ts"),
        &[],
    )
}

pub(crate) fn a_worker_takes_its_rules_through_the_registry() {
    let project =
        json!({"tools": {"approvalMode": "write", "approval": {"worker_start": "allow"}}});
    let subfolder = json!({"tools": {"approvalMode": "yolo", "approval": {"bash": "allow"}}});
    let mut crew = Crew::in_project(&LATER_OMP, &[], |scratch| {
        scratch.write(".omp/config.yml", project.to_string());
        scratch.write("web/.omp/config.yml", subfolder.to_string());
    });
    let asks = crew.start(
        json!([[["bash", {"command": "touch asked"}]]]),
        json!({"cwd": "web"}),
    );
    assert_has(&crew.push(&asks, 1), json!({"type": "approval_needed"}));

    let reports = crew.start(json!([completes("Done.")]), json!({}));
    assert_has(&crew.push(&reports, 1), json!({"type": "report_committed"}));
    crew.accept(&reports);
}

pub(crate) fn any_way_out_asks_first_and_plan_mode_is_read_from_the_host() {
    let scratch = slow();
    let model = Model::start();
    let mut omp = with_abilities(&scratch, &model);
    omp.call("freebuff_run", json!({"prompt": "Be slow."}));
    let tree = format!("tree\0{}/", scratch.target().display());
    assert_has(&noted(&scratch, "targets", 0), json!({"targets": [tree]}));

    for (number, (leaves, result)) in [(false, json!({"cancel": true})), (true, Value::Null)]
        .into_iter()
        .enumerate()
    {
        omp.prompt("/later session_before_shutdown");
        let asked = omp.answer("confirm", json!({"confirmed": leaves}));
        assert_says(&asked["message"], "Be slow.");
        assert_eq!(noted(&scratch, "event", number)["result"], result);
    }

    fs::write(scratch.path("home/planning"), "").unwrap();
    let refused = omp.call("freebuff_run", json!({"prompt": "Edit."}));
    assert_has(&refused, json!({"code": "read_only"}));
}

pub(crate) fn a_worker_with_no_window_gets_a_terminal_of_the_hosts() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let omp = with_abilities(&scratch, &model);
    let mut crew = Crew::around(omp, model, scratch);
    let id = crew.start(json!([completes("Done.")]), json!({}));

    let request = noted(&crew.scratch, "multiplexer", 0);
    assert_has(&request, json!({"multiplexer": "zellij", "focus": false}));
    let command = request["command"].as_array().unwrap().iter();
    let command = Vec::from_iter(command.map(|word| word.as_str().unwrap()));
    assert_eq!(command[command.len() - 3..], ["workers", "attach", &id]);

    // The multiplexer has none of the controller's variables.
    let own = pi_freebuff::system::Environment::current();
    crate::support::Seat::new(command[0], &command[1..], &crew.scratch.target(), &own)
        .sees("Done.");
}
