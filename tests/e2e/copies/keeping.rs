//! An apply takes a copy as it is now, and deletes it only if nothing would be missed.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::lines;
use crate::support::project::Project;
#[cfg(unix)]
use crate::support::project::sh;
use crate::support::*;

#[cfg(unix)]
#[test]
fn it_stays_for_what_only_it_has() {
    for (line, kept) in [
        ("mkdir data; echo rows > data/rows", "data"),
        (
            "git commit -q --allow-empty -m Mine",
            "commits of the branch main",
        ),
        (
            "git checkout -q --detach; git commit -q --allow-empty -m Mine",
            "commits of the detached HEAD",
        ),
        ("echo more >> b.txt; git stash -q", "the stash"),
        (
            "echo more >> b.txt; git add b.txt; seq 9 > b.txt",
            "what is staged of b.txt",
        ),
        (
            "git clone -q . sub; git -C sub -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x",
            ", in sub",
        ),
    ] {
        let mut project = Project::new();
        let task = project.isolated(&format!("{line}; touch new"));
        let applied = project.json(&["apply"]);
        assert_says(&applied["onlyInCopy"][0], kept);
        assert!(copy_of(&task).exists() && project.work_state(&task) == "applied");
        assert!(
            project
                .text(&["status"])
                .contains("It holds more than was applied")
        );

        project.json(&["discard", id(&task)]);
        assert!(!copy_of(&task).exists() && project.work_state(&task) == "applied");
    }
}

#[cfg(unix)]
#[test]
fn a_task_that_changed_no_file_keeps_its_copy_only_for_such_things() {
    let mut project = Project::new();
    let written = json!({"write": {"path": "build/util.py", "text": "precious"}});
    let task = project.turn(vec![written], &["--isolate"]);
    assert!(copy_of(&task).exists() && project.work_state(&task) == "waiting");

    let task = project.isolated(
        "mkdir build node_modules; touch build/out node_modules/x test.log; git branch other",
    );
    assert!(!copy_of(&task).exists() && project.work_state(&task).is_null());
}

#[cfg(unix)]
#[test]
fn the_users_fix_is_applied_and_the_checks_output_is_not() {
    let mut project = Project::new();
    let check = "echo report > report.xml; perl -pi -e s/two/TWO/ a.txt; echo formatted >> b.txt";
    let task = project.task(
        "perl -pi -e s/2/two/ a.txt; echo draft > new; echo x > test.log",
        &["--isolate", "--check", check],
    );
    sh(&copy_of(&task), "echo fixed > new; echo mine > also");
    assert!(project.text(&["diff"]).contains("+fixed"));
    assert_has(
        &project.json(&["apply"]),
        json!({"files": ["a.txt", "also", "new"]}),
    );
    assert_eq!(
        project.read("a.txt") + &project.read("new"),
        lines(&[(2, "two")]) + "fixed\n"
    );
    assert!(!copy_of(&task).exists());

    project.json(&["undo"]);
    assert_eq!(project.sh("git status --short --ignored"), "");
    assert_has(&project.json(&["replay", "--all"]), json!({"exit": 0}));
}

#[cfg(unix)]
#[test]
fn a_second_apply_brings_only_what_is_new_in_a_copy_that_stayed() {
    let mut project = Project::new();
    let task = project.isolated("perl -pi -e s/2/two/ a.txt b.txt; git commit -qam Two");
    project.json(&["apply"]);
    project.sh("perl -pi -e s/two/deux/ b.txt");
    sh(&copy_of(&task), "perl -pi -e s/two/zwei/ a.txt");
    assert_has(
        &project.json(&["apply", id(&task)]),
        json!({"files": ["a.txt"]}),
    );
    assert_eq!(project.read("b.txt"), lines(&[(2, "deux")]));
}

