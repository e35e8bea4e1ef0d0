//! How much of the disk the product takes, by kind.

use std::fs;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use machine::Millis;
use serde::Serialize;
use store::PluginDir;

use super::sizes::Sizes;
use crate::files::Usage;
use crate::files::copy::place;

/// The plugin directory's files and the copies, in bytes.
#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Disk {
    /// The sum of the six kinds.
    total: u64,
    log: u64,
    snapshots: u64,
    repositories: u64,
    copies: u64,
    archives: u64,
    other: u64,
    /// The kept repositories' files that take no space, as the projects have them too.
    shared: u64,
    /// These are freebuff's own, and not in the total.
    freebuff_chats: Chats,
    /// The time of the oldest measurement, if any was not made now.
    measured_at: Option<jiff::Timestamp>,
    #[serde(skip)]
    age: Option<Millis>,
}

#[derive(Debug, Default, Serialize)]
struct Chats {
    path: PathBuf,
    bytes: u64,
}

impl Disk {
    /// The log knows the size of the `archives`, of which there may be many thousands.
    pub(super) fn measure(dir: &PluginDir, archives: u64, chats: PathBuf) -> Self {
        let mut sizes = Sizes::load(dir);
        let mut disk = Self {
            archives,
            ..Self::default()
        };
        for entry in fs::read_dir(&dir.0).into_iter().flatten().flatten() {
            let path = entry.path();
            let Ok(found) = entry.metadata() else {
                continue;
            };
            if path == dir.archives() {
                continue;
            } else if path == dir.repositories() {
                let usage = sizes.of(&path, Usage::of);
                disk.repositories = usage.own;
                disk.shared = usage.shared;
            } else if found.is_dir() {
                *disk.kind_of(&path, dir) += sizes.of(&path, Usage::by_listing).own;
            } else {
                *disk.kind_of(&path, dir) += found.len();
            }
        }
        for copy in place::all(dir).iter().filter(|copy| copy.is_beside) {
            disk.copies += sizes.of(&copy.folder, Usage::by_listing).own;
        }
        disk.total = disk.kinds().iter().map(|(_, bytes)| bytes).sum();
        disk.freebuff_chats = Chats {
            bytes: sizes.of(&chats, Usage::by_listing).own,
            path: chats,
        };
        let oldest = sizes.finish(dir);
        disk.measured_at = oldest.map(store::timestamp);
        disk.age = oldest.map(|at| store::now() - at);
        disk
    }

    fn kind_of(&mut self, path: &Path, dir: &PluginDir) -> &mut u64 {
        // A database's side files and locks start with its name.
        let goes_with = |database: PathBuf| {
            let name = path.as_os_str().as_encoded_bytes();
            name.starts_with(database.as_os_str().as_encoded_bytes())
        };
        if goes_with(dir.database()) {
            &mut self.log
        } else if goes_with(dir.contents()) || path == dir.file_times() {
            &mut self.snapshots
        } else if path == dir.copies() {
            &mut self.copies
        } else {
            &mut self.other
        }
    }

    fn kinds(&self) -> [(&'static str, u64); 6] {
        [
            ("log", self.log),
            ("snapshots", self.snapshots),
            ("repositories", self.repositories),
            ("copies", self.copies),
            ("archives", self.archives),
            ("other", self.other),
        ]
    }

    /// Labels with their values.
    pub(super) fn rows(&self, dir: &Path) -> Vec<(&'static str, String)> {
        let mut total = format!("{} in {}", HumanBytes(self.total), dir.display());
        if self.copies > 0 {
            total += " and in the copies";
        }
        if let Some(age) = self.age {
            total += &format!(", partly as of {} min ago", age.0.div_ceil(60_000));
        }
        let kinds = self
            .kinds()
            .map(|(kind, bytes)| format!("{kind} {}", HumanBytes(bytes)));
        let mut rows = vec![("Disk", total), ("", kinds.join(", "))];
        if self.shared > 0 {
            let shared = HumanBytes(self.shared);
            rows.push((
                "",
                format!("The repositories share {shared} more with your projects."),
            ));
        }
        let Chats { path, bytes } = &self.freebuff_chats;
        let chats = format!(
            "{} of freebuff's own, in {}",
            HumanBytes(*bytes),
            path.display()
        );
        rows.push(("Chats", chats));
        rows
    }
}
