//! What an undo brings back, and what it leaves.

use std::fs;

use machine::files::Direction;

use super::{GC, HISTORY, STATE, Story, names};
use crate::files::Project;
use crate::jobs::tests::{listing, replace};
use crate::jobs::{ApplyOptions, apply};
use crate::system::processes;

const STASHES: &str = "for n in 1 2 3; do echo $n >> a.txt; git stash push -qm s$n; done";
const RICH: &str = "git tag -am notes v1; git remote add origin ../up; git notes add -m note;
    echo staged > s.txt; git add s.txt; git rm -q --cached b.txt; echo hook > .git/hooks/pre-push";

#[test]
fn the_repository_is_as_it_was() {
    let commands = [
        "git branch -qD work; git tag -d v1; git update-ref -d refs/notes/commits",
        "git branch -f work main; git tag -fam other v1 v1^{}",
        "git stash drop -q stash@{1}",
        "git stash drop -q stash@{2}",
        "git reflog expire --expire=now --all",
        "git reset -q",
        "git add -A",
        "rm .git/index",
        "rm .git/hooks/pre-push",
        "git pack-refs --all; rm .git/packed-refs",
        "rm -rf .git",
        "rm -rf .git/*",
        "rm -rf .git; git init -q; git add .",
        "rm .git/HEAD",
        "rm -rf .git/refs",
        "rm -rf .git/objects",
        "echo junk > .git/index",
        "echo '[junk' >> .git/config",
        "echo junk > .git/packed-refs",
        r"find .git -type f -size +0c -exec perl -0777 -pi -e 's/^/--\n/' {} +",
    ];
    for packs in ["", "git gc -q"] {
        for command in commands {
            let mut story = Story::after(&format!("{STASHES}\n{RICH}\n{packs}"));
            let state = format!("{STATE}; cat .git/hooks/pre-push");
            let before = story.sh(&state);
            story
                .agent_runs(&format!("{command}; set +e; {GC}; true"))
                .ends();
            let applied = story.undo(&[]);
            let now = story.sh(&state);
            let now: String = now
                .split_inclusive('\n')
                .filter(|line| !line.contains("-kept/"))
                .collect();
            assert_eq!(now, before, "{packs}; {command}");
            assert!(
                applied.unsure.is_empty() && applied.left_alone.is_empty(),
                "{command}"
            );
            story.assert_sound();
            assert_eq!(names(&story.undo(&[]).repository), [""; 0], "{command}");
        }
    }
}

#[test]
fn what_was_changed_before_the_repository_was_deleted_goes_back_too() {
    let mut story = Story::after("echo staged > a.txt; git add a.txt; seq 9 > a.txt");
    let before = story.sh(STATE);
    story.agent_runs("git branch -f work main; echo other > a.txt; git add a.txt");
    story.agent_runs("rm -rf .git").ends();
    assert!(story.undo(&[]).left_alone.is_empty());
    assert_eq!(story.sh(STATE), before);
}

#[test]
fn a_dry_run_says_the_same_and_writes_nothing() {
    for command in [
        "git branch -qD work; git stash clear; git reset -q",
        "rm -rf .git; git init -q",
    ] {
        let mut story = Story::after(&format!("{STASHES}\n{RICH}"));
        story.agent_runs(&format!("{command}; {GC}")).ends();
        let before = listing(&story.project.root);
        let options = ApplyOptions {
            is_dry_run: true,
            ..ApplyOptions::new(Direction::Undo, processes::this())
        };
        let job = &story.job;
        let planned = apply(&job.log, &job.job(), &options, &story.project.environment);
        assert!(listing(&story.project.root) == before);
        assert_eq!(planned.unwrap().repository, story.undo(&[]).repository);
    }
}

#[test]
fn head_stays_and_its_old_commits_get_a_branch() {
    let mut story = Story::after("git checkout -q work");
    let [old, main] = ["work", "main"].map(|name| story.sh(&format!("git rev-parse {name}")));
    story
        .agent_runs(&format!("git reset -q --hard main; {GC}"))
        .ends();
    let applied = story.undo(&[]);
    let kept = format!("refs/heads/pi-freebuff-kept/work-{}", &old[..7]);
    assert_eq!(names(&applied.kept_as), [&kept]);
    assert_eq!(
        story.sh(&format!("git rev-parse HEAD {kept}")),
        format!("{main}{old}")
    );

    story.sh(&applied.git_commands.join("\n"));
    assert_eq!(story.sh("git rev-parse HEAD"), old);
}

#[test]
fn later_work_keeps_its_place_and_the_old_gets_another() {
    let mut story =
        Story::after("echo staged > a.txt; git add a.txt; seq 9 > a.txt; echo old > .git/hooks/h");
    let old = story.sh("git rev-parse work");
    story
        .agent_runs(&format!(
            "git branch -qD work; git reset -q; rm .git/hooks/h; {GC}"
        ))
        .ends();
    story.sh("git branch work/more; echo later > a.txt; git add a.txt; echo new > .git/hooks/h");

    let applied = story.undo(&[]);
    assert_eq!(
        names(&applied.left_alone),
        [".git/hooks/h", "refs/heads/work"]
    );
    let [hook, files, branch] = names(&applied.kept_as)[..] else {
        panic!("{:?}", applied.kept_as)
    };
    let found = story.sh(&format!(
        "git show :a.txt {files}:a.txt; cat .git/hooks/h {hook}; git rev-parse {branch}"
    ));
    assert_eq!(found, format!("later\nstaged\nnew\nold\n{old}"));
}

