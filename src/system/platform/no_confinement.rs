//! Where nothing is confined.
//!
//! On Windows freebuff runs its commands in Git Bash, which starts neither under a restricted token
//! nor in an AppContainer, and a sandbox that edits permissions can leave lasting damage.

use std::io;
use std::path::{Path, PathBuf};

const OBSTACLE: &str = if cfg!(windows) {
    "that needs Linux. To have it, run pi-freebuff and freebuff in WSL2"
} else {
    "that needs Linux"
};

pub(crate) fn obstacle() -> Option<&'static str> {
    Some(OBSTACLE)
}

pub(crate) fn confined<T>(_: &[PathBuf], _: impl FnOnce() -> T) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn could_write(_: &Path) -> bool {
    false
}
