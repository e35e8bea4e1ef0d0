//! Writes a snapshot as a new folder.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use store::PluginDir;

use super::create;
use crate::files::snapshot::Entry;
use crate::files::{Error, Node, Result, Transaction, Tree};
use crate::system::platform;

/// Writes `tree` into a folder that is new or empty, and returns how many files that was.
///
/// The folder is closed to other users. A file such as `.env` is often private only because a folder
/// around it is, and that may be one around the Target, which may be gone by now.
pub(crate) fn write_folder(
    transaction: &Transaction<'_>,
    tree: &Tree,
    folder: &Path,
) -> Result<usize> {
    let root = make_empty(folder, transaction.dir())?;
    let failure = |entry: &Entry, source| Error::NotRestored {
        path: entry.path.to_string(),
        folder: folder.to_owned(),
        source,
    };
    let write = |entry: &Entry| {
        let failure = |source| failure(entry, source);
        let place = entry.path.under(&root);
        if matches!(entry.node, Node::Folder { .. }) {
            return fs::create_dir_all(place).map_err(failure);
        }
        fs::create_dir_all(place.parent().unwrap_or(&root)).map_err(failure)?;
        create(transaction, &place, entry.node, failure)
    };

    // Links come last. Where case makes no difference, one could otherwise stand in for a folder.
    let (links, others): (Vec<_>, Vec<_>) =
        tree.entries.iter().partition(|entry| entry.node.is_link());
    others.into_par_iter().try_for_each(write)?;
    links.into_par_iter().try_for_each(write)?;
    // Modes go from the inside out, since one may forbid writing in its folder.
    for entry in tree.entries.iter().rev() {
        if let Node::Folder { mode } = entry.node {
            platform::set_mode(&entry.path.under(&root), mode)
                .map_err(|source| failure(entry, source))?;
        }
    }
    let files = tree.entries.iter().filter_map(|entry| entry.node.content());
    Ok(files.count())
}

/// Returns its canonical path, which on Windows has no limit on length.
fn make_empty(folder: &Path, plugin_dir: &PluginDir) -> Result<PathBuf> {
    let unusable = |source| Error::FolderUnusable {
        folder: folder.to_owned(),
        source,
    };
    let check_empty = || match fs::read_dir(folder).map_err(unusable)?.next() {
        Some(_) => Err(Error::FolderNotEmpty {
            folder: folder.to_owned(),
        }),
        None => Ok(()),
    };
    platform::create_private_folder(folder).map_err(unusable)?;
    // A folder that is refused keeps its permissions.
    check_empty()?;
    let root = fs::canonicalize(folder).map_err(unusable)?;
    platform::close_to_others(&root, &plugin_dir.0).map_err(unusable)?;
    // Until now, somebody else could have put a link into it.
    check_empty()?;
    Ok(root)
}
