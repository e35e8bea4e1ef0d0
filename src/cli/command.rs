//! The commands, and their help.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use machine::Millis;

use super::filter::Filter;
use super::{diff, doctor, export, files, forget, keeper, list, log, replay, run, show, workers};
use crate::jobs::ticket::Ticket;
use crate::workers::host;

/// The commands by purpose, as the help lists them.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Run Tasks",
        &["run", "wait", "reply", "cancel", "watch", "status"],
    ),
    (
        "Review what a Task did to your files",
        &["diff", "undo", "apply", "discard", "restore"],
    ),
    (
        "Look back",
        &[
            "tasks", "show", "screen", "stats", "export", "replay", "forget",
        ],
    ),
    (
        "When freebuff gives trouble",
        &["doctor", "capture", "resume", "stop"],
    ),
    ("Other agents", &["workers"]),
    (
        "Setup and upkeep",
        &["demo", "completions", "keeper", "log"],
    ),
];

const FOOTER: &str = "\
Examples:
  pi-freebuff run \"Add a test for the parser.\"
  pi-freebuff diff
  pi-freebuff tasks --failed --since yesterday

A Task is one prompt for freebuff. Name one by its id, or by a unique start or end of that, or leave it out for the newest.
Most commands also take the id of a Worker, which is an agent that another agent has started.
`pi-freebuff help COMMAND` has a command's options and examples.";

