//! `forget` leaves a job's text in no file of ours, and all else as it was.

use std::fs;

use serde_json::json;

use crate::support::*;

fn word(random: &mut fastrand::Rng) -> String {
    let letters = random
        .choice(['a'..='w', 'а'..='я', 'α'..='ρ', '一'..='龥', 'ا'..='غ'])
        .unwrap();
    (0..random.usize(8..14))
        .map(|_| random.char(letters.clone()))
        .collect()
}

#[test]
fn no_planted_word_survives_a_redaction_or_a_forget() {
    for seed in 0..size("PLANTED_TASKS", 4) as u64 {
        let mut random = fastrand::Rng::with_seed(seed);
        let words: [String; 10] = std::array::from_fn(|_| word(&mut random));
        let [
            prompt,
            said,
            path,
            content,
            deleted,
            tool,
            subagent,
            ending,
            choice,
            reply,
        ] = &words;
        let padding = "pad ".repeat(random.usize(30..40));
        let ending = match seed % 4 {
            0 => json!({"answer": ending}),
            1 => json!({"error": {"message": ending, "status": 500}}),
            2 => json!({"ask": {"question": ending, "options": [choice]}}),
            _ => json!({"error": {"message": format!("Refused: {ending}"), "status": 403}}),
        };
        let mut scratch = Scratch::new(json!({"wording": {"working...": "busy"}}));
        let turn = json!([
            {"say": format!("{padding}{said}")},
            {"write": {"path": path, "text": content}},
            {"delete": deleted},
            {"tool": tool},
            {"subagent": subagent},
            scratch.gate("seen"),
            ending,
        ]);
        scratch.script["turns"] = json!([{"when": "First", "steps": turn}]);
        let before = scratch.run("Before.");
        scratch.write(deleted, deleted);
        let owner = scratch.start(&[
            "run",
            &format!("--isolate={}", seed % 3 == 1),
            &format!("First {padding}{prompt}"),
        ]);
        // A screen that the machine has looked at is quoted in its decisions.
        scratch.until_shown("spawn_agents");
        scratch.until_shown("screen working");
        scratch.open("seen");
        let mut tasks = vec![finish(owner)];
        if seed % 2 == 0 {
            tasks.push(scratch.json(&["run", "--follow-up", id(&tasks[0]), reply]));
        }
        assert!(
            [prompt, said, path, content]
                .iter()
                .all(|word| !scratch.holders(word).is_empty())
        );

        for task in &tasks {
            let file = scratch.path("redacted.jsonl");
            fs::write(&file, scratch.text(&["export", "--redact", id(task)])).unwrap();
            let lines = fs::read_to_string(&file).unwrap();
            let decoded: String = lines
                .lines()
                .map(|line| line.parse::<serde_json::Value>().unwrap().to_string())
                .collect();
            assert!(
                !words
                    .iter()
                    .any(|word| decoded.contains(&word.chars().take(5).collect::<String>())),
                "seed {seed}"
            );
            let replayed = scratch.json(&["replay", file.to_str().unwrap()]);
            assert_has(
                &replayed,
                json!({"reproduced": true, "replayed": {"phase": task["phase"], "reason": task["reason"]}}),
            );
        }

        let found = || {
            scratch.json(&["tasks", "--search", prompt])["tasks"]
                .as_array()
                .unwrap()
                .len()
        };
        assert!(found() > 0);
        let ids: Vec<_> = tasks.iter().map(id).collect();
        assert_has(
            &scratch.json(&["forget", "--yes", ids[0]]),
            json!({"forgotten": ids, "exit": 0}),
        );
        assert!(!scratch.path("plugin/search.db").exists() && found() == 0);
        let status = without_disk(scratch.json(&["status"]));
        assert_has(
            &status,
            json!({"archive": {"count": 1, "newestId": id(&before)}, "copies": []}),
        );
        assert_eq!(status["halted"].is_object(), seed % 4 == 3);
        assert_has(&scratch.json(&["log", "rebuild"]), json!({"ok": true}));
        assert_eq!(without_disk(scratch.json(&["status"])), status);
        for word in &words {
            assert_eq!(scratch.holders(word), [""; 0], "seed {seed}: {word}");
        }
        assert_has(
            &scratch.json(&["replay", "--all"]),
            json!({"reproduced": true, "total": 1}),
        );
        assert_has(
            &scratch.json(&["forget", ids[0]]),
            json!({"forgotten": [], "exit": 0}),
        );
    }
}

/// Wine's console drops the paste that an idle Instance is renewed with.
#[cfg(unix)]
#[tokio::test]
async fn a_task_goes_from_an_instance_that_it_shared() {
    let scratch = Scratch::new(json!({}));
    let mut driver = pi_freebuff::tasks::Driver::new(store::HolderKind::Extension);
    let mut ids = Vec::new();
    for prompt in ["Before.", "Use ZebraQuokka.", "After."] {
        let (task, handle) =
            pi_freebuff::tasks::submit(scratch.config(), scratch.request(prompt)).unwrap();
        driver.run(task).await;
        ids.push(handle.id);
    }
    driver.rest().await;
    assert_eq!(scratch.started().len(), 1);

    let forgetting = scratch.start(&["forget", "--yes", ids[1].as_str()]);
    driver.idle().await;
    assert_has(&finish(forgetting), json!({"forgotten": [ids[1]]}));
    assert_eq!(scratch.holders("ZebraQuokka"), [""; 0]);
    assert_has(
        &scratch.json(&["replay", "--all"]),
        json!({"reproduced": true, "total": 2}),
    );
    scratch.assert_clean();
}

#[test]
fn a_running_task_is_refused_and_an_erased_note_needs_its_forget() {
    let scratch = gated(json!("policyRefusal"));
    let owner = scratch.start_working("Be slow.");
    let task = scratch.json(&["show"]);
    assert_has(
        &scratch.json(&["forget", "--yes", id(&task)]),
        json!({"code": "target_busy", "exit": 2}),
    );
    scratch.release();
    finish(owner);

    scratch.sql("UPDATE events SET payload = NULL WHERE stream = 'machine' AND seq = 0");
    assert_says(
        &scratch.json(&["log", "verify"])["problems"][0]["problem"],
        "has lost its payload",
    );
}
