//! `diff` on the command line, and which Task and files a command means.

use serde_json::json;

use crate::support::project::Project;
use crate::support::{assert_has, assert_says, id};

fn writing(project: &mut Project, paths: &[&str]) -> serde_json::Value {
    let write = |path| json!({"write": {"path": path, "text": "new\n"}});
    project.turn(paths.iter().map(write).collect(), &[])
}

#[test]
fn a_path_needs_no_dashes_unless_it_could_be_an_id() {
    let mut project = Project::new();
    let task = writing(&mut project, &["a.txt", "b.txt", "src/c", "src/d"]);
    let paths = |project: &Project, words: &[&str]| {
        let diff = project.json(&[&["diff", "--stat"], words].concat());
        let changes = diff["changes"]
            .as_array()
            .unwrap_or_else(|| panic!("{diff}"));
        Vec::from_iter(changes.iter().map(|change| change["path"].clone()))
    };
    assert_eq!(paths(&project, &["a.txt"]), ["a.txt"]);
    assert_eq!(
        paths(&project, &["src", "b.txt"]),
        ["b.txt", "src/c", "src/d"]
    );
    assert_eq!(paths(&project, &[id(&task), "src/d"]), ["src/d"]);
    assert_has(
        &project.json(&["undo", "src"]),
        json!({"files": ["src/c", "src/d"]}),
    );
    // It is gone now, and still among the Task's files.
    assert_eq!(paths(&project, &["src"]), ["src/c", "src/d"]);
    assert_has(
        &project.json(&["undo", "fffff"]),
        json!({"code": "unknown_task"}),
    );
    assert_has(
        &project.json(&["undo", "no.txt"]),
        json!({"code": "bad_path"}),
    );

    let end = &id(&task)[id(&task).len() - 3..];
    project.write(&format!("{end}/file"), "");
    let refusal = project.json(&["undo", end]);
    assert_has(&refusal, json!({"code": "bad_path", "exit": 2}));
    assert_says(&refusal["message"], id(&task));
    assert_eq!(project.read("a.txt"), "new\n");
    assert_eq!(paths(&project, &[end, "--", "a.txt"]), ["a.txt"]);
}

#[test]
fn a_path_that_a_follow_up_did_not_change_leads_to_the_earlier_task() {
    let mut project = Project::new();
    let earlier = writing(&mut project, &["a.txt"]);
    project.turn(
        vec![json!({"write": {"path": "b.txt", "text": ""}})],
        &["-c"],
    );
    for command in ["diff", "undo"] {
        assert_says(&project.json(&[command, "a.txt"])["message"], id(&earlier));
    }
}

