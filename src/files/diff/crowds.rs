//! Where many paths of a list are in one ignored folder, the list has that folder in their place.

use std::collections::BTreeMap;

use crate::files::{Tree, TreePath};

/// The most paths in one ignored folder that are named one by one.
const MOST_NAMED: usize = 20;

/// For each of the `paths` that is one of many in an ignored folder of `tree`: the innermost folder
/// that has them all.
pub(crate) fn crowds<'a>(
    tree: &Tree,
    paths: impl IntoIterator<Item = &'a TreePath>,
) -> BTreeMap<&'a TreePath, &'a TreePath> {
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        if let Some(folder) = tree.ignored_folder_around(path) {
            by_folder.entry(folder).or_default().push(path);
        }
    }
    let mut names = BTreeMap::new();
    for crowd in by_folder.values().filter(|paths| paths.len() > MOST_NAMED) {
        let folders = crowd.iter().map(|path| path.parent());
        if let Some(folder) = folders.reduce(TreePath::common_folder) {
            names.extend(crowd.iter().map(|&path| (path, folder)));
        }
    }
    names
}
