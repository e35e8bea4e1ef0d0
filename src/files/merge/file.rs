//! What becomes of one path, given what the snapshots know of it and what earlier attempts did.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use machine::files::Direction;

use super::node::{Merged, merge_nodes};
use super::text::CONFLICT_MARKER;
use crate::files::{Content, Node, Result, Transaction, Tree, TreePath, TreePathBuf, lines};

/// A merged file's path and the hash of its result, as the log has them.
pub(crate) type Fingerprint = (String, String);

pub(super) fn fingerprint(path: &TreePath, content: Content) -> Fingerprint {
    (path.to_string(), hex::encode(content.hash))
}

/// What earlier undos and applies of the same changes have left.
#[derive(Default)]
pub(crate) struct EarlierAttempts {
    /// The merges in this direction that still stand. Merging one again could add its lines twice.
    pub(crate) merged: Vec<Fingerprint>,
    /// What each file was before an apply merged into it. Markers can only be undone from that.
    pub(crate) before_merges: BTreeMap<Fingerprint, Node>,
    /// The Target's side of each conflict that the agent was shown. Its revision builds on that.
    pub(crate) shown_conflicts: BTreeMap<TreePathBuf, Node>,
}

/// What a merge makes of one path.
pub(super) enum Resolution {
    Keep,
    /// It becomes something that a snapshot has, or is deleted.
    Replace(Option<Node>),
    /// It gets the lines of both sides.
    Merged(Node),
    /// It stays, since no snapshot holds what it should become.
    Unprotected,
    /// If both sides are text, `marked` has them between conflict markers.
    Conflict {
        marked: Option<Vec<u8>>,
    },
}

const UNMARKED_CONFLICT: Resolution = Resolution::Conflict { marked: None };

/// The changes go from `base` to `wanted`, and are laid on `current`.
pub(super) struct Merge<'a> {
    pub(super) transaction: &'a Transaction<'a>,
    pub(super) base: &'a Tree,
    pub(super) wanted: &'a Tree,
    pub(super) current: &'a Tree,
    pub(super) origin: &'a Tree,
    pub(super) direction: Direction,
    pub(super) earlier: &'a EarlierAttempts,
}

impl Merge<'_> {
    pub(super) fn resolve(&self, path: &TreePath) -> Result<Resolution> {
        let base = self.base.held(path);
        let wanted = self.wanted.held(path);
        let Some(&shown) = self.earlier.shown_conflicts.get(path) else {
            return self.merge(path, base, wanted);
        };
        // The agent's revision has the Target's side in it, and an undo must leave that there.
        if self.direction == Direction::Undo {
            return self.merge(path, base, Some(shown));
        }
        if self.has_conflict_markers(wanted)? {
            return Ok(UNMARKED_CONFLICT);
        }
        match self.merge(path, base, wanted)? {
            Resolution::Conflict { .. } => self.merge(path, Some(shown), wanted),
            resolution => Ok(resolution),
        }
    }

    fn has_conflict_markers(&self, node: Option<Node>) -> Result<bool> {
        let text = lines::text(self.transaction, node.and_then(Node::content))?;
        Ok(text.is_some_and(|text| text.lines().any(|line| line == CONFLICT_MARKER.as_bytes())))
    }

    fn merge(
        &self,
        path: &TreePath,
        base: Option<Node>,
        wanted: Option<Node>,
    ) -> Result<Resolution> {
        if !self.wanted.knows_if_held_before(path) {
            return Ok(Resolution::Unprotected);
        }
        // What is there now is in no snapshot, so it is never overwritten.
        if !self.current.knows_if_held_before(path) {
            return Ok(if self.base.knows_if_held_before(path) {
                UNMARKED_CONFLICT
            } else {
                Resolution::Unprotected
            });
        }

        let current = self.current.held(path);
        if current == wanted {
            return Ok(Resolution::Keep);
        }
        // On Windows a link is replaced in two steps, and a kill may have come between them.
        let is_half_replaced = current.is_none()
            && base
                .zip(wanted)
                .is_some_and(|(base, wanted)| base.is_link() || wanted.is_link());
        let is_as_origin =
            self.origin.knows_if_held_before(path) && current == self.origin.held(path);
        if current == base || is_as_origin || is_half_replaced {
            return Ok(Resolution::Replace(wanted));
        }

        // Both sides have changed it.
        let content_of = |node: Option<Node>| node.and_then(Node::content);
        if let Some(content) = content_of(current)
            && self.earlier.merged.contains(&fingerprint(path, content))
        {
            return Ok(Resolution::Keep);
        }
        let is_new = |node: Node| ![wanted, current].map(content_of).contains(&node.content());
        let merged = merge_nodes(self.transaction, base, wanted, current)?;
        if matches!(merged, Merged::Conflict { .. })
            && let Some(content) = content_of(current)
            && let Some(&before) = self.earlier.before_merges.get(&fingerprint(path, content))
        {
            return Ok(Resolution::Replace(Some(before)));
        }
        Ok(match merged {
            Merged::Clean(node) if node == current => Resolution::Keep,
            Merged::Clean(Some(node)) if is_new(node) => Resolution::Merged(node),
            Merged::Clean(node) => Resolution::Replace(node),
            Merged::Conflict { marked } => Resolution::Conflict { marked },
        })
    }
}
