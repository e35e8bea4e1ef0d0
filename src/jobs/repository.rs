//! What a job did to the repository's branches, stashes and HEAD, which no snapshot holds.

use machine::files::{Direction, Head, HeadMove, Refs, Work, list};

use crate::text::shell_word;

/// Adds to `work` what is gone from the Target's repository. `after` is none if git can't read it.
pub(super) fn report_in_target(before: &Refs, after: Option<Refs>, work: &mut Work) {
    if !before.has_own_repository() {
        return;
    }
    let Some(after) = after.filter(Refs::has_own_repository) else {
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

/// An apply brings nothing but files, so `work` gets warnings of what it would leave in a copy.
pub(super) fn report_in_copy(before: &Refs, after: &Refs, work: &mut Work) {
    let mut warn = |heading: &str, items: &[String]| {
        if !items.is_empty() {
            work.warnings.push(list(heading, items));
        }
    };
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

/// The git commands that take back the job's move of HEAD, or make it again. They touch neither a
/// file nor the index, and leave alone a commit that is made before they are run.
///
/// There are none if HEAD or the branch to go to has moved in any other way, as that may be the
/// user's doing.
pub(super) fn commands_to_check_out(
    moved: &HeadMove,
    direction: Direction,
    now: &Refs,
) -> Vec<String> {
    let (from, to) = match direction {
        Direction::Undo => (&moved.after, &moved.before),
        Direction::Apply => (&moved.before, &moved.after),
    };
    if now.head != *from {
        return Vec::new();
    }
    Vec::from_iter(command_to_move(from, to, now))
}

fn command_to_move(from: &Head, to: &Head, now: &Refs) -> Option<String> {
    const HEAD_ITSELF: &str = "--no-deref HEAD";

    let Some(branch) = &to.branch else {
        return update_ref(HEAD_ITSELF, from, to);
    };
    // A name that a shell could misread is not printed.
    let name = shell_word(&format!("refs/heads/{branch}"));
    if from.branch == to.branch {
        return update_ref(name.as_deref().unwrap_or("HEAD"), from, to);
    }
    if now.branches.get(branch) != to.commit.as_ref() {
        return None;
    }
    let switch = format!("git symbolic-ref HEAD {}", name?);
    if from.branch.is_some() {
        return Some(switch);
    }
    // No branch would keep a new commit on a detached HEAD, and `symbolic-ref` checks nothing.
    let check = update_ref(HEAD_ITSELF, from, from)?;
    Some(format!("{check} && {switch}"))
}

/// git refuses this command unless `name` is still at the commit of `from`.
fn update_ref(name: &str, from: &Head, to: &Head) -> Option<String> {
    let arguments = match (&from.commit, &to.commit) {
        (Some(old), Some(new)) => format!("{name} {new} {old}"),
        (Some(old), None) => format!("-d {name} {old}"),
        // Zeros stand for no commit. PowerShell would drop an empty argument.
        (None, Some(new)) => format!("{name} {new} {}", "0".repeat(new.len())),
        (None, None) => return None,
    };
    Some(format!("git update-ref {arguments}"))
}

// These need git, which Wine lacks.
#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::files::Project;

    const COMMIT: &str = "git commit -q --allow-empty -m job";
    const USERS_COMMIT: &str = "git commit -q --allow-empty -m mine";

    /// Each is what was there before a job, and what the job does.
    fn moves() -> [(String, String); 6] {
        let detached = format!("{COMMIT}; git checkout -q --detach");
        let on_odd_branch = format!("git checkout -qb 'a$b'; {COMMIT}");
        [
            (String::new(), COMMIT.to_owned()),
            (COMMIT.to_owned(), COMMIT.to_owned()),
            (on_odd_branch, COMMIT.to_owned()),
            (detached.clone(), COMMIT.to_owned()),
            (COMMIT.to_owned(), format!("git checkout -qb new; {COMMIT}")),
            (
                COMMIT.to_owned(),
                format!("git checkout -q --detach; {COMMIT}"),
            ),
        ]
    }

    fn run_job(setup: &str, job: &str) -> (Project, HeadMove) {
        let project = Project::new(setup);
        let before = project.refs().head;
        project.sh(job);
        let after = project.refs().head;
        (project, HeadMove { before, after })
    }

    fn advice(project: &Project, moved: &HeadMove, direction: Direction) -> String {
        commands_to_check_out(moved, direction, &project.refs()).join("\n")
    }

    #[test]
    fn the_commands_move_head_back_and_forth() {
        for (setup, job) in moves() {
            let (project, moved) = run_job(&setup, &job);
            project.sh(&advice(&project, &moved, Direction::Undo));
            assert_eq!(project.refs().head, moved.before, "{setup}; {job}");
            assert_eq!(advice(&project, &moved, Direction::Undo), "");
            project.sh(&advice(&project, &moved, Direction::Apply));
            assert_eq!(project.refs().head, moved.after, "{setup}; {job}");
        }
    }

    #[test]
    fn a_later_commit_ends_the_advice_and_survives_what_was_printed_before() {
        for (setup, job) in moves() {
            let (project, moved) = run_job(&setup, &job);
            let printed = advice(&project, &moved, Direction::Undo);
            project.sh(USERS_COMMIT);
            assert_eq!(advice(&project, &moved, Direction::Undo), "");
            let subjects = project.sh(&format!("set +e; {printed}; git log --all --format=%s"));
            assert!(subjects.contains("mine"), "{printed}");
        }
    }

    #[test]
    fn there_is_no_advice_once_the_user_has_moved_elsewhere_or_moved_the_first_branch() {
        let come_back = format!("git checkout -q main; {USERS_COMMIT}; git checkout -q new");
        for later in ["git checkout -qb third", &come_back] {
            let (project, moved) = run_job(COMMIT, &format!("git checkout -qb new; {COMMIT}"));
            project.sh(later);
            assert_eq!(advice(&project, &moved, Direction::Undo), "", "{later}");
        }
    }
}
