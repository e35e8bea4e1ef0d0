//! The real OMP, or Pi, over its RPC mode, with a home of its own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::model::{Model, calls, text_of};
use crate::packages::{BUILD, BUN, OMP};
use crate::support::{Scratch, eventually};

pub(crate) const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
/// The types of a Task's push, and of what `/freebuff` shows.
pub(crate) const PUSH: &str = "freebuff-result";
pub(crate) const OUTPUT: &str = "freebuff-output";

/// Bun, set up to run a host on `model` that reaches for nothing else.
pub(crate) fn bun(scratch: &Scratch, model: &Model) -> Command {
    runtime(&BUN, scratch, model)
}

/// The same with another program that runs JavaScript.
pub(crate) fn runtime(program: &Path, scratch: &Scratch, model: &Model) -> Command {
    let home = scratch.path("home");
    let mock = json!({"baseUrl": format!("{}/v1", model.url()), "api": "openai-completions", "apiKey": "none", "models": [
        {"id": "m", "name": "m", "contextWindow": 200_000, "maxTokens": 4096},
        {"id": "other", "name": "other", "reasoning": true, "contextWindow": 200_000, "maxTokens": 4096},
    ]});
    // `quiet` drops the welcome. While that is animated, OMP cuts the top off a card that doesn't fit below it.
    let config = json!({
        "startup": {"checkUpdate": false, "setupWizard": false, "quiet": true},
        "marketplace": {"autoUpdate": "off"}, "dev": {"autoqa": false}, "modelRoles": {"default": "mock/m"},
        "disabledProviders": ["ollama", "llama.cpp", "lm-studio"],
    });
    for (file, content) in [
        (".omp/agent/config.yml", config),
        (
            ".omp/agent/models.yml",
            json!({"providers": {"mock": mock}}),
        ),
        (
            ".pi/agent/models.json",
            json!({"providers": {"mock": mock}}),
        ),
    ] {
        fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
        fs::write(home.join(file), content.to_string()).unwrap();
    }

    // Only what a process needs is inherited, so that no real provider's key is.
    let mut command = Command::new(program);
    let environment = scratch.env();
    let needed = [
        "PATH",
        "PATHEXT",
        "SYSTEMROOT",
        "COMSPEC",
        "TEMP",
        "TMPDIR",
        "GIT_CEILING_DIRECTORIES",
        "PI_FREEBUFF_RUNNER_JSON",
        "STAND_IN_PAINTS_CELLS",
    ];
    command.env_clear().envs(
        needed
            .into_iter()
            .filter_map(|name| Some((name, environment.get(name)?))),
    );
    command.envs([
        ("HOME", &home),
        ("USERPROFILE", &home),
        ("LOCALAPPDATA", &home),
        ("PI_FREEBUFF_BUILD", &BUILD),
    ]);
    command.envs([
        ("PI_NO_TITLE", "1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("DO_NOT_TRACK", "1"),
        ("NO_PROXY", "127.0.0.1"),
    ]);
    command
        .envs([("HTTP_PROXY", model.url()), ("HTTPS_PROXY", model.url())])
        .current_dir(scratch.target());
    command
}

/// A running host.
pub(crate) struct Omp {
    pub(crate) child: Child,
    events: Arc<Mutex<Vec<Value>>>,
    /// How many of the events have been waited past.
    read: usize,
}

impl Omp {
    /// For a person who has accepted the notice on the terms.
    pub(crate) fn start(scratch: &Scratch, model: &Model) -> Self {
        scratch.accept_terms();
        Self::launch(&mut bun(scratch, model), &OMP, &[])
    }

    pub(crate) fn launch(bun: &mut Command, host: &Path, args: &[&str]) -> Self {
        Self::with_extension(bun, host, PACKAGE, args)
    }

    pub(crate) fn with_extension(
        bun: &mut Command,
        host: &Path,
        extension: &str,
        args: &[&str],
    ) -> Self {
        bun.arg(host)
            .args(["--mode", "rpc", "-e"])
            // Under Wine it has no drive yet.
            .arg(std::path::absolute(extension).unwrap())
            .args(args);
        let mut child = bun
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let events = Arc::<Mutex<Vec<_>>>::default();
        let heard = events.clone();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| {
                heard
                    .lock()
                    .unwrap()
                    .extend(serde_json::from_str(&line).ok())
            });
        });
        let mut omp = Self {
            child,
            events,
            read: 0,
        };
        omp.ask(json!({"type": "get_state"}));
        omp
    }

    pub(crate) fn send(&mut self, command: &Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    /// Sends a command, and returns its response's data. No event is waited past.
    pub(crate) fn ask(&mut self, command: Value) -> Value {
        let read = self.read;
        let now = self.events.lock().unwrap().len();
        self.send(&command);
        self.read = now;
        let response = self.next("a response", |event| {
            event["type"] == "response" && event["command"] == command["type"]
        });
        assert_eq!(response["success"], true, "{response}");
        self.read = read;
        response["data"].clone()
    }

    /// Waits for the next event that `matches`.
    #[track_caller]
    pub(crate) fn next(&mut self, what: &str, matches: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || {
            let events = self.events.lock().unwrap();
            let Some(skipped) = events[self.read..].iter().position(&matches) else {
                assert!(
                    self.child.try_wait().unwrap().is_none(),
                    "the host exited before {what}"
                );
                return None;
            };
            self.read += skipped + 1;
            Some(events[self.read - 1].clone())
        })
    }

    /// Gives this answer to the next dialog, and returns that dialog.
    #[track_caller]
    pub(crate) fn answer(&mut self, method: &str, mut answer: Value) -> Value {
        let dialog = self.next("a dialog", |event| event["method"] == method);
        answer["type"] = json!("extension_ui_response");
        answer["id"] = dialog["id"].clone();
        self.send(&answer);
        dialog
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.events.lock().unwrap().clone()
    }

    /// Each text that a status bar has had. It is empty where one was taken away.
    pub(crate) fn status_bars(&self) -> Vec<String> {
        let events = self.events().into_iter();
        let bars = events.filter(|event| event["method"] == "setStatus");
        let text = |bar: Value| bar["statusText"].as_str().unwrap_or_default().to_owned();
        bars.map(text).collect()
    }

    pub(crate) fn wait_idle(&mut self) {
        crate::support::until("the host to be idle", || {
            self.ask(json!({"type": "get_state"}))["isStreaming"] == false
        });
    }

    /// Sends a prompt once the host is idle. Earlier events are waited past.
    pub(crate) fn prompt(&mut self, message: &str) {
        self.wait_idle();
        self.read = self.events.lock().unwrap().len();
        self.send(&json!({"type": "prompt", "message": message, "streamingBehavior": "followUp"}));
    }

    /// Has the model start one call.
    pub(crate) fn begin(&mut self, tool: &str, arguments: Value) {
        self.prompt(&calls(&json!([[[tool, arguments]]])));
        self.next("the call", |event| event["type"] == "tool_execution_start");
    }

    /// The next result's details, with its `text` and `isError`.
    #[track_caller]
    pub(crate) fn result(&mut self) -> Value {
        let event = self.next("a result", |event| event["type"] == "tool_execution_end");
        let mut result = event["result"]["details"].clone();
        result["text"] = json!(text_of(&event["result"]));
        result["isError"] = json!(event["isError"] == true || event["result"]["isError"] == true);
        result
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        let result = self.result();
        self.next("the end of the turn", |event| event["type"] == "agent_end");
        result
    }

    /// The session's messages of one custom type.
    pub(crate) fn messages(&mut self, custom_type: &str) -> Vec<Value> {
        let messages = self.ask(json!({"type": "get_messages"}))["messages"].take();
        messages
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["customType"] == custom_type)
            .cloned()
            .collect()
    }

    /// Runs a slash command, and returns the message that it shows.
    pub(crate) fn command(&mut self, line: &str, custom_type: &str) -> Value {
        let before = self.messages(custom_type).len();
        self.prompt(line);
        eventually("the command's output", || {
            self.messages(custom_type)
                .get(before)
                .map(|message| message["content"].clone())
        })
    }

    pub(crate) fn session_file(&mut self) -> String {
        self.ask(json!({"type": "get_state"}))["sessionFile"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Closes its input, and waits for it to exit by itself.
    pub(crate) fn quit(mut self) {
        drop(self.child.stdin.take());
        assert!(eventually("the host to exit", || self.child.try_wait().unwrap()).success());
    }
}

impl Drop for Omp {
    fn drop(&mut self) {
        // It may have exited already, and a panic here would hide the test's own.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
