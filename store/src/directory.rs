//! What is where in the plugin directory.

use std::path::{Path, PathBuf};
use std::{fs, io};

use machine::task::TaskId;
use machine::worker::WorkerId;

use crate::error::At;

/// The directory that holds everything that the product stores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginDir(pub PathBuf);

impl PluginDir {
    /// The log's SQLite database.
    pub fn database(&self) -> PathBuf {
        self.0.join("events.db")
    }

    /// The index that finds Tasks.
    pub fn search_index(&self) -> PathBuf {
        self.0.join("search.db")
    }

    /// The folder of archives.
    pub fn archives(&self) -> PathBuf {
        self.0.join("tasks")
    }

    /// One Task's archive.
    pub fn archive(&self, task: &TaskId) -> PathBuf {
        self.archives().join(task.as_str())
    }

    /// The errors that Tasks ended on.
    pub fn errors(&self) -> PathBuf {
        self.0.join("errors.jsonl")
    }

    /// The file that shows who holds the Lock.
    pub fn lock_record(&self) -> PathBuf {
        self.0.join("lock.json")
    }

    /// The file that the Lock's holder touches while its Task gets on.
    pub fn heartbeat(&self) -> PathBuf {
        self.0.join("heartbeat")
    }

    /// The folder in which an empty file, named after a Task, asks its process to cancel it.
    pub fn cancels(&self) -> PathBuf {
        self.0.join("cancels")
    }

    /// The database of the snapshots' contents.
    pub fn contents(&self) -> PathBuf {
        self.0.join("contents.db")
    }

    /// The folder with git's object files, for each repository that is kept.
    pub fn repositories(&self) -> PathBuf {
        self.0.join("repositories")
    }

    /// The folder with a cache of file times for each Target.
    pub fn file_times(&self) -> PathBuf {
        self.0.join("file-times")
    }

    /// The folder with a note for each Target whose ignored folders are past the snapshots' budget.
    pub fn past_budget(&self) -> PathBuf {
        self.0.join("past-budget")
    }

    /// The file that remembers the sizes of large folders for `status`.
    pub fn sizes(&self) -> PathBuf {
        self.0.join("sizes.json")
    }

    /// The folder of the isolated jobs' copies.
    pub fn copies(&self) -> PathBuf {
        self.0.join("copies")
    }

    /// The folder in which a running Worker's host finds what is never logged: heartbeats and keys.
    pub fn spool(&self, worker: &WorkerId) -> PathBuf {
        self.0.join("spool").join(worker.as_str())
    }

    /// The second copy of a halt.
    pub fn halt(&self) -> PathBuf {
        self.0.join("halt.json")
    }

    /// The Workspace, which has a `repo` link to the Target.
    pub fn workspace(&self) -> PathBuf {
        self.0.join("freebuff-ws")
    }

    /// The Keeper's runs, for a person.
    pub fn keeper_log(&self) -> PathBuf {
        self.0.join("keeper.log")
    }

    /// A small Target of our own, for the Keeper and for a probe. It is made if it is missing.
    pub fn practice_target(&self) -> crate::Result<PathBuf> {
        const README: &str =
            "# Practice folder\n\npi-freebuff starts freebuff here when no project is involved.\n";

        let dir = self.0.join("pi-freebuff-practice");
        fs::create_dir_all(&dir)
            .and_then(|()| fs::write(dir.join("README.md"), README))
            .at(&dir)?;
        Ok(dir)
    }

    /// The folder in which a Worker's ticket waits for its host.
    pub fn tickets(&self) -> PathBuf {
        self.0.join("tickets")
    }

    /// The user's configuration.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.json")
    }

    /// The user's overrides of the built-in signatures.
    pub fn signatures(&self) -> PathBuf {
        self.0.join("signatures.toml")
    }
}

/// Makes a directory, and closes it to other users.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    make_private(dir)
}

#[cfg(unix)]
fn make_private(dir: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    const STICKY: u32 = 0o1000;
    match fs::metadata(dir)?.permissions().mode() {
        mode if mode & 0o077 == 0 => Ok(()),
        mode if mode & STICKY != 0 => Err(io::Error::other(
            "it is shared with other users, so set pluginDir to a folder in it",
        )),
        mode => fs::set_permissions(dir, fs::Permissions::from_mode(mode & 0o700)),
    }
}

/// A folder inherits its access list, and that of `%LOCALAPPDATA%` is private.
#[cfg(windows)]
fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}
