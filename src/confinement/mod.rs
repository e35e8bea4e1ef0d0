//! Where an Instance may write. The kernel refuses every other place.
//!
//! The paths are listed when a Task is submitted, and its stream records them. They are put in force
//! before the Instance's first instruction, and can't be changed afterwards.

mod caches;
mod pnpm;

// These need Landlock.
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};

use machine::RunIn;

use crate::config::{Config, default_freebuff_dir};
use crate::files::{canonical, git_folders, overlap};
use crate::system::{Environment, platform};
use crate::trace::OrTrace;

const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const TEMPORARY_VARIABLES: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];

/// What an Instance is to do with its Target.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access<'a> {
    Write,
    /// It writes to this copy instead.
    Copy(&'a Path),
    Read,
}

/// Why Instances are not confined, if they aren't.
pub(crate) fn obstacle(config: &Config) -> Option<&'static str> {
    let turned_off = (!config.confine).then_some("the setting confine is false");
    platform::confinement_obstacle().or(turned_off)
}

/// What holds on this machine, for a person.
pub(crate) fn describe(config: &Config) -> String {
    match obstacle(config) {
        None => "a Task can write only to its project, freebuff's folders, temporary folders, the \
                 caches of build tools and the paths in the setting writable"
            .to_owned(),
        Some(why) => format!("a Task can write to all your files. It is not confined, as {why}"),
    }
}

/// The paths that an Instance on `target` may write, unless it can't be confined. Missing caches
/// are made.
pub(crate) fn writable(config: &Config, target: &Path, access: Access<'_>) -> Option<Vec<PathBuf>> {
    if obstacle(config).is_some() {
        return None;
    }
    let guarded = Guarded::new(config);
    let mut paths = match access {
        Access::Write => vec![target.to_owned()],
        Access::Copy(copy) => vec![copy.to_owned()],
        Access::Read => Vec::new(),
    };
    if access == Access::Write {
        // A file in the project names these, so they are checked like any other.
        paths.extend(git_folders(target).flat_map(|folder| guarded.around(folder)));
    }
    paths.extend(freebuffs_folders(config));
    paths.extend(TEMPORARY_FOLDERS.map(|folder| canonical(Path::new(folder))));
    let temporary = temporary_folders(config).map(|(_, folder)| folder);
    paths.extend(temporary.filter(|folder| !guarded.holds_home(folder)));

    // A variable can put a cache into the Target.
    let is_allowed = |path: &Path| access == Access::Write || !path.starts_with(target);
    paths.retain(|path| is_allowed(path));
    let named = config.writable.iter().map(|path| canonical(path));
    paths.extend(named.filter(|path| access != Access::Read || is_allowed(path)));
    let environment = config.for_freebuff();
    for cache in caches::all(&environment) {
        let is_covered = is_within(&cache.path, &paths);
        if !is_covered && is_allowed(&cache.path) && cache.provide(target, &environment) {
            paths.extend(guarded.around(cache.path));
        }
    }

    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    Some(paths)
}

/// Whether the kernel can keep an Instance from changing anything of `target`. It can't in `/tmp`.
pub(crate) fn can_guard(config: &Config, target: &Path) -> bool {
    writable(config, target, Access::Read).is_some_and(|writable| guards(&writable, target))
}

/// Whether an Instance with these `writable` paths is kept from changing anything of `target`.
pub(crate) fn guards(writable: &[PathBuf], target: &Path) -> bool {
    let mut parts = git_folders(target).chain([target.to_owned()]);
    parts.all(|part| writable.iter().all(|path| !overlap(path, &part)))
}

/// Whether it can only have been the confinement that refused a write to the canonical `path`.
pub(crate) fn forbids(writable: &[PathBuf], path: &Path) -> bool {
    let is_device = path.starts_with("/dev") || path.starts_with("/proc");
    !is_within(path, writable) && !is_device && platform::could_write(path)
}

/// The variables of a confined Instance in `project`.
pub(crate) fn environment(config: &Config, project: &Path) -> Environment {
    let guarded = Guarded::new(config);
    let mut environment = caches::without_daemons(config.for_freebuff());
    for (name, folder) in temporary_folders(config) {
        if guarded.holds_home(&folder) {
            environment = environment.with(name, TEMPORARY_FOLDERS[0]);
        }
    }
    pnpm::with_store(environment, project)
}

/// The files and folders that some paths lead to. A rule stays with its folder, and says nothing of a
/// new one under the same name.
#[derive(Debug, PartialEq)]
pub(crate) struct Identities(Vec<Option<(u64, u64)>>);

/// What the rules for `writable` would be bound to now.
pub(crate) fn identities(writable: &[PathBuf]) -> Identities {
    let identity = |path: &PathBuf| Some(platform::hard_links(path, &path.metadata().ok()?)?.file);
    Identities(writable.iter().map(identity).collect())
}

fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn freebuffs_folders(config: &Config) -> Vec<PathBuf> {
    fs::create_dir_all(&config.freebuff_dir).or_trace("make freebuff's folder");
    let mut folders = vec![config.freebuff_dir.clone()];
    // The launcher installs updates here, wherever the login is.
    let home = config.for_freebuff().home();
    folders.extend(home.map(|home| default_freebuff_dir(&home)));
    if config.policy.run_in == RunIn::Workspace {
        folders.push(config.plugin_dir.workspace());
    }
    folders.iter().map(|folder| canonical(folder)).collect()
}

/// The variables that name a temporary folder, each with that folder.
fn temporary_folders(config: &Config) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let environment = config.for_freebuff();
    TEMPORARY_VARIABLES.into_iter().filter_map(move |name| {
        let folder = Path::new(environment.get(name)?);
        folder.is_absolute().then(|| (name, canonical(folder)))
    })
}

/// The folders that no variable and no file in the project can open. Only the user's settings can.
struct Guarded {
    home: Option<PathBuf>,
    /// The plugin directory, and the folders of programs on PATH.
    others: Vec<PathBuf>,
}

impl Guarded {
    fn new(config: &Config) -> Self {
        let environment = config.for_freebuff();
        let programs = split_paths(environment.get("PATH").unwrap_or_default());
        let others = programs
            .filter(|folder| folder.is_absolute())
            .chain([config.plugin_dir.0.clone()]);
        Self {
            home: config.environment.home().map(|home| canonical(&home)),
            others: others.map(|folder| canonical(&folder)).collect(),
        }
    }

    fn holds_home(&self, folder: &Path) -> bool {
        self.home.iter().any(|home| home.starts_with(folder))
    }

    /// As much of `path` as can be allowed without a guarded folder. Nothing can be denied beneath an
    /// allowed folder, so one that holds a guarded one is replaced by its other entries.
    fn around(&self, path: PathBuf) -> Vec<PathBuf> {
        if self.holds_home(&path) || self.others.contains(&path) {
            return Vec::new();
        }
        if !self.others.iter().any(|other| other.starts_with(&path)) {
            return vec![path];
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        // A rule for a link would be one for where it leads.
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .flat_map(|entry| self.around(entry.path()))
            .collect()
    }
}
