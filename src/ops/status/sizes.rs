//! Remembers the sizes of large folders, such as a copy with `node_modules`, so that `status` stays
//! quick. The longer a measurement took, the longer it counts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use machine::Millis;
use serde::{Deserialize, Serialize};
use store::PluginDir;

use crate::files::Usage;
use crate::freebuff::modified;
use crate::trace::OrTrace;

/// A folder with fewer files is measured each time.
const FEWEST_FILES: u64 = 1000;
/// That is a minute for a thousand files.
const LIFE_PER_FILE: Millis = Millis(60);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Measurement {
    usage: Usage,
    at: Millis,
    /// The folder's [`last_change`] then.
    changed: Option<SystemTime>,
}

/// By the folders' names.
type Measurements = BTreeMap<String, Measurement>;

pub(super) struct Sizes {
    stored: Measurements,
    /// Those that are to be stored in their place.
    latest: Measurements,
    oldest_used: Option<Millis>,
}

impl Sizes {
    /// A file that is missing or torn counts as empty.
    pub(super) fn load(dir: &PluginDir) -> Self {
        let json = fs::read(dir.sizes()).unwrap_or_default();
        Self {
            stored: serde_json::from_slice(&json).unwrap_or_default(),
            latest: Measurements::new(),
            oldest_used: None,
        }
    }

    pub(super) fn of(&mut self, folder: &Path, measure: fn(&Path) -> Usage) -> Usage {
        let name = folder.to_string_lossy().into_owned();
        let changed = last_change(folder);
        let now = store::now();
        let still_counts = |old: &&Measurement| {
            let end = old.at + Millis(LIFE_PER_FILE.0 * old.usage.files);
            old.changed == changed && (old.at..end).contains(&now)
        };
        let measurement = match self.stored.get(&name).filter(still_counts) {
            Some(&old) => {
                self.oldest_used = Some(old.at.min(self.oldest_used.unwrap_or(now)));
                old
            }
            None => Measurement {
                usage: measure(folder),
                at: now,
                changed,
            },
        };
        if measurement.usage.files >= FEWEST_FILES {
            self.latest.insert(name, measurement);
        }
        measurement.usage
    }

    /// Stores what is new, and returns the time of the oldest measurement that was used again.
    pub(super) fn finish(self, dir: &PluginDir) -> Option<Millis> {
        if self.latest != self.stored {
            let json = serde_json::to_vec(&self.latest).unwrap_or_default();
            fs::write(dir.sizes(), json).or_trace("remember the sizes of folders");
        }
        self.oldest_used
    }
}

/// When the folder, or one right inside it, last gained or lost an entry. That shows each copy that
/// is made or removed.
fn last_change(folder: &Path) -> Option<SystemTime> {
    let inside = fs::read_dir(folder).into_iter().flatten().flatten();
    let times = inside.filter_map(|entry| entry.metadata().ok()?.modified().ok());
    times.chain(modified(folder)).max()
}
