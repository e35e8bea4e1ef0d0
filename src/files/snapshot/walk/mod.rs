//! Lists the paths that a snapshot covers, on every core. It opens no file but those of rules.

mod reach;

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use bytes::BytesMut;
use rayon::prelude::*;

use super::budget::Choice;
use super::focus::Focus;
use super::found::{Found, State};
use super::ignore::{Repositories, Rules};
use super::limits::{Limits, Totals};
use super::stamps::Stamp;
use super::tree::{Node, Tree};
use super::watch::{Listed, Watch};
use crate::files::TreePathBuf;
use crate::files::path::DRAFTS;
use crate::system::platform;

/// One walk.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub(super) root: &'a Path,
    pub(super) repositories: &'a Repositories,
    /// Snapshots that this one will be compared with. It covers what they did, whatever is ignored
    /// by now, and stays out of the folders that the first of them stayed out of.
    pub(super) earlier: &'a [Arc<Tree>],
    /// The ignored folders that it goes into. With no choice yet, they are left waiting.
    pub(super) choice: Option<&'a Choice>,
    /// Whether it goes into folders that no earlier snapshot had.
    pub(super) enters_new_folders: bool,
    /// With one, it finds only that part and the folders that lead there.
    pub(super) part: Option<&'a dyn Focus>,
    pub(super) watch: Option<&'a Watch>,
    pub(super) limits: Limits,
    pub(super) begun: SystemTime,
    pub(super) is_unwanted: &'a AtomicBool,
}

/// A folder that is yet to be listed.
#[derive(Clone)]
pub(super) struct Folder {
    pub(super) path: TreePathBuf,
    node: Node,
    is_ignored: bool,
    /// The chosen ignored folder that it is, or is in.
    chosen: Option<TreePathBuf>,
    /// Whether the folder around it was only listed to find the way to the walk's part.
    is_in_passed: bool,
    /// Those of the folder around it. The root has none.
    outer_rules: Option<Arc<Rules>>,
}

/// What a walk has found, or one folder adds to that.
#[derive(Default)]
pub(super) struct Walked {
    pub(super) found: Vec<Found>,
    /// The folders that have not been listed.
    pub(super) waiting: Vec<Folder>,
}

