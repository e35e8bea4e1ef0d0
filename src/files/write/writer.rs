//! Puts a plan's files in place.
//!
//! Every file is first written whole as a draft, and only then are any put in place, each by one
//! rename. So missing contents or a full disk write nothing, and a kill tears no file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::create;
use super::drafts::Drafts;
use super::folders::{is_folder, make_folder};
use super::swap::Swap;
use crate::files::merge::side_files;
use crate::files::{Error, Node, Plan, Result, Transaction, TreePath, TreePathBuf};
use crate::system::platform;

/// One run of a plan.
pub(super) struct Writer<'a> {
    plan: &'a Plan,
    root: &'a Path,
    /// One for each mount that it writes to, by the folder at which that begins.
    drafts: BTreeMap<TreePathBuf, Drafts>,
    /// In the order of their paths.
    steps: Vec<Step>,
}

/// The change of a file, or of a database with its side files.
struct Step {
    path: TreePathBuf,
    file: Swap,
    sides: Vec<Swap>,
}

impl Step {
    fn swaps(&self) -> impl Iterator<Item = &Swap> {
        self.sides.iter().chain([&self.file])
    }

    /// Those of its files, in the order of [`Self::swaps`].
    fn paths(&self) -> impl Iterator<Item = TreePathBuf> {
        let sides = side_files(&self.path).into_iter().take(self.sides.len());
        sides.chain([self.path.clone()])
    }
}

impl<'a> Writer<'a> {
    pub(super) fn new(plan: &'a Plan, root: &'a Path) -> Self {
        let folders = plan.folders_with_changes.iter().map(|folder| &**folder);
        let mounts = BTreeSet::from_iter(folders.filter(|folder| {
            !folder.is_root()
                && platform::is_mount_point(&folder.under(root))
                && is_folder(root, folder)
        }));

        let mut drafts = BTreeMap::new();
        let mut number = 0;
        let mut swap = |path: &TreePath| {
            let mount = path.parents().find(|folder| mounts.contains(folder));
            let home = mount.unwrap_or(TreePath::ROOT);
            let drafts = drafts.entry(home.to_owned());
            let drafts = drafts.or_insert_with(|| Drafts::at(root, home));
            let edit = plan.edit_at(path);
            number += 1;
            Swap {
                place: path.under(root),
                seen: edit.seen,
                wanted: edit.wanted,
                draft: drafts.slot(&format!("{number}a"), path),
                aside: drafts.slot(&format!("{number}b"), path),
            }
        };

        let leading = |path: &TreePathBuf| plan.database_with(path).unwrap_or_else(|| path.clone());
        let paths = BTreeSet::from_iter(plan.edits.keys().map(leading));
        let steps = Vec::from_iter(paths.into_iter().map(|path| {
            let sides = plan.database_with(&path).map(|_| side_files(&path));
            Step {
                file: swap(&path),
                sides: sides.iter().flatten().map(|side| swap(side)).collect(),
                path,
            }
        }));
        Self {
            plan,
            root,
            drafts,
            steps,
        }
    }

    /// The folders that will have a folder of drafts in them.
    pub(super) fn homes(&self) -> impl Iterator<Item = &TreePath> {
        self.drafts.keys().map(|home| &**home)
    }

    /// Returns the files that it kept.
    pub(super) fn run(&self, transaction: &Transaction<'_>) -> Result<Vec<TreePathBuf>> {
        let written = self.write_drafts(transaction);
        let kept = written.and_then(|()| self.put_in_place());
        let rescued = Vec::from_iter(self.drafts.values().flat_map(Drafts::clear));
        Ok([kept?, rescued].concat())
    }

    fn write_drafts(&self, transaction: &Transaction<'_>) -> Result<()> {
        // The job may have deleted the Target itself.
        fs::create_dir_all(self.root).map_err(Error::Draft)?;
        for drafts in self.drafts.values() {
            drafts.create().map_err(Error::Draft)?;
        }
        let swaps = Vec::from_iter(self.steps.iter().flat_map(Step::swaps));
        swaps.par_iter().try_for_each(|swap| match swap.wanted {
            Some(node) if swap.wanted != swap.seen => {
                create(transaction, &swap.draft, node, Error::Draft)
            }
            _ => Ok(()),
        })?;

        // What the plan saw is in the snapshot that it took.
        let nodes = swaps.iter().flat_map(|swap| [swap.seen, swap.wanted]);
        let contents = Vec::from_iter(nodes.flatten().filter_map(Node::content));
        for drafts in self.drafts.values() {
            drafts.list_disposable(&contents).map_err(Error::Draft)?;
        }
        Ok(())
    }

    fn put_in_place(&self) -> Result<Vec<TreePathBuf>> {
        let Self { plan, root, .. } = *self;
        // A person may have been asked since the plan was made, which takes a while.
        let open = BTreeSet::from_iter(plan.open_for_writing(root));
        let mut kept = Vec::new();
        let mut take = |step: &Step| -> Result<()> {
            let is_open = step.paths().any(|path| open.contains(&path));
            if is_open || !self.change(step).map_err(partly_written(&step.path))? {
                kept.extend(step.paths().filter(|path| plan.edits.contains_key(path)));
            }
            Ok(())
        };

        // Removals come first, since a file and a folder may be trading places.
        let is_removal = |step: &&Step| step.file.wanted.is_none();
        let (removals, others): (Vec<_>, Vec<_>) = self.steps.iter().partition(is_removal);
        removals.into_iter().try_for_each(&mut take)?;
        for path in plan.old_folders.iter().rev() {
            if is_folder(root, path) {
                // This fails for one that has other files in it, which is meant to stay.
                let _ = fs::remove_dir(path.under(root));
            }
        }
        for path in plan.new_folders.keys() {
            make_folder(root, path).map_err(partly_written(path))?;
        }
        others.into_iter().try_for_each(&mut take)?;
        Ok(kept)
    }

    /// Says whether the file is as wanted now.
    fn change(&self, step: &Step) -> io::Result<bool> {
        let folder = step.path.parents().next().unwrap_or(TreePath::ROOT);
        let is_new = step.file.seen.is_none() && step.file.wanted.is_some();
        if is_new && !make_folder(self.root, folder)? {
            return Ok(false);
        }
        // A file whose folder has gone has gone with it.
        if !is_new && !is_folder(self.root, folder) {
            return Ok(step.file.wanted.is_none());
        }
        if step.sides.is_empty() {
            Ok(!self.has_gained_side_file(&step.path) && step.file.run()?)
        } else {
            step.file.run_with_side_files(&step.sides)
        }
    }

    /// A database that had no side files looked like any other file when the plan was made.
    fn has_gained_side_file(&self, path: &TreePath) -> bool {
        let current = &self.plan.current;
        side_files(path).iter().any(|side| {
            current.get(side).is_none() && current.knows(side) && side.under(self.root).is_file()
        })
    }
}

pub(super) fn partly_written(path: &TreePath) -> impl Fn(io::Error) -> Error {
    move |source| Error::PartlyWritten {
        path: path.to_string(),
        source,
    }
}
