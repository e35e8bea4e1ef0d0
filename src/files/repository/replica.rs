//! A snapshot of a git directory, written out so that git can read it.

use std::fs;
use std::io;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::{Condition, Kept, Repository};
use tempfile::TempDir;

use super::{GitDirs, head_of, own_part};
use crate::files::git::{Git, State};
use crate::files::{Error, Node, Result, Transaction, Tree, TreePath, write_folder};

const ALTERNATES: &str = "objects/info/alternates";

/// It borrows the objects of the repository as it is now, and those of the pool. Dropping it
/// removes it.
pub(crate) struct Replica {
    /// There is none if git is not installed, or the snapshot has no HEAD.
    git: Option<Git>,
    has_head: bool,
    is_linked: bool,
    _folder: TempDir,
}

impl GitDirs {
    pub(crate) fn replica(
        &self,
        transaction: &Transaction<'_>,
        repository: &Repository,
        kept: &Kept,
    ) -> Result<Replica> {
        let mut tree = Tree::load(transaction, &kept.snapshot)?;
        let has_head = tree.held(&head_of(repository)).is_some();
        let alternates = tree.content(TreePath::new(ALTERNATES));
        let alternates = alternates.map(|text| transaction.read(text)).transpose()?;
        tree.entries.retain(|entry| {
            // A link could lead git, or our own writes, into the real repository.
            is_read(repository, &entry.path) && !entry.node.is_link()
        });
        for entry in &mut tree.entries {
            entry.node = entry.node.with_full_access();
        }

        let folder = self.scratch()?;
        write_folder(transaction, &tree, folder.path())?;
        let own = own_part(repository).under(folder.path());
        if has_head {
            let alternates = alternates.unwrap_or_default();
            let led = self.lead(repository, folder.path(), &own, &alternates);
            led.map_err(|error| Error::storage(folder.path(), error))?;
        }
        Ok(Replica {
            git: has_head
                .then(|| Git::bare(&own, &self.environment))
                .flatten(),
            has_head,
            is_linked: kept.is_linked,
            _folder: folder,
        })
    }

    /// Leads git from a replica to the objects, and from its worktree's folder `own` to the rest.
    fn lead(
        &self,
        repository: &Repository,
        replica: &Path,
        own: &Path,
        alternates: &[u8],
    ) -> io::Result<()> {
        if own != replica {
            fs::write(
                own.join("commondir"),
                replica.as_os_str().as_encoded_bytes(),
            )?;
        }
        // Without this folder it is no repository, which is for git to say.
        if !replica.join("objects").is_dir() {
            return Ok(());
        }
        let live = self.git_dir(repository).join("objects");
        let borrowed = alternates
            .lines()
            .map(|line| live.join(line.to_path_lossy()));
        let folders = [live.clone(), self.pool(repository).objects()].into_iter();
        let folders = Vec::from_iter(folders.chain(borrowed).filter(|folder| folder.is_dir()));
        let lines = folders
            .iter()
            .map(|folder| folder.as_os_str().as_encoded_bytes());
        fs::create_dir_all(replica.join("objects").join("info"))?;
        fs::write(
            TreePath::new(ALTERNATES).under(replica),
            bstr::join("\n", lines),
        )
    }
}

impl Replica {
    pub(crate) fn git(&self) -> Option<&Git> {
        self.git.as_ref()
    }

    pub(crate) fn state(&self) -> Result<State> {
        state_of(self.git(), self.has_head, self.is_linked)
    }
}

/// With no git, a repository that has a HEAD counts as broken, since nothing more can be known.
pub(super) fn state_of(git: Option<&Git>, has_head: bool, is_linked: bool) -> Result<State> {
    let mut state = match git {
        _ if !has_head => State::empty(Condition::Gone),
        Some(git) => git.state()?,
        None => State::empty(Condition::Broken),
    };
    if !is_linked {
        state.condition = state.condition.min(Condition::Unlinked);
    }
    Ok(state)
}

/// Whether git needs a path to tell a repository's state.
pub(super) fn is_read(repository: &Repository, path: &TreePath) -> bool {
    let is_own = path.strip_folder(own_part(repository)).is_some_and(|path| {
        let name = path.as_bytes();
        matches!(name, b"HEAD" | b"index" | b"config.worktree")
            || name.starts_with(b"sharedindex.")
            || holds_refs(path)
    });
    is_own
        || holds_refs(path)
        || matches!(
            path.as_bytes(),
            b"config" | b"shallow" | b"objects" | b"logs/refs/stash"
        )
}

/// Whether it is or is in one of the places where git keeps refs.
pub(super) fn holds_refs(path: &TreePath) -> bool {
    let top = path.parents().next_back().unwrap_or(path);
    matches!(top.as_bytes(), b"refs" | b"packed-refs" | b"reftable")
}

impl Node {
    /// A folder that may not be written to could not be removed again.
    fn with_full_access(self) -> Self {
        match self {
            Self::Folder { .. } => Self::Folder { mode: 0o700 },
            Self::File { content, .. } => Self::File {
                content,
                mode: 0o600,
            },
            other => other,
        }
    }
}
