//! Runs the real binary on the stand-in, in a scratch directory.

#![allow(dead_code, reason = "each test binary uses a part")]

mod holders;
pub(crate) mod kills;
pub(crate) mod project;
mod seat;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use machine::Pid;
use pi_freebuff::config::Config;
use pi_freebuff::doctor::StandInSetup;
use pi_freebuff::system::Environment;
use pi_freebuff::system::processes;
use serde_json::{Value, json};
use stand_in::{KeyKind, Note};

pub(crate) use self::seat::Seat;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_pi-freebuff");

const POLL: Duration = Duration::from_millis(10);

/// Polls until `probe` gives a value. The limit only keeps a broken test from hanging.
fn patiently<T>(pause: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(90) {
        if let Some(value) = probe() {
            return Some(value);
        }
        std::thread::sleep(pause);
    }
    None
}

#[track_caller]
pub(crate) fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = patiently(POLL, probe) else {
        panic!("gave up waiting for {what}")
    };
    value
}

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Removes a file or a folder. Wine refuses that while a snapshot lists the folder.
#[track_caller]
pub(crate) fn remove(path: &Path) {
    let remove = || fs::remove_dir_all(path).or_else(|_| fs::remove_file(path));
    until(&format!("{} to go", path.display()), || remove().is_ok());
}

/// Asserts that `actual` has the fields of `expected`, at every depth. `null` means absent.
#[track_caller]
pub(crate) fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match expected {
            Value::Object(fields) => fields.iter().all(|(name, value)| has(&actual[name], value)),
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nin {actual:#}");
}

#[track_caller]
pub(crate) fn assert_says(text: &Value, words: &str) {
    assert!(
        text.as_str().is_some_and(|text| text.contains(words)),
        "{words:?} is not in {text}"
    );
}

/// How many rounds a stress test runs: `quick`, unless the variable `name` says.
pub(crate) fn size(name: &str, quick: usize) -> usize {
    std::env::var(name).map_or(quick, |size| size.parse().unwrap())
}

/// The content of every file under `dir`. A link counts as its destination's name.
pub(crate) fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |entry: fs::DirEntry| match fs::read_link(entry.path()) {
        Ok(destination) => [(
            entry.path(),
            destination.into_os_string().into_encoded_bytes(),
        )]
        .into(),
        Err(_) if entry.path().is_dir() => files(&entry.path()),
        Err(_) => [(entry.path(), fs::read(entry.path()).unwrap())].into(),
    };
    fs::read_dir(dir)
        .unwrap()
        .map(Result::unwrap)
        .flat_map(read)
        .collect()
}

/// A script whose every turn has these steps.
pub(crate) fn steps(steps: Value) -> Value {
    json!({"turns": [{"steps": steps}]})
}

/// A script in which a Task whose prompt says "slow" runs until [`Scratch::release`], and then
/// takes `last`.
pub(crate) fn gated(last: Value) -> Scratch {
    let steps = json!([{"tool": "read_files"}, {"waitFor": "go"}, last]);
    Scratch::new(json!({"turns": [{"when": "slow", "steps": steps}]}))
}

/// For [`Scratch::run_command`].
pub(crate) fn commanded() -> Scratch {
    Scratch::new(steps(
        json!([{"waitFor": "../commanded"}, {"tool": "run_terminal_command"}, {"answer": "Done."}]),
    ))
}

pub(crate) fn slow() -> Scratch {
    gated(json!({"answer": "The slow answer."}))
}

/// A setup, with the stand-in's script and the product's settings.
pub(crate) struct Scratch {
    setup: StandInSetup,
    pub(crate) script: Value,
    pub(crate) settings: Value,
    /// More of the caller's own variables.
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl Deref for Scratch {
    type Target = StandInSetup;

    fn deref(&self) -> &StandInSetup {
        &self.setup
    }
}

impl Scratch {
    /// Unless the script asks for one there is no launcher, whose child init may be slow to reap.
    pub(crate) fn new(mut script: Value) -> Self {
        script["launcher"] = json!(script["launcher"] == true);
        Self {
            setup: StandInSetup::new(&Environment::current(), Path::new(BINARY)).unwrap(),
            script,
            settings: json!({}),
            variables: Vec::new(),
        }
    }

