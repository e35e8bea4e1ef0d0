//! Turns the chosen edits into two trees, whose difference is what is to be written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use machine::files::{Direction, Hindrance};

use super::ApplyOptions;
use super::part::Part;
use crate::Error;
use crate::files::{
    self, Changes, Node, Snapshotter, Transaction, Tree, TreePath, TreePathBuf, inside,
};
use crate::jobs::sides::Sides;
use crate::jobs::{Chain, repository};

/// The changes that are to be written. The parts are newest first.
pub(super) fn choose(
    parts: &mut [Part],
    options: &ApplyOptions,
    chain: &Chain,
    snapshotter: &mut Snapshotter,
) -> Result<Changes, Error> {
    let mut in_git = Vec::new();
    if options.direction == Direction::Undo {
        let histories = parts.iter().map(|part| part.record.history());
        in_git.extend(histories.flat_map(repository::known_paths));
    }
    let files = parts.iter().flat_map(Part::edited);
    let known: Vec<_> = files.chain(in_git.iter().map(|path| &**path)).collect();
    let filter = (options.paths).resolve(parts[0].job.target(), &known, &chain.changed_files())?;
    for part in parts.iter_mut() {
        part.choose(filter.clone(), options, snapshotter)?;
    }
    let sides = joined_sides(parts, options.direction, &snapshotter.contents.reading()?)?;

    let own = &parts[0];
    let side = |tree: &Tree, of: fn(&Sides) -> Option<Node>| {
        let files = sides.iter().map(|(path, sides)| (path.clone(), of(sides)));
        Arc::new(with_files(tree, files))
    };
    let first = side(&parts[parts.len() - 1].record.versions.first, |sides| {
        sides.without
    });
    let last = side(&own.last, |sides| sides.with);

    let mut files = BTreeSet::from_iter(sides.into_keys());
    if options.direction == Direction::Undo {
        files.extend((parts.iter()).flat_map(|part| part.version_control(&snapshotter.root)));
    }
    let origin = Arc::clone(match options.direction {
        // Only of one job in place is it known what the whole file was when it ended.
        Direction::Undo if parts.len() == 1 && own.job.copy().is_none() => &own.last,
        Direction::Undo => &last,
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

/// Each file without the chosen edits of all parts, and with them.
fn joined_sides(
    parts: &mut [Part],
    direction: Direction,
    transaction: &Transaction<'_>,
) -> Result<BTreeMap<TreePathBuf, Sides>, files::Error> {
    // Work is applied a second time if it was removed by other means than an undo.
    let takes_only_news = direction == Direction::Apply && !parts[0].has_landed_as_it_is();
    let mut joined = BTreeMap::<TreePathBuf, Sides>::new();
    let mut complete = BTreeSet::new();
    for index in 0..parts.len() {
        let part = &parts[index];
        let is_one_copy = part
            .job
            .shares_copy_with(&parts[index.saturating_sub(1)].job);
        let mut entangled = Vec::new();
        for (path, &(mut own)) in &part.sides {
            if complete.contains(path) {
                continue;
            }
            if takes_only_news
                && !part.is_named(path)
                && let Some(applied) = part.as_applied(path)
            {
                own.without = applied;
                complete.insert(path.clone());
            }
            own = own.for_target(transaction, &part.job)?;
            let all = match joined.get(path) {
                Some(later) => later.after(transaction, own, is_one_copy)?,
                None => Some(own),
            };
            match all {
                Some(all) => drop(joined.insert(path.clone(), all)),
                None => entangled.push(path.clone()),
            }
        }
        parts[index].hinder(entangled.iter().map(|path| (&**path, Hindrance::Entangled)));
    }
    Ok(joined)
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
