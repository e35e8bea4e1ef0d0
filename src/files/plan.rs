//! Decides what an undo or an apply would write, by a merge of three snapshots. It writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use machine::files::SnapshotId;
use store::Direction;

use super::contents::{Content, Turn};
use super::tree::{self, Node, Tree, locate, parents};
use super::{Selection, Snapshotter, lines};
use crate::Error;

/// The line that opens a marked conflict.
const OURS: &[u8] = b"<<<<<<< ours";

/// What is to become of one file or link.
pub(crate) struct Edit {
    pub(crate) path: BString,
    pub(crate) current: Option<Node>,
    /// There is none if it is deleted.
    pub(crate) wanted: Option<Node>,
    /// The wanted bytes, if no snapshot has them.
    pub(crate) merged: Option<Vec<u8>>,
}

/// All that one undo or apply would write.
pub(crate) struct Plan {
    /// The files as they are now.
    pub(crate) before: SnapshotId,
    /// In order.
    pub(crate) edits: Vec<Edit>,
    /// The folders to remove if they are empty, in order.
    pub(crate) old_folders: Vec<BString>,
    /// The folders to make, or to give other permissions, in order.
    pub(crate) new_folders: Vec<(BString, u16)>,
    /// The files that are left as they are, because no snapshot could bring them back.
    pub(crate) unprotected: Vec<String>,
    /// While there are any, it can't be carried out. A text comes with its conflicts marked.
    pub(crate) conflicts: BTreeMap<BString, Option<Vec<u8>>>,
}

/// What earlier tries have left.
#[derive(Default)]
pub(crate) struct Earlier {
    /// [`Plan::merged`] of those in this direction, unless one in the other has taken it back.
    pub(crate) merged: Vec<(String, String)>,
    /// The Target's side of each conflict that the agent was shown. Its revision builds on that.
    pub(crate) shown: BTreeMap<BString, Node>,
}

/// What a merge makes of one path.
enum Step {
    Stay,
    Become(Option<Node>),
    Merge(Vec<u8>, u16),
    Unprotected,
    Conflict(Option<Vec<u8>>),
}

/// The changes go from one snapshot to another, and are laid on a third.
struct Merge<'a> {
    turn: Turn<'a>,
    from: &'a Tree,
    to: &'a Tree,
    current: &'a Tree,
    direction: Direction,
    earlier: &'a Earlier,
}

impl Plan {
    /// Takes a snapshot, and merges the selected changes into it.
    pub(crate) fn new(
        snapshotter: &mut Snapshotter,
        selection: &Selection,
        direction: Direction,
        earlier: &Earlier,
    ) -> Result<Self, Error> {
        let paths: Vec<_> = selection
            .chosen
            .iter()
            .map(|(path, _)| path.clone())
            .collect();
        snapshotter.earlier = vec![Arc::clone(&selection.first), Arc::clone(&selection.last)];
        let before = snapshotter.take_rereading(&paths)?;
        let current = snapshotter.tree(&before)?;
        let (from, to) = match direction {
            Direction::Undo => (&*selection.last, &*selection.first),
            Direction::Apply => (&*selection.first, &*selection.last),
        };
        let merge = Merge {
            turn: snapshotter.contents.reading()?,
            from,
            to,
            current: &current,
            direction,
            earlier,
        };

        let mut plan = Self {
            before,
            edits: Vec::new(),
            old_folders: Vec::new(),
            new_folders: Vec::new(),
            unprotected: Vec::new(),
            conflicts: BTreeMap::new(),
        };
        for path in paths {
            let current = current.held(&path);
            match merge.step(&path)? {
                Step::Stay => continue,
                Step::Become(wanted) => plan.edits.push(Edit {
                    path,
                    current,
                    wanted,
                    merged: None,
                }),
                Step::Merge(bytes, mode) => {
                    let wanted = Some(Node::File(Content::of(&bytes), mode));
                    plan.edits.push(Edit {
                        path,
                        current,
                        wanted,
                        merged: Some(bytes),
                    });
                }
                Step::Unprotected => plan.unprotected.push(path.to_string()),
                Step::Conflict(marked) => {
                    plan.conflicts.insert(path, marked);
                }
            }
        }
        plan.add_folders(&merge, selection);
        let obstructed = plan.obstructed(&snapshotter.root, &current);
        plan.conflicts
            .extend(obstructed.into_iter().map(|path| (path, None)));
        Ok(plan)
    }

