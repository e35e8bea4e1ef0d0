//! What a file is, by its name alone. `names.toml` has the lists.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::screen::Patterns;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Names {
    version_control: Vec<String>,
    tool_folders: Patterns,
    tool_markers: Vec<String>,
    settings_files: Patterns,
    passing_files: Patterns,
    ignored_files: Patterns,
    ignored_folders: Patterns,
}

static NAMES: LazyLock<Names> =
    LazyLock::new(|| toml::from_str(include_str!("names.toml")).expect("the lists are tested"));

/// Whether a folder of this name holds the state of a version control system other than git.
pub fn is_version_control(name: &str) -> bool {
    NAMES.version_control.iter().any(|known| known == name)
}

/// The names by which a project's root is known, git's included.
pub fn version_control_folders() -> impl Iterator<Item = &'static str> {
    let others = NAMES.version_control.iter().map(String::as_str);
    others.chain([".git"])
}

/// Whether an ignored folder of this name is one that a tool makes again.
pub fn is_tool_folder(name: &str) -> bool {
    NAMES.tool_folders.matches(&name.to_lowercase())
}

/// The exact names by which a tool marks such a folder from the inside.
pub fn tool_markers() -> impl Iterator<Item = &'static str> {
    NAMES.tool_markers.iter().map(String::as_str)
}

/// Whether a file of this name is likely to hold settings or keys.
pub fn is_settings_file(name: &str) -> bool {
    NAMES.settings_files.matches(&name.to_lowercase())
}

/// Whether nobody would miss what is at `path`: a program keeps it for a while, or makes it again.
pub fn is_disposable(path: &str, is_ignored: bool) -> bool {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_output = || {
        NAMES.ignored_files.matches(name)
            || path
                .split('/')
                .any(|name| NAMES.ignored_folders.matches(name) || NAMES.tool_folders.matches(name))
    };
    NAMES.passing_files.matches(name) || (is_ignored && is_output())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_may_hold_a_persons_files_is_no_tools() {
        for name in ["node_modules", "__pycache__", "DerivedData", "app.egg-info"] {
            assert!(is_tool_folder(name), "{name}");
        }
        for name in [
            "bin", "out", "tmp", "logs", "build", "target", "vendor", "env",
        ] {
            assert!(!is_tool_folder(name), "{name}");
        }
    }

    #[test]
    fn output_is_disposable_only_if_git_ignores_it() {
        for path in ["dev.LOG", "web/dist/app.js", "node_modules", "a/b.pyc"] {
            assert!(is_disposable(path, true) && !is_disposable(path, false));
        }
        for path in [".a.txt.swp", "dev.db-wal", "run/server.pid"] {
            assert!(is_disposable(path, false), "{path}");
        }
        for path in [".env", "dev.db", "data/labels.csv", "distance.txt"] {
            assert!(!is_disposable(path, true), "{path}");
        }
    }
}
