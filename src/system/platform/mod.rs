//! What differs between Unix and Windows. Both offer the same items.

#[cfg_attr(target_os = "linux", path = "linux_confinement.rs")]
#[cfg_attr(not(target_os = "linux"), path = "no_confinement.rs")]
mod confinement;
#[cfg_attr(unix, path = "unix_files.rs")]
#[cfg_attr(windows, path = "windows_files.rs")]
mod files;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(unix)]
mod unix_writers;
#[cfg(windows)]
mod windows_job;

pub(crate) use self::confinement::{confined, could_write, obstacle as confinement_obstacle};
#[cfg(windows)]
pub(crate) use self::files::open_for_writing;
pub(crate) use self::files::{
    REPORTS_EACH_WRITE, SPELLING, changed_at, check_replaceable, close_to_others, copy_file,
    create_private, create_private_folder, exchange, hard_links, identity, is_locked_by_mode,
    is_mount_point, link_directory, link_kind, literal, make_link, mode, open_regular, remove,
    rename_new, replace, set_mode,
};
#[cfg(unix)]
pub(crate) use self::system::ProcessGroup;
pub(crate) use self::system::{
    EscapeModes, awake_time, birth, claim_on, has_waiting_input, hide_window, interrupts,
    is_shortage, kill, resume_if_suspended, return_large_blocks, shell_command, spawn_detached,
    spawn_opener, spawn_to_finish, suspend, terminated, typed_keys, wait_for_exit,
};
#[cfg(unix)]
pub(crate) use self::unix_writers::open_for_writing;
#[cfg(windows)]
pub(crate) use self::windows_job::ProcessGroup;

/// The names that one file has.
#[derive(Clone, Copy)]
pub(crate) struct HardLinks {
    /// Its device, and its number there.
    pub(crate) file: (u64, u64),
    pub(crate) count: u64,
}
