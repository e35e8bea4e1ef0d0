//! What became of the Target while a job worked in a copy of it.
//!
//! Unless the kernel guards the Target, the job can still reach it by its full path. So it gets a
//! files stream of its own, as if the job worked in place, and this is what a result says of that.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Author, COPY_NAMES, Work, is_disposable};

/// It is empty if the job is known to have changed nothing there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Original {
    /// What changed when a tool or a command of the job's may have done it. So may the user.
    pub changed: Vec<String>,
    /// What is lost of that, as in [`Work::lost_work`].
    pub lost_work: Vec<String>,
}

impl Original {
    /// From the work in the Target's own stream. `had_commands` says whether the job may have run any.
    pub fn of(work: &Work, had_commands: bool) -> Self {
        let changes = work.changes.iter();
        let changes = changes
            .filter(|change| change.by != Author::Other && matters(&change.path, change.private));
        let mut changed = Vec::from_iter(changes.map(|change| change.path.clone()));
        if had_commands {
            // The absolute paths are those that its tools wrote in the copy.
            let unheld = work.unprotected.iter();
            let unheld =
                unheld.filter(|path| !Path::new(path).is_absolute() && matters(path, true));
            changed.extend(unheld.cloned());
            changed.extend(work.head.is_some().then(|| "HEAD".to_owned()));
        }
        changed.extend(work.lost_work.iter().cloned());
        changed.sort();
        changed.dedup();
        Self {
            changed,
            lost_work: work.lost_work.clone(),
        }
    }
}

/// The user's dev server goes on writing logs and caches. A change to their dependencies counts.
fn matters(path: &str, is_ignored: bool) -> bool {
    let mut names = path.split('/');
    !is_disposable(path, is_ignored)
        || names.any(|name| COPY_NAMES.dependency_folders.has(name.as_bytes()))
}