    /// The files that it writes or deletes.
    pub(crate) fn paths(&self) -> Vec<String> {
        self.edits
            .iter()
            .map(|edit| edit.path.to_string())
            .collect()
    }

    /// The files that it merges, each with the hash of its result.
    pub(crate) fn merged(&self) -> Vec<(String, String)> {
        let merged = self.edits.iter().filter(|edit| edit.merged.is_some());
        merged
            .filter_map(|edit| Some(fingerprint(&edit.path, edit.wanted?.content()?)))
            .collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.old_folders.is_empty() && self.new_folders.is_empty()
    }

    /// A folder goes with the files in it: it is left alone if any of their changes is.
    fn add_folders(
        &mut self,
        Merge {
            from, to, current, ..
        }: &Merge<'_>,
        selection: &Selection,
    ) {
        for path in from
            .differences(to)
            .into_iter()
            .filter(|path| from.looked_at(path) && to.looked_at(path))
        {
            let has_chosen = !tree::inside(&selection.chosen, path, |(path, _)| path).is_empty();
            let has_unchosen = !tree::inside(&selection.unchosen, path, |path| path).is_empty();
            if has_unchosen
                || selection.unchosen.binary_search(&path.to_owned()).is_ok()
                || !(has_chosen || selection.filter.covers(path))
            {
                continue;
            }
            let mode = |tree: &Tree| {
                if let Some(Node::Folder(mode)) = tree.get(path) {
                    Some(mode)
                } else {
                    None
                }
            };
            match (mode(from), mode(to), mode(current)) {
                (Some(_), None, Some(_)) => self.old_folders.push(path.to_owned()),
                (None, Some(wanted), now) if now != Some(wanted) => {
                    self.new_folders.push((path.to_owned(), wanted))
                }
                (Some(was), Some(wanted), Some(now)) if was == now => {
                    self.new_folders.push((path.to_owned(), wanted))
                }
                _ => continue,
            }
        }
    }

    /// The files that can't be written without harm to something else. Folders in that state are given up.
    fn obstructed(&mut self, root: &Path, current: &Tree) -> Vec<BString> {
        let deleted = self
            .edits
            .iter()
            .filter(|edit| edit.wanted.is_none())
            .map(|edit| &edit.path);
        let removed: BTreeSet<_> = deleted
            .chain(&self.old_folders)
            .map(|path| path.as_slice())
            .collect();
        // Where case makes no difference, a file that is about to go may answer to another spelling.
        let folded: BTreeSet<_> = removed
            .iter()
            .map(|path| path.to_str_lossy().to_lowercase())
            .collect();
        let is_gone = |path: &[u8]| match current.get(path) {
            Some(_) => {
                removed.contains(path)
                    && current
                        .inside(path)
                        .iter()
                        .all(|it| removed.contains(it.path.as_bytes()))
            }
            None => {
                locate(root, path).symlink_metadata().is_err()
                    || folded.contains(&path.to_str_lossy().to_lowercase())
            }
        };
        let can_be_folder = |path: &[u8]| {
            for folder in [path]
                .into_iter()
                .chain(parents(path))
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
            {
                if !fs::symlink_metadata(locate(root, folder)).is_ok_and(|it| it.is_dir()) {
                    return is_gone(folder);
                }
            }
            true
        };
        // Behind a link that is about to go, nothing is in the way.
        let is_behind_removed_link = |path: &[u8]| {
            parents(path).any(|it| removed.contains(it) && current.held(it).is_some())
        };

        let is_free = |edit: &&Edit| {
            edit.current.is_some()
                || parents(&edit.path).next().is_none_or(can_be_folder)
                    && (is_behind_removed_link(&edit.path) || is_gone(&edit.path))
        };
        let obstructed = self
            .edits
            .iter()
            .filter(|edit| !is_free(edit))
            .map(|edit| edit.path.clone())
            .collect();
        self.new_folders.retain(|(path, _)| can_be_folder(path));
        obstructed
    }
}

