//! Runs git. In the Target, none of our commands runs a hook, and only an undo and an apply to a
//! branch write. Only that apply and `status` run a filter.
//!
//! git itself is asked wherever it can be, since only it is sure to read a repository as the user's
//! git does, with its settings, its formats and its checks of ownership.
//!
//! | File | Subject |
//! |---|---|
//! | `refs.rs` | What is noted of the repositories when a job begins |
//! | `state.rs`, `graph.rs` | All that a repository's names lead to, and how its commits are related |
//! | `update.rs` | What an undo writes |
//! | `branch.rs`, `workbench.rs` | The commits of a new branch |
//! | `committed.rs` | Whether a content is committed. It has a `reader.rs` for each repository |
//! | `objects.rs`, `blob.rs` | Finding a committed file, and comparing it |
//! | `conversion.rs`, `filtered.rs` | Why a file can differ from its blob, and still be clean |
//! | `values.rs` | Whether what looks like a secret is committed |
//! | `object_format.rs` | The hash that names a repository's objects |
//! | `problem.rs` | Why git can't be used |
//! | `baseline.rs` | Changes where there are no snapshots |
//! | `settings.rs`, `unshared.rs` | A private copy's settings, and what only its repository has |

mod baseline;
mod blob;
mod branch;
mod committed;
mod conversion;
mod filtered;
mod folders;
mod graph;
mod object_format;
mod objects;
mod problem;
mod process;
mod reader;
mod refs;
mod settings;
mod state;
mod unshared;
mod update;
mod values;
mod workbench;

// These need git, which Wine lacks.
#[cfg(all(test, unix))]
pub(super) mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bstr::ByteSlice;
use bytes::Bytes;
use machine::Spelling;

pub(crate) use self::baseline::Baseline;
pub(crate) use self::branch::Authored;
pub(crate) use self::committed::Committed;
pub(crate) use self::folders::git_folders;
pub(super) use self::folders::{Folders, read_if_present};
pub(crate) use self::graph::{ChangedBlob, Commit, Range};
pub(crate) use self::object_format::ObjectFormat;
pub(crate) use self::objects::Objects;
pub(crate) use self::problem::git_problem;
pub(super) use self::refs::{paths_named, read_refs};
pub(crate) use self::state::State;
pub(crate) use self::unshared::only_in_copy;
pub(super) use self::update::{IndexUpdate, RefUpdate};
pub(crate) use self::values::CommittedValues;
pub(crate) use self::workbench::{Files, Workbench, as_in_git};
use super::error::{GitError, GitFault};
use super::{Node, Tree, TreePath, TreePathBuf};
use crate::system::{Environment, platform};
use crate::trace::Cause;

/// The exit status by which a quiet query says that there is no such thing.
const NOT_FOUND: i32 = 1;
/// How many commands are waited for at once. A walk has a thread for each core, and each command
/// takes descriptors.
const MOST_COMMANDS: usize = 8;

/// The variables that would change what our commands mean. Inside a git hook, the first three name
/// another repository.
const UNWANTED_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// The root of the repository that holds `directory`, or else `directory` itself.
pub(crate) fn git_root(directory: &Path) -> &Path {
    let root = directory.ancestors().find(|dir| dir.join(".git").exists());
    root.unwrap_or(directory)
}

/// A broken repository counts, and an empty `.git` doesn't: tools make one to mark a project's root.
fn is_repository(dir: &Path) -> bool {
    let git = dir.join(".git");
    git.exists() && !fs::read_dir(git).is_ok_and(|mut entries| entries.next().is_none())
}

/// The folders of the nested repositories that hold `path`, from the nearest to the farthest.
pub(crate) fn repositories_around<'a>(
    tree: &Tree,
    path: &'a TreePath,
) -> impl Iterator<Item = &'a TreePath> {
    path.parents()
        .filter(|folder| tree.get(&folder.join(b".git")) == Some(Node::Repository))
}

