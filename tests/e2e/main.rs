//! The real binary, end to end, on the stand-in.

mod package;
#[path = "../support/mod.rs"]
mod support;
