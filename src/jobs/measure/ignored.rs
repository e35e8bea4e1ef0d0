//! Measures ignored folders. One command can delete or rebuild thousands of files there, which must
//! neither take long nor push the project's own files out of a result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use machine::files::{Author, Change, ChangeKind, Damage, Harm};

use super::damage::{Assessor, Result};
use crate::files::{Contents, Tree, TreePath, crowds};
use crate::jobs::record::Record;

/// Puts one change to a folder in the place of many to its files. Those that a file tool wrote stay.
pub(super) fn sum_up_changes(record: &Record, last: &Tree, changes: Vec<Change>) -> Arc<[Change]> {
    let first = &record.versions.first;
    let paths = changes.iter().filter(|change| change.by >= Author::Command);
    let paths = paths.map(|change| TreePath::new(&change.path));
    let crowds = crowds(first, paths.filter(|path| record.versions.is_ignored(path)));
    // Only names that aren't Unicode can be out of order.
    if crowds.is_empty() && changes.is_sorted_by(|a, b| a.path < b.path) {
        return changes.into();
    }

    let mut summed = BTreeMap::new();
    for change in &changes {
        let Some(&folder) = crowds.get(TreePath::new(&change.path)) else {
            summed.insert(change.path.clone(), change.clone());
            continue;
        };
        let of_folder = summed.entry(folder.to_string()).or_insert_with(|| Change {
            path: folder.to_string(),
            change: match (first.get(folder), last.get(folder)) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            },
            by: change.by,
            lines: None,
            private: true,
            secret: false,
        });
        of_folder.by = of_folder.by.min(change.by);
    }
    summed.into_values().collect()
}

impl<'a> Assessor<'a> {
    /// The ignored folders from which the agent has deleted many files that are nowhere else. The
    /// files go by their contents' names alone, and are taken out of `paths`.
    pub(super) fn emptied_folders(
        &mut self,
        contents: &mut Contents,
        paths: &mut BTreeSet<&'a TreePath>,
    ) -> Result<Vec<Damage>> {
        let versions = &self.record.versions;
        let transaction = contents.reading()?;
        let mut lost = BTreeMap::new();
        for path in paths.clone() {
            // A file that has had other edits may have lost more than its last content.
            if let [deletion] = versions.of(path)
                && deletion.after.is_none()
                && versions.is_ignored(path)
                && self.may_overwrite(path, deletion.snapshot)
                && let Some(content) = deletion.content_before()
            {
                if content.size > 0 && self.is_only_in_snapshot(&transaction, path, content)? {
                    lost.insert(path, deletion.snapshot - 1);
                } else {
                    paths.remove(path);
                }
            }
        }

        let mut folders = BTreeMap::new();
        for (path, folder) in crowds(&versions.first, lost.keys().copied()) {
            paths.remove(path);
            let held_in = folders.entry(folder).or_insert(u32::MAX);
            *held_in = lost[path].min(*held_in);
        }
        let damage = |(folder, held_in): (&TreePath, u32)| Damage {
            path: folder.to_string(),
            harm: Harm::Folder,
            held_in,
            is_covered: false,
        };
        Ok(folders.into_iter().map(damage).collect())
    }
}
