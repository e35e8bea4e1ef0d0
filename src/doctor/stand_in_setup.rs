//! A scratch setup that runs Tasks on the stand-in, and touches nothing of the user's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use machine::Pid;
use serde_json::{Value, json};
use stand_in::{NOTES_VAR, Note, SCRIPT_VAR};
use tempfile::TempDir;

use crate::config::{RUNNER_JSON, merge};
use crate::system::Environment;
use crate::system::person::Who;
use crate::tasks::Request;

/// A Target, a plugin directory and a freebuff config directory, all deleted on drop.
pub struct StandInSetup {
    root: TempDir,
    program: PathBuf,
    inherited: Environment,
}

impl StandInSetup {
    /// `program` is a `pi-freebuff` binary, which holds the stand-in.
    pub fn new(inherited: &Environment, program: &Path) -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir(), inherited, program)
    }

    /// The same, in a new folder in `parent`.
    pub fn new_in(parent: &Path, inherited: &Environment, program: &Path) -> io::Result<Self> {
        let root = (tempfile::Builder::new().prefix("pi-freebuff-")).tempdir_in(parent)?;
        let setup = Self {
            root,
            program: std::path::absolute(program)?,
            inherited: inherited.clone(),
        };
        // They go into JSON.
        for path in [setup.root.path(), &setup.program] {
            if path.to_str().is_none() {
                return Err(io::Error::other(format!("{path:?} is not UTF-8")));
            }
        }
        // Without the empty `.git`, a repository around the scratch directory would be the Target.
        fs::create_dir_all(setup.target().join(".git"))?;
        fs::write(setup.target().join("README.md"), "# This is a demo\n")?;
        Ok(setup)
    }

    /// A path in the scratch directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The Target. Its name has a space, as many users' have.
    pub fn target(&self) -> PathBuf {
        self.path("my project")
    }

    /// Variables that configure the product for this setup, with `settings` laid over.
    pub fn environment(&self, script: &Value, settings: Value) -> Environment {
        let mut config = json!({
            "pluginDir": self.path("plugin"),
            "freebuffConfigDir": self.path("freebuff"),
            "command": {"application": self.program, "args": ["stand-in"]},
            "env": {
                SCRIPT_VAR: script.to_string(),
                NOTES_VAR: self.path("notes.jsonl"),
                // A confined Task makes the caches that are missing there.
                "HOME": self.path("home"),
            },
            "writable": [self.root.path()],
        });
        merge(&mut config, settings);
        let git_stays_inside = self
            .inherited
            .clone()
            .with("GIT_CEILING_DIRECTORIES", self.root.path());
        git_stays_inside.with(RUNNER_JSON, config.to_string())
    }

    /// A request for a Task in the Target.
    pub fn request(&self, prompt: &str) -> Request {
        Request {
            options: prompt.into(),
            directory: self.target(),
            who: Who::Person,
        }
    }

    /// What the stand-in has noted so far.
    pub fn notes(&self) -> Vec<Note> {
        let notes = fs::read_to_string(self.path("notes.jsonl")).unwrap_or_default();
        notes
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The pid of each process of the stand-in that has started, in order.
    pub fn started(&self) -> Vec<Pid> {
        let pid = |note| match note {
            Note::Started(pid) => Some(Pid(pid)),
            _ => None,
        };
        self.notes().into_iter().filter_map(pid).collect()
    }
}
