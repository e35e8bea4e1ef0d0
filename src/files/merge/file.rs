//! The three-way merge of one file or link.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use store::Direction;

use crate::files::{Content, Node, Result, Transaction, Tree, TreePath, TreePathBuf, lines};

/// The line that opens a marked conflict.
const CONFLICT_MARKER: &[u8] = b"<<<<<<< ours";

/// A merged file's path and the hash of its result, as the log has them.
pub(super) type Fingerprint = (String, String);

pub(super) fn fingerprint(path: &TreePath, content: Content) -> Fingerprint {
    (path.to_string(), hex::encode(content.hash))
}

/// What earlier undos and applies of the same changes have left.
#[derive(Default)]
pub(crate) struct EarlierAttempts {
    /// The merges in this direction that still stand. Merging one again could add its lines twice.
    pub(crate) merged: Vec<Fingerprint>,
    /// The Target's side of each conflict that the agent was shown. Its revision builds on that.
    pub(crate) shown_conflicts: BTreeMap<TreePathBuf, Node>,
}

/// What a merge makes of one path.
pub(super) enum Resolution {
    Keep,
    /// It becomes something that a snapshot has, or is deleted.
    Replace(Option<Node>),
    /// It gets the lines of both sides.
    Merged {
        text: Vec<u8>,
        mode: u16,
    },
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
    pub(super) transaction: Transaction<'a>,
    pub(super) base: &'a Tree,
    pub(super) wanted: &'a Tree,
    pub(super) current: &'a Tree,
    pub(super) direction: Direction,
    pub(super) earlier: &'a EarlierAttempts,
}

/// A plain file in one of the three snapshots.
#[derive(Clone, Copy, PartialEq)]
struct File {
    content: Content,
    mode: u16,
}

impl File {
    fn of(node: Option<Node>) -> Option<Self> {
        match node? {
            Node::File { content, mode } => Some(Self { content, mode }),
            _ => None,
        }
    }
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
        let text = lines::text(&self.transaction, node.and_then(Node::content))?;
        Ok(text.is_some_and(|text| text.lines().any(|line| line == CONFLICT_MARKER)))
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
        if current == base || is_half_replaced {
            return Ok(Resolution::Replace(wanted));
        }

        // Both sides have changed it.
        let Some(current) = File::of(current) else {
            return Ok(UNMARKED_CONFLICT);
        };
        let EarlierAttempts { merged, .. } = self.earlier;
        if merged.contains(&fingerprint(path, current.content)) {
            return Ok(Resolution::Keep);
        }
        match (File::of(base), File::of(wanted)) {
            (Some(base), Some(wanted)) => self.merge_files(base, wanted, current),
            // Both have added it. That is a conflict even if their lines would merge.
            (None, Some(wanted)) if base.is_none() => Ok(
                match self.merge_lines(None, wanted.content, current.content)? {
                    Lines::Conflict { marked } => Resolution::Conflict { marked },
                    Lines::Merged(_) => UNMARKED_CONFLICT,
                },
            ),
            _ => Ok(UNMARKED_CONFLICT),
        }
    }

    fn merge_files(&self, base: File, wanted: File, current: File) -> Result<Resolution> {
        let mode = merge_modes(base.mode, wanted.mode, current.mode);
        let is_current = |content| File { content, mode } == current;
        if let Some(content) = merge_whole(base.content, wanted.content, current.content) {
            return Ok(if is_current(content) {
                Resolution::Keep
            } else {
                Resolution::Replace(Some(Node::File { content, mode }))
            });
        }
        let lines = self.merge_lines(Some(base.content), wanted.content, current.content)?;
        Ok(match lines {
            Lines::Merged(text) if is_current(Content::of(&text)) => Resolution::Keep,
            Lines::Merged(text) => Resolution::Merged { text, mode },
            Lines::Conflict { marked } => Resolution::Conflict { marked },
        })
    }

    fn merge_lines(
        &self,
        base: Option<Content>,
        wanted: Content,
        current: Content,
    ) -> Result<Lines> {
        let base = lines::text(&self.transaction, base)?;
        let sides = lines::texts(&self.transaction, Some(wanted), Some(current))?;
        let Some((base, (wanted, current))) = base.zip(sides) else {
            return Ok(Lines::Conflict { marked: None });
        };
        Ok(match diffy::merge_bytes(&base, &current, &wanted) {
            Ok(merged) => Lines::Merged(merged),
            Err(marked) => Lines::Conflict {
                marked: Some(marked),
            },
        })
    }
}

/// How a merge of lines came out.
enum Lines {
    Merged(Vec<u8>),
    /// There is no `marked` text unless all three are text.
    Conflict {
        marked: Option<Vec<u8>>,
    },
}

/// The merge of three contents, if at most one side has changed or both agree.
fn merge_whole(base: Content, wanted: Content, current: Content) -> Option<Content> {
    if current == base {
        Some(wanted)
    } else {
        (wanted == base || wanted == current).then_some(current)
    }
}

/// Each permission that differs between `base` and `wanted` is as wanted. The others stay.
fn merge_modes(base: u16, wanted: u16, current: u16) -> u16 {
    let changed = base ^ wanted;
    (wanted & changed) | (current & !changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_of_modes_keeps_the_changes_of_both_sides() {
        // One side lets the owner run the file, and the other hides it from everyone else.
        assert_eq!(merge_modes(0o644, 0o744, 0o600), 0o700);
        assert_eq!(merge_modes(0o644, 0o755, 0o755), 0o755);
        assert_eq!(merge_modes(0o755, 0o644, 0o750), 0o640);
    }
}
