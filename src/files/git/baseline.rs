//! Which files of a git repository changed between two moments, for work that has no snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use bstr::ByteSlice;

use super::{Git, records};
use crate::files::GitError;
use crate::system::Environment;
use crate::trace::OrTrace;

/// Edited files are told apart by content up to these limits, and by size and time past them.
const MOST_READ: usize = 1000;
const LARGEST_READ: u64 = 1 << 20;

/// A repository's commit and uncommitted edits. Neither its index nor its files are written.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    git: Git,
    commit: Option<String>,
    /// Each file with uncommitted edits, and its fingerprint unless it is deleted.
    edited: BTreeMap<String, Option<u64>>,
}

impl Baseline {
    /// There is none outside a repository, or without a git that can read it.
    pub(crate) fn take(root: &Path, environment: &Environment) -> Option<Self> {
        let git = Git::at(root, environment)?;
        let names = edited(&git).or_trace("list the uncommitted files")?;
        let edited = names.into_iter().enumerate().map(|(index, name)| {
            let fingerprint = fingerprint(&git.root.join(&name), index);
            (name, fingerprint)
        });
        Some(Self {
            edited: edited.collect(),
            commit: git.head_commit().or_trace("read HEAD's commit")?,
            git,
        })
    }

    /// The files that differ from then, committed since or not, unless git can't say.
    pub(crate) fn changes(&self) -> Option<Vec<String>> {
        let mut changed = edited(&self.git).or_trace("list the uncommitted files")?;
        changed.extend(
            self.committed_since()
                .or_trace("list the committed files")?,
        );
        // An earlier edit alone doesn't count, and one that was taken back does.
        for (index, (name, before)) in self.edited.iter().enumerate() {
            if fingerprint(&self.git.root.join(name), index) == *before {
                changed.remove(name);
            } else {
                changed.insert(name.clone());
            }
        }
        Some(changed.into_iter().collect())
    }

    fn committed_since(&self) -> Result<Vec<String>, GitError> {
        let git = &self.git;
        let listed = match (&self.commit, git.head_commit()?) {
            (Some(old), Some(new)) if *old != new => {
                git.run("diff-tree", &["-r", "--name-only", "-z", old, &new])?
            }
            (None, Some(new)) => git.run("ls-tree", &["-r", "--name-only", "-z", &new])?,
            _ => Vec::new(),
        };
        Ok(records(&listed).map(lossy).collect())
    }
}

/// `index` is the file's place among the edited ones.
fn fingerprint(path: &Path, index: usize) -> Option<u64> {
    let metadata = fs::symlink_metadata(path).ok()?;
    let mut hasher = DefaultHasher::new();
    if metadata.is_file() && metadata.len() <= LARGEST_READ && index < MOST_READ {
        fs::read(path).ok().hash(&mut hasher);
    } else {
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn edited(git: &Git) -> Result<BTreeSet<String>, GitError> {
    let args = ["--porcelain", "-z", "--untracked-files=all", "--no-renames"];
    let status = git.run("status", &args)?;
    // Two letters and a space come before each name.
    let names = records(&status).filter_map(|record| record.get(3..));
    Ok(names.map(lossy).collect())
}

fn lossy(name: &[u8]) -> String {
    name.to_str_lossy().into_owned()
}