#[cfg(unix)]
#[test]
fn no_path_of_the_copy_reaches_the_target() {
    let mut project = Project::new();
    project.sh(r#"echo "DB=$PWD/dev.db" > .env"#);
    let line =
        r#"echo "$PWD/run.sh ${PWD##*/}" > cron; ln -s "$PWD/a.txt" link; echo PORT=1 >> .env"#;
    project.isolated(line);
    assert!(!project.text(&["diff"]).contains("project-freebuff"));
    project.json(&["apply"]);
    assert_eq!(
        project.sh("cat cron .env; readlink link"),
        project
            .sh(r#"printf '%s\n' "$PWD/run.sh ${PWD##*/}" "DB=$PWD/dev.db" PORT=1 "$PWD/a.txt""#)
    );
    project.json(&["undo"]);
    assert_eq!(
        project.sh("git status --short; cat .env"),
        project.sh(r#"echo "DB=$PWD/dev.db""#)
    );
}

#[test]
fn a_path_leads_into_the_copy_and_back_in_any_of_its_forms() {
    let forms = |root: &Path| {
        let path = root.join("dev.db").display().to_string();
        let with_slashes = path.replace('\\', "/");
        format!("A={path}\nB={with_slashes}\nC={}\n", json!(path))
    };
    let mut project = Project::new();
    let original = forms(&dunce::canonicalize(project.target()).unwrap());
    project.write(".env", &original);
    project.play(&["--isolate"], |copy| {
        assert_eq!(fs::read_to_string(copy.join(".env")).unwrap(), forms(copy));
        fs::write(copy.join("paths"), forms(copy)).unwrap();
    });
    assert_has(&project.json(&["apply"]), json!({"files": ["paths"]}));
    assert_eq!(project.read("paths"), original);
}

#[test]
fn an_ignored_file_in_conflict_blocks_nothing_and_keeps_the_copy() {
    let mut project = Project::new();
    project.write(".env", "PORT=1\n");
    project.play(&["--isolate"], |copy| {
        fs::write(copy.join(".env"), "PORT=2\n").unwrap();
        fs::write(copy.join("new"), "").unwrap();
    });
    project.write(".env", "PORT=3\n");
    assert_has(
        &project.json(&["apply"]),
        json!({"files": ["new"], "leftAlone": [".env"], "onlyInCopy": [".env"]}),
    );
    assert_eq!(project.read(".env"), "PORT=3\n");
}

#[test]
fn a_merge_marks_what_it_can_and_an_undo_takes_the_markers_back() {
    let mut project = Project::new();
    let task = project.play(&["--isolate"], |copy| {
        fs::write(copy.join("a.txt"), lines(&[(2, "two")])).unwrap();
        fs::remove_file(copy.join("b.txt")).unwrap();
        fs::write(copy.join("new"), "").unwrap();
    });
    for name in ["a.txt", "b.txt"] {
        project.write(name, lines(&[(2, "deux")]));
    }
    let before = files(&project.target());
    assert_says(
        &project.json(&["apply"])["message"],
        &format!("apply {} --merge", id(&task)),
    );

    let merged = json!({"exit": 3, "files": ["a.txt", "new"], "conflicts": ["a.txt"], "leftAlone": ["b.txt"]});
    assert_has(&project.json(&["apply", "--merge"]), merged);
    assert!(
        project.read("a.txt").contains("<<<<<<< ours\ndeux\n")
            && project.read("a.txt").contains("two\n>>>>>>>")
    );
    assert_has(
        &project.json(&["apply", "--merge", id(&task)]),
        json!({"files": []}),
    );

    assert_has(
        &project.json(&["undo", "--", "a.txt", "new"]),
        json!({"exit": 0}),
    );
    assert!(files(&project.target()) == before);
}

#[cfg(unix)]
#[test]
fn deleting_a_copy_follows_no_link() {
    let mut project = Project::new();
    project.sh("mkdir ../shared; echo precious > ../shared/file; ln -s ../shared link");
    let task = project.isolated(r#"ln -s "../my project" back"#);
    project.json(&["discard"]);
    assert!(!copy_of(&task).exists());

    let task = project.isolated("touch new");
    fs::remove_dir_all(copy_of(&task)).unwrap();
    std::os::unix::fs::symlink(project.path("shared"), copy_of(&task)).unwrap();
    project.json(&["discard"]);
    assert_eq!(
        project.sh("cat link/file; git status --short"),
        "precious\n?? link\n"
    );
}

#[cfg(unix)]
#[test]
fn a_prune_spares_a_copy_that_its_log_has_never_heard_of() {
    let mut project = Project::new();
    let task = project.isolated("touch new");
    project.sh("cd ../plugin; rm events.db*; touch -t 202001010000 copies/*");
    assert_has(
        &project.json(&["log", "prune", "--older-than", "0"]),
        json!({"exit": 0}),
    );
    assert!(copy_of(&task).join("new").exists());
}
