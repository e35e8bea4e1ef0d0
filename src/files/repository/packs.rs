//! The packs that we make ourselves: for a thinned job, and in place of packs that are too large to
//! copy.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use bstr::ByteSlice;
use machine::JobId;
use tempfile::TempDir;

use super::GitDirs;
use super::pool::Pool;
use super::walk::is_pack;
use crate::files::git::Git;
use crate::files::{Error, GitError, Node, Result, Tree, TreePath, TreePathBuf};
use crate::system::platform;

const FOLDER: &str = "objects/pack";
/// What the names of the two kinds start with.
const UNPUSHED: &str = "unpushed";
const THINNED: &str = "thinned_";

/// A pack with its index, in a scratch folder.
pub(super) struct Draft {
    folder: TempDir,
    checksum: String,
    size: u64,
}

impl Draft {
    pub(super) fn write(
        folder: TempDir,
        git: &Git,
        write: impl FnOnce(&File) -> std::result::Result<(), GitError>,
    ) -> Result<Self> {
        let path = folder.path().join("draft.pack");
        let failure = |error| Error::storage(&path, error);
        let file = File::create(&path).map_err(failure)?;
        write(&file)?;
        Ok(Self {
            checksum: git.index_pack(&path.to_string_lossy())?,
            size: file.metadata().map_err(failure)?.len(),
            folder,
        })
    }
}

/// The name of a thinned job's pack for one of its repositories. Worktrees share a pool.
pub(super) fn name_for(job: &JobId, repository: usize) -> String {
    format!("{THINNED}{job}_{repository}")
}

impl Pool {
    /// The index goes last, since git takes no pack without one.
    pub(super) fn add_pack(&self, draft: &Draft, name: &str) -> Result<Vec<(TreePathBuf, Node)>> {
        let add = |ending| {
            let path = format!("{FOLDER}/{name}-{}.{ending}", draft.checksum);
            let path = TreePath::new(&path).to_owned();
            let source = draft.folder.path().join("draft").with_extension(ending);
            let size = source.metadata()?.len();
            fs::create_dir_all(self.place(path.parent()))?;
            platform::replace(&source, &self.place(&path))?;
            Ok((path, Node::Object { size }))
        };
        let added: std::io::Result<_> = ["pack", "idx"].into_iter().map(add).collect();
        added.map_err(|error| self.failure(error))
    }

    pub(super) fn has_pack(&self, name: &str) -> bool {
        let start = format!("{name}-");
        self.thinned_packs().any(|(_, file)| {
            file.name().starts_with_str(&start) && file.name().ends_with_str(".idx")
        })
    }

    /// The files of the thinned jobs' packs, each with its job.
    pub(super) fn thinned_packs(&self) -> impl Iterator<Item = (JobId, TreePathBuf)> + use<> {
        let folder = TreePath::new(FOLDER);
        let files = fs::read_dir(self.place(folder)).into_iter().flatten();
        files.flatten().filter_map(|file| {
            let name = file.file_name().into_string().ok()?;
            let (job, _) = name.strip_prefix(THINNED)?.split_once('_')?;
            Some((
                job.to_owned().try_into().ok()?,
                folder.join(name.as_bytes()),
            ))
        })
    }
}

impl GitDirs {
    /// If some of the packs among `objects` are past the budget, this gives a pack of all that no
    /// remote-tracking branch has. Later objects come in small files, so that pack serves until git
    /// makes another large one.
    pub(super) fn stand_in_for_large_packs(
        &self,
        pool: &Pool,
        git_dir: &Path,
        objects: &BTreeMap<TreePathBuf, Node>,
        known: &Tree,
    ) -> Result<Vec<(TreePathBuf, Node)>> {
        let is_left_out =
            |(path, node): &(&TreePathBuf, &Node)| node.is_unread_file() && is_pack(path);
        let mut left_out = objects.iter().filter(is_left_out).peekable();
        if left_out.peek().is_none() {
            return Ok(Vec::new());
        }
        if left_out.all(|(path, node)| known.get(path) == Some(*node)) {
            let packs = known.inside(TreePath::new(FOLDER)).iter();
            let ours = packs.filter(|entry| entry.path.name().starts_with_str(UNPUSHED));
            return Ok(ours.map(|entry| (entry.path.clone(), entry.node)).collect());
        }

        let Some(git) = Git::bare(git_dir, &self.environment) else {
            return Ok(Vec::new());
        };
        let refs = git.state()?.refs;
        let remote = refs
            .iter()
            .filter(|(name, _)| name.starts_with("refs/remotes/"));
        let pushed = Vec::from_iter(remote.map(|(_, commit)| commit));
        if pushed.is_empty() {
            return Ok(Vec::new());
        }
        let draft = Draft::write(self.scratch()?, &git, |pack| git.pack_all_but(pushed, pack))?;
        if draft.size > self.copy_budget {
            return Ok(Vec::new());
        }
        pool.add_pack(&draft, UNPUSHED)
    }
}
