//! Picks the changes that a diff, an undo or an apply is about.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use machine::Refusal;
use machine::files::{Author, Change, Work};

use crate::files::{Changes, Node, Tree, TreePath, TreePathBuf, inside};
use crate::jobs::paths::Paths;

/// Some of a job's changes.
pub(in crate::jobs) struct Selection {
    pub(in crate::jobs) chosen: Changes,
    /// What the job's work records of each of the chosen files.
    pub(in crate::jobs) records: Vec<Change>,
    /// The changes of others, which only their own paths choose.
    pub(in crate::jobs) left_alone: Vec<String>,
    /// Whether every changed file is chosen.
    pub(in crate::jobs) is_whole: bool,
}

impl Selection {
    /// `first` and `last` are the two snapshots of `work`.
    pub(in crate::jobs) fn new(
        work: &Work,
        first: Arc<Tree>,
        last: Arc<Tree>,
        target: &Path,
        paths: &Paths,
    ) -> Result<Self, Refusal> {
        let differences = first.differences(&last);
        // The work has each path as Unicode, and only the snapshots have its very bytes.
        let by_path = work.changes.iter().map(|change| (&*change.path, change));
        let by_path: BTreeMap<_, _> = by_path.collect();
        let (changed_paths, changes): (Vec<_>, Vec<_>) = differences
            .iter()
            .filter(|path| first.held(path) != last.held(path) && first.knows(path))
            .filter_map(|&path| Some((path, *by_path.get(&*path.to_str_lossy())?)))
            .unzip();
        let filter = paths.resolve(target, &changed_paths, "the files that the Task changed")?;

        let mut files = Vec::new();
        let mut records = Vec::new();
        let mut unchosen = Vec::new();
        let mut left_alone = Vec::new();
        for (path, change) in changed_paths.into_iter().zip(changes) {
            if !filter.covers(path) {
                unchosen.push(path);
            } else if change.by == Author::Other && !filter.names(path) {
                unchosen.push(path);
                left_alone.push(change.path.clone());
            } else {
                files.push(path.to_owned());
                records.push(change.clone());
            }
        }

        // A folder goes with the files in it: it is left alone if any of their changes is.
        let is_chosen = |folder: &TreePath| {
            let has_unchosen = unchosen.binary_search(&folder).is_ok()
                || !inside(&unchosen, folder, |path| path).is_empty();
            let has_chosen = !inside(&files, folder, |path| path).is_empty();
            !has_unchosen && (has_chosen || filter.covers(folder))
        };
        let folders: Vec<TreePathBuf> = differences
            .into_iter()
            .filter(|path| is_known_folder(&first, &last, path) && is_chosen(path))
            .map(TreePath::to_owned)
            .collect();

        Ok(Self {
            is_whole: unchosen.is_empty(),
            chosen: Changes {
                origin: Arc::clone(&last),
                first,
                last,
                files,
                folders,
            },
            records,
            left_alone,
        })
    }

    /// The chosen files whose text a patch has.
    pub(in crate::jobs) fn shown(&self) -> impl Iterator<Item = &TreePath> {
        self.files_by_visibility(true)
    }

    /// The others, which are private or which the last snapshot doesn't hold.
    pub(in crate::jobs) fn unshown(&self) -> impl Iterator<Item = &TreePath> {
        self.files_by_visibility(false)
    }

    fn files_by_visibility(&self, is_shown: bool) -> impl Iterator<Item = &TreePath> {
        let Changes { files, last, .. } = &self.chosen;
        let files = files.iter().zip(&self.records);
        files.filter_map(move |(path, change)| {
            let may_be_shown = !change.private && last.knows_if_held_before(path);
            (may_be_shown == is_shown).then_some(&**path)
        })
    }
}

/// Whether `path` is a folder in either snapshot, and neither is in the dark about it.
fn is_known_folder(first: &Tree, last: &Tree, path: &TreePath) -> bool {
    let is_folder_in = |tree: &Tree| matches!(tree.get(path), Some(Node::Folder { .. }));
    (is_folder_in(first) || is_folder_in(last)) && first.knows(path) && last.knows(path)
}
