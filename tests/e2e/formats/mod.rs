//! What earlier releases stored, as `tests/formats/` has frozen it.

#[cfg(target_os = "linux")]
mod files;
mod frozen;
mod history;
#[cfg(target_os = "linux")]
mod keeping;
mod migration;
mod whole;
