//! The vocabulary of an Instance's stream.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::chat::ChatLine;
use crate::screen::{FreezeKey, Level, Screen};
use crate::{ChatId, Key, Keyframe, Policy, Process, TaskId};

/// What an Instance is started with.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The Target that it works on.
    pub target: PathBuf,
    /// Whether that is the private copy of an isolated Task.
    pub is_in_copy: bool,
    /// What it is for.
    pub purpose: Purpose,
    /// The chat that it is told to continue.
    pub continues: Option<ChatId>,
    /// The settings and signatures that it runs under.
    pub policy: Policy,
}

/// What an Instance is started for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// To run Tasks.
    Tasks,
    /// To see its first screen.
    Probe,
    /// For a person to type in. Their terminal answers its queries.
    Capture,
}

/// What can happen to an Instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// It is to start, with no Task.
    Opened,
    /// The person's terminal sent this many bytes, which are not kept.
    Typed(usize),
    /// A Task wants it, and it is known to suit that Task.
    Wanted(TaskId, Memory),
    /// A Task would take it while it is idle, if it suits.
    Requested(Request),
    /// Its process was started.
    Spawned(Process),
    /// These processes have joined its tree.
    Joined(Vec<Process>),
    /// These have ended.
    Left(Vec<Process>),
    /// Its Task is done, and left this screen.
    Returned(Keyframe),
    /// It has saved the chat, so a kill loses nothing.
    Saved,
    /// It logged a line in this chat, with no Task attached.
    Chat(ChatId, Box<ChatLine>),
    /// The reply to [`Action::CatchUp`].
    CaughtUp,
    /// It is no longer needed.
    Stop(Why),
    /// The reply to [`Action::Kill`].
    Killed,
    /// The process that wrote this stream is gone.
    OwnerDied,
}

/// The facts on which an idle Instance is lent to a Task, or ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// The Task that needs an Instance.
    pub task: TaskId,
    /// The chat that the Task goes on in, if it is a follow-up.
    pub continues: Option<ChatId>,
    /// The chat of the Instance's last turn.
    pub open_chat: Option<ChatId>,
    /// Whether the Instance's process is alive.
    pub is_running: bool,
    /// Whether a new Instance would get the same folder, command, variables, settings and confinement.
    pub has_same_launch: bool,
}

/// What a Task wants freebuff to remember.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    /// Nothing.
    Blank,
    /// The chat that is open.
    Kept,
}

/// Why an Instance is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Why {
    /// Its Task failed.
    TaskFailed,
    /// The next Task needs another directory, chat or screen.
    Unsuitable,
    /// No Task came for `idleMs`.
    Idle,
    /// Its process ended, or was killed by another of ours.
    Exited,
    /// Its owner is exiting, or a person asked.
    Stopped,
    /// Its owner died.
    Orphaned,
}

/// What an Instance decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Start freebuff, then send [`Input::Spawned`].
    Spawn,
    /// Pass on all pending output, then send [`Input::CaughtUp`].
    CatchUp,
    /// Type this.
    Send(Key),
    /// Output now goes to this Task, whose emulator starts from this screen.
    Lend(TaskId, Option<Keyframe>),
    /// With no Task, the screen is another than at the last look.
    Saw(Screen, Level),
    /// Keep this screen for `doctor`.
    Dump(FreezeKey, String),
    /// Its last Task is over, and has drawn a refusal all the same. Run no more until a person
    /// resumes.
    Halt(String),
    /// The person has sent a prompt. Record its turn as a Task.
    TurnBegan,
    /// It is waiting for a Task, and may be killed at any time.
    Idle,
    /// Kill the whole tree, then send [`Input::Killed`]. A polite exit would give up the hour.
    Kill(Why),
    /// The Instance is over.
    Ended(Why),
}

impl crate::Action for Action {
    fn agrees_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Halt(_), Self::Halt(_))) || self == other
    }

    fn steers(&self) -> bool {
        !matches!(
            self,
            Self::Saw(..) | Self::Dump(..) | Self::Halt(_) | Self::Idle | Self::Ended(_)
        )
    }

    fn concludes(&self) -> bool {
        matches!(self, Self::Kill(_) | Self::Ended(_))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spawn => write!(f, "spawn"),
            Self::CatchUp => write!(f, "get ready to send a key"),
            Self::Send(key) => write!(f, "send {key}"),
            Self::Lend(task, None) => write!(f, "lend to {task}"),
            Self::Lend(task, Some(_)) => write!(f, "lend to {task} with a keyframe"),
            Self::Saw(screen, level) => write!(f, "screen {screen}, {level}"),
            Self::Dump(key, _) => write!(f, "dump screen {key}"),
            Self::Halt(_) => write!(f, "halt"),
            Self::TurnBegan => write!(f, "record a turn"),
            Self::Idle => write!(f, "idle"),
            Self::Kill(why) => write!(f, "kill: {why}"),
            Self::Ended(why) => write!(f, "ended: {why}"),
        }
    }
}
