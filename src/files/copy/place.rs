//! Where a copy goes, and which folders are ours to remove.
//!
//! A copy stands beside its Target, where `../sibling` resolves as it does for the original. The file
//! `copies/<job>` in the plugin directory has its path. Without that file no folder is removed,
//! whatever a log says. A copy that can't stand there is inside a folder of that name.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use machine::JobId;
use machine::files::{COPY_NAMES, version_control_folders};
use store::PluginDir;

use crate::files::{canonical, remove_folder};
use crate::system::platform;

/// How many characters of a job's id are in its copy's name. Paths are short on Windows.
const ID_END: usize = 8;
/// It stands between the Target's name and those. The name has no dot first, since a tool's
/// patterns often pass over such a path.
const INFIX: &str = "-freebuff-";

/// Why a copy can't stand beside its Target.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub(crate) enum Obstacle {
    #[strum(to_string = "is in another project")]
    Project,
    #[strum(to_string = "is synced")]
    Synced,
    #[strum(to_string = "can't be written")]
    Unwritable,
}

/// Where a job's copy of `target` goes.
pub fn choose(dir: &PluginDir, job: &JobId, target: &Path) -> PathBuf {
    if target.starts_with(canonical(&dir.0)) || obstacle(target).is_some() {
        return named_as(dir, job, target);
    }
    let id = job.as_str();
    let mut name = target.file_name().unwrap_or_default().to_owned();
    name.push(INFIX);
    name.push(&id[id.len().saturating_sub(ID_END)..]);
    target.with_file_name(name)
}

/// The place for a job's copy that has the same name as `folder`.
pub(crate) fn named_as(dir: &PluginDir, job: &JobId, folder: &Path) -> PathBuf {
    let around = canonical(&dir.copies()).join(job.as_str());
    around.join(folder.file_name().unwrap_or_default())
}

/// What is wrong with the folder around `target`, if anything.
pub(crate) fn obstacle(target: &Path) -> Option<Obstacle> {
    let around = || target.ancestors().skip(1);
    let has = |folder: &Path, name: &str| folder.join(name).exists();
    let is_project = |folder| version_control_folders().any(|name| has(folder, name));
    let is_synced = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default();
        COPY_NAMES.synced_folders.has(name.as_encoded_bytes())
            || COPY_NAMES.sync_markers.iter().any(|name| has(folder, name))
    };
    let is_writable = |folder| tempfile::tempdir_in(folder).is_ok();
    if around().any(is_project) {
        Some(Obstacle::Project)
    } else if around().any(is_synced) {
        Some(Obstacle::Synced)
    } else {
        (!target.parent().is_some_and(is_writable)).then_some(Obstacle::Unwritable)
    }
}

/// Clears the place, and makes a new private folder there, which is not whole until [`finish`].
pub(super) fn begin(dir: &PluginDir, job: &JobId, copy: &Path) -> io::Result<()> {
    remove(dir, copy)?;
    if copy.symlink_metadata().is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    match folder_around(dir, copy) {
        Some(folder) => fs::create_dir_all(folder)?,
        None => {
            fs::create_dir_all(dir.copies())?;
            fs::write(
                dir.copies().join(job.as_str()),
                copy.as_os_str().as_encoded_bytes(),
            )?;
        }
    }
    // To rename the folder in the end would fail on Windows, while a scanner has a new file open.
    fs::write(marker_of(copy), "")?;
    platform::create_private_folder(copy)?;
    platform::close_to_others(&platform::literal(copy), &dir.0)
}

/// From now on the copy counts as whole.
pub(crate) fn finish(copy: &Path) -> io::Result<()> {
    fs::remove_file(marker_of(copy))
}

/// Whether a copy is there, and no kill has cut its making or its setup short.
pub(crate) fn is_whole(copy: &Path) -> bool {
    copy.is_dir() && !marker_of(copy).exists()
}

/// Removes a copy, unless it is another plugin directory's. No link is followed.
pub(crate) fn remove(dir: &PluginDir, copy: &Path) -> io::Result<()> {
    if let Some(folder) = folder_around(dir, copy) {
        return remove_folder(&folder);
    }
    for found in all(dir).iter().filter(|found| found.folder == copy) {
        remove_folder(copy)?;
        if marker_of(copy).exists() {
            finish(copy)?;
        }
        fs::remove_file(dir.copies().join(found.job.as_str()))?;
    }
    Ok(())
}

/// A copy that is on the disk, whole or not.
pub(crate) struct Found {
    /// The job that it was made for.
    pub(crate) job: JobId,
    /// The copy, or the folder around it that it has to itself.
    pub(crate) folder: PathBuf,
    pub(crate) is_beside: bool,
    pub(crate) made_at: Option<SystemTime>,
}

impl Found {
    pub(crate) fn is_whole(&self) -> bool {
        if self.is_beside {
            return is_whole(&self.folder);
        }
        let mut inside = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        inside.any(|entry| is_whole(&entry.path()))
    }
}

/// All copies of this plugin directory.
pub(crate) fn all(dir: &PluginDir) -> Vec<Found> {
    let found = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some(Found {
            job: entry.file_name().to_str()?.parse().ok()?,
            folder: match file.is_file() {
                true => fs::read_to_string(entry.path()).ok()?.into(),
                false => entry.path(),
            },
            is_beside: file.is_file(),
            made_at: file.modified().ok(),
        })
    };
    let entries = fs::read_dir(canonical(&dir.copies())).into_iter();
    let all = entries.flatten().flatten().filter_map(found);
    // A file that was cut short names some other folder.
    let is_named_as_copy = |found: &Found| {
        let name = found
            .folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        name.rsplit_once(INFIX)
            .is_some_and(|(_, id)| !id.is_empty())
    };
    all.filter(|found| !found.is_beside || is_named_as_copy(found))
        .collect()
}

/// The folder in `copies/` that is or holds `copy`.
fn folder_around(dir: &PluginDir, copy: &Path) -> Option<PathBuf> {
    let copies = canonical(&dir.copies());
    let name = copy.strip_prefix(&copies).ok()?.iter().next()?;
    Some(copies.join(name))
}

fn marker_of(copy: &Path) -> PathBuf {
    copy.with_added_extension("unfinished")
}
