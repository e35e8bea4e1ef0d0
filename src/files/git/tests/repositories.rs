//! Which repository and which commit a file is looked for in.

use super::Project;
use crate::files::TreePath;

const SUBMODULE: &str = "git init -q ../lib; (cd ../lib; echo 1 > x; commit)
    git submodule -q add ../lib n; commit";

#[test]
fn only_a_file_of_the_first_commit_is_committed() {
    let project = Project::new(
        "mkdir d; echo 1 | tee d/clean edited; ln -s edited link; commit; echo 2 | tee edited new",
    );
    let mut job = project.begin();
    project.sh("rm -r d; commit");
    for (path, is_committed) in [
        ("d/clean", true),
        ("link", true),
        ("edited", false),
        ("new", false),
    ] {
        assert_eq!(job.first_is_committed(path), Some(is_committed), "{path}");
    }
    assert_eq!(job.text("edited").unwrap(), b"1\n");
    assert_eq!(job.text("d"), None);
}

#[test]
fn nothing_is_committed_without_a_repository_or_a_commit() {
    for (before, after) in [
        ("true", "commit"),
        ("rm -rf .git", "git init -q; commit"),
        ("rm -rf .git; mkdir .git", "true"),
        ("commit", "rm -rf .git"),
        ("commit", "rm -rf .git; git init -q"),
    ] {
        let project = Project::new(&format!("echo 1 > f; {before}"));
        let mut job = project.begin();
        project.sh(after);
        assert_eq!(
            job.first_is_committed("f"),
            Some(false),
            "{before}; {after}"
        );
        assert_eq!(job.first_is_committed_since("f"), after.ends_with("commit"));
    }
}

#[test]
fn any_name_is_found() {
    for name in ["two\nlines", "Icon\r", "-a b", ":/x"] {
        let project = Project::new(&format!("mkdir :; echo 1 > './{name}'; commit"));
        assert_eq!(project.begin().first_is_committed(name), Some(true));
    }
}

#[test]
fn case_is_folded_where_git_folds_it() {
    let project =
        Project::new("mkdir Src; echo 1 > Src/Main; commit; mv Src/Main Src/main; mv Src src");
    for ignores_case in [false, true] {
        project.sh(&format!("git config core.ignoreCase {ignores_case}"));
        let found = project.begin().first_is_committed("src/main");
        assert_eq!(found, Some(ignores_case));
    }
}

#[test]
fn a_long_file_is_compared_and_has_no_text() {
    let project = Project::new(
        "git config core.autocrlf true; seq 1300000 > f; commit; rm f; git checkout -q f",
    );
    let mut job = project.begin();
    assert_eq!(job.first_is_committed("f"), Some(true));
    assert_eq!(job.text("f"), None);
}

#[test]
fn later_commits_are_at_head_and_at_the_tip_of_the_first_branch() {
    let project = Project::new("echo 1 > f; commit; echo 2 > f");
    let mut job = project.begin();
    assert!(job.committed().later_texts(TreePath::new("f")).is_empty());
    assert!(!job.first_is_committed_since("f"));

    project.sh("commit; git checkout -qb other HEAD~; echo 3 > f; commit");
    let texts = job.committed().later_texts(TreePath::new("f"));
    assert_eq!(texts, [b"3\n", b"2\n"]);
    assert!(job.first_is_committed_since("f"));
}

#[test]
fn a_nested_repository_is_judged_by_the_commit_that_it_began_on() {
    let clone = "git init -q n; cd n; echo 1 > x; commit";
    for setup in [
        clone,
        SUBMODULE,
        &format!("{clone}; git pack-refs --all"),
        &format!("{clone}; git checkout -q --detach"),
        &format!("rm -rf .git; {clone}"),
        &format!("export GIT_DEFAULT_REF_FORMAT=reftable; {clone}"),
        "git init -q --object-format=sha256 n; cd n; echo 1 > x; commit",
        "echo 1 > x; commit; git worktree add -q n; echo 0 > x; git commit -qam outer",
    ] {
        let project = Project::new(setup);
        let mut job = project.begin();
        project.sh("cd n; echo 2 > x; commit");
        assert_eq!(job.first_is_committed("n/x"), Some(true), "{setup}");
        assert_eq!(job.last_is_committed("n/x"), Some(false), "{setup}");
        let later = job.committed().later_texts(TreePath::new("n/x"));
        assert_eq!(later, [b"2\n"], "{setup}");
    }
}

#[test]
fn the_commits_of_a_submodule_or_a_worktree_outlive_its_folder() {
    for (setup, removal, is_kept) in [
        (SUBMODULE, "git rm -q n", true),
        (SUBMODULE, "rm -rf n .git/modules", false),
        (
            "echo 1 > x; commit; git worktree add -q n",
            "git worktree remove n",
            true,
        ),
        ("git init -q n; cd n; echo 1 > x; commit", "rm -rf n", false),
    ] {
        let project = Project::new(setup);
        let mut job = project.begin();
        project.sh(removal);
        assert_eq!(job.first_is_committed("n/x"), Some(is_kept), "{removal}");
    }
}

#[test]
fn a_target_that_is_a_linked_worktree_has_its_own_head_and_index() {
    let mut project = Project::new(
        "git config filter.v.clean base64; git config filter.v.smudge 'base64 -d'
        echo 's filter=v' > .gitattributes; echo 1 | tee f s; commit
        git worktree add -q ../linked; echo 2 | tee f s; commit",
    );
    project.root.set_file_name("linked");
    let mut job = project.begin();
    project.sh("rm f s");
    assert_eq!(job.first_is_committed("f"), Some(true));
    assert_eq!(job.first_is_committed("s"), Some(true));
}

#[test]
fn a_plain_repository_adds_nothing_to_the_log() {
    let project = Project::new("echo '* text=auto' > .gitattributes; commit");
    let logged = serde_json::to_value(project.begin().refs).unwrap();
    let keys = Vec::from_iter(logged.as_object().unwrap().keys());
    assert_eq!(keys, ["head", "branches", "stashes"]);
}

/// git for Linux takes no notice of the setting, so the test gives the index the names of a Mac.
#[test]
fn accents_are_precomposed_where_git_precomposes_them() {
    let project = Project::new(
        "mkdir caf\u{e9}; echo 1 > caf\u{e9}/kept.log; commit; mv caf\u{e9} cafe\u{301}
        echo '*.log\ncl\u{e9}' > .gitignore; echo secret > cle\u{301}",
    );
    for precomposes in [false, true] {
        project.sh(&format!("git config core.precomposeUnicode {precomposes}"));
        let mut job = project.begin();
        let tracked = "cafe\u{301}/kept.log";
        assert_eq!(job.first_is_committed(tracked), Some(precomposes));
        let entries = job.first.entries.iter();
        let ignored = entries.filter(|entry| entry.is_ignored);
        assert_eq!(
            Vec::from_iter(ignored.map(|entry| entry.path.to_string())),
            [if precomposes { "cle\u{301}" } else { tracked }]
        );
    }
}
