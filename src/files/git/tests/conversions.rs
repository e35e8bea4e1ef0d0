//! Files that differ from their blobs.

use std::fs;

use machine::files::Filtered;
use sha2::{Digest, Sha256};

use super::Project;

/// Sets up the filter `v`, which leaves a mark whenever it runs.
const FILTER: &str = "git config filter.v.clean 'touch ~/ran; base64'
    git config filter.v.smudge 'touch ~/ran; base64 -d'";

fn filtered(script: &str) -> Project {
    let attributes = "echo '*.s filter=v' > .gitattributes";
    Project::new(&format!("{FILTER}; {attributes}; {script}; rm ~/ran"))
}

fn assert_no_filter_ran(project: &Project) {
    assert!(!project.home.path().join("ran").exists());
}

#[test]
fn line_endings_are_passed_over_only_where_git_converts_them() {
    for (setup, committed, is_clean) in [
        ("true", r"a\nb\n", false),
        ("git config core.autocrlf true", r"a\nb\n", true),
        ("git config core.autocrlf input", r"a\nb\n", true),
        ("git config core.autocrlf true", r"a\r\nb\n", false),
        ("echo 'f text=auto' > .gitattributes", r"a\nb\n", true),
        ("echo 'f eol=crlf' > .gitattributes", r"a\nb\n", true),
        ("echo 'f text' > .gitattributes", r"a\nc\n", false),
        (
            "git config core.autocrlf true; echo 'f -text' > .gitattributes",
            r"a\nb\n",
            false,
        ),
    ] {
        let project = Project::new(&format!(
            "printf '{committed}' > f; touch .gitattributes; commit"
        ));
        project.sh(&format!(
            "{setup}; git commit -q --allow-empty -m setup .gitattributes"
        ));
        project.sh(r"printf 'a\r\nb\r\n' > f");
        assert_eq!(project.sh("git diff HEAD").is_empty(), is_clean, "{setup}");
        let found = project.begin().first_is_committed("f");
        assert_eq!(found, Some(is_clean), "{setup}");
    }
}

#[test]
fn a_binary_file_has_no_line_endings() {
    let project = Project::new(r"git config core.autocrlf true; printf '\0\n' > f; commit");
    project.sh(r"printf '\0\r\n' > f");
    assert_eq!(project.begin().first_is_committed("f"), Some(false));
}

#[test]
fn an_encoding_is_converted_by_the_commits_attributes() {
    let project = Project::new(
        r"echo 'f working-tree-encoding=UTF-16LE-BOM eol=crlf' > .gitattributes
        printf '\377\376a\0\r\0\n\0' > f; commit",
    );
    let mut job = project.begin();
    project.sh(r"printf '\377\376b\0\r\0\n\0' > f");
    // Only since 2.41 can git be told to read a commit's attributes.
    project.sh("if git --attr-source=HEAD version; then rm .gitattributes; fi");
    assert_eq!(job.first_is_committed("f"), Some(true));
    assert_eq!(job.last_is_committed("f"), Some(false));
    assert_eq!(job.text("f").unwrap(), b"\xff\xfea\0\r\0\n\0");
}

#[test]
fn an_ident_is_filled_in() {
    let project = Project::new(
        "echo 'f ident' > .gitattributes; echo '$Id$' > f; commit; rm f; git checkout -q f",
    );
    let written = fs::read(project.root.join("f")).unwrap();
    assert!(written.starts_with(b"$Id: "));
    let mut job = project.begin();
    project.sh("echo more >> f");
    assert_eq!(job.first_is_committed("f"), Some(true));
    assert_eq!(job.last_is_committed("f"), Some(false));
    assert_eq!(job.text("f"), Some(written));
}

#[test]
fn a_large_file_is_known_by_its_pointers_hash() {
    let hash = hex::encode(Sha256::digest("one\n"));
    let project = Project::new(&format!(
        r"echo 'f filter=lfs -text' > .gitattributes
        printf 'version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 4\n' > f; commit
        git config filter.lfs.clean 'touch ~/ran'; git config filter.lfs.smudge 'touch ~/ran'
        echo one > f"
    ));
    let mut job = project.begin();
    assert_eq!(job.refs.as_ref().unwrap().filtered, None);
    project.sh("echo two > f");
    assert_eq!(job.first_is_committed("f"), Some(true));
    assert_eq!(job.last_is_committed("f"), Some(false));

    assert_eq!(job.text("f"), None);
    let folder = format!(".git/lfs/objects/{}/{}", &hash[..2], &hash[2..4]);
    project.sh(&format!("mkdir -p {folder}; echo one > {folder}/{hash}"));
    assert_eq!(job.text("f").unwrap(), b"one\n");
    assert_no_filter_ran(&project);
}

