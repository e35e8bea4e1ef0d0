//! Paths as a snapshot names them, and as the disk does.

use std::borrow::{Borrow, Cow};
use std::ops::Deref;
use std::path::{Component, Path, PathBuf, Prefix};
use std::{fmt, fs, io};

use bstr::ByteSlice;
use bytes::Bytes;
use rayon::prelude::*;
use ref_cast::{RefCastCustom, ref_cast_custom};

use crate::system::platform;

/// The folder of drafts, in the Target's root or at the top of a mount. No snapshot covers it.
pub(super) const DRAFTS: &str = ".pi-freebuff-drafts";

/// A removal gives each folder at this depth to a core. In a copy, those are the packages.
const SHARED_LEVELS: usize = 2;

/// A path from the Target's root, with `/` between its names, which need not be Unicode. The root
/// itself is the empty path. Paths are ordered by their bytes.
#[derive(PartialEq, Eq, PartialOrd, Ord, RefCastCustom)]
#[repr(transparent)]
pub struct TreePath([u8]);

/// An owned [`TreePath`]. Neighbours in a snapshot share one buffer: an allocation for each would
/// scatter a large Target's paths over the heap, and slow all work on them.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreePathBuf(Bytes);

impl TreePath {
    pub(crate) const ROOT: &Self = Self::from_bytes(b"");

    #[ref_cast_custom]
    pub(crate) const fn from_bytes(bytes: &[u8]) -> &Self;

    pub(crate) fn new(text: &str) -> &Self {
        Self::from_bytes(text.as_bytes())
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path as results and the log have it.
    pub(crate) fn to_str_lossy(&self) -> Cow<'_, str> {
        self.0.to_str_lossy()
    }

    pub(crate) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Its last name.
    pub(crate) fn name(&self) -> &[u8] {
        self.0
            .rsplit_once_str("/")
            .map_or(&self.0, |(_, name)| name)
    }

    /// The folder that it is in, which may be the root.
    pub(crate) fn parent(&self) -> &Self {
        self.parents().next().unwrap_or(Self::ROOT)
    }

    /// The folders that lead to it, from the nearest to the farthest, without the root.
    pub(crate) fn parents(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone {
        let slashes = (0..self.0.len()).filter(|&index| self.0[index] == b'/');
        slashes.rev().map(|end| Self::from_bytes(&self.0[..end]))
    }

    /// The way to it from `folder`, if it is somewhere inside that.
    pub(crate) fn strip_folder(&self, folder: &Self) -> Option<&Self> {
        if folder.is_root() {
            return Some(self);
        }
        let rest = self.0.strip_prefix(&folder.0)?.strip_prefix(b"/")?;
        Some(Self::from_bytes(rest))
    }

    pub(crate) fn is_inside(&self, folder: &Self) -> bool {
        self.strip_folder(folder).is_some()
    }

    /// The innermost folder that is or holds both this one and `other`. That may be the root.
    pub(crate) fn common_folder(&self, other: &Self) -> &Self {
        let mut outwards = [self].into_iter().chain(self.parents());
        let common = outwards.find(|&folder| other == folder || other.is_inside(folder));
        common.unwrap_or(Self::ROOT)
    }

    /// What the paths inside it start with.
    pub(crate) fn as_prefix(&self) -> Vec<u8> {
        if self.is_root() {
            Vec::new()
        } else {
            [&self.0, &b"/"[..]].concat()
        }
    }

    pub(crate) fn join(&self, name: &[u8]) -> TreePathBuf {
        TreePathBuf([&self.as_prefix(), name].concat().into())
    }

    /// Where it is on the disk.
    pub(crate) fn under(&self, root: &Path) -> PathBuf {
        let names = self.0.split_str("/").filter(|name| !name.is_empty());
        let mut path = root.to_owned();
        path.extend(names.map(ByteSlice::to_os_str_lossy));
        path
    }
}

impl TreePathBuf {
    /// An absolute `path` as a snapshot of `root` names it, if it is there. No link is followed.
    pub(crate) fn relative(root: &Path, path: &Path) -> Option<Self> {
        let path = plain(path);
        let inside = path.strip_prefix(plain(root)).ok()?;
        let names = inside.iter().map(|name| name.as_encoded_bytes());
        Some(Self(bstr::join("/", names).into()))
    }
}

/// A form of `path` to compare, with no `..` in it. On Windows it also lacks the prefix that only
/// some paths need, such as a long one or one that ends in `nul`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::Prefix(prefix) => match prefix.kind() {
                Prefix::VerbatimDisk(letter) => plain.push(format!("{}:", char::from(letter))),
                Prefix::VerbatimUNC(server, share) => {
                    plain.push(format!(r"\\{}\{}", server.display(), share.display()));
                }
                _ => plain.push(part),
            },
            _ => plain.push(part),
        }
    }
    plain
}

impl From<Bytes> for TreePathBuf {
    fn from(bytes: Bytes) -> Self {
        Self(bytes)
    }
}

impl Deref for TreePathBuf {
    type Target = TreePath;

