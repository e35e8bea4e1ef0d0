//! `/freebuff`: the commands that a person can give inside OMP.

use std::path::PathBuf;

use clap::Parser;
use serde::Serialize;

use super::{Arguments, Context, Reply, detach, execute};
use crate::system::Environment;
use crate::system::person::Person;
use crate::tasks::{Request, terms};
use crate::text;

/// Those that need no terminal, and drive no freebuff in OMP's own process.
const OFFERED: [&str; 18] = [
    "run", "wait", "cancel", "diff", "undo", "apply", "discard", "restore", "show", "replay",
    "screen", "status", "tasks", "stats", "doctor", "stop", "resume", "forget",
];

/// What the person is shown.
#[derive(Serialize)]
pub struct Output {
    text: String,
    /// A command to run next, without holding the person up.
    next: Option<String>,
}

/// Runs the command in `line`, which is all that follows `/freebuff`. `program` is the `pi-freebuff` binary.
pub fn slash_command(
    line: &str,
    environment: Environment,
    directory: PathBuf,
    program: PathBuf,
    person: Person,
) -> Output {
    let context = Context {
        environment,
        directory,
        program,
        person,
        owns_terminal: false,
    };
    let plain = |text: String| Output { text, next: None };
    match first_word(line) {
        ("run", rest) => run(rest, &context),
        (name, _) if OFFERED.contains(&name) => {
            match Arguments::try_parse_from(["/freebuff"].into_iter().chain(words(line))) {
                Ok(Arguments { json, command }) => {
                    let reply = execute(command, json, &context)
                        .unwrap_or_else(|error| Reply::from_error(&error));
                    plain(if json {
                        shown_as_json(&reply)
                    } else {
                        shown(&reply)
                    })
                }
                Err(usage) => plain(usage.to_string()),
            }
        }
        _ => plain(format!("Usage: /freebuff setup|{}", OFFERED.join("|"))),
    }
}

/// The prompt is the rest of the line as it was typed, quotes and all.
fn run(line: &str, context: &Context) -> Output {
    let (isolate, line) = match first_word(line) {
        ("--isolate", rest) => (Some(true), rest),
        ("--isolate=false", rest) => (Some(false), rest),
        _ => (None, line),
    };
    let (follow_up, prompt) = follow_up_and_prompt(line);
    let (follow_up, directory) = (follow_up.map(str::to_owned), context.directory.clone());
    let request = Request {
        prompt: prompt.to_owned(),
        directory,
        follow_up,
        isolate,
        session: None,
    };
    let start = || {
        terms::ask_once(&context.config()?, &context.person)?;
        detach::start(&request, context)
    };
    let reply = start().unwrap_or_else(|error| Reply::from_error(&error));
    let next = reply.json["taskId"]
        .as_str()
        .filter(|_| reply.status == 0)
        .map(|id| format!("wait {id}"));
    Output {
        text: shown(&reply),
        next,
    }
}

fn follow_up_and_prompt(line: &str) -> (Option<&str>, &str) {
    match first_word(line) {
        ("--follow-up", rest) => {
            let (task, prompt) = first_word(rest);
            (Some(task), prompt)
        }
        (word, rest) => word
            .strip_prefix("--follow-up=")
            .map_or((None, line), |task| (Some(task), rest)),
    }
}

fn shown(reply: &Reply) -> String {
    let text = reply.answer.as_deref().unwrap_or(&reply.text).trim_end();
    text::inert(format!("{}{text}\n{}", reply.notice, reply.aside).trim_matches('\n'))
}

fn shown_as_json(reply: &Reply) -> String {
    let mut json = Vec::new();
    reply
        .write_json(&mut json)
        .expect("memory takes every write");
    String::from_utf8_lossy(&json).into_owned()
}

fn first_word(line: &str) -> (&str, &str) {
    let (word, rest) = line
        .trim()
        .split_once(char::is_whitespace)
        .unwrap_or((line.trim(), ""));
    (word, rest.trim_start())
}

/// Double quotes keep a word with spaces together. A backslash is text, as in a Windows path.
pub(super) fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        let quoted = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (word, rest) = quoted.or((!line.is_empty()).then(|| first_word(line)))?;
        line = rest;
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_hold_a_word_together() {
        let found: Vec<_> = words(r#" replay  "C:\my files\a.jsonl" "" it's "open "#).collect();
        assert_eq!(
            found,
            ["replay", r"C:\my files\a.jsonl", "", "it's", "\"open"]
        );
    }

    #[test]
    fn a_prompt_is_not_split() {
        assert_eq!(
            follow_up_and_prompt("say  \"a\"\n--json"),
            (None, "say  \"a\"\n--json")
        );
        assert_eq!(
            follow_up_and_prompt("--follow-up 20 go  on"),
            (Some("20"), "go  on")
        );
        assert_eq!(
            follow_up_and_prompt("--follow-up=20 go on"),
            (Some("20"), "go on")
        );
    }
}
