//! The Target's files: snapshots of them, what changed between two, and the ways back.
//!
//! A [`Snapshotter`] walks the Target, and keeps each file's bytes once, by hash, in the [`Contents`].
//! A `Trail` of its snapshots says what became of the files, and who changed them. A `Selection`
//! of those changes can be shown as a patch, or become a `Plan` to write into the Target.
//!
//! An isolated job works in one of the [`copies`]. Nothing here writes to the Target's `.git`, and no diff or undo needs one.

pub mod copies;
pub(crate) mod target;

mod apply;
mod baseline;
mod contents;
mod git;
mod ignore;
mod job;
mod lines;
mod lost;
mod patch;
mod plan;
mod repository;
mod review;
mod selection;
mod snapshotter;
mod stretch;
mod times;
mod trail;
mod tree;
mod unheld;
mod upkeep;
mod walk;
mod write;

#[cfg(test)]
mod tests;

pub(crate) use self::apply::{Applied, Apply};
pub(crate) use self::baseline::Baseline;
pub use self::contents::Contents;
pub(crate) use self::git::Git;
pub(crate) use self::job::Job;
pub(crate) use self::patch::PatchStyle;
use self::plan::Plan;
pub(crate) use self::review::{Diff, restore};
pub(crate) use self::selection::Paths;
use self::selection::Selection;
pub use self::snapshotter::Snapshotter;
pub(crate) use self::stretch::Stretches;
pub(crate) use self::trail::{Blame, Interval, Trail, date};
