//! What a waiter sees at one look, and its place in that.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Pid, TaskId};

/// The queue and the Lock, as one waiter sees them. By default, nothing is in its way.
#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sight {
    /// The Task that has the Lock.
    pub active: Option<ActiveTask>,
    /// The living process that the log or `lock.json` names as the Lock's holder.
    pub holder: Option<Holder>,
    /// Whether a process of ours has the kernel's lock. It has that a moment before it is named as
    /// the holder, and another program never has it.
    pub is_leased: bool,
    /// Whether that process has stopped giving signs of life. The [`Lookout`](super::Lookout) says.
    pub is_silent: bool,
    /// How many waiting Tasks come first.
    pub ahead: usize,
    /// The earliest of those.
    pub first: Option<TaskId>,
    /// How many of those have a stopped process. They are only counted while the Lock is free.
    pub stopped_ahead: usize,
}

/// The Task whose turn it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the id needs none")]
pub struct ActiveTask {
    pub id: TaskId,
    /// The process that runs it.
    pub pid: Pid,
    /// Whether that is known to be stopped. On Windows and across containers it never is.
    pub is_stopped: bool,
}

/// The process that has the Lock.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the pid needs none")]
pub struct Holder {
    pub pid: Pid,
    /// What it calls itself. Another program may write any text here, or none.
    pub kind: Option<String>,
    /// Whether it is a capture or `doctor`, which keep the Lock for as long as they like.
    pub is_watching: bool,
    /// Whether it is the process that the waiting Task belongs to.
    pub is_own_process: bool,
}

/// Where a queued Task waits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    /// How many Tasks of any process come before it, the active one included.
    pub position: usize,
    /// What is at the front.
    pub waiting_for: WaitingFor,
}

/// What is at the front of the queue. In JSON it is the same words that a person reads.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitingFor {
    /// The active Task, or else the first that waits.
    Task(TaskId),
    /// A holder of the Lock that has no Task.
    Lock(Holder),
}

impl Sight {
    /// Whether nobody has the Lock.
    pub fn is_free(&self) -> bool {
        !self.is_leased && self.holder.is_none() && self.active.is_none()
    }

    /// Where a Task that sees this waits, unless nothing is in its way.
    pub fn place(&self) -> Option<Place> {
        let waiting_for = match (&self.active, &self.holder) {
            (Some(active), _) => WaitingFor::Task(active.id.clone()),
            // Its own process has just taken the Lock for it, or is about to.
            (None, Some(holder)) if holder.is_own_process && self.ahead == 0 => return None,
            (None, Some(holder)) => WaitingFor::Lock(holder.clone()),
            (None, None) => WaitingFor::Task(self.first.clone()?),
        };
        Some(Place {
            position: self.ahead + usize::from(self.active.is_some()),
            waiting_for,
        })
    }
}

impl fmt::Display for Sight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.active, &self.holder) {
            (Some(active), _) if active.is_stopped => write!(f, "Task {} is stopped", active.id),
            (Some(active), _) => write!(f, "Task {} has the Lock", active.id),
            (None, Some(holder)) => write!(f, "the Lock is held by {holder}"),
            (None, None) if self.is_leased => write!(f, "the Lock is changing hands"),
            (None, None) => write!(f, "the Lock is free"),
        }?;
        if self.is_silent {
            write!(f, ", with no sign of life")?;
        }
        match (self.ahead, self.stopped_ahead) {
            (0, _) => Ok(()),
            (ahead, 0) => write!(f, "; {ahead} ahead"),
            (ahead, stopped) => write!(f, "; {ahead} ahead, {stopped} stopped"),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.as_deref().unwrap_or("another program");
        write!(f, "pid {} ({kind})", self.pid)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            0 => write!(f, "first"),
            position => write!(f, "at position {position}"),
        }?;
        write!(f, " in the queue, waiting for {}", self.waiting_for)
    }
}

impl fmt::Display for WaitingFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(id) => write!(f, "Task {id}"),
            Self::Lock(holder) => write!(f, "{holder}, which is using freebuff"),
        }
    }
}

impl Serialize for WaitingFor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
