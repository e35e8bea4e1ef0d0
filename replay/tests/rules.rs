//! Tasks that ran under other rules than today's.

use std::io::Cursor;

use machine::task::Task;
use replay::{Comparison, Recording, compare, update};

fn recording(export: impl Into<Vec<u8>>) -> Recording {
    Recording::from_export("task.jsonl".to_owned(), Cursor::new(export.into())).unwrap()
}

fn frozen(name: &str) -> Recording {
    let path = format!(
        "{}/../tests/formats/1/exports/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    recording(std::fs::read(path).unwrap())
}

fn ending(comparison: &Comparison<Task>) -> String {
    comparison.replayed.outcome().unwrap().to_string()
}

#[test]
fn an_update_replays_exactly_and_tells_whether_its_ending_moved() {
    for (name, today, is_same) in [
        ("follow-up", "done", true),
        ("done", "done", false),
        ("question", "no_answer (asked_question)", true),
        ("halted", "no_answer (policy_refused)", true),
        ("step-limit", "no_answer (unfinished)", false),
    ] {
        let (export, moved) = update(frozen(name)).unwrap();
        assert_eq!(
            (ending(&moved).as_str(), moved.reproduced),
            (today, is_same)
        );

        let export = export.unwrap();
        let exact = compare::<Task>(recording(export.clone()), |_| {}).unwrap();
        assert!(
            exact.reproduced && !exact.rules_changed && ending(&exact) == today,
            "{name}"
        );
        assert!(
            update(recording(export.clone())).unwrap().0 == Some(export),
            "{name}"
        );
    }
}

#[test]
fn other_keys_make_no_ending() {
    let other_prompt =
        |start: &mut machine::task::Start| start.prompt = machine::Prompt::new("Other").unwrap();
    let comparison = compare::<Task>(frozen("done"), other_prompt).unwrap();
    assert!(
        !comparison.reproduced
            && comparison
                .inconclusive
                .unwrap()
                .reason
                .contains("would send the prompt")
    );
}
