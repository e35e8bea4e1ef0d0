//! A git that fails.

use std::fs::File;
use std::process::Command;

use rustix::process::{Resource, Rlimit, setrlimit};

use super::Project;
use crate::files::git::Git;
use crate::files::{TreePath, git_problem};
use crate::trace::Cause;

const BREAK_SETTINGS: &str = "echo '[broken' >> .git/config";

fn problem(project: &Project) -> Option<String> {
    git_problem(&project.root, &project.environment)
}

#[test]
fn a_working_git_and_a_folder_without_one_are_no_problem() {
    for script in [
        "true",
        "touch f; commit",
        "rm -rf .git",
        "rm -rf .git; mkdir .git",
    ] {
        assert_eq!(problem(&Project::new(script)), None, "{script}");
    }
}

#[test]
fn gits_own_reason_is_given_on_one_inert_line() {
    for (damage, reason) in [
        (BREAK_SETTINGS, "bad config line"),
        ("echo broken > .git/index", "index file"),
        ("echo broken > .git/packed-refs", "packed-refs"),
        (
            r"rm -rf .git; printf 'gitdir: \033[2Jgone' > .git",
            "not a git repository",
        ),
    ] {
        let mut project = Project::new(&format!("touch f; commit; {damage}"));
        project.environment = project.environment.with("LC_ALL", "C");
        let problem = problem(&project).unwrap();
        assert!(problem.contains(reason), "{problem}");
        assert!(!problem.contains(char::is_control), "{problem:?}");
    }
}

#[test]
fn nothing_is_claimed_without_git_or_in_a_repository_that_it_refuses() {
    for (name, value, reason) in [
        ("PATH", "/nowhere", "git is not on PATH"),
        ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1", "dubious ownership"),
    ] {
        let mut project = Project::new("echo 1 > f; commit; echo 2 > new");
        project.environment = project.environment.with("LC_ALL", "C").with(name, value);
        assert!(problem(&project).unwrap().contains(reason));
        let mut job = project.begin();
        assert_eq!(job.first_is_committed("f"), None);
        assert_eq!(job.first_is_committed("new"), None);
    }
}

#[test]
fn nothing_is_claimed_once_git_fails_or_if_it_failed_at_first() {
    let lose_blob = "rm -f .git/objects/$(git rev-parse HEAD:f | sed 's,..,&/,')";
    for (before, after) in [
        ("true", BREAK_SETTINGS),
        ("true", lose_blob),
        (BREAK_SETTINGS, "rm .git/config"),
    ] {
        let project = Project::new(&format!("echo 1 > f; commit; {before}"));
        let mut job = project.begin();
        project.sh(after);
        assert_eq!(job.first_is_committed("f"), None, "{before}; {after}");
        assert_eq!(job.text("f"), None);
    }
}

#[test]
fn a_failure_has_its_subcommand_and_status_and_no_path() {
    let project = Project::new("rm -rf .git; echo 'gitdir: private-name' > .git");
    let git = Git::at(&project.root, &project.environment).unwrap();
    let expected = "git for-each-ref: exit status: 128";
    assert_eq!(git.refs().unwrap_err().kind(), expected);
}

#[test]
fn a_shortage_of_descriptors_is_not_taken_for_an_answer() {
    const ALONE: &str = "PI_FREEBUFF_TEST_ALONE";

    // The limit holds for a whole process, so this test runs in one of its own.
    if std::env::var_os(ALONE).is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        alone.args(["--exact", std::thread::current().name().unwrap()]);
        let output = alone.env(ALONE, "1").output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains(" 1 passed"), "{said}");
        return;
    }
    let limit = Rlimit {
        current: Some(64),
        maximum: Some(64),
    };
    setrlimit(Resource::Nofile, limit).unwrap();

    let project =
        Project::new("echo 1 | tee f secret; git add f; printf 'f\nsecret' > .gitignore; commit");
    let mut answers = Vec::new();
    for spare in 0..16 {
        let mut job = project.begin();
        // With a new index, git is asked again what it tracks.
        project.sh("cp .git/index ~; mv ~/index .git");
        let mut taken = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
        taken.truncate(taken.len() - spare);
        answers.push(job.first_is_committed("f"));
        let during = job.snapshotter.take().ok();
        drop(taken);

        for id in during.into_iter().chain([job.snapshotter.take().unwrap()]) {
            let tree = job.snapshotter.tree(&id).unwrap();
            let ignored = tree.entries.iter().filter(|entry| entry.is_ignored);
            let ignored = Vec::from_iter(ignored.map(|entry| &*entry.path));
            assert_eq!(ignored, [TreePath::new("secret")], "with {spare} to spare");
        }
    }
    answers.dedup();
    assert_eq!(answers, [None, Some(true)]);
}