#[test]
fn what_the_job_made_keeps_a_name_when_its_ref_goes_back() {
    let mut story = Story::after("");
    let old = story.sh("git rev-parse work");
    story
        .agent_runs("git checkout -qB work main; echo new > n.txt; commit; git checkout -q main")
        .ends();
    let new = story.sh("git rev-parse work");
    let applied = story.undo(&[]);
    assert_eq!(
        story.sh(&format!(
            "git rev-parse work {}",
            names(&applied.kept_as)[0]
        )),
        old + &new
    );
}

#[test]
fn a_later_stash_stays_on_top() {
    let mut story = Story::after(STASHES);
    story
        .agent_runs(&format!("git stash drop -q stash@{{1}}; {GC}"))
        .ends();
    story.sh("echo 4 >> a.txt; git stash push -qm s4");
    story.undo(&[]);
    assert_eq!(
        story.sh("git stash list --format=%gs | cut -d' ' -f3"),
        "s4\ns3\ns2\ns1\n"
    );
}

#[test]
fn a_new_hook_or_setting_may_be_the_users_and_later_settings_stay() {
    let mut story = Story::after("git config first.key 1");
    story
        .agent_runs("echo planted > .git/hooks/pre-commit; git config core.pager planted")
        .ends();
    story.sh("git config later.key 2");
    assert_eq!(
        story.undo(&[]).unsure,
        [".git/config", ".git/hooks/pre-commit"]
    );
    story.undo(&[".git/config"]);
    assert_eq!(
        story.sh("grep -rl planted .git; git config later.key"),
        ".git/hooks/pre-commit\n2\n"
    );
}

#[test]
fn only_the_named_parts_are_undone_and_no_hook_runs() {
    let hooks = "for hook in reference-transaction post-index-change; do
        echo 'touch ../ran' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done";
    let mut story = Story::after(RICH);
    story
        .agent_runs("git branch -qD work; git tag -d v1; git reset -q")
        .ends();
    story.sh(hooks);
    assert_eq!(
        names(&story.undo(&["refs/tags/v1", "s.txt"]).repository),
        ["refs/tags/v1", "s.txt"]
    );
    assert_eq!(
        story.sh("git branch --list work; ls .."),
        "plugin\ntarget\n"
    );
}

#[test]
fn what_the_job_staged_goes_with_its_file() {
    let mut story = Story::after("");
    story.job.tool("a.txt", replace("2", "two"));
    story.agent_runs("echo made > made.txt; git add -A").ends();
    assert_eq!(story.undo(&[]).unsure, ["made.txt"]);
    assert_eq!(story.sh("git status --porcelain"), "A  made.txt\n");
    story.job.undo_all().unwrap();
    assert_eq!(story.sh("git status --porcelain"), "");
}

#[test]
fn a_shallow_history_comes_back_into_a_new_repository() {
    let shallow = "git clone -q --depth 1 --branch work file://$PWD ../shallow; rm -rf .git; mv ../shallow/.git .";
    let mut story = Story::after(shallow);
    let old = story.sh("git rev-parse work");
    story.agent_runs("rm -rf .git; git init -q; commit").ends();
    story.undo(&[".git"]);
    assert_eq!(story.sh("git rev-parse work"), old);
    story.assert_sound();
}

#[test]
fn other_forms_of_repository_come_back() {
    for form in ["--object-format=sha256", "--ref-format=reftable"] {
        let project = Project::new(&format!("rm -rf .git; git init -q {form} || git init -q"));
        project.sh(&format!(
            "{}\n{STASHES}\n{RICH}\ngit update-index --split-index",
            HISTORY
        ));
        let before = project.sh(STATE);
        let mut story = Story::in_project(project);
        story.agent_runs("git branch -qD work; git stash clear; git reset -q");
        story
            .agent_runs(&format!("{GC}; rm -rf .git; git init -q"))
            .ends();
        story.undo(&[]);
        assert_eq!(story.sh(STATE), before, "{form}");
        story.assert_sound();
    }
}

#[test]
fn nothing_is_written_from_a_kept_object_that_is_damaged() {
    for packs in ["", "git gc -q"] {
        for command in ["rm -rf .git", &format!("git branch -qD work; {GC}")] {
            let mut story = Story::after(packs);
            story.agent_runs(&format!("rm a.txt; {command}")).ends();
            let kept = story.sh(
                "find ../plugin/repositories -path '*/objects/*' -type f -links 1 ! -name '*.idx'",
            );
            for file in kept.lines().map(|file| story.project.root.join(file)) {
                let mut bytes = fs::read(&file).unwrap();
                bytes
                    .iter_mut()
                    .skip(20)
                    .step_by(10)
                    .for_each(|byte| *byte ^= 1);
                fs::remove_file(&file).unwrap();
                fs::write(&file, bytes).unwrap();
            }
            let git_dir = story.project.root.join(".git");
            let listed = || git_dir.exists().then(|| listing(&git_dir));
            let before = listed();
            match story.job.undo() {
                // git takes some damaged objects for missing ones.
                Ok(applied) => assert_eq!(applied.unprotected, ["refs/heads/work"]),
                Err(refusal) => {
                    assert!(refusal.to_string().contains("is damaged or missing"));
                    assert_eq!(story.undo(&["a.txt"]).files, ["a.txt"]);
                }
            }
            assert!(listed() == before, "{packs}; {command}");
        }
    }
}
