//! `/freebuff`, without OMP around it.

use std::path::Path;

use pi_freebuff::cli::slash_command;
use pi_freebuff::ops::Context;
use pi_freebuff::system::person::{Person, Who};
use serde_json::{Value, json};

use crate::support::*;

fn slash(scratch: &Scratch, program: &Path, line: &str) -> Value {
    let context = Context {
        environment: scratch.env(),
        directory: scratch.target(),
        program: program.to_owned(),
        person: Person::default(),
        who: Who::PersonAt("a session".to_owned()),
    };
    json!(slash_command(line, context))
}

fn has_tickets(scratch: &Scratch) -> bool {
    !files(&scratch.config().plugin_dir.tickets()).is_empty()
}

#[test]
fn run_takes_the_options_of_the_command_line_and_then_waits() {
    let write = json!({"write": {"path": "new.txt", "text": "New."}});
    let scratch = Scratch::new(steps(json!([write, {"answer": "{prompt}"}])));
    let program = Path::new(BINARY);

    let started = slash(&scratch, program, "run --isolate=true Say  \"it\" --json");
    assert!(!has_tickets(&scratch));
    let ended = slash(&scratch, program, started["next"].as_str().unwrap());
    assert_says(&ended["text"], "Say  \"it\" --json");
    assert_says(&ended["text"], "Nothing is applied until");
    assert_eq!(scratch.read("new.txt"), "(missing)");
    until("the Task's process to end freebuff", || {
        scratch.running().is_empty()
    });
}

#[test]
fn a_host_that_does_not_start_leaves_no_task_and_no_prompt() {
    let scratch = Scratch::new(json!({}));
    let failed = slash(&scratch, &scratch.path("no such program"), "run Hello.");
    assert_says(&failed["text"], "no such program could not be started");
    assert_has(&failed, json!({"next": null}));
    assert_has(&scratch.json(&["tasks"]), json!({"tasks": []}));
    assert!(!has_tickets(&scratch));
}
