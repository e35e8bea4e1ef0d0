//! What is remembered of a Target with folders past the budget: their names for `status`, and how
//! many entries their parts have, so that the next Task need not list those again.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{fs, mem};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::PluginDir;

use crate::files::contents::hash;
use crate::files::snapshot::Stamp;
use crate::system::platform;

/// A folder with fewer entries is listed as quickly as it is looked up.
const NARROWEST: u64 = 16;

/// The ignored folders of one Target that the latest job there found too large to hold in full.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PastBudget {
    pub(crate) target: PathBuf,
    pub(crate) folders: Vec<String>,
}

impl PastBudget {
    /// Those of all Targets that are still there.
    pub(crate) fn all(dir: &PluginDir) -> Vec<Self> {
        let files = fs::read_dir(dir.past_budget()).into_iter().flatten();
        let all = files
            .flatten()
            .filter_map(|file| read::<Self>(&file.path()));
        let mut all: Vec<_> = all.filter(|past| past.target.is_dir()).collect();
        all.sort_by(|a, b| a.target.cmp(&b.target));
        all
    }

    /// Removes the names. The next job in `target` finds them again.
    pub(crate) fn forget(dir: &PluginDir, target: &Path) -> io::Result<()> {
        match fs::remove_file(file_for(dir, target)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

/// How many entries a folder has right inside it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Width {
    /// None of them is a folder.
    Files(u64),
    AtLeast(u64),
}

/// A hash of a folder's place and times. An entry that comes or goes gives it another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Key(u64);

/// A Target's file. It starts as a [`PastBudget`] does.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    target: PathBuf,
    folders: Vec<String>,
    widths: BTreeMap<Key, Width>,
}

pub(in crate::files::snapshot) struct Memo {
    stored: Stored,
    /// The widths that this survey has used or found. Only these are stored again.
    widths: Mutex<BTreeMap<Key, Width>>,
    begun: SystemTime,
}

impl Memo {
    /// One that is missing or torn counts as empty.
    pub(in crate::files::snapshot) fn load(dir: &PluginDir, target: &Path) -> Self {
        Self {
            stored: read(&file_for(dir, target)).unwrap_or_default(),
            widths: Mutex::default(),
            begun: SystemTime::now(),
        }
    }

    /// There is none for a folder whose next change may leave its times as they are.
    pub(super) fn key(&self, dir: &Path) -> Option<Key> {
        let folder = dir.symlink_metadata().ok()?;
        if !Stamp::is_reliable(&folder, self.begun) {
            return None;
        }
        let identity = platform::identity(&folder).map(u64::to_le_bytes);
        let hash = hash(&[identity.as_flattened(), dir.as_os_str().as_encoded_bytes()].concat());
        Some(Key(u64::from_le_bytes(*hash.first_chunk()?)))
    }

    pub(super) fn width(&self, key: Key) -> Option<Width> {
        let mut widths = self.widths();
        let width = *widths.get(&key).or(self.stored.widths.get(&key))?;
        widths.insert(key, width);
        Some(width)
    }

    pub(super) fn note(&self, key: Key, width: Width) {
        let (Width::Files(entries) | Width::AtLeast(entries)) = width;
        if entries >= NARROWEST {
            self.widths().insert(key, width);
        }
    }

    /// A walk has found more than these said, as it can where folders keep no times.
    pub(in crate::files::snapshot) fn drop_widths(&self) {
        self.widths().clear();
    }

    /// Nothing is kept of a Target with no `folders` past the budget.
    pub(in crate::files::snapshot) fn save(
        self,
        dir: &PluginDir,
        target: &Path,
        folders: Vec<String>,
    ) -> io::Result<()> {
        if folders.is_empty() {
            return PastBudget::forget(dir, target);
        }
        let latest = Stored {
            target: dunce::simplified(target).to_string_lossy().as_ref().into(),
            folders,
            widths: mem::take(&mut self.widths()),
        };
        if latest != self.stored {
            fs::create_dir_all(dir.past_budget())?;
            // A reader takes a torn file for none, and the next job writes it again.
            fs::write(file_for(dir, target), serde_json::to_vec(&latest)?)?;
        }
        Ok(())
    }

    fn widths(&self) -> MutexGuard<'_, BTreeMap<Key, Width>> {
        self.widths.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn file_for(dir: &PluginDir, target: &Path) -> PathBuf {
    let hash = hash(platform::literal(target).as_os_str().as_encoded_bytes());
    dir.past_budget().join(hex::encode(&hash[..16]))
}
