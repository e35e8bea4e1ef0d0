//! Makes a private copy of a Target, in which the project's tests run and test the copy.
//!
//! | File | Subject |
//! |---|---|
//! | `place.rs` | Where a copy goes, and which folders are ours to remove |
//! | `selection.rs` | What it has, and what it lacks |
//! | `copier.rs` | Copying files, links and folders, on every core |
//! | `dependencies.rs`, `python.rs` | Leading dependencies and environments into the copy |
//! | `relocation.rs` | Paths in a text, in a link or in a variable, into the copy and back |
//! | `repository.rs` | Its own git directory |
//! | `ways_out.rs` | What doesn't resolve in a copy that is not beside its Target |

mod copier;
mod dependencies;
pub(crate) mod place;
mod python;
mod relocation;
mod repository;
mod selection;
mod ways_out;

#[cfg(test)]
mod tests;

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use machine::JobId;
use machine::files::{SnapshotId, is_settings_file};
use rayon::prelude::*;

pub use self::copier::Tally;
use self::copier::{Copier, Treatment};
pub(crate) use self::relocation::Relocation;
use self::selection::Selection;
pub(crate) use self::selection::is_replaceable;
pub(crate) use super::git::only_in_copy;
use super::snapshot::{Entry, Stamp, StampCache};
use super::write::create;
use super::{Error, Node, Result, Snapshotter, Transaction, TreePath, remove_folder};
use crate::system::platform;
use crate::trace::OrTrace;

/// The copy that is wanted.
pub(crate) struct Order<'a> {
    pub(crate) job: &'a JobId,
    pub(crate) path: &'a Path,
    /// The snapshot of an earlier copy, whose files it gets in the place of the Target's.
    pub(crate) earlier: Option<&'a SnapshotId>,
    pub(crate) with_dependencies: bool,
    /// The names or paths of more ignored folders and files to bring, whatever their size.
    pub(crate) extras: &'a [String],
    pub(crate) tally: &'a Tally,
}

/// A new copy.
#[derive(Debug, Default)]
pub(crate) struct Made {
    /// The ignored folders and files that it lacks, and that no tool makes again.
    pub(crate) lacking: Vec<String>,
    /// The environments that it lacks, as they would have led to the original.
    pub(crate) stranded: Vec<String>,
    /// The relative paths that lead out of the Target, and to nothing from the copy.
    pub(crate) unresolved: Vec<String>,
}

/// Makes a copy of the snapshotter's Target, which the caller has to [`place::finish`]. Whatever of
/// ours was in its place is removed.
pub(crate) fn make(snapshotter: &mut Snapshotter, order: &Order<'_>) -> Result<Made> {
    let dir = snapshotter.dir().clone();
    snapshotter.give_up_at(Arc::clone(&order.tally.is_unwanted));
    let begun =
        place::begin(&dir, order.job, order.path).map_err(|error| failure(order.path, error));
    let made = begun.and_then(|()| fill(snapshotter, order, &platform::literal(order.path)));
    made.inspect_err(|_| {
        // The first failure is the one to report, and `log prune` removes what is left.
        place::remove(&dir, order.path).or_trace("remove an unfinished copy");
    })
}

