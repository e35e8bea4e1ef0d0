//! Reads `tests/formats/`, whose README says what is there, and thaws its plugin directories.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use store::PluginDir;

use crate::support::{Scratch, files};

pub(super) const FORMAT_1: Frozen = Frozen { format: 1 };
pub(super) const FORMAT_2: Frozen = Frozen { format: 2 };
pub(super) const EVERY_FORMAT: [Frozen; 2] = [FORMAT_1, FORMAT_2];

/// Where format 2 was written. Its events name the project and the copies by paths in here.
const BIRTHPLACE: &str = "/tmp/pi-freebuff-format-2";

/// What one release wrote and printed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Frozen {
    pub(super) format: u32,
}

impl Frozen {
    pub(super) fn path(self, name: &str) -> PathBuf {
        let formats = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
        formats.join(self.format.to_string()).join(name)
    }

    pub(super) fn json<T: DeserializeOwned>(self, name: &str) -> T {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// What the release's `show --json` gave for each job, by the name of its export.
    pub(super) fn shown(self) -> BTreeMap<String, Value> {
        self.json("shown.json")
    }

    /// The id of the job with this name.
    pub(super) fn id(self, name: &str) -> String {
        self.shown()[name]["taskId"].as_str().unwrap().to_owned()
    }

    /// The path of a job's export, as an argument.
    pub(super) fn export(self, name: &str) -> String {
        let path = self.path(&format!("exports/{name}.jsonl"));
        path.display().to_string()
    }

    /// A setup whose plugin directory is a copy of the frozen one.
    ///
    /// On Linux, format 2 is always thawed in its birthplace, with its project. A test that thawed
    /// it elsewhere would follow its paths into the files of whichever test was there.
    pub(super) fn thaw(self) -> Thawed {
        let scratch = Scratch::new(json!({}));
        let birthplace = (self == FORMAT_2 && cfg!(target_os = "linux")).then(Birthplace::claim);
        let plugin = match birthplace {
            Some(_) => Path::new(BIRTHPLACE).join("plugin"),
            None => scratch.path("plugin"),
        };
        let frozen = self.path("plugin");
        for (path, bytes) in files(&frozen) {
            let copy = plugin.join(path.strip_prefix(&frozen).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, bytes).unwrap();
        }
        if let Some(birthplace) = &birthplace {
            birthplace.unpack(&self.path("files.tar.gz"));
        }
        Thawed {
            scratch: scratch.with(json!({"pluginDir": plugin})),
            plugin: PluginDir(plugin),
            _birthplace: birthplace,
        }
    }
}

/// A setup on an earlier release's plugin directory.
pub(super) struct Thawed {
    scratch: Scratch,
    pub(super) plugin: PluginDir,
    _birthplace: Option<Birthplace>,
}

impl Deref for Thawed {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Thawed {
    pub(super) fn database(&self) -> Connection {
        Connection::open(self.plugin.database()).unwrap()
    }

    pub(super) fn sql(&self, statements: &str) {
        self.database().execute_batch(statements).unwrap();
    }

    /// The format that the log has now.
    pub(super) fn format(&self) -> u32 {
        self.database()
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .unwrap()
    }
}

/// The sole use of [`BIRTHPLACE`], among the tests of every checkout on this machine.
struct Birthplace {
    _lock: File,
}

impl Birthplace {
    fn claim() -> Self {
        let path = Path::new(BIRTHPLACE).with_extension("lock");
        // Reading is enough to lock a file, and all that another user's file allows.
        let lock = File::create_new(&path)
            .or_else(|_| File::open(&path))
            .unwrap();
        lock.lock().unwrap();
        // A test that was killed has left its files.
        if Path::new(BIRTHPLACE).exists() {
            fs::remove_dir_all(BIRTHPLACE).unwrap();
        }
        fs::create_dir(BIRTHPLACE).unwrap();
        Self { _lock: lock }
    }

    /// Keeps the files' modes, whatever the umask is.
    fn unpack(&self, archive: &Path) {
        let mut tar = Command::new("tar");
        tar.args(["--no-same-owner", "-xpzf"]).arg(archive);
        assert!(tar.current_dir(BIRTHPLACE).status().unwrap().success());
    }
}

impl Drop for Birthplace {
    fn drop(&mut self) {
        // The next claim removes whatever is left.
        let _ = fs::remove_dir_all(BIRTHPLACE);
    }
}

/// Leaves out what depends on the place or the time of asking, and words the rest as it is worded today.
pub(super) fn lasting(printed: Value) -> Value {
    let reworded = (printed.to_string())
        .replace("Check the Target for", "Check the project for")
        .replace("changes are in the Target", "changes are in the project");
    let mut printed: Value = serde_json::from_str(&reworded).unwrap();
    let fleeting = ["archivePath", "elapsedMs", "restoreAt"];
    let fields = printed.as_object_mut().unwrap();
    fields.retain(|field, _| !fleeting.contains(&field.as_str()));
    // It is cut anew from the stored screen, which a replay compares whole.
    fields.remove("screenExcerpt");
    // The migration adds tables.
    if let Some(Value::Object(snapshots)) = fields.get_mut("snapshots") {
        snapshots.remove("totalBytes");
    }
    printed
}
