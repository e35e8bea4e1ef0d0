//! Lists the paths that a snapshot covers, on every core. It opens no file but those of rules.

use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use bstr::ByteSlice;
use bytes::BytesMut;
use rayon::prelude::*;

use super::ignore::{Repositories, Rules};
use super::part::Part;
use super::stamps::Stamp;
use super::tree::{Node, Tree};
use super::watch::{Listed, Watch};
use crate::files::path::DRAFTS;
use crate::files::{TreePath, TreePathBuf};
use crate::system::platform;

/// How much a snapshot may hold.
#[derive(Clone, Copy)]
pub(in crate::files) struct Limits {
    pub(in crate::files) file_bytes: u64,
    pub(in crate::files) entries: u64,
    pub(in crate::files) bytes: u64,
}

impl Limits {
    /// Whether a walk of all that is in `tree` stays within them.
    pub(super) fn allow(&self, tree: &Tree) -> bool {
        let contents = tree.entries.iter().filter_map(|entry| entry.node.content());
        let bytes: u64 = contents.map(|content| content.size).sum();
        tree.entries.len() as u64 <= self.entries && bytes <= self.bytes
    }
}

/// One path.
pub(super) struct Found {
    pub(super) path: TreePathBuf,
    pub(super) is_ignored: bool,
    pub(super) state: State,
}

pub(super) enum State {
    /// There is nothing to read.
    Known(Node),
    /// A file or a link. It need not be read if its stamp shows that it was read before.
    ToRead {
        is_link: bool,
        mode: u16,
        size: u64,
        stamp: Stamp,
        is_stamp_reliable: bool,
    },
}

impl Found {
    pub(super) fn size(&self) -> u64 {
        match self.state {
            State::Known(node) => node.size().unwrap_or(0),
            State::ToRead { size, .. } => size,
        }
    }

    pub(super) fn can_hold_entries(&self) -> bool {
        matches!(self.state, State::Known(node) if node.can_hold_entries())
    }
}

/// One walk.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub(super) root: &'a Path,
    pub(super) repositories: &'a Repositories,
    /// Snapshots that this one will be compared with. It covers what they did, whatever is ignored
    /// by now, and stays out of the folders that the first of them stayed out of.
    pub(super) earlier: &'a [Arc<Tree>],
    /// Whether it goes into folders that none of those had.
    pub(super) enters_new_folders: bool,
    /// With one, it finds only that part and the folders that lead there.
    pub(super) part: Option<&'a Part<'a>>,
    pub(super) watch: Option<&'a Watch>,
    pub(super) limits: Limits,
    pub(super) begun: SystemTime,
    pub(super) is_unwanted: &'a AtomicBool,
}

/// A folder that is yet to be listed.
struct Folder {
    path: TreePathBuf,
    node: Node,
    is_ignored: bool,
    /// Whether it is only listed to find the way to the walk's part.
    is_passed: bool,
    /// Those of the folder around it. The root has none.
    outer_rules: Option<Arc<Rules>>,
}

/// What one folder adds to a walk.
#[derive(Default)]
struct Listing {
    /// The folder itself, and its files.
    found: Vec<Found>,
    subfolders: Vec<Folder>,
}

#[derive(Default)]
struct Totals {
    entries: AtomicU64,
    bytes: AtomicU64,
}

