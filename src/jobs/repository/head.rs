//! A move of HEAD, which an undo leaves to the user.

use machine::files::{Direction, Head, HeadMove, Refs};

use crate::text::shell_word;

/// There is none unless the Target has a repository of its own both before and after.
pub(in crate::jobs) fn head_move(before: &Refs, after: &Refs) -> Option<HeadMove> {
    let has_both = before.has_own_repository() && after.has_own_repository();
    (has_both && before.head != after.head).then(|| HeadMove {
        before: before.head.clone(),
        after: after.head.clone(),
    })
}

/// The git commands that take back the job's move of HEAD, or make it again. They touch neither a
/// file nor the index, and leave alone a commit that is made before they are run.
///
/// There are none if HEAD or the branch to go to has moved in any other way, as that may be the
/// user's doing.
pub(in crate::jobs) fn commands_to_check_out(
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
