//! How much space a folder takes. No link is followed, and what can't be read counts as nothing.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::system::platform::{self, HardLinks};

/// The size of the files in a folder, at any depth. A folder that is missing has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// The bytes that removing the folder would free.
    pub(crate) own: u64,
    /// The bytes of the files that also have a hard link outside it.
    pub(crate) shared: u64,
    pub(crate) files: u64,
}

impl Usage {
    /// A file with several links in the folder counts once.
    pub(crate) fn of(folder: &Path) -> Self {
        Self::measure(folder, platform::hard_links)
    }

    /// For a folder with no hard links, or one that another program is at work in. Windows tells of
    /// a file's links only once it is opened, which is slow and keeps others from replacing it.
    pub(crate) fn by_listing(folder: &Path) -> Self {
        Self::measure(folder, |_, _| None)
    }

    fn measure(folder: &Path, links_of: LinksOf) -> Self {
        let mut usage = Self::default();
        let mut linked = BTreeMap::new();
        let mut level = vec![folder.to_owned()];
        while !level.is_empty() {
            let found = level.par_iter().flat_map_iter(|dir| list(dir, links_of));
            let found: Vec<_> = found.collect();
            level.clear();
            for item in found {
                match item {
                    Item::Folder(path) => level.push(path),
                    Item::File { size, links } => {
                        usage.files += 1;
                        match links {
                            Some(HardLinks { file, count }) if count > 1 => {
                                let (_, unseen) = linked.entry(file).or_insert((size, count));
                                *unseen = unseen.saturating_sub(1);
                            }
                            _ => usage.own += size,
                        }
                    }
                }
            }
        }
        for (size, unseen_links) in linked.into_values() {
            if unseen_links == 0 {
                usage.own += size;
            } else {
                usage.shared += size;
            }
        }
        usage
    }
}

type LinksOf = fn(&Path, &Metadata) -> Option<HardLinks>;

enum Item {
    Folder(PathBuf),
    File { size: u64, links: Option<HardLinks> },
}

fn list(dir: &Path, links_of: LinksOf) -> impl Iterator<Item = Item> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(move |entry| {
        if entry.file_type().ok()?.is_dir() {
            return Some(Item::Folder(entry.path()));
        }
        let file = entry.metadata().ok()?;
        Some(Item::File {
            size: file.len(),
            links: links_of(&entry.path(), &file),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_shared_for_as_long_as_it_has_a_link_outside() {
        let scratch = tempfile::tempdir().unwrap();
        let place = |path: &str| scratch.path().join(path);
        fs::create_dir_all(place("kept/deep")).unwrap();
        fs::write(place("kept/deep/own"), [0; 3]).unwrap();
        fs::write(place("pack"), [0; 100]).unwrap();
        for link in ["kept/pack", "kept/deep/pack"] {
            fs::hard_link(place("pack"), place(link)).unwrap();
        }
        let sizes = |usage: Usage| (usage.own, usage.shared);
        assert_eq!(sizes(Usage::of(&place("kept"))), (3, 100));
        assert_eq!(sizes(Usage::by_listing(&place("kept"))), (203, 0));

        fs::remove_file(place("pack")).unwrap();
        assert_eq!(sizes(Usage::of(&place("kept"))), (103, 0));
        assert_eq!(Usage::of(&place("missing")), Usage::default());
    }
}
