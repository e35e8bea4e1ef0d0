//! Snapshots and their outcome, as every stream records them. The files' contents are kept
//! elsewhere, so a stream replays without them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Repository;
use crate::{Millis, text};

/// How many names or commands of one kind a text lists, and the most characters of each.
const MOST_LISTED: usize = 50;
const LONGEST_LISTED: usize = 300;

/// The most items of a list that is read often, or that OMP keeps in a session's file.
pub const MOST_KEPT: usize = 1000;

/// The name of a snapshot, which is a hash of all that it holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SnapshotId(pub String);

/// The Target's files at one moment.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The name under which the contents keep it.
    pub id: SnapshotId,
    /// The point in the job at which it was taken.
    pub occasion: Occasion,
    /// When it was begun, since the Unix epoch.
    pub begun_at: Millis,
    /// The repository's state, before the paste.
    pub refs: Option<Refs>,
    /// The repositories that are kept from then on. A copy's are not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repositories: Vec<Repository>,
}

/// When in a Task a snapshot is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// Before freebuff starts. This one does the slow work, and may refuse the Target at no cost.
    Launch,
    /// Just before the paste. A Task's changes count from here.
    Paste,
    /// After one or more steps. Only format 2 has these in a Task's own stream.
    Step,
}

/// How much of the Target a snapshot reads, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// What the system reported as changed, but for ignored and large files.
    Saves,
    /// All that the system reported as changed.
    Reported,
    /// Every path, whether or not it was reported.
    Everything,
}

/// What a repository's names lead to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refs {
    /// What is checked out.
    pub head: Head,
    /// Each branch's commit.
    pub branches: BTreeMap<String, String>,
    /// The commits of the stash.
    pub stashes: Vec<String>,
    /// What the index said of the files with a filter, if there are such and it could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filtered: Option<Filtered>,
    /// The submodules, clones and worktrees inside the Target, by their folders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub nested: BTreeMap<String, Nested>,
}

impl Refs {
    /// A Target that is no repository can still hold nested ones.
    pub fn has_own_repository(&self) -> bool {
        self.head != Head::default()
    }
}

/// A repository inside the Target.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Nested {
    /// What is checked out.
    pub head: Head,
    /// As in [`Refs`].
    pub filtered: Option<Filtered>,
    /// The folder with its commits, if that is elsewhere in the Target, as a submodule's is.
    pub outer_git_dir: Option<String>,
}

/// Which of a repository's files with a filter were not known to be as committed. All others were.
/// Paths count from that repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filtered {
    /// Those that were staged, or written since git last saw them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<String>,
    /// Those whose times didn't tell.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unknown: BTreeSet<String>,
}

impl Filtered {
    /// Whether a file with a filter was as committed, if that is known.
    pub fn was_clean(&self, path: &str) -> Option<bool> {
        (!self.unknown.contains(path)).then(|| !self.changed.contains(path))
    }
}

/// What is checked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// The branch, unless HEAD is detached.
    pub branch: Option<String>,
    /// The commit, unless the branch has none yet.
    pub commit: Option<String>,
}

/// What was checked out before a Task, and after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct HeadMove {
    pub before: Head,
    pub after: Head,
}

/// What became of the files between two snapshots. Paths count from the Target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    /// The snapshot before it.
    pub first: SnapshotId,
    /// The snapshot after it.
    pub last: SnapshotId,
    /// The files that differ, by path. The events and views that have this work share its long lists.
    pub changes: Arc<[Change]>,
    /// The paths that changed and aren't ignored, whether or not a snapshot holds them.
    pub changed_files: Arc<[String]>,
    /// The files whose uncommitted content is now nowhere but in a snapshot, and the names of what
    /// is lost from a repository.
    pub lost_work: Vec<String>,
    /// Those of them that an undo must not bring back, as new text that may be the user's stands
    /// in their place. Each has the time at which `restore` finds it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_restore: Vec<(String, Millis)>,
    /// Those that are of a repository, each with its loss in plain words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_from_git: Vec<(String, String)>,
    /// The edited files that have held a secret, in order. Their text is never shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with_secrets: Vec<String>,
    /// What changed or vanished, and can't be brought back.
    pub unprotected: Vec<String>,
    /// How the repository's HEAD moved, if it did.
    pub head: Option<HeadMove>,
    /// Such as a changed hook, or what an apply would leave behind in a copy.
    pub warnings: Vec<String>,
    /// What its first two lists lack, if it is [abridged](Self::abridged). No event's work is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Unlisted>,
}

/// What is left out of a work's lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unlisted {
    /// How many changes.
    pub changes: usize,
    /// The lines that those have added and removed.
    pub lines: (u64, u64),
    /// How many changed files.
    pub changed_files: usize,
}

/// One file that differs.
#[skip_serializing_none]
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// From the Target's root, with `/` between its names on every system.
    pub path: String,
    /// How it differs between the first snapshot and the last.
    pub change: ChangeKind,
    /// The first of its edits' authors, in their own order.
    pub by: Author,
    /// How many lines were added and removed, if it is text that may be shown.
    pub lines: Option<(u32, u32)>,
    /// Whether it was ignored in any snapshot, has the text of an ignored file, or holds a secret.
    /// Such a file's text is never shown.
    pub private: bool,
    /// Whether a secret is the only reason for that.
    pub secret: bool,
}

