//! Turns the chosen edits into two trees, whose difference is what is to be written.

use std::collections::BTreeSet;
use std::sync::Arc;

use machine::files::Direction;

use super::ApplyOptions;
use super::part::Part;
use crate::Error;
use crate::files::{Changes, Node, Snapshotter, Tree, TreePath, TreePathBuf, inside};
use crate::jobs::repository;

/// The changes that are to be written. The parts are newest first.
pub(super) fn choose(
    parts: &mut [Part],
    options: &ApplyOptions,
    snapshotter: &mut Snapshotter,
) -> Result<Changes, Error> {
    let mut in_git = Vec::new();
    if options.direction == Direction::Undo {
        in_git = repository::known_paths(parts[0].record.history());
    }
    let files = parts.iter().flat_map(Part::edited);
    let known: Vec<_> = files.chain(in_git.iter().map(|path| &**path)).collect();
    let description = "the files that the Task changed";
    let filter = (options.paths).resolve(parts[0].job.target(), &known, description)?;
    for part in parts.iter_mut() {
        part.choose(filter.clone(), options, snapshotter)?;
    }

    let own = &parts[0];
    let oldest = &parts[parts.len() - 1];
    let mut first = Arc::clone(&oldest.record.versions.first);
    let mut last = Arc::clone(&own.last);
    // In a copy every edit is taken, so the snapshots themselves are the two sides of a chain.
    if parts.len() == 1 {
        let sides = || own.sides.iter().map(|(path, sides)| (path.clone(), *sides));
        first = Arc::new(with_files(
            &first,
            sides().map(|(path, sides)| (path, sides.without)),
        ));
        last = Arc::new(with_files(
            &last,
            sides().map(|(path, sides)| (path, sides.with)),
        ));
    }

    let mut files: BTreeSet<_> = parts
        .iter()
        .flat_map(|part| part.sides.keys().cloned())
        .collect();
    if options.direction == Direction::Undo {
        files.extend(own.version_control(&snapshotter.root));
    }
    let origin = Arc::clone(match options.direction {
        Direction::Undo => &own.last,
        Direction::Apply => &first,
    });
    let mut files = Vec::from_iter(files);
    let folders = folders(parts, &first, &last, &files);
    let trees = [&first, &last, &origin];
    files.retain(|path| trees.iter().any(|tree| tree.held(path).is_some()));
    Ok(Changes {
        first,
        last,
        origin,
        files,
        folders,
    })
}

/// `tree` with other files. A folder stays where there is no file to put in its place.
fn with_files(tree: &Tree, files: impl Iterator<Item = (TreePathBuf, Option<Node>)>) -> Tree {
    tree.with(files.filter(|(path, node)| tree.held(path) != *node))
}

/// The folders that go with the chosen paths, in order.
fn folders(parts: &[Part], first: &Tree, last: &Tree, files: &[TreePathBuf]) -> Vec<TreePathBuf> {
    let is_folder_in =
        |tree: &Tree, path: &TreePath| matches!(tree.get(path), Some(Node::Folder { .. }));
    let is_chosen = |path: &&TreePath| {
        let has_come_or_gone = is_folder_in(first, path) != is_folder_in(last, path);
        // A file tool makes the folders that its file needs, so such a folder goes with its files.
        files.binary_search_by(|file| (**file).cmp(path)).is_ok()
            || (has_come_or_gone && !inside(files, path, |file| file).is_empty())
    };
    let edited = parts.iter().flat_map(|part| part.record.versions.paths());
    let paths: BTreeSet<_> = edited.chain(files.iter().map(|path| &**path)).collect();
    let is_known = |path: &&TreePath| {
        (is_folder_in(first, path) || is_folder_in(last, path))
            && first.knows(path)
            && last.knows(path)
    };
    let chosen = paths.into_iter().filter(is_known).filter(is_chosen);
    chosen.map(TreePath::to_owned).collect()
}
