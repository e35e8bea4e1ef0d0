//! What each edit made of its file. The log has only an edit's path, and the contents have the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use bstr::ByteSlice;
use machine::files::{SnapshotId, is_version_control};

use crate::files::{
    Content, Contents, Error, Merged, Node, Transaction, Tree, TreePath, TreePathBuf, merge_nodes,
};

/// One edit, or several in a row.
#[derive(Clone, Copy, Debug)]
pub(in crate::jobs) struct Version {
    /// The number of the snapshot that showed it, or the last of them.
    pub(in crate::jobs) snapshot: u32,
    /// Each is a file or a link, or else none, which goes for a folder too.
    pub(in crate::jobs) before: Option<Node>,
    pub(in crate::jobs) after: Option<Node>,
}

impl Version {
    /// Consecutive edits as one, if there are any.
    pub(in crate::jobs) fn joined(versions: &[Self]) -> Option<Self> {
        Some(Self {
            before: versions.first()?.before,
            ..*versions.last()?
        })
    }

    pub(in crate::jobs) fn content_before(self) -> Option<Content> {
        self.before?.content()
    }

    pub(in crate::jobs) fn content_after(self) -> Option<Content> {
        self.after?.content()
    }
}

/// How one snapshot differs from the one before.
#[derive(Default)]
pub(in crate::jobs) struct Differences {
    pub(in crate::jobs) changed: Vec<TreePathBuf>,
    /// Those that an earlier snapshot could not read, so that they may have changed long before.
    pub(in crate::jobs) were_unreadable: Vec<TreePathBuf>,
}

/// Every file's versions in a job's snapshots.
pub(in crate::jobs) struct Versions {
    /// What the first snapshot holds.
    pub(in crate::jobs) first: Arc<Tree>,
    latest: (u32, SnapshotId),
    by_path: BTreeMap<TreePathBuf, Vec<Version>>,
    /// The paths that any snapshot had as ignored, among those near a change.
    ignored: BTreeSet<TreePathBuf>,
    /// The contents of the files that were ignored at first, and of no others.
    ignored_texts: BTreeSet<Content>,
    /// The files that were held once, and that the latest snapshot could not read.
    unreadable: BTreeSet<TreePathBuf>,
}

impl Versions {
    pub(super) fn new(id: SnapshotId, first: Arc<Tree>) -> Self {
        Self {
            ignored_texts: first.ignored_contents(),
            ..Self::of_part(id, first)
        }
    }

    /// For a part of the first snapshot, which can't tell the texts that only ignored files have.
    pub(super) fn of_part(id: SnapshotId, first: Arc<Tree>) -> Self {
        Self {
            ignored_texts: BTreeSet::new(),
            first,
            latest: (0, id),
            by_path: BTreeMap::new(),
            ignored: BTreeSet::new(),
            unreadable: BTreeSet::new(),
        }
    }

    /// The number of the latest snapshot.
    pub(in crate::jobs) fn latest(&self) -> u32 {
        self.latest.0
    }

    pub(in crate::jobs) fn latest_id(&self) -> &SnapshotId {
        &self.latest.1
    }

    /// Adds the next snapshot. After an error, nothing has changed.
    pub(in crate::jobs) fn add(
        &mut self,
        contents: &mut Contents,
        id: &SnapshotId,
    ) -> Result<Differences, Error> {
        let transaction = contents.reading()?;
        let (before, mut after) = Tree::load_unshared(&transaction, &self.latest.1, id)?;
        let differing = before.differences(&after).into_iter();
        let mut paths: BTreeSet<_> = differing.map(TreePath::to_owned).collect();
        // One that was deleted while it was out of sight shows in no difference.
        if !self.unreadable.is_empty() {
            after = Tree::load(&transaction, id)?;
            paths.extend(self.unreadable.iter().cloned());
        }

        self.latest = (self.latest.0 + 1, id.clone());
        let entries = before.entries.iter().chain(&after.entries);
        let ignored = entries.filter(|entry| entry.is_ignored);
        self.ignored.extend(ignored.map(|entry| entry.path.clone()));
        let mut differences = Differences::default();
        for path in paths {
            if self.first.knows(&path) && !is_in_version_control(&path) {
                self.add_path(path, &before, &after, &mut differences);
            }
        }
        Ok(differences)
    }

    fn add_path(
        &mut self,
        path: TreePathBuf,
        before: &Tree,
        after: &Tree,
        found: &mut Differences,
    ) {
        let latest = self.of(&path).last();
        let known = latest.map_or(self.first.held(&path), |version| version.after);
        // What can't be read is not known to have changed, and is certainly not gone.
        if !after.knows_if_held_before(&path) {
            if known.is_some() {
                self.unreadable.insert(path);
            }
            return;
        }
        let was_unreadable = self.unreadable.remove(&path) || !before.knows_if_held_before(&path);
        if !self.is_in_sight(after, &path) {
            return;
        }
        let is_folder = |tree: &Tree| matches!(tree.get(&path), Some(Node::Folder { .. }));
        if after.held(&path) == known && !is_folder(before) && !is_folder(after) {
            return;
        }

        // Most files have one version, and a job can change a great many.
        let versions = self.by_path.entry(path.clone());
        versions
            .or_insert_with(|| Vec::with_capacity(1))
            .push(Version {
                snapshot: self.latest.0,
                before: known,
                after: after.held(&path),
            });
        if was_unreadable {
            found.were_unreadable.push(path.clone());
        }
        found.changed.push(path);
    }

