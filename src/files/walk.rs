//! Lists the paths that a snapshot covers, on every core. It opens no file but those of ignore rules.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use bstr::ByteSlice;
use bytes::BytesMut;
use rayon::prelude::*;

use super::ignore::{Repositories, Rules};
use super::times::Stamp;
use super::tree::{EntryPath, Node, Tree, locate};
use super::write::DRAFTS;
use crate::system::platform;

/// How much a snapshot may hold.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) file_bytes: u64,
    pub(super) entries: u64,
    pub(super) bytes: u64,
}

/// One path.
pub(super) struct Found {
    pub(super) path: EntryPath,
    pub(super) is_ignored: bool,
    pub(super) state: State,
}

pub(super) enum State {
    /// There is nothing to read.
    Known(Node),
    /// A file or a link, unless its stamp shows that it was read before.
    ToRead {
        is_link: bool,
        mode: u16,
        size: u64,
        stamp: Stamp,
        is_lasting: bool,
    },
}

/// One walk.
pub(super) struct Walk<'a> {
    pub(super) root: &'a Path,
    pub(super) repositories: &'a Repositories,
    /// Snapshots that this one will be compared with. It covers what they did, whatever is ignored
    /// by now, and stays out of the folders that the first of them stayed out of.
    pub(super) earlier: &'a [Arc<Tree>],
    /// Whether it goes into folders that none of those had.
    pub(super) enters_new_folders: bool,
    pub(super) limits: Limits,
    pub(super) begun: SystemTime,
    pub(super) is_unwanted: &'a AtomicBool,
}

/// A folder that is yet to be listed.
struct Folder {
    path: EntryPath,
    node: Node,
    is_ignored: bool,
    rules: Option<Arc<Rules>>,
}

#[derive(Default)]
struct Totals {
    entries: AtomicU64,
    bytes: AtomicU64,
}

