//! Where a Task works.

use std::io;
use std::path::{Component, Path, PathBuf};

use bstr::BString;
use machine::{Code, Refusal};

use crate::config::Config;

/// The git root of `directory`, or else `directory` itself, unless freebuff must not run there.
pub(crate) fn resolve(directory: &Path, config: &Config) -> Result<PathBuf, Refusal> {
    let refuse = |why: String| {
        Code::BadTarget.because(format!("{why} Start the Task in a project's own folder."))
    };
    let directory = dunce::canonicalize(directory)
        .and_then(|path| {
            if path.is_dir() {
                Ok(path)
            } else {
                Err(io::ErrorKind::NotADirectory.into())
            }
        })
        .map_err(|error| {
            refuse(format!(
                "{} can't be the Target: {error}.",
                directory.display()
            ))
        })?;
    // The Keeper's folder is in the plugin directory, and belongs to no repository around that.
    let is_inside = |folder: &Path| directory.starts_with(canonical(folder));
    let is_ours = is_inside(&config.plugin_dir.0) && !is_inside(&config.plugin_dir.copies());
    let target = if is_ours {
        &directory
    } else {
        git_root(&directory)
    };

    // Both sides are canonical, which also settles their case on Windows.
    let holds = |path: &Path| canonical(path).starts_with(target);
    let what = if target.parent().is_none() {
        "is a filesystem root"
    } else if config.environment.home().is_some_and(|home| holds(&home)) {
        "is or holds the home directory"
    } else if holds(&config.plugin_dir.0) {
        "is or holds the plugin directory"
    } else if target.starts_with(canonical(&config.plugin_dir.workspace())) {
        "is in the Workspace"
    } else if target.to_str().is_none() {
        "has a name that is not Unicode"
    } else {
        return Ok(target.to_owned());
    };
    let root = if target == directory {
        ""
    } else {
        ", this directory's git root,"
    };
    Err(refuse(format!(
        "The Target {}{root} {what}.",
        target.display()
    )))
}

/// The root of the repository that holds `directory`, or else `directory` itself.
pub(crate) fn git_root(directory: &Path) -> &Path {
    directory
        .ancestors()
        .find(|dir| dir.join(".git").exists())
        .unwrap_or(directory)
}

/// The canonical form of a path whose end may not exist yet.
pub(crate) fn canonical(path: &Path) -> PathBuf {
    let resolved = |base: &Path| {
        Some(
            dunce::canonicalize(base)
                .ok()?
                .join(path.strip_prefix(base).ok()?),
        )
    };
    // Joining nothing leaves a slash at the end, which a file's path must not have.
    path.ancestors()
        .find_map(resolved)
        .as_deref()
        .unwrap_or(path)
        .components()
        .collect()
}

/// An absolute `path` as a snapshot names it, if it is in the Target. Links are not followed.
pub(super) fn relative(root: &Path, path: &Path) -> Option<BString> {
    let mut plain = PathBuf::new();
    for part in dunce::simplified(path).components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    let names = plain
        .strip_prefix(dunce::simplified(root))
        .ok()?
        .iter()
        .map(|name| name.as_encoded_bytes());
    Some(bstr::join("/", names).into())
}

/// Whether one of two folders is or holds the other.
pub(crate) fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}
