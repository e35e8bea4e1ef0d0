//! The vocabulary of a Worker's stream.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::letter::{Letter, Model};
use super::state::{Notice, WorkerState};
use crate::evidence::{CheckExit, CheckPlan, Run};
use crate::files::{Original, Snapshot, Work};
use crate::{Key, Process, Refusal, Spelling, WorkerId, text};

/// What a Worker is started with. Its environment is not part of this.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The name of its stream and of its mailbox.
    pub id: WorkerId,
    /// Whether it may start Workers.
    pub role: Role,
    /// What people call it, on one line.
    pub title: String,
    /// Where it works.
    pub cwd: PathBuf,
    /// What it is to do.
    pub task: String,
    /// Where it is asked to keep its edits, as the controller wrote it.
    pub allowed_paths: Vec<String>,
    /// The same, from the root of the repository and with `/`.
    pub scope: Vec<String>,
    /// How its system compares those with a file's path.
    #[serde(default, skip_serializing_if = "Spelling::is_exact")]
    pub spelling: Spelling,
    /// The model that was asked for.
    pub model: Model,
    /// Where it is shown.
    pub window: Window,
    /// The process of the lead that started it, which it doesn't outlive.
    #[serialize_always]
    pub lead: Option<Process>,
    /// The controller's process, which must not answer the Worker's approvals.
    pub controller: Option<Process>,
    /// There are none if its files are not recorded.
    pub files: Option<Files>,
    /// What is run after each report that says `completed`.
    pub check: Option<CheckPlan>,
}

/// Where a Worker's files are, and how they were at its start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Files {
    /// The git root of its directory, or else that directory.
    pub target: PathBuf,
    /// The private copy of that in which it works, if it is isolated.
    pub copy: Option<PathBuf>,
    /// The snapshot before it started.
    pub first: Snapshot,
}

impl Start {
    /// Its copy and its Target, if it is isolated.
    pub fn isolation(&self) -> Option<(&Path, &Path)> {
        let Files { target, copy, .. } = self.files.as_ref()?;
        Some((copy.as_ref()?, target))
    }

    /// The directory that its agent runs in.
    pub fn agent_cwd(&self) -> PathBuf {
        let inside = self
            .isolation()
            .and_then(|(copy, target)| Some(copy.join(self.cwd.strip_prefix(target).ok()?)));
        inside
            .as_deref()
            .unwrap_or(&self.cwd)
            .components()
            .collect()
    }
}

/// What a Worker may do.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// It does its task itself.
    #[default]
    Worker,
    /// It may also start Workers that are not leads.
    Lead,
}

/// What opened a Worker's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Window {
    /// Windows Terminal.
    WindowsTerminal,
    /// PowerShell.
    Powershell,
    /// `cmd.exe`.
    Cmd,
    /// tmux.
    Tmux,
    /// It has none, so the machine answers the agent's terminal queries.
    None,
}

/// What can happen to a Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// The agent's process was started.
    Spawned(Process),
    /// It could not be, for this reason.
    SpawnFailed(String),
    /// Its terminal has this many columns and rows.
    Resized(u16, u16),
    /// The mailbox has this next.
    Letter(Letter),
    /// A person typed this many bytes, which are not kept.
    Typed(usize),
    /// A command of the agent's has ended.
    Ran(Run),
    /// One of its file tools has changed a file since then.
    Edited,
    /// The reply to [`Action::Check`].
    Checked(CheckExit),
    /// The reply to [`Action::ListChanges`]. There is no list outside a git repository.
    Changes(Option<Vec<String>>),
    /// A snapshot shows this work since the start. One comes at the end of each turn, before each
    /// [`Input::Changes`], and at the end.
    Work(Box<Work>),
    /// What has become of its Target so far, while it works in a copy.
    Original(Original),
    /// The reply to [`Action::Apply`], with the reason if nothing was written.
    Applied(Option<Refusal>),
    /// The agent's heartbeats have stopped.
    Silent,
    /// They have come back.
    Heard,
    /// The agent's process ended with this status.
    Exited(u32),
    /// The window was closed, or the host was told to exit.
    HungUp,
    /// The lead that started it is gone.
    LeadDied,
    /// The reply to [`Action::Kill`].
    Killed,
    /// The process that wrote this stream is gone.
    OwnerDied,
}

/// What the agent is told to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    /// Start a turn with this message.
    Prompt(String),
    /// End the turn.
    Abort,
    /// Exit.
    Exit,
}

/// What a Worker decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// This is its state now.
    #[serde(rename = "stand")]
    State(WorkerState),
    /// The agent is to do this. It replaces an order that the agent hasn't taken.
    Order(u32, Order),
    /// The letter with this id was taken, or else refused.
    Reply(String, Option<Refusal>),
    /// This goes into the inbox.
    Notify(Notice),
    /// Type this.
    Send(Key),
    /// Find the files that have changed, then send [`Input::Changes`].
    ListChanges,
    /// Run the check. Send [`Input::Checked`] once it has ended.
    Check,
    /// End the check now.
    EndCheck,
    /// Put the changes of its copy into the Target, then send [`Input::Applied`].
    Apply,
    /// Kill the agent's tree, then send [`Input::Killed`].
    Kill,
}

impl crate::Action for Action {
    fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Order(ours, Order::Prompt(_)), Self::Order(theirs, Order::Prompt(_))) => {
                ours == theirs
            }
            (Self::Reply(id, Some(ours)), Self::Reply(same, Some(theirs))) => {
                (id, ours.code) == (same, theirs.code)
            }
            (Self::Notify(ours), Self::Notify(theirs)) => {
                ours.without_remarks() == theirs.without_remarks()
            }
            _ => self == other,
        }
    }

    fn steers(&self) -> bool {
        match self {
            Self::State(_) => false,
            Self::Notify(notice) => notice.wakes,
            _ => true,
        }
    }

    fn concludes(&self) -> bool {
        *self == Self::Kill
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::State(state) => write!(f, "now {state}"),
            Self::Order(number, Order::Prompt(_)) => write!(f, "order {number}: start a turn"),
            Self::Order(number, order) => write!(f, "order {number}: {order}"),
            Self::Reply(_, None) => write!(f, "agree"),
            Self::Reply(_, Some(refusal)) => {
                write!(
                    f,
                    "refuse with {}: {}",
                    refusal.code,
                    text::one_line(&refusal.message, 160)
                )
            }
            Self::Notify(Notice {
                cursor,
                topic,
                wakes,
                summary,
                ..
            }) => {
                let verb = if *wakes { "wake with" } else { "note" };
                write!(
                    f,
                    "{verb} {cursor}, {topic}: {}",
                    text::one_line(summary, 160)
                )
            }
            Self::Send(key) => write!(f, "send {key}"),
            Self::ListChanges => write!(f, "list the changed files"),
            Self::Check => write!(f, "run the check"),
            Self::EndCheck => write!(f, "end the check"),
            Self::Apply => write!(f, "apply its changes"),
            Self::Kill => write!(f, "kill the agent"),
        }
    }
}
