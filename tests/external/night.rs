//! An agent in the real OMP leaves isolated work to be done, and another sorts it out.

use serde_json::{Value, json};

use crate::crew::{Crew, EVENT, completes};
use crate::model::Model;
use crate::omp::Omp;
use crate::support::{Scratch, assert_has, assert_says, eventually, id};

pub(crate) fn detached_tasks_outlive_omp_and_another_session_sorts_their_work() {
    let names = ["one", "two", "three"];
    let turn = |name: &str| {
        let write = json!({"write": {"path": name, "text": "theirs\n"}});
        json!({"when": name, "steps": [write, {"waitFor": "../go"}, {"answer": name}]})
    };
    let scratch = Scratch::new(json!({"turns": names.map(turn)}));
    scratch.commit_all();
    scratch.git(&["config", "user.name", "Me"]);
    scratch.git(&["config", "user.email", "me@example.com"]);
    let model = Model::start();
    let mut evening = Omp::start(&scratch, &model);
    let tasks = names.map(|name| {
        let options =
            json!({"prompt": name, "isolate": true, "detach": true, "check": "test ! -e three"});
        evening.call("freebuff_run", options)
    });
    let session = evening.session_file();
    evening.quit();

    let mut morning = Omp::start(&scratch, &model);
    let named = |index: usize| json!({"taskId": id(&tasks[index])});
    assert_has(
        &morning.call("freebuff_diff", named(0)),
        json!({"code": "not_owner"}),
    );
    assert_has(
        &morning.call("freebuff_tasks", json!({})),
        json!({"tasks": []}),
    );
    scratch.write("../go", "");
    scratch.json(&["wait", "--all"]);
    let pending = morning.call("freebuff_tasks", json!({"pending": true}));
    assert_says(
        &pending["text"],
        "check failed  waiting 1 file +1 -0  three",
    );
    assert_says(&morning.call("freebuff_diff", named(0))["text"], "+theirs");

    let to_branch = json!({"taskId": id(&tasks[0]), "branch": "first"});
    assert_has(
        &morning.call("freebuff_apply", to_branch),
        json!({"files": ["one"], "isError": false}),
    );
    morning.call("freebuff_discard", json!({"taskIds": [id(&tasks[2])]}));
    scratch.write("two", "mine\n");
    assert_says(
        &morning.call("freebuff_apply", json!({"branch": ""}))["text"],
        "again with merge",
    );
    assert_has(
        &morning.call("freebuff_apply", json!({"merge": true})),
        json!({"conflicts": ["two"]}),
    );
    assert_has(&scratch.json(&["status"]), json!({"copies": []}));
    assert!(morning.messages("freebuff-result").is_empty());

    morning.ask(json!({"type": "switch_session", "sessionPath": session}));
    let states = Vec::from_iter(
        pushes(&mut morning, 3)
            .iter()
            .map(|push| push["details"]["workState"].clone()),
    );
    assert_eq!(states, ["applied", "applied", "discarded"]);

    // One that ends while its session is open is pushed at once.
    morning.call("freebuff_run", json!({"prompt": "one", "detach": true}));
    assert_has(
        &pushes(&mut morning, 4)[3]["details"],
        json!({"answer": "one"}),
    );
}

fn pushes(omp: &mut Omp, count: usize) -> Vec<Value> {
    eventually("the pushes", || {
        Some(omp.messages("freebuff-result")).filter(|pushes| pushes.len() == count)
    })
}

pub(crate) fn a_workers_copy_is_set_up_and_what_it_takes_from_the_original_is_named() {
    let mut crew = Crew::new();
    crew.scratch.write(".gitignore", "node_modules\ndata\n");
    crew.scratch.commit_all();
    crew.scratch.write("node_modules/dep", "found\n");
    crew.scratch.write("notes.db", "precious");
    let failed = crew
        .omp
        .call("worker_start", json!({"task": "x", "setup": "exit 7"}));
    assert_has(&failed, json!({"code": "setup_failed"}));

    let command = "cat node_modules/dep made > seen; mkdir data; echo rows > data/rows; rm '../my project/notes.db'";
    let turns = json!([[["bash", {"command": command}]], completes("Done.")]);
    let id = crew.start(turns, json!({"setup": "echo made > made"}));
    crew.push(&id, 1);
    assert_says(
        &crew.omp.messages(EVENT)[0]["content"],
        &format!("pi-freebuff undo {id} --original -- notes.db"),
    );
    let closed = crew.omp.call(
        "worker_close",
        json!({"workerId": id, "disposition": "accepted"}),
    );
    assert_says(&closed["text"], "as it alone has:\n  data");
    assert_eq!(
        [crew.scratch.read("seen"), crew.scratch.read("made")],
        ["found\nmade\n", "(missing)"]
    );

    crew.scratch
        .json(&["undo", &id, "--original", "--", "notes.db"]);
    assert_eq!(crew.scratch.read("notes.db"), "precious");
}
