//! The repositories in a Target, and the edits to them.
//!
//! A branch, the stash, an entry of the index and a file of settings are edited as files are. Each
//! has a path under its repository's `.git`, so its edits get their authors by the same rules, and
//! an undo chooses among them in the same way. Unlike a file's, their values are in the log.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::SnapshotId;

/// A repository that a job began with.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Repository {
    /// The folder with its `.git`. That of the Target's own repository is empty.
    pub folder: String,
    /// The folder with its commits: from the Target's root, or else absolute.
    pub git_dir: String,
    /// For a linked worktree: the folder in `git_dir` that has its HEAD and its index.
    pub worktree: Option<String>,
    /// The text of `.git`, where that is a file which leads to `git_dir`.
    pub pointer: Option<String>,
    /// How it was then.
    pub first: Kept,
}

impl Repository {
    /// The path of its `.git`.
    pub fn path(&self) -> String {
        self.path_of(".git")
    }

    /// The path from the Target's root of one of its working files.
    pub fn path_of(&self, file: &str) -> String {
        if self.folder.is_empty() {
            file.to_owned()
        } else {
            format!("{}/{file}", self.folder)
        }
    }
}

/// A repository at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    /// The snapshot of its git directory.
    pub snapshot: SnapshotId,
    /// Whether `.git` led there.
    pub is_linked: bool,
}

/// How a repository differs from the snapshot before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositoryChange {
    /// Its place among the job's repositories.
    pub repository: usize,
    /// How it is now.
    pub kept: Kept,
    /// There may be none, as after a gc.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<GitEdit>,
}

/// The name of a commit, a tag or a blob.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ObjectId(pub String);

impl ObjectId {
    /// As git abbreviates it.
    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One change to a repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "the variants' comments say it")]
pub enum GitEdit {
    /// To the repository as a whole.
    Whole { before: Condition, after: Condition },
    /// To a ref, by its full name. `HEAD` has a value only while it is detached.
    Ref {
        name: String,
        before: Option<ObjectId>,
        after: Option<ObjectId>,
        /// Whether it only gained commits.
        is_forward: bool,
    },
    /// To the list of stashes, which begins with the oldest.
    Stash {
        before: Vec<Stash>,
        after: Vec<Stash>,
    },
    /// To a file's entry in the index, which is staged on one side or was so earlier in the job.
    Index {
        path: String,
        before: IndexEntry,
        after: IndexEntry,
    },
    /// To a hook or a file of settings, by its path in the git directory. Only the snapshots have
    /// its text, which may hold a token. `keys` are the settings that differ.
    Settings { file: String, keys: Vec<String> },
}

/// How much is left of a repository, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// Its git directory has no HEAD, if it is there at all.
    Gone,
    /// git can't read it, or it lacks objects.
    Broken,
    /// Its git directory is as it should be, but `.git` doesn't lead there.
    Unlinked,
    /// It has no commit, as after `git init`.
    Blank,
    /// It has commits.
    Sound,
}

/// One entry of the stash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stash {
    /// Its commit.
    pub commit: ObjectId,
    /// As `git stash list` shows it. The newest entry outlives an expiry of the reflog, with none.
    pub message: Option<String>,
}

/// What the index has for one path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexEntry {
    /// Its mode in octal, and its blob. A path that isn't in the index has none.
    pub file: Option<(String, ObjectId)>,
    /// Where else that is.
    pub staging: Staging,
}

/// How an entry of the index stands to HEAD and to the working file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Staging {
    /// HEAD has the same.
    #[default]
    Committed,
    /// It is staged, and has no text that the working file lacks.
    AsInFile,
    /// It is staged, and the working file has another text.
    OnlyInIndex,
}

impl IndexEntry {
    /// Whether HEAD has something else.
    pub fn is_staged(&self) -> bool {
        self.staging != Staging::Committed
    }

    /// A submodule's entry names a commit of another repository, and so has none.
    pub fn blob(&self) -> Option<&ObjectId> {
        let (mode, blob) = self.file.as_ref()?;
        (mode != "160000").then_some(blob)
    }

    /// Its blob, if HEAD has something else.
    pub fn staged_blob(&self) -> Option<&ObjectId> {
        self.blob().filter(|_| self.is_staged())
    }
}

impl GitEdit {
    /// The path that it is an edit of.
    pub fn path(&self, repository: &Repository) -> String {
        let git = repository.path();
        match self {
            Self::Whole { .. } => git,
            Self::Ref { name, .. } | Self::Settings { file: name, .. } => format!("{git}/{name}"),
            Self::Stash { .. } => format!("{git}/refs/stash"),
            Self::Index { path, .. } => format!("{git}/index/{path}"),
        }
    }

    /// What a result calls that, and what a caller names to undo it.
    pub fn name(&self, repository: &Repository) -> String {
        match self {
            Self::Index { path, .. } => repository.path_of(path),
            Self::Ref { name, .. } if repository.folder.is_empty() => name.clone(),
            Self::Stash { .. } if repository.folder.is_empty() => "refs/stash".to_owned(),
            _ => self.path(repository),
        }
    }

