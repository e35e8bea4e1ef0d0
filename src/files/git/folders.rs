//! Where a repository keeps its own files, and those of them that can be read without git.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use machine::files::Head;

use crate::files::canonical;
use crate::system::platform;

const LONGEST_FILE: u64 = 8 << 20;

/// The folders that a `.git` is, or leads to.
pub(in crate::files) struct Folders {
    /// The one with this worktree's HEAD and index.
    pub(in crate::files) own: PathBuf,
    /// The one with what all of the repository's worktrees share.
    pub(in crate::files) common: PathBuf,
}

impl Folders {
    pub(in crate::files) fn of(root: &Path) -> io::Result<Self> {
        // In a linked worktree or a submodule, `.git` is a file that leads elsewhere.
        let own = pointed_to(root, ".git", b"gitdir: ")?.unwrap_or_else(|| root.join(".git"));
        let common = pointed_to(&own, "commondir", b"")?.unwrap_or_else(|| own.clone());
        Ok(Self { own, common })
    }

    /// What is checked out, if plain files say so. They don't before the first commit, or where the
    /// refs are kept in a table.
    pub(super) fn head(&self) -> Option<Head> {
        let head = text_of(&self.own.join("HEAD"))?;
        let (branch, commit) = match head.strip_prefix("ref: refs/heads/") {
            Some(branch) => (Some(branch.to_owned()), self.tip(branch)?),
            None => (None, head),
        };
        let is_hash = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then_some(Head {
            branch,
            commit: Some(commit),
        })
    }

    fn tip(&self, branch: &str) -> Option<String> {
        let loose = self.common.join("refs").join("heads");
        let loose = loose.join(PathBuf::from_iter(branch.split('/')));
        // A packed ref is out of date if there is a loose one, even one that can't be read.
        if loose.try_exists().ok()? {
            return text_of(&loose);
        }
        let name = format!(" refs/heads/{branch}");
        let packed = text_of(&self.common.join("packed-refs"))?;
        let commit = packed.lines().find_map(|line| line.strip_suffix(&name));
        commit.map(str::to_owned)
    }
}

/// The canonical folders in which the repository at `root` keeps its files. A `.git` can lead
/// anywhere, so only a folder that has a repository's own entries counts.
pub(crate) fn git_folders(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_repository = |Folders { own, common }: &Folders| {
        own.join("HEAD").is_file()
            && common.join("objects").is_dir()
            && common.join("refs").is_dir()
    };
    let folders = Folders::of(root).ok().filter(is_repository).into_iter();
    folders.flat_map(|Folders { own, common }| [canonical(&own), canonical(&common)])
}

/// There is nothing unless it is a plain file. Most of these files don't exist, and git too goes on
/// without one that it can't read. Only a shortage is an error, as that says nothing of the file.
pub(in crate::files) fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let file = platform::open_regular(path);
    match file.and_then(|file| file.take(LONGEST_FILE).read_to_end(&mut bytes)) {
        Ok(_) => Ok(Some(bytes)),
        Err(error) if platform::is_shortage(&error) => Err(error),
        Err(_) => Ok(None),
    }
}

fn text_of(path: &Path) -> Option<String> {
    let bytes = read_if_present(path).ok()??;
    Some(bytes.trim_ascii().to_str_lossy().into_owned())
}

/// The folder that the file `name` in `dir` leads to, with its text after `prefix`.
fn pointed_to(dir: &Path, name: &str, prefix: &[u8]) -> io::Result<Option<PathBuf>> {
    let follow = |text: Vec<u8>| {
        let path = text.strip_prefix(prefix)?.trim_ascii().to_path().ok()?;
        fs::canonicalize(dunce::simplified(dir).join(path)).ok()
    };
    Ok(read_if_present(&dir.join(name))?.and_then(follow))
}
