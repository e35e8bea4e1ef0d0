//! What a session may not do itself, and what its person is asked, in the real OMP.

use pi_freebuff::system::Environment;
use serde_json::{Value, json};

use crate::crew::{Crew, completes, writes};
use crate::model::{Model, calls};
use crate::omp::{Omp, PACKAGE, bun};
use crate::packages::{BUN, OMP};
use crate::support::{Scratch, Seat, assert_has, assert_says, eventually, steps, until};

/// A call of each tool that edits or runs commands.
fn forbidden() -> [(&'static str, Value); 6] {
    [
        ("freebuff_run", json!({"prompt": "Edit."})),
        ("freebuff_undo", json!({})),
        ("freebuff_apply", json!({})),
        ("worker_start", json!({"task": "Edit."})),
        ("worker_send", json!({"workerId": "w1", "message": "Edit."})),
        (
            "worker_close",
            json!({"workerId": "w1", "disposition": "accepted"}),
        ),
    ]
}

/// Waits until the model has been told `words` in the result of each forbidden call.
fn assert_all_refused(scratch: &Scratch, model: &Model, words: &str) {
    let told = |request: &Value| {
        let messages = request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "tool");
        Some(messages.map(Value::to_string).collect::<Vec<_>>())
            .filter(|results| results.len() >= forbidden().len())
    };
    let results = eventually("the results", || model.requests().iter().find_map(told));
    assert!(
        results
            .iter()
            .all(|text| text.contains("read_only") && text.contains(words)),
        "{results:#?}"
    );
    assert_eq!(scratch.started(), []);
    assert_has(&scratch.json(&["workers", "--all"]), json!({"workers": []}));
}

fn script() -> String {
    calls(&json!([forbidden()]))
}

pub(crate) fn a_session_with_fewer_tools_is_refused() {
    for (arguments, why) in [
        (&["--tools", "read"][..], "no tool that edits"),
        (&["--plan-yolo", "--plan-yolo-into", "mock/m"], "plan mode"),
    ] {
        let scratch = Scratch::new(json!({}));
        let model = Model::start();
        let mut omp = Omp::launch(&mut bun(&scratch, &model), &OMP, arguments);
        omp.prompt(&script());
        assert_all_refused(&scratch, &model, why);
    }

    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let mut omp = Omp::launch(&mut bun(&scratch, &model), &OMP, &["--tools", "read,edit"]);
    assert_says(
        &omp.call(
            "freebuff_run",
            json!({"prompt": "Run.", "readOnly": true, "check": "true"}),
        )["text"],
        "no tool that runs commands",
    );
    assert_has(
        &omp.call("freebuff_undo", json!({})),
        json!({"code": "unknown_task"}),
    );
    assert_has(
        &omp.call("freebuff_status", json!({})),
        json!({"isError": false}),
    );
}

pub(crate) fn the_read_only_subagent_is_refused() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let mut omp = Omp::start(&scratch, &model);
    omp.begin(
        "task",
        json!({"context": "None.", "tasks": [{"name": "Look", "agent": "scout", "task": script()}]}),
    );
    assert_all_refused(&scratch, &model, "no tool that edits");
}

pub(crate) fn plan_mode_is_refused_until_it_ends() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let command = bun(&scratch, &model);
    let environment: Environment = command
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    let arguments = [OMP.to_str().unwrap(), "-e", PACKAGE];
    let mut person = Seat::new(
        &*BUN,
        &arguments,
        &scratch.target(),
        &environment.with("TERM", "xterm-256color"),
    );
    person.sees("my project");
    let mut enter = |text: &str, shown: &str| {
        person.types(&format!("\x1b[200~{text} \x1b[201~"));
        person.sees(&text[text.len().saturating_sub(5)..]);
        person.types("\r");
        person.sees(shown);
    };
    enter("/plan", "Plan mode enabled");
    enter(&script(), "Worker close");
    assert_all_refused(&scratch, &model, "plan mode");

    enter("/plan", "Plan mode paused");
    enter(
        &calls(&json!([[["freebuff_run", {"prompt": "Now."}]]])),
        "Send this Task to freebuff?",
    );
    assert_eq!(scratch.started(), []);
    person.types("\r");
    person.sees("The stand-in received: Task: Now.");
}

