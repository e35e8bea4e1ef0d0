//! The private copies that isolated jobs work in. The log says which of them still wait.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use machine::Code;
use machine::files::{SnapshotId, list};
use rayon::prelude::*;
use store::{Log, Note, PluginDir, WaitingCopy};

use super::contents::Turn;
use super::times::{Stamp, Times};
use super::tree::{Entry, Node, locate};
use super::write::create;
use super::{Snapshotter, repository, target};
use crate::Error;
use crate::config::Config;
use crate::system::platform;

/// Where the copy of `target` for a job goes. It keeps the Target's name, which agents show and go by.
pub fn place(dir: &PluginDir, job: &str, target: &Path) -> PathBuf {
    target::canonical(&dir.copies())
        .join(job)
        .join(target.file_name().unwrap_or_default())
}

/// Gives a job its copy, and returns a warning if that lacks anything.
///
/// A copy that still has waiting work is used as it is. One that is gone is made again from the
/// snapshot `again`. Any other is made from the Target as it is now.
pub fn open(
    log: &Log,
    config: &Config,
    job: &str,
    [target, copy]: [&Path; 2],
    again: Option<&SnapshotId>,
) -> Result<Option<String>, Error> {
    let waiting = log
        .facts()?
        .copies
        .into_iter()
        .find(|it| it.path == copy && copy.is_dir());
    let opened = |bytes| {
        Note::CopyOpened(WaitingCopy {
            task_id: job.to_owned(),
            path: copy.to_owned(),
            target: target.to_owned(),
            bytes,
        })
    };
    if let Some(waiting) = waiting {
        log.note(&opened(waiting.bytes))?;
        return Ok(None);
    }

    // A copy that a kill cuts short must never be taken for a whole one.
    let draft = copy.with_file_name(DRAFT);
    let made = remove(copy)
        .map_err(|error| failure(copy, error))
        .and_then(|()| {
            let mut snapshotter = Snapshotter::new(log.dir(), target, job, &config.environment)?;
            let id = again.cloned().map_or_else(|| snapshotter.take(), Ok)?;
            let made = Copying {
                original: platform::literal(target),
                copy,
                draft: &draft,
            }
            .run(&mut snapshotter, &id, config)?;
            fs::rename(&draft, copy).map_err(|error| failure(copy, error))?;
            Ok(made)
        });
    if made.is_err() {
        let _ = remove(copy);
    }
    let (bytes, left_out) = made?;
    log.note(&opened(bytes))?;
    let heading = "The copy lacks these ignored folders and large files. The setting copyIgnored names those to bring along";
    Ok((!left_out.is_empty()).then(|| list(heading, &left_out)))
}

const DRAFT: &str = ".draft";

/// Ends a job's wait, and says whether it was waiting. The copy goes with the last job in it.
pub(crate) fn close(log: &Log, job: &str) -> store::Result<bool> {
    let Some(closed) = log.facts()?.copies.into_iter().find(|it| it.task_id == job) else {
        return Ok(false);
    };
    log.note(&Note::CopyClosed(job.to_owned()))?;
    if log.facts()?.copies.iter().all(|it| it.path != closed.path)
        && closed
            .path
            .starts_with(target::canonical(&log.dir().copies()))
    {
        // On Windows a program in it can keep it for now. `log prune` tries again.
        let _ = remove(&closed.path);
    }
    Ok(true)
}

/// Gives up an ended job's work, with that of the other jobs in its copy, and returns their ids.
pub(crate) fn discard(
    log: &Log,
    job: &super::Job,
    is_running: impl Fn(&str) -> bool,
) -> Result<Vec<String>, Error> {
    let in_copy = log
        .facts()?
        .copies
        .into_iter()
        .filter(|it| Some(&it.path) == job.copy.as_ref());
    let ids: Vec<_> = in_copy.map(|it| it.task_id).collect();
    if ids.is_empty() {
        return Err(Code::NoCopy
            .because(format!(
                "{job} has no copy that waits. `pi-freebuff status` lists those that do."
            ))
            .into());
    } else if let Some(running) = ids.iter().find(|id| is_running(id)) {
        return Err(Code::TargetBusy
            .because(format!(
                "{running} is still running in that copy. End it first."
            ))
            .into());
    }
    for id in &ids {
        close(log, id)?;
    }
    Ok(ids)
}

/// Removes the copies that no job waits in, apart from those of the `running` jobs, which may be in the making.
pub(crate) fn sweep(log: &Log, is_running: impl Fn(&str) -> bool) -> store::Result<()> {
    let (folders, waiting) = (
        fs::read_dir(log.dir().copies())
            .into_iter()
            .flatten()
            .flatten()
            .collect::<Vec<_>>(),
        log.facts()?.copies,
    );
    for folder in folders {
        let name = folder.file_name();
        let is_waiting = waiting
            .iter()
            .any(|it| it.path.parent().and_then(Path::file_name) == Some(&name));
        let is_young = folder
            .metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age.as_secs() < 3600));
        if !is_waiting && !is_young && !is_running(&name.to_string_lossy()) {
            let _ = fs::remove_dir_all(folder.path());
        }
    }
    Ok(())
}

/// Removes a copy with the folder around it.
fn remove(copy: &Path) -> io::Result<()> {
    match fs::remove_dir_all(copy.parent().unwrap_or(copy)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn failure(path: &Path, error: io::Error) -> Error {
    store::Error::io(path, error).into()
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
        config: &Config,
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
                && config
                    .copy_ignored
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
                &config.environment,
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
