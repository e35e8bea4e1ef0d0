//! Runs git. In the Target, none of our commands writes or runs a hook, and only `status` runs a filter.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use bstr::{BString, ByteSlice};
use machine::files::{Head, Refs};

use crate::system::{Environment, platform};

/// One repository.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    program: PathBuf,
    pub(super) root: PathBuf,
    environment: Environment,
}

impl Git {
    /// There is none unless `root` is a repository's root, and git is installed.
    pub(crate) fn at(root: &Path, environment: &Environment) -> Option<Self> {
        root.join(".git")
            .exists()
            .then(|| Self::in_folder(root, environment))?
    }

    /// The same for a folder that need not be a repository yet.
    pub(super) fn in_folder(root: &Path, environment: &Environment) -> Option<Self> {
        let program = environment.find("git")?;
        Some(Self {
            program,
            root: dunce::simplified(root).to_owned(),
            environment: environment.clone(),
        })
    }

    pub(super) fn commit(&self) -> Option<String> {
        self.line(&["rev-parse", "--quiet", "--verify", "HEAD"])
    }

    /// There are none if git can't read the repository.
    pub(crate) fn refs(&self) -> Option<Refs> {
        let listed = self.run(&[
            "for-each-ref",
            "--format=%(HEAD)%(objectname) %(refname)",
            "refs/heads",
            "refs/stash",
        ])?;
        let mut refs = Refs::default();
        for line in listed.to_str_lossy().lines() {
            let (commit, name) = line.get(1..)?.split_once(' ')?;
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                refs.branches.insert(branch.to_owned(), commit.to_owned());
                if line.starts_with('*') {
                    refs.head = Head {
                        branch: Some(branch.to_owned()),
                        commit: Some(commit.to_owned()),
                    };
                }
            } else {
                let stashes = self.line(&["rev-list", "--walk-reflogs", "refs/stash"]);
                refs.stashes = stashes
                    .as_deref()
                    .unwrap_or(commit)
                    .lines()
                    .map(str::to_owned)
                    .collect();
            }
        }
        if refs.head.branch.is_none() {
            refs.head = Head {
                branch: self.line(&["symbolic-ref", "--quiet", "--short", "HEAD"]),
                commit: self.commit(),
            };
        }
        Some(refs)
    }

    /// The user's own file of ignore rules, if they have named one.
    pub(super) fn excludes_file(&self) -> Option<PathBuf> {
        self.line(&["config", "--path", "core.excludesFile"])
            .map(|path| self.root.join(path))
    }

    /// The output of a command that is given `-z`.
    pub(super) fn names(&self, args: &[&str]) -> Option<Vec<BString>> {
        Some(
            self.run(args)?
                .split_str(b"\0")
                .filter(|name| !name.is_empty())
                .map(BString::from)
                .collect(),
        )
    }

    /// Starts a reader of committed files.
    pub(super) fn objects(&self) -> Option<Objects> {
        let mut child = self
            .command(&["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        Some(Objects {
            requests: child.stdin.take()?,
            replies: BufReader::new(child.stdout.take()?),
            child,
        })
    }

    pub(super) fn line(&self, args: &[&str]) -> Option<String> {
        Some(self.run(args)?.to_str_lossy().trim().to_owned()).filter(|line| !line.is_empty())
    }

    pub(super) fn run(&self, args: &[&str]) -> Option<Vec<u8>> {
        let output = self.command(args).stdin(Stdio::null()).output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut git = Command::new(&self.program);
        git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args(args)
            .current_dir(&self.root);
        git.envs(self.environment.iter())
            .env("GIT_NO_LAZY_FETCH", "1")
            .stderr(Stdio::null());
        // Inside a git hook, these would name another repository. So would a `.git` that is broken.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE");
        git.env(
            "GIT_CEILING_DIRECTORIES",
            self.root.parent().unwrap_or(&self.root),
        );
        platform::hide_window(&mut git);
        git
    }
}

/// A running `git cat-file`.
pub(super) struct Objects {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Objects {
    /// Writes the file at `path` in `commit` to `out`, and says whether there is one.
    pub(super) fn copy(
        &mut self,
        commit: &str,
        path: &[u8],
        out: &mut impl Write,
    ) -> io::Result<bool> {
        if path.contains(&b'\n') {
            return Ok(false);
        }
        self.requests
            .write_all(&[commit.as_bytes(), b":", path, b"\n"].concat())?;
        let mut header = Vec::new();
        self.replies.read_until(b'\n', &mut header)?;
        let size = header
            .trim_ascii_end()
            .rsplit_str(" ")
            .next()
            .and_then(|size| size.to_str().ok()?.parse().ok());
        let Some(size) = size else { return Ok(false) };
        io::copy(&mut self.replies.by_ref().take(size), out)?;
        self.replies.read_exact(&mut [0])?;
        Ok(true)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
