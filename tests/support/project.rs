//! A project, and Tasks whose one command really runs there.
//!
//! Wine has neither git nor `sh`. A test that is to run there too plays its commands itself.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command};

use serde_json::{Value, json};

use super::{Scratch, finish, id, steps, until};

/// It has the files `a.txt` and `b.txt`, with the lines 1 to 9. On Unix they are committed.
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
        for name in ["a.txt", "b.txt"] {
            project.write(name, "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
        }
        project.write(".gitignore", ".env\n*.log\nbuild/\ndata/\nnode_modules/\n");
        if cfg!(unix) {
            project.sh(
                "git init -qb main; git config user.name Me; git config user.email me@example.com
                git config commit.gpgsign false; git add .; git commit -qm First",
            );
        }
        project
    }

    #[track_caller]
    pub(crate) fn sh(&self, line: &str) -> String {
        sh(&self.target(), line)
    }

    /// Runs a Task with these options, whose turn has these steps and then an answer.
    pub(crate) fn turn(&mut self, turn: Vec<Value>, options: &[&str]) -> Value {
        finish(self.start_turn(turn, options))
    }

    fn start_turn(&mut self, mut turn: Vec<Value>, options: &[&str]) -> Child {
        turn.push(json!({"answer": "Done."}));
        self.0.script = steps(turn.into());
        self.0.script["launcher"] = json!(false);
        self.start(&[&["run"], options, &["Do the work."]].concat())
    }

    /// The same with one command, which the test plays. It is given the folder that the Task is in.
    pub(crate) fn play(&mut self, options: &[&str], command: impl FnOnce(&Path)) -> Value {
        let turn = vec![self.gate("played"), json!({"tool": "run_terminal_command"})];
        let owner = self.start_turn(turn, options);
        let mut task = Value::Null;
        until("the Ack", || {
            task = self.json(&["status"])["activeTask"].take();
            task["phase"] == "working"
        });
        let shown = self.json(&["show", id(&task)]);
        command(&shown["copy"].as_str().map_or(self.target(), Into::into));
        self.open("played");
        let result = finish(owner);
        fs::remove_file(self.path("played")).unwrap();
        result
    }

    /// An isolated Task whose command makes these empty files.
    pub(crate) fn touch_in_copy(&mut self, names: &[&str]) -> Value {
        self.play(&["--isolate"], |copy| {
            for name in names {
                fs::write(copy.join(name), "").unwrap();
            }
        })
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
