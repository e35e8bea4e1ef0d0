//! The Workspace: a fixed directory that freebuff can run in, with a link to the Target.

use std::path::Path;
use std::{fs, io};

use crate::system::platform;

/// Points the Workspace's `repo` link at `target`. Only a link is ever removed to make room.
pub(super) fn mount(workspace: &Path, target: &Path) -> io::Result<()> {
    let link = workspace.join("repo");
    fs::create_dir_all(workspace)?;
    match fs::symlink_metadata(&link) {
        Ok(_) if dunce::canonicalize(&link).is_ok_and(|destination| destination == target) => {
            return Ok(());
        }
        Ok(metadata) if metadata.is_symlink() => platform::remove(&link)?,
        Ok(_) => {
            return Err(io::Error::other(format!(
                "{} is not a link. Move it away",
                link.display()
            )));
        }
        Err(_) => {}
    }
    platform::link_directory(target, &link)
}
