//! How files differ between two snapshots.

pub(crate) mod lines;
pub(crate) mod unprotected;

mod binary;
mod crowds;
mod patch;
mod renames;

pub(crate) use self::crowds::crowds;
pub(crate) use self::patch::{Binaries, FilePatch};
pub(crate) use self::renames::{Candidates, Unpaired};
