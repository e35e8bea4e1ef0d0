//! What a person sees in the terminal of the real OMP, and of Pi.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::model::{Model, calls};
use crate::omp::{PACKAGE, bun};
use crate::packages::{BUN, LATER_OMP, OMP, PI};
use crate::support::{Scratch, assert_has, slow, steps, until};
use crate::window::Window;

const PI_OPTIONS: [&str; 5] = ["--offline", "--provider", "mock", "--model", "m"];

/// The window outlasts the host, so that its last words can be read.
fn open(scratch: &Scratch, model: &Model, host: &Path, options: &[&str]) -> Window {
    scratch.accept_terms();
    let setup = bun(scratch, model);
    let mut shell = Command::new("sh");
    shell.envs(
        setup
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    shell.env("LANG", "C.UTF-8");
    shell.args(["-c", r#""$@"; exec cat"#, "sh"]).arg(&*BUN);
    shell.arg(host).args(["-e", PACKAGE]).args(options);
    let window = Window::open(scratch, &shell, 100);
    window.sees("200");
    // Keys are lost until it has started.
    until("the host to start", || {
        window.press("C-u");
        window.paste("ready?");
        std::thread::sleep(std::time::Duration::from_millis(200));
        window.screen().contains("ready?")
    });
    window.press("C-u");
    window
}

fn run(arguments: Value) -> String {
    calls(&json!([[["freebuff_run", arguments]]]))
}

/// The rows from the one that has `words`, without their margins.
fn rows_from(screen: &str, words: &str) -> Vec<String> {
    let rows = screen.lines().skip_while(|row| !row.contains(words));
    rows.map(|row| row.trim().to_owned()).collect()
}

/// The sequence that sets the colour of `words`.
fn colour_of(painted: &str, words: &str) -> String {
    let (before, _) = painted.rsplit_once(words).expect(words);
    let (_, sequence) = before.rsplit_once("\x1b[").expect(words);
    sequence.split('m').next().unwrap().to_owned()
}

pub(crate) fn a_result_leads_with_what_matters_and_renders_the_answer() {
    let hostile = "&#27;[31mred &#2<!-- -->7;[32mgreen <!-- aside -->";
    let answer = format!(
        "## Summary\n\nIt is **done**. {hostile}\n\n{}",
        "- More.\n".repeat(20)
    );
    for (host, options) in [(&*OMP, &[][..]), (&*LATER_OMP, &[]), (&*PI, &PI_OPTIONS)] {
        let scratch = Scratch::new(steps(json!([
            {"write": {"path": "a.txt", "text": "new\n"}},
            {"delete": "notes.txt"},
            {"waitFor": "../go"},
            {"answer": answer},
        ])));
        scratch.write("a.txt", "old\n");
        scratch.write(
            "check",
            "until [ -e ../checked ]; do sleep 0.1; done; false",
        );
        scratch.commit_all();
        scratch.write("notes.txt", "Never committed.\n");
        let model = Model::start();
        let window = open(&scratch, &model, host, options);

        window.say(&run(
            json!({"prompt": "Night job 1", "check": "sh check", "detach": true, "isolate": false}),
        ));
        window.sees("Freebuff run Night job 1 · check: sh check · detached");
        window.sees(" s · step 3 · ");
        scratch.open("go");
        let bar = rows_from(&window.sees("running for"), "freebuff: finishing · ").remove(0);
        assert!(bar.contains(" s, the check, `sh check`"), "{bar}");
        scratch.open("checked");

        let rows = rows_from(&window.sees("more lines (Ctrl+O)"), "✘ Task");
        let id = scratch.json(&["show"])["taskId"].take();
        assert!(rows[0].contains(id.as_str().unwrap()), "{rows:#?}");
        assert!(rows[0].ends_with("but a check failed."), "{rows:#?}");
        let expected = [
            "Night job 1",
            "CHECK FAILED. `sh check` exited with code 1.",
            "LOST WORK: notes.txt",
            "Changed 2 files +1 -2: a.txt, notes.txt",
            "",
            "Summary",
            "",
            &format!("It is done. {hostile}"),
        ];
        assert_eq!(rows[1..=expected.len()], expected);
        until("the status bar to go", || {
            !window.screen().contains("freebuff: ")
        });

        window.press("C-o");
        window.sees("To bring it back: /freebuff undo");
    }
}

pub(crate) fn a_diff_has_colours_and_a_screen_fits_the_window() {
    let write = json!({"write": {"path": "a.txt", "text": "same\nnew\n"}});
    let scratch = Scratch::new(steps(json!([write, {"answer": "Done."}])));
    scratch.write("a.txt", "same\n-- old\n");
    scratch.run("Edit it.");
    let model = Model::start();
    let window = open(&scratch, &model, &OMP, &[]);

    window.say("/freebuff diff");
    window.sees("+new");
    let mut colours =
        ["--- a/a.txt", " same", "--- old", "+new"].map(|row| colour_of(&window.painted(), row));
    colours.sort();
    assert!(
        colours.windows(2).all(|pair| pair[0] != pair[1]),
        "{colours:?}"
    );

    window.say("/freebuff screen");
    for columns in [100, 160] {
        window.resize(columns);
        let bottom = format!(" ╰{}╯", "─".repeat(usize::from(columns) - 4));
        window.sees(&format!("│\n{bottom}\n"));
    }
    assert!(model.requests().is_empty());
}

pub(crate) fn a_persons_choice_becomes_the_follow_up() {
    let scratch = Scratch::new(json!({"turns": [
        {"when": "My reply", "steps": [{"answer": "Painted."}]},
        {"steps": [{"waitFor": "../go"}, {"ask": {"question": "Which colour?", "options": ["Red", "Blue"]}}]},
    ]}));
    let model = Model::start();
    let window = open(&scratch, &model, &OMP, &[]);
    window.say("/freebuff run Paint it.");
    window.sees("is working");

    // The dialog must not take the keys of a message that is being written.
    window.paste("half a thought");
    scratch.open("go");
    let asked = window.sees("Choose a reply: /freebuff reply");
    assert!(
        asked.contains("has a question") && !asked.contains("failed"),
        "{asked}"
    );
    window.paste(", and the rest");
    window.sees("half a thought, and the rest");

    window.press("C-u");
    window.sees("Other (type your own)");
    window.press("Down");
    window.press("Enter");
    window.sees("Painted.");
    assert!(
        scratch.submitted()[1].ends_with("\n\nBlue"),
        "{:?}",
        scratch.submitted()
    );
    assert!(model.requests().is_empty());
}

pub(crate) fn leaving_asks_first_and_says_what_it_has_cancelled() {
    let scratch = slow();
    let model = Model::start();
    let window = open(&scratch, &model, &OMP, &[]);
    window.say(&run(json!({"prompt": "Be slow."})));
    window.sees("is working");

    window.say("/exit");
    assert!(window.sees("Leave anyway?").contains("Leaving cancels"));
    window.press("Down");
    window.press("Enter");
    until("the dialog to close", || {
        !window.screen().contains("Leave anyway?")
    });
    assert_has(&scratch.json(&["show"]), json!({"phase": "working"}));

    window.say("/exit");
    window.sees("Leave anyway?");
    window.press("Enter");
    let farewell = rows_from(
        &window.sees("To go on: /freebuff run"),
        "Leaving has cancelled",
    );
    let message = "The Task was cancelled, because the program that ran it was closed.";
    let task = scratch.json(&["show"]);
    assert_has(&task, json!({"verdict": "cancelled", "message": message}));
    assert_eq!(
        farewell[1],
        format!("Task {} Be slow.", crate::support::id(&task))
    );
}
