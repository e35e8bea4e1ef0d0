//! `/freebuff`: the commands that a person can give inside OMP. They are the command line's own,
//! and the same parser reads them.

use clap::{CommandFactory, Parser};

use super::reply::Next;
use super::{Arguments, Front, Reply};
use crate::Error;
use crate::ops::Context;
use crate::text::{first_argument, first_word, words};
use crate::view::Output;

/// Those that need no terminal, and drive no freebuff in OMP's own process.
const OFFERED: [&str; 19] = [
    "run", "wait", "reply", "cancel", "diff", "undo", "apply", "discard", "restore", "show",
    "replay", "screen", "status", "tasks", "stats", "doctor", "stop", "resume", "forget",
];

/// Runs the command in `line`, which is all that follows `/freebuff`.
pub fn slash_command(line: &str, context: Context) -> Output {
    let Arguments { json, command } = match parse(line) {
        Ok(arguments) => arguments,
        Err(text) => return Output::new(text, None),
    };
    let front = Front {
        context,
        owns_terminal: false,
        is_json: json,
    };
    let reply = front.execute(command).unwrap_or_else(Reply::from);
    let next = match &reply.next {
        Some(Next::Wait(task)) if json => Some(format!("wait {task} --json")),
        Some(Next::Wait(task)) => Some(format!("wait {task}")),
        Some(Next::Reply(task)) if !json && front.context.person.is_present() => {
            Some(format!("reply {task}"))
        }
        Some(Next::Reply(_)) | None => None,
    };
    Output::new(shown(&reply, json), reply.card).followed_by(next)
}

/// The command, or else how it is used.
fn parse(line: &str) -> Result<Arguments, String> {
    let (name, rest) = first_word(line);
    let arguments = match name {
        "run" => run_arguments(rest),
        _ if OFFERED.contains(&name) => words(rest).collect(),
        _ => return Err(format!("Usage: /freebuff setup|{}", OFFERED.join("|"))),
    };
    let line = ["/freebuff", name].into_iter().chain(arguments);
    Arguments::try_parse_from(line).map_err(|usage| usage.to_string())
}

/// The options that `line` starts with, and then the rest of it as it was typed, quotes and all.
fn run_arguments(mut line: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    while line.starts_with("--") && !line.starts_with("---") || first_word(line).0 == "-c" {
        let (option, rest) = first_word(line);
        let name = option.split('=').next().unwrap_or(option);
        if option == "--" {
            line = rest;
            break;
        } else if takes_a_value(name) {
            let after_name = &line[name.len()..];
            let (value, rest) = first_argument(after_name.strip_prefix('=').unwrap_or(after_name));
            arguments.extend([name, value]);
            line = rest;
        } else {
            arguments.push(option);
            line = rest;
        }
    }
    arguments.extend(["--", line]);
    arguments
}

fn takes_a_value(option: &str) -> bool {
    let commands = Arguments::command();
    let run = commands.find_subcommand("run").expect("it is a command");
    run.get_arguments().any(|argument| {
        argument.get_long() == Some(option.trim_start_matches('-'))
            && argument.get_action().takes_values()
            && !argument.is_require_equals_set()
    })
}

fn shown(reply: &Reply, is_json: bool) -> String {
    if !is_json {
        return reply.as_shown();
    }
    let mut json = Vec::new();
    if let Err(cause) = reply.write_json(&mut json) {
        return shown(&Error::Output(cause).into(), is_json);
    }
    let notice = reply.notice.as_ref().map(|notice| format!("{notice}\n"));
    notice.unwrap_or_default() + &String::from_utf8_lossy(&json)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::Command;

    fn run(line: &str) -> Result<(Option<String>, Option<bool>, String), String> {
        let Command::Run(arguments) = parse(&format!("run {line}"))?.command else {
            panic!("{line}");
        };
        let options = arguments.options;
        Ok((options.follow_up, options.isolate, options.prompt))
    }

    #[test]
    fn options_are_read_as_on_the_command_line_and_in_any_order() {
        let expected = Ok((Some("20".to_owned()), Some(true), "go  on".to_owned()));
        assert_eq!(run("--isolate --follow-up 20 go  on"), expected);
        assert_eq!(run("--follow-up=20 --isolate=true go  on"), expected);
        assert_eq!(run("--isolate=false go").unwrap().1, Some(false));
    }

    #[test]
    fn a_check_in_quotes_is_one_value() {
        for options in [
            "--check \"npm test\" -c",
            "-c --check=\"npm test\"",
            "--check 'npm test'",
        ] {
            let Command::Run(arguments) = parse(&format!("run {options} Go on.")).unwrap().command
            else {
                panic!("{options}");
            };
            assert_eq!(arguments.options.check.as_deref(), Some("npm test"));
            assert_eq!(arguments.options.prompt, "Go on.");
        }
    }

    #[test]
    fn the_binding_completes_the_same_commands() {
        let listed = format!("\"setup {}\"", OFFERED.join(" "));
        assert!(include_str!("../../extension/index.ts").contains(&listed));
    }

    #[test]
    fn a_prompt_is_not_split() {
        for prompt in ["say  \"a\"\n--json", "- a list", "it's \"open"] {
            assert_eq!(run(prompt), Ok((None, None, prompt.to_owned())));
        }
        assert_eq!(run("-- --help is wrong").unwrap().2, "--help is wrong");
    }

    #[test]
    fn a_mistyped_option_is_no_prompt() {
        assert!(run("--isolated go").unwrap_err().contains("'--isolate'"));
        assert!(run("--isolate=maybe go").unwrap_err().contains("maybe"));
    }
}
