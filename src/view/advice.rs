//! The calls that a result recommends, in the form in which its reader can make them.

use machine::files::Direction;
use machine::{JobId, Millis};
use serde_json::json;
use store::{Job, WorkState};

use crate::text::shell_word;

/// A command with more paths than this is hard to check by eye, so it names none.
const MOST_PATHS_TYPED: usize = 10;
const MOST_PATHS_CALLED: usize = 20;

/// Who reads a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// A person, who has commands.
    Person,
    /// A person who has them as `/freebuff`, and may have no CLI on their PATH.
    PersonInOmp,
    /// A model, which has tools and little room.
    Model,
}

impl Reader {
    /// What a command starts with.
    fn program(self) -> &'static str {
        match self {
            Self::PersonInOmp => "/freebuff",
            Self::Person | Self::Model => "pi-freebuff",
        }
    }
}

/// The call that undoes a job in these files.
pub(super) fn undo(job: &JobId, paths: &[String], reader: Reader) -> String {
    let call = undo_call(job, Some(paths), false, reader);
    match reader {
        Reader::Model => format!("{call}. Tell the user, unless they asked for this."),
        _ => call,
    }
}

/// How to undo what an undo was unsure of: in these files, or else in all.
/// `flags` are those that the undo was given, and that no tool has.
pub(super) fn undo_unsure(
    job: &JobId,
    flags: &str,
    paths: Option<&[String]>,
    reader: Reader,
) -> String {
    let call = match flags {
        "" => undo_call(job, paths, true, reader),
        _ => undo_command(job, flags, paths, true, reader),
    };
    match reader {
        Reader::Model => format!(
            "Ask the user whether any of that is theirs. Only if they say that none is, {call}. \
             To take some of the files, give those as paths."
        ),
        _ => {
            format!("If none of it is yours: {call}\nTo take only some, name them after `--`.")
        }
    }
}

/// Where the paths can't be given, the call is for the whole job.
fn undo_call(job: &JobId, paths: Option<&[String]>, takes_all: bool, reader: Reader) -> String {
    // No tool undoes a Worker.
    if reader != Reader::Model || matches!(job, JobId::Worker(_)) {
        return undo_command(job, "", paths, takes_all, reader);
    }
    let mut arguments = json!({"taskId": job});
    match paths {
        Some(paths) if paths.len() <= MOST_PATHS_CALLED => arguments["paths"] = json!(paths),
        _ if takes_all => arguments["all"] = json!(true),
        _ => {}
    }
    format!("call freebuff_undo with {arguments}")
}

fn undo_command(
    job: &JobId,
    flags: &str,
    paths: Option<&[String]>,
    takes_all: bool,
    reader: Reader,
) -> String {
    let all = if takes_all { " --all" } else { "" };
    let end = paths.and_then(path_arguments).unwrap_or(all.to_owned());
    format!("{} undo {job}{flags}{end}", reader.program())
}

/// The command that writes these files, or else all, into a new folder as they were at a time.
pub(super) fn restore(job: &JobId, at: Millis, paths: &[String], reader: Reader) -> String {
    let program = reader.program();
    let at = at.as_argument();
    let paths = path_arguments(paths).unwrap_or_default();
    format!("{program} restore {job} --at {at} --to NEW_FOLDER{paths}")
}

/// The end of a command that names these paths. If a shell could misread one, it names none.
fn path_arguments(paths: &[String]) -> Option<String> {
    let words: Vec<_> = paths
        .iter()
        .map(|path| shell_word(path))
        .collect::<Option<_>>()?;
    (1..=MOST_PATHS_TYPED)
        .contains(&words.len())
        .then(|| format!(" -- {}", words.join(" ")))
}

/// How to read a Task's changes, and then keep them or not.
pub(super) fn review(task: &JobId, is_isolated: bool, reader: Reader) -> String {
    let program = reader.program();
    match (reader, is_isolated) {
        (Reader::Model, false) => {
            "Review the changes with freebuff_diff. freebuff_undo takes them back.".to_owned()
        }
        (Reader::Model, true) => "Nothing is applied yet. Review the changes with freebuff_diff. \
                                  freebuff_apply puts them into the user's files, or on a new branch."
            .to_owned(),
        _ => {
            let state = match is_isolated {
                true => WorkState::Waiting,
                false => WorkState::Applied,
            };
            let choices = choices(task, state, false, reader).into_iter();
            let lines = choices.map(|(purpose, command)| format!("\n{purpose}: {command}"));
            format!("Review it: {program} diff {task}{}", String::from_iter(lines))
        }
    }
}

