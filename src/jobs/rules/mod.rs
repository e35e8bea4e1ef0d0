//! The judgments on what a job's snapshots show. Nothing here reads the log, or writes anything.
//!
//! | File | Judges |
//! |---|---|
//! | `authors.rs` | Who changed a file |
//! | `lost.rs` | Whether a change lost the user's work |
//! | `selection.rs` | Which changes a diff shows, and which an undo or an apply may take |

pub(super) mod authors;
pub(super) mod lost;
pub(super) mod selection;

use std::collections::BTreeSet;

use machine::files::ChangeKind;

use crate::files::{Content, TreePath};

/// All that is known of one file that differs between a job's first snapshot and its last.
pub(super) struct ChangedFile<'a> {
    pub(super) path: &'a TreePath,
    pub(super) kind: ChangeKind,
    pub(super) before: Option<Content>,
    /// There is none if it is deleted, or no snapshot holds it any more.
    pub(super) after: Option<Content>,
    pub(super) in_between: &'a FileHistory,
    /// Whether one of the agent's file tools was given its path.
    pub(super) is_named_by_tool: bool,
    /// Whether it was last written so long after the job's end that the agent can't have done it.
    pub(super) is_written_after_end: bool,
}

/// What all of a job's snapshots show of one path.
#[derive(Default)]
pub(super) struct FileHistory {
    pub(super) was_ignored: bool,
    pub(super) changed_during_command: bool,
    /// Each content that it got, or none where it was deleted.
    pub(super) versions: Vec<Option<Content>>,
}

impl ChangedFile<'_> {
    /// Whether its text is never shown. `secrets` are the contents of the ignored files.
    pub(super) fn is_private(&self, secrets: &BTreeSet<Content>) -> bool {
        let got_a_secret =
            self.after != self.before && self.after.is_some_and(|after| secrets.contains(&after));
        self.in_between.was_ignored || got_a_secret
    }
}

/// Whether a change's lines may be counted and shown, and can be: its result must be known.
pub(super) fn has_lines_to_show(
    is_private: bool,
    kind: ChangeKind,
    after: Option<Content>,
) -> bool {
    !is_private && (after.is_some() || kind == ChangeKind::Deleted)
}
