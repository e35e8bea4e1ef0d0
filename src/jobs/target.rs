//! Which folder a job works on, and where none may run.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use machine::{Code, Refusal};

use crate::config::Config;
use crate::files::{canonical, git_root};

/// The git root of `directory`, or else `directory` itself, unless freebuff must not run there.
pub(crate) fn resolve(directory: &Path, config: &Config) -> Result<PathBuf, Refusal> {
    let refuse = |why: String| {
        Code::BadTarget.because(format!("{why} Start the Task in a project's own folder."))
    };
    let directory = canonical_folder(directory).map_err(|error| {
        let directory = directory.display();
        refuse(format!("{directory} can't be worked in: {error}."))
    })?;

    // The Keeper's folder is in the plugin directory, and belongs to no repository around that.
    let is_inside = |folder: &Path| directory.starts_with(canonical(folder));
    let is_ours = is_inside(&config.plugin_dir.0) && !is_inside(&config.plugin_dir.copies());
    let target = if is_ours {
        &directory
    } else {
        git_root(&directory)
    };

    let Some(objection) = objection(target, config) else {
        return Ok(target.to_owned());
    };
    let aside = if target == directory {
        ""
    } else {
        ", this directory's git root,"
    };
    let target = target.display();
    Err(refuse(format!("The folder {target}{aside} {objection}.")))
}

/// The way from `target` to a canonical `directory` in it, with `/`. It is empty for `target` itself.
pub(crate) fn folder_in(target: &Path, directory: &Path) -> String {
    let inside = directory.strip_prefix(target).unwrap_or(Path::new(""));
    Vec::from_iter(inside.iter().map(OsStr::to_string_lossy)).join("/")
}

fn canonical_folder(path: &Path) -> io::Result<PathBuf> {
    let path = dunce::canonicalize(path)?;
    if !path.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(path)
}

/// What is wrong with a canonical path as a Target, if anything.
fn objection(target: &Path, config: &Config) -> Option<&'static str> {
    // Both sides are canonical, which also settles their case on Windows.
    let holds = |path: &Path| canonical(path).starts_with(target);
    if target.parent().is_none() {
        Some("is a filesystem root")
    } else if config.environment.home().is_some_and(|home| holds(&home)) {
        Some("is or holds the home directory")
    } else if holds(&config.plugin_dir.0) {
        Some("is or holds the plugin directory")
    } else if target.starts_with(canonical(&config.plugin_dir.workspace())) {
        Some("is in the folder that runIn \"workspace\" runs freebuff in")
    } else if target.to_str().is_none() {
        Some("has a name that is not Unicode")
    } else {
        None
    }
}