/// What a person can do with a job's work, each with its command.
pub(super) fn choices(
    job: &JobId,
    state: WorkState,
    is_on_branch: bool,
    reader: Reader,
) -> Vec<(&'static str, String)> {
    let command = |name: &str| format!("{} {name} {job}", reader.program());
    match state {
        WorkState::Waiting => vec![
            ("Nothing is applied until", command("apply")),
            (
                "Or commit it on a new branch",
                command("apply") + " --branch NAME",
            ),
            ("Give it up", command("discard")),
        ],
        WorkState::Applied if !is_on_branch => vec![("Take it back", command("undo"))],
        WorkState::Undone => vec![("Put it in again", command("apply"))],
        WorkState::Applied | WorkState::Discarded => Vec::new(),
    }
}

/// The call that deletes a job's copy.
pub(super) fn discard(job: &JobId, reader: Reader) -> String {
    match (reader, job) {
        (Reader::Model, JobId::Task(_)) => {
            format!("call freebuff_discard with {}", json!({"taskIds": [job]}))
        }
        _ => format!("{} discard {job}", reader.program()),
    }
}

/// How to bring back what went from the Target of a job that worked in a copy.
pub(super) fn bring_back_original(job: &JobId, paths: &[String], reader: Reader) -> String {
    let program = reader.program();
    let paths = path_arguments(paths).unwrap_or_default();
    format!(
        "A snapshot has it. Unless the user did that, this brings it back: \
         {program} undo {job} --original{paths}"
    )
}

/// How to undo a job that the caller has not named, and may have meant.
pub(crate) fn undo_instead(job: &Job, reader: Reader) -> String {
    let call = undo_command(&job.id(), "", None, false, reader);
    format!("To undo {job}, {:?}: {call}", job.title())
}

/// What to do about an undo or an apply that has met a conflict.
pub(crate) fn after_conflict(job: &Job, direction: Direction, reader: Reader) -> String {
    let program = reader.program();
    let original = if job.is_original { " --original" } else { "" };
    let job = job.id();
    match (direction, reader) {
        (Direction::Apply, Reader::Model) => {
            "Call this again with merge to get conflict markers, and then resolve them. With branch, \
             the work is committed there and no file changes."
                .to_owned()
        }
        (Direction::Apply, _) => format!(
            "To write both sides between conflict markers: {program} apply {job} --merge\n\
             To commit the work and leave your files alone: {program} apply {job} --branch NAME"
        ),
        (Direction::Undo, _) => format!(
            "To undo the rest, name the other files. To mend these by hand, this writes them as they \
             were before: {program} restore {job}{original} --to NEW_FOLDER"
        ),
    }
}

/// The same for an apply to a branch.
pub(crate) fn after_branch_conflict() -> &'static str {
    "Apply it to the files instead, and commit it together with that work. Or name the other files, to \
     commit only those."
}

/// The follow-up that hands a failed check's output to freebuff, and runs the check again.
pub(super) fn mend(task: &JobId, reader: Reader) -> String {
    let call = follow_up(task, "Make the check pass.", reader);
    format!("To hand the check's output to freebuff: {call}")
}

/// The follow-up for a turn that freebuff has stopped at a limit.
pub(super) fn go_on(task: &JobId, reader: Reader) -> String {
    format!("To let it go on: {}", follow_up(task, "Continue.", reader))
}

/// How to answer a Task's question.
pub(super) fn reply(task: &JobId, reader: Reader) -> String {
    match reader {
        Reader::Model => format!(
            "To reply, call freebuff_run with followUp {task} and the reply as its prompt. If this is \
             for the user to decide, ask them first."
        ),
        _ => format!("Choose a reply: {} reply {task}", reader.program()),
    }
}

/// The same, for a person who chooses none of its options.
pub(crate) fn write_reply(task: &JobId, reader: Reader) -> String {
    format!("To write one: {}", follow_up(task, "YOUR REPLY", reader))
}

fn follow_up(task: &JobId, prompt: &str, reader: Reader) -> String {
    match reader {
        Reader::Person => format!("pi-freebuff run --follow-up {task} \"{prompt}\""),
        Reader::PersonInOmp => format!("/freebuff run --follow-up {task} {prompt}"),
        Reader::Model => {
            let arguments = json!({"followUp": task, "prompt": prompt});
            format!("call freebuff_run with {arguments}")
        }
    }
}

pub(super) fn show(task: &JobId, reader: Reader) -> String {
    format!("See what happened: {} show {task}", reader.program())
}

pub(super) fn report_bug(task: &JobId) -> String {
    format!(
        "If that looks wrong, `pi-freebuff export --redact {task}` gives a record that can be \
         posted in a bug report."
    )
}
