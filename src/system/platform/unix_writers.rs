//! Finds the files that programs have open for writing. Only root sees those of other users.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use crate::trace::OrTrace;

/// Those of `files` that some process has open for writing.
pub(crate) fn open_for_writing(files: &[PathBuf]) -> BTreeSet<&Path> {
    if files.is_empty() {
        return BTreeSet::new();
    }
    // Only a file with one of these names is looked at, since a look at a dead mount would hang.
    let names = BTreeSet::from_iter(files.iter().filter_map(|file| file.file_name()));
    let mut open = BTreeMap::<_, BTreeSet<_>>::new();
    let found = if cfg!(target_os = "linux") {
        from_proc()
    } else {
        from_lsof()
    };
    for OpenFile { path, handle } in found {
        if let Some(&name) = path.file_name().and_then(|name| names.get(name))
            && let Ok(file) = handle.metadata()
        {
            let inodes = open.entry(name).or_default();
            inodes.insert((file.dev(), file.ino()));
        }
    }

    let is_open = |path: &&Path| {
        let inodes = path.file_name().and_then(|name| open.get(name));
        inodes.is_some_and(|inodes| {
            let file = path.symlink_metadata();
            file.is_ok_and(|file| inodes.contains(&(file.dev(), file.ino())))
        })
    };
    files.iter().map(PathBuf::as_path).filter(is_open).collect()
}

/// A file that is open for writing.
#[derive(Debug, PartialEq)]
struct OpenFile {
    /// As its process sees it, which may be in a container.
    path: PathBuf,
    /// A path that leads to it from here.
    handle: PathBuf,
}

fn from_proc() -> Vec<OpenFile> {
    // A process may end at any moment, or be another user's.
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_process = |entry: &DirEntry| entry.file_name().as_bytes().iter().all(u8::is_ascii_digit);
    // A descriptor's link has the permissions that it was opened with.
    let writes = |link: &DirEntry| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0);
    entries("/proc".into())
        .filter(is_process)
        .flat_map(|process| entries(process.path().join("fd")))
        .filter(writes)
        .filter_map(|link| {
            let handle = link.path();
            let path = fs::read_link(&handle).ok()?;
            Some(OpenFile { path, handle })
        })
        .collect()
}

fn from_lsof() -> Vec<OpenFile> {
    let output = Command::new("/usr/sbin/lsof")
        .args(["-lnPw", "-Ffan"])
        // In another locale it would spell a name's bytes as escapes.
        .env("LC_ALL", "en_US.UTF-8")
        .stdin(Stdio::null())
        .output();
    let output = output.or_trace("list the open files");
    output.map_or_else(Vec::new, |output| parse_lsof(&output.stdout))
}

/// Each line is a field, named by its first letter: `f` begins a file, `a` is its access, and `n`
/// its name.
fn parse_lsof(output: &[u8]) -> Vec<OpenFile> {
    let mut files = Vec::new();
    let mut writes = false;
    for line in output.lines() {
        match line {
            [b'f', ..] => writes = false,
            b"aw" | b"au" => writes = true,
            [b'n', name @ ..] if writes => {
                let path = PathBuf::from(OsStr::from_bytes(name));
                let handle = path.clone();
                files.push(OpenFile { path, handle });
            }
            _ => {}
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lsof_names_the_files_that_are_written() {
        let output = b"p7\nfcwd\na \nn/app\nf3\nau\nn/app/dev.db\nf4\nar\nn/app/a\nf5\naw\nn/log\n";
        let paths = Vec::from_iter(parse_lsof(output).into_iter().map(|file| file.path));
        assert_eq!(paths, ["/app/dev.db", "/log"].map(PathBuf::from));
    }
}
