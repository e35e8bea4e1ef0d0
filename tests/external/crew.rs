//! A controller in the real OMP, with its Workers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use machine::Pid;
use pi_freebuff::system::processes;
use serde_json::{Value, json};

use crate::model::{Model, calls};
use crate::omp::{Omp, bun};
use crate::packages::OMP;
use crate::support::{Scratch, assert_has, eventually, until};

pub(crate) const EVENT: &str = "pi-terminal-worker:event";
pub(crate) const OUTPUT: &str = "pi-terminal-worker:output";
/// The value of a variable that every controller has.
pub(crate) const SECRET: &str = "sk-never-logged";

/// Dropping it ends the Workers, which would outlive their controller.
pub(crate) struct Crew {
    pub(crate) omp: Omp,
    pub(crate) model: Model,
    pub(crate) scratch: Scratch,
    tmux: Option<PathBuf>,
}

/// A turn that reports a result.
pub(crate) fn completes(summary: &str) -> Value {
    json!([["worker_report", {"status": "completed", "summary": summary, "tests": [{"command": "make", "passed": true}]}]])
}

pub(crate) fn writes(path: &str) -> Value {
    json!([["write", {"path": path, "content": "text\n"}]])
}

/// A turn that lasts until [`Crew::open`].
pub(crate) fn waits_for(gate: &str) -> Value {
    json!([["bash", {"command": format!("until [ -e .git/{gate} ]; do sleep 0.1; done")}]])
}

pub(crate) fn is_running(pid: &Value) -> bool {
    processes::identify(Pid(pid.as_u64().unwrap().try_into().unwrap())).is_some()
}

impl Crew {
    pub(crate) fn new() -> Self {
        Self::on(&OMP, &[], false)
    }

    /// With `windows`, the controller is in a tmux server of its own.
    pub(crate) fn on(host: &Path, args: &[&str], windows: bool) -> Self {
        Self::with(Scratch::new(json!({})), host, args, windows)
    }

    /// The controller starts once `prepare` has written the project's files.
    pub(crate) fn in_project(host: &Path, args: &[&str], prepare: impl Fn(&Scratch)) -> Self {
        let scratch = Scratch::new(json!({}));
        prepare(&scratch);
        Self::with(scratch, host, args, false)
    }

    /// For a controller that is running already.
    pub(crate) fn around(omp: Omp, model: Model, scratch: Scratch) -> Self {
        Self {
            omp,
            model,
            scratch,
            tmux: None,
        }
    }

    fn with(scratch: Scratch, host: &Path, args: &[&str], windows: bool) -> Self {
        let model = Model::start();
        scratch.git(&["init", "--quiet"]);
        let tmux = windows.then(|| scratch.path("tmux"));
        let mut command = bun(&scratch, &model);
        command.env("SOME_API_KEY", SECRET).env("PI_OFFLINE", "1");
        command.envs(
            tmux.iter()
                .map(|socket| ("TMUX", format!("{},0,0", socket.display()))),
        );
        let crew = Self {
            omp: Omp::launch(&mut command, host, args),
            model,
            scratch,
            tmux,
        };
        if windows {
            crew.tmux(&[
                "-f",
                "/dev/null",
                "new-session",
                "-d",
                "-x",
                "100",
                "-y",
                "30",
                "cat",
            ]);
        }
        crew
    }

    pub(crate) fn tmux(&self, args: &[&str]) -> String {
        let output = Command::new("tmux")
            .arg("-uS")
            .args(&self.tmux)
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Starts a Worker whose model takes these turns, and returns its id.
    #[track_caller]
    pub(crate) fn start(&mut self, turns: Value, mut arguments: Value) -> String {
        arguments["task"] = json!(calls(&turns));
        arguments["title"] = json!(arguments["title"].as_str().unwrap_or("A Worker"));
        let started = self.omp.call("worker_start", arguments);
        assert_has(
            &started,
            json!({"isError": false, "lifecycleState": "connected", "revision": 1}),
        );
        started["workerId"].as_str().unwrap().to_owned()
    }

    pub(crate) fn send(&mut self, id: &str, kind: &str, turns: Value) -> Value {
        self.omp.call(
            "worker_send",
            json!({"workerId": id, "kind": kind, "message": calls(&turns)}),
        )
    }

    pub(crate) fn close(&mut self, id: &str, disposition: &str) -> Value {
        self.omp.call(
            "worker_close",
            json!({"workerId": id, "disposition": disposition}),
        )
    }

    #[track_caller]
    pub(crate) fn accept(&mut self, id: &str) {
        let closed = self.close(id, "accepted");
        assert_has(
            &closed,
            json!({"isError": false, "taskState": "accepted", "lifecycleState": "closed"}),
        );
        assert!(!is_running(&closed["pid"]));
    }

    pub(crate) fn open(&self, gate: &str) {
        fs::write(self.scratch.target().join(".git").join(gate), "").unwrap();
    }

    /// The details of what has been pushed for one Worker.
    pub(crate) fn pushed(&mut self, id: &str) -> Vec<Value> {
        let details = self
            .omp
            .messages(EVENT)
            .into_iter()
            .map(|mut push| push["details"].take());
        details.filter(|notice| notice["workerId"] == id).collect()
    }

    /// Waits for a Worker's push with this number, from 1, which must be its last so far.
    #[track_caller]
    pub(crate) fn push(&mut self, id: &str, number: usize) -> Value {
        let mut pushed = eventually("a push", || {
            Some(self.pushed(id)).filter(|pushed| pushed.len() >= number)
        });
        assert_eq!(pushed.len(), number, "{pushed:#?}");
        pushed.pop().unwrap()
    }

    /// The Workers that are running, as the command line lists them.
    pub(crate) fn running(&self) -> Vec<Value> {
        self.scratch.json(&["workers"])["workers"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    /// Waits until a Worker's timeline has these words, and returns what `show` gives then.
    #[track_caller]
    pub(crate) fn shows(&self, id: &str, words: &str) -> Value {
        eventually(words, || {
            Some(self.scratch.json(&["show", id]))
                .filter(|shown| shown["timeline"].to_string().contains(words))
        })
    }

    /// No Worker is left, and all `count` of them replay from an intact log.
    #[track_caller]
    pub(crate) fn assert_clean(&self, count: usize) {
        until("every stream to be sealed", || self.running().is_empty());
        assert_has(
            &self.scratch.json(&["replay", "--all"]),
            json!({"reproduced": true, "total": count}),
        );
        assert_has(&self.scratch.json(&["log", "verify"]), json!({"ok": true}));
        assert_eq!(
            fs::read_dir(self.scratch.path("plugin/tickets"))
                .into_iter()
                .flatten()
                .count(),
            0
        );
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for id in self
            .running()
            .iter()
            .filter_map(|worker| worker["workerId"].as_str())
        {
            if std::thread::panicking() {
                eprintln!(
                    "{}\n{}",
                    self.scratch.text(&["show", "--timeline", id]),
                    self.scratch.text(&["screen", id])
                );
            }
            self.scratch.text(&["workers", "end", id]);
        }
        if let Some(socket) = &self.tmux {
            // The server exits by itself with its last window.
            let _ = Command::new("tmux")
                .arg("-S")
                .arg(socket)
                .arg("kill-server")
                .output();
        }
    }
}