impl Walk<'_> {
    /// The paths in order. There are none if they are past a limit, or no longer wanted. A Target that is gone is empty.
    pub(super) fn run(&self) -> Option<Vec<Found>> {
        let (mut found, totals) = (Vec::new(), Totals::default());
        let mut level = vec![Folder {
            path: EntryPath::default(),
            node: Node::Folder(0),
            is_ignored: false,
            rules: None,
        }];
        while !level.is_empty() {
            let listed: Vec<_> = level
                .into_par_iter()
                .map(|folder| self.list(folder, &totals))
                .collect::<Option<_>>()?;
            level = Vec::new();
            for (paths, folders) in listed {
                found.extend(paths);
                level.extend(folders);
            }
        }
        found.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Some(found)
    }

    /// The folder itself with its files, and the folders in it.
    fn list(&self, mut folder: Folder, totals: &Totals) -> Option<(Vec<Found>, Vec<Folder>)> {
        let dir = locate(self.root, &folder.path);
        let (mut found, mut folders) = (Vec::new(), Vec::new());
        let listing = match folder.node {
            Node::Unlisted => Ok(Vec::new()),
            Node::Unseen
                if !folder
                    .rules
                    .as_ref()
                    .is_some_and(|rules| self.wants_inside(&folder.path, rules)) =>
            {
                Ok(Vec::new())
            }
            _ => fs::read_dir(&dir).and_then(|entries| {
                entries
                    .map(|entry| entry.map(|it| (it.file_name(), it)))
                    .collect()
            }),
        };
        let entries = match listing {
            Ok(entries) => entries,
            Err(error) if error.kind() == ErrorKind::NotFound => return Some((found, folders)),
            Err(_) => {
                folder.node = Node::Unlisted;
                Vec::new()
            }
        };

        let has = |name: &str| entries.iter().any(|(found, _)| found == name);
        let prefix = if folder.path.is_empty() {
            Vec::new()
        } else {
            [folder.path.as_bytes(), b"/"].concat()
        };
        let mut rules = match folder.rules.take() {
            Some(rules) if !has(".git") || folder.node == Node::Unseen => rules,
            _ => self.repositories.enter(&dir, prefix.len()),
        };
        if has(".gitignore") {
            rules = rules.with_file(&dir, prefix.len());
        }

        let mut paths = BytesMut::with_capacity(
            entries
                .iter()
                .map(|(name, _)| prefix.len() + name.len())
                .sum(),
        );
        for (name, entry) in entries
            .iter()
            .filter(|(name, _)| !(prefix.is_empty() && name == DRAFTS))
        {
            paths.extend_from_slice(&prefix);
            paths.extend_from_slice(name.as_encoded_bytes());
            let path = EntryPath(paths.split().freeze());
            if folder.node == Node::Unseen
                && !self.wants(&path, &rules)
                && !self.wants_inside(&path, &rules)
            {
                continue;
            }
            if name == ".git" {
                found.push(Found {
                    path,
                    is_ignored: false,
                    state: State::Known(Node::Repository),
                });
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(self.subfolder(path, entry, &folder, &rules));
            } else if let Some(state) = self.file(entry, totals) {
                let is_ignored =
                    (folder.is_ignored || rules.ignore(&path, false)) && !rules.tracks(&path);
                found.push(Found {
                    path,
                    is_ignored,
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
        if !folder.path.is_empty() {
            found.push(Found {
                path: folder.path,
                is_ignored: folder.is_ignored,
                state: State::Known(folder.node),
            });
        }
        Some((found, folders))
    }

    fn subfolder(
        &self,
        path: EntryPath,
        entry: &DirEntry,
        parent: &Folder,
        rules: &Arc<Rules>,
    ) -> Folder {
        let is_ignored = (parent.is_ignored || rules.ignore(&path, true)) && !rules.tracks(&path);
        let earlier = self.earlier.iter().filter_map(|tree| tree.get(&path));
        let is_entered = match earlier.clone().next() {
            Some(Node::Unseen | Node::Unlisted) => false,
            _ if earlier.clone().any(|node| matches!(node, Node::Folder(_))) => true,
            _ => !is_ignored && self.enters_new_folders,
        };
        let node = match entry.metadata() {
            Ok(folder)
                if is_entered && entry.file_name().as_encoded_bytes().to_os_str().is_ok() =>
            {
                Node::Folder(platform::mode(&folder))
            }
            _ if earlier.clone().next() == Some(Node::Unlisted) => Node::Unlisted,
            _ => Node::Unseen,
        };
        Folder {
            path,
            node,
            is_ignored,
            rules: Some(Arc::clone(rules)),
        }
    }

    /// A FIFO, a socket or a device holds nothing to lose, and so is left out.
    fn file(&self, entry: &DirEntry, totals: &Totals) -> Option<State> {
        let file = match entry.metadata() {
            Ok(file) if file.is_file() || file.is_symlink() => file,
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Some(State::Known(Node::Unread(0)));
            }
            _ => return None,
        };
        let size = file.len();
        if size > self.limits.file_bytes || cfg!(windows) && entry.file_name().to_str().is_none() {
            return Some(State::Known(Node::Unread(size)));
        }
        totals.bytes.fetch_add(size, Relaxed);
        let (stamp, is_lasting) = (Stamp::of(&file), Stamp::is_lasting(&file, self.begun));
        Some(State::ToRead {
            is_link: file.is_symlink(),
            mode: platform::mode(&file),
            size,
            stamp,
            is_lasting,
        })
    }

    fn wants(&self, path: &[u8], rules: &Rules) -> bool {
        self.earlier.iter().any(|tree| tree.get(path).is_some()) || rules.tracks(path)
    }

    fn wants_inside(&self, folder: &[u8], rules: &Rules) -> bool {
        self.earlier
            .iter()
            .any(|tree| !tree.inside(folder).is_empty())
            || rules.tracks_inside(folder)
    }
}
