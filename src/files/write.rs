//! Writes files from their snapshots.
//!
//! In the Target, every file is first written whole as a draft, and only then are any put in place,
//! each by one rename. So missing contents or a full disk write nothing, and a kill tears no file.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use bstr::ByteSlice;
use machine::Code;
use machine::files::{SnapshotId, list};
use rayon::prelude::*;

use super::contents::Turn;
use super::plan::Edit;
use super::tree::{Node, Tree, locate};
use super::{Contents, Paths, Plan, Snapshotter};
use crate::Error;
use crate::system::platform;
use crate::text::label;

/// The folder of drafts, in the Target's root. No snapshot covers it.
pub(super) const DRAFTS: &str = ".pi-freebuff-drafts";

impl Plan {
    /// Fails where [`Self::write`] would before it has written anything.
    pub(crate) fn check(&self, snapshotter: &mut Snapshotter) -> Result<(), Error> {
        if !self.conflicts.is_empty() {
            let paths: Vec<_> = self.conflicts.keys().collect();
            let files = list(
                "These files have changed since, in a way that can't be merged",
                &paths,
            );
            return Err(Code::Conflict
                .because(format!("{files}\nNothing was written to the Target."))
                .into());
        }
        let turn = snapshotter.contents.reading()?;
        for edit in &self.edits {
            if let Some(content) = edit
                .wanted
                .and_then(Node::content)
                .filter(|_| edit.merged.is_none())
            {
                turn.copy(content, &mut io::sink(), Path::new(""))?;
            }
            platform::check_replaceable(&locate(&snapshotter.root, &edit.path)).map_err(
                |error| {
                    Code::BadPath.because(format!(
                        "{} can't be changed: {error}. Nothing was written.",
                        label(&edit.path)
                    ))
                },
            )?;
        }
        Ok(())
    }

    /// Writes the texts with their conflicts marked into a job's copy, and returns the paths of those that are there.
    pub(crate) fn mark_conflicts(&self, copy: &Path) -> Vec<String> {
        let marked = self
            .conflicts
            .iter()
            .filter_map(|(path, marked)| Some((path, marked.as_ref()?)));
        marked
            .filter(|(path, text)| fs::write(locate(copy, path), text).is_ok())
            .map(|(path, _)| path.to_string())
            .collect()
    }

    /// Carries the plan out. After a failure or a kill, a new plan finishes the work.
    pub(crate) fn write(&self, snapshotter: &mut Snapshotter) -> Result<(), Error> {
        let (root, drafts) = (&snapshotter.root, snapshotter.root.join(DRAFTS));
        // A link of that name is removed, and not followed.
        let _ = fs::remove_dir_all(&drafts);
        if self.is_empty() {
            return Ok(());
        }
        let drafted = snapshotter
            .contents
            .reading()
            .and_then(|turn| self.draft(&turn, &drafts));
        let result = drafted.and_then(|()| self.put_in_place(root, &drafts));
        let _ = fs::remove_dir_all(&drafts);
        result
    }

    fn draft(&self, turn: &Turn<'_>, drafts: &Path) -> Result<(), Error> {
        let unwritten = |error| {
            Error::Setup(format!(
                "Nothing was written, because of a draft in {DRAFTS}: {error}."
            ))
        };
        let make_folder = || {
            fs::create_dir_all(drafts.parent().unwrap_or(drafts))?;
            fs::create_dir(drafts)?;
            // Drafts that a kill leaves behind must never be committed.
            fs::write(drafts.join(".gitignore"), "*\n")
        };
        make_folder().map_err(unwritten)?;
        let drafted = self
            .edits
            .par_iter()
            .enumerate()
            .map(|(number, edit)| match edit.wanted {
                Some(node) => create(
                    turn,
                    &drafts.join(number.to_string()),
                    node,
                    edit.merged.as_deref(),
                )?
                .map_err(unwritten),
                None => Ok(()),
            });
        drafted.collect()
    }

