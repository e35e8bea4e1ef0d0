//! Tells the loss of uncommitted work from an ordinary change.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use bstr::{BString, ByteSlice};
use machine::files::Refs;

use super::contents::{Content, Turn};
use super::git::Objects;
use super::tree::{Node, Tree, locate, parents};
use super::{Git, lines};
use crate::Error;
use crate::system::Environment;

/// How git's pointer to a file in Large File Storage starts.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// The committed text of the Target's files, from the repository that each is in.
pub(super) struct Committed<'a> {
    root: &'a Path,
    environment: &'a Environment,
    first: &'a Tree,
    commit: &'a str,
    repositories: BTreeMap<BString, Option<Objects>>,
}

impl<'a> Committed<'a> {
    pub(super) fn new(
        root: &'a Path,
        environment: &'a Environment,
        first: &'a Tree,
        refs: Option<&'a Refs>,
    ) -> Self {
        // No object has this name, and so no file is committed in it.
        let commit = refs
            .and_then(|refs| refs.head.commit.as_deref())
            .unwrap_or("refs/none");
        Self {
            root,
            environment,
            first,
            commit,
            repositories: BTreeMap::new(),
        }
    }

    /// Whether `before` was uncommitted, and was then deleted or put back to the committed text. If
    /// the file was written again after that, its uncommitted lines must also be gone in the end.
    pub(super) fn is_lost(
        &mut self,
        turn: &Turn<'_>,
        path: &[u8],
        before: Content,
        versions: &[Option<Content>],
    ) -> Result<bool, Error> {
        let committed = self.read(path);
        let is_committed = |content| match &committed {
            Some(committed) => committed.matches(turn, content),
            None => Ok(false),
        };
        if is_committed(before)? {
            return Ok(false);
        }
        for (index, &version) in versions.iter().enumerate().rev() {
            if version.map_or(Ok(true), is_committed)? {
                let committed = committed.as_ref().map_or(&[][..], |it| &it.start);
                let last = versions[versions.len() - 1];
                return Ok(
                    index + 1 == versions.len() || !keeps_new_lines(turn, committed, before, last)?
                );
            }
        }
        Ok(false)
    }

    fn read(&mut self, path: &[u8]) -> Option<Digest> {
        let is_repository = |folder: &&[u8]| {
            self.first.get(&[*folder, b"/.git"].concat()) == Some(Node::Repository)
        };
        let (folder, commit, path) = match parents(path).find(is_repository) {
            Some(folder) => (folder, "HEAD", &path[folder.len() + 1..]),
            None => (&[][..], self.commit, path),
        };
        let start = || Git::at(&locate(self.root, folder), self.environment)?.objects();
        let objects = self
            .repositories
            .entry(folder.into())
            .or_insert_with(start)
            .as_mut()?;
        let mut digest = Digest::default();
        objects
            .copy(commit, path, &mut digest)
            .ok()?
            .then_some(digest)
    }
}

/// Whether most of the lines that `before` added to the committed text are in `last`.
fn keeps_new_lines(
    turn: &Turn<'_>,
    committed: &[u8],
    before: Content,
    last: Option<Content>,
) -> Result<bool, Error> {
    let Some((before, last)) = lines::text(turn, Some(before))?.zip(lines::text(turn, last)?)
    else {
        return Ok(false);
    };
    let [committed, before, last] =
        [committed, &before, &last].map(|text| text.lines().collect::<BTreeSet<_>>());
    let new: Vec<_> = before.difference(&committed).collect();
    Ok(2 * new.iter().filter(|line| last.contains(**line)).count() >= new.len())
}

/// A text as git would compare it: it may change line endings on the way in and out.
#[derive(Default)]
struct Digest {
    without_returns: blake3::Hasher,
    /// Its first megabyte or so.
    start: Vec<u8>,
}

impl Digest {
    fn matches(&self, turn: &Turn<'_>, content: Content) -> Result<bool, Error> {
        if self.start.starts_with(LFS_POINTER)
            && self
                .start
                .contains_str(format!("\nsize {}\n", content.size))
        {
            return Ok(true);
        }
        let mut other = Self::default();
        turn.copy(content, &mut other, Path::new(""))?;
        Ok(other.without_returns.finalize() == self.without_returns.finalize())
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.split_str(b"\r") {
            self.without_returns.update(part);
        }
        if self.start.len() < 1 << 20 {
            self.start.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