/// Hands a prompt to the freebuff CLI, gets the answer back, and records what it did to your files
#[derive(Parser)]
#[command(name = "pi-freebuff", version)]
pub(super) struct Arguments {
    /// Print one JSON object
    #[arg(long, global = true)]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Have freebuff work on a prompt in this project, and print its answer
    #[command(after_help = examples(&[
        "run \"Add a test for the parser.\"",
        "run --check \"npm test\" \"Fix the parser.\"",
        "run --isolate \"Rewrite the parser.\"",
        "run -c \"Also mention it in the README.\"",
        "run \"Explain this failure.\" -",
        "run --follow-up ab12 \"Now do the same for the lexer.\"",
    ]))]
    Run(run::Arguments),
    #[command(name = crate::ops::HOST_COMMAND, hide = true)]
    TaskHost { ticket: Ticket },
    #[command(name = crate::freebuff::HOLD_PID, hide = true)]
    HoldPid { record: std::path::PathBuf },
    #[command(name = crate::jobs::thinning::COMMAND, hide = true)]
    Thin(log::ThinArguments),
    /// Wait for a Task to end, and print its answer
    #[command(after_help = examples(&["wait ab12 --timeout 5m", "wait --all"]))]
    Wait {
        /// Default: the newest
        task: Option<String>,
        /// Wait until no Task is running or queued, and list how they ended
        #[arg(long, conflicts_with = "task")]
        all: bool,
        /// Give up after this long, such as 30 or 5m, with exit status 3
        #[arg(long, value_name = "TIME", value_parser = crate::text::parse_time)]
        timeout: Option<Millis>,
    },
    /// Choose a reply to the question that freebuff has asked, and let it go on
    #[command(after_help = examples(&["reply", "reply ab12"]))]
    Reply {
        /// Default: this project's newest
        task: Option<String>,
    },
    /// Stop a Task, whoever started it
    #[command(after_help = examples(&["cancel", "cancel ab12"]))]
    Cancel {
        /// Default: the one that is running
        task: Option<String>,
    },
    /// Follow freebuff's screen while a Task runs
    #[command(after_help = examples(&["watch"]))]
    Watch {
        /// Default: the one that is running
        task: Option<String>,
    },
    /// Show what is running and what is waiting
    #[command(after_help = examples(&["status"]))]
    Status,

    /// Print a Task's changes as a patch
    ///
    /// Default: the newest Task in this folder that changed anything.
    #[command(after_help = examples(&["diff --stat", "diff src/parser.rs", "diff ab12"]))]
    Diff(diff::Arguments),
    /// Take a Task's changes out of your files, and keep your later edits
    ///
    /// Default: the newest Task in this folder.
    #[command(after_help = examples(&["undo --dry-run", "undo ab12 -- .env"]))]
    Undo(files::UndoArguments),
    /// Put a Task's changes into your files, or on a new branch
    ///
    /// Default: the work in this folder that waits, or was undone, most recently.
    #[command(after_help = examples(&["apply ab12", "apply ab12 --branch new-parser", "apply ab12 --merge"]))]
    Apply(files::ApplyArguments),
    /// Give up the work of Tasks that ran with --isolate
    #[command(after_help = examples(&["discard ab12 cd34"]))]
    Discard {
        /// Default: the one in this folder that began to wait last
        #[arg(value_name = "TASK")]
        tasks: Vec<String>,
    },
    /// Write your files as they were before a Task into a new folder
    ///
    /// Default: the newest Task in this folder.
    #[command(after_help = examples(&["restore ab12 --to ../before"]))]
    Restore(files::RestoreArguments),

    /// List the newest Tasks, or search them
    #[command(after_help = examples(&["tasks --pending", "tasks --search parser", "tasks --failed --since 12h", "tasks --here -n 50"]))]
    Tasks(list::Arguments),
    /// Show what a Task was asked, what it did in each step, and how it ended
    #[command(after_help = examples(&["show", "show ab12 --timeline"]))]
    Show(show::Arguments),
    /// Show freebuff's screen at the end of a Task, or at any time in it
    #[command(after_help = examples(&["screen ab12 --at 12.5"]))]
    Screen {
        /// A Task, or an exported one. Default: the newest
        task: Option<String>,
        /// The time since its start, such as 12.5 or 1m30s
        #[arg(long, value_name = "TIME", value_parser = crate::text::parse_time)]
        at: Option<Millis>,
    },
    /// Count how Tasks have ended and how long they took, for each version of freebuff
    #[command(after_help = examples(&["stats --since 30d"]))]
    Stats(Filter),
    /// Print a Task's record, as a web page or for a bug report
    #[command(after_help = examples(&["export --html > task.html", "export ab12 --redact > report.jsonl"]))]
    Export(export::Arguments),
    /// Play a Task's record again, and check that pi-freebuff decides the same
    #[command(after_help = examples(&["replay report.jsonl", "replay --all --set watchdog.freezeMs=30000"]))]
    Replay(replay::Arguments),
    /// Remove all that was stored about a Task
    #[command(after_help = examples(&["forget ab12"]))]
    Forget(forget::Arguments),

    /// Check that pi-freebuff works with the installed freebuff
    #[command(after_help = examples(&["doctor --probe"]))]
    Doctor(doctor::Arguments),
    /// Use freebuff yourself in this terminal, and record its screens for a repair
    Capture,
    /// Let Tasks run again after freebuff's service has refused one
    Resume,
    /// End the freebuff that is waiting for its next Task
    Stop,

    /// List the running Workers, type in one's terminal, or end one
    #[command(after_help = examples(&["workers --all", "workers attach ab12"]))]
    Workers(workers::Arguments),
    #[command(name = host::SUBCOMMAND, hide = true)]
    WorkerHost(workers::HostArguments),

    /// Try a Task and an undo on an imitation of freebuff, with nothing installed
    Demo,
    /// Print the script that completes these commands in your shell
    #[command(after_help = examples(&["completions powershell >> $PROFILE", "completions bash >> ~/.bashrc"]))]
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
    /// Get a daily reminder to keep up your freebuff streak
    #[command(subcommand)]
    Keeper(keeper::Command),
    /// Check what is stored, repair it, or free its space
    #[command(subcommand)]
    Log(log::Command),
}

impl Arguments {
    /// A prompt may start with a dash, as a Markdown list does. One that could be a mistyped
    /// option is an error still.
    fn from_words(words: &[impl Into<OsString> + Clone]) -> Result<Self, clap::Error> {
        let parse = |command: clap::Command| {
            Self::from_arg_matches(&command.try_get_matches_from(words.iter().cloned())?)
        };
        parse(with_grouped_help()).or_else(|error| {
            let allow_dash = |run: clap::Command| {
                run.mut_args(|argument| match argument.get_id().as_str() {
                    "prompt" => argument.allow_hyphen_values(true),
                    _ => argument,
                })
            };
            match parse(Self::command().mut_subcommand("run", allow_dash)) {
                Ok(arguments) if arguments.has_prose_for_prompt() => Ok(arguments),
                _ => Err(error),
            }
        })
    }

    fn has_prose_for_prompt(&self) -> bool {
        matches!(&self.command, Command::Run(run) if !could_be_option(&run.options.prompt))
    }