impl Merge<'_> {
    fn step(&self, path: &[u8]) -> Result<Step, Error> {
        let [from, to] = [self.from, self.to].map(|tree| tree.held(path));
        let Some(&shown) = self.earlier.shown.get(path) else {
            return self.merge(path, from, to);
        };
        if self.direction == Direction::Undo {
            return self.merge(path, from, Some(shown));
        }
        let revised = lines::text(&self.turn, to.and_then(Node::content))?;
        if revised.is_some_and(|text| text.lines().any(|line| line == OURS)) {
            return Ok(Step::Conflict(None));
        }
        match self.merge(path, from, to)? {
            Step::Conflict(_) => self.merge(path, Some(shown), to),
            step => Ok(step),
        }
    }

    fn merge(&self, path: &[u8], from: Option<Node>, to: Option<Node>) -> Result<Step, Error> {
        let current = self.current.held(path);
        let was_merged = |content| self.earlier.merged.contains(&fingerprint(path, content));
        Ok(match (from, to, current) {
            _ if !self.to.looked_for(path) => Step::Unprotected,
            _ if !self.current.looked_for(path) && !self.from.looked_for(path) => Step::Unprotected,
            _ if !self.current.looked_for(path) => Step::Conflict(None),
            _ if current == to => Step::Stay,
            _ if current == from => Step::Become(to),
            // On Windows a link is replaced in two steps, and a kill may have come between them.
            (Some(Node::Link(..)), Some(_), None) | (Some(_), Some(Node::Link(..)), None) => {
                Step::Become(to)
            }
            (.., Some(Node::File(content, _))) if was_merged(content) => Step::Stay,
            (
                Some(Node::File(from, from_mode)),
                Some(Node::File(to, to_mode)),
                Some(Node::File(now, mode)),
            ) => {
                let wanted_mode = mode ^ ((from_mode ^ to_mode) & !(from_mode ^ mode));
                match pick(from, to, now) {
                    Some(content) if (content, wanted_mode) == (now, mode) => Step::Stay,
                    Some(content) => Step::Become(Some(Node::File(content, wanted_mode))),
                    None => match self.merge_lines(Some(from), to, now)? {
                        Ok(merged) if (Content::of(&merged), wanted_mode) == (now, mode) => {
                            Step::Stay
                        }
                        Ok(merged) => Step::Merge(merged, wanted_mode),
                        Err(marked) => Step::Conflict(marked),
                    },
                }
            }
            // Both sides have added the file.
            (None, Some(Node::File(to, _)), Some(Node::File(now, _))) => {
                Step::Conflict(self.merge_lines(None, to, now)?.err().flatten())
            }
            _ => Step::Conflict(None),
        })
    }

    /// The merged text, or else the same with its conflicts marked if all three are text.
    fn merge_lines(
        &self,
        from: Option<Content>,
        to: Content,
        now: Content,
    ) -> Result<Result<Vec<u8>, Option<Vec<u8>>>, Error> {
        let text = |content| lines::text(&self.turn, content);
        let (Some(from), Some(to), Some(now)) = (text(from)?, text(Some(to))?, text(Some(now))?)
        else {
            return Ok(Err(None));
        };
        Ok(diffy::merge_bytes(&from, &now, &to).map_err(Some))
    }
}

/// The merge of three contents, if at most one side has changed.
fn pick(from: Content, to: Content, now: Content) -> Option<Content> {
    if now == from {
        Some(to)
    } else {
        (to == from || to == now).then_some(now)
    }
}

fn fingerprint(path: &[u8], content: Content) -> (String, String) {
    (path.to_str_lossy().into_owned(), hex::encode(content.hash))
}
