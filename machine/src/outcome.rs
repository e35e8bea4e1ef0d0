//! How a Task stands, and how it can end.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Where a Task is in its life. The Phases are ordered as a Task passes them, so the two endings
/// come last.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// Waiting for its turn, or for the Lock.
    #[default]
    Queued,
    /// Holding the Lock, before the Ack.
    Submitting,
    /// freebuff has the prompt.
    Working,
    /// The turn is over, or is being stopped.
    Settling,
    /// Answered.
    Done,
    /// Ended with no answer.
    Failed,
}

/// What set a Task's Phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PhaseSource {
    /// A caller, a timer or a process.
    #[default]
    Machine,
    /// A line in the chat log.
    ChatLog,
    /// What the screen showed.
    Screen,
    /// The Task's ending.
    Verdict,
}

/// The nine ways to fail, with the reason where there is more than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case", tag = "verdict", content = "reason")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The prompt was pasted, and nothing showed that freebuff took it.
    AckMissing,
    /// The turn outlasted `deadlineMs`.
    Deadline,
    /// Nothing moved for `freezeMs`.
    Frozen,
    /// freebuff's process ended.
    Crashed(Crash),
    /// The turn ended, or stopped, without an answer.
    NoAnswer(NoAnswer),
    /// freebuff could not be driven.
    DriverError(DriverError),
    /// Another freebuff holds the account's slot.
    SlotHeld,
    /// Another freebuff took the account's slot.
    Displaced,
    /// The caller asked.
    Cancelled,
}

/// The reasons for [`Verdict::Crashed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Crash {
    /// It is gone.
    Exited,
    /// Its launcher replaced it with a newer version.
    Restarted,
}

/// The reasons for [`Verdict::NoAnswer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NoAnswer {
    /// The turn ended in an error.
    AgentError,
    /// The turn ended well, with no text.
    Empty,
    /// freebuff stopped the turn at one of its limits.
    Unfinished,
    /// The turn seems to be over, and the chat log can't be read.
    Unreadable,
    /// The model is waiting for a person's choice.
    AskedQuestion,
    /// The hour ran out.
    SessionEnded,
    /// The service objected to the account's conduct. This halts the product.
    PolicyRefused,
}

/// The reasons for [`Verdict::DriverError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DriverError {
    /// Nobody is signed in.
    LoginRequired,
    /// A quota, a region, a ban or a failed admission stands in the way.
    Blocked,
    /// Going on would spend from the user's balance.
    CostConfirmation,
    /// Going on would replace the model that the user saved.
    ModelChoice,
    /// freebuff never got to where the prompt belongs.
    NotReady,
    /// freebuff could not be started.
    SpawnFailed,
    /// The log could not be written.
    LogFailed,
}

impl Verdict {
    /// Its name, without its reason.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The name of its reason, if it has one.
    pub fn reason(self) -> Option<&'static str> {
        match self {
            Self::Crashed(reason) => Some(reason.into()),
            Self::NoAnswer(reason) => Some(reason.into()),
            Self::DriverError(reason) => Some(reason.into()),
            _ => None,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        OutcomeKind::Failed(*self).fmt(f)
    }
}