/// How a file differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Who made an edit, from the surest sign of the agent to none.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Author {
    /// One of freebuff's file tools accounts for it.
    Freebuff,
    /// One of a Worker's does, or it was made in a Worker's copy.
    Worker,
    /// A command of the agent's may have been running, or a file tool's edit can't be told apart.
    /// It may be the user's.
    Command,
    /// Neither, or another job's file tool accounts for it.
    Other,
}

impl Work {
    /// The work between two snapshots, with nothing found yet.
    pub fn between(first: &SnapshotId, last: &SnapshotId) -> Self {
        Self {
            first: first.clone(),
            last: last.clone(),
            changes: Arc::default(),
            changed_files: Arc::default(),
            lost_work: Vec::new(),
            to_restore: Vec::new(),
            lost_from_git: Vec::new(),
            with_secrets: Vec::new(),
            unprotected: Vec::new(),
            head: None,
            warnings: Vec::new(),
            unlisted: None,
        }
    }

    /// The same with only the start of its changes, if they are many. It keeps the agent's first.
    pub fn abridged(&self) -> Option<Self> {
        if self.changes.len().max(self.changed_files.len()) <= MOST_KEPT {
            return None;
        }
        let mut changes = Vec::from_iter(&*self.changes);
        changes.sort_by_key(|change| change.by);
        let rest = changes.split_off(MOST_KEPT.min(changes.len()));
        changes.sort_by_key(|change| &change.path);
        let files = &self.changed_files[..MOST_KEPT.min(self.changed_files.len())];
        Some(Self {
            first: self.first.clone(),
            last: self.last.clone(),
            changes: changes.into_iter().cloned().collect(),
            changed_files: files.into(),
            lost_work: self.lost_work.clone(),
            to_restore: self.to_restore.clone(),
            lost_from_git: self.lost_from_git.clone(),
            with_secrets: self.with_secrets.clone(),
            unprotected: self.unprotected.clone(),
            head: self.head.clone(),
            warnings: self.warnings.clone(),
            unlisted: Some(Unlisted {
                changes: rest.len(),
                lines: count_lines(rest),
                changed_files: self.changed_files.len() - files.len(),
            }),
        })
    }

    /// Whether the file at `path` is among those [`with_secrets`](Self::with_secrets).
    pub fn has_secret_in(&self, path: &str) -> bool {
        self.with_secrets
            .iter()
            .any(|with_secret| with_secret == path)
    }
}

/// How many lines `changes` have added and removed in all.
pub fn count_lines<'a>(changes: impl IntoIterator<Item = &'a Change>) -> (u64, u64) {
    let lines = changes.into_iter().filter_map(|change| change.lines);
    lines.fold((0, 0), |(added, removed), (more, fewer)| {
        (added + u64::from(more), removed + u64::from(fewer))
    })
}

/// `heading`, then an indented line for each item, up to a limit. An item can't add more lines.
pub fn list(heading: &str, items: &[impl fmt::Display]) -> String {
    list_start(heading, items, items.len())
}

/// The same for the first of `total` items.
pub fn list_start(heading: &str, items: &[impl fmt::Display], total: usize) -> String {
    let mut lines = vec![format!("{heading}:")];
    let listed = &items[..items.len().min(MOST_LISTED)];
    lines.extend(
        listed
            .iter()
            .map(|item| text::one_line(&item.to_string(), LONGEST_LISTED)),
    );
    if total > listed.len() {
        lines.push(format!("and {} more", total - listed.len()));
    }
    lines.join("\n  ")
}

impl Change {
    /// Its line in a list, without its author.
    pub fn summary(&self) -> String {
        format!("{} {} ({})", self.change, self.path, self.extent())
    }

    /// How many lines it has added and removed, or else why they aren't counted.
    pub fn extent(&self) -> String {
        match self.lines {
            Some((added, removed)) => format!("+{added} -{removed}"),
            None if self.secret => "holds a secret".to_owned(),
            None if self.private => "ignored by git".to_owned(),
            None => "binary or large".to_owned(),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        f.write_str(self.by.remark())
    }
}

impl Author {
    /// What a list adds to a change's line.
    pub fn remark(self) -> &'static str {
        match self {
            Self::Freebuff | Self::Worker => "",
            Self::Command => ", during a command",
            Self::Other => ", by someone else",
        }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commit = self.commit.as_deref().unwrap_or("no commit");
        let branch = self.branch.as_deref().unwrap_or("no branch");
        write!(f, "{branch} at {commit}")
    }
}

impl fmt::Display for HeadMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.before, self.after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_counts_what_it_leaves_out() {
        let listed = |count: usize| list("Files", &(1..=count).collect::<Vec<_>>());
        assert_eq!(listed(2), "Files:\n  1\n  2");
        assert!(listed(50).ends_with("\n  50"));
        assert!(listed(53).ends_with("\n  50\n  and 3 more"));
    }
}
