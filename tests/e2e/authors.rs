//! What an undo does with edits that may be the user's.

use serde_json::json;

use crate::support::*;

/// A Task whose file tool has added `tool.txt`, and in whose command `a.txt` and `b.txt` appeared.
fn unsure() -> (Scratch, String) {
    let scratch = Scratch::new(steps(json!([
        {"write": {"path": "tool.txt", "text": "the tool's\n"}},
        {"waitFor": "../commanded"},
        {"delete": "README.md"},
        {"answer": "Done."},
    ])));
    let task = scratch.run_command(|| {
        scratch.until_snapshot_after(1);
        scratch.write("a.txt", "written \x1b[31mmeanwhile\n");
        scratch.write("b.txt", "and this\n");
    });
    (scratch, id(&task).to_owned())
}

fn are_there(scratch: &Scratch) -> [bool; 3] {
    ["tool.txt", "a.txt", "b.txt"].map(|name| scratch.target().join(name).exists())
}

#[test]
fn with_nobody_to_ask_it_does_the_rest_and_names_the_call_for_all() {
    let (scratch, task) = unsure();
    let partly =
        json!({"files": ["README.md", "tool.txt"], "unsure": ["a.txt", "b.txt"], "exit": 3});
    assert_has(&scratch.json(&["undo", "--dry-run"]), partly.clone());
    let planned = scratch.text(&["undo", "--dry-run"]);
    assert!(planned.contains("added a.txt (+1 -0), during `rm README.md`"));
    assert!(planned.contains(&format!("pi-freebuff undo {task} --all")));
    assert_eq!(are_there(&scratch), [true, true, true]);

    let undone = scratch.json(&["undo"]);
    assert_has(&undone, partly);
    assert_says(&undone["target"], "my project");
    assert_eq!(are_there(&scratch), [false, true, true]);

    let named = scratch.json(&["undo", "--", "b.txt"]);
    assert_has(&named, json!({"files": ["b.txt"], "unsure": [], "exit": 0}));
    let all = scratch.json(&["undo", "--all"]);
    assert_has(&all, json!({"files": ["a.txt"], "unsure": [], "exit": 0}));
    scratch.json(&["apply"]);
    assert_eq!(are_there(&scratch), [true, true, true]);
    scratch.assert_clean();
}

#[cfg(unix)]
#[test]
fn a_person_is_shown_the_command_and_the_lines_and_decides() {
    let (scratch, _) = unsure();
    let seat = scratch.seat(&["undo"]);
    let question = seat.sees("[y/N]");
    for words in ["during `rm README.md`", "meanwhile", "+ and this"] {
        assert!(question.contains(words), "{question}");
    }
    assert_eq!(are_there(&scratch), [true, true, true]);
    assert_eq!(seat.answers(""), 3);
    assert_eq!(are_there(&scratch), [false, true, true]);

    // A yes is for the lines that were shown, and not for a save since.
    let seat = scratch.seat(&["undo"]);
    seat.sees("[y/N]");
    scratch.write("a.txt", "saved while it asked\n");
    assert_eq!(seat.answers("y"), 2);
    assert_eq!(scratch.read("a.txt"), "saved while it asked\n");

    assert_eq!(scratch.seat(&["undo", "--", "."]).answers("n"), 3);
    std::fs::remove_file(scratch.target().join("a.txt")).unwrap();
    assert_eq!(scratch.seat(&["undo"]).answers("y"), 0);
    assert_eq!(are_there(&scratch), [false, false, false]);
}

#[test]
fn an_undo_holds_up_only_its_own_project() {
    let (scratch, task) = unsure();
    let log = store::Log::open(&scratch.config().plugin_dir).unwrap();
    let job = log.job(&task.parse().unwrap()).unwrap().unwrap();
    let _undo = log.lease(store::Leased::Writing(job.target())).unwrap();

    let mut scratch = scratch;
    scratch.script["turns"] = json!([{"steps": [{"delete": "mine.txt"}, {"answer": "Done."}]}]);
    scratch.write("../other/.git/.keep", "");
    scratch.write("../other/mine.txt", "mine");
    let in_other = |args: &[&str]| {
        let mut command = scratch.command(&[&["--json"], args].concat());
        parse(&command.current_dir(scratch.path("other")).output().unwrap())
    };
    assert_has(&in_other(&["run", "Work."]), json!({"phase": "done"}));
    assert_has(&in_other(&["undo"]), json!({"files": ["mine.txt"]}));
}
