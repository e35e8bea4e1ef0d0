//! The vocabulary of a job's files stream. Paths count from its root, and have `/` on every system.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::FilesId;
use super::losses::{Findings, Loss};
use super::repository::{ObjectId, RepositoryChange};
use super::undo::{Hindrance, Reason, Request, Span};
use super::work::{Author, Scope, Snapshot, SnapshotId, Work};
use crate::{JobId, Millis, text};

/// Whose files these are, and how they were before the agent had its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The Task or the Worker. The stream keeps that one's clock.
    pub job: JobId,
    /// The folder that it works in.
    pub root: PathBuf,
    /// Whether that is a private copy, in which nobody else works.
    pub is_copy: bool,
    /// Whether it is the Target of a job that works in a copy, and so has two streams.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_original: bool,
    /// The snapshot from which changes count. It has the number 0.
    pub first: Snapshot,
}

impl Start {
    /// The id of its stream.
    pub fn id(&self) -> FilesId {
        match self.is_original {
            true => self.job.original_files(),
            false => self.job.files(),
        }
    }
}

/// What a host can tell of a job's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// The agent has been at work since this time.
    TurnBegan(Millis),
    /// The agent's turn is over, and all of its steps have been told.
    TurnEnded,
    /// The agent has finished a step.
    Step(Step),
    /// Whether commands of the agent's can be seen running.
    Running(bool),
    /// Whether the caller's check is at work. It is until a snapshot has all that it wrote.
    Checking(bool),
    /// The system has reported a change to a file.
    Saved,
    /// The reply to [`Action::Snapshot`].
    Snapshot(Box<Taken>),
    /// The other reply to it.
    SnapshotFailed,
    /// The job's work is wanted, as it is now.
    Conclude,
    /// The same, after the job has ended without it. These are the command lines that it ran.
    Late(Vec<String>),
    /// The reply to [`Action::Measure`].
    Measured(Box<Findings>),
    /// An earlier release came to this work, which stands.
    Recorded(Box<Work>),
    /// An earlier release made this undo or apply.
    RecordedWriting(Writing),
    /// A caller wants an undo or an apply.
    Request(Request),
    /// The edits that were chosen in these files can't be taken after all.
    Hindered(Vec<(String, Hindrance)>),
    /// The chosen edits come to this, and nothing stands in its way.
    Planned(Writing),
    /// The reply to [`Action::Write`], with the files that had to stay as they were.
    Written(Vec<String>),
    /// An apply of all the job's work has come to its end.
    Landed(Landing),
    /// An apply met conflicts, which were then marked in the copy for a revision.
    Conflicted {
        /// The Target's files then.
        before: SnapshotId,
        /// The files that were marked.
        paths: Vec<String>,
    },
}

/// A model call with its tools, or a Worker's call of one tool.
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Whether it is the main agent's. Any other is shown under the main agent's next.
    pub is_main: bool,
    /// The earliest time at which it may have begun.
    pub began: Millis,
    /// The earliest time at which the next may begin. A step is only seen some time after its end.
    pub next_began: Millis,
    /// The name of a Worker's tool. A Task's own stream has those of its steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// What it may have changed besides its `writes`.
    pub reach: Reach,
    /// The command lines that it ran.
    pub commands: Vec<String>,
    /// The calls of its file tools, in order.
    pub writes: Vec<ToolWrite>,
    /// The files outside the root that those tools were given.
    pub outside: Vec<PathBuf>,
}

/// How far a step's tools reach beyond the files that they name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// They only look.
    #[default]
    Nothing,
    /// They may change any file until the step ends.
    Step,
    /// They have started a background job, which may do so until no command is seen any more.
    Background,
    /// They have started something whose end can't be seen, such as a subagent beside the main one.
    Job,
}

/// One call of a file tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolWrite {
    /// The file.
    pub path: String,
    /// Whether it names the very text that it replaces, and so overwrites nothing unseen.
    pub is_targeted: bool,
}

/// A snapshot, and how it differs from the one before.
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taken {
    /// The name under which the contents keep it.
    pub id: SnapshotId,
    /// When the host began to read.
    pub begun: Millis,
    /// Whether it looked at every file, and not only at those that the system had reported.
    pub is_whole: bool,
    /// The paths that differ. Each is an edit.
    pub changed: Vec<String>,
    /// Those that may have changed at any time since the last whole snapshot.
    pub unreported: Vec<String>,
    /// Those that were written so long after the job's end that the agent can't have done it.
    pub after_end: Vec<String>,
    /// What file tools would have made of these edits, and of earlier ones.
    pub expected: Vec<Expectation>,
    /// The repositories that differ.
    pub repositories: Vec<RepositoryChange>,
}

