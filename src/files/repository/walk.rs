//! Lists a git directory. To tell that nothing has changed, it need not list the loose objects.

use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;

use crate::files::contents::Hash;
use crate::files::path::DRAFTS;
use crate::files::snapshot::Stamp;
use crate::files::{TreePath, TreePathBuf};
use crate::system::platform;

/// The folders of git and of LFS. Any other is some tool's, and is only kept if it is small.
const GITS_OWN: [&str; 13] = [
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "rr-cache",
    "sequencer",
    "worktrees",
];
const MOST_IN_OTHERS: Size = Size {
    entries: 1000,
    bytes: 16 << 20,
};

/// What a running git has made is never kept.
const PASSING_STARTS: [&str; 4] = ["tmp_", ".tmp", "fsmonitor--", DRAFTS];
const PASSING_ENDS: [&str; 5] = [".lock", "gc.pid", "lfs/tmp", "lfs/cache", "lfs/incomplete"];
/// Nor is what git makes again to be faster.
const CACHE_STARTS: [&str; 2] = ["commit-graph", "multi-pack-index"];
const CACHE_ENDS: [&str; 2] = [".bitmap", ".rev"];

/// What is at a path of a git directory.
#[derive(Clone, Copy)]
pub(super) enum Seen {
    Folder {
        mode: u16,
    },
    /// A large one of another tool's.
    SkippedFolder,
    File {
        mode: u16,
        size: u64,
    },
    Link,
    /// A pack, its index, a loose object or a file of LFS. git never changes one.
    Object {
        size: u64,
    },
}

/// One walk.
pub(super) struct Walk<'a> {
    git_dir: &'a Path,
    /// The git directories with snapshots of their own, as a submodule's is.
    others: &'a [PathBuf],
    lists_loose: bool,
    begun: SystemTime,
    found: Vec<(TreePathBuf, Seen)>,
    digest: blake3::Hasher,
    is_reliable: bool,
}

#[derive(Clone, Copy)]
struct Size {
    entries: usize,
    bytes: u64,
}

/// A git directory without its loose objects.
pub(super) struct Survey {
    pub(super) found: Vec<(TreePathBuf, Seen)>,
    /// Of all names and stamps.
    pub(super) digest: Hash,
    /// Whether each later change is sure to give another digest.
    pub(super) is_reliable: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn survey(git_dir: &'a Path, others: &'a [PathBuf]) -> io::Result<Survey> {
        let walk = Self::run(git_dir, others, false)?;
        Ok(Survey {
            found: walk.found,
            digest: walk.digest.finalize().into(),
            is_reliable: walk.is_reliable,
        })
    }

    /// The object files, with their sizes. Packs are listed last, since a gc moves objects there.
    pub(super) fn objects(
        git_dir: &'a Path,
        others: &'a [PathBuf],
    ) -> io::Result<Vec<(TreePathBuf, u64)>> {
        let found = Self::run(git_dir, others, true)?.found.into_iter();
        let object = |(path, seen)| match seen {
            Seen::Object { size } => Some((path, size)),
            _ => None,
        };
        Ok(found.filter_map(object).collect())
    }

    /// A git directory that is gone, or has a link in its place, is empty.
    fn run(git_dir: &'a Path, others: &'a [PathBuf], lists_loose: bool) -> io::Result<Self> {
        let mut walk = Self {
            git_dir,
            others,
            lists_loose,
            begun: SystemTime::now(),
            found: Vec::new(),
            digest: blake3::Hasher::new(),
            is_reliable: true,
        };
        if git_dir.symlink_metadata().is_ok_and(|dir| dir.is_dir()) {
            for entry in entries(&platform::literal(git_dir))? {
                let is_gits = GITS_OWN.iter().any(|name| entry.file_name() == *name);
                let room = (!is_gits).then_some(MOST_IN_OTHERS);
                walk.add_tree(&entry, room)?;
            }
        }
        Ok(walk)
    }

    /// Adds an entry of the git directory with all that is in it, unless that needs more `room`.
    fn add_tree(&mut self, top: &DirEntry, mut room: Option<Size>) -> io::Result<()> {
        let start = self.found.len();
        let mut folders = Vec::from_iter(self.add(TreePath::ROOT, top)?);
        while let Some((folder, place)) = folders.pop() {
            let from = self.found.len();
            let mut inner = Vec::new();
            for entry in entries(&place)? {
                inner.extend(self.add(&folder, &entry)?);
            }
            folders.extend(inner.into_iter().rev());

            if let Some(left) = &mut room
                && !left.take(&self.found[from..])
            {
                self.found.truncate(start + 1);
                self.found[start].1 = Seen::SkippedFolder;
                break;
            }
        }
        Ok(())
    }

