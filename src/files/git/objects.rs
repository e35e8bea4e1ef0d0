//! Reads a repository's commits, trees and blobs through one `git cat-file`.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::rc::Rc;

use bstr::ByteSlice;
use machine::Spelling;

use super::blob::Blob;
use super::process::Process;
use super::{Git, failure};
use crate::files::error::{GitError, GitFault};
use crate::files::{TreePath, TreePathBuf};

const SUBCOMMAND: &str = "cat-file";

pub(crate) struct Objects {
    process: Process,
    /// The trees that have been read, by the name that they were asked for under.
    trees: BTreeMap<String, Rc<[TreeEntry]>>,
}

/// A file or a link in a commit.
pub(super) struct CommittedFile {
    /// As the commit spells it.
    pub(super) path: TreePathBuf,
    pub(super) blob: String,
    pub(super) is_link: bool,
}

struct TreeEntry {
    name: Vec<u8>,
    kind: Kind,
    id: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    Link,
    Folder,
    Submodule,
}

impl Objects {
    pub(crate) fn open(git: &Git) -> Result<Self, GitError> {
        let process = Process::start(git.command(SUBCOMMAND, &["--batch"]));
        Ok(Self {
            process: process.map_err(|error| failure(SUBCOMMAND, error))?,
            trees: BTreeMap::new(),
        })
    }

    /// The commit that a name such as `HEAD` leads to, if any.
    pub(super) fn commit(&mut self, name: &str) -> Result<Option<String>, GitError> {
        self.ask(&format!("{name}^{{commit}}"), &mut io::sink())
    }

    pub(crate) fn blob(&mut self, id: &str) -> Result<Blob, GitError> {
        let mut blob = Blob::default();
        self.ask(id, &mut blob)?.ok_or_else(missing)?;
        Ok(blob)
    }

    /// The file at `path` in `commit`, in any `spelling`.
    ///
    /// git could look for `COMMIT:PATH` itself. But it would not fold case, nor take a name with a
    /// line ending in it, nor tell a file that isn't there from one whose blob it lacks.
    pub(super) fn find(
        &mut self,
        commit: &str,
        path: &TreePath,
        spelling: Spelling,
    ) -> Result<Option<CommittedFile>, GitError> {
        // A commit that is gone has no files.
        let Some(top) = self.tree(commit)? else {
            return Ok(None);
        };
        // Where case is folded, one folder on the disk can stand for several trees.
        let mut folders = vec![(TreePathBuf::default(), top)];
        for name in path.parents().rev().map(TreePath::name) {
            for (folder, tree) in std::mem::take(&mut folders) {
                let entries = tree.iter().filter(|entry| entry.kind == Kind::Folder);
                for entry in entries.filter(|entry| spelling.is_same(&entry.name, name)) {
                    let tree = self.tree(&entry.id)?.ok_or_else(missing)?;
                    folders.push((folder.join(&entry.name), tree));
                }
            }
        }
        Ok(folders.iter().find_map(|(folder, tree)| {
            let entry = tree.iter().find(|entry| {
                matches!(entry.kind, Kind::File | Kind::Link)
                    && spelling.is_same(&entry.name, path.name())
            })?;
            Some(CommittedFile {
                path: folder.join(&entry.name),
                blob: entry.id.clone(),
                is_link: entry.kind == Kind::Link,
            })
        }))
    }

    /// `name` is that of a tree, or of a commit.
    fn tree(&mut self, name: &str) -> Result<Option<Rc<[TreeEntry]>>, GitError> {
        if !self.trees.contains_key(name) {
            let mut bytes = Vec::new();
            let Some(id) = self.ask(&format!("{name}^{{tree}}"), &mut bytes)? else {
                return Ok(None);
            };
            let entries = parse_tree(&bytes, id.len() / 2);
            let entries = entries.ok_or_else(|| failure(SUBCOMMAND, GitFault::Output))?;
            self.trees.insert(name.to_owned(), entries.into());
        }
        Ok(self.trees.get(name).cloned())
    }

    /// Copies an object, and gives its id. There is none if git has no such object.
    fn ask(&mut self, name: &str, to: &mut impl Write) -> Result<Option<String>, GitError> {
        let process = &mut self.process;
        let mut exchange = || {
            process.send(format!("{name}\n").as_bytes())?;
            let header = process.receive(b'\n')?;
            let header = header.to_str_lossy();
            let (id, size) = match Vec::from_iter(header.split(' '))[..] {
                [_, "missing"] => return Ok(None),
                [id, _kind, size] => (id, size.parse().map_err(|_| GitFault::Output)?),
                _ => return Err(GitFault::Output),
            };
            io::copy(&mut process.output.by_ref().take(size), to)?;
            process.receive(b'\n')?;
            Ok(Some(id.to_owned()))
        };
        exchange().map_err(|fault| failure(SUBCOMMAND, fault))
    }
}

/// The repository is damaged, or is a partial clone.
fn missing() -> GitError {
    failure(SUBCOMMAND, io::Error::from(io::ErrorKind::NotFound))
}

/// Each entry of a tree is a mode, a space, a name, a zero and an id.
fn parse_tree(mut bytes: &[u8], id_length: usize) -> Option<Vec<TreeEntry>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let (mode, rest) = bytes.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str("\0")?;
        let (id, rest) = rest.split_at_checked(id_length)?;
        let kind = match mode {
            b"40000" | b"040000" => Kind::Folder,
            b"120000" => Kind::Link,
            b"160000" => Kind::Submodule,
            _ => Kind::File,
        };
        entries.push(TreeEntry {
            name: name.to_vec(),
            kind,
            id: hex::encode(id),
        });
        bytes = rest;
    }
    Some(entries)
}
