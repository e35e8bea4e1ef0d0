//! `demo`: the whole product, with nothing else installed.

use std::fmt::Write;
use std::fs;

use clap::Parser;
use machine::Phase;
use serde_json::json;

use super::{Arguments, Context, Reply, execute, run};
use crate::doctor::StandInSetup;
use crate::tasks::Report;

const INTRODUCTION: &str = "\
This runs on the stand-in, our own imitation of freebuff, in a scratch directory. It contacts nothing, and \
proves nothing about freebuff itself.";

const NOTES: &str = "An afternoon's work, never committed.\n";

pub(super) fn demo(context: &Context) -> anyhow::Result<Reply> {
    let readme = json!({"path": "README.md", "text": "# This is a demo\n\nIt is tidy now.\n"});
    let script = json!({"turns": [
        {"when": "Tidy", "steps": [{"write": readme}, {"delete": "notes.txt"}, {"answer": "I tidied up the project."}]},
        {"steps": [{"say": "I'll start with the lexer."}, {"wait": 600}, {"error": {"message": "Internal Server Error", "status": 500}}]},
    ]});
    let setup = StandInSetup::new(&context.environment, &context.program)?;
    let (environment, notes) = (
        setup.environment(&script, json!({})),
        setup.target().join("notes.txt"),
    );
    let context = Context {
        environment,
        directory: setup.target(),
        owns_terminal: false,
        ..context.clone()
    };
    let mut session = Session {
        context,
        text: format!("{INTRODUCTION}\n"),
    };

    fs::write(&notes, NOTES)?;
    write!(session.text, "\n$ cat notes.txt\n{NOTES}")?;
    let destructive = session.run(&setup, "Tidy up.")?;
    session.command("diff")?;
    let undone = session.command("undo")?;
    let restored = fs::read_to_string(&notes)?;
    write!(session.text, "\n$ cat notes.txt\n{restored}")?;
    let first_replay = session.command("replay")?;

    let failing = session.run(&setup, "Rewrite the parser.")?;
    session.command("show")?;
    let second_replay = session.command("replay")?;

    let as_scripted = (
        destructive.phase,
        failing.phase,
        first_replay.status,
        second_replay.status,
    ) == (Phase::Done, Phase::Failed, 0, 0)
        && restored == NOTES;
    let tasks = json!([
        {"run": destructive, "undo": undone.json, "replay": first_replay.json},
        {"run": failing, "replay": second_replay.json},
    ]);
    Ok(Reply::new(json!({"standIn": true, "tasks": tasks}), session.text).passed(as_scripted))
}

/// Commands and their output, as a terminal would show them.
struct Session {
    context: Context,
    text: String,
}

impl Session {
    fn run(&mut self, setup: &StandInSetup, prompt: &str) -> anyhow::Result<Report> {
        let (report, _) = run::drive(
            self.context.config()?,
            setup.request(prompt),
            &self.context,
            |_, _| {},
        )?;
        writeln!(self.text, "\n$ pi-freebuff run {prompt:?}")?;
        for part in report
            .answer
            .as_deref()
            .into_iter()
            .chain([&run::summary(&report)])
        {
            writeln!(self.text, "{part}")?;
        }
        Ok(report)
    }

    fn command(&mut self, name: &str) -> anyhow::Result<Reply> {
        let reply = execute(
            Arguments::try_parse_from(["pi-freebuff", name])?.command,
            false,
            &self.context,
        )?;
        writeln!(
            self.text,
            "\n$ pi-freebuff {name}\n{}",
            reply.text.trim_end()
        )?;
        Ok(reply)
    }
}