    /// One whose script is too long for a variable.
    pub(crate) fn long(script: Value) -> Self {
        let mut scratch = Self::new(script);
        let file = scratch.path("script.json");
        fs::write(&file, scratch.script.take().to_string()).unwrap();
        scratch.with(json!({"env": {stand_in::SCRIPT_VAR: file}}))
    }

    /// One in a new folder of the home directory. A confined Task could write to all of one in the
    /// temporary folder or in `CARGO_TARGET_DIR`.
    pub(crate) fn guarded(script: Value) -> Self {
        let environment = Environment::current();
        let parent = environment.home().unwrap();
        let setup = StandInSetup::new_in(&parent, &environment, Path::new(BINARY)).unwrap();
        let notes = setup.path("notes.jsonl");
        fs::write(&notes, "").unwrap();
        Self {
            setup,
            ..Self::new(script).with(json!({"writable": [notes]}))
        }
    }

    pub(crate) fn with(mut self, settings: Value) -> Self {
        self.settings = settings;
        self
    }

    pub(crate) fn env(&self) -> Environment {
        let environment = self.setup.environment(&self.script, self.settings.clone());
        (self.variables.iter()).fold(environment, |all, (name, value)| all.with(name, value))
    }

    pub(crate) fn config(&self) -> Config {
        Config::load(&self.env()).unwrap()
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("plugin/events.db")).unwrap()
    }

    pub(crate) fn sql(&self, statements: &str) {
        self.database().execute_batch(statements).unwrap();
    }

    #[track_caller]
    pub(crate) fn remove(&self, path: &str) {
        remove(&self.target().join(path));
    }

    /// It is as patient as [`remove`].
    #[track_caller]
    pub(crate) fn rename(&self, from: &str, to: &str) {
        let rename = || fs::rename(self.target().join(from), self.target().join(to));
        until(&format!("{from} to move"), || rename().is_ok());
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(args)
            .current_dir(self.target())
            .envs(self.env().iter());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Starts a command with `--json`.
    pub(crate) fn start(&self, args: &[&str]) -> Child {
        self.command(&[&["--json"], args].concat()).spawn().unwrap()
    }

    /// A command's JSON, with its exit status as `exit`.
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        finish(self.start(args))
    }

    /// Starts a command in a terminal, as a person would.
    pub(crate) fn seat(&self, args: &[&str]) -> Seat {
        Seat::new(BINARY, args, &self.target(), &self.env())
    }

    pub(crate) fn accept_terms(&self) {
        store::Log::open(&self.config().plugin_dir)
            .unwrap()
            .note(&store::Note::TermsShown)
            .unwrap();
    }

    /// Ends a halt, as `resume` does once a person has agreed.
    pub(crate) fn resume(&self) {
        store::Log::open(&self.config().plugin_dir)
            .unwrap()
            .resume()
            .unwrap();
    }

    pub(crate) fn run(&self, prompt: &str) -> Value {
        self.json(&["run", prompt])
    }