/// The user's own file of rules for all repositories, which the setting `key` names, or else is
/// `name` in git's folder of settings.
pub(super) fn users_file(
    root: &Path,
    environment: &Environment,
    key: &str,
    name: &str,
) -> Result<Option<PathBuf>, GitError> {
    if let Some(git) = Git::at(root, environment)
        && let Some(named) = unless_broken(git.query("config", &["--path", key]))?.flatten()
    {
        return Ok(Some(git.root.join(named)));
    }
    let config = environment.get("XDG_CONFIG_HOME").map(PathBuf::from);
    let config = config.or_else(|| Some(environment.home()?.join(".config")));
    Ok(config.map(|config| config.join("git").join(name)))
}

/// One repository.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    program: PathBuf,
    root: PathBuf,
    environment: Environment,
    /// Whether `root` is the git folder itself.
    is_bare: bool,
    /// Those of the unwanted variables that we set ourselves.
    own_variables: Vec<(&'static str, PathBuf)>,
}

impl Git {
    /// There is none unless `root` is a repository's root, and git is installed.
    pub(crate) fn at(root: &Path, environment: &Environment) -> Option<Self> {
        if !is_repository(root) {
            return None;
        }
        Self::in_folder(root, environment)
    }

    /// The same for a folder that need not be a repository yet.
    pub(super) fn in_folder(root: &Path, environment: &Environment) -> Option<Self> {
        let Some(program) = environment.find("git") else {
            tracing::warn!("git is not on PATH");
            return None;
        };
        Some(Self {
            program,
            root: dunce::simplified(root).to_owned(),
            environment: environment.clone(),
            is_bare: false,
            own_variables: Vec::new(),
        })
    }

    /// The same for a git folder, without its working tree.
    pub(super) fn bare(git_dir: &Path, environment: &Environment) -> Option<Self> {
        Some(Self {
            is_bare: true,
            ..Self::in_folder(git_dir, environment)?
        })
    }

    /// The same, going by the `.gitattributes` of `commit`, since a job may change or delete those
    /// on the disk. Before 2.41, git reads those on the disk all the same.
    fn with_attributes_of(&self, commit: &str) -> Self {
        let mut git = self.clone();
        git.environment = git.environment.with("GIT_ATTR_SOURCE", commit);
        git
    }

