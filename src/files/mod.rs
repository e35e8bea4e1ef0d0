//! The mechanics of files: snapshots of a folder, their differences, and writing them back.
//!
//! Nothing here knows the log, or judges whose a change is. That is `jobs`.
//!
//! | Folder | Subject |
//! |---|---|
//! | `contents/` | The [`Contents`] keep each file's bytes once, by hash |
//! | `snapshot/` | A [`Snapshotter`] walks the Target, and stores a `Tree` of what it finds |
//! | `diff/` | Lines, renames and patches, and what changed where no snapshot holds it |
//! | `merge/` | A `Plan` lays the changes between two snapshots on the files as they are now |
//! | `write/` | Carries out a plan, or writes a snapshot as a new folder |
//! | `copy/` | Makes a private copy in which the project works |
//! | `git/` | Asks git. No diff or undo of files needs it |
//! | `repository/` | Keeps each git directory, and brings back what a job took from it |
//! | `secrets.rs` | Finds the project's secrets, and the contents that hold one |

pub(crate) mod copy;

mod contents;
mod diff;
mod error;
mod git;
mod merge;
mod path;
mod repository;
mod secrets;
mod snapshot;
mod usage;
mod write;

#[cfg(test)]
pub(crate) mod tests;

pub use self::contents::Contents;
pub(crate) use self::contents::{Content, Holder, Keep, Transaction};
pub(crate) use self::diff::unprotected::{self, date};
pub(crate) use self::diff::{Binaries, Candidates, FilePatch, Unpaired, crowds, lines};
pub use self::error::{Error, GitError, StorageError};
#[cfg(all(test, unix))]
pub(crate) use self::git::tests::Project;
pub(crate) use self::git::{
    Authored, Baseline, ChangedBlob, Commit, Committed, CommittedValues, Files, Git, ObjectFormat,
    Objects, Range, State, Workbench, as_in_git, git_folders, git_problem, git_root,
    repositories_around,
};
pub(crate) use self::merge::{
    Changes, EarlierAttempts, Fingerprint, Merged, Plan, Spared, may_be_database, merge_nodes,
    named_database, side_files,
};
pub use self::merge::{MergedText, merge_text};
pub use self::path::{TreePath, TreePathBuf};
pub(crate) use self::path::{canonical, inside, overlap, remove_folder};
pub(crate) use self::repository::{GitDirs, Hindrance, Outcome, Pools, Undo};
pub(crate) use self::secrets::{ContentSearch, SecretFiles, SecretsByFile, secrets_of};
pub(crate) use self::snapshot::{Node, PastBudget, Probe, Tree};
pub use self::snapshot::{Snapshotter, Taken};
pub(crate) use self::usage::Usage;
pub(crate) use self::write::write_folder;

type Result<T> = std::result::Result<T, Error>;
