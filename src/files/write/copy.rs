//! Makes a private copy of a Target, with a repository of its own and no link that leads back.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use machine::files::SnapshotId;
use rayon::prelude::*;

use super::create;
use crate::files::git::clone_repository;
use crate::files::path::remove_folder;
use crate::files::snapshot::{Entry, Stamp, StampCache};
use crate::files::{
    Error, Node, Result, Snapshotter, StorageError, Transaction, Tree, TreePath, TreePathBuf,
    canonical,
};
use crate::system::platform;
use crate::trace::OrTrace;

/// The copy's name until it is whole, so that one which a kill cuts short is never taken for whole.
const DRAFT: &str = ".draft";

/// A new copy.
pub(crate) struct Made {
    /// The size of its files.
    pub(crate) bytes: u64,
    /// The ignored folders and large files that it doesn't have.
    pub(crate) lacking: Vec<String>,
}

/// Makes a copy at `path`, which has the folder around it to itself. It is of `snapshot`, or else
/// of the Target as it is now. Of what no snapshot holds, it gets the names and paths in `extras`.
pub(crate) fn make(
    snapshotter: &mut Snapshotter,
    snapshot: Option<&SnapshotId>,
    path: &Path,
    extras: &[String],
) -> Result<Made> {
    remove(path).map_err(|error| Error::storage(path, error))?;
    let id = match snapshot {
        Some(id) => id.clone(),
        None => snapshotter.take()?,
    };
    let copier = Copier {
        original: snapshotter.root.clone(),
        copy: path,
        draft: path.with_file_name(DRAFT),
    };
    copier.run(snapshotter, &id, extras).inspect_err(|_| {
        // The first failure is the one to report, and `log prune` removes what is left.
        remove(path).or_trace("remove an unfinished copy");
    })
}

/// Removes a copy with the folder around it.
pub(crate) fn remove(copy: &Path) -> io::Result<()> {
    remove_folder(copy.parent().unwrap_or(copy))
}

/// The making of one copy.
struct Copier<'a> {
    original: PathBuf,
    copy: &'a Path,
    draft: PathBuf,
}

