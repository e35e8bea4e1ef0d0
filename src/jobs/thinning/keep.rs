//! What thinning leaves a job: all that its `diff`, `undo`, `apply` and page can come to read.

use std::collections::BTreeSet;

use machine::files::{Files, History, SnapshotId, Undertaking};
use store::Journal;

use crate::files::{self, Content, Keep, Transaction, Tree, TreePath, TreePathBuf};

/// Each version of some files.
pub(in crate::jobs) type FileVersions = BTreeSet<(TreePathBuf, Content)>;

/// What a job that has ended keeps when it is thinned. One that never got its prompt has no
/// stream of files, and has changed nothing.
pub(super) fn keep(
    transaction: &Transaction<'_>,
    journals: &[Journal<Files>],
) -> Result<Keep, files::Error> {
    let mut keep = Keep::default();
    for history in journals.iter().map(|journal| journal.machine().history()) {
        let changed = changed_files(transaction, history)?.into_iter();
        keep.contents.extend(changed.map(|(_, content)| content));
        keep.add_repositories(transaction, history.repositories())?;
    }
    Ok(keep)
}

/// Every version of the files that changed in a job, and those that its undos and applies replaced.
///
/// This goes by the snapshots, and not by the job's edits. So it covers whoever's change it was,
/// folders such as `.hg`, and files that could no longer be read.
pub(in crate::jobs) fn changed_files(
    transaction: &Transaction<'_>,
    history: &History,
) -> Result<FileVersions, files::Error> {
    let mut versions = FileVersions::new();
    let mut changed = BTreeSet::new();
    for pair in history.snapshots().windows(2) {
        let (before, after) = Tree::load_unshared(transaction, &pair[0].id, &pair[1].id)?;
        for path in before.differences(&after) {
            versions.extend(
                [&before, &after]
                    .iter()
                    .filter_map(|tree| version(tree, path)),
            );
            changed.insert(path.to_owned());
        }
    }
    if !changed.is_empty() {
        // What never changed is in every snapshot as it is in the first.
        let first = Tree::load(transaction, &history.start().first.id)?;
        add_with_companions(&mut versions, &first, changed.iter().map(|path| &**path));
    }

    let own = transaction.snapshots_of(&history.start().job)?;
    for (before, paths) in replaced(history) {
        // An apply that brings earlier Tasks along leaves its snapshot with the latest of them.
        if own.contains(before) {
            let tree = Tree::load(transaction, before)?;
            // The log has these paths as text, which not every path is.
            let names = BTreeSet::from_iter(paths.iter().map(String::as_str));
            let all = tree.entries.iter().map(|entry| &*entry.path);
            let named = all.filter(|path| names.contains(&*path.to_str_lossy()));
            add_with_companions(&mut versions, &tree, named);
        }
    }
    Ok(versions)
}

/// The Target's snapshot before each undo or apply, with the files that this was about.
fn replaced(history: &History) -> impl Iterator<Item = (&SnapshotId, &Vec<String>)> {
    let undertakings = history.undertakings().iter();
    undertakings.map(|undertaking| match &undertaking.value {
        Undertaking::Writing(writing) => (&writing.before, &writing.paths),
        Undertaking::Conflicted(before, paths) => (before, paths),
    })
}

/// A database and its side files are only of use together.
fn add_with_companions<'a>(
    versions: &mut FileVersions,
    tree: &Tree,
    paths: impl Iterator<Item = &'a TreePath>,
) {
    for path in paths {
        let database = files::named_database(path).unwrap_or(path);
        let sides = files::side_files(database);
        let all = sides.iter().map(|side| &**side).chain([database]);
        versions.extend(all.filter_map(|path| version(tree, path)));
    }
}

fn version(tree: &Tree, path: &TreePath) -> Option<(TreePathBuf, Content)> {
    Some((path.to_owned(), tree.content(path)?))
}
