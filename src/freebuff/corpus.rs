//! The recorded screens and Tasks of `fixtures/`, which ship inside the binary.

use include_dir::{Dir, include_dir};
use store::Log;

use super::Freebuff;
use crate::config::Config;

static SCREENS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/fixtures/screens");
static TASKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/fixtures/tasks");

/// Each is `<version>/<screen>.txt` or `<version>/<screen>-<anything>.txt`.
pub(crate) fn screens() -> Vec<(String, &'static [u8])> {
    files(&SCREENS)
}

/// The screen that a file of [`screens`] shows.
pub(crate) fn screen_named_by(file: &str) -> &str {
    let name = file.rsplit('/').next().unwrap_or(file);
    name.split(['-', '.']).next().unwrap_or(name)
}

/// Each is an export, as `<version>/<anything>.jsonl`.
pub(crate) fn tasks() -> Vec<(String, &'static [u8])> {
    files(&TASKS)
}

fn files(dir: &'static Dir<'static>) -> Vec<(String, &'static [u8])> {
    let mut files = Vec::new();
    for file in dir.dirs().flat_map(Dir::files) {
        let name = file.path().to_string_lossy().replace('\\', "/");
        files.push((name, file.contents()));
    }
    files.sort();
    files
}

/// What is known of the installed version of freebuff.
#[derive(Debug, PartialEq)]
pub enum Coverage {
    /// freebuff has not written its version down.
    Unknown,
    /// The corpus has Tasks of it.
    Corpus(String),
    /// It has answered one of the user's Tasks.
    Proven(String),
    /// It is not in the corpus, and has answered no Task.
    Untried(String),
}

impl Coverage {
    /// Looks the installed version up.
    pub fn of(config: &Config, log: &Log) -> store::Result<Self> {
        Ok(match Freebuff::of(config).version() {
            None => Self::Unknown,
            Some(version) if TASKS.get_dir(&version).is_some() => Self::Corpus(version),
            Some(version) if log.facts()?.proven_versions.contains(&version) => {
                Self::Proven(version)
            }
            Some(version) => Self::Untried(version),
        })
    }

    /// What a Task on this version should say.
    pub fn warning(&self) -> Option<String> {
        let Self::Untried(version) = self else {
            return None;
        };
        Some(format!(
            "No Task has finished on freebuff {version} yet. If this one fails, run \
             `pi-freebuff doctor`."
        ))
    }
}