impl Copier<'_> {
    fn run(
        &self,
        snapshotter: &mut Snapshotter,
        id: &SnapshotId,
        extras: &[String],
    ) -> Result<Made> {
        fs::create_dir_all(&self.draft).map_err(|error| self.failure(error))?;
        let draft = platform::literal(&self.draft);
        let tree = snapshotter.tree(id)?;
        let (brought, stored) = split_off_extras(&tree, extras);

        for entry in stored.iter().filter(|entry| needs_folder(entry, &tree)) {
            fs::create_dir_all(entry.path.under(&draft)).map_err(|error| self.failure(error))?;
        }
        let cache = snapshotter.cache.as_ref().filter(|cache| cache.id == *id);
        let transaction = snapshotter.contents.reading()?;
        let mut bytes = stored
            .par_iter()
            .map(|entry| self.write(&transaction, cache, entry, &entry.path.under(&draft)))
            .sum::<Result<u64>>()?;
        drop(transaction);

        for Entry { path, .. } in brought {
            let size = self.bring(&path.under(&self.original), &path.under(&draft));
            bytes += size.map_err(|error| self.failure(error))?;
        }
        let repositories = stored.iter().filter(|entry| entry.node == Node::Repository);
        let nested = repositories.filter_map(|entry| entry.path.parents().next());
        for folder in nested.chain([TreePath::ROOT]) {
            let original = folder.under(&self.original);
            clone_repository(&original, &folder.under(&draft), &snapshotter.environment)
                .map_err(|error| self.failure(error))?;
        }

        fs::rename(&self.draft, self.copy).map_err(|error| Error::storage(self.copy, error))?;
        let lacking = stored.iter().filter(|entry| is_left_out(entry));
        Ok(Made {
            bytes,
            lacking: lacking.map(|entry| entry.path.to_string()).collect(),
        })
    }

    fn failure(&self, cause: impl Into<StorageError>) -> Error {
        Error::storage(&self.draft, cause)
    }

    /// Writes a file or a link that the snapshot holds, and returns its size.
    fn write(
        &self,
        transaction: &Transaction<'_>,
        cache: Option<&StampCache>,
        entry: &Entry,
        place: &Path,
    ) -> Result<u64> {
        let failure = |error| Error::storage(place, error);
        let try_system_copy =
            || cache.is_some_and(|cache| self.copy_if_unchanged(cache, &entry.path, place));
        match entry.node {
            Node::Link { text, kind } => {
                let text = self.redirected(&transaction.read(text)?.to_path_lossy());
                platform::make_link(&text, place, kind).map_err(failure)?;
            }
            Node::File { .. } if try_system_copy() => {}
            Node::File { .. } => {
                // A file is there only if the system's copy was stale. If it stays, `create` fails.
                let _ = platform::remove(place);
                create(transaction, place, entry.node, failure)?;
            }
            _ => {}
        }
        Ok(entry.node.content().map_or(0, |content| content.size))
    }

    /// Has the system copy a file, which shares its blocks if it can. Says whether the file was as
    /// its snapshot has it from start to end.
    fn copy_if_unchanged(&self, cache: &StampCache, path: &TreePath, place: &Path) -> bool {
        let original = path.under(&self.original);
        let is_unchanged = || {
            let file = original.symlink_metadata();
            file.is_ok_and(|file| cache.unchanged(path, Stamp::of(&file)).is_some())
        };
        is_unchanged() && fs::copy(&original, place).is_ok() && is_unchanged()
    }

    /// Copies something that no snapshot holds, and returns its size.
    fn bring(&self, from: &Path, to: &Path) -> io::Result<u64> {
        match from.symlink_metadata() {
            Ok(file) if file.is_file() => fs::copy(from, to),
            Ok(link) if link.is_symlink() => {
                let text = self.redirected(&fs::read_link(from)?);
                platform::make_link(&text, to, platform::link_kind(from))?;
                Ok(0)
            }
            Ok(folder) if folder.is_dir() => {
                fs::create_dir_all(to)?;
                let names = fs::read_dir(from)?
                    .map(|entry| Ok(entry?.file_name()))
                    .collect::<io::Result<Vec<_>>>()?;
                // A `.git` in it could lead back into the Target.
                names
                    .par_iter()
                    .filter(|name| *name != ".git")
                    .map(|name| self.bring(&from.join(name), &to.join(name)))
                    .sum()
            }
            // It is gone by now, or is something like a socket.
            _ => Ok(0),
        }
    }

    /// An absolute link into the Target leads to the same place in the copy.
    fn redirected(&self, text: &Path) -> PathBuf {
        if !text.is_absolute() {
            return text.to_owned();
        }
        let in_target = |path: &Path| TreePathBuf::relative(&self.original, path);
        match in_target(text).or_else(|| in_target(&canonical(text))) {
            Some(path) => path.under(self.copy),
            None => text.to_owned(),
        }
    }
}

/// The entries that are brought whole from the Target, and then those outside them.
fn split_off_extras<'a>(tree: &'a Tree, extras: &[String]) -> (Vec<&'a Entry>, Vec<&'a Entry>) {
    let extras: Vec<_> = extras.iter().map(|name| name.replace('\\', "/")).collect();
    let is_extra = |entry: &&Entry| {
        let mut names = extras.iter().map(|name| name.trim_matches('/').as_bytes());
        is_left_out(entry)
            && names.any(|name| name == entry.path.as_bytes() || name == entry.path.name())
    };
    let named: Vec<_> = tree.entries.iter().filter(is_extra).collect();
    let is_covered = |entry: &Entry| named.iter().any(|extra| entry.path.is_inside(&extra.path));
    let outermost = tree.entries.iter().filter(|entry| !is_covered(entry));
    outermost.partition(is_extra)
}

/// Whether the snapshot lacks it, and it is not a `.git`, which is made anew.
fn is_left_out(entry: &Entry) -> bool {
    entry.node.is_opaque() && entry.node != Node::Repository
}

fn needs_folder(entry: &Entry, tree: &Tree) -> bool {
    match entry.node {
        Node::Folder { .. } => true,
        // git may track files in an ignored folder.
        Node::SkippedFolder => !tree.inside(&entry.path).is_empty(),
        _ => false,
    }
}
