//! The committed text of the Target's files, from the repository that each is in.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use bstr::ByteSlice;
use machine::files::Refs;

use super::{Git, failure};
use crate::files::{Content, Error, GitError, Node, Transaction, Tree, TreePath, TreePathBuf};
use crate::system::Environment;
use crate::trace::OrTrace;

/// How git's pointer to a file in Large File Storage starts.
const LFS_POINTER: &[u8] = b"version https://git-lfs";
/// About how much of a committed text is kept in memory.
const LONGEST_START: usize = 1 << 20;

/// Reads the files that were committed when a snapshot was taken.
pub(crate) struct Committed<'a> {
    root: &'a Path,
    environment: &'a Environment,
    snapshot: &'a Tree,
    /// What the Target's own repository had checked out then.
    commit: Option<&'a str>,
    /// One for each repository that was asked about, unless git can't be started there.
    readers: BTreeMap<TreePathBuf, Option<CatFile>>,
}

impl<'a> Committed<'a> {
    pub(crate) fn new(
        root: &'a Path,
        environment: &'a Environment,
        snapshot: &'a Tree,
        refs: Option<&'a Refs>,
    ) -> Self {
        Self {
            root,
            environment,
            snapshot,
            commit: refs.and_then(|refs| refs.head.commit.as_deref()),
            readers: BTreeMap::new(),
        }
    }

    /// Whether `content` is what the file has in the commit that the job began on.
    pub(crate) fn is_committed(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<Option<bool>, Error> {
        match self.read(self.commit, path) {
            Some(text) => text.matches(transaction, content).map(Some),
            None => Ok(Some(false)),
        }
    }

    /// The same for the commit that is checked out now.
    #[allow(dead_code)]
    pub(crate) fn is_committed_since(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<bool, Error> {
        let text = self.read(Some("HEAD"), path);
        text.map_or(Ok(false), |text| text.matches(transaction, content))
    }

    /// The file's text in the commit that the job began on.
    pub(crate) fn text(&mut self, path: &TreePath) -> Option<Vec<u8>> {
        Some(self.read(self.commit, path)?.start)
    }

    /// The same for the commit that is checked out now.
    #[allow(dead_code)]
    pub(crate) fn later_texts(&mut self, path: &TreePath) -> Vec<Vec<u8>> {
        Vec::from_iter(self.read(Some("HEAD"), path).map(|text| text.start))
    }

    /// There is none if the file was not committed, or git can't say.
    fn read(&mut self, commit: Option<&str>, path: &TreePath) -> Option<CommittedText> {
        let is_repository =
            |folder: &&TreePath| self.snapshot.get(&folder.join(b".git")) == Some(Node::Repository);
        let (repository, commit) = match path.parents().find(is_repository) {
            // A nested repository's commit is not recorded, so its present one has to do.
            Some(nested) => (nested, "HEAD"),
            None => (TreePath::ROOT, commit?),
        };
        let start = || {
            let git = Git::at(&repository.under(self.root), self.environment)?;
            CatFile::start(&git).or_trace("start reading committed files")
        };
        let reader = self.readers.entry(repository.to_owned());
        let reader = reader.or_insert_with(start).as_mut()?;
        let text = reader.read(commit, path.strip_folder(repository)?);
        text.or_trace("read a committed file")?
    }
}

/// A text as git would compare it: it may change line endings on the way in and out.
#[derive(Default)]
struct CommittedText {
    without_returns: blake3::Hasher,
    start: Vec<u8>,
}

impl CommittedText {
    /// Whether git would take `content` for this text.
    fn matches(&self, transaction: &Transaction<'_>, content: Content) -> Result<bool, Error> {
        // Of a large file git has only a pointer, and there the size has to do.
        let size_line = format!("\nsize {}\n", content.size);
        if self.start.starts_with(LFS_POINTER) && self.start.contains_str(size_line) {
            return Ok(true);
        }
        let mut other = blake3::Hasher::new();
        transaction.stream(content, |piece| {
            hash_without_returns(&mut other, piece);
            Ok(())
        })?;
        Ok(other.finalize() == self.without_returns.finalize())
    }
}

impl Write for CommittedText {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        hash_without_returns(&mut self.without_returns, bytes);
        if self.start.len() < LONGEST_START {
            self.start.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn hash_without_returns(hasher: &mut blake3::Hasher, bytes: &[u8]) {
    for part in bytes.split_str("\r") {
        hasher.update(part);
    }
}

/// A running `git cat-file`, which answers one request after another.
struct CatFile {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl CatFile {
    const SUBCOMMAND: &str = "cat-file";

    fn start(git: &Git) -> Result<Self, GitError> {
        let mut child = git
            .command(Self::SUBCOMMAND, &["--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| failure(Self::SUBCOMMAND, error))?;
        Ok(Self {
            requests: child.stdin.take().expect("it is piped"),
            replies: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
        })
    }

    /// The file at `path` in `commit`, if there is one.
    fn read(&mut self, commit: &str, path: &TreePath) -> Result<Option<CommittedText>, GitError> {
        // A request is one line, so such a name can't be asked for.
        if path.as_bytes().contains(&b'\n') {
            return Ok(None);
        }
        let request = [commit.as_bytes(), b":", path.as_bytes(), b"\n"].concat();
        self.ask(&request)
            .map_err(|error| failure(Self::SUBCOMMAND, error))
    }

    fn ask(&mut self, request: &[u8]) -> io::Result<Option<CommittedText>> {
        self.requests.write_all(request)?;
        let mut header = Vec::new();
        if self.replies.read_until(b'\n', &mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // The header's last word is the size, or else says why there is no such file.
        let header = header.to_str_lossy();
        let last_word = header.split_whitespace().next_back().unwrap_or_default();
        let Ok(size) = last_word.parse() else {
            return Ok(None);
        };
        let mut text = CommittedText::default();
        io::copy(&mut self.replies.by_ref().take(size), &mut text)?;
        // A newline ends the reply.
        self.replies.read_exact(&mut [0])?;
        Ok(Some(text))
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