#[test]
fn a_bare_diff_passes_over_a_question_and_a_bare_undo_stops_at_it() {
    let mut project = Project::new();
    let work = writing(&mut project, &["a.txt"]);
    for options in [&[][..], &["--read-only"]] {
        let question = project.turn(Vec::new(), options);
        let output = project.command(&["diff"]).output().unwrap();
        let [patch, aside] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(
            patch.contains("+new") && aside.contains(id(&work)) && aside.contains(id(&question))
        );

        let output = project.command(&["undo"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            said.contains(&format!("pi-freebuff undo {}", id(&work))),
            "{said}"
        );
        assert_eq!(project.read("a.txt"), "new\n");
    }
}

#[test]
fn a_bare_undo_does_not_choose_between_the_newest_task_and_one_that_was_applied_since() {
    let mut project = Project::new();
    let older = project.touch_in_copy(&["older"]);
    let newest = writing(&mut project, &["a.txt"]);
    project.json(&["apply"]);
    let refusal = project.json(&["undo"]);
    assert_has(&refusal, json!({"code": "unknown_task", "exit": 2}));
    for task in [&older, &newest] {
        assert_says(&refusal["message"], &format!("undo {}", id(task)));
    }
    project.json(&["undo", "--all", id(&older)]);
    assert_has(&project.json(&["undo"]), json!({"files": ["a.txt"]}));
}

#[cfg(unix)]
#[test]
fn a_bare_diff_stops_at_a_task_that_changed_only_the_repository() {
    let mut project = Project::new();
    writing(&mut project, &["a.txt"]);
    let branched = project.task("git branch other", &[]);
    project.task("git status; git log", &[]);
    assert_has(
        &project.json(&["diff"]),
        json!({"taskId": id(&branched), "patch": ""}),
    );
}

#[cfg(unix)]
#[test]
fn renames_are_found_by_their_text_and_git_reverses_them() {
    let mut project = Project::new();
    project.sh("mkdir old; seq 300 > big.py; seq 500 600 > gone.py; touch old/__init__.py empty
        printf 'a\\0b' > 'old/a b.png'; seq 1000 1100 > old/same-name; git add .; git commit -qm More");
    project.task(
        "mv big.py core.py; perl -pi -e 's/^150$/changed/' core.py; chmod +x core.py
        mv old new; echo more >> new/same-name; seq 570 700 > unlike.py; rm gone.py empty; touch other",
        &[],
    );
    let diff = project.json(&["diff"]);
    let renames = [
        ("big.py", "core.py"),
        ("old/__init__.py", "new/__init__.py"),
        ("old/a b.png", "new/a b.png"),
        ("old/same-name", "new/same-name"),
    ];
    assert_eq!(
        diff["renames"],
        json!(renames.map(|(from, to)| json!({"from": from, "to": to})))
    );
    assert_has(
        &diff["changes"][0],
        json!({"path": "big.py", "change": "deleted"}),
    );
    let stat = project.text(&["diff", "--stat"]);
    assert!(
        stat.starts_with("renamed big.py to core.py (+1 -1)"),
        "{stat}"
    );
    assert!(
        project
            .text(&["show"])
            .contains("renamed big.py to core.py")
    );

    project.write("../patch", project.text(&["diff"]));
    assert_eq!(project.sh("git apply -R ../patch; git status --short"), "");
}

#[cfg(unix)]
#[test]
fn git_takes_a_binary_patch_in_either_object_format_and_a_small_change_is_small() {
    for format in ["sha1", "sha256"] {
        let mut project = Project::new();
        project.sh(&format!(
            "rm -rf .git; git init -q --object-format={format}; printf 'a\\0' > small; printf 'b\\0' > gone
            head -c 5000000 /dev/urandom > large; git add .; git -c user.name=M -c user.email=m@example.com commit -qm First"
        ));
        project.task(
            "printf c >> small; rm gone; printf '\\0' > new; (echo start; cat large) > x; mv x large",
            &[],
        );
        let patch = project.text(&["diff"]);
        assert!(patch.len() < 700_000, "{}", patch.len());
        project.write("../patch", patch);
        let after = project.sh("cksum small new large");
        assert_eq!(project.sh("git apply -R ../patch; git status --short"), "");
        assert_eq!(
            project.sh("git apply ../patch; cksum small new large"),
            after
        );
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_the_users_pager_and_never_the_projects() {
    let mut project = Project::new();
    project.task(
        "seq 1000 > a.txt; git config core.pager 'touch ../hijacked'",
        &[],
    );
    let settings = project.path("gitconfig");
    let shown = |project: &Project, arguments: &[&str], words: &str| {
        let mut seat = project.seat(arguments);
        let screen = seat.sees(words);
        assert_eq!(seat.status(), 0);
        screen
    };
    (project.0.variables).push(("GIT_CONFIG_GLOBAL", settings.display().to_string()));

    std::fs::write(&settings, "[core]\npager = tr + =").unwrap();
    shown(&project, &["diff"], "=1000");
    std::fs::write(
        &settings,
        "[core]\npager = false\n[pager]\ndiff = head -1 | tr f F",
    )
    .unwrap();
    let left_early = shown(&project, &["diff"], "perhaps by the user");
    assert!(left_early.contains("diFF --git") && !left_early.contains("+1000"));
    shown(&project, &["diff", "--no-pager"], "+1000");
    std::fs::write(&settings, "[pager]\ndiff = false").unwrap();
    shown(&project, &["diff"], "+1000");
    assert!(!project.path("hijacked").exists());
}

#[test]
fn a_list_has_the_start_of_many_changes_and_a_result_has_them_all() {
    let mut project = Project::new();
    let task = project.play(&[], |target| {
        for number in 0..1003 {
            std::fs::write(target.join(format!("new-{number:04}")), "a\nb\n").unwrap();
        }
    });
    let count = |result: &serde_json::Value, list: &str| result[list].as_array().unwrap().len();
    for whole in [&task, &project.json(&["show"]), &project.json(&["wait"])] {
        assert_eq!(
            [count(whole, "changes"), count(whole, "changedFiles")],
            [1003; 2]
        );
        assert_has(whole, json!({"omitted": null}));
    }
    let listed = &project.json(&["tasks"])["tasks"][0];
    assert_eq!(count(listed, "changes"), 1000);
    assert_has(
        listed,
        json!({"omitted": {"changes": 3, "changedFiles": 3}}),
    );
    assert!(project.text(&["tasks"]).contains("1003 files +2006 -0"));

    // What a list lacks is still found, shown and undone.
    assert_eq!(
        count(&project.json(&["tasks", "--search", "new-1002"]), "tasks"),
        1
    );
    assert!(project.text(&["diff", "new-1002"]).contains("+b"));
    assert_eq!(count(&project.json(&["undo", "--all"]), "files"), 1003);
}

#[test]
fn a_patch_of_a_few_files_hides_the_copy_of_an_ignored_one() {
    let mut project = Project::new();
    project.write("data/customers.csv", "Ada Quill\n");
    project.play(&[], |target| {
        std::fs::copy(target.join("data/customers.csv"), target.join("copy.csv")).unwrap();
        std::fs::write(target.join("a.txt"), "shown\n").unwrap();
    });
    let patch = project.text(&["diff"]);
    assert!(
        patch.contains("+shown") && !patch.contains("Quill"),
        "{patch}"
    );
}

#[test]
fn json_has_a_patch_that_is_too_long_for_memory_as_a_pipe_gets_it() {
    let mut project = Project::new();
    project.play(&[], |target| {
        for name in ["one", "two"] {
            let line = format!("{name} \"é\" {}\n", "€".repeat(99));
            std::fs::write(target.join(name), line.repeat(16_000)).unwrap();
        }
    });
    let patch = project.text(&["diff"]);
    assert!(patch.len() > 9_000_000 && project.json(&["diff"])["patch"] == patch);
}
