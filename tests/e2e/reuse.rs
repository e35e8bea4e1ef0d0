//! Several Tasks on one driver, and follow-ups.

use std::fs;

use machine::Pid;
use pi_freebuff::system::processes;
use pi_freebuff::tasks::{self, Driver};
use pi_freebuff::view::TaskResult;
use serde_json::json;
use stand_in::Note;
use store::HolderKind;

use crate::support::*;

async fn run(
    driver: &mut Driver,
    scratch: &Scratch,
    prompt: &str,
    earlier: Option<&TaskResult>,
) -> TaskResult {
    let mut request = scratch.request(prompt);
    request.options.follow_up = earlier.map(|task| task.task_id.as_ref().unwrap().to_string());
    let (task, _) = tasks::submit(scratch.config(), request).unwrap();
    let result = driver.run(task).await;
    driver.rest().await;
    result
}

fn remembering() -> Scratch {
    Scratch::new(
        json!({"turns": [{"when": "Fail", "steps": [{"error": {"message": "Oops"}}]}, {"steps": [{"answer": "[{history}]"}]}]}),
    )
}

#[tokio::test]
async fn only_a_follow_up_remembers() {
    let scratch = remembering();
    let mut driver = Driver::new(HolderKind::Extension);
    let one = run(&mut driver, &scratch, "One.", None).await;
    let two = run(&mut driver, &scratch, "Two.", None).await;
    let same_instance = run(&mut driver, &scratch, "Three.", Some(&two)).await;
    assert_eq!(scratch.started().len(), 1);
    let continued = run(&mut driver, &scratch, "Four.", Some(&one)).await;
    let blank = run(&mut driver, &scratch, "Five.", None).await;
    assert_eq!(scratch.started().len(), 2);

    let answers = [one, two, same_instance, continued, blank]
        .map(|result| result.answer.unwrap().to_string());
    assert_eq!(answers, ["[]", "[]", "[Task: Two.]", "[Task: One.]", "[]"]);
    driver.close().await;
    scratch.assert_clean();
}

#[tokio::test]
async fn an_instance_that_cannot_serve_is_replaced() {
    let mut scratch = remembering();
    let mut driver = Driver::new(HolderKind::Extension);
    run(&mut driver, &scratch, "Fail.", None).await;
    assert_eq!(scratch.running(), []);

    run(&mut driver, &scratch, "One.", None).await;
    assert_has(
        &scratch.json(&["status"]),
        json!({"instancePid": scratch.running()[0], "hourMinutesLeft": 60, "foreign": {"live": []}}),
    );
    assert_has(&scratch.json(&["stop"]), json!({"stopped": true}));
    assert_has(&scratch.json(&["stop"]), json!({"stopped": false}));

    run(&mut driver, &scratch, "Two.", None).await;
    scratch.script["lapseAfterTurn"] = json!(true);
    for prompt in ["Another command.", "A lapsed screen."] {
        assert!(
            run(&mut driver, &scratch, prompt, None)
                .await
                .answer
                .is_some()
        );
    }
    assert_eq!(scratch.started().len(), 5);
    assert_eq!(scratch.running().len(), 1);

    // A new holder of the Lock ends it too.
    assert_has(
        &scratch.run("From another process."),
        json!({"phase": "done"}),
    );
    driver.idle().await;
    scratch.assert_clean();
}

#[tokio::test]
async fn an_idle_instance_ends_by_itself() {
    let scratch = remembering().with(json!({"timings": {"idleMs": 100}}));
    let mut driver = Driver::new(HolderKind::Extension);
    run(&mut driver, &scratch, "One.", None).await;
    driver.idle().await;
    scratch.assert_clean();
}

#[test]
fn a_follow_up_never_starts_blank() {
    let scratch = remembering();
    let first = scratch.run("One.");
    let follow_up = ["run", "--follow-up", id(&first), "Two."];
    assert_has(&scratch.json(&follow_up), json!({"answer": "[Task: One.]"}));

    let other = scratch.path("other/my project");
    fs::create_dir_all(other.join(".git")).unwrap();
    let elsewhere = finish(
        scratch
            .command(&follow_up)
            .arg("--json")
            .current_dir(other)
            .spawn()
            .unwrap(),
    );
    assert_says(&elsewhere["message"], "not this project");

    fs::remove_dir_all(scratch.path("freebuff/projects")).unwrap();
    assert_has(
        &scratch.json(&follow_up),
        json!({"code": "bad_follow_up", "exit": 2}),
    );
    assert_has(
        &scratch.json(&["run", "--follow-up", "1999", "Two."]),
        json!({"code": "unknown_task"}),
    );
    assert_eq!(scratch.started().len(), 2);
    scratch.assert_clean();
}

#[tokio::test]
async fn a_background_job_does_not_stay_with_the_kept_instance() {
    let scratch = Scratch::new(steps(json!([{"background": "serve"}, {"answer": "Up."}])));
    let mut driver = Driver::new(HolderKind::Extension);
    for _ in 0..2 {
        let result = run(&mut driver, &scratch, "Serve.", None).await;
        assert!(
            result
                .warnings
                .last()
                .unwrap()
                .ends_with("half done:\n  serve")
        );
        let mut job = scratch.notes().into_iter().filter_map(|note| match note {
            Note::JobStarted(pid) => Some(Pid(pid)),
            _ => None,
        });
        assert_eq!(processes::identify(job.next_back().unwrap()), None);
    }
    assert_eq!(scratch.running().len(), 1);
    driver.close().await;
    scratch.assert_clean();
}
