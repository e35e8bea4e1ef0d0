//! History is never decided again, though the rules and the projections have changed since.

use std::fs;

use machine::task::{Action, Task, TaskId};
use machine::{Event, Machine, Origin};
use serde_json::{Value, json};
use store::{Journal, Log, StreamName};

use super::frozen::FORMAT_1;
use crate::support::*;

#[test]
fn an_old_task_is_reproduced_or_shows_both_endings() {
    let scratch = Scratch::new(json!({}));
    for name in FORMAT_1
        .shown()
        .keys()
        .filter(|name| !["pruned", "step-limit", "done"].contains(&name.as_str()))
    {
        assert_has(
            &scratch.json(&["replay", &FORMAT_1.export(name)]),
            json!({"reproduced": true, "exit": 0}),
        );
    }
    assert_has(
        &scratch.json(&["replay", &FORMAT_1.export("step-limit")]),
        json!({"reproduced": false, "rulesChanged": true, "recorded": {"phase": "done"}, "replayed": {"reason": "unfinished"}}),
    );
    // Its first step has text and no tool, which now starts the answer.
    assert!(
        scratch
            .text(&["replay", &FORMAT_1.export("done")])
            .contains("Today:    done, with another result")
    );
    let text = scratch.text(&["replay", &FORMAT_1.export("step-limit")]);
    assert!(
        text.contains("rules have changed") && text.contains("Today:    no_answer (unfinished)"),
        "{text}"
    );
}

#[test]
fn an_old_task_keeps_the_users_own_signatures_and_no_others() {
    let overrides = |name| {
        let file = fs::File::open(FORMAT_1.export(name)).unwrap();
        let (_, start) = replay::Recording::from_export(String::new(), file)
            .unwrap()
            .start::<Task>()
            .unwrap();
        json!(start.policy.signatures)["overrides"].take()
    };
    let own = json!({"markers": {"login": {"in": ["page"], "any": ["Press ENTER to login*", "Sign in*"]}}});
    assert_eq!(
        [overrides("done"), overrides("overridden")],
        [Value::Null, own]
    );
}

#[test]
fn the_halt_and_the_orphans_of_format_1_stand() {
    let thawed = FORMAT_1.thaw();
    let abandoned = ["abandoned", "open-working", "open-queued", "open-capture"];
    assert_has(
        &thawed.json(&["status"]),
        json!({
            "halted": {"taskId": FORMAT_1.id("halted")},
            "abandoned": abandoned.map(|name| FORMAT_1.id(name)),
            "keeper": {"reason": "prompt_sent"},
        }),
    );
    assert_has(&thawed.run("Hello."), json!({"code": "halted"}));
}

#[test]
fn a_projection_that_another_release_wrote_is_made_again() {
    let scratch = FORMAT_1.thaw();
    let before = (
        scratch.json(&["tasks"]),
        without_disk(scratch.json(&["status"])),
    );
    let kept_open = Log::open(&scratch.plugin).unwrap();
    let rewrite = "UPDATE facts SET view = json_remove(view, '$.version', '$.halt');
                   UPDATE streams SET view = json_set(view, '$.version', 99, '$.steps', 7)";
    scratch.sql(rewrite);

    let done: TaskId = FORMAT_1.id("done").parse().unwrap();
    assert!(kept_open.facts().unwrap().halt.is_some());
    assert_eq!(kept_open.view(&done).unwrap().unwrap().steps, 3);
    assert!(
        (
            scratch.json(&["tasks"]),
            without_disk(scratch.json(&["status"]))
        ) == before
    );
}

#[test]
fn damage_to_one_old_stream_hides_no_task() {
    let scratch = FORMAT_1.thaw();
    let done = FORMAT_1.id("done");
    let damage =
        format!("DELETE FROM events WHERE seq = 3 AND stream IN ('task/{done}', 'machine')");
    scratch.sql(&damage);
    assert!(
        scratch
            .text(&["tasks"])
            .lines()
            .any(|line| line.starts_with(&done) && line.contains("done"))
    );
    assert_has(&scratch.run("Hello."), json!({"code": "halted"}));
}

#[test]
fn an_orphan_keeps_its_fixed_ending_only_under_the_rules_that_fixed_it() {
    let scratch = Scratch::new(json!({}));
    let answered: TaskId = id(&scratch.run("Hello.")).parse().unwrap();
    let log = Log::open(&scratch.config().plugin_dir).unwrap();

    for (rules, ending) in [(Task::RULES, "done"), (Task::RULES - 1, "abandoned")] {
        let mut recorded = log
            .records(StreamName::of(&answered))
            .decoded::<Task>()
            .flatten();
        let Event::Start(origin, start) = recorded.next().unwrap().value else {
            panic!()
        };
        let orphan: TaskId = format!("orphan-{rules}").parse().unwrap();
        let mut journal = Journal::open(
            log.clone(),
            orphan.clone(),
            Origin { rules, ..origin },
            start,
        )
        .unwrap();
        for event in recorded {
            for (at, stimulus) in event.stimuli() {
                journal.feed(at, stimulus).unwrap();
            }
            if matches!(event.value, Event::Decision(made) if matches!(made.action, Action::Release(_)))
            {
                break;
            }
        }
        assert_eq!(
            Journal::adopt(log.clone(), orphan)
                .unwrap()
                .outcome()
                .unwrap()
                .to_string(),
            ending
        );
    }
}

#[test]
fn an_orphan_that_cannot_be_adopted_leaves_a_trace() {
    let thawed = FORMAT_1.thaw();
    let orphan = FORMAT_1.id("open-working");
    thawed.sql(&format!(
        "DELETE FROM events WHERE seq = 3 AND stream = 'task/{orphan}'"
    ));

    let trace = thawed.path("trace.log");
    let mut tasks = thawed.command(&["tasks"]);
    tasks.env(pi_freebuff::trace::VARIABLE, &trace);
    assert!(tasks.output().unwrap().status.success());
    let trace = fs::read_to_string(trace).unwrap();
    assert!(trace.contains("could not adopt an orphaned"), "{trace}");
}
