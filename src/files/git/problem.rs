//! Why git can't be used, in words for the user.

use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;
use machine::text::one_line;

use super::{Git, is_repository};
use crate::system::Environment;

const LONGEST_REASON: usize = 300;

/// Between them, these read the settings, the index and the branches, and print next to nothing.
const TRIALS: [(&str, &[&str]); 2] = [
    ("ls-files", &["--", ".git"]),
    ("for-each-ref", &["--count=1", "refs/heads"]),
];

/// Why git can't be used in the Target, and what to do. There is none if it works, or if the Target
/// is no repository. It quotes git, which names files, so it must stay out of the trace.
pub(crate) fn git_problem(root: &Path, environment: &Environment) -> Option<String> {
    const EFFECT: &str = "so uncommitted work can't be told from what is committed";

    if !is_repository(root) {
        return None;
    }
    let Some(git) = Git::in_folder(root, environment) else {
        return Some(format!(
            "This project is a repository, but git is not on PATH, {EFFECT}. \
             Install git, or add it to PATH."
        ));
    };
    let mut trials = TRIALS.iter();
    let reason = trials.find_map(|(subcommand, args)| complaint(&git, subcommand, args))?;
    Some(format!(
        "In this project git fails ({}), {EFFECT}. Run `git status` there, and fix what it reports.",
        one_line(&reason, LONGEST_REASON)
    ))
}

/// Why a command fails, if it does.
fn complaint(git: &Git, subcommand: &str, args: &[&str]) -> Option<String> {
    let mut command = git.command(subcommand, args);
    let output = match command.stdin(Stdio::null()).stderr(Stdio::piped()).output() {
        Ok(output) if output.status.success() => return None,
        Ok(output) => output,
        Err(error) => return Some(format!("it can't be started: {error}")),
    };
    let said = output.stderr.to_str_lossy();
    let mut lines = said.lines().filter(|line| !line.trim().is_empty());
    // A warning about something else can come before the reason.
    let reason = lines.find(|line| !line.starts_with("warning:"));
    Some(reason.map_or_else(|| output.status.to_string(), str::to_owned))
}
