//! A caller's environment variables.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The variables that a Task is configured by and that its Instance inherits.
///
/// They are passed around because the process's own are not enough: under Bun, Rust doesn't see
/// what JavaScript has set.
#[derive(Clone, Debug, Default)]
pub struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    /// This process's variables.
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    /// The same, with one more.
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.push((name.into(), value.into()));
        self
    }

    /// A variable's value. An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let is_named = |key: &OsStr| {
            if cfg!(windows) {
                key.eq_ignore_ascii_case(name)
            } else {
                key == name
            }
        };
        let (_, value) = self.0.iter().rfind(|(key, _)| is_named(key))?;
        Some(value.as_os_str()).filter(|value| !value.is_empty())
    }

    /// Every variable. Of two with one name, the later counts.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The path of a program on PATH. The PTY library's own search would pick npm's shell script on
    /// Windows. A relative entry is skipped, since the Target could then supply the program.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let dirs = std::env::split_paths(self.get("PATH").unwrap_or_default())
            .filter(|dir| dir.is_absolute());
        let path = std::env::join_paths(dirs).ok();
        which::which_in(program, path, self.home().unwrap_or_default()).ok()
    }

    /// The user's home directory.
    pub fn home(&self) -> Option<PathBuf> {
        self.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
            .map(PathBuf::from)
            .or_else(dirs::home_dir)
    }

    /// `path`, with the home directory in the place of a `~` at its start.
    pub fn expand_home(&self, path: PathBuf) -> PathBuf {
        match path.strip_prefix("~").ok().zip(self.home()) {
            Some((inside, home)) => home.join(inside),
            None => path,
        }
    }

    /// Where programs keep the user's data on this machine.
    pub fn local_data(&self) -> Option<PathBuf> {
        match self.get("LOCALAPPDATA") {
            Some(dir) if cfg!(windows) => Some(dir.into()),
            _ => dirs::data_local_dir(),
        }
    }

    /// The folder for the data of the program `name`.
    pub(crate) fn data_folder(&self, name: &str) -> Option<PathBuf> {
        if cfg!(target_os = "macos") {
            Some(data_folder_on_macos(&self.home()?, name))
        } else {
            Some(self.local_data()?.join(name))
        }
    }
}

/// Apple's place has a space in its path, which breaks `make` and a `#!` line in a copy that is made
/// there. It is used only if the folder is there already.
fn data_folder_on_macos(home: &Path, name: &str) -> PathBuf {
    let apples = home.join("Library/Application Support").join(name);
    if apples.exists() {
        apples
    } else {
        home.join(".local/share").join(name)
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let owned = |(name, value): (N, V)| (name.into(), value.into());
        Self(variables.into_iter().map(owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_gets_a_folder_with_no_space_unless_it_has_the_other() {
        let home = tempfile::tempdir().unwrap();
        let folder = || data_folder_on_macos(home.path(), "ours");
        assert_eq!(folder(), home.path().join(".local/share/ours"));
        let apples = home.path().join("Library/Application Support/ours");
        std::fs::create_dir_all(&apples).unwrap();
        assert_eq!(folder(), apples);
    }
}
