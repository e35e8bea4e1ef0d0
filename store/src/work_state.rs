//! Where a job's changes stand.

use machine::Millis;
use machine::files::{Author, Direction, Work};
use serde::Serialize;

use crate::Job;

/// Where the changes of a job that has ended stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorkState {
    /// They are in its copy, for somebody to apply or discard.
    Waiting,
    /// They are in the Target, or on a branch there.
    Applied,
    /// They were taken out of the Target, or some of them were.
    Undone,
    /// Its copy was given up.
    Discarded,
}

impl Job {
    /// There is none while it runs, or if it has changed nothing.
    pub fn work_state(&self) -> Option<WorkState> {
        let is_isolated = self.copy().is_some();
        let has_left_more = |work: &Work| !work.unprotected.is_empty() || !work.warnings.is_empty();
        let has_changes = self.has_later_changes || self.work().is_some_and(has_own_changes);
        let may_hold_work = self.has_snapshots() && self.work().is_none_or(has_left_more);
        if !self.has_ended() || !(has_changes || self.has_open_copy && may_hold_work) {
            return None;
        }
        Some(match self.written.as_ref().map(|written| written.value) {
            _ if self.has_open_copy && self.landing.is_none() => WorkState::Waiting,
            Some(Direction::Undo) => WorkState::Undone,
            None if is_isolated && self.landing.is_none() => WorkState::Discarded,
            Some(Direction::Apply) | None => WorkState::Applied,
        })
    }

    /// Whether it has changed a file or a repository, or that is not known yet.
    pub fn has_changed_anything(&self) -> bool {
        let is_unknown = !self.has_ended() || (self.has_snapshots() && self.work().is_none());
        // With no snapshots, only git says what changed.
        let by_git = self.task().filter(|task| task.work.is_none());
        let by_git = by_git.and_then(|task| task.changed_files.as_ref());
        is_unknown
            || self.work_state().is_some()
            || self.has_edited_repository
            || by_git.is_some_and(|paths| !paths.is_empty())
    }

    /// Whether an apply has put all of its work into the Target's files, and no undo has followed.
    pub fn is_applied_to_files(&self) -> bool {
        (self.written.as_ref()).is_some_and(|written| written.value == Direction::Apply)
    }

    /// The branch that its work was last applied to, unless that was to the files.
    pub fn branch(&self) -> Option<&str> {
        self.landing.as_ref()?.branch.as_deref()
    }

    /// When it came into that state, since the Unix epoch.
    pub fn in_state_since(&self) -> Millis {
        let ending = self.task().and_then(|task| task.ending.as_ref());
        let written = self.written.as_ref().map(|written| written.at);
        let ended = ending.map_or(self.concluded_at, |ending| ending.at);
        self.started_at() + written.unwrap_or(ended)
    }
}

/// Whether any of the changes is, or may be, the agent's.
pub(crate) fn has_own_changes(work: &Work) -> bool {
    work.changes.iter().any(|change| change.by != Author::Other)
}
