//! Hands a Task to the freebuff CLI and gets the answer back, on a log that replays exactly.
//!
//! The `machine` crate decides. [`host`] tells it what happens and carries out what it says.
//! [`cli`] and [`extension`] are thin fronts on that.

pub mod cli;
pub mod config;
pub mod doctor;
pub mod extension;
pub mod host;
pub mod keeper;
pub mod report;
pub mod rig;
pub mod status;

mod environment;
mod live;
mod terms;
mod text;
mod workers;

pub use environment::Environment;
