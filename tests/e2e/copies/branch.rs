//! `apply --branch`.

use serde_json::{Value, json};

use super::lines;
use crate::support::project::Project;
use crate::support::*;

/// All that such an apply must leave as it is.
const STATE: &str =
    "git status --short --branch; git diff; git diff --cached; git stash list; git rev-parse main";

#[track_caller]
fn to_branch(project: &Project) -> Value {
    let before = project.sh(STATE);
    let result = project.json(&["apply", "--branch", "work"]);
    assert_eq!(project.sh(STATE), before);
    result
}

#[test]
fn the_commit_is_the_users_and_has_every_kind_of_change() {
    let mut project = Project::new();
    project.sh("echo mine >> a.txt; echo notes > notes; git add notes");
    let task = project.isolated(
        "perl -pi -e s/2/two/ a.txt; rm b.txt; mkdir b.txt; echo x > 'b.txt/é \"x'; echo run > run; chmod +x run
        ln -s a.txt link; echo PORT=1 > .env",
    );
    assert_has(
        &project.json(&["apply", "--branch", "work", "--dry-run"]),
        json!({"commits": [], "exit": 0}),
    );
    assert_has(
        &to_branch(&project),
        json!({"leftAlone": [".env"], "onlyInCopy": [".env"]}),
    );
    assert_eq!(project.sh("git show work:a.txt"), lines(&[(2, "two")]));
    assert_eq!(
        project.sh("git -c core.quotePath=false ls-tree -r work | cut -c1-7,54- | grep -v 'README\\|gitignore'"),
        "100644 a.txt\n100644 \"b.txt/é \\\"x\"\n120000 link\n100755 run\n"
    );
    assert_eq!(
        project.sh("git log --format='%an %ae%n%B' main..work"),
        format!(
            "Me me@example.com\nDo the work.\n\nPi-Freebuff-Task: {}\n\n",
            id(&task)
        )
    );
    assert_has(
        &project.json(&["show"]),
        json!({"workState": "applied", "branch": "work"}),
    );
    assert_says(&project.json(&["undo"])["message"], "on the branch work");
    project.sh("git fsck --no-progress");
}

#[test]
fn the_agents_commits_are_replayed_without_the_users_work() {
    let mut project = Project::new();
    project.sh("echo mine >> a.txt; echo notes > notes");
    let task = project.isolated(
        "git add notes; git commit -qm 'Only notes'
        perl -pi -e s/2/two/ a.txt; git commit -qam Two --author 'Agent <agent@example.com>'
        git checkout -qb side; echo \"$PWD\" > path; git add path; git commit -qm Side; git checkout -q main
        git merge -q --no-ff side -m Merge; perl -pi -e s/4/four/ a.txt",
    );
    project.sh("git commit -q --allow-empty -m Later");
    assert_eq!(to_branch(&project)["commits"].as_array().unwrap().len(), 4);
    assert_eq!(
        project.sh("git log --topo-order --format='%s by %an' work"),
        "Do the work. by Me\nMerge by Me\nSide by Me\nTwo by Agent\nFirst by Me\n"
    );
    let history = project.sh("git log -p main..work");
    assert!(
        !history.contains("mine")
            && !history.contains("notes")
            && !history.contains("project-freebuff"),
        "{history}"
    );
    assert_eq!(
        project.sh("git show work:a.txt work:path"),
        lines(&[(2, "two"), (4, "four")]) + &project.sh("pwd")
    );
    assert!(!copy_of(&task).exists());
}

#[test]
fn work_on_top_of_uncommitted_work_is_a_conflict_that_writes_nothing() {
    for (mine, line, path) in [
        (
            "perl -pi -e s/2/mine/ a.txt",
            "perl -pi -e s/mine/theirs/ a.txt",
            "a.txt",
        ),
        ("echo mine > notes", "echo more >> notes", "notes"),
        ("echo mine > notes", "mv notes moved", "moved"),
        (
            "perl -pi -e s/2/mine/ a.txt",
            "perl -pi -e s/mine/x/ a.txt; git commit -qam X; perl -pi -e s/x/mine/ a.txt; touch new",
            "a.txt",
        ),
    ] {
        let mut project = Project::new();
        project.sh(mine);
        let task = project.isolated(line);
        let before = files(&project.target());
        let refused = project.json(&["apply", "--branch", "work"]);
        assert_has(&refused, json!({"code": "conflict"}));
        assert_says(
            &refused["message"],
            &format!(":\n  {path}\nNo branch was made.\nApply it to the files"),
        );
        assert!(files(&project.target()) == before && project.work_state(&task) == "waiting");
    }
}

