//! Tells a file that a program keeps rewriting, such as a log that git doesn't ignore, from one
//! that a person saves. A snapshot for each of its versions would fill the disk. An ignored
//! folder counts as one file, since a dev server writes there under ever new names.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::files::{TreePath, TreePathBuf};

/// The bytes that one file's versions may take until the next whole snapshot. That is some 700
/// saves of a source file.
const BUDGET: u64 = 32 << 20;
/// About what a snapshot of a large Target takes besides its new files.
const OVERHEAD: u64 = 16 << 10;

/// What each file has cost so far.
#[derive(Default)]
pub(super) struct Restless(Mutex<BTreeMap<TreePathBuf, u64>>);

impl Restless {
    pub(super) fn add_version(&self, path: &TreePath, size: u64) {
        *self.costs().entry(path.to_owned()).or_default() += size + OVERHEAD;
    }

    /// Whether a change to it is no longer a save.
    pub(super) fn contains(&self, path: &TreePath) -> bool {
        self.costs().get(path).is_some_and(|&cost| cost >= BUDGET)
    }

    pub(super) fn clear(&self) {
        self.costs().clear();
    }

    fn costs(&self) -> MutexGuard<'_, BTreeMap<TreePathBuf, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
