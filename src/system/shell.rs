//! A command line in the shell that freebuff's commands use: bash, which on Windows is Git's.
//!
//! It gets no terminal, since test runners would wait there for a key.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use machine::{Pid, Process};
use portable_pty::Child;
use tokio::sync::watch;

use super::Environment;
use super::platform::{self, ProcessGroup};
use super::processes::{self, Mark};

/// How long the output may trail the end of the processes that wrote it.
const LAST_WORDS: Duration = Duration::from_millis(150);

/// The variable by which freebuff's users name Git's bash.
const CHOSEN_BASH: &str = "CODEBUFF_GIT_BASH_PATH";
/// Where Git for Windows is usually installed: a variable, and a path from there.
const GIT_FOLDERS: [(&str, &str); 6] = [
    ("ProgramFiles", "Git"),
    ("ProgramW6432", "Git"),
    ("ProgramFiles(x86)", "Git"),
    ("LOCALAPPDATA", "Programs/Git"),
    ("SCOOP", "apps/git/current"),
    ("USERPROFILE", "scoop/apps/git/current"),
];
/// The bash in these folders is WSL's, which would run the line on another system.
const WSL_FOLDERS: [&str; 2] = ["system32", "windowsapps"];

/// There is no such shell.
#[derive(Debug, thiserror::Error)]
#[error("bash was not found. {}", if cfg!(windows) {
    "Install Git for Windows, or set CODEBUFF_GIT_BASH_PATH to its bash.exe."
} else {
    "Install it, or put it on PATH."
})]
pub(crate) struct NoShell;

/// The shell's program.
pub(crate) fn find(environment: &Environment) -> Result<PathBuf, NoShell> {
    if cfg!(windows) {
        git_bash(environment).ok_or(NoShell)
    } else {
        environment.find("bash").ok_or(NoShell)
    }
}

/// Looks where freebuff does, in the same order.
fn git_bash(environment: &Environment) -> Option<PathBuf> {
    let variable = |name| environment.get(name).map(PathBuf::from);
    let is_wsls = |folder: &PathBuf| {
        let folder = folder.to_string_lossy().to_lowercase();
        WSL_FOLDERS.iter().any(|name| folder.contains(name))
    };
    let path = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    let path = Vec::from_iter(path.filter(|folder| folder.is_absolute() && !is_wsls(folder)));

    let usual = GIT_FOLDERS
        .iter()
        .filter_map(|(name, rest)| Some(variable(name)?.join(rest)));
    let with_git = path
        .iter()
        .filter(|folder| folder.join("git.exe").is_file());
    let around_git = with_git.flat_map(|folder| folder.ancestors().skip(1).take(2));
    let folders = (usual.map(|git| git.join("bin")))
        .chain(path.iter().cloned())
        .chain(around_git.map(|git| git.join("bin")));
    let found = folders.map(|folder| folder.join("bash.exe"));
    variable(CHOSEN_BASH)
        .into_iter()
        .chain(found)
        .find(|bash| bash.is_file())
}

/// What is to be run, and within which bounds.
pub(crate) struct Script<'a> {
    pub(crate) line: &'a str,
    pub(crate) cwd: &'a Path,
    pub(crate) environment: &'a Environment,
    /// All that it can write to, if it is confined.
    pub(crate) writable: Option<&'a [PathBuf]>,
    pub(crate) mark: Mark,
    /// How many bytes are kept of the end of its output.
    pub(crate) kept: usize,
}

/// A line that is being run. Its processes end with this value, or with this process.
pub(crate) struct Shell {
    /// There are none once they have been killed.
    processes: Option<(Process, Mark, ProcessGroup)>,
    exit: watch::Receiver<Option<u32>>,
    output: Tail,
    /// Nothing is sent on it. It closes when the output has been read to its end.
    read_to_end: mpsc::Receiver<()>,
}

impl Script<'_> {
    pub(crate) fn start(self) -> io::Result<Shell> {
        let bash = find(self.environment).map_err(io::Error::other)?;
        let (mut reader, writer) = io::pipe()?;
        let mut command = platform::shell_command(&bash, self.line);
        command.current_dir(self.cwd);
        command.env_clear().envs(self.environment.iter());
        command
            .env("PWD", self.cwd)
            .env(self.mark.name, &self.mark.value);
        command.stdout(writer.try_clone()?).stderr(writer);

        // It takes the command along, and with that our copies of the pipe's end.
        let mut spawn = move || command.spawn();
        let (group, mut child, pid) = ProcessGroup::around(true, || {
            let child = match self.writable {
                Some(paths) => platform::confined(paths, spawn)??,
                None => spawn()?,
            };
            let pid = Pid(child.id());
            io::Result::Ok((Box::new(child) as Box<dyn Child + Send + Sync>, pid))
        })?;

        let (exited, exit) = watch::channel(None);
        let (reading, read_to_end) = mpsc::channel();
        let mut output = Tail {
            bytes: Arc::default(),
            limit: self.kept,
        };
        let shell = Shell {
            processes: Some((processes::identify_or_guess(pid), self.mark, group)),
            exit,
            output: output.clone(),
            read_to_end,
        };
        thread::Builder::new().spawn(move || {
            // What came before an error is all the output that there is.
            let _ = io::copy(&mut reader, &mut output);
            drop(reading);
        })?;
        thread::Builder::new()
            .spawn(move || exited.send_replace(platform::wait_for_exit(&mut *child)))?;
        Ok(shell)
    }
}

impl Shell {
    /// Waits until the shell has exited. Nothing is lost if this is cancelled.
    pub(crate) async fn exited(&mut self) {
        // It fails only if the waiting thread has ended, and so has the shell.
        let _ = self.exit.wait_for(Option::is_some).await;
    }

    /// Kills what is left of it. Returns its exit status, if it had exited, and its output's end.
    pub(crate) fn end(mut self) -> (Option<u32>, Vec<u8>) {
        let status = *self.exit.borrow();
        self.kill();
        // A process that has escaped could keep the pipe open for ever.
        let _ = self.read_to_end.recv_timeout(LAST_WORDS);
        (status, self.output.take())
    }

    fn kill(&mut self) {
        if let Some((shell, mark, group)) = self.processes.take() {
            processes::kill_marked_tree(&[shell], Some(&mark), group.session());
            group.kill();
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The last bytes that were written to it, or to one of its clones.
#[derive(Clone)]
struct Tail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    limit: usize,
}

impl Tail {
    fn take(&self) -> Vec<u8> {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *bytes).into()
    }
}

impl Write for Tail {
    fn write(&mut self, new: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        bytes.extend(new);
        let excess = bytes.len().saturating_sub(self.limit);
        bytes.drain(..excess);
        Ok(new.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn gits_bash_is_found_beside_git_and_wsls_never() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for file in [
            "System32/bash.exe",
            "tools/cmd/git.exe",
            "tools/bin/bash.exe",
            "Git/bin/bash.exe",
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        let with_path = |folders: &[&str]| {
            let path = std::env::join_paths(folders.iter().map(|folder| root.join(folder)));
            Environment::from_iter([("PATH", path.unwrap())])
        };
        assert_eq!(git_bash(&with_path(&["System32"])), None);
        let portable = with_path(&["System32", "tools/cmd"]);
        assert_eq!(git_bash(&portable), Some(root.join("tools/bin/bash.exe")));
        let installed = portable.with("ProgramFiles", root);
        assert_eq!(git_bash(&installed), Some(root.join("Git/bin/bash.exe")));
    }
}
