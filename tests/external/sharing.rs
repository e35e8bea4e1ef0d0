//! Two real OMPs and a shell on one queue.

use serde_json::{Value, json};

use crate::model::Model;
use crate::omp::{OUTPUT, Omp};
use crate::support::{assert_has, assert_says, eventually, finish, id, slow, until};

fn run(omp: &mut Omp, prompt: &str) -> Value {
    omp.call("freebuff_run", json!({"prompt": prompt}))
}

/// The answer, or else the Verdict, of each push.
fn results(omp: &mut Omp, count: usize) -> Vec<String> {
    let pushes = eventually("the pushes", || {
        Some(omp.messages("freebuff-result")).filter(|messages| messages.len() >= count)
    });
    let result = |details: &Value| {
        details["answer"]
            .as_str()
            .or(details["verdict"].as_str())
            .unwrap()
            .to_owned()
    };
    pushes
        .iter()
        .map(|push| result(&push["details"]).replace("The stand-in received: Task: ", ""))
        .collect()
}

pub(crate) fn two_omps_and_a_shell_take_turns_and_get_their_own_results() {
    let scratch = slow();
    let model = Model::start();
    let [mut left, mut right] = [(); 2].map(|()| Omp::start(&scratch, &model));
    let first = run(&mut left, "Be slow.");
    let waiting_for = format!("Task {}", id(&first));
    assert_has(
        &run(&mut right, "B."),
        json!({"phase": "queued", "position": 1, "waitingFor": waiting_for}),
    );
    let (shell, _) = scratch.start_queued("C.");
    assert_has(&run(&mut left, "D."), json!({"position": 3}));
    let [by_shell, by_tool, last] = ["E.", "F.", "G."].map(|prompt| run(&mut right, prompt));
    assert_says(&last["text"], "at position 6");

    assert_has(
        &left.call("freebuff_cancel", json!({"taskId": id(&by_tool)})),
        json!({"code": "not_owner"}),
    );
    assert_has(
        &right.call("freebuff_cancel", json!({"taskId": id(&by_tool)})),
        json!({"verdict": "cancelled", "isError": false}),
    );
    assert_has(
        &scratch.json(&["cancel", id(&by_shell)]),
        json!({"verdict": "cancelled"}),
    );
    assert_eq!(results(&mut right, 1), ["cancelled"]);
    right.wait_idle();
    assert_has(
        &right.call("freebuff_progress", json!({"taskId": id(&last)})),
        json!({"position": 4}),
    );

    scratch.release();
    assert_has(
        &finish(shell),
        json!({"answer": "The stand-in received: Task: C."}),
    );
    assert_eq!(results(&mut right, 3), ["cancelled", "B.", "G."]);
    assert_eq!(results(&mut left, 2), ["The slow answer.", "D."]);
    assert_eq!(
        scratch.submitted(),
        ["Be slow.", "B.", "C.", "D.", "G."].map(|prompt| format!("Task: {prompt}"))
    );
    left.quit();
    right.quit();
    scratch.assert_clean();
}

pub(crate) fn a_person_runs_waits_and_cancels_without_the_model() {
    let scratch = slow();
    let model = Model::start();
    let mut omp = Omp::start(&scratch, &model);
    let shell = scratch.start_working("Be slow.");
    let started = omp.command("/freebuff run Say  \"hi\" --json", OUTPUT);
    assert_says(&started, "at position 1");
    assert_says(
        &omp.command("/freebuff wait --timeout 0.1", OUTPUT),
        "is queued",
    );

    omp.ask(json!({"type": "prompt", "message": "/freebuff cancel"}));
    assert_has(&finish(shell), json!({"verdict": "cancelled"}));
    for words in ["is cancelled", "received: Task: Say  \"hi\" --json"] {
        until(words, || {
            omp.messages(OUTPUT)
                .iter()
                .any(|message| message["content"].as_str().unwrap().contains(words))
        });
    }
    assert!(model.requests().is_empty());
    omp.quit();
}
