//! What only a person at a terminal can decide.

use serde_json::json;

use crate::support::*;

#[test]
fn resume_shows_the_refusal_and_takes_only_a_yes() {
    let scratch = Scratch::new(steps(json!(["policyRefusal"])));
    let refused = scratch.run("Again.");
    let is_halted = || scratch.json(&["status"])["halted"]["taskId"] == id(&refused);

    let as_agent = scratch.env().with("OMPCODE", "an agent");
    assert_eq!(
        Seat::new(BINARY, &["resume"], &scratch.target(), &as_agent).status(),
        2
    );
    for no in ["", "n", "yes please", "\x04"] {
        let person = scratch.seat(&["resume"]);
        person.sees("did not send this message");
        assert_eq!((person.answers(no), is_halted()), (2, true), "{no:?}");
    }
    assert_eq!(
        (scratch.seat(&["resume"]).answers("Y"), is_halted()),
        (0, false)
    );
}

#[test]
fn the_first_task_waits_for_a_yes_to_the_terms() {
    for run in [&["run", "Hello."][..], &["run", "--detach", "Hello."]] {
        let scratch = Scratch::new(json!({}));
        let person = scratch.seat(run);
        person.sees("whatever confirmCost says");
        assert_eq!((person.answers("n"), scratch.started()), (2, vec![]));
        assert_has(&scratch.json(&["tasks"]), json!({"tasks": []}));

        assert_eq!(scratch.seat(run).answers("y"), 0);
        assert_eq!(scratch.seat(run).status(), 0);
        assert_has(&scratch.json(&["wait"]), json!({"phase": "done"}));
    }
}

#[test]
fn forget_says_what_goes_and_asks() {
    let scratch = Scratch::new(steps(json!([{"delete": "README.md"}, {"answer": "Done."}])));
    let task = scratch.run("Tidy up.");
    let person = scratch.seat(&["forget", id(&task)]);
    let question = person.sees("Forget that?");
    assert!(
        question.contains("Tidy up.") && question.contains("gone for good:\n  README.md"),
        "{question}"
    );
    assert_eq!(person.answers("n"), 2);
    assert_has(
        &scratch.json(&["forget", id(&task)]),
        json!({"code": "unconfirmed", "exit": 2}),
    );
    assert_has(
        &scratch.json(&["undo", "--dry-run"]),
        json!({"files": ["README.md"]}),
    );

    assert_eq!(scratch.seat(&["forget", id(&task)]).answers("y"), 0);
    assert_has(&scratch.json(&["tasks"]), json!({"tasks": []}));
}
