//! Gives a copy a git repository of its own, with the history of the original.
//!
//! It borrows the original's objects, which git never writes to. Its branches, index and stash are
//! its own. It has no remote and no hook.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{Git, records, unless_broken};
use crate::files::{GitError, StorageError};
use crate::system::Environment;

/// The settings of a repository that say how its files are to be read, and who commits.
const SETTINGS: &str =
    r"^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks|excludesfile))$";
/// The files that all worktrees of a repository share, and that a copy needs too.
const SHARED_FILES: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];

/// If `original` is no repository, `copy` gets an empty one, so that git finds none further out.
pub(in crate::files) fn clone_repository(
    original: &Path,
    copy: &Path,
    environment: &Environment,
) -> Result<(), StorageError> {
    // The refs are written as `packed-refs`, which git's other format doesn't read.
    let environment = environment.clone().with("GIT_DEFAULT_REF_FORMAT", "files");
    let Some(new) = Git::in_folder(copy, &environment) else {
        return Ok(());
    };
    let original = Git::at(original, &environment).map(Original::read);
    let Some(original) = original.transpose()?.flatten() else {
        new.run("init", &["--quiet", "--template="])?;
        return Ok(());
    };

    let format = format!("--object-format={}", original.object_format);
    new.run("init", &["--quiet", "--template=", &format])?;
    // The copy's paths are longer than the original's.
    if cfg!(windows) {
        new.run("config", &["core.longpaths", "true"])?;
    }
    let git_dir = copy.join(".git");
    original.lend_objects(&git_dir)?;
    original.copy_refs(&git_dir)?;
    original.copy_index_and_rules(&git_dir)?;
    Ok(original.copy_settings(&new)?)
}

/// The repository that is cloned. What git can't read of it, the clone goes without.
struct Original {
    git: Git,
    /// The folder with this worktree's HEAD and index.
    own_dir: PathBuf,
    /// The folder with what all of its worktrees share.
    common_dir: PathBuf,
    object_format: String,
}

impl Original {
    fn read(git: Git) -> Result<Option<Self>, GitError> {
        let args = ["--git-dir", "--git-common-dir", "--show-object-format"];
        let answer = unless_broken(git.query("rev-parse", &args))?;
        let answer = answer.flatten().unwrap_or_default();
        let [own_dir, common_dir, object_format] = Vec::from_iter(answer.lines())[..] else {
            return Ok(None);
        };
        Ok(Some(Self {
            own_dir: git.root.join(own_dir),
            common_dir: git.root.join(common_dir),
            object_format: object_format.to_owned(),
            git,
        }))
    }

    fn lend_objects(&self, git_dir: &Path) -> io::Result<()> {
        let objects = dunce::canonicalize(&self.common_dir)?.join("objects");
        let line = [objects.as_os_str().as_encoded_bytes(), b"\n"].concat();
        fs::write(git_dir.join("objects/info/alternates"), line)
    }

    fn copy_refs(&self, git_dir: &Path) -> Result<(), StorageError> {
        let format = "--format=%(objectname) %(refname)";
        let args = [format, "refs/heads", "refs/tags", "refs/remotes"];
        let refs = unless_broken(self.git.run("for-each-ref", &args))?;
        fs::write(git_dir.join("packed-refs"), refs.unwrap_or_default())?;

        let branch = self.git.query("symbolic-ref", &["--quiet", "HEAD"]);
        let head = match unless_broken(branch)?.flatten() {
            Some(branch) => Some(format!("ref: {branch}")),
            None => unless_broken(self.git.head_commit())?.flatten(),
        };
        if let Some(head) = head {
            fs::write(git_dir.join("HEAD"), head + "\n")?;
        }
        Ok(())
    }

    fn copy_index_and_rules(&self, git_dir: &Path) -> io::Result<()> {
        let copy_from = |folder: &Path, name: &str| {
            let file = folder.join(name);
            if file.is_file() {
                fs::copy(file, git_dir.join(name))?;
            }
            io::Result::Ok(())
        };
        for entry in fs::read_dir(&self.own_dir)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            // A split index has most of its entries in a second file.
            if name == "index" || name.starts_with("sharedindex.") {
                copy_from(&self.own_dir, &name)?;
            }
        }
        fs::create_dir_all(git_dir.join("info"))?;
        SHARED_FILES
            .iter()
            .try_for_each(|name| copy_from(&self.common_dir, name))
    }

    fn copy_settings(&self, new: &Git) -> Result<(), GitError> {
        let args = ["--local", "--includes", "-z", "--get-regexp", SETTINGS];
        let settings = self.git.run_or_not_found("config", &args);
        let settings = unless_broken(settings)?;
        for setting in records(&settings.unwrap_or_default()) {
            if let Some((key, value)) = setting.to_str_lossy().split_once('\n') {
                new.run("config", &["--", key, value])?;
            }
        }
        Ok(())
    }
}