impl Walk<'_> {
    /// The paths in order. There are none if they are past a limit, or no longer wanted. A Target
    /// that is gone is empty.
    pub(super) fn run(&self) -> Option<Walked> {
        self.run_from(vec![Folder {
            path: TreePathBuf::default(),
            node: Node::Folder { mode: 0 },
            is_ignored: false,
            chosen: None,
            is_in_passed: true,
            outer_rules: None,
        }])
    }

    /// The same for the folders that a walk with no choice has left `waiting`.
    pub(super) fn resume(&self, waiting: &[Folder]) -> Option<Walked> {
        let mut level = waiting.to_vec();
        for folder in &mut level {
            folder.chosen = self.if_chosen(&folder.path);
            if folder.chosen.is_none() {
                folder.node = Node::SkippedFolder;
            }
        }
        self.run_from(level)
    }

    fn run_from(&self, mut level: Vec<Folder>) -> Option<Walked> {
        let totals = Totals::default();
        let mut walked = Walked::default();
        // Going level by level needs no stack, however deep the folders are.
        while !level.is_empty() {
            if self.choice.is_none() {
                let awaits_choice = |folder: &mut Folder| {
                    folder.is_ignored && matches!(folder.node, Node::Folder { .. })
                };
                walked.waiting.extend(level.extract_if(.., awaits_choice));
            }
            if let Some(watch) = self.watch {
                let opened = level.iter().filter(|folder| self.opens(folder));
                watch.add(opened.map(|folder| (&*folder.path, folder.can_have_saves())));
            }
            let listings: Vec<_> = level
                .into_par_iter()
                .map(|folder| self.list(folder, &totals))
                .collect::<Option<_>>()?;
            level = Vec::new();
            for listing in listings {
                walked.found.extend(listing.found);
                level.extend(listing.waiting);
            }
        }
        walked
            .found
            .par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Some(walked)
    }

    /// The folder itself, its files and its subfolders. There are none if the walk must stop.
    fn list(&self, mut folder: Folder, totals: &Totals) -> Option<Walked> {
        let dir = folder.path.under(self.root);
        let mut listing = Walked::default();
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
        let prefix = folder.path.as_prefix();
        let rules = self.rules_in(&mut folder, &dir, &entries);
        if let Some(watch) = self.watch {
            let listed = Listed {
                rules: Arc::clone(&rules),
                is_ignored: folder.is_ignored,
                is_opened,
            };
            watch.note(&folder.path, listed);
        }
        self.keep_to_budget(&mut folder, &entries, &rules)?;
        let is_skipped = folder.node == Node::SkippedFolder;
        let part = self.part.filter(|part| {
            let is_passed = || part.is_passed(&folder.path, folder.node, folder.is_ignored);
            folder.is_in_passed && (folder.path.is_root() || is_passed())
        });

        let lengths = entries.iter().map(|(name, _)| prefix.len() + name.len());
        let mut buffer = BytesMut::with_capacity(lengths.sum());
        for (name, entry) in &entries {
            if name == DRAFTS {
                continue;
            }
            buffer.extend_from_slice(&prefix);
            buffer.extend_from_slice(name.as_encoded_bytes());
            let path = TreePathBuf::from(buffer.split().freeze());
            if part.is_some_and(|part| !part.needs(&path))
                || (is_skipped && !self.wants(&path, &rules))
            {
                continue;
            }

            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_ignored = name != ".git" && rules.leave_out(&path, is_folder, folder.is_ignored);
            let is_budgeted = folder.chosen.is_some() && (is_ignored || !rules.tracks(&path));
            let mut bytes = 0;
            if is_folder && name != ".git" {
                listing.waiting.push(Folder {
                    node: self.folder_node(&path, entry, is_ignored, &folder),
                    chosen: folder.chosen.clone().or_else(|| self.if_chosen(&path)),
                    path,
                    is_ignored,
                    is_in_passed: part.is_some(),
                    outer_rules: Some(Arc::clone(&rules)),
                });
            } else if let Some(state) = self.file_state(name, entry) {
                if let State::ToRead { size, .. } = state {
                    bytes = size;
                }
                listing.found.push(Found {
                    path,
                    is_ignored,
                    is_budgeted,
                    state,
                });
            }
            if !(is_budgeted || totals.count(bytes, &self.limits)) || self.is_unwanted.load(Relaxed)
            {
                return None;
            }
        }

        if !folder.path.is_root() {
            listing.found.push(Found {
                is_budgeted: folder.chosen.is_some(),
                path: folder.path,
                is_ignored: folder.is_ignored,
                state: State::Known(folder.node),
            });
        }
        Some(listing)
    }

    /// All that is in an ignored folder is ignored, even what a repository in there tracks.
    fn rules_in(&self, folder: &mut Folder, dir: &Path, entries: &Entries) -> Arc<Rules> {
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let offset = folder.path.as_prefix().len();
        let rules = match folder.outer_rules.take() {
            Some(outer) if folder.is_ignored => return outer,
            Some(outer) if folder.node == Node::SkippedFolder || !has(".git") => outer,
            _ => self.repositories.enter(dir, offset),
        };
        if has(".gitignore") {
            return rules.with_file(dir, offset);
        }
        rules
    }

    /// A FIFO, a socket or a device holds nothing to lose, and so is left out.
    fn file_state(&self, name: &OsStr, entry: &DirEntry) -> Option<State> {
        if name == ".git" {
            return Some(State::Known(Node::Repository));
        }
        let file = match entry.metadata() {
            Ok(file) if file.is_file() || file.is_symlink() => file,
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Some(State::Known(Node::UnreadFile { size: 0 }));
            }
            _ => return None,
        };
        let size = file.len();
        let is_unnameable = cfg!(windows) && name.to_str().is_none();
        if size > self.limits.file_bytes || is_unnameable {
            return Some(State::Known(Node::UnreadFile { size }));
        }
        Some(State::ToRead {
            is_link: file.is_symlink(),
            mode: platform::mode(&file),
            size,
            stamp: Stamp::of(&file),
            is_stamp_reliable: Stamp::is_reliable(&file, self.begun),
        })
    }
}

impl Folder {
    /// Whether it may have a file that git doesn't ignore.
    fn can_have_saves(&self) -> bool {
        let has_tracked = |rules: &Arc<Rules>| rules.tracks_inside(&self.path);
        !self.is_ignored || self.chosen.is_none() || self.outer_rules.iter().any(has_tracked)
    }
}

type Entries = [(OsString, DirEntry)];

/// What is in a folder, by name.
fn entries(dir: &Path) -> io::Result<Vec<(OsString, DirEntry)>> {
    let named = |entry: DirEntry| (entry.file_name(), entry);
    fs::read_dir(dir)?.map(|entry| entry.map(named)).collect()
}
