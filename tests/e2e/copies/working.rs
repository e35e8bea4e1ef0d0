//! A copy works as its original does, and has nothing that leads back.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::support::project::{Project, sh};
use crate::support::*;

#[test]
fn it_has_the_dependencies_and_no_caches() {
    let mut project = Project::new();
    project.sh(
        r#"mkdir -p web/node_modules/dep web/node_modules/.cache web/node_modules/.bin data build cache
        echo found > web/node_modules/dep/index; touch -t 202001010000 web/node_modules/dep/index a.txt
        echo "exec cat '$PWD/a.txt'" > web/node_modules/.bin/tool; chmod 555 web/node_modules/.bin/tool
        ln -s "$PWD/web" web/node_modules/self; ln -s "../${PWD##*/}/a.txt" round; ln -s ../outside out
        echo outside > ../outside; echo rows > data/rows; touch build/CMakeCache.txt web/node_modules/.cache/x
        touch cache/CACHEDIR.TAG; echo cache/ >> .gitignore; echo "DB=sqlite:///$PWD/dev.db" > .env"#,
    );
    let task = project.isolated("echo changed > a.txt; touch -t 202001010000 a.txt");
    let copy = copy_of(&task);
    assert_eq!(task.get("warnings"), None);
    assert_eq!(copy.metadata().unwrap().mode() & 0o077, 0);
    assert_eq!(
        sh(
            &copy,
            "cat web/node_modules/self/node_modules/dep/index data/rows out round; web/node_modules/.bin/tool"
        ),
        "found\nrows\noutside\nchanged\nchanged\n"
    );
    assert_eq!(
        sh(&copy, "cat .env"),
        format!("DB=sqlite:///{}/dev.db\n", copy.display())
    );
    for cache in ["build", "cache", "web/node_modules/.cache"] {
        assert!(!copy.join(cache).exists(), "{cache}");
    }
    let [old, new] = [project.target(), copy]
        .map(|root| root.join("web/node_modules/dep/index").metadata().unwrap());
    assert!(old.mtime() == new.mtime() && new.nlink() == 1);
}

