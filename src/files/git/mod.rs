//! Runs git. In the Target, none of our commands writes or runs a hook, and only `status` runs a
//! filter.

mod baseline;
mod clone;
mod committed;
mod problem;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use bytes::Bytes;
use machine::files::{Head, Refs};

pub(crate) use self::baseline::Baseline;
pub(super) use self::clone::clone_repository;
pub(crate) use self::committed::Committed;
pub(crate) use self::problem::git_problem;
use super::TreePathBuf;
use super::error::{GitError, GitFault};
use crate::system::{Environment, platform};
use crate::trace::{Cause, OrTrace};

/// The exit status by which a quiet query says that there is no such thing.
const NOT_FOUND: i32 = 1;

/// The root of the repository that holds `directory`, or else `directory` itself.
pub(crate) fn git_root(directory: &Path) -> &Path {
    let root = directory.ancestors().find(|dir| is_repository(dir));
    root.unwrap_or(directory)
}

fn is_repository(dir: &Path) -> bool {
    dir.join(".git").exists()
}

/// One repository.
#[derive(Clone, Debug)]
pub(super) struct Git {
    program: PathBuf,
    root: PathBuf,
    environment: Environment,
}

impl Git {
    /// There is none unless `root` is a repository's root, and git is installed.
    pub(super) fn at(root: &Path, environment: &Environment) -> Option<Self> {
        if !is_repository(root) {
            return None;
        }
        Self::in_folder(root, environment)
    }

    /// The same for a folder that need not be a repository yet.
    fn in_folder(root: &Path, environment: &Environment) -> Option<Self> {
        let Some(program) = environment.find("git") else {
            tracing::warn!("git is not on PATH");
            return None;
        };
        Some(Self {
            program,
            root: dunce::simplified(root).to_owned(),
            environment: environment.clone(),
        })
    }

    pub(super) fn refs(&self) -> Result<Refs, GitError> {
        const LIST: &str = "for-each-ref";
        let format = "--format=%(HEAD)%(objectname) %(refname)";
        let listed = self.run(LIST, &[format, "refs/heads", "refs/stash"])?;

        let mut refs = Refs::default();
        for line in listed.to_str_lossy().lines() {
            // A star or a space comes first.
            let (commit, name) = line
                .get(1..)
                .and_then(|rest| rest.split_once(' '))
                .ok_or_else(|| failure(LIST, GitFault::Output))?;
            let Some(branch) = name.strip_prefix("refs/heads/") else {
                refs.stashes = self.stashes(commit);
                continue;
            };
            refs.branches.insert(branch.to_owned(), commit.to_owned());
            if line.starts_with('*') {
                refs.head = Head {
                    branch: Some(branch.to_owned()),
                    commit: Some(commit.to_owned()),
                };
            }
        }
        // HEAD is detached, or on a branch that has no commit yet.
        if refs.head.branch.is_none() {
            let branch = self.query("symbolic-ref", &["--quiet", "--short", "HEAD"]);
            refs.head = Head {
                branch: branch.or_trace("read HEAD's branch").flatten(),
                commit: self.head_commit(),
            };
        }
        Ok(refs)
    }

    /// The commits of the stash. If its reflog can't be read, only the newest is known.
    fn stashes(&self, newest: &str) -> Vec<String> {
        let reflog = self.query("rev-list", &["--walk-reflogs", "refs/stash"]);
        let reflog = reflog.or_trace("list the stashes").flatten();
        let commits = reflog.as_deref().unwrap_or(newest).lines();
        commits.map(str::to_owned).collect()
    }

    /// There is none before the first commit, or if HEAD is broken.
    fn head_commit(&self) -> Option<String> {
        let commit = self.query("rev-parse", &["--quiet", "--verify", "HEAD"]);
        commit.or_trace("read HEAD's commit")?
    }

    /// The user's own file of ignore rules, if they have named one.
    pub(super) fn excludes_file(&self) -> Result<Option<PathBuf>, GitError> {
        let named = self.query("config", &["--path", "core.excludesFile"])?;
        Ok(named.map(|path| self.root.join(path)))
    }

    /// The files and submodules in the index, in order.
    pub(super) fn tracked(&self) -> Result<Vec<TreePathBuf>, GitError> {
        let listed = Bytes::from(self.run("ls-files", &["-z"])?);
        let paths = records(&listed).map(|path| listed.slice_ref(path).into());
        Ok(paths.collect())
    }

    /// The trimmed answer to a question that may have none.
    fn query(&self, subcommand: &'static str, args: &[&str]) -> Result<Option<String>, GitError> {
        let output = self.run_or_not_found(subcommand, args)?;
        let answer = output.to_str_lossy().trim().to_owned();
        Ok((!answer.is_empty()).then_some(answer))
    }

    /// The output, which is empty if there is no such thing.
    fn run_or_not_found(
        &self,
        subcommand: &'static str,
        args: &[&str],
    ) -> Result<Vec<u8>, GitError> {
        match self.output(subcommand, args) {
            Err(GitFault::Status(status)) if status.code() == Some(NOT_FOUND) => Ok(Vec::new()),
            output => output.map_err(|fault| failure(subcommand, fault)),
        }
    }

    fn run(&self, subcommand: &'static str, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.output(subcommand, args)
            .map_err(|fault| failure(subcommand, fault))
    }

    fn output(&self, subcommand: &str, args: &[&str]) -> Result<Vec<u8>, GitFault> {
        let mut command = self.command(subcommand, args);
        let output = command.stdin(Stdio::null()).output()?;
        if !output.status.success() {
            return Err(GitFault::Status(output.status));
        }
        Ok(output.stdout)
    }

    fn command(&self, subcommand: &str, args: &[&str]) -> Command {
        let mut git = Command::new(&self.program);
        git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .arg(subcommand)
            .args(args)
            .current_dir(&self.root)
            .envs(self.environment.iter())
            .env("GIT_NO_LAZY_FETCH", "1")
            .stderr(Stdio::null());
        // Inside a git hook, these would name another repository.
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(variable);
        }
        // Past a `.git` that is broken, git would look for one further out.
        let ceiling = self.root.parent().unwrap_or(&self.root);
        git.env("GIT_CEILING_DIRECTORIES", ceiling);
        platform::hide_window(&mut git);
        git
    }
}

/// The records in the output of a command that is given `-z`.
fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_str("\0").filter(|record| !record.is_empty())
}

/// Every failure of git is made here, so that each is in the trace, whatever its caller does next.
fn failure(subcommand: &'static str, fault: impl Into<GitFault>) -> GitError {
    let error = GitError {
        subcommand,
        fault: fault.into(),
    };
    tracing::warn!(cause = error.kind(), "git failed");
    error
}

// These need git, which Wine lacks.
#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_failure_has_its_subcommand_and_status_and_no_path() {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::write(scratch.path().join(".git"), "gitdir: private-name").unwrap();
        let git = Git::at(scratch.path(), &Environment::current()).unwrap();
        let expected = "git for-each-ref: exit status: 128";
        assert_eq!(git.refs().unwrap_err().kind(), expected);
    }
}