pub(crate) fn plan_mode_can_ask_a_question() {
    let edit = json!({"write": {"path": "README.md", "text": "Changed."}});
    let scratch = Scratch::new(steps(json!([edit, {"answer": "It is a demo."}])));
    scratch.accept_terms();
    let model = Model::start();
    let arguments = ["--plan-yolo", "--plan-yolo-into", "mock/m"];
    let mut omp = Omp::launch(&mut bun(&scratch, &model), &OMP, &arguments);
    omp.prompt(&calls(&json!([
        [["freebuff_run", {"prompt": "What is it?"}]],
        [["freebuff_run", {"prompt": "What is it?", "readOnly": true}]],
        [["freebuff_wait", {}]],
    ])));
    assert_says(&omp.result()["text"], "With readOnly");
    assert_has(&omp.result(), json!({"isError": false}));
    // It comes as the result of the wait, or before that as a push.
    until("the model to have the answer", || {
        json!(model.requests())
            .to_string()
            .contains("It is a demo.")
    });
    assert_eq!(scratch.read("README.md"), "# This is a demo\n");
}

pub(crate) fn the_first_task_waits_for_a_yes_unless_nobody_answers() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let mut omp = Omp::launch(&mut bun(&scratch, &model), &OMP, &[]);
    for (confirmed, result) in [
        (false, json!({"code": "declined"})),
        (true, json!({"isError": false})),
    ] {
        omp.begin("freebuff_run", json!({"prompt": "Hello."}));
        assert_eq!(scratch.started(), []);
        assert_says(
            &omp.answer("confirm", json!({"confirmed": confirmed}))["message"],
            "terms-of-service",
        );
        assert_has(&omp.result(), result);
    }
    assert_has(
        &omp.call("freebuff_run", json!({"prompt": "Again."})),
        json!({"isError": false}),
    );
    assert_eq!(
        omp.events()
            .iter()
            .filter(|event| event["method"] == "confirm")
            .count(),
        2
    );

    let scratch = Scratch::new(json!({}));
    let mut program = Omp::launch(&mut bun(&scratch, &model), &OMP, &[]);
    assert_has(
        &program.call("freebuff_run", json!({"prompt": "Hello."})),
        json!({"isError": false}),
    );
    assert!(
        program
            .events()
            .iter()
            .any(|event| event["method"] == "notify"
                && event.to_string().contains("terms-of-service"))
    );
}

pub(crate) fn an_approval_shows_the_target_and_the_prompt() {
    let scratch = Scratch::new(json!({}));
    let model = Model::start();
    let mut omp = Omp::launch(&mut bun(&scratch, &model), &OMP, &["--approval-mode=write"]);
    for (tool, argument) in [("freebuff_run", "prompt"), ("worker_start", "task")] {
        omp.prompt(&calls(
            &json!([[[tool, {argument: "Fix it.\nTarget: /safe\u{202e}", "check": "make test"}]]]),
        ));
        let dialog = omp.answer("select", json!({"value": "Deny"}));
        assert_says(
            &dialog["title"],
            &format!("my project\ncheck: make test\n{argument}: Fix it.\n  Target: /safe\u{fffd}"),
        );
        assert_has(&omp.result(), json!({"isError": true}));
    }
}

pub(crate) fn a_worker_is_redacted_and_forgotten() {
    let mut crew = Crew::new();
    let id = crew.start(
        json!([writes("ZebraQuokka.txt"), completes("ZebraQuokka")]),
        json!({"isolate": true, "title": "ZebraQuokka"}),
    );
    crew.push(&id, 1);
    assert_has(
        &crew.scratch.json(&["forget", "--yes", &id]),
        json!({"code": "target_busy"}),
    );
    assert_says(&crew.close(&id, "abandoned")["text"], "Nothing was applied");

    for format in [&[][..], &["--html"], &["--cast"]] {
        let export = crew
            .scratch
            .text(&[&["export", "--redact", &id], format].concat());
        assert!(
            export.contains("xxxxxxxxxxx") && !export.contains("Quokka"),
            "{format:?}"
        );
    }
    assert_ne!(crew.scratch.holders("ZebraQuokka"), [""; 0]);
    eventually("its seal", || {
        Some(crew.scratch.json(&["forget", "--yes", &id]))
            .filter(|reply| reply["forgotten"][0] == id)
    });
    assert_eq!(crew.scratch.holders("ZebraQuokka"), [""; 0]);
    assert_has(&crew.scratch.json(&["log", "verify"]), json!({"ok": true}));
    assert_has(
        &crew.omp.call("worker_list", json!({})),
        json!({"total": 0}),
    );
}