fn fill(snapshotter: &mut Snapshotter, order: &Order<'_>, copy: &Path) -> Result<Made> {
    let now = snapshotter.take()?;
    let mut tree = snapshotter.tree(&now)?;
    if let Some(earlier) = order.earlier {
        tree = selection::with_ignored_folders(&*snapshotter.tree(earlier)?, &tree).into();
    }
    let original = &snapshotter.root;
    let relocation = Relocation::new(original, order.path);
    let selection = Selection::new(&tree, original, order);
    let copier = Copier::new(&relocation, order.tally);
    let failed = |error| failure(order.path, error);

    let folders = selection.folders();
    let create_folder = |folder: &&TreePath| fs::create_dir_all(folder.under(copy));
    folders
        .par_iter()
        .try_for_each(create_folder)
        .map_err(failed)?;

    let bring = |entry: &&Entry| {
        let [from, to] = [original, copy].map(|root| entry.path.under(root));
        dependencies::bring(&copier, &from, &to).map_err(failed)
    };
    let clone = |folder: &&TreePath| {
        let [from, to] = [original, copy].map(|root| folder.under(root));
        repository::clone(&copier, &from, &to, &snapshotter.environment).map_err(failed)
    };
    let writer = Writer {
        copier: &copier,
        transaction: &snapshotter.contents.reading()?,
        cache: snapshotter.cache.as_ref(),
        original,
        copy,
    };
    // git is waited for while files are copied.
    let (cloned, written) = rayon::join(
        || selection.repositories().par_iter().try_for_each(clone),
        || {
            selection.brought.par_iter().try_for_each(bring)?;
            (selection.held.par_iter()).try_for_each(|entry| writer.write(entry))
        },
    );
    cloned.and(written)?;

    let left_out = copier.finish();
    let inside = |path: &PathBuf| PathBuf::from_iter(path.iter().skip(original.iter().count()));
    let name = |path: &PathBuf| inside(path).to_string_lossy().replace(MAIN_SEPARATOR, "/");
    for environment in &left_out.stranded {
        remove_folder(&copy.join(inside(environment))).map_err(failed)?;
    }
    let lacking = selection.lacking.iter().map(|entry| entry.path.to_string());
    Ok(Made {
        lacking: lacking
            .chain(left_out.unreadable.iter().map(name))
            .collect(),
        stranded: left_out.stranded.iter().map(name).collect(),
        unresolved: match relocation.is_beside() {
            true => Vec::new(),
            false => ways_out::find(&tree, original),
        },
    })
}

fn failure(copy: &Path, source: std::io::Error) -> Error {
    Error::NotCopied {
        copy: copy.to_owned(),
        source,
    }
}

/// Writes the files and links that a snapshot holds.
struct Writer<'a> {
    copier: &'a Copier<'a>,
    transaction: &'a Transaction<'a>,
    /// The stamps that the Target's files had in its latest snapshot.
    cache: Option<&'a StampCache>,
    original: &'a Path,
    copy: &'a Path,
}

impl Writer<'_> {
    fn write(&self, entry: &Entry) -> Result<()> {
        let [from, to] = [self.original, self.copy].map(|root| entry.path.under(root));
        let failed = |error| failure(&to, error);
        if self.copy_if_unchanged(entry, &from, &to).map_err(failed)? {
            return Ok(());
        }
        // What is there was stale, or came with a folder. If it stays, the next step fails.
        let _ = platform::remove(&to);
        match entry.node {
            Node::Link { text, kind } => {
                let text = self.transaction.read(text)?;
                let text = bstr::ByteSlice::to_path_lossy(&*text);
                self.copier.link(&text, kind, &from, &to).map_err(failed)
            }
            node => {
                create(self.transaction, &to, node, failed)?;
                if treatment(entry) == Treatment::Lead {
                    self.copier.lead_in_place(&to).map_err(failed)?;
                }
                Ok(())
            }
        }
    }

    /// Has the system copy a file, which keeps its time and shares its blocks if it can. Says whether
    /// the file was as the snapshot has it.
    fn copy_if_unchanged(&self, entry: &Entry, from: &Path, to: &Path) -> std::io::Result<bool> {
        self.copier.check_wanted()?;
        if entry.node.is_link() || treatment(entry) == Treatment::Lead {
            return Ok(false);
        }
        // A write since the snapshot, or during the copy, has changed the stamp.
        let is_unchanged = |file| {
            let cached = self.cache?.unchanged(&entry.path, Stamp::of(&file));
            Some(cached == Some(entry.node))
        };
        Ok(self.copier.copy(from, to).is_ok()
            && from.symlink_metadata().ok().and_then(is_unchanged) == Some(true))
    }
}

/// A path in a file such as `.env` would lead the copy's tests to the original's database.
fn treatment(entry: &Entry) -> Treatment {
    let name = || String::from_utf8_lossy(entry.path.name());
    if entry.is_ignored && is_settings_file(&name()) {
        Treatment::Lead
    } else {
        Treatment::Copy
    }
}
