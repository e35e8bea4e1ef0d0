//! What a job did to the repository's branches, stashes and HEAD, which no snapshot holds.

use std::mem;

use machine::files::{Head, HeadMove, Refs, Work, list};

use crate::text::shell_word;

/// Adds to `work` what is gone from the Target's repository. `after` is none if git can't read it.
pub(in crate::jobs) fn report_in_target(before: &Refs, after: Option<Refs>, work: &mut Work) {
    let Some(after) = after else {
        if !work.unprotected.iter().any(|path| path == ".git") {
            work.unprotected.push(".git".to_owned());
        }
        let head = &before.head;
        let warning = format!("The git repository is gone or broken. It was on {head}.");
        work.warnings.push(warning);
        return;
    };

    for (branch, commit) in &before.branches {
        if !after.branches.contains_key(branch) {
            work.unprotected.push(format!("refs/heads/{branch}"));
            work.warnings.push(format!(
                "The branch {branch} is gone. It was at {commit}, \
                 which `git branch` can name again."
            ));
        }
    }
    let dropped = stashes_only_in(before, &after).join(", ");
    if !dropped.is_empty() {
        work.unprotected.push("refs/stash".to_owned());
        work.warnings.push(format!(
            "Gone from the stash: {dropped}. `git stash store COMMIT` puts one back."
        ));
    }
    work.head = (before.head != after.head).then(|| HeadMove {
        before: before.head.clone(),
        after: after.head,
    });
}

/// Nothing is lost while it is only in a copy. But an apply would lose it, and brings nothing but
/// files, so `work` gets warnings.
pub(in crate::jobs) fn report_in_copy(before: &Refs, after: &Refs, work: &mut Work) {
    let lost_work = mem::take(&mut work.lost_work);
    let mut warn = |heading: &str, items: &[String]| {
        if !items.is_empty() {
            work.warnings.push(list(heading, items));
        }
    };
    warn("An apply would remove uncommitted content from", &lost_work);
    warn(
        "An apply carries files, and not these commits in the copy",
        &new_commits(before, after),
    );
    warn(
        "An apply doesn't carry these stashes in the copy",
        &stashes_only_in(after, before),
    );
}

/// Each branch that is where none was before, and a detached HEAD that has moved.
fn new_commits(before: &Refs, after: &Refs) -> Vec<String> {
    let mut commits = Vec::new();
    for (branch, commit) in &after.branches {
        if !before.branches.values().any(|old| old == commit) {
            commits.push(format!("{branch} at {commit}"));
        }
    }
    let head = &after.head;
    if head.branch.is_none() && head.commit.is_some() && head.commit != before.head.commit {
        commits.push(head.to_string());
    }
    commits
}

fn stashes_only_in(these: &Refs, those: &Refs) -> Vec<String> {
    let mut stashes = these.stashes.clone();
    stashes.retain(|stash| !those.stashes.contains(stash));
    stashes
}

/// The git commands that check `wanted` out again, and touch neither a file nor the index.
pub(in crate::jobs) fn commands_to_check_out(wanted: &Head, now: &Refs) -> Vec<String> {
    let mut commands = Vec::new();
    let Some(branch) = &wanted.branch else {
        if let Some(commit) = &wanted.commit
            && now.head != *wanted
        {
            commands.push(format!("git update-ref --no-deref HEAD {commit}"));
        }
        return commands;
    };
    if now.head.branch != wanted.branch {
        // A name that a shell could misread is left for the person to fill in.
        let name = shell_word(&format!("refs/heads/{branch}"));
        let name = name.as_deref().unwrap_or("refs/heads/BRANCH");
        commands.push(format!("git symbolic-ref HEAD {name}"));
    }
    if now.branches.get(branch) != wanted.commit.as_ref() {
        commands.push(match &wanted.commit {
            Some(commit) => format!("git reset --soft {commit}"),
            None => "git update-ref -d HEAD".to_owned(),
        });
    }
    commands
}
