//! The real binary, end to end, on the stand-in.
//!
//! What needs a signal, a link, git, or a key that Wine's console swallows is for Unix only.
//! `doctor --platform` tries those on Windows.

mod authors;
#[cfg(unix)]
mod capture;
#[cfg(unix)]
mod check;
#[cfg(target_os = "linux")]
mod confinement;
mod copies;
mod diff;
mod doctor;
mod endings;
mod evidence;
mod files;
mod finding;
mod forget;
mod formats;
#[cfg(unix)]
mod git;
mod hour;
mod ignored;
mod isolation;
mod keeper;
mod keeping;
mod layers;
mod lock;
mod log;
mod manual;
mod names;
mod obstacles;
mod package;
#[cfg(unix)]
mod person;
mod plain_words;
mod privacy;
mod queue;
mod read_only;
mod refusals;
mod replay;
mod repository;
mod reuse;
mod run;
mod secrets;
mod slash;
mod stress;
#[path = "../support/mod.rs"]
mod support;
mod switching;
mod trace;
mod undo;
