//! Real projects run their tests in a copy, with no setting, and those test the copy.

use serde_json::json;

use crate::support::project::{Project, sh};
use crate::support::{Scratch, assert_has, assert_says, copy_of, files};

/// A project that the kernel can guard, and then one that it doesn't.
fn confined_and_not() -> [Project; 2] {
    [true, false].map(|is_confined| {
        let mut project = Project::of(Scratch::guarded(json!({})));
        project.0.settings["confine"] = json!(is_confined);
        project
    })
}

/// The `tests` pass in a copy, and fail there with the planted `bug`. Neither changes the original.
fn finds_the_bug(project: &mut Project, tests: &str, bug: &str, failure: &str) {
    project.sh("git add -A; git commit -qm Project");
    let before = files(&project.target());
    let options = ["--isolate", "--check", tests];
    let sound = project.task(tests, &options);
    assert_eq!(sound["check"]["passed"], true, "{sound:#}");
    assert_eq!(sound.get("warnings"), None);
    assert_eq!(sound["confined"], project.settings["confine"]);

    let planted = project.task(bug, &options);
    assert_has(&planted, json!({"exit": 1, "original": {"changed": []}}));
    assert_says(&planted["check"]["output"], failure);
    assert!(files(&project.target()) == before);
}

pub(crate) fn an_npm_workspace_tests_its_copy() {
    for mut project in confined_and_not() {
        let root = json!({"workspaces": ["packages/*"], "devDependencies": {"mocha": "10"}, "scripts": {"test": "mocha packages/app"}});
        project.write("package.json", root.to_string());
        project.write("packages/sum/package.json", r#"{"name": "@own/sum"}"#);
        project.write(
            "packages/sum/index.js",
            "module.exports = (a, b) => a + b;\n",
        );
        project.write(
            "packages/app/test.js",
            "it('adds', () => require('assert').equal(require('@own/sum')(2, 3), 5));\n",
        );
        project.sh("npm install --no-audit --no-fund");
        finds_the_bug(
            &mut project,
            "npm test",
            "perl -pi -e 's/[+]/-/' packages/sum/index.js",
            "1 failing",
        );
    }
}

fn python_project(project: &Project, environment: &str, package: &str) {
    project.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n");
    project.write(
        &format!("{package}/__init__.py"),
        "def add(a, b): return a + b\n",
    );
    project.write(
        "tests/test_app.py",
        "import app\ndef test_add(): assert app.add(2, 3) == 5\n",
    );
    project.sh(&format!(
        "printf '.venv\\n*.egg-info\\n__pycache__\\n' >> .gitignore
        python3 -m venv {environment}; {environment}/bin/pip install -q pytest -e ."
    ));
}

pub(crate) fn an_editable_install_tests_its_copy() {
    // setuptools installs the one with a path file, and the other with a finder.
    for (mut project, package) in confined_and_not().into_iter().zip(["src/app", "app"]) {
        python_project(&project, ".venv", package);
        let bug = format!("perl -pi -e 's/a [+] b/a - b - 0/' {package}/__init__.py");
        finds_the_bug(&mut project, ".venv/bin/pytest -q", &bug, "1 failed");

        project
            .isolated(". .venv/bin/activate; pip uninstall -qy pytest; test ! -e .venv/bin/pytest");
        project.sh(".venv/bin/pytest -q");
    }
}

pub(crate) fn an_environment_outside_the_project_tests_its_copy() {
    for (mut project, package) in confined_and_not().into_iter().zip(["app", "src/app"]) {
        python_project(&project, "../environment", package);
        let path = format!(
            "{}:{}",
            project.path("environment/bin").display(),
            std::env::var("PATH").unwrap()
        );
        project.0.variables.push(("PATH", path));
        let bug = format!("perl -pi -e 's/a [+] b/a - b - 0/' {package}/__init__.py");
        finds_the_bug(&mut project, "pytest -q", &bug, "1 failed");
    }
}

pub(crate) fn a_crate_with_a_neighbour_tests_its_copy() {
    for mut project in confined_and_not() {
        let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
        project.write("../units/Cargo.toml", manifest("units"));
        project.write("../units/src/lib.rs", "pub const DOZEN: u32 = 12;\n");
        project.write(
            "Cargo.toml",
            manifest("app") + "[dependencies]\nunits.path = '../units'\n",
        );
        let code = "pub fn eggs() -> u32 { units::DOZEN + 1 }\n#[test] fn counts() { assert_eq!(eggs(), 13); }\n";
        project.write("src/lib.rs", code);
        project.sh("echo target >> .gitignore; CARGO_TARGET_DIR=target cargo test -q --lib");

        // The stand-in has a home of its own, and this variable must lead into the copy.
        let target = project.target().join("target").display().to_string();
        let rustup = project.sh("rustup show home").trim().to_owned();
        project
            .0
            .variables
            .extend([("CARGO_TARGET_DIR", target), ("RUSTUP_HOME", rustup)]);
        finds_the_bug(
            &mut project,
            "cargo test -q --lib",
            "perl -pi -e 's/[+] 1/+ 2/' src/lib.rs",
            "1 failed",
        );
    }
}

pub(crate) fn encrypted_and_large_files_work_in_a_copy_and_on_a_branch() {
    for mut project in confined_and_not() {
        project.sh(
            "git-crypt init; git lfs install --local; git lfs track '*.bin'
            echo 'vault filter=git-crypt diff=git-crypt' >> .gitattributes; seq 9 > vault; echo old > model.bin
            git add -A; git commit -qm Old; echo new > model.bin; git commit -qam New; echo mine >> vault",
        );
        let task = project.isolated(
            "git stash -q; git stash pop -q; git checkout -q HEAD~ -- model.bin; grep -x old model.bin
            echo newer > model.bin; perl -pi -e s/2/two/ vault; git commit -qam Both; perl -pi -e s/4/four/ vault",
        );
        assert_eq!(sh(&copy_of(&task), "git status --short"), " M vault\n");
        assert_has(
            &project.json(&["apply"]),
            json!({"files": ["model.bin", "vault"]}),
        );
        assert_eq!(
            project.read("vault"),
            "1\ntwo\n3\nfour\n5\n6\n7\n8\n9\nmine\n"
        );

        let id = crate::support::id(&task);
        assert_has(
            &project.json(&["apply", id, "--branch", "work"]),
            json!({"exit": 0}),
        );
        assert!(!copy_of(&task).exists());
        project.sh("for commit in work work~; do git show $commit:model.bin | grep git-lfs; git cat-file blob $commit:vault | grep -a GITCRYPT; done > /dev/null");
        assert_eq!(
            project.sh("git checkout -qf work; cat vault model.bin"),
            "1\ntwo\n3\nfour\n5\n6\n7\n8\n9\nnewer\n"
        );
    }
}
