//! An agent in the real OMP reviews a Task, and takes it back.

use serde_json::json;

use crate::model::Model;
use crate::omp::Omp;
use crate::support::{Scratch, assert_has, assert_says, commanded, files, id, steps};

pub(crate) fn an_agent_reads_a_diff_and_brings_lost_work_back() {
    let long: String = (0..4000)
        .map(|number| format!("The line {number} of many.\n"))
        .collect();
    let turn = json!([{"write": {"path": "long.txt", "text": long}}, {"delete": "my notes.txt"}, {"answer": "Tidied."}]);
    let scratch = Scratch::new(steps(turn));
    let model = Model::start();
    scratch.commit_all();
    scratch.write("my notes.txt", "Mine.\n");
    let before = files(&scratch.target());
    let mut omp = Omp::start(&scratch, &model);

    let task = omp.call("freebuff_run", json!({"prompt": "Tidy up."}));
    let result = omp.call("freebuff_wait", json!({"taskId": id(&task)}));
    let text = result["text"].as_str().unwrap();
    let call = json!({"taskId": id(&task), "paths": ["my notes.txt"]});
    assert!(
        text.starts_with("LOST WORK") && text.contains(&format!("freebuff_undo with {call}")),
        "{text}"
    );
    assert!(
        text.contains("added long.txt (+4000 -0)") && text.contains("rm my notes.txt"),
        "{text}"
    );

    let mut pages = String::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let mut page = omp.call("freebuff_diff", json!({"offset": offset, "paths": []}));
        pages += page["text"].as_str().unwrap();
        offset = page["nextOffset"].take();
    }
    assert_eq!(
        (
            pages.matches("+The line").count(),
            pages.matches("The patch is cut").count()
        ),
        (4000, 2)
    );

    assert_has(
        &omp.call("freebuff_undo", call),
        json!({"files": ["my notes.txt"], "isError": false}),
    );
    omp.call("freebuff_undo", json!({}));
    assert!(files(&scratch.target()) == before);
    assert_has(
        &omp.call("freebuff_apply", json!({"dryRun": true})),
        json!({"files": ["long.txt", "my notes.txt"]}),
    );

    let mut stranger = Omp::start(&scratch, &model);
    assert_has(
        &stranger.call(
            "freebuff_apply",
            json!({"taskId": id(&task), "dryRun": true}),
        ),
        json!({"files": ["long.txt", "my notes.txt"]}),
    );
    assert_says(
        &stranger.command("/freebuff diff -- \"my notes.txt\"", "freebuff-output"),
        "-Mine.",
    );
    assert!(files(&scratch.target()) == before);
    stranger.quit();
    omp.quit();
}

pub(crate) fn the_person_is_asked_before_an_agent_undoes_what_may_be_theirs() {
    let scratch = commanded();
    let model = Model::start();
    let mut omp = Omp::start(&scratch, &model);
    let task = omp.call("freebuff_run", json!({"prompt": "Test it."}));
    scratch.until_shown("working");
    scratch.write("mine.txt", "Written meanwhile.\n");
    scratch.open("commanded");
    omp.call("freebuff_wait", json!({"taskId": id(&task)}));

    omp.begin("freebuff_undo", json!({}));
    let question = omp.answer("confirm", json!({"confirmed": false}));
    assert_says(&question["message"], "+ Written meanwhile.");
    assert_says(&question["message"], "With no answer in 15 s, these stay.");
    let kept = omp.result();
    assert_has(&kept, json!({"unsure": ["mine.txt"], "isError": false}));
    assert_says(&kept["text"], "Ask the user");
    assert_eq!(scratch.read("mine.txt"), "Written meanwhile.\n");

    omp.begin("freebuff_undo", json!({}));
    omp.answer("confirm", json!({"confirmed": true}));
    assert_has(&omp.result(), json!({"files": ["mine.txt"], "unsure": []}));

    omp.call("freebuff_apply", json!({}));
    let all = omp.call("freebuff_undo", json!({"all": true}));
    assert_has(&all, json!({"files": ["mine.txt"], "unsure": []}));
    omp.quit();
}
