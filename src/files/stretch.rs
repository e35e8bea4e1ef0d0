//! What changed from one of a job's snapshots to the next.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use machine::files::{Author, Change, ChangeKind, SnapshotId, Work};
use store::PluginDir;

use super::contents::Content;
use super::patch::file_patch;
use super::tree::{Node, Tree};
use super::{Contents, PatchStyle, lines};
use crate::Error;

/// Reads the stretches of one job. It tells only of the files among that job's own changes.
pub(crate) struct Stretches<'a> {
    contents: Contents,
    changes: BTreeMap<&'a str, &'a Change>,
    /// The contents of the ignored files, which are never shown under any name.
    secrets: BTreeSet<Content>,
}

impl<'a> Stretches<'a> {
    pub(crate) fn of(dir: &PluginDir, work: &'a Work) -> Result<Self, Error> {
        let mut contents = Contents::open(dir)?;
        let mut secrets = BTreeSet::new();
        for id in [&work.first, &work.last] {
            let ignored = Tree::load(&contents.reading()?, id)?
                .0
                .into_iter()
                .filter(|entry| entry.is_ignored);
            secrets.extend(
                ignored
                    .filter_map(|entry| entry.node.content())
                    .filter(|content| content.size > 0),
            );
        }
        let own = work
            .changes
            .iter()
            .filter(|change| change.by != Author::Other);
        Ok(Self {
            contents,
            changes: own.map(|change| (change.path.as_str(), change)).collect(),
            secrets,
        })
    }

    /// Each change, with its patch if that is wanted and may be shown.
    pub(crate) fn between(
        &mut self,
        ids: [&SnapshotId; 2],
        with_patches: bool,
    ) -> Result<Vec<(Change, String)>, Error> {
        let ([before, after], mut found) = (
            Tree::load_unshared(&self.contents.reading()?, ids)?,
            Vec::new(),
        );
        for path in before.differences(&after) {
            let nodes = [before.held(path), after.held(path)];
            let Some(whole) = self
                .changes
                .get(&*path.to_str_lossy())
                .filter(|_| nodes[0] != nodes[1])
            else {
                continue;
            };
            let [old, new] = nodes.map(|node| node.and_then(Node::content));
            let change = match (old, after.get(path)) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let private = whole.private
                || [old, new]
                    .iter()
                    .flatten()
                    .any(|content| self.secrets.contains(content));
            let is_shown = !private && (new.is_some() || change == ChangeKind::Deleted);

            let (mut lines, mut patch) = (None, Vec::new());
            if is_shown {
                lines = lines::count(&self.contents.reading()?, old, new)?;
            }
            if is_shown && with_patches {
                patch = file_patch(&mut self.contents, path, nodes, PatchStyle::Readable)?;
            }
            let change = Change {
                path: whole.path.clone(),
                change,
                by: Author::Freebuff,
                lines,
                private,
            };
            found.push((change, patch.to_str_lossy().into_owned()));
        }
        Ok(found)
    }
}
