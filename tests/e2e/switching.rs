//! A plugin directory that the TypeScript extension has used.

use std::fs;

use serde_json::json;

use crate::support::*;

const DONE: &str = "20251018T010000000-ab12";
const ABANDONED: &str = "20251019T010000000-cd34";

fn old_directory() -> Scratch {
    let scratch = Scratch::new(
        json!({"turns": [{"when": "Fail", "steps": [{"error": {"message": "Oops"}}]}]}),
    );
    let write = |name: &str, text: &str| {
        fs::create_dir_all(scratch.path("plugin").join(name).parent().unwrap()).unwrap();
        fs::write(scratch.path("plugin").join(name), text).unwrap();
    };
    let meta = json!({"id": DONE, "prompt": "Old prompt", "target": "C:\\repo", "verdict": "done", "phaseLog": [], "timings": {}});
    write(&format!("tasks/{DONE}/meta.json"), &meta.to_string());
    write(&format!("tasks/{DONE}/answer.md"), "Old answer");
    write(&format!("tasks/{ABANDONED}/meta.json"), r#"{"id": "#);
    write(
        "errors.jsonl",
        "{\"line\":\"an old error\"}\r\n{\"line\":\"unfinished",
    );
    fs::create_dir(scratch.path("plugin/freebuff-ws")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(scratch.target(), scratch.path("plugin/freebuff-ws/repo")).unwrap();
    scratch
}

#[test]
fn old_archives_are_listed_and_shown() {
    let scratch = old_directory();
    let new = scratch.run("Hello.");
    let tasks = scratch.json(&["tasks"])["tasks"].take();
    assert_eq!(
        [0, 1, 2].map(|index| (id(&tasks[index]), tasks[index]["replayable"] == true)),
        [(id(&new), true), (ABANDONED, false), (DONE, false)]
    );
    let archive = json!({"count": 3, "notReplayable": 2, "newestId": id(&new)});
    assert_has(
        &scratch.json(&["status"]),
        json!({"archive": archive, "abandoned": [ABANDONED]}),
    );

    assert_has(
        &scratch.json(&["show", &DONE[..8]]),
        json!({"phase": "done", "prompt": "Old prompt", "answer": "Old answer"}),
    );
    assert!(scratch.text(&["show", DONE]).contains("not replayable"));
    for command in ["replay", "export", "screen"] {
        assert_has(
            &scratch.json(&[command, DONE]),
            json!({"code": "not_replayable", "exit": 2}),
        );
    }

    fs::remove_dir_all(scratch.path("plugin/tasks").join(ABANDONED)).unwrap();
    assert_has(
        &scratch.json(&["status"]),
        json!({"archive": {"count": 2}, "abandoned": []}),
    );
}

#[test]
fn a_tour_of_the_commands_changes_no_old_file() {
    let scratch = old_directory();
    let before = files(&scratch.path("plugin"));
    let project = files(&scratch.target());
    let tour = "status, tasks, show, keeper run --send, run Hello., screen, replay --all, export, export --html, doctor, doctor --probe, \
                keeper register --dry-run, stop, resume, log verify, log rebuild, log prune --older-than 0, log rebuild";
    for line in tour.split(", ") {
        let output = scratch
            .command(&line.split(' ').collect::<Vec<_>>())
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    }
    let after = files(&scratch.path("plugin"));
    assert!(
        before.iter().all(|(path, bytes)| after[path] == *bytes)
            && files(&scratch.target()) == project
    );

    // A new error goes after the old ones, on a line of its own.
    let errors = scratch.path("plugin/errors.jsonl");
    scratch.run("Fail.");
    let listed = fs::read(&errors).unwrap();
    assert!(listed.starts_with(&[&before[&errors][..], b"\n{"].concat()));
    scratch.json(&["log", "rebuild"]);
    assert_eq!(fs::read(&errors).unwrap(), listed);
}

#[cfg(unix)]
#[test]
fn doctor_flags_the_old_scheduled_task() {
    let scratch = Scratch::new(json!({}));
    let doctor = |arguments: &str| {
        scratch.fake(
            "schtasks",
            &format!("<Exec><Command>bun.exe</Command><Arguments>{arguments}</Arguments></Exec>"),
        );
        finish(
            scratch
                .command(&["doctor", "--json"])
                .env("PATH", scratch.path("bin"))
                .spawn()
                .unwrap(),
        )
    };
    assert_says(
        &doctor(r"C:\x\scripts\keeper.ts")["text"],
        "even through a halt",
    );
    assert_has(&doctor("keeper run"), json!({"level": "degraded"}));
}