    /// Adds one entry, and returns it if it is a folder to go into.
    fn add(
        &mut self,
        folder: &TreePath,
        entry: &DirEntry,
    ) -> io::Result<Option<(TreePathBuf, PathBuf)>> {
        let path = folder.join(entry.file_name().as_encoded_bytes());
        if is_passing(&path) {
            return Ok(None);
        }
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        // On Windows, a listing can have a folder's old time.
        let metadata = if is_folder {
            entry.path().symlink_metadata()
        } else {
            entry.metadata()
        };
        let file = match metadata {
            Err(error) if platform::is_shortage(&error) => return Err(error),
            Err(_) => return Ok(None),
            Ok(file) => file,
        };

        let (mode, size) = (platform::mode(&file), file.len());
        let seen = if is_folder && !self.others.contains(&path.under(self.git_dir)) {
            Seen::Folder { mode }
        } else if file.is_symlink() {
            Seen::Link
        } else if !file.is_file() {
            return Ok(None);
        } else if is_object(&path) {
            Seen::Object { size }
        } else {
            Seen::File { mode, size }
        };
        let is_loose_folder = is_folder && holds_loose_objects(&path);
        match seen {
            // A new link changes an object's stamp, and a lock changes its folder's.
            Seen::Object { size } => self.note(&path, &size.to_le_bytes()),
            Seen::Folder { mode } if !is_loose_folder => self.note(&path, &mode.to_le_bytes()),
            _ => {
                self.is_reliable &= Stamp::is_reliable(&file, self.begun);
                self.note(&path, &Stamp::of(&file).0);
            }
        }
        self.found.push((path.clone(), seen));
        let is_entered = is_folder && (self.lists_loose || !is_loose_folder);
        Ok(is_entered.then(|| (path, entry.path())))
    }

    fn note(&mut self, path: &TreePath, state: &[u8]) {
        self.digest
            .update(path.as_bytes())
            .update(b"\0")
            .update(state);
    }
}

impl Size {
    /// Says whether there was room for `found`.
    fn take(&mut self, found: &[(TreePathBuf, Seen)]) -> bool {
        let size = |(_, seen): &(_, Seen)| match *seen {
            Seen::File { size, .. } | Seen::Object { size } => size,
            _ => 0,
        };
        let entries = self.entries.checked_sub(found.len());
        let bytes = self.bytes.checked_sub(found.iter().map(size).sum());
        let left = entries.zip(bytes);
        (self.entries, self.bytes) = left.unwrap_or_default();
        left.is_some()
    }
}

/// What is in a folder, by name. One that has vanished or is closed to us is empty.
fn entries(dir: &Path) -> io::Result<Vec<DirEntry>> {
    let listed = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = match listed {
        Err(error) if !platform::is_shortage(&error) => Vec::new(),
        listed => listed?,
    };
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}

/// A ref may have any name, and git itself refuses one that ends in `.lock`.
fn is_passing(path: &TreePath) -> bool {
    if is_in_refs(path) {
        return path.as_bytes().ends_with(b".lock");
    }
    is_cache(path) || is_named(path, &PASSING_STARTS, &PASSING_ENDS)
}

pub(super) fn is_cache(path: &TreePath) -> bool {
    is_named(path, &CACHE_STARTS, &CACHE_ENDS)
}

fn is_named(path: &TreePath, starts: &[&str], ends: &[&str]) -> bool {
    starts
        .iter()
        .any(|start| path.name().starts_with_str(start))
        || ends.iter().any(|end| path.as_bytes().ends_with_str(end))
}

fn is_in_refs(path: &TreePath) -> bool {
    path.parents().any(|folder| folder.name() == b"refs")
}

/// Whether it is a folder such as `objects/3f`.
fn holds_loose_objects(folder: &TreePath) -> bool {
    let name = folder.name();
    name.len() == 2
        && name.iter().all(u8::is_ascii_hexdigit)
        && folder.parent().name() == b"objects"
        && !is_in_refs(folder)
}

pub(super) fn is_pack(file: &TreePath) -> bool {
    let folder = file.parent();
    let name = file.name();
    (name.ends_with(b".pack") || name.ends_with(b".idx"))
        && folder.name() == b"pack"
        && folder.parent().name() == b"objects"
        && !is_in_refs(folder)
}

fn is_object(file: &TreePath) -> bool {
    let is_loose = || file.name().iter().all(u8::is_ascii_hexdigit);
    is_pack(file) || (file.parents().any(holds_loose_objects) && is_loose())
}