    /// Whether a later snapshot knows all about `path`. Once its folder is skipped, a file is only
    /// looked for if the first snapshot had it.
    pub(in crate::jobs) fn is_in_sight(&self, later: &Tree, path: &TreePath) -> bool {
        match self.first.get(path) {
            Some(_) => later.knows_if_held_before(path),
            None => later.knows(path),
        }
    }

    /// The paths that have versions, in order.
    pub(in crate::jobs) fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.by_path.keys().map(|path| &**path)
    }

    pub(in crate::jobs) fn unreadable(&self) -> impl Iterator<Item = &TreePath> {
        self.unreadable.iter().map(|path| &**path)
    }

    /// Oldest first.
    pub(in crate::jobs) fn of(&self, path: &TreePath) -> &[Version] {
        self.by_path.get(path).map_or(&[], Vec::as_slice)
    }

    /// Those that these snapshots showed.
    pub(in crate::jobs) fn within(
        &self,
        path: &TreePath,
        snapshots: RangeInclusive<u32>,
    ) -> &[Version] {
        let versions = self.of(path);
        let start = versions.partition_point(|version| version.snapshot < *snapshots.start());
        let end = versions.partition_point(|version| version.snapshot <= *snapshots.end());
        &versions[start..end.max(start)]
    }

    /// The runs of a file's edits whose snapshots are `wanted`, oldest first.
    pub(in crate::jobs) fn runs(
        &self,
        path: &TreePath,
        is_wanted: impl Fn(u32) -> bool,
    ) -> Vec<&[Version]> {
        let is_alike = |a: &Version, b: &Version| is_wanted(a.snapshot) == is_wanted(b.snapshot);
        let runs = self.of(path).chunk_by(is_alike);
        runs.filter(|run| is_wanted(run[0].snapshot)).collect()
    }

    /// What `last` has at `path`, less the edits that are `taken`. There is no telling if one of
    /// those is entangled with an edit that stays.
    pub(in crate::jobs) fn without(
        &self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        last: &Tree,
        is_taken: impl Fn(u32) -> bool,
    ) -> Result<Option<Option<Node>>, Error> {
        let mut node = last.held(path);
        let runs = self.runs(path, is_taken).into_iter().rev();
        for Version { before, after, .. } in runs.filter_map(Version::joined) {
            match merge_nodes(transaction, after, before, node)? {
                Merged::Clean(merged) => node = merged,
                Merged::Conflict { .. } => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    /// Whether it was a file or a link at any time, and not only a folder.
    pub(in crate::jobs) fn is_file(&self, path: &TreePath) -> bool {
        let mut versions = self.of(path).iter();
        versions.any(|version| version.before.or(version.after).is_some())
    }

    /// Whether it is a folder such as `.hg` that `last` lacks, and that the first snapshot has whole.
    pub(in crate::jobs) fn can_bring_back(&self, folder: &TreePath, last: &Tree) -> bool {
        is_version_control_folder(folder)
            && last.get(folder).is_none()
            && self.first.get(folder).is_some()
            && !self
                .first
                .inside(folder)
                .iter()
                .any(|entry| entry.node.is_opaque())
    }

    /// Whether git ignored it in any snapshot.
    pub(in crate::jobs) fn was_ignored(&self, path: &TreePath) -> bool {
        self.ignored.contains(path)
    }

    /// Whether it counts as an ignored file. One that the job found tracked doesn't, whatever the
    /// job has done to the rules.
    pub(in crate::jobs) fn is_ignored(&self, path: &TreePath) -> bool {
        match self.first.entry(path) {
            Some(entry) => entry.is_ignored,
            None => self.was_ignored(path),
        }
    }

    /// Whether its text is never shown: it was ignored, or has had the text of an ignored file.
    pub(in crate::jobs) fn is_private(&self, path: &TreePath) -> bool {
        let original = self.first.content(path);
        let mut texts = self
            .of(path)
            .iter()
            .filter_map(|version| version.content_after());
        self.was_ignored(path)
            || texts.any(|text| Some(text) != original && self.ignored_texts.contains(&text))
    }
}

/// Whether `folder` is one such as `.hg`.
pub(in crate::jobs) fn is_version_control_folder(folder: &TreePath) -> bool {
    // This is asked for every folder of every changed path, and few names start so.
    folder.name().starts_with(b".") && is_version_control(&folder.name().to_str_lossy())
}

pub(in crate::jobs) fn is_in_version_control(path: &TreePath) -> bool {
    path.parents().any(is_version_control_folder)
}
