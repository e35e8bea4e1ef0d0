//! The caches of build tools, and their daemons. `caches.toml` has the lists.

use std::collections::BTreeMap;
use std::env::split_paths;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use machine::files::settings;
use serde::Deserialize;

use crate::files::canonical;
use crate::system::Environment;
use crate::text;
use crate::trace::OrTrace;

/// WSL2 has Windows' drives here, and their programs on PATH. They are slow to look for, and keep
/// their caches on that side.
const WINDOWS_DRIVES: &str = "/mnt/c";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists {
    caches: Vec<Entry>,
    variables: BTreeMap<String, String>,
    options: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Entry {
    signs: Vec<String>,
    at: Vec<String>,
    folders: Vec<String>,
    files: Vec<String>,
    is_pnpm_store: bool,
}

static LISTS: LazyLock<Lists> =
    LazyLock::new(|| toml::from_str(include_str!("caches.toml")).expect("the lists are tested"));

/// A file or a folder that some tool writes to. It may not exist.
pub(super) struct Cache {
    pub(super) path: PathBuf,
    is_file: bool,
    signs: &'static [String],
}

/// Where these variables put each cache.
pub(super) fn all(environment: &Environment) -> Vec<Cache> {
    let mut caches = Vec::new();
    for entry in &LISTS.caches {
        let Some(place) = entry.place(environment) else {
            continue;
        };
        let cache = |path: &Path, is_file| Cache {
            path: canonical(path),
            is_file,
            signs: &entry.signs,
        };
        if entry.folders.is_empty() && entry.files.is_empty() {
            caches.push(cache(&place, false));
        }
        caches.extend((entry.folders.iter()).map(|name| cache(&place.join(name), false)));
        caches.extend((entry.files.iter()).map(|name| cache(&place.join(name), true)));
    }
    caches
}

pub(super) fn pnpm_store(environment: &Environment) -> Option<PathBuf> {
    let entry = LISTS.caches.iter().find(|entry| entry.is_pnpm_store)?;
    entry.place(environment)
}

impl Entry {
    /// A relative path is passed over, as it is in the project anyway.
    fn place(&self, environment: &Environment) -> Option<PathBuf> {
        let places = self.at.iter().filter_map(|at| locate(at, environment));
        let mut places = places.map(|place| environment.expand_home(place));
        places.find(|place| place.is_absolute())
    }
}

/// The path that one of the list's places stands for.
fn locate(place: &str, environment: &Environment) -> Option<PathBuf> {
    match (place.strip_prefix('$'), place.split_once(' ')) {
        (None, None) => Some(place.into()),
        (None, Some((file, name))) => {
            setting_in(&environment.expand_home(file.into()), name).map(PathBuf::from)
        }
        (Some(place), None) => {
            let (variable, rest) = place.split_once('/').unwrap_or((place, ""));
            // `GOPATH` is a list, and only its first folder is written to.
            Some(split_paths(environment.get(variable)?).next()?.join(rest))
        }
        (Some(_), Some((variable, option))) => {
            let mut words = environment
                .get(&variable[1..])?
                .to_str()?
                .split_whitespace();
            words.find_map(|word| word.strip_prefix(option).map(PathBuf::from))
        }
    }
}

/// The value of a tool's setting.
pub(super) fn setting_in(file: &Path, name: &str) -> Option<String> {
    let text = text::read_optional(file).ok()??;
    let setting = settings(&text).find(|setting| setting.starts_line && setting.name == name)?;
    Some(setting.value.to_owned())
}

impl Cache {
    /// Makes it if it is missing and `project` could have use for it. Says whether it exists now.
    pub(super) fn provide(&self, project: &Path, environment: &Environment) -> bool {
        if self.path.exists() {
            return true;
        }
        let programs = split_paths(environment.get("PATH").unwrap_or_default());
        let mut folders = programs
            .filter(|folder| !folder.starts_with(WINDOWS_DRIVES))
            .chain([project.to_owned()]);
        let has_sign = |folder: PathBuf| self.signs.iter().any(|sign| folder.join(sign).is_file());
        let is_used = self.signs.is_empty() || folders.any(has_sign);
        is_used && self.create().or_trace("make a tool's cache").is_some()
    }

    fn create(&self) -> io::Result<()> {
        if !self.is_file {
            return fs::create_dir_all(&self.path);
        }
        fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        // The tool may have made it meanwhile.
        let mut options = File::options();
        options.append(true).create(true).open(&self.path).map(drop)
    }
}

/// `environment`, with what keeps builds from sharing a daemon with the user's own.
pub(super) fn without_daemons(mut environment: Environment) -> Environment {
    for (name, value) in &LISTS.variables {
        environment = environment.with(name, value);
    }
    for (name, options) in &LISTS.options {
        let mut value = OsString::from(environment.get(name).unwrap_or_default());
        value.push(format!(" {options}"));
        environment = environment.with(name, value);
    }
    environment
}