    fn deref(&self) -> &TreePath {
        TreePath::from_bytes(&self.0)
    }
}

impl Borrow<TreePath> for TreePathBuf {
    fn borrow(&self) -> &TreePath {
        self
    }
}

impl ToOwned for TreePath {
    type Owned = TreePathBuf;

    fn to_owned(&self) -> TreePathBuf {
        TreePathBuf(Bytes::copy_from_slice(&self.0))
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_str_lossy())
    }
}

impl fmt::Debug for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.0.as_bstr(), f)
    }
}

impl fmt::Debug for TreePathBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

/// Those of `sorted` whose paths are inside `folder`, at any depth.
pub(crate) fn inside<'a, T>(
    sorted: &'a [T],
    folder: &TreePath,
    path_of: impl Fn(&T) -> &TreePath,
) -> &'a [T] {
    let prefix = folder.as_prefix();
    let start = sorted.partition_point(|item| path_of(item).0 < *prefix);
    let count = sorted[start..].partition_point(|item| path_of(item).0.starts_with(&prefix));
    &sorted[start..start + count]
}

/// The canonical form of a path whose end may not exist yet.
pub(crate) fn canonical(path: &Path) -> PathBuf {
    let resolve_up_to = |ancestor: &Path| {
        let rest = path.strip_prefix(ancestor).ok()?;
        Some(dunce::canonicalize(ancestor).ok()?.join(rest))
    };
    let resolved = path.ancestors().find_map(resolve_up_to);
    // Joining nothing leaves a slash at the end, which a file's path must not have.
    resolved.as_deref().unwrap_or(path).components().collect()
}

/// Whether one of two folders is or holds the other.
pub(crate) fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// Removes a folder that may not be there, even if parts of it are read-only. A link of that name
/// is removed, and not followed.
pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    remove_deep_folders(path, SHARED_LEVELS);
    let remove = || match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    };
    match remove() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_removable(path);
            remove()
        }
        removed => removed,
    }
}

/// Removes the folders that are so many `levels` inside `path`, on every core. What is left of them
/// makes the whole removal fail, with the better error.
fn remove_deep_folders(path: &Path, levels: usize) {
    if levels == 0 {
        let _ = fs::remove_dir_all(path);
    } else if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let folders = Vec::from_iter(folders.map(|folder| folder.path()));
        (folders.par_iter()).for_each(|folder| remove_deep_folders(folder, levels - 1));
    }
}

/// What this fails to change makes the removal fail, with the better error.
fn make_removable(path: &Path) {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        if found.is_dir() {
            let _ = platform::set_mode(&path, 0o700);
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| entry.path()));
        } else if cfg!(windows) {
            // Only there can a file's own mode keep it from being removed.
            let _ = platform::set_mode(&path, 0o600);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_holds_no_path_that_only_starts_with_its_name() {
        let sorted = ["a", "a b", "a.b", "a/b", "a/b/c", "ab"].map(TreePath::new);
        let folder = TreePath::new("a");
        let expected = ["a/b", "a/b/c"].map(TreePath::new);
        assert_eq!(inside(&sorted, folder, |path| path), expected);

        let tested_singly = sorted.into_iter().filter(|path| path.is_inside(folder));
        assert_eq!(Vec::from_iter(tested_singly), expected);
    }

    #[test]
    fn a_folder_is_removed_with_its_read_only_parts() {
        let scratch = tempfile::tempdir().unwrap();
        let place = |path: &str| scratch.path().join(path);
        fs::create_dir_all(place("copy/locked/shut")).unwrap();
        fs::write(place("copy/locked/shut/file"), "").unwrap();
        fs::create_dir(place("outside")).unwrap();
        #[cfg(unix)]
        platform::link_directory(&place("outside"), &place("copy/locked/link")).unwrap();
        for (path, mode) in [
            ("copy/locked/shut/file", 0o444),
            ("copy/locked/shut", 0),
            ("copy/locked", 0o555),
            ("outside", 0o755),
        ] {
            platform::set_mode(&place(path), mode).unwrap();
        }

        remove_folder(&place("copy")).unwrap();
        assert!(!place("copy").exists());
        assert_eq!(platform::mode(&place("outside").metadata().unwrap()), 0o755);
    }

    #[test]
    fn parents_come_nearest_first() {
        let parents = Vec::from_iter(TreePath::new("a/b/c").parents());
        assert_eq!(parents, ["a/b", "a"].map(TreePath::new));
    }

    #[cfg(windows)]
    #[test]
    fn a_path_is_in_its_root_whichever_of_them_is_literal() {
        for roots in [
            [r"C:\app", r"\\?\C:\app"],
            [r"\\nas\work\app", r"\\?\UNC\nas\work\app"],
        ] {
            for [root, other] in [roots, [roots[1], roots[0]]] {
                let path = TreePathBuf::relative(root.as_ref(), format!(r"{other}\a\nul").as_ref());
                assert_eq!(path.as_deref(), Some(TreePath::new("a/nul")), "{root}");
            }
        }
    }
}
