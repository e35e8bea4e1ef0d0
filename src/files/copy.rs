//! Makes a private copy of a Target.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use machine::files::SnapshotId;
use rayon::prelude::*;

use super::contents::Turn;
use super::times::{Stamp, Times};
use super::tree::{Entry, Node, locate};
use super::write::create;
use super::{Snapshotter, repository, target};
use crate::Error;
use crate::system::platform;

const DRAFT: &str = ".draft";

pub(crate) struct Made {
    pub(crate) bytes: u64,
    pub(crate) lacking: Vec<String>,
}

pub(crate) fn make(
    snapshotter: &mut Snapshotter,
    snapshot: Option<&SnapshotId>,
    copy: &Path,
    bring_along: &[String],
) -> Result<Made, Error> {
    // A copy that a kill cuts short must never be taken for a whole one.
    let draft = copy.with_file_name(DRAFT);
    let made = remove(copy)
        .map_err(|error| failure(copy, error))
        .and_then(|()| {
            let id = snapshot.cloned().map_or_else(|| snapshotter.take(), Ok)?;
            let (bytes, lacking) = Copying {
                original: snapshotter.root.clone(),
                copy,
                draft: &draft,
            }
            .run(snapshotter, &id, bring_along)?;
            fs::rename(&draft, copy).map_err(|error| failure(copy, error))?;
            Ok(Made { bytes, lacking })
        });
    if made.is_err() {
        let _ = remove(copy);
    }
    made
}

/// Removes a copy with the folder around it.
pub(crate) fn remove(copy: &Path) -> io::Result<()> {
    match fs::remove_dir_all(copy.parent().unwrap_or(copy)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn failure(path: &Path, error: io::Error) -> Error {
    super::Error::storage(path, error).into()
}

/// The making of one copy.
struct Copying<'a> {
    original: PathBuf,
    copy: &'a Path,
    draft: &'a Path,
}

impl Copying<'_> {
    /// Returns the copy's size, and what it lacks.
    fn run(
        &self,
        snapshotter: &mut Snapshotter,
        id: &SnapshotId,
        bring_along: &[String],
    ) -> Result<(u64, Vec<String>), Error> {
        let at = |error| failure(self.draft, error);
        fs::create_dir_all(self.draft).map_err(at)?;
        let (draft, tree) = (platform::literal(self.draft), snapshotter.tree(id)?);
        let is_wanted = |entry: &&Entry| {
            let is_named = |it: &str| {
                *entry.path == it || entry.path.rsplit_str("/").next() == Some(it.as_bytes())
            };
            entry.node.is_closed()
                && entry.node != Node::Repository
                && bring_along
                    .iter()
                    .any(|it| is_named(it.replace('\\', "/").trim_matches('/')))
        };
        let (brought, rest): (Vec<_>, Vec<_>) = tree.0.iter().partition(is_wanted);
        let is_brought = |entry: &&Entry| {
            brought.iter().any(|it| {
                entry
                    .path
                    .strip_prefix(it.path.as_bytes())
                    .is_some_and(|rest| rest.starts_with(b"/"))
            })
        };
        let rest: Vec<_> = rest
            .into_iter()
            .filter(|entry| !is_brought(entry))
            .collect();

        for entry in rest.iter().filter(|it| {
            matches!(it.node, Node::Folder(_))
                || it.node == Node::Unseen && !tree.inside(&it.path).is_empty()
        }) {
            fs::create_dir_all(locate(&draft, &entry.path)).map_err(at)?;
        }
        let (turn, times) = (
            snapshotter.contents.reading()?,
            snapshotter.times.as_ref().filter(|it| it.id == *id),
        );
        let written = rest
            .par_iter()
            .map(|entry| self.write(&turn, times, entry, &locate(&draft, &entry.path)));
        let mut bytes = written.sum::<Result<u64, _>>()?;
        drop(turn);

        for entry in brought.iter().filter(|entry| !is_brought(entry)) {
            bytes += self
                .bring(
                    &locate(&self.original, &entry.path),
                    &locate(&draft, &entry.path),
                )
                .map_err(at)?;
        }
        let nested = rest
            .iter()
            .filter(|it| it.node == Node::Repository)
            .filter_map(|it| it.path.strip_suffix(b"/.git"));
        for folder in nested.chain([&b""[..]]) {
            repository::imitate(
                &locate(&self.original, folder),
                &locate(&draft, folder),
                &snapshotter.environment,
            )
            .map_err(at)?;
        }
        let lacking = rest
            .iter()
            .filter(|it| it.node.is_closed() && it.node != Node::Repository);
        Ok((bytes, lacking.map(|it| it.path.to_string()).collect()))
    }

    /// A file that is still as its snapshot has it is copied by the system, which shares its blocks if it can.
    fn write(
        &self,
        turn: &Turn<'_>,
        times: Option<&Times>,
        Entry { path, node, .. }: &Entry,
        place: &Path,
    ) -> Result<u64, Error> {
        let original = locate(&self.original, path);
        let is_unchanged = || {
            original.symlink_metadata().is_ok_and(|file| {
                times.is_some_and(|it| it.unchanged(path, Stamp::of(&file)).is_some())
            })
        };
        let written = match *node {
            Node::Link(text, kind) => platform::make_link(
                &self.redirected(&turn.read(text)?.to_path_lossy()),
                place,
                kind,
            ),
            Node::File(..)
                if is_unchanged() && fs::copy(&original, place).is_ok() && is_unchanged() =>
            {
                Ok(())
            }
            Node::File(..) => {
                let _ = platform::remove(place);
                create(turn, place, *node, None)?
            }
            _ => Ok(()),
        };
        written.map_err(|error| failure(place, error))?;
        Ok(node.content().map_or(0, |content| content.size))
    }

    /// Copies something that no snapshot holds, and returns its size.
    fn bring(&self, from: &Path, to: &Path) -> io::Result<u64> {
        match from.symlink_metadata() {
            Ok(file) if file.is_file() => fs::copy(from, to),
            Ok(link) if link.is_symlink() => platform::make_link(
                &self.redirected(&fs::read_link(from)?),
                to,
                platform::link_kind(from),
            )
            .map(|()| 0),
            Ok(folder) if folder.is_dir() => {
                fs::create_dir_all(to)?;
                let names = fs::read_dir(from)?
                    .map(|entry| Ok(entry?.file_name()))
                    .collect::<io::Result<Vec<_>>>()?;
                // A `.git` in it could lead back into the Target.
                names
                    .par_iter()
                    .filter(|name| *name != ".git")
                    .map(|name| self.bring(&from.join(name), &to.join(name)))
                    .sum()
            }
            _ => Ok(0),
        }
    }

    /// A link into the Target leads to the same place in the copy.
    fn redirected(&self, text: &Path) -> PathBuf {
        let inside = [text.to_owned(), target::canonical(text)]
            .into_iter()
            .find_map(|it| target::relative(&self.original, &it));
        inside
            .filter(|_| text.is_absolute())
            .map_or_else(|| text.to_owned(), |path| locate(self.copy, &path))
    }
}
