//! What earlier releases stored, as `tests/formats/` has frozen it.

#[cfg(target_os = "linux")]
mod files;
mod frozen;
mod history;
mod migration;
mod whole;