    fn put_in_place(&self, root: &Path, drafts: &Path) -> Result<(), Error> {
        let at = |path: &[u8], result: io::Result<()>| {
            result.map_err(|error| {
                let path = label(path.as_bstr());
                Error::Setup(format!(
                    "{path} can't be changed: {error}. Other files may be done. Run this again to finish."
                ))
            })
        };
        for Edit { path, .. } in self.edits.iter().filter(|edit| edit.wanted.is_none()) {
            at(path, platform::remove(&locate(root, path)))?;
        }
        for path in self.old_folders.iter().rev() {
            // One that has other files in it stays.
            let _ = fs::remove_dir(locate(root, path));
        }
        for (path, _) in &self.new_folders {
            at(path, fs::create_dir_all(locate(root, path)))?;
        }
        for (number, Edit { path, .. }) in self
            .edits
            .iter()
            .enumerate()
            .filter(|(_, edit)| edit.wanted.is_some())
        {
            let place = locate(root, path);
            at(path, fs::create_dir_all(place.parent().unwrap_or(root)))?;
            at(
                path,
                platform::replace(&drafts.join(number.to_string()), &place),
            )?;
        }
        for (path, mode) in self.new_folders.iter().rev() {
            at(path, platform::set_mode(&locate(root, path), *mode))?;
        }
        Ok(())
    }
}

/// Writes a snapshot of `target` into a folder that is new or empty, and returns how many files that was.
pub(crate) fn write_copy(
    contents: &mut Contents,
    id: &SnapshotId,
    target: &Path,
    paths: &Paths,
    to: &Path,
) -> Result<usize, Error> {
    let turn = contents.reading()?;
    let mut tree = Tree::load(&turn, id)?;
    let filter = paths.resolve(
        target,
        tree.0.iter().map(|entry| entry.path.as_bytes()),
        "the files of that snapshot",
    )?;
    tree.0.retain(|entry| filter.covers(&entry.path));

    let refuse = |why: &dyn std::fmt::Display| {
        Code::BadPath.because(format!("{} can't be used: {why}.", to.display()))
    };
    fs::create_dir_all(to).map_err(|error| refuse(&error))?;
    if fs::read_dir(to)
        .map_err(|error| refuse(&error))?
        .next()
        .is_some()
    {
        return Err(refuse(&"it is not empty. Name a new folder").into());
    }
    let root = fs::canonicalize(to).map_err(|error| refuse(&error))?;
    let at = |path: &[u8], error| {
        Error::Setup(format!(
            "{} can't be written in {}: {error}.",
            label(path.as_bstr()),
            to.display()
        ))
    };

    // Links come last. Where case makes no difference, one could otherwise stand in for a folder.
    let (links, files): (Vec<_>, Vec<_>) = tree
        .0
        .iter()
        .partition(|entry| matches!(entry.node, Node::Link(..)));
    for entries in [files, links] {
        let written = entries.into_par_iter().map(|entry| {
            let place = locate(&root, &entry.path);
            let folder = if matches!(entry.node, Node::Folder(_)) {
                &place
            } else {
                place.parent().unwrap_or(&root)
            };
            fs::create_dir_all(folder).map_err(|error| at(&entry.path, error))?;
            create(&turn, &place, entry.node, None)?.map_err(|error| at(&entry.path, error))
        });
        written.collect::<Result<(), _>>()?;
    }
    for entry in tree.0.iter().rev() {
        if let Node::Folder(mode) = entry.node {
            platform::set_mode(&locate(&root, &entry.path), mode)
                .map_err(|error| at(&entry.path, error))?;
        }
    }
    Ok(tree
        .0
        .iter()
        .filter(|entry| entry.node.content().is_some())
        .count())
}

/// Makes a file or a link where there is none. The outer error is that of the contents.
pub(super) fn create(
    turn: &Turn<'_>,
    path: &Path,
    node: Node,
    merged: Option<&[u8]>,
) -> Result<io::Result<()>, Error> {
    match node {
        Node::Link(text, kind) => Ok(platform::make_link(
            &turn.read(text)?.to_path_lossy(),
            path,
            kind,
        )),
        Node::File(content, mode) => {
            let mut file = match platform::create_private(path) {
                Ok(file) => file,
                Err(error) => return Ok(Err(error)),
            };
            let written = match merged {
                Some(bytes) => file.write_all(bytes),
                None => turn.copy(content, &mut file, path).map(Ok)?,
            };
            Ok(written.and_then(|()| platform::set_mode(path, mode)))
        }
        _ => Ok(Ok(())),
    }
}