    pub(crate) fn run_with_input(&self, input: &[u8]) -> Value {
        let mut child = self
            .command(&["run", "-", "--json"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        // It stops reading once the input is too long.
        let _ = child.stdin.take().unwrap().write_all(input);
        finish(child)
    }

    /// A command's standard output.
    pub(crate) fn text(&self, args: &[&str]) -> String {
        String::from_utf8(self.command(args).output().unwrap().stdout).unwrap()
    }

    /// Starts a Task, and waits for its Ack.
    pub(crate) fn start_working(&self, prompt: &str) -> Child {
        let mut child = self.start(&["run", prompt]);
        let is_working = || self.json(&["status"])["activeTask"]["phase"] == "working";
        if patiently(POLL, || is_working().then_some(())).is_none() {
            child.kill().unwrap();
            panic!(
                "gave up waiting for the Ack: {:?}",
                child.wait_with_output()
            );
        }
        child
    }

    /// Starts a Task behind those that are in flight, and returns its process and its id.
    pub(crate) fn start_queued(&self, prompt: &str) -> (Child, String) {
        let queued = || {
            self.json(&["status"])["queue"]["taskIds"]
                .as_array()
                .unwrap()
                .clone()
        };
        let before = queued();
        let child = self.start(&["run", prompt]);
        let id = eventually("a place in the queue", || {
            queued().into_iter().find(|id| !before.contains(id))
        });
        (child, id.as_str().unwrap().to_owned())
    }

    /// Lets every `{"waitFor": "go"}` step go on.
    pub(crate) fn release(&self) {
        fs::write(self.target().join("go"), "").unwrap();
    }

    /// An instruction that holds a turn until [`Scratch::open`] is called with this name.
    pub(crate) fn gate(&self, name: &str) -> Value {
        json!({"waitFor": self.path(name)})
    }

    pub(crate) fn open(&self, gate: &str) {
        fs::write(self.path(gate), "").unwrap();
    }

    /// Waits until the newest Task's timeline has these words.
    #[track_caller]
    pub(crate) fn until_shown(&self, words: &str) {
        until(words, || self.text(&["show", "--timeline"]).contains(words));
    }

    /// Waits until the newest Task has recorded the files as they are after this step. What is
    /// saved from then on is not from that step's time.
    #[track_caller]
    pub(crate) fn until_snapshot_after(&self, step: usize) {
        eventually("a step's snapshot", || {
            let export = self.text(&["export"]);
            let events = export.lines().map(|line| line.parse::<Value>().unwrap());
            let events = Vec::from_iter(events);
            let is_step = |event: &&Value| event["payload"]["step"]["isMain"] == true;
            let steps = Vec::from_iter(events.iter().filter(is_step));
            // A command's time lasts until the system has surely reported its last write.
            let end_of = |step: &&Value| match step["payload"]["step"]["reach"].as_str() {
                Some("nothing") => step["at"].as_u64(),
                _ => Some(step["at"].as_u64()? + 300),
            };
            let due = steps.get(..step)?.iter().filter_map(end_of).max()?;
            let is_it = |event: &Value| event["payload"]["snapshot"]["begun"].as_u64() >= Some(due);
            events.iter().any(is_it).then_some(())
        });
    }

    /// Runs a command with `--json` from outside the Target.
    pub(crate) fn json_outside(&self, args: &[&str]) -> Value {
        let mut command = self.command(&[&["--json"], args].concat());
        parse(&command.current_dir(self.path("")).output().unwrap())
    }

    pub(crate) fn keys(&self) -> Vec<KeyKind> {
        self.notes()
            .into_iter()
            .filter_map(|note| {
                if let Note::Key { key, .. } = note {
                    Some(key)
                } else {
                    None
                }
            })
            .collect()
    }

    pub(crate) fn submitted(&self) -> Vec<String> {
        self.notes()
            .into_iter()
            .filter_map(|note| {
                if let Note::Submitted(prompt) = note {
                    Some(prompt)
                } else {
                    None
                }
            })
            .collect()
    }

    pub(crate) fn running(&self) -> Vec<Pid> {
        self.started()
            .into_iter()
            .filter(|&pid| processes::identify(pid).is_some())
            .collect()
    }

    /// Every Instance was hard-killed, the Lock is free, and every Task replays from an intact log.
    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        until("freebuff to be gone", || self.running().is_empty());
        assert!(
            !self.notes().contains(&Note::PoliteExit(true)),
            "the hour was given up"
        );
        // An OMP has a Task's result a moment before it lets go.
        until("the Lock to be free", || {
            !self.path("plugin/lock.json").exists()
        });
        assert_has(
            &self.json(&["replay", "--all"]),
            json!({"reproduced": true, "exit": 0}),
        );
        assert_has(
            &self.json(&["log", "verify"]),
            json!({"ok": true, "exit": 0}),
        );
    }

    /// Puts a program into `bin` that prints `output`, and returns the file that lists its calls.
    #[cfg(unix)]
    pub(crate) fn fake(&self, name: &str, output: &str) -> PathBuf {
        use std::os::unix::fs::PermissionsExt;

        let program = self.path("bin").join(name);
        let calls = self.path(name);
        fs::create_dir_all(self.path("bin")).unwrap();
        fs::write(
            &program,
            format!(
                "#!/bin/sh\necho \"$@\" >> '{}'\nprintf %s '{output}'\n",
                calls.display()
            ),
        )
        .unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        // Another test's fork can hold the new file open for a moment.
        until("the program to start", || {
            Command::new(&program).output().is_ok()
        });
        calls
    }

    /// Writes a file of the Target.
    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.target().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.target().join(path)).unwrap_or_else(|_| "(missing)".to_owned())
    }

    /// Runs a Task on [`commanded`], whose one command does `change`.
    pub(crate) fn run_command(&self, change: impl FnOnce()) -> Value {
        let owner = self.start_working("Work.");
        change();
        fs::write(self.path("commanded"), "").unwrap();
        let result = finish(owner);
        fs::remove_file(self.path("commanded")).unwrap();
        result
    }

    /// Starts the process that thins, as the end of a Task would with these settings.
    pub(crate) fn start_thinning(&self, whole_days: u32, bytes: u64) -> Child {
        let dir = self.config().plugin_dir.0;
        let settings = [whole_days.to_string(), bytes.to_string()];
        let mut command = self.command(&["thin", dir.to_str().unwrap()]);
        command.args(settings).spawn().unwrap()
    }

    /// Runs it to its end.
    #[track_caller]
    pub(crate) fn thin(&self, whole_days: u32, bytes: u64) {
        // It would leave its work to one that a Task has started, with that Task's settings.
        let log = store::Log::open(&self.config().plugin_dir).unwrap();
        until("its turn", || {
            !log.is_leased(store::Leased::NextThinning).unwrap()
        });
        let output = self.start_thinning(whole_days, bytes).wait_with_output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }

    /// Makes the Target a real repository, with all its files committed.
    pub(crate) fn commit_all(&self) {
        for args in [
            &["init", "-qb", "main"][..],
            &["add", "."],
            &["commit", "-qm", "Commit."],
        ] {
            self.git(args);
        }
    }

    pub(crate) fn git(&self, args: &[&str]) {
        let identity = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ];
        let output = Command::new("git")
            .args(identity)
            .args(args)
            .current_dir(self.target())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

pub(crate) fn finish(child: Child) -> Value {
    parse(&child.wait_with_output().unwrap())
}

/// A `status` less the sizes, which move with each write.
pub(crate) fn without_disk(mut status: Value) -> Value {
    status["disk"].take();
    status
}

#[track_caller]
pub(crate) fn parse(output: &Output) -> Value {
    let mut json: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {output:?}"));
    json["exit"] = json!(output.status.code());
    json
}

pub(crate) fn id(result: &Value) -> &str {
    result["taskId"]
        .as_str()
        .unwrap_or_else(|| panic!("no taskId in {result}"))
}

#[track_caller]
pub(crate) fn copy_of(result: &Value) -> PathBuf {
    let copy = result["copy"].as_str();
    copy.unwrap_or_else(|| panic!("no copy in {result}")).into()
}

#[cfg(unix)]
pub(crate) fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