    /// The same in plain words, such as "the branch work".
    pub fn subject(&self, repository: &Repository) -> String {
        let subject = match self {
            Self::Whole { .. } => "the git repository".to_owned(),
            Self::Ref { name, .. } => describe_ref(name),
            Self::Stash { .. } => "the stash".to_owned(),
            Self::Index { .. } => return format!("what was staged of {}", self.name(repository)),
            Self::Settings { .. } => return self.path(repository),
        };
        match repository.folder.as_str() {
            "" => subject,
            folder => format!("{subject} in {folder}"),
        }
    }

    /// This edit and a `later` one of the same path, as one.
    pub(super) fn followed_by(mut self, later: &Self) -> Self {
        match (&mut self, later.clone()) {
            (Self::Whole { after, .. }, Self::Whole { after: last, .. }) => *after = last,
            (Self::Stash { after, .. }, Self::Stash { after: last, .. }) => *after = last,
            (Self::Index { after, .. }, Self::Index { after: last, .. }) => *after = last,
            (
                Self::Ref {
                    after, is_forward, ..
                },
                Self::Ref {
                    after: last,
                    is_forward: goes_on,
                    ..
                },
            ) => {
                *after = last;
                *is_forward &= goes_on;
            }
            (Self::Settings { keys, .. }, Self::Settings { keys: more, .. }) => {
                keys.extend(more);
                keys.sort();
                keys.dedup();
            }
            _ => {}
        }
        self
    }

    /// The objects that an undo of it gives a name again.
    pub fn old_objects(&self) -> impl Iterator<Item = &ObjectId> {
        let ids: Vec<_> = match self {
            Self::Ref { before, .. } => before.iter().collect(),
            Self::Stash { before, after } => {
                dropped(before, after).map(|old| &old.commit).collect()
            }
            Self::Index { before, .. } => before.blob().into_iter().collect(),
            Self::Whole { .. } | Self::Settings { .. } => Vec::new(),
        };
        ids.into_iter()
    }

    /// The objects that it has given a name.
    pub fn new_objects(&self) -> impl Iterator<Item = &ObjectId> {
        let ids: Vec<_> = match self {
            Self::Ref { after, .. } => after.iter().collect(),
            Self::Stash { before, after } => {
                dropped(after, before).map(|new| &new.commit).collect()
            }
            Self::Index { after, .. } => after.staged_blob().into_iter().collect(),
            Self::Whole { .. } | Self::Settings { .. } => Vec::new(),
        };
        ids.into_iter()
    }

    /// Whether an undo has anything to put back. A new ref, a new commit and a new stash all stay,
    /// since they may be the user's and are in nobody's way.
    pub fn has_replaced(&self) -> bool {
        match self {
            Self::Whole { before, after } => after < before,
            Self::Ref {
                before,
                after,
                is_forward,
                ..
            } => before.is_some() && before != after && !is_forward,
            Self::Stash { before, after } => dropped(before, after).next().is_some(),
            Self::Index { before, after, .. } => before.file != after.file,
            Self::Settings { .. } => true,
        }
    }
}

/// The stashes that are in `before`, and not in `after`.
pub fn dropped<'a>(before: &'a [Stash], after: &'a [Stash]) -> impl Iterator<Item = &'a Stash> {
    let stays = |old: &Stash| {
        let mut same = after.iter().filter(|new| new.commit == old.commit);
        same.any(|new| new.message.is_some() || old.message.is_none())
    };
    before.iter().filter(move |old| !stays(old))
}

/// Such as "the tag v1", for a ref's full name.
pub fn describe_ref(name: &str) -> String {
    if let Some(branch) = name.strip_prefix("refs/heads/") {
        format!("the branch {branch}")
    } else if let Some(tag) = name.strip_prefix("refs/tags/") {
        format!("the tag {tag}")
    } else if name == "HEAD" {
        "the detached HEAD".to_owned()
    } else {
        format!("the ref {name}")
    }
}

/// A run of edits to one path of a repository, as one edit.
#[derive(Clone, Debug)]
pub struct GitRun<'a> {
    /// The repository's place among the job's.
    pub index: usize,
    /// That repository.
    pub repository: &'a Repository,
    /// From the first edit's `before` to the last one's `after`.
    pub edit: GitEdit,
    /// Those edits.
    pub steps: Vec<&'a GitEdit>,
    /// The repository before the run.
    pub before: &'a Kept,
    /// The repository after it.
    pub after: &'a Kept,
}

impl GitRun<'_> {
    /// See [`GitEdit::name`].
    pub fn name(&self) -> String {
        self.edit.name(self.repository)
    }

    /// See [`GitEdit::subject`].
    pub fn subject(&self) -> String {
        self.edit.subject(self.repository)
    }
}