/// Why a call was refused.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    /// The queue is full.
    Busy,
    /// freebuff must not run in that directory.
    BadTarget,
    /// The Target's files could not be recorded.
    SnapshotFailed,
    /// The Task has no snapshots, or their contents are gone.
    NoSnapshot,
    /// A path is not one that can be used here.
    BadPath,
    /// A file has changed since, in a way that can't be merged.
    Conflict,
    /// The Task or Worker has no copy that waits.
    NoCopy,
    /// An isolated Task or Worker has put nothing into its Target.
    NotApplied,
    /// A Task or a Worker is at work in the Target.
    TargetBusy,
    /// The prompt is blank or too long.
    BadPrompt,
    /// The check or the setup can't be run.
    BadCheck,
    /// A copy lacks an environment, which only a setup can make.
    NeedsSetup,
    /// The setup of a copy has failed.
    SetupFailed,
    /// The branch can't be made.
    BadBranch,
    /// The configuration can't be read.
    BadConfig,
    /// The earlier Task's chat can't be continued.
    BadFollowUp,
    /// No Task has that id.
    UnknownTask,
    /// No Task is running.
    NoActiveTask,
    /// The Task belongs to another session.
    NotOwner,
    /// No Instance is running.
    NoInstance,
    /// Another process kept the Lock for all of `claimMs`.
    LockBusy,
    /// An older release is running a Task or a Worker in the log.
    OlderRelease,
    /// The product is shutting down.
    TornDown,
    /// The service refused an earlier prompt, and no person has run `resume` since.
    Halted,
    /// The person said no.
    Declined,
    /// A person must confirm this, and none could be asked.
    Unconfirmed,
    /// The session may not edit files and run commands itself.
    ReadOnly,
    /// This session has no Worker with that id.
    #[serde(rename = "NOT_FOUND")]
    #[strum(serialize = "NOT_FOUND")]
    NotFound,
    /// An argument of a Worker tool can't be used.
    #[serde(rename = "INVALID_ARGUMENT")]
    #[strum(serialize = "INVALID_ARGUMENT")]
    InvalidArgument,
    /// The caller's role doesn't allow it.
    #[serde(rename = "FORBIDDEN")]
    #[strum(serialize = "FORBIDDEN")]
    Forbidden,
    /// The Worker never became ready.
    #[serde(rename = "LAUNCH_FAILED")]
    #[strum(serialize = "LAUNCH_FAILED")]
    LaunchFailed,
    /// The Worker's lifecycle doesn't allow it.
    #[serde(rename = "INVALID_STATE")]
    #[strum(serialize = "INVALID_STATE")]
    InvalidState,
    /// Too many messages wait for the Worker.
    #[serde(rename = "INBOX_FULL")]
    #[strum(serialize = "INBOX_FULL")]
    InboxFull,
    /// The Worker's host has not answered, and may still act.
    #[serde(rename = "DELIVERY_UNKNOWN")]
    #[strum(serialize = "DELIVERY_UNKNOWN")]
    DeliveryUnknown,
    /// The report can't be taken.
    #[serde(rename = "REPORT_REJECTED")]
    #[strum(serialize = "REPORT_REJECTED")]
    ReportRejected,
    /// The Worker's work can't be accepted as it stands.
    #[serde(rename = "NOT_ACCEPTABLE")]
    #[strum(serialize = "NOT_ACCEPTABLE")]
    NotAcceptable,
    /// The Worker was told to exit, and hasn't.
    #[serde(rename = "EXIT_UNCONFIRMED")]
    #[strum(serialize = "EXIT_UNCONFIRMED")]
    ExitUnconfirmed,
}

impl Code {
    /// A refusal that says what to change.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal {
            code: self,
            message: message.into(),
        }
    }
}

/// A call that was turned down before anything was sent to freebuff, or by a Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The kind of cause.
    pub code: Code,
    /// The cause, and what to do about it.
    pub message: String,
}

/// The end of a Task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// freebuff answered.
    Done {
        /// The answer. It can be huge, so all who hold it share it.
        answer: Arc<String>,
    },
    /// It didn't.
    Failed {
        /// How it failed.
        #[serde(flatten)]
        verdict: Verdict,
        /// The cause in freebuff's words, and what to do next.
        message: String,
    },
    /// The Task left the queue without being run.
    Dropped(Refusal),
    /// The process that ran the Task died first.
    Abandoned,
}

impl Outcome {
    /// The message for an Abandoned Task, whose process could write none.
    pub const ABANDONED: &str = "The process that ran this Task ended before the Task did, and it \
        will not be resumed. Check the project for half-made changes.";

    /// Which end it is, without its answer or its message.
    pub fn kind(&self) -> OutcomeKind {
        match self {
            Self::Done { .. } => OutcomeKind::Done,
            Self::Failed { verdict, .. } => OutcomeKind::Failed(*verdict),
            Self::Dropped(refusal) => OutcomeKind::Dropped(refusal.code),
            Self::Abandoned => OutcomeKind::Abandoned,
        }
    }

    /// The Verdict of a failure.
    pub fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Failed { verdict, .. } => Some(*verdict),
            _ => None,
        }
    }

    /// Whether both are the same end, whatever their messages say.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Failed { verdict: ours, .. },
                Self::Failed {
                    verdict: theirs, ..
                },
            ) => ours == theirs,
            (Self::Dropped(ours), Self::Dropped(theirs)) => ours.code == theirs.code,
            _ => self == other,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}

/// An [`Outcome`] without its text, by which Tasks are counted and compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "`Outcome` explains each")]
pub enum OutcomeKind {
    Done,
    Failed(Verdict),
    Dropped(Code),
    Abandoned,
}

impl OutcomeKind {
    /// Its name, without its reason. A failure goes by its Verdict's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed(verdict) => verdict.name(),
            other => other.into(),
        }
    }

    /// The name of a Verdict's reason, or the code that a Task was dropped with.
    pub fn reason(self) -> Option<&'static str> {
        match self {
            Self::Failed(verdict) => verdict.reason(),
            Self::Dropped(code) => Some(code.into()),
            Self::Done | Self::Abandoned => None,
        }
    }
}

impl fmt::Display for OutcomeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason() {
            Some(reason) => f.pad(&format!("{} ({reason})", self.name())),
            None => f.pad(self.name()),
        }
    }
}
