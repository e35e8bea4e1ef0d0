//! How files differ between two snapshots.

pub(crate) mod lines;
pub(crate) mod unprotected;

mod binary;
mod crowds;
mod patch;

pub(crate) use self::crowds::crowds;
pub(crate) use self::patch::{PatchStyle, file_patch};
