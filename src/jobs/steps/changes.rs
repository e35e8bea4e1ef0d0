//! What changed from one of a Task's snapshots to the next.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use machine::files::{Author, Change, ChangeKind, SnapshotId, Work};
use store::PluginDir;

use crate::files::{Content, Contents, Error, PatchStyle, Tree, file_patch, lines};
use crate::jobs::rules::has_lines_to_show;

/// Compares a Task's snapshots. It tells only of the files among that Task's own changes.
pub(super) struct ChangeReader<'a> {
    contents: Contents,
    own_changes: BTreeMap<&'a str, &'a Change>,
    /// The contents of the ignored files, which are never shown under any name.
    secrets: BTreeSet<Content>,
}

impl<'a> ChangeReader<'a> {
    pub(super) fn new(dir: &PluginDir, work: &'a Work) -> Result<Self, Error> {
        let mut contents = Contents::open(dir)?;
        let mut secrets = BTreeSet::new();
        for id in [&work.first, &work.last] {
            secrets.extend(Tree::load(&contents.reading()?, id)?.ignored_contents());
        }
        let changes = work.changes.iter();
        let own = changes.filter(|change| change.by != Author::Other);
        Ok(Self {
            contents,
            own_changes: own.map(|change| (change.path.as_str(), change)).collect(),
            secrets,
        })
    }

    /// Each change, with its patch if that is wanted and may be shown.
    pub(super) fn between(
        &mut self,
        start: &SnapshotId,
        end: &SnapshotId,
        with_patches: bool,
    ) -> Result<Vec<(Change, String)>, Error> {
        let (start, end) = Tree::load_unshared(&self.contents.reading()?, start, end)?;
        let mut found = Vec::new();
        for path in start.differences(&end) {
            let Some(overall) = self.own_changes.get(&*path.to_str_lossy()) else {
                continue;
            };
            let old_node = start.held(path);
            let new_node = end.held(path);
            if old_node == new_node {
                continue;
            }
            let old = start.content(path);
            let new = end.content(path);
            let mut sides = old.iter().chain(&new);
            let mut change = Change {
                path: overall.path.clone(),
                change: match (old, end.get(path)) {
                    (None, _) => ChangeKind::Added,
                    (_, None) => ChangeKind::Deleted,
                    _ => ChangeKind::Modified,
                },
                // It is listed under its step, which says how it came about.
                by: Author::Freebuff,
                lines: None,
                private: overall.private || sides.any(|side| self.secrets.contains(side)),
            };

            let mut patch = Vec::new();
            if has_lines_to_show(change.private, change.change, new) {
                // Each file has a transaction of its own, so that no snapshot waits for them all.
                let transaction = self.contents.reading()?;
                change.lines = lines::count(&transaction, old, new)?;
                if with_patches {
                    let style = PatchStyle::Readable;
                    patch = file_patch(&transaction, path, old_node, new_node, style)?.concat();
                }
            }
            found.push((change, patch.to_str_lossy().into_owned()));
        }
        Ok(found)
    }
}