#[test]
fn a_copy_in_another_project_says_what_does_not_resolve() {
    let mut project = Project::new();
    project.sh(
        r#"git init -q ..; mkdir ../units; echo outside > ../outside; ln -s ../outside out
        echo 'units = { path = "../units" }, gone = { path = "../gone" }' > Cargo.toml"#,
    );
    let task = project.isolated("cat out > seen");
    assert!(copy_of(&task).starts_with(project.path("plugin")));
    assert_says(
        &task["warnings"][0],
        "is in another project. These paths lead nowhere from there:\n  ../units, in Cargo.toml",
    );
    assert!(!task["warnings"].to_string().contains("../gone"));

    sh(&copy_of(&task), r#"echo "$PWD/run.sh" > cron"#);
    project.json(&["apply"]);
    assert_eq!(project.read("seen"), "outside\n");
    assert_eq!(project.read("cron"), project.sh(r#"echo "$PWD/run.sh""#));
}

#[test]
fn its_git_goes_on_where_the_originals_is_and_cannot_push() {
    let mut project = Project::new();
    project.sh(
        r#"git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q; git tag v1
        git remote add pushed ../remote; git config remote.pushed.pushurl ../remote
        git worktree add -q linked; git clone -q . nested; echo stashed >> b.txt; git stash -q
        git checkout -qb side; perl -pi -e s/2/side/ a.txt; git commit -qam Side; git checkout -q main
        perl -pi -e s/2/main/ a.txt; git commit -qam Main; git merge side > /dev/null || true
        mkdir -p .git/hooks; echo "touch '$PWD/hooked'" > .git/hooks/post-commit; chmod +x .git/hooks/post-commit"#,
    );
    let copy = copy_of(&project.isolated("touch new"));
    let look = "git --no-optional-locks status -uno; git log --all --oneline; git stash list; git -C linked log -1";
    assert_eq!(sh(&copy, look), project.sh(look));

    let before = [files(&project.target()), files(&project.path("remote"))];
    sh(
        &copy,
        "git commit -qam Merge; git rev-parse HEAD^2; test -e hooked; git fetch -q origin; git branch -qD linked
        git -C linked checkout -qb theirs; git -C nested fetch -q; git -C nested rev-parse origin/main^2
        for to in origin pushed ../remote; do if git push $to HEAD:refs/heads/new; then exit 1; fi; done",
    );
    assert!(before == [files(&project.target()), files(&project.path("remote"))]);

    assert_eq!(sh(&copy, "find . -type f -links +1"), "");
    project.sh("rm -rf .git");
    sh(&copy, "git fsck --no-progress; git log -p --all");
}

#[test]
fn a_setup_runs_once_in_each_new_copy() {
    let mut project = Project::new();
    let key = project.target().display().to_string();
    project.0.settings = json!({"projects": {key: {"setup": "echo ran >> b.txt"}}});
    let first = project.isolated("echo 1 > one");
    let second = project.follow_up(&first, "cp b.txt seen");
    assert_has(&project.json(&["apply"]), json!({"files": ["one", "seen"]}));
    assert_eq!(project.read("seen").matches("ran").count(), 1);
    assert!(!project.read("b.txt").contains("ran"));
    project.follow_up(&second, "grep ran b.txt");
    project.task("! grep ran b.txt", &[]);

    let sent = project.submitted().len();
    project.write(".env", "API_TOKEN=hunter2-hunter2-hunter2\n");
    let failed = project.json(&["run", "--setup", "cat .env; exit 7", "Do it."]);
    assert_has(&failed, json!({"code": "setup_failed"}));
    assert_says(&failed["message"], "It exited with 7.\nAPI_TOKEN=***");
    let refused = project.json(&["run", "--setup", "true", "--isolate=false", "Do it."]);
    assert_has(&refused, json!({"code": "bad_check"}));
    assert_eq!(project.submitted().len(), sent);
    assert!(files(&project.path("plugin/copies")).is_empty());
}

#[test]
fn a_cancel_ends_the_setup_and_leaves_no_copy() {
    let project = Project::new();
    let owner = project.start(&["run", "--setup", "touch ../begun; sleep 100", "Do it."]);
    until("the setup", || project.path("begun").exists());
    project.json(&["cancel"]);
    assert_has(&finish(owner), json!({"verdict": "cancelled"}));
    assert!(project.submitted().is_empty() && files(&project.path("plugin/copies")).is_empty());
}

#[test]
fn an_environment_that_would_run_the_original_needs_a_setup() {
    let mut project = Project::new();
    project.sh(
        r#"mkdir -p env/Scripts; touch env/pyvenv.cfg; echo '*' > env/.gitignore
        printf 'MZ\0%s' "$PWD/env/Scripts/python.exe" > env/Scripts/pytest.exe"#,
    );
    let refused = project.json(&["run", "--isolate", "Do it."]);
    assert_has(&refused, json!({"code": "needs_setup"}));
    assert_says(&refused["message"], "would run the original:\n  env\n");
    assert!(project.submitted().is_empty());
    project.task("test ! -e env", &["--setup", "true"]);
    assert!(
        fs::read_dir(project.path("plugin/copies"))
            .unwrap()
            .next()
            .is_none()
    );
}

#[test]
fn a_copy_whose_setup_was_killed_is_removed_and_never_used() {
    let mut project = Project::new();
    let setup = "test ! -e ../hang || { touch ../begun; sleep 100; }; touch .env";
    let first = project.task("touch one", &["--setup", setup]);
    fs::remove_dir_all(copy_of(&first)).unwrap();
    for options in [["--follow-up", id(&first)], ["--setup", setup]] {
        project.sh("touch ../hang; rm -f ../begun");
        let mut owner = project.start(&[&["run"], &options[..], &["Do it."]].concat());
        until("the setup", || project.path("begun").exists());
        owner.kill().unwrap();
        owner.wait().unwrap();
    }
    project.sh("rm ../hang");
    project.follow_up(&first, "ls one .env");
    assert_has(&project.json(&["apply"]), json!({"files": ["one"]}));
    assert_eq!(project.sh("ls .. | grep -c project"), "1\n");
}

/// That of an earlier release on macOS has one.
#[test]
fn the_plugin_directory_may_have_a_space() {
    let mut project = Project::new();
    let plugin = project.path("Application Support/plugin");
    project.0.settings = json!({"pluginDir": plugin});
    project.sh("git init -q ..; git branch side $(git commit-tree -m Side HEAD^{tree})");

    let task = project.isolated("echo new > new; git add new; git commit -qm New");
    assert!(copy_of(&task).starts_with(&plugin));
    assert_has(
        &project.json(&["apply", "--branch", "work"]),
        json!({"exit": 0}),
    );
    assert_eq!(project.sh("git show work:new"), "new\n");

    project.task("git branch -qD side; git gc -q --prune=now", &[]);
    assert_has(&project.json(&["undo"]), json!({"exit": 0}));
    assert_eq!(project.sh("git log --format=%s side"), "Side\n");
}
