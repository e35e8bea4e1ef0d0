//! Worktrees, submodules and nested clones, and a plugin directory on another drive.

use super::{GC, HISTORY, STATE, Story, names};
use crate::files::Project;

const CLONE: &str = "git clone -q . vendor/lib;
    (cd vendor/lib; echo mine > m.txt; commit; git branch side; git reset -q --hard HEAD~)";
const SUBMODULE: &str = "git clone -q . ../lib; git submodule add -q ../lib lib; commit;
    (cd lib; git checkout -qb side; echo mine > m.txt; commit; git checkout -q main)";
const WORKTREE: &str =
    "git worktree add -q trees/w work; (cd trees/w; echo staged > s.txt; git add s.txt)";

/// The Target is a linked worktree of a repository beside it.
fn in_worktree() -> Story {
    let mut project = Project::new(&format!("{HISTORY}; git worktree add -qb mine ../linked"));
    project.root.set_file_name("linked");
    project.sh("echo staged > s.txt; git add s.txt");
    Story::in_project(project)
}

#[test]
fn a_repository_inside_the_target_comes_back() {
    let stories = [
        (
            CLONE,
            "vendor/lib",
            "rm -rf vendor",
            &["vendor/lib/.git"][..],
        ),
        (
            CLONE,
            "vendor/lib",
            &format!("cd vendor/lib; git branch -qD side; {GC}"),
            &["vendor/lib/.git/refs/heads/side"],
        ),
        (CLONE, "vendor/lib", "mv vendor/lib moved", &[]),
        (SUBMODULE, "lib", "rm -rf lib", &[]),
        (SUBMODULE, "lib", "rm -rf .git", &[".git", "lib/.git"]),
        (
            SUBMODULE,
            "lib",
            "git submodule deinit -q -f lib; rm -rf .git/modules",
            &["lib/.git"],
        ),
        (
            WORKTREE,
            "trees/w",
            &format!("git worktree remove -f trees/w; git branch -qD work; {GC}"),
            &["refs/heads/work"],
        ),
    ];
    for (setup, folder, command, lost) in stories {
        let mut story = Story::after(setup);
        let state = format!(
            "git for-each-ref; cd {folder}; {STATE}; git status --porcelain; git fsck --no-dangling"
        );
        let before = story.sh(&state);
        let work = story.agent_runs(command).ends();
        let found = work.lost_from_git.iter().map(|(name, _)| name.as_str());
        assert_eq!(Vec::from_iter(found), lost, "{command}");
        assert!(
            work.unprotected.is_empty(),
            "{command}: {:?}",
            work.unprotected
        );
        story.job.undo_all().unwrap();
        assert_eq!(story.sh(&state), before, "{command}");
    }
}

#[test]
fn a_target_that_is_a_linked_worktree_comes_back() {
    let commands = [
        &format!("git branch -qD work; git reset -q; {GC}"),
        "rm .git",
        "rm .git; git init -q",
        "rm .git; git -C ../target worktree prune",
        "rm -rf ../target/.git",
    ];
    for command in commands {
        let mut story = in_worktree();
        let before = story.sh(STATE);
        assert!(
            !story.agent_runs(command).ends().lost_work.is_empty(),
            "{command}"
        );
        story.undo(&[]);
        assert_eq!(story.sh(STATE), before, "{command}");
        story.assert_sound();
    }
}

#[test]
fn the_other_worktrees_repository_stays_as_the_user_has_made_it_since() {
    let mut story = in_worktree();
    story.agent_runs("rm .git").ends();
    story.sh("cd ../target; git branch -qD work; echo later > l.txt; commit; git pack-refs --all");
    let later = story.sh("git -C ../target for-each-ref");
    assert_eq!(names(&story.undo(&[]).repository), [".git"]);
    assert_eq!(story.sh("git for-each-ref"), later);
}

#[test]
fn no_link_is_followed_to_another_repository() {
    let mut story = Story::after("git init -q ../other");
    story
        .agent_runs("rm -rf .git; ln -s ../other/.git .git")
        .ends();
    let applied = story.undo(&[]);
    assert!(applied.repository.is_empty() && applied.left_alone.contains_key(".git"));
    assert_eq!(story.sh("git -C ../other for-each-ref"), "");
}

#[test]
fn objects_take_no_space_of_their_own_and_a_repository_that_is_unchanged_is_not_read_again() {
    let mut story = Story::after("git gc -q; echo loose > c.txt; commit");
    let own = "find ../plugin/repositories -path '*/objects/*' -type f -links 1";
    assert_eq!(story.sh(own), "");
    story.agent_runs("echo changed > a.txt").ends();
    let history = story.job.observer.record.history().repositories();
    assert_eq!(history.latest(0), &history.all()[0].first);
}

/// Linux has that folder on a file system of its own.
#[cfg(target_os = "linux")]
#[test]
fn past_the_budget_for_copies_only_what_was_never_pushed_is_kept() {
    use store::PluginDir;

    use crate::jobs::tests::Session;

    let pushed =
        "head -c 300000 /dev/urandom > large; commit; git clone -q --bare --single-branch . ../up;
        git remote add origin ../up; git fetch -q; git gc -q";
    for command in [&format!("git branch -qD work; {GC}"), "rm -rf .git"] {
        let project = Project::new(&format!("{HISTORY}; {pushed}"));
        let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
        let dir = PluginDir(elsewhere.path().to_owned());
        let job = Session::at(&dir, &project.root, &project.environment, |new| {
            new.git_dirs.copy_budget = 100_000;
        });
        let mut story = Story { project, job };
        let before = story.sh("git rev-parse work main");
        let large = format!("find {} -size +100k", dir.repositories().display());
        assert_eq!(story.sh(&large), "");

        let work = story.agent_runs(command).ends();
        assert_eq!(work.lost_from_git.len(), 1);
        let applied = story.undo(&[]);
        let is_whole = command != "rm -rf .git";
        assert_eq!(work.unprotected.is_empty(), is_whole);
        assert_eq!(applied.incomplete.is_empty(), is_whole);
        if !is_whole {
            story.sh("git fetch -q --all --refetch");
        }
        assert_eq!(story.sh("git rev-parse work main"), before);
        story.assert_sound();
    }
}
