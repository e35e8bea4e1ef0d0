//! What a walk finds at a path, before any file is read.

use super::stamps::Stamp;
use super::tree::Node;
use crate::files::TreePathBuf;

/// One path.
pub(super) struct Found {
    pub(super) path: TreePathBuf,
    pub(super) is_ignored: bool,
    /// Whether it counts towards the budget for ignored folders, and not the Target's limits.
    pub(super) is_budgeted: bool,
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

    pub(super) fn is_to_read(&self) -> bool {
        matches!(self.state, State::ToRead { .. })
    }

    pub(super) fn can_hold_entries(&self) -> bool {
        matches!(self.state, State::Known(node) if node.can_hold_entries())
    }

    pub(super) fn leave_unread(&mut self) {
        self.state = State::Known(Node::UnreadFile { size: self.size() });
    }
}