impl Taken {
    /// One that looked at every file, with nothing found yet.
    pub fn whole(id: SnapshotId, begun: Millis) -> Self {
        Self {
            id,
            begun,
            is_whole: true,
            changed: Vec::new(),
            unreported: Vec::new(),
            after_end: Vec::new(),
            expected: Vec::new(),
            repositories: Vec::new(),
        }
    }
}

/// A short hash of a file's text before an edit and after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(pub String);

/// An edit, beside the one that a tool's arguments call for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expectation {
    /// The edit's file.
    pub path: String,
    /// The number of the snapshot that first showed the edit.
    pub snapshot: u32,
    /// Whose tool it is.
    pub source: Source,
    /// The edit that the tool would have made.
    pub expected: Digest,
    /// The edit that the snapshots show.
    pub found: Digest,
}

/// The tool calls that an [`Expectation`] is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// These among the job's own calls for that file, which count from 0.
    Calls(Range<usize>),
    /// Those of another job in the same folder.
    OtherJob,
}

/// Which way a job's changes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    /// Out of the Target.
    Undo,
    /// Into the Target.
    Apply,
}

impl Direction {
    pub(super) fn reversed(self) -> Self {
        match self {
            Self::Undo => Self::Apply,
            Self::Apply => Self::Undo,
        }
    }
}

/// What an undo or an apply writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writing {
    /// Whether it is an undo or an apply.
    pub direction: Direction,
    /// The files until then.
    pub before: SnapshotId,
    /// The files to be written or deleted.
    pub paths: Vec<String>,
    /// Those that are merged, each with the hash of its result. A second try must not merge them
    /// again.
    pub merged: Vec<(String, String)>,
}

/// Where a job's work has gone.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    /// The new branch, unless it has gone into the files.
    pub branch: Option<String>,
    /// The newest of the agent's own commits that are replayed there.
    pub replayed: Option<ObjectId>,
    /// The changed files that could not go along.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<String>,
}

/// The author of some of the edits that one snapshot showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribution {
    /// The number of that snapshot.
    pub snapshot: u32,
    /// Who made them.
    pub by: Author,
    /// The main agent's step in which they happened, from 0.
    pub step: u32,
    /// Their paths.
    pub paths: Vec<String>,
}

/// What is decided about a job's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Action {
    /// Take a snapshot. Then send [`Input::Snapshot`], or else [`Input::SnapshotFailed`].
    Snapshot(Scope),
    /// These edits have this author.
    Attribute(Attribution),
    /// Find out what the edits come to, and what text they removed. Then send [`Input::Measured`].
    Measure,
    /// This file's content is now only in a snapshot.
    Lost(Loss),
    /// The caller should know this.
    Warn(String),
    /// The job's work is known, up to the latest snapshot.
    Concluded {
        /// Whether the job had ended without it.
        is_late: bool,
    },
    /// The undo or the apply is to take these edits.
    Take(Vec<Span>),
    /// It is to take nothing in these files after all.
    Withdraw(Vec<String>),
    /// These files have edits that stay, for this reason.
    Spare(Reason, Vec<String>),
    /// Write this into the Target. Then send [`Input::Written`].
    Write(Writing),
    /// The edits that it took are now out of the Target, or in it.
    Finished,
}

impl crate::Action for Action {
    fn agrees_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Warn(_), Self::Warn(_))) || self == other
    }

    fn steers(&self) -> bool {
        matches!(self, Self::Snapshot(_) | Self::Measure | Self::Take(_))
    }

    fn concludes(&self) -> bool {
        false
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Snapshot(Scope::Saves) => "record the saved files".to_owned(),
            Self::Snapshot(Scope::Reported) => "record the changed files".to_owned(),
            Self::Snapshot(Scope::Everything) => "record all files".to_owned(),
            Self::Attribute(Attribution {
                by, step, paths, ..
            }) => format!("by {by}, in step {}: {}", step + 1, paths.join(", ")),
            Self::Measure => "measure the edits".to_owned(),
            Self::Lost(loss) => format!("lost: {}", loss.path),
            Self::Warn(warning) => format!("warn: {warning}"),
            Self::Concluded { is_late: false } => "the work is known".to_owned(),
            Self::Concluded { is_late: true } => "the last snapshot was taken late".to_owned(),
            Self::Take(spans) => {
                let paths: Vec<_> = spans.iter().map(|span| span.path.as_str()).collect();
                format!("take edits in {}", paths.join(", "))
            }
            Self::Withdraw(paths) => format!("take no edit in {}", paths.join(", ")),
            Self::Spare(_, paths) => format!("leave edits in {}", paths.join(", ")),
            Self::Write(writing) => writing.to_string(),
            Self::Finished => "the writing has finished".to_owned(),
        };
        f.write_str(&text::one_line(&line, 160))
    }
}

impl fmt::Display for Writing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.direction, self.paths.join(", "))
    }
}
