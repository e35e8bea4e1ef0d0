//! `demo`: the whole product, with nothing else installed.

use std::fs;

use clap::Parser;
use machine::Phase;
use serde_json::json;

use super::progress::Progress;
use super::reply::Exit;
use super::{Arguments, Front, Reply, run};
use crate::Error;
use crate::doctor::StandInSetup;
use crate::ops::Context;
use crate::system::person::Person;
use crate::tasks::RunOptions;
use crate::view::TaskResult;

const INTRODUCTION: &str = "This runs on the stand-in, our own imitation of freebuff, in a scratch \
                            directory. It contacts nothing, and proves nothing about freebuff itself.";

const NOTES: &str = "An afternoon's work, never committed.\n";

pub(super) fn demo(context: &Context) -> Result<Reply, Error> {
    let unusable = || Error::failed("The demo's scratch directory can't be used");
    let setup = StandInSetup::new(&context.environment, &context.program).map_err(unusable())?;
    let notes = setup.target().join("notes.txt");
    let mut session = Session::new(Context {
        environment: setup.environment(&script(), json!({})),
        directory: setup.target(),
        // The terms of freebuff don't apply to the stand-in, so nobody is asked about them.
        person: Person::default(),
        ..context.clone()
    });

    fs::write(&notes, NOTES).map_err(unusable())?;
    session.add("cat notes.txt", NOTES);
    let destructive = session.run("Tidy up.")?;
    session.command("diff")?;
    let undone = session.command("undo")?;
    let restored = fs::read_to_string(&notes).map_err(unusable())?;
    session.add("cat notes.txt", &restored);
    let first_replay = session.command("replay")?;

    let failing = session.run("Rewrite the parser.")?;
    session.command("show")?;
    let second_replay = session.command("replay")?;

    let went_as_scripted = destructive.phase == Phase::Done
        && restored == NOTES
        && failing.phase == Phase::Failed
        && first_replay.status == Exit::Done
        && second_replay.status == Exit::Done;
    let tasks = json!([
        {"run": destructive, "undo": undone.json, "replay": first_replay.json},
        {"run": failing, "replay": second_replay.json},
    ]);
    let json = json!({"standIn": true, "tasks": tasks});
    Ok(Reply::new(json, session.text).passed(went_as_scripted))
}

fn script() -> serde_json::Value {
    let tidying = json!([
        {"write": {"path": "README.md", "text": "# This is a demo\n\nIt is tidy now.\n"}},
        {"delete": "notes.txt"},
        {"answer": "I tidied up the project."},
    ]);
    let failing = json!([
        {"say": "I'll start with the lexer."},
        {"wait": 600},
        {"error": {"message": "Internal Server Error", "status": 500}},
    ]);
    json!({"turns": [{"when": "Tidy", "steps": tidying}, {"steps": failing}]})
}

/// Commands and their output, as a terminal would show them.
struct Session {
    front: Front,
    text: String,
}

impl Session {
    fn new(context: Context) -> Self {
        let front = Front {
            context,
            owns_terminal: false,
            is_json: false,
        };
        let text = format!("{INTRODUCTION}\n");
        Self { front, text }
    }

    fn run(&mut self, prompt: &str) -> Result<TaskResult, Error> {
        let task = self.front.context.approve(RunOptions::from(prompt))?;
        let (result, _) = run::drive(task, Progress::hidden())?;
        let shown = run::ending(&result, &self.front)?.as_shown();
        self.add(&format!("pi-freebuff run {prompt:?}"), &shown);
        Ok(result)
    }

    fn command(&mut self, name: &str) -> Result<Reply, Error> {
        let command = Arguments::parse_from(["pi-freebuff", name]).command;
        let reply = self.front.execute(command)?;
        self.add(&format!("pi-freebuff {name}"), &reply.text);
        Ok(reply)
    }

    fn add(&mut self, command: &str, output: &str) {
        self.text += &format!("\n$ {command}\n{}\n", output.trim_end());
    }
}
