//! The Workspace: a fixed directory that freebuff can run in, with a link to the Target.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::system::platform;

/// Why the Workspace has no link to the Target.
#[derive(Debug, thiserror::Error)]
pub enum MountError {
    /// Something of the user's is where the link belongs.
    #[error("{0} is not a link. Move it away")]
    Occupied(PathBuf),
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Points the Workspace's `repo` link at `target`. Only a link is ever removed to make room.
pub(super) fn mount(workspace: &Path, target: &Path) -> Result<(), MountError> {
    let link = workspace.join("repo");
    fs::create_dir_all(workspace)?;
    if let Ok(existing) = fs::symlink_metadata(&link) {
        if dunce::canonicalize(&link).is_ok_and(|destination| destination == target) {
            return Ok(());
        }
        if !existing.is_symlink() {
            return Err(MountError::Occupied(link));
        }
        platform::remove(&link)?;
    }
    Ok(platform::link_directory(target, &link)?)
}
