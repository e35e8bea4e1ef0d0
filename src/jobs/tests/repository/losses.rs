//! What raises the alarm, and in which words.

use super::{GC, Story};

const STASHED: &str = "echo an idea worth keeping >> a.txt; git stash push -qm idea";
const STAGED: &str = "echo only in the index > a.txt; git add a.txt; seq 9 > a.txt";

#[test]
fn each_loss_is_named_and_put_into_words() {
    let stories = [
        (
            "",
            "git branch -qD work",
            "refs/heads/work",
            "the branch work, with 2 commits that are nowhere else",
        ),
        (
            "",
            "git branch -f work work~",
            "refs/heads/work",
            "the branch work, with 1 commit that is nowhere else",
        ),
        (
            "git checkout -q work",
            "git reset -q --hard main; echo other > y.txt; commit",
            "refs/heads/work",
            "the branch work, with 2 commits that are nowhere else",
        ),
        (
            "git checkout -q --detach work; git branch -qD work",
            "git checkout -q main",
            "HEAD",
            "the detached HEAD, with 2 commits that are nowhere else",
        ),
        ("git tag v1", "git tag -d v1", "refs/tags/v1", "the tag v1"),
        (
            "git tag v1",
            "git tag -f v1 work",
            "refs/tags/v1",
            "the tag v1",
        ),
        (
            STASHED,
            "git stash drop -q",
            "refs/stash",
            "the stash \"On main: idea\"",
        ),
        (
            "echo new words > new.txt; git stash push -qum new",
            "git stash clear",
            "refs/stash",
            "the stash \"On main: new\"",
        ),
        (STAGED, "git reset -q", "a.txt", "what was staged of a.txt"),
        (
            "",
            "rm -rf .git",
            ".git",
            "the git repository, with 4 commits: it is gone",
        ),
        (
            "",
            "rm -rf .git; git init -q",
            ".git",
            "the git repository, with 4 commits: an empty one is in its place",
        ),
        (
            "",
            "rm -rf .git/objects/??",
            ".git",
            "the git repository, with 4 commits: git can't read it any more",
        ),
    ];
    for (setup, command, name, said) in stories {
        let mut story = Story::after(setup);
        let work = story
            .agent_runs(&format!("{command}; set +e; {GC}; true"))
            .ends();
        let loss = (name.to_owned(), said.to_owned());
        assert_eq!(work.lost_from_git, [loss], "{command}");
        assert!(work.lost_work.contains(&name.to_owned()), "{command}");
        assert!(work.unprotected.is_empty(), "{command}");
    }
}

#[test]
fn ordinary_work_with_git_raises_no_alarm() {
    let ahead = "echo more > c.txt; commit; git checkout -q work";
    let pushed = "git clone -q --bare . ../up; git remote add origin ../up; git fetch -q";
    let stories = [
        ("", "echo x > c.txt; commit; git gc -q"),
        ("", "git merge -q work; git branch -qd work"),
        ("", "git branch -m work renamed"),
        ("git tag v1", "git tag v2 v1; git tag -d v1"),
        (
            "",
            "git checkout -qb try; echo x > c.txt; commit; git checkout -q main; git branch -qD try",
        ),
        (ahead, "git rebase -q main"),
        (
            "git checkout -q work",
            "echo more >> x.txt; git commit -qa --amend -m other",
        ),
        (
            "git checkout -q work",
            "git reset -q --soft main; git commit -qm squashed",
        ),
        (pushed, "git branch -qD work; git branch -qu origin/main"),
        (pushed, "git update-ref -d refs/remotes/origin/work"),
        (STASHED, "git stash pop -q"),
        (
            STASHED,
            "perl -ni -e 'print if $. > 1' a.txt; commit; git stash pop -q",
        ),
        (STAGED, "git commit -qm staged"),
        (STAGED, "git stash -q; git stash pop -q --index"),
        (
            "echo one line >> a.txt; git add a.txt; echo two lines >> a.txt",
            "git add a.txt",
        ),
        ("echo one line >> a.txt; git add a.txt", "git reset -q"),
    ];
    for (setup, command) in stories {
        let work = Story::after(setup)
            .agent_runs(&format!("{command}; {GC}"))
            .ends();
        let said = [work.lost_work, work.unprotected, work.warnings].concat();
        assert!(said.is_empty(), "{command}: {said:?}");
    }
}

#[test]
fn what_the_user_does_between_commands_is_theirs_and_is_protected_too() {
    let mut story = Story::after("");
    story
        .agent_runs("true")
        .user_runs("git branch -qD work; git config my.own yes");
    story.user_runs("git checkout -qb late; echo late > l.txt; commit; git checkout -q main");
    let late = story.sh("git rev-parse late");
    let work = story
        .agent_runs(&format!("git branch -qD late; {GC}"))
        .ends();
    assert_eq!(
        (work.lost_work, work.warnings),
        (vec!["refs/heads/late".to_owned()], vec![])
    );

    story.job.undo_all().unwrap();
    assert_eq!(
        story.sh("git branch --format='%(refname:short)'"),
        "late\nmain\n"
    );
    assert_eq!(
        story.sh("git rev-parse late; git config my.own"),
        format!("{late}yes\n")
    );
}

#[test]
fn a_changed_hook_or_setting_is_a_warning_that_shows_no_token() {
    let mut story = Story::after("");
    story.agent_runs("echo x > .git/hooks/pre-push; git config core.hooksPath planted");
    story.agent_runs("git config url.https://secret@example.com/.insteadOf x");
    story
        .agent_runs("echo x > .git/hooks/passing")
        .agent_runs("rm .git/hooks/passing");
    let work = story.ends();
    let starts = work
        .warnings
        .iter()
        .map(|warning| warning.split(" changed").next().unwrap());
    let expected = [
        ".git/config (core.hookspath, url.*.insteadof)",
        ".git/hooks/pre-push",
    ];
    assert_eq!(Vec::from_iter(starts), expected);
    assert!(work.lost_work.is_empty());
}
