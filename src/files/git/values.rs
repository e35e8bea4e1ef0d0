//! Which values of one file stand anywhere in a commit. Those are no secrets.

use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;
use machine::secrets::IsCommitted;

use super::{Folders, Git};
use crate::system::Environment;

/// How long a host may be held up by the search of a large repository.
const PATIENCE: Duration = Duration::from_secs(1);

/// git reads every file of the commit for this, so it is asked only on demand, and only once. What
/// it can't tell is taken for a secret.
pub(crate) struct CommittedValues {
    git: Option<Git>,
    commit: Option<String>,
    values: Vec<String>,
    /// The values that were found, on a line each.
    found: OnceLock<Vec<u8>>,
}

impl CommittedValues {
    /// For `commit` of the repository at `root`.
    pub(crate) fn at(
        root: &Path,
        commit: Option<String>,
        environment: &Environment,
        values: Vec<String>,
    ) -> Self {
        Self {
            git: Git::at(root, environment),
            commit,
            values,
            found: OnceLock::new(),
        }
    }

    /// For what is checked out now. A value that the agent goes on to commit stays a secret.
    pub(crate) fn now(root: &Path, environment: &Environment, values: Vec<String>) -> Self {
        let head = Folders::of(root).ok().and_then(|folders| folders.head());
        let asked = || Git::at(root, environment)?.head_commit().ok()?;
        let commit = head.map_or_else(asked, |head| head.commit);
        Self::at(root, commit, environment, values)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }

    pub(crate) fn has(&self, value: &str) -> bool {
        let search = || {
            let (git, commit) = self.git.as_ref().zip(self.commit.as_ref())?;
            let options = [
                "--no-color",
                "-F",
                "-I",
                "-o",
                "-h",
                "-f",
                "-",
                commit,
                "--",
            ];
            // It fails if it finds none, too.
            git.feed("grep", &options, self.values.join("\n")).ok()
        };
        let found = self.found.get_or_init(|| search().unwrap_or_default());
        found.contains_str(value)
    }

    /// For a caller that can't wait long. Until a slow search has ended, no value is committed.
    pub(crate) fn asked_in_haste(self) -> IsCommitted {
        let values = Arc::new(self);
        let waited = OnceLock::new();
        Arc::new(move |value| {
            waited.get_or_init(|| {
                let (searching, ended) = mpsc::channel::<()>();
                let values = Arc::clone(&values);
                // With no thread, the channel closes at once.
                let _ = thread::Builder::new().spawn(move || (values.has(""), drop(searching)));
                let _ = ended.recv_timeout(PATIENCE);
            });
            values.found.get().is_some() && values.has(value)
        })
    }
}