#[test]
fn a_clean_filtered_file_was_committed_whatever_becomes_of_it() {
    let project = filtered("echo one | tee a.s b.s; commit; rm b.s; git checkout -q b.s");
    let mut job = project.begin();
    let noted = &job.refs.as_ref().unwrap().filtered;
    assert_eq!(*noted, Some(Filtered::default()));
    project.sh("echo two > a.s; rm b.s .gitattributes");
    assert_eq!(job.first_is_committed("a.s"), Some(true));
    assert_eq!(job.first_is_committed("b.s"), Some(true));
    assert_eq!(job.last_is_committed("a.s"), Some(false));
    assert_eq!(job.text("a.s"), None);
    assert_no_filter_ran(&project);
}

#[test]
fn a_filtered_file_that_is_checked_out_again_has_lost_its_edit() {
    for edit in [
        "true",
        "git add a.s",
        "git update-index --assume-unchanged a.s",
    ] {
        let project = filtered(&format!("echo one > a.s; commit; echo three > a.s; {edit}"));
        let mut job = project.begin();
        assert_no_filter_ran(&project);
        project.sh("rm a.s; git checkout -q HEAD a.s; rm ~/ran");
        assert_eq!(job.first_is_committed("a.s"), Some(false), "{edit}");
        assert_eq!(job.last_is_committed("a.s"), Some(true), "{edit}");
        assert_no_filter_ran(&project);
    }
}

#[test]
fn an_edit_of_the_same_size_in_the_same_second_is_seen() {
    let project = filtered(
        "echo one > a.s; touch -d 2020-01-01T00:00:00.1 a.s; commit
        echo two > a.s; touch -d 2020-01-01T00:00:00.2 a.s",
    );
    assert_eq!(project.begin().first_is_committed("a.s"), Some(false));
}

#[test]
fn nothing_is_claimed_of_a_file_as_new_as_the_index_on_a_coarse_clock() {
    let project = filtered("echo one > a.s; touch -t 202001010000 a.s; commit");
    assert_eq!(project.begin().first_is_committed("a.s"), Some(true));
    project.sh("touch -r a.s .git/index");
    assert_eq!(project.begin().first_is_committed("a.s"), None);
    assert_no_filter_ran(&project);
}

#[test]
fn the_index_does_not_vouch_for_what_a_file_held_before_a_checkout() {
    let project = filtered("echo one > a.s; commit; echo three > a.s");
    let mut job = project.begin();
    project.sh("git checkout -q a.s");
    job.refs = job.snapshotter.refs();
    assert_eq!(job.first_is_committed("a.s"), Some(false));
}

#[test]
fn a_filtered_edit_that_the_job_commits_is_committed_since() {
    let project = filtered("echo one > a.s; commit; echo three > a.s");
    let mut job = project.begin();
    project.sh("commit");
    assert_eq!(job.first_is_committed("a.s"), Some(false));
    assert!(job.first_is_committed_since("a.s"));
}

#[test]
fn a_filter_is_found_in_any_file_of_attributes() {
    for (setup, file) in [
        ("true", "d/.gitattributes"),
        ("true", ".git/info/attributes"),
        ("mkdir -p ~/.config/git", "~/.config/git/attributes"),
        ("git config core.attributesFile ~/mine", "~/mine"),
        ("cd d; git init -q", ".gitattributes"),
    ] {
        let project = Project::new(&format!(
            "mkdir d; echo one > d/a.s; {setup}; {FILTER}; echo '*.s filter=v' > {file}; commit"
        ));
        let mut job = project.begin();
        project.sh("rm d/a.s");
        assert_eq!(job.first_is_committed("d/a.s"), Some(true), "{file}");
    }
}

#[test]
fn a_filter_without_a_program_changes_nothing() {
    let project = Project::new("echo 'f filter=v' > .gitattributes; echo one > f; commit");
    assert_eq!(project.begin().text("f").unwrap(), b"one\n");
}

#[test]
fn the_log_does_not_name_hundreds_of_files() {
    let project = Project::new(&format!(
        "echo '*.s filter=v' > .gitattributes; for n in $(seq 201); do echo 1 > $n.s; done; commit
        {FILTER}; for n in $(seq 201); do echo 22 > $n.s; done"
    ));
    let mut job = project.begin();
    assert_eq!(job.refs.as_ref().unwrap().filtered, None);
    project.sh("rm 1.s");
    assert_eq!(job.first_is_committed("1.s"), None);
}