    /// Reads this process's arguments, or prints the help or the error and exits.
    pub(super) fn from_process() -> Self {
        Self::from_words(&Vec::from_iter(std::env::args_os())).unwrap_or_else(|error| {
            // clap's own message would not say which argument it is.
            match std::env::args_os()
                .skip(1)
                .find(|word| word.to_str().is_none())
            {
                Some(word) if error.kind() == clap::error::ErrorKind::InvalidUtf8 => {
                    Self::command()
                        .error(error.kind(), format!("{word:?} is not UTF-8"))
                        .exit()
                }
                _ => error.exit(),
            }
        })
    }
}

/// No option has white space in its name.
fn could_be_option(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default();
    !name.contains(char::is_whitespace)
}

pub(super) fn completions(shell: clap_complete::Shell) -> String {
    // The generator would offer the hidden commands too.
    let all = Arguments::command();
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .cloned();
    // The script for bash completes no options if the program's name has a hyphen.
    let name = if shell == clap_complete::Shell::Bash {
        "pifreebuff"
    } else {
        "pi-freebuff"
    };
    let mut command = clap::Command::new(name)
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    String::from_utf8_lossy(&script).replace(name, "pi-freebuff")
}

fn with_grouped_help() -> clap::Command {
    let command = Arguments::command();
    let mut groups = String::new();
    let heading = *command.get_styles().get_header();
    for (purpose, names) in GROUPS {
        groups += &format!("{heading}{purpose}:{heading:#}\n");
        for listed in names
            .iter()
            .filter_map(|name| command.find_subcommand(name))
        {
            let about = listed.get_about().unwrap_or_default();
            groups += &format!("  {:<12} {about}\n", listed.get_name());
        }
        groups += "\n";
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{options}\n\n{FOOTER}"
    ))
}

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".to_owned(), |text, line| {
        format!("{text}\n  pi-freebuff {line}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::words;

    #[test]
    fn each_command_is_in_one_group_and_each_example_parses() {
        let all = Arguments::command();
        let shown: Vec<_> = all
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .collect();
        assert_eq!(
            Vec::from_iter(shown.iter().map(|command| command.get_name())),
            GROUPS.map(|(_, names)| names).concat()
        );

        let helps: String = shown
            .iter()
            .filter_map(|command| command.get_after_help())
            .map(|help| format!("{help}\n"))
            .collect();
        let examples: Vec<_> = helps
            .lines()
            .chain(FOOTER.lines())
            .filter(|line| line.starts_with("  pi-"))
            .collect();
        assert!(examples.len() > shown.len());
        for example in examples {
            let arguments = words(example).take_while(|word| !word.starts_with('>'));
            assert!(Arguments::try_parse_from(arguments).is_ok(), "{example}");
        }
    }

    #[test]
    fn a_prompt_may_start_with_a_dash_unless_it_could_be_an_option() {
        let prompt = |words: &[&str]| {
            let words = [&["pi-freebuff", "run"], words].concat();
            match Arguments::from_words(&words).map(|arguments| arguments.command) {
                Ok(Command::Run(run)) => Some(run.options.prompt),
                _ => None,
            }
        };
        for text in [
            "- [ ] Fix it.",
            "--help is wrong",
            "-h too",
            "---\ntitle: a",
        ] {
            assert_eq!(prompt(&[text]).as_deref(), Some(text));
            assert_eq!(prompt(&["-c", text, "-", "--json"]).as_deref(), Some(text));
        }
        for words in [
            &["--isolat"][..],
            &["--isolat", "Do it."],
            &["--chek=npm test"],
            &["Do", "it."],
            &["--timeout", "0", "Do it."],
        ] {
            assert_eq!(prompt(words), None, "{words:?}");
        }
    }

    #[test]
    fn no_help_needs_the_glossary() {
        fn helps(command: &mut clap::Command) -> String {
            command.render_long_help().to_string()
                + &command.get_subcommands_mut().map(helps).collect::<String>()
        }

        let all = helps(&mut with_grouped_help());
        for word in [
            "Instance",
            "Lock",
            "Target",
            "Abandoned",
            "Verdict",
            "projection",
            "stream",
            "frames",
            "stand-in",
            "halt",
        ] {
            assert!(!all.contains(word), "{word}");
        }
    }
}