    /// The same, and it also finds the objects in another folder.
    pub(super) fn borrowing(&self, objects: &Path) -> Self {
        // In quotes, a path may have the character that separates several.
        let path = dunce::simplified(objects).to_string_lossy();
        let quoted = format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""));
        let mut git = self.clone();
        git.environment = (git.environment).with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted);
        git
    }

    /// The same, and its history ends at the commits that `file` lists.
    pub(super) fn ending_at(mut self, file: &Path) -> Self {
        self.environment = self.environment.with("GIT_SHALLOW_FILE", file);
        self
    }

    /// There is none before the first commit.
    fn head_commit(&self) -> Result<Option<String>, GitError> {
        self.query("rev-parse", &["--quiet", "--verify", "HEAD"])
    }

    /// How it compares names. That goes by its settings, and not by the system.
    pub(crate) fn spelling(&self) -> Result<Spelling, GitError> {
        Ok(conversion::Settings::read(self)?.spelling)
    }

    /// The files and submodules in the index, in order.
    pub(super) fn tracked(&self) -> Result<Vec<TreePathBuf>, GitError> {
        let listed = Bytes::from(self.run("ls-files", &["-z"])?);
        let paths = records(&listed).map(|path| listed.slice_ref(path).into());
        Ok(paths.collect())
    }

    /// Those of the `paths` for which an attribute is set, or true.
    pub(crate) fn with_attribute<'a>(
        &self,
        attribute: &str,
        paths: impl Iterator<Item = &'a TreePath>,
    ) -> Result<BTreeSet<TreePathBuf>, GitError> {
        let input = bstr::join("\0", paths.map(TreePath::as_bytes));
        let output = self.feed("check-attr", &["--stdin", "-z", attribute], input)?;
        let fields = Vec::from_iter(output.split_str("\0"));
        let answers = fields.as_chunks().0.iter();
        let set = answers.filter(|[_, _, value]| matches!(*value, b"set" | b"true"));
        Ok(set
            .map(|[path, ..]| TreePath::from_bytes(path).to_owned())
            .collect())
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

    /// The output for an `input`.
    fn feed(
        &self,
        subcommand: &'static str,
        args: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Result<Vec<u8>, GitError> {
        let input = input_file(input.as_ref()).map_err(GitFault::from);
        let output = input.and_then(|input| self.output_for(subcommand, args, input.into()));
        output.map_err(|fault| failure(subcommand, fault))
    }

    /// For a command that answers by its exit status.
    fn succeeds(
        &self,
        subcommand: &'static str,
        args: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Result<bool, GitError> {
        match self.feed(subcommand, args, input) {
            Err(error) if error.is_refusal() => Ok(false),
            output => output.map(|_| true),
        }
    }

    fn output(&self, subcommand: &str, args: &[&str]) -> Result<Vec<u8>, GitFault> {
        self.output_for(subcommand, args, Stdio::null())
    }

    fn output_for(
        &self,
        subcommand: &str,
        args: &[&str],
        input: Stdio,
    ) -> Result<Vec<u8>, GitFault> {
        let mut command = self.command(subcommand, args);
        let _turn = wait_for_turn();
        let output = command.stdin(input).output()?;
        check(output.status)?;
        Ok(output.stdout)
    }

    fn command(&self, subcommand: &str, args: &[&str]) -> Command {
        let mut git = Command::new(&self.program);
        if self.is_bare {
            // Its settings may still name the working tree.
            git.args(["--git-dir=.", "--work-tree=."]);
        }
        git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args(["-c", "core.hooksPath=/dev/null", "--no-replace-objects"])
            // That cache can vouch for a commit that is gone.
            .args(["-c", "core.commitGraph=false"])
            .arg(subcommand)
            .args(args)
            .current_dir(&self.root)
            .envs(self.environment.iter())
            .env("GIT_NO_LAZY_FETCH", "1")
            .stderr(Stdio::null());
        for variable in UNWANTED_VARIABLES {
            git.env_remove(variable);
        }
        git.envs(self.own_variables.iter().cloned());
        // Past a `.git` that is broken, git would look for one further out.
        let ceiling = self.root.parent().unwrap_or(&self.root);
        git.env("GIT_CEILING_DIRECTORIES", ceiling);
        platform::hide_window(&mut git);
        git
    }
}

/// Unlike a pipe, a file can't fill up, and git gets all of it even if this process is killed.
fn input_file(bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

fn check(status: ExitStatus) -> Result<(), GitFault> {
    if !status.success() {
        return Err(GitFault::Status(status));
    }
    Ok(())
}

impl GitError {
    /// Whether git ran to its end and said no. One that was killed or never started said nothing.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self.fault, GitFault::Status(status) if status.code().is_some())
    }
}

fn wait_for_turn() -> MutexGuard<'static, ()> {
    static TURNS: [Mutex<()>; MOST_COMMANDS] = [const { Mutex::new(()) }; MOST_COMMANDS];
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let turn = &TURNS[NEXT.fetch_add(1, Relaxed) % MOST_COMMANDS];
    turn.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a caller that can go on without what git can't read. A shortage of descriptors or processes
/// stays an error, since it says nothing of the repository.
pub(super) fn unless_broken<T>(answer: Result<T, GitError>) -> Result<Option<T>, GitError> {
    match answer {
        Err(GitError {
            fault: GitFault::Io(ref error),
            ..
        }) if platform::is_shortage(error) => answer.map(Some),
        answer => Ok(answer.ok()),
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
