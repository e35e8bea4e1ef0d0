//! What differs between Unix and Windows. Both offer the same items.

#[cfg_attr(unix, path = "unix_files.rs")]
#[cfg_attr(windows, path = "windows_files.rs")]
mod files;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(windows)]
mod windows_job;

pub(crate) use self::files::{
    FOLDS_CASE, changed_at, check_replaceable, create_private, identity, link_directory, link_kind,
    literal, make_link, mode, open_regular, remove, replace, set_mode,
};
#[cfg(unix)]
pub(crate) use self::system::ProcessGroup;
pub(crate) use self::system::{
    EscapeModes, awake_time, birth, claim_on, hide_window, interrupts, kill, return_large_blocks,
    spawn_detached, spawn_opener, suspend, terminated, wait_for_exit,
};
#[cfg(windows)]
pub(crate) use self::windows_job::ProcessGroup;
