//! The Target's files: snapshots of them, what changed between two, and the ways back.
//!
//! A [`Snapshotter`] walks the Target, and keeps each file's bytes once, by hash, in the [`Contents`].
//! A `Trail` of its snapshots says what became of the files, and who changed them. A `Selection`
//! of those changes can be shown as a patch, or become a `Plan` to write into the Target.
//!
//! An isolated job works in one of the [`copies`]. Nothing here writes to the Target's `.git`, and no diff or undo needs one.

pub(crate) mod copy;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod target;
pub(crate) mod write;

mod baseline;
mod contents;
mod error;
mod git;
mod ignore;
mod lines;
mod lost;
mod repository;
mod selection;
mod snapshotter;
mod stretch;
mod times;
mod trail;
mod tree;
mod unheld;
mod upkeep;
mod walk;

#[cfg(test)]
mod tests;

pub(crate) use self::baseline::Baseline;
pub use self::contents::Contents;
pub use self::error::{Error, StorageError};
pub(crate) use self::git::Git;
pub(crate) use self::patch::PatchStyle;
use self::plan::Plan;
pub(crate) use self::selection::Paths;
pub(crate) use self::selection::Selection;
pub use self::snapshotter::Snapshotter;
pub(crate) use self::stretch::Stretches;
pub(crate) use self::trail::{Blame, Interval, Trail, date};