impl Walk<'_> {
    /// The paths in order. There are none if they are past a limit, or no longer wanted. A Target
    /// that is gone is empty.
    pub(super) fn run(&self) -> Option<Vec<Found>> {
        let totals = Totals::default();
        let mut found = Vec::new();
        let mut level = vec![Folder {
            path: TreePathBuf::default(),
            node: Node::Folder { mode: 0 },
            is_ignored: false,
            is_passed: self.part.is_some(),
            outer_rules: None,
        }];
        // Going level by level needs no stack, however deep the folders are.
        while !level.is_empty() {
            if let Some(watch) = self.watch {
                let opened = level.iter().filter(|folder| self.opens(folder));
                watch.add(opened.map(|folder| &*folder.path));
            }
            let listings: Vec<_> = level
                .into_par_iter()
                .map(|folder| self.list(folder, &totals))
                .collect::<Option<_>>()?;
            level = Vec::new();
            for listing in listings {
                found.extend(listing.found);
                level.extend(listing.subfolders);
            }
        }
        found.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Some(found)
    }

    /// There is none if the walk must stop.
    fn list(&self, mut folder: Folder, totals: &Totals) -> Option<Listing> {
        let dir = folder.path.under(self.root);
        let mut listing = Listing::default();
        let is_opened = self.opens(&folder);
        let entries = match is_opened.then(|| entries(&dir)).transpose() {
            Ok(entries) => entries.unwrap_or_default(),
            // It has vanished since its parent was listed.
            Err(error) if error.kind() == ErrorKind::NotFound => return Some(listing),
            Err(_) => {
                folder.node = Node::UnreadableFolder;
                Vec::new()
            }
        };
        let is_skipped = folder.node == Node::SkippedFolder;
        let prefix = folder.path.as_prefix();

        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let mut rules = match folder.outer_rules.take() {
            Some(outer) if is_skipped || !has(".git") => outer,
            _ => self.repositories.enter(&dir, prefix.len()),
        };
        if has(".gitignore") {
            rules = rules.with_file(&dir, prefix.len());
        }
        if let Some(watch) = self.watch {
            let listed = Listed {
                rules: Arc::clone(&rules),
                is_ignored: folder.is_ignored,
                is_opened,
            };
            watch.note(&folder.path, listed);
        }
        let part = if folder.is_passed { self.part } else { None };

        let lengths = entries.iter().map(|(name, _)| prefix.len() + name.len());
        let mut buffer = BytesMut::with_capacity(lengths.sum());
        for (name, entry) in &entries {
            if name == DRAFTS {
                continue;
            }
            buffer.extend_from_slice(&prefix);
            buffer.extend_from_slice(name.as_encoded_bytes());
            let path = TreePathBuf::from(buffer.split().freeze());
            if part.is_some_and(|part| !part.needs(&path)) {
                continue;
            }
            if is_skipped && !self.wants(&path, &rules) && !self.wants_inside(&path, &rules) {
                continue;
            }

            let is_ignored = |is_folder| rules.leave_out(&path, is_folder, folder.is_ignored);
            if name == ".git" {
                listing.found.push(Found {
                    is_ignored: false,
                    path,
                    state: State::Known(Node::Repository),
                });
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_ignored = is_ignored(true);
                let node = self.folder_node(&path, entry, is_ignored);
                listing.subfolders.push(Folder {
                    is_passed: part.is_some_and(|part| part.is_passed(&path, node, is_ignored)),
                    node,
                    path,
                    is_ignored,
                    outer_rules: Some(Arc::clone(&rules)),
                });
            } else if let Some(state) = self.file_state(entry, totals) {
                listing.found.push(Found {
                    is_ignored: is_ignored(false),
                    path,
                    state,
                });
            }
            if totals.entries.fetch_add(1, Relaxed) >= self.limits.entries
                || totals.bytes.load(Relaxed) > self.limits.bytes
                || self.is_unwanted.load(Relaxed)
            {
                return None;
            }
        }

        if !folder.path.is_root() {
            listing.found.push(Found {
                path: folder.path,
                is_ignored: folder.is_ignored,
                state: State::Known(folder.node),
            });
        }
        Some(listing)
    }

    /// A folder in which nothing is wanted is not even opened.
    fn opens(&self, folder: &Folder) -> bool {
        match (folder.node, &folder.outer_rules) {
            (Node::UnreadableFolder, _) => false,
            (Node::SkippedFolder, Some(rules)) => self.wants_inside(&folder.path, rules),
            _ => true,
        }
    }

    /// Decides whether the walk goes into a folder.
    fn folder_node(&self, path: &TreePath, entry: &DirEntry, is_ignored: bool) -> Node {
        let earlier = || self.earlier.iter().filter_map(|tree| tree.get(path));
        let is_entered = match earlier().next() {
            // Going in now would make all that was there look new.
            Some(left_out @ (Node::SkippedFolder | Node::UnreadableFolder)) => return left_out,
            _ if earlier().any(|node| matches!(node, Node::Folder { .. })) => true,
            _ => !is_ignored && self.enters_new_folders,
        };
        // On Windows, a name that is not Unicode can't be made into a path again.
        let is_nameable = || entry.file_name().as_encoded_bytes().to_os_str().is_ok();
        match entry.metadata() {
            Ok(folder) if is_entered && is_nameable() => Node::Folder {
                mode: platform::mode(&folder),
            },
            _ => Node::SkippedFolder,
        }
    }

    /// A FIFO, a socket or a device holds nothing to lose, and so is left out.
    fn file_state(&self, entry: &DirEntry, totals: &Totals) -> Option<State> {
        let file = match entry.metadata() {
            Ok(file) if file.is_file() || file.is_symlink() => file,
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Some(State::Known(Node::UnreadFile { size: 0 }));
            }
            _ => return None,
        };
        let size = file.len();
        let is_unnameable = cfg!(windows) && entry.file_name().to_str().is_none();
        if size > self.limits.file_bytes || is_unnameable {
            return Some(State::Known(Node::UnreadFile { size }));
        }
        totals.bytes.fetch_add(size, Relaxed);
        Some(State::ToRead {
            is_link: file.is_symlink(),
            mode: platform::mode(&file),
            size,
            stamp: Stamp::of(&file),
            is_stamp_reliable: Stamp::is_reliable(&file, self.begun),
        })
    }

    /// Whether a path is covered although it is in a skipped folder.
    fn wants(&self, path: &TreePath, rules: &Rules) -> bool {
        self.earlier.iter().any(|tree| tree.get(path).is_some()) || rules.tracks(path)
    }

    fn wants_inside(&self, folder: &TreePath, rules: &Rules) -> bool {
        let had_entries = |tree: &Arc<Tree>| !tree.inside(folder).is_empty();
        self.earlier.iter().any(had_entries) || rules.tracks_inside(folder)
    }
}

/// What is in a folder, by name.
fn entries(dir: &Path) -> io::Result<Vec<(OsString, DirEntry)>> {
    let named = |entry: DirEntry| (entry.file_name(), entry);
    fs::read_dir(dir)?.map(|entry| entry.map(named)).collect()
}
