//! A git project, and Tasks whose one command really runs there.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Scratch, id, steps};

/// It has the committed files `a.txt` and `b.txt`, with the lines 1 to 9.
pub(crate) struct Project(pub(crate) Scratch);

impl Deref for Project {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Project {
    pub(crate) fn new() -> Self {
        Self::of(Scratch::new(json!({})))
    }

    pub(crate) fn of(scratch: Scratch) -> Self {
        let project = Self(scratch);
        project.sh(
            "git init -qb main; git config user.name Me; git config user.email me@example.com
            git config commit.gpgsign false; seq 9 > a.txt; seq 9 > b.txt
            printf '.env\\n*.log\\nbuild/\\ndata/\\nnode_modules/\\n' > .gitignore; git add .; git commit -qm First",
        );
        project
    }

    #[track_caller]
    pub(crate) fn sh(&self, line: &str) -> String {
        sh(&self.target(), line)
    }

    /// Runs a Task with these options, whose turn has these steps and then an answer.
    pub(crate) fn turn(&mut self, mut turn: Vec<Value>, options: &[&str]) -> Value {
        turn.push(json!({"answer": "Done."}));
        self.0.script = steps(turn.into());
        self.0.script["launcher"] = json!(false);
        self.json(&[&["run"], options, &["Do the work."]].concat())
    }

    /// The same with one command, which must succeed.
    #[track_caller]
    pub(crate) fn task(&mut self, line: &str, options: &[&str]) -> Value {
        let result = self.turn(vec![json!({"shell": format!("set -e; {line}")})], options);
        assert_eq!(result["runs"][0]["exitCode"], 0, "{result:#}");
        result
    }

    #[track_caller]
    pub(crate) fn isolated(&mut self, line: &str) -> Value {
        self.task(line, &["--isolate"])
    }

    #[track_caller]
    pub(crate) fn follow_up(&mut self, earlier: &Value, line: &str) -> Value {
        self.task(line, &["--follow-up", id(earlier)])
    }

    pub(crate) fn work_state(&self, task: &Value) -> Value {
        self.json(&["show", id(task)])["workState"].take()
    }
}

#[track_caller]
pub(crate) fn sh(folder: &Path, line: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", line]).current_dir(folder);
    let output = shell
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
