//! A Worker's state, and the notices that tell its controller of a change.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::report::Committed;

/// A Worker's three states, and its counters.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerState {
    /// Whether the agent is there.
    pub lifecycle_state: Lifecycle,
    /// How far its task is.
    pub task_state: TaskState,
    /// What it is doing.
    pub activity: Activity,
    /// 1 for the task as first given, and one more for each revision handed to the agent.
    pub revision: u32,
    /// How many times the agent has been given its task or messages.
    pub run_id: u32,
    /// How many messages wait for the agent.
    pub queued: usize,
    /// Whether they wait because a person typed.
    #[serde_with(skip_apply)]
    pub paused: bool,
    /// Whether the agent waits for a person to approve a call of a tool.
    pub needs_approval: bool,
    /// Whether its report waits for the check.
    #[serde(rename = "checking")]
    pub is_checking: bool,
}

/// Whether a Worker's agent is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Lifecycle {
    /// It is not ready yet.
    #[default]
    Launching,
    /// Its heartbeats arrive.
    Connected,
    /// They have stopped.
    Unresponsive,
    /// A person detached it.
    Disconnected,
    /// It was told to exit.
    Closing,
    /// Its process is gone.
    Closed,
}

/// How far a Worker's task is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskState {
    /// The agent doesn't have it yet.
    #[default]
    Created,
    /// The agent owes a report.
    Running,
    /// It asked a question.
    WaitingAnswer,
    /// It reported an obstacle.
    Blocked,
    /// It reported a result.
    ReadyForReview,
    /// It reported a failure, or exited while it owed a report.
    Failed,
    /// Its turn settled with no report.
    ReportMissing,
    /// It was told to stop.
    Stopping,
    /// It has stopped.
    Stopped,
    /// The controller accepted the result.
    Accepted,
    /// The controller gave the task up.
    Abandoned,
}

/// What a Worker's agent is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    /// Nothing.
    #[default]
    Idle,
    /// A turn.
    Busy,
    /// It is a lead between turns, and has Workers of its own.
    WaitingChildren,
}

/// One entry of a Worker's inbox.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// Its place, from 1.
    pub cursor: u32,
    /// The kind of event, which decides whether it is a key event.
    #[serde(rename = "type")]
    pub topic: Topic,
    /// Whether it is pushed to the controller.
    pub wakes: bool,
    /// The revision then.
    pub revision: u32,
    /// The run then.
    pub run_id: u32,
    /// What happened, in words.
    pub summary: String,
    /// The report that was committed.
    pub report: Option<Box<Committed>>,
}

/// What a notice is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Topic {
    /// A result, a question, an obstacle or a failure now counts.
    ReportCommitted,
    /// A turn settled with no report.
    ReportMissing,
    /// A report could not be taken.
    ReportRejected,
    /// The agent waits for a person to approve a call of a tool.
    ApprovalNeeded,
    /// A message found the queue full.
    InboxRejected,
    /// The agent has stopped as it was told.
    Stopped,
    /// A person detached the agent.
    Disconnected,
    /// Its heartbeats have stopped.
    Unresponsive,
    /// It never became ready.
    LaunchFailed,
    /// It was told to exit, and hasn't.
    ChildExitUnconfirmed,
    /// Its process is gone.
    ChildExit,
    /// It is ready.
    WorkerReady,
    /// It has taken its task.
    TaskAccepted,
    /// It has taken later messages.
    FollowupAccepted,
    /// It began a turn, or settled.
    Activity,
    /// Its model or thinking level changed.
    ModelChanged,
    /// It reported progress.
    Progress,
    /// It made a report that will count once its turn settles.
    ReportCandidate,
    /// That report will never count.
    ReportVoided,
    /// A person typed in its window.
    LocalInput,
}

impl Notice {
    /// The same notice, less what is only said to its reader and decides nothing.
    pub(super) fn without_remarks(&self) -> Self {
        let mut bare = self.clone();
        bare.summary.clear();
        if let Some(committed) = &mut bare.report {
            committed.unseen.clear();
        }
        bare
    }
}

impl WorkerState {
    /// How a Worker starts.
    pub fn first() -> Self {
        Self {
            revision: 1,
            ..Self::default()
        }
    }

    /// What the Worker is doing, and what is wanted of its controller.
    pub fn in_words(&self) -> &'static str {
        match (self.lifecycle_state, self.task_state) {
            (_, TaskState::Accepted) => "accepted",
            (_, TaskState::Abandoned) => "given up",
            (Lifecycle::Closed, _) => "exited before it was closed",
            (Lifecycle::Disconnected, _) => "taken over by a person",
            (Lifecycle::Unresponsive, _) => "not responding",
            _ if self.needs_approval => "waiting for a person's approval",
            (Lifecycle::Launching, _) | (_, TaskState::Created) => "starting",
            (_, TaskState::Stopping) => "stopping",
            _ if self.is_checking => "being checked",
            _ if self.activity == Activity::Busy => "working",
            (_, TaskState::Running) if self.activity == Activity::WaitingChildren => {
                "waiting for its own Workers"
            }
            (_, TaskState::Running) => "working",
            (_, TaskState::WaitingAnswer) => "waiting for your answer",
            (_, TaskState::Blocked) => "blocked, and waiting for your help",
            (_, TaskState::ReadyForReview) => "done, and waiting for your review",
            (_, TaskState::Failed) => "failed, and waiting for a revision or a close",
            (_, TaskState::ReportMissing) => "idle with no report, and waiting for a message",
            (_, TaskState::Stopped) => "stopped, and waiting for a message or a close",
        }
    }

    /// The agent is gone. A task that it still owed a report on has failed.
    pub(super) fn close(&mut self) {
        self.lifecycle_state = Lifecycle::Closed;
        self.activity = Activity::Idle;
        self.needs_approval = false;
        self.is_checking = false;
        if matches!(
            self.task_state,
            TaskState::Created | TaskState::Running | TaskState::Stopping
        ) {
            self.task_state = TaskState::Failed;
        }
    }
}

impl Topic {
    /// Whether the controller has something to act on.
    pub fn is_key(self) -> bool {
        match self {
            Self::ReportCommitted
            | Self::ReportMissing
            | Self::ReportRejected
            | Self::ApprovalNeeded
            | Self::InboxRejected
            | Self::Stopped
            | Self::Disconnected
            | Self::Unresponsive
            | Self::LaunchFailed
            | Self::ChildExitUnconfirmed
            | Self::ChildExit => true,
            Self::WorkerReady
            | Self::TaskAccepted
            | Self::FollowupAccepted
            | Self::Activity
            | Self::ModelChanged
            | Self::Progress
            | Self::ReportCandidate
            | Self::ReportVoided
            | Self::LocalInput => false,
        }
    }
}

impl fmt::Display for WorkerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            lifecycle_state,
            task_state,
            activity,
            queued,
            ..
        } = self;
        write!(f, "{lifecycle_state}, {task_state}, {activity}")?;
        if self.is_checking {
            write!(f, ", checking")?;
        }
        match queued {
            0 if self.paused => write!(f, ", paused"),
            0 => Ok(()),
            _ => write!(
                f,
                ", {queued} {}",
                if self.paused { "paused" } else { "queued" }
            ),
        }
    }
}