#[test]
fn a_task_in_place_gets_a_branch_without_what_the_user_did_meanwhile() {
    let mut project = Project::new();
    let write = json!({"write": {"path": "a.txt", "text": lines(&[(2, "two"), (8, "mine")])}});
    project.sh("perl -pi -e s/8/mine/ a.txt");
    project.0.script =
        steps(json!([write, {"tool": "read_files"}, {"waitFor": "../go"}, {"answer": "Done."}]));
    let owner = project.start_working("Work.");
    project.until_snapshot_after(1);
    project.sh("echo mine >> b.txt; git commit -qm Mine b.txt; touch ../go");
    finish(owner);

    assert_has(
        &to_branch(&project),
        json!({"files": ["a.txt"], "unsure": []}),
    );
    assert_eq!(project.sh("git log --format=%s work"), "Work.\nFirst\n");
    assert_eq!(
        project.sh("git show work:a.txt work:b.txt"),
        lines(&[(2, "two")]) + &lines(&[])
    );
    assert_has(
        &project.json(&["apply", "--branch", "again"]),
        json!({"code": "unknown_task"}),
    );
}

#[test]
fn git_converts_each_file_and_a_filter_that_fails_commits_nothing() {
    let mut project = Project::new();
    project.sh(
        r#"git config filter.v.clean 'test ! -e "$GIT_DIR/broken" && base64'; git config filter.v.smudge 'base64 -d'
        printf 'secret filter=v\n*.bat eol=crlf\n' > .gitattributes; seq 9 > secret; printf 'a\r\n' > run.bat
        git add .; git commit -qm Vault; echo mine >> secret"#,
    );
    project.isolated(r"perl -pi -e s/2/two/ secret; printf 'b\r\n' >> run.bat");
    project.write(".git/broken", "");
    assert_ne!(project.json(&["apply", "--branch", "work"])["exit"], 0);
    project.sh("rm .git/broken");
    assert_has(&to_branch(&project), json!({"exit": 0}));
    assert_eq!(
        project.sh("git show work:secret | base64 -d; git show work:run.bat"),
        lines(&[(2, "two")]) + "a\nb\n"
    );
}

#[test]
fn a_name_that_cannot_be_used_is_refused() {
    let mut project = Project::new();
    project.sh("git branch old/one");
    project.isolated("touch new");
    for name in [
        "main",
        "MAIN",
        "main/x",
        "old",
        "a b",
        "a..b",
        "HEAD",
        "",
        "--force",
        "x\ndelete refs/heads/main",
    ] {
        assert_has(
            &project.json(&["apply", &format!("--branch={name}")]),
            json!({"code": "bad_branch"}),
        );
    }
    assert_has(
        &project.json(&["apply", "--branch", "old/two"]),
        json!({"files": ["new"]}),
    );
}

#[test]
fn a_first_commit_has_no_parent_and_a_lost_base_comes_from_the_copy() {
    let mut project = Project::new();
    project.isolated("touch new");
    project.sh("git commit -q --amend -m Amended; git reflog expire --expire=now --all; git gc -q --prune=now");
    to_branch(&project);
    assert_eq!(
        project.sh("git log --format=%s work"),
        "Do the work.\nFirst\n"
    );

    project.sh("git checkout -q --orphan empty");
    project.isolated("touch other");
    project.json(&["apply", "--branch", "root"]);
    assert_eq!(
        project.sh("git log --format=%s root; git ls-tree --name-only root"),
        "Do the work.\nother\n"
    );
}

#[test]
fn a_copy_goes_once_both_kinds_of_apply_together_have_taken_all() {
    let [to_files, to_branch] = [&[][..], &["--branch", "work"]];
    for order in [[to_files, to_branch], [to_branch, to_files]] {
        let mut project = Project::new();
        let task =
            project.isolated("echo PORT=1 > .env; perl -pi -e s/2/two/ a.txt; git commit -qam Two");
        let stays = order.map(|options| {
            assert_has(
                &project.json(&[&["apply", id(&task)], options].concat()),
                json!({"exit": 0}),
            );
            copy_of(&task).exists()
        });
        assert_eq!(stays, [true, false]);
    }
}

/// git for Linux takes no notice of the setting, so the Task's commit spells the name as a Mac's would.
#[test]
fn a_name_with_a_loose_accent_is_committed_as_git_spells_it() {
    let mut project = Project::new();
    project.sh("git config core.precomposeUnicode true; git config core.quotePath false
        seq 9 > \u{e9}; git add .; git commit -qm Accent; mv \u{e9} e\u{301}; echo mine >> e\u{301}");
    project.task(
        "perl -pi -e s/2/two/ e\u{301}
        git update-index --cacheinfo 100644,$(git hash-object -w e\u{301}),\u{e9}; git commit -qm Two
        perl -pi -e s/4/four/ e\u{301}; echo new > a\u{300}",
        &[],
    );
    assert_has(&to_branch(&project), json!({"exit": 0}));
    assert_eq!(project.sh("git show work~:\u{e9}"), lines(&[(2, "two")]));
    assert_eq!(
        project.sh("git show work:\u{e9}"),
        lines(&[(2, "two"), (4, "four")])
    );
    assert_eq!(
        project.sh("git diff --name-only work~2 work"),
        "\u{e0}\n\u{e9}\n"
    );
}
