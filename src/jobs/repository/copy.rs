//! What a job did in its copy's repository, which is not kept.

use machine::files::{Refs, Work, list};

/// A plain apply brings nothing but files, so `work` gets warnings of what it would leave in a copy.
pub(in crate::jobs) fn report_in_copy(before: &Refs, after: &Refs, work: &mut Work) {
    let mut warn = |heading: &str, items: &[String]| {
        if !items.is_empty() {
            work.warnings.push(list(heading, items));
        }
    };
    warn(
        "An apply carries files. Only one to a branch carries these commits in the copy",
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
